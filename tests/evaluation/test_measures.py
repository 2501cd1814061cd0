import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestNeighbors

from vision_fs.evaluation import nearest
from vision_fs.evaluation.measures import balanced_mean, stability
from vision_fs.evaluation.splits import given_fold, group_halves, stratified_folds
from vision_fs.numerics.matrices import Stacked

CLASSES = st.lists(st.integers(0, 5), min_size=5, max_size=60).map(np.array)


def test_the_balanced_mean_is_balanced_accuracy_and_its_error_is_the_spread_over_draws():
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [200, 20, 50])
    guesses = np.where(rng.random((500, 270)) < np.array([0.9, 0.5, 0.7])[truth], truth, (truth + 1) % 3)
    means, errors = np.transpose([balanced_mean(1.0 * (guess == truth), truth) for guess in guesses])
    assert means[0] == pytest.approx(balanced_accuracy_score(truth, guesses[0]))
    assert errors.mean() == pytest.approx(means.std(), rel=0.1)


def test_stability_is_one_for_one_set_and_near_zero_by_chance():
    rng = np.random.default_rng(0)
    assert stability([np.array([3, 1]), np.array([1, 3])], 10) == 1
    assert stability([np.array([0, 1]), np.array([1, 2])], 10) == pytest.approx((1 - 0.4) / (2 - 0.4))
    assert abs(stability([rng.permutation(1000)[:300] for _ in range(5)], 1000)) < 0.03
    assert stability([np.array([0])], 10) is stability([np.arange(3)] * 2, 3) is None


@given(CLASSES)
def test_each_row_is_scored_once_and_classes_are_dealt_evenly(y):
    rows = 2 * np.arange(len(y))
    folds = stratified_folds(rows, y, seed=0)
    assert sorted(np.concatenate([fold.scored for fold in folds])) == list(rows)
    assert all(sorted(np.concatenate(fold)) == list(rows) for fold in folds)
    assert np.ptp([np.bincount(y[fold.scored // 2], minlength=6) for fold in folds], axis=0).max() <= 1


@given(CLASSES)
def test_no_group_is_in_both_halves(y):
    groups = np.unique(y, return_inverse=True)[1]
    first, second = group_halves(np.arange(len(y)), groups, seed=0)
    assert not set(groups[first.fitted]) & set(groups[first.scored])
    assert sorted([*first.scored, *second.scored]) == list(range(len(y)))


def test_a_given_split_scores_the_test_rows_or_else_the_validation_rows():
    split = np.array(["train", "val", "", "test"], object)
    assert given_fold(split).scored.tolist() == [3]
    assert given_fold(split[:3]).scored.tolist() == [1]
    assert given_fold(split[:1]) is None


@pytest.mark.parametrize("standardise", [False, True])
def test_nearest_rows_are_scikit_learns(monkeypatch, standardise):
    monkeypatch.setattr(nearest, "_BLOCK_ROWS", 16)
    X, queries = np.split(np.random.default_rng(0).normal(1e6, [1, 10, 100], (100, 3)), [60])
    scale = X.std(axis=0) if standardise else 1
    expected = NearestNeighbors(n_neighbors=1).fit(X / scale).kneighbors(queries / scale)[1].ravel()
    np.testing.assert_array_equal(nearest.nearest_rows(queries, X, standardise), expected)


def test_stacked_matrices_read_as_one():
    X = np.arange(40, dtype=np.float32).reshape(10, 4)
    np.testing.assert_array_equal(
        Stacked([X[:3], X[3:]]).read(np.array([9, 0, 3]), slice(1, 3)), X[[9, 0, 3], 1:3]
    )
