import numpy as np
import pytest

from tests.selection.problems import PLANTED, OnDisk, clusters, mixed_table
from vision_fs import make_codec, make_selector
from vision_fs.numerics.solvers.greedy_ridge import greedy_ridge
from vision_fs.selection import forward_ridge


def objective(B, Y, ridge):
    """tr(YᵀGY), written out."""
    return np.trace(Y.T @ np.linalg.solve(np.eye(len(B)) + B @ B.T / ridge, Y))


@pytest.mark.parametrize("n", [40, 200])
def test_each_gain_is_the_fall_in_the_objective_and_the_largest_on_offer(n):
    rng = np.random.default_rng(0)
    columns = forward_ridge._Standardised(
        rng.normal(size=(n, 6)) @ rng.normal(size=(6, 70)) + rng.normal(size=(n, 70))
    )
    Z, Y = columns.Z, rng.normal(size=(n, 3))
    Y -= Y.mean(axis=0)
    picks, gains = greedy_ridge(columns, Y, 66, 9.0)
    left = [objective(Z[:, picks[:m]], Y, 9.0) for m in range(67)]
    np.testing.assert_allclose(gains[picks], -np.diff(left), rtol=1e-6)
    for m in (0, 5, 33, 65):
        others = np.setdiff1d(np.arange(70), picks[:m])
        assert picks[m] == min(others, key=lambda j: objective(Z[:, [*picks[:m], j]], Y, 9.0))


def test_packed_columns_act_as_their_expansion():
    rng = np.random.default_rng(0)
    X, thresholds = rng.normal(size=(45, 30)).astype(np.float32), rng.normal(size=30) / 4
    packed = forward_ridge._Packed(OnDisk(X), thresholds)
    expanded = np.sign(X - thresholds) * np.where(abs(X - thresholds) > X.std(axis=0), 1.5, 0.5)
    expanded -= expanded.mean(axis=0)
    np.testing.assert_allclose(packed.take(np.arange(30)), expanded.T, atol=1e-6)
    residual = rng.normal(size=(45, 19))
    residual -= residual.mean(axis=0)
    np.testing.assert_allclose(
        packed.relevance(residual), ((residual.T @ expanded) ** 2).sum(axis=0), rtol=1e-4
    )


def test_the_order_is_nested():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 700)), np.arange(90) % 3
    few, many = (make_selector("forward-ridge", k=k).fit(X, y).order_ for k in (40, 300))
    np.testing.assert_array_equal(few[:40], many[:40])


@pytest.mark.parametrize("method", ["forward-ridge+bit", "forward-ridge+f16"])
def test_copies_of_picked_columns_lose_their_place(method):
    X = np.random.default_rng(0).normal(size=(400, 30))
    y = X[:, PLANTED].sum(axis=1) > 0
    picked = make_codec(method, k=5).fit(np.tile(X, 3), y).columns_
    assert sorted(picked % 30) == PLANTED


def test_without_labels_it_finds_the_columns_that_share_structure():
    X, _ = clusters()
    assert set(make_selector("forward-ridge", k=3).fit(X).order_[:3]) < set(PLANTED)
    assert set(make_codec("forward-ridge+bit", k=3).fit(X).columns_) < set(PLANTED)


def test_limits_are_stated(monkeypatch):
    for name, value in {"MAX_SIDE": 50, "_MOST_ROWS": 60, "_MOST_PICKS": 4}.items():
        monkeypatch.setattr(forward_ridge, name, value)
    codec = make_codec("forward-ridge", 2).fit(*mixed_table(3))
    assert len(set(codec.columns_)) == 16
    assert codec.notes_ == [
        "the columns after the first 4 are ranked in one step",
        "fitted on a sample of 60 of 150 rows",
    ]
