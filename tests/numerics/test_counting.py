import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats
from sklearn.metrics import mutual_info_score
from threadpoolctl import threadpool_limits

from tests.selection.problems import OnDisk, bin_numbers, mixed_table
from vision_fs.numerics.counts import counting
from vision_fs.numerics.counts.binning import bin_edges
from vision_fs.numerics.information import chi_square, mutual_information
from vision_fs.numerics.moments import class_moments

tied_columns = arrays(float, st.integers(2, 60), elements=st.integers(-6, 6).map(float), fill=st.just(0.0))


@given(tied_columns, st.integers(2, 7))
def test_binning_keeps_its_promises(x, bins):
    numbers = bin_numbers(x[:, None], bins)[:, 0]
    values, counts = np.unique(x, return_counts=True)
    assert set(numbers) == set(range(numbers.max() + 1))
    assert numbers.max() >= min(len(values) - 1, 1)
    for value in values[(counts * bins > len(x)) | (len(values) <= bins)]:
        assert ((x == value) == (numbers == numbers[x == value][0])).all()
    np.testing.assert_array_equal(bin_edges(sparse.csr_array(x[:, None]), bins), bin_edges(x[:, None], bins))


def test_distinct_values_fall_into_equal_bins():
    numbers = bin_numbers(np.random.default_rng(0).normal(size=(100, 1)), 5)
    assert np.bincount(numbers[:, 0]).tolist() == [20] * 5


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_entropies_match_a_direct_count(store):
    X, y = mixed_table(4)
    X = np.tile(X, 4)
    bins, sorted_y = counting.binned(store(X), bin_edges(X, 5), y)
    numbers = bin_numbers(X, 5)[np.argsort(y, kind="stable")]
    np.testing.assert_array_equal([bins.column(j) for j in range(80)], numbers.T)
    for groups in sorted_y, 3 * numbers[:, 9], 9 * sorted_y + numbers[:, 0]:
        joint = [stats.entropy(np.bincount(9 * groups + column)) for column in numbers.T]
        np.testing.assert_allclose(bins.entropies(groups) + bins.entropy(groups), joint)


def test_two_threads_count_as_one_does(monkeypatch):
    monkeypatch.setattr(counting, "_WORDS_A_TASK", 1)
    X, y = mixed_table(4)
    X = np.tile(X, 10)
    results = []
    for threads in 1, 2:
        with threadpool_limits(threads):
            bins, groups = counting.binned(X, bin_edges(X, 5), y)
            results.append(bins.entropies(groups))
    np.testing.assert_array_equal(results[1], np.tile(results[0][:20], 10))


@given(arrays(np.int64, (3, 4), elements=st.integers(0, 9)).filter(np.any))
def test_mutual_information_of_a_table(table):
    assert mutual_information(table) == pytest.approx(mutual_info_score(None, None, contingency=table))


def test_a_product_table_shows_no_dependence():
    table = np.outer([1, 0, 3], [2, 5])
    assert mutual_information(table) == chi_square(table) == 0


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array, OnDisk])
def test_class_moments_under_a_large_offset(store):
    X, y = mixed_table(3)
    X = (X + 1e4 * (np.arange(20) % 2)).astype(np.float32)
    counts, means, variances = class_moments(store(X), y)
    np.testing.assert_array_equal(counts, np.bincount(y))
    np.testing.assert_allclose(means, [X[y == c].mean(axis=0, dtype=float) for c in range(3)], atol=1e-12)
    np.testing.assert_allclose(variances, [X[y == c].var(axis=0, dtype=float) for c in range(3)], atol=1e-12)
