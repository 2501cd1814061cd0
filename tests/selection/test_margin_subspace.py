"""RFS, trace ratio and the book's three methods."""

from itertools import combinations, islice

import numpy as np
import pytest
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from vision_fs import make_selector
from vision_fs.numerics.scaling import standardise
from vision_fs.selection import gslm

BOOK = ["gslm", "tr-gslm", "etr-gslm"]


def shifted(n, d, seed=0):
    """Three classes. Each of the first 12 columns is raised by 1.5 in one of them."""
    y = np.arange(n) % 3
    X = np.random.default_rng(seed).normal(size=(n, d))
    X[:, :12] += 1.5 * (y[:, None] == np.arange(12) % 3)
    return X, y


def scatters(X, y):
    """S_h and S_m, row by row from their definition."""
    distances, hits, misses = cdist(X, X), [], []
    for i, row in enumerate(distances):
        others = np.arange(len(X)) != i
        kernel = np.exp(-row / row[others].std())
        for gaps, among in (hits, others & (y == y[i])), (misses, y != y[i]):
            gaps.append(X[i] - np.average(X[among], axis=0, weights=kernel[among]))
    return (np.transpose(gaps) @ gaps / len(X) for gaps in (hits, misses))


@pytest.fixture(params=[(30, 50), (50, 16)], ids=["wide", "tall"])
def problem(request):
    X, y = shifted(*request.param)
    return standardise(X), y


@pytest.mark.parametrize("name", [*BOOK, "rfs"])
def test_the_objective_never_rises(name, problem):
    objective = make_selector(name, tolerance=0).fit(*problem).objective_
    assert len(objective) > 10
    assert objective[-1] < objective[0]
    assert np.diff(objective).max() <= 1e-10 * abs(objective[0])


@pytest.mark.parametrize("name", BOOK)
def test_the_constraint_holds_and_the_objective_is_the_stated_one(name, problem):
    X, y = problem
    (S_h, S_m), d = scatters(X, y), X.shape[1]
    selector = make_selector(name, dimensions=2, weighted=False)
    implied = []  # The λ that each round's objective implies, which must be one positive number.
    for W, objective in islice(selector.steps(X, y), 5):
        exact = name == "etr-gslm"
        np.testing.assert_allclose(W.T @ (S_m if exact else np.eye(d)) @ W, np.eye(2), atol=1e-8)
        omega = np.sqrt((W**2).sum(axis=1) + 2e-6 / d ** (1 + exact)).sum()
        hits, misses = np.trace(W.T @ S_h @ W), np.trace(W.T @ S_m @ W)
        implied.append((objective + misses - hits if name == "gslm" else objective * misses - hits) / omega)
    assert implied[0] > 0
    np.testing.assert_allclose(implied, 1 if exact else implied[0], rtol=1e-7)


@pytest.mark.parametrize("solver", [gslm.wide_solver, gslm.tall_solver])
def test_both_exact_solvers_match_the_generalised_eigenproblem(solver, problem):
    X, y = problem
    (S_h, S_m), slack = scatters(X, y), np.random.default_rng(0).random(X.shape[1])
    values, vectors = eigh(S_m, S_h + np.diag(1 / slack))
    W, mu = solver(X, *gslm.margin_operators(X, y, 1.0))(slack, 2)
    np.testing.assert_allclose(mu, values[:-3:-1])
    np.testing.assert_allclose(abs(W), abs(vectors[:, :-3:-1]) / np.sqrt(mu), atol=1e-9)


@pytest.mark.parametrize("name", BOOK)
def test_finds_shifted_columns_among_thousands(name):
    assert sorted(make_selector(name).fit(*shifted(120, 2000)).order_[:12]) == list(range(12))


@pytest.mark.parametrize("name", [*BOOK, "etr-gslm:dimensions=10"])
def test_finds_an_xor(name):
    rng = np.random.default_rng(0)
    bits, X = rng.integers(2, size=(200, 2)), rng.normal(size=(200, 20))
    X[:, 7:9] = 2 * bits - 1 + 0.3 * X[:, 7:9]
    assert sorted(make_selector(name).fit(X, bits[:, 0] ^ bits[:, 1]).order_[:2]) == [7, 8]


def test_rare_words_do_not_crowd_out_common_ones_that_tell_the_class():
    rng, y = np.random.default_rng(0), np.arange(600) % 4
    rates = np.full((600, 6000), 0.003)
    rates[:, :40] = np.where(np.arange(40) % 4 == y[:, None], 0.25, 0.03)
    selector = make_selector("etr-gslm", k=40, rounds=10).fit(rng.poisson(rates), y)
    assert np.mean(selector.order_[:40] < 40) > 0.7


def test_rfs_reaches_the_optimum_of_the_papers_iteration(problem):
    X, y = problem
    Y, A = np.eye(3)[y] - np.bincount(y) / len(y), np.c_[X, np.eye(len(X))]
    norms = np.ones(A.shape[1])
    for _ in range(1500):
        U = norms[:, None] * A.T @ np.linalg.solve(A * norms @ A.T, Y)
        norms = np.sqrt((U**2).sum(axis=1) + 1e-12)
    selector = make_selector("rfs", rounds=300, tolerance=1e-10).fit(X, y)
    assert selector.objective_[-1] == pytest.approx(norms.sum(), rel=1e-5)
    np.testing.assert_allclose(selector.scores_, norms[: X.shape[1]], atol=1e-3)


def test_a_solver_that_stops_short_says_so(problem):
    assert "rounds=2" in make_selector("rfs", rounds=2).fit(*problem).notes_[0]


@pytest.mark.parametrize("seed", range(5))
def test_trace_ratio_equals_exhaustive_search(seed):
    X, y = shifted(30, 12, seed)
    X *= np.random.default_rng(seed).lognormal(size=12)
    within = sum(((X[y == k] - X[y == k].mean(axis=0)) ** 2).sum(axis=0) for k in range(3))
    between = 30 * X.var(axis=0) - within
    best = max(map(list, combinations(range(12), 4)), key=lambda s: between[s].sum() / within[s].sum())
    selector = make_selector("trace-ratio", k=4).fit(X, y)
    assert sorted(selector.order_[:4]) == best
    assert (np.diff(selector.objective_) > 0).all()
    assert selector.objective_[-1] == pytest.approx(between[best].sum() / within[best].sum())


@pytest.mark.parametrize("d", [4, 10, 30])
def test_etr_gslm_keeps_a_second_direction_only_where_it_has_a_use(d):
    rng, y = np.random.default_rng(d), np.arange(200) % 2
    X = rng.normal(size=(200, d))
    selector = make_selector("etr-gslm", k=2).fit(X + np.outer(y, [2, 3.2] + [0] * (d - 2)), y)
    assert selector.order_[:2].tolist() == [1, 0]
    assert "dimensions=1" in selector.notes_[0]
    bits = rng.integers(2, size=(200, 2))
    X[:, 2:4] = 2 * bits - 1 + 0.3 * X[:, 2:4]
    assert sorted(selector.fit(X, bits[:, 0] ^ bits[:, 1]).order_[:2]) == [2, 3]
