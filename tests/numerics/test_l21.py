from itertools import islice

import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso, lars_path

from vision_fs.numerics.solvers.l21 import WeightedRidge, critical_penalty, row_norms, sparse_regression
from vision_fs.numerics.solvers.least_angle import least_angle
from vision_fs.numerics.solvers.subspace import Subspace


@pytest.fixture(params=[(20, 45), (45, 20), (90, 12)], ids=["wide", "tall", "very tall"])
def problem(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=request.param)
    X /= np.linalg.norm(X, axis=0)
    return X, X[:, :3] @ rng.normal(size=(3, 2)) + 0.1 * rng.normal(size=(len(X), 2))


def test_weighted_ridge_solves_the_normal_equations(problem):
    X, Y = problem
    rng, ridge = np.random.default_rng(1), WeightedRidge(X)
    slack, noise = rng.random(X.shape[1]), rng.random(len(X))
    W = np.linalg.solve(X.T @ X + np.diag(1 / slack), X.T @ Y)
    np.testing.assert_allclose(ridge.solve(Y, slack)[0], W)
    np.testing.assert_allclose(ridge.residual_matrix(slack) @ Y, Y - X @ W)
    padded = np.c_[X, np.ones(len(X))]
    weighted = padded.T / noise
    both = np.linalg.solve(weighted @ padded + np.diag(np.r_[1 / slack, 0]), weighted @ Y)
    W, fit = ridge.solve_with_intercept(Y, slack, noise)
    np.testing.assert_allclose(W, both[:-1])
    np.testing.assert_allclose(fit, padded @ both)


def test_squared_regression_falls_to_scikit_learns_optimum(problem):
    X, Y = problem
    penalty = 0.2 * critical_penalty(X, Y)
    steps = list(islice(sparse_regression(X, Y, penalty), 150))
    assert np.diff([step.objective for step in steps]).max() < 1e-12
    peer = MultiTaskLasso(penalty / 2 / len(X), fit_intercept=False, tol=1e-10).fit(X, Y)
    np.testing.assert_allclose(steps[-1].W, peer.coef_.T, atol=1e-4)


def test_the_critical_penalty_is_where_the_last_row_goes(problem):
    X, Y = problem
    above, below = (
        next(islice(sparse_regression(X, Y, share * critical_penalty(X, Y)), 100, None)).W
        for share in (1.1, 0.9)
    )
    assert abs(above).max() < 1e-4 < 1e-2 < abs(below).max()


def test_robust_regression_meets_the_optimality_conditions(problem):
    X, Y = problem
    steps = list(islice(sparse_regression(X, Y, 2.0, robust=True), 300))
    assert np.diff([step.objective for step in steps]).max() < 1e-9
    W, residual = steps[-1].W, Y - X @ steps[-1].W
    pull, active = row_norms(X.T @ (residual / row_norms(residual)[:, None])), row_norms(W) > 1e-3
    assert 0 < active.sum() < len(W)
    assert pull.max() < 2.002
    np.testing.assert_allclose(pull[active], 2, rtol=1e-3)


def test_least_angle_matches_scikit_learn(problem):
    X, Y = problem
    W = least_angle(X, Y, 6).W
    for w, y in zip(W.T, Y.T, strict=True):
        np.testing.assert_allclose(w, lars_path(X, y, max_iter=6)[2][:, -1], atol=1e-9)


def test_least_angle_ends_at_least_squares_and_skips_copies(problem):
    X, Y = problem
    X = X[:, [0, 0, 1, 2, 3, 3]]
    W = least_angle(X, Y, 6).W
    assert (W != 0).sum(axis=0).tolist() == [4, 4]
    np.testing.assert_allclose(X @ W, X @ np.linalg.lstsq(X, Y)[0], atol=1e-7)


def test_the_eigen_step_falls_to_the_lowest_eigenvalues(problem):
    X, _ = problem
    rng = np.random.default_rng(2)
    L, delta = np.diag(rng.normal(size=len(X))), rng.random(X.shape[1])
    A = X.T @ L @ X + np.diag(delta)
    subspace, traces = Subspace(X, L, 3), []
    for _ in range(80):
        subspace.improve(L, delta, np.ones(len(delta)))
        traces.append(np.trace(subspace.W.T @ A @ subspace.W))
    assert np.diff(traces).max() < 1e-12
    assert traces[-1] == pytest.approx(np.linalg.eigvalsh(A)[:3].sum())
    np.testing.assert_allclose(subspace.W.T @ subspace.W, np.eye(3), atol=1e-10)
