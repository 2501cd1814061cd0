import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from tests.selection.problems import mixed_table, xor
from vision_fs import make_selector
from vision_fs.numerics.distances.manhattan import RangeScaled, factors_where
from vision_fs.numerics.distances.sparse_manhattan import SparseRangeScaled, range_scaled
from vision_fs.selection.margin import iterative
from vision_fs.selection.sampled import canonical_sample


def scaled(X):
    return (X - X.min(axis=0)) / np.ptp(X, axis=0)


@pytest.fixture
def table():
    """Range-scaled, with a class of one and a class of three."""
    X, y = mixed_table(3, n=61)
    y[:4] = [3, 4, 4, 4]
    return scaled(X), y


def others(i, members):
    return np.flatnonzero(members & (np.arange(len(members)) != i))


def mean_gap(Z, i, members, k):
    gaps = abs(Z[others(i, members)] - Z[i])
    return gaps[np.argsort(gaps.sum(axis=1))[:k]].mean(axis=0) if len(gaps) else 0


def soft_margins(Z, y, w, width):
    """Yield each row's z and γ."""
    for i, gaps in enumerate(abs(Z[:, None] - Z)):
        hits, misses, closeness = others(i, y == y[i]), others(i, y != y[i]), -gaps @ w / width
        hit = softmax(closeness[hits]) @ gaps[hits] if len(hits) else 0
        mass = np.exp(closeness)
        yield softmax(closeness[misses]) @ gaps[misses] - hit, mass[hits].sum() / (mass.sum() - 1)


@pytest.mark.parametrize("threads", [1, 2])
def test_the_kernels_across_panels_and_ragged_edges(threads):
    rng = np.random.default_rng(0)
    X, w, C = rng.normal(size=(135, 1200)), rng.random(1200).round(1), rng.normal(size=(135, 135))
    with threadpool_limits(threads):
        distances = RangeScaled(X).distances(w)
        margins = RangeScaled(X).mean_margins(factors_where(C > 0, np.arange(135), C), np.arange(70))
    Z = scaled(X)
    np.testing.assert_allclose(distances, cdist(Z, Z, "cityblock", w=w), rtol=1e-5)
    expected = np.einsum("il,ilj->j", np.maximum(C, 0), abs(Z[:, None, :70] - Z[:, :70])) / 135
    np.testing.assert_allclose(margins, expected, rtol=1e-5)


def test_relief_follows_its_formula(table):
    Z, y = table
    expected = np.mean(
        [mean_gap(Z, i, y != c, 1) - mean_gap(Z, i, y == c, 1) for i, c in enumerate(y)], axis=0
    )
    np.testing.assert_allclose(make_selector("relief").fit(7 * Z - 3, y).scores_, expected, atol=1e-6)


def test_relieff_follows_its_formula(table):
    Z, y = table
    p, expected = np.bincount(y) / len(y), 0
    for i, own in enumerate(y):
        for c in range(5):
            expected += (-1 if c == own else p[c] / (1 - p[own])) * mean_gap(Z, i, y == c, 10) / len(y)
    np.testing.assert_allclose(make_selector("relieff").fit(Z, y).scores_, expected, atol=1e-6)


def test_irelief_follows_its_formula(table):
    Z, y = table
    w = np.full(20, 20**-0.5)
    for _ in range(3):
        margin = np.mean([z * inlier for z, inlier in soft_margins(Z, y, w, 0.2)], axis=0)
        w = np.maximum(margin, 0) / np.linalg.norm(np.maximum(margin, 0))
    selector = make_selector("irelief:width=0.2,rounds=3,tolerance=0").fit(Z, y)
    np.testing.assert_allclose(selector.scores_, margin, atol=2e-5)
    assert "stopped at rounds=3" in selector.notes_[0]


def test_logo_ends_at_a_fixed_point_of_its_round(table):
    Z, y = table
    selector = make_selector("logo:tolerance=1e-3,rounds=100").fit(Z, y)
    w = np.maximum(selector.scores_, 0)
    margins = np.array([z for z, _ in soft_margins(Z, y, w, 2)])
    best = minimize(
        lambda v: np.logaddexp(0, -margins @ v).sum() + v.sum(), np.ones(20), bounds=[(0, None)] * 20
    )
    assert 0 < np.count_nonzero(w) < 20
    np.testing.assert_allclose(w, best.x, atol=0.03)


@pytest.mark.parametrize("method", ["irelief", "logo"])
def test_the_useful_columns_stay_as_others_are_set_aside(method, monkeypatch):
    monkeypatch.setattr(iterative, "_FULL_COLUMNS", 4)
    selector = make_selector(method).fit(*xor())
    assert set(selector.order_[:2]) == {3, 11}
    assert "narrowed to 4 of 22" in selector.notes_[-1]


def test_simba_with_a_batch_of_one_is_the_papers_method(table):
    Z, y = table
    rows = canonical_sample(Z, y, len(y), 0, [])
    Z, y, w = Z[rows], y[rows], np.ones(20)
    for i in np.random.default_rng(0).permutation(len(y)):
        squares, step = (Z - Z[i]) ** 2, 0
        for sign, candidates in (1, others(i, y != y[i])), (-1, others(i, y == y[i])):
            if len(candidates):
                nearest = min(squares[candidates], key=lambda row: row @ w**2)
                step += sign * nearest / np.sqrt(nearest @ w**2) / 2
        w += step * w
    scores = make_selector("simba:batch=1,passes=1").fit(Z, y).scores_
    np.testing.assert_allclose(scores, w**2 / max(w**2), rtol=1e-4)


@pytest.mark.parametrize("method", ["relief", "relieff", "irelief", "logo", "simba", "fisher"])
def test_margins_find_xor_and_the_fisher_score_does_not(method):
    assert (set(make_selector(method).fit(*xor()).order_[:2]) == {3, 11}) == (method != "fisher")


def test_sparse_kernels_match_the_formulas():
    rng = np.random.default_rng(0)
    X, w, C = rng.normal(size=(90, 40)), rng.random(40).round(1), rng.normal(size=(90, 90))
    X[1:] *= rng.random((89, 40)) < 0.05
    reading, Z, columns = range_scaled(sparse.csr_array(X)), scaled(X), np.arange(1, 40, 2)
    assert isinstance(reading, SparseRangeScaled)
    np.testing.assert_allclose(reading.distances(w), cdist(Z, Z, "cityblock", w=w), atol=1e-12)
    factors = factors_where(C > -1, np.arange(90), C)
    expected = np.einsum("il,ilj->ij", C * (C > -1), abs(Z[:, None] - Z))[:, columns]
    np.testing.assert_allclose(np.hstack(list(reading.margins(factors, columns))), expected, atol=1e-4)
    np.testing.assert_allclose(reading.mean_margins(factors, columns), expected.mean(axis=0), atol=1e-6)
