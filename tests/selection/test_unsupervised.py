import tracemalloc
from itertools import islice

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import eigh
from scipy.optimize import nnls
from scipy.stats import entropy
from sklearn.linear_model import Lasso, Ridge, lars_path

from tests.selection.problems import PLANTED, OnDisk, clusters
from vision_fs import make_selector
from vision_fs.numerics import scaling
from vision_fs.numerics.distances.graphs import neighbour_graph, roughness, spectrum
from vision_fs.numerics.solvers.indicator import Indicator
from vision_fs.selection.spectral import adaptive, embedding
from vision_fs.selection.spectral.base import unit_columns
from vision_fs.selection.spectral.clusters import improved_basis, non_negative

JOINT = ["ndfs", "rsfs", "cgssl", "rufs"]
EMBEDDED = ["udfs", "mcfs", "mrsf", "spfs", "fssl", "glspfs", "jelsr", *JOINT, "llcfs", "fsasl"]
GRAPH = ["laplacian", "spec:form=3", "trace-ratio", *EMBEDDED]
LABELLED = ["rfs", "gslm", "tr-gslm", "etr-gslm"]


def raised(n=150, d=100):
    """Three clusters. Each of the first 12 columns is raised by 4 in one of them."""
    X = np.random.default_rng(0).normal(size=(n, d))
    X[:, :12] += 4 * (np.arange(n)[:, None] % 3 == np.arange(12) % 3)
    return X


def fit(method, X, k=12, y=None):
    return make_selector(method, k=k).fit(X, y if method in LABELLED else None)


def last_step(method, X, rounds):
    return next(islice(prepared_steps(method, X), rounds - 1, None))


def prepared_steps(method, X):
    selector = make_selector(method)
    selector.notes_ = []
    return selector.steps(X, None)


def dense_graph(X):
    A = neighbour_graph(X, 5).toarray()
    return np.diag(A.sum(axis=1)) - A, np.diag(A.sum(axis=1))


@pytest.fixture(params=[(36, 50), (60, 20)], ids=["wide", "tall"])
def X(request):
    return unit_columns(raised(*request.param))


@pytest.mark.parametrize("method", [*GRAPH, "variance", "entropy"])
def test_finds_the_columns_that_form_the_clusters(method):
    selector = fit(method, raised())
    assert (selector.order_[:12] < 12).sum() >= {"udfs": 8, "llcfs": 10}.get(method, 12)
    if method in EMBEDDED and method != "llcfs":
        assert "chose clusters=3" in selector.notes_


@pytest.mark.parametrize("method", [*GRAPH, *LABELLED, "variance", "entropy", "ndfs:max_rows=25"])
def test_row_order_and_signs_do_not_matter_even_with_ties(method):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(41, 24)) * 1.0, np.arange(41) % 3
    rows, signs = rng.permutation(41), rng.choice([-1, 1], 24)
    expected = fit(method, X, y=y).order_[:12]
    np.testing.assert_array_equal(fit(method, X[rows] * signs, y=y[rows]).order_[:12], expected)


@pytest.mark.parametrize("method", [*GRAPH, *LABELLED])
def test_wide_data_needs_no_d_by_d_matrix_and_works_in_float32(method, monkeypatch):
    X, y = raised(24, 1500), np.arange(24) % 3
    X[:, 12:300] += X[:, :12].repeat(24, axis=1) * np.linspace(0, 1, 288)
    expected = fit(method, X, y=y)
    monkeypatch.setattr(scaling, "_FLOAT64_VALUES", 0)
    tracemalloc.start()
    narrow = fit(method, X, y=y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 1500**2 / 2
    assert len(set(narrow.order_[:12]) & set(expected.order_[:12])) >= 11


def test_a_sample_is_stated_and_columns_constant_in_it_come_last():
    X = np.c_[np.eye(150)[:, :20], raised()]
    selector = fit("mrsf:max_rows=100", X)
    assert "fitted on a sample of 100 of 150 rows" in selector.notes_
    assert (selector.order_[:12] >= 20).all()
    assert selector.order_[-1] < 20


@pytest.mark.parametrize(
    "method", ["laplacian", "spec:form=1,power=2", "spec:form=3", "trace-ratio", "entropy"]
)
def test_sparse_input_gives_the_same_scores(method):
    X = np.maximum(raised(60, 20), 0)
    np.testing.assert_allclose(fit(method, sparse.csr_matrix(X)).scores_, fit(method, X).scores_, atol=1e-9)


@pytest.mark.parametrize("store", [np.asarray, OnDisk])
def test_variance_and_entropy_follow_their_formulas(store):
    X = raised(60, 20).astype(np.float32).astype(float)
    edges = np.r_[-np.inf, np.linspace(-3, 3, 9)[1:-1], np.inf] * np.sqrt(X.var(axis=0).mean())
    expected = [entropy(np.histogram(f - f.mean(), edges)[0]) for f in X.T]
    np.testing.assert_allclose(fit("entropy", store(X)).scores_, expected)
    np.testing.assert_allclose(fit("variance", store(X)).scores_, X.var(axis=0))


def test_random_follows_its_seed():
    first, again, other = (make_selector("random", seed=seed).fit(raised()).order_ for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_on_the_class_graph_laplacian_score_is_a_function_of_fishers(X):
    y = np.arange(len(X)) % 3
    rough, spread = roughness(X, sparse.csr_array((y[:, None] == y) / np.bincount(y)[y]))
    np.testing.assert_allclose(rough / spread, 1 / (1 + make_selector("fisher").fit(X, y).scores_))


@pytest.mark.parametrize("power", [1, 3])
def test_spec_follows_its_three_formulas(power):
    X = raised(60, 20) / 3 + np.random.default_rng(1).normal(1, 1, (60, 20))
    L, degrees = dense_graph(X)
    theta, solutions = eigh(L, degrees)
    shares = (solutions.T @ degrees @ X) ** 2 / np.diag(X.T @ degrees @ X)
    first = theta**power @ shares
    forms = -first, -first / (1 - shares[0]), (2**power - theta[1:4] ** power) @ shares[1:4]
    for form, expected in enumerate(forms, 1):
        np.testing.assert_allclose(fit(f"spec:form={form},power={power},clusters=4", X).scores_, expected)
    if power == 1:
        np.testing.assert_allclose(fit("laplacian", X).scores_, forms[1])


def test_mcfs_takes_the_largest_least_angle_coefficients():
    X = unit_columns(raised() + 2 * np.random.default_rng(1).normal(size=(150, 100)))
    Y = eigh(*dense_graph(X))[1][:, 1:3]
    W = [lars_path(X, y, max_iter=8)[2][:, -1] for y in unit_columns(Y).T]
    scores = fit("mcfs:clusters=3", X, k=8).scores_
    np.testing.assert_allclose(scores.clip(0), np.abs(W).max(axis=0), atol=1e-8)


def test_mrsf_meets_the_optimality_conditions(X):
    values, vectors = spectrum(neighbour_graph(X, 5), 2)
    Y = (vectors - vectors.mean(axis=0)) * np.sqrt(1 - values)
    W = last_step("mrsf:clusters=3", X, 200).W
    pull = np.linalg.norm(X.T @ (Y - X @ W), axis=1) / np.linalg.norm(X.T @ Y, axis=1).max()
    assert pull.max() < 0.1001
    np.testing.assert_allclose(pull[np.linalg.norm(W, axis=1) > 1e-3], 0.1, rtol=1e-3)


@pytest.mark.parametrize("mu", [0, 2])
def test_glspfs_meets_the_optimality_conditions(mu, X):
    (L, degrees), Y = dense_graph(X), embedding.similarity_factor(X, 2)
    L /= np.sqrt(np.outer(degrees.diagonal(), degrees.diagonal()))
    W, objective = last_step(f"glspfs:clusters=3,locality={mu}", X, 200)
    Z, norms, penalty = X @ W, np.linalg.norm(W, axis=1), 0.2 * np.linalg.norm(X.T @ Y, axis=1).max()
    pull = 2 * np.linalg.norm(X.T @ (Y - Z - mu * L @ Z), axis=1)
    np.testing.assert_allclose(pull[norms > 1e-3], penalty, rtol=1e-3)
    stated = ((Z - Y) ** 2).sum() + mu * np.trace(Z.T @ L @ Z) + penalty * norms.sum()
    assert objective == pytest.approx(stated, rel=1e-4)


def test_fssl_reproduces_the_embedding_or_says_that_it_cannot(X):
    if len(X) > X.shape[1]:
        assert "penalised" in fit("fssl:clusters=3", X).notes_[0]
    else:
        Z = X @ last_step("fssl:clusters=3", X, 20).W
        Y = embedding.centred_solutions(A := neighbour_graph(X, 5), spectrum(A, 2).vectors)
        np.testing.assert_allclose(Z, Y, atol=1e-6)


def test_spfs_is_the_greedy_search_for_the_similarity(X, monkeypatch):
    monkeypatch.setattr(embedding, "_LIKELY_PICKS", 3)
    Y = embedding.similarity_factor(X, 2)
    T, picks, errors = 10 * Y @ Y.T / (Y**2).sum(), [], []
    for _ in range(10):
        error, best = min((((T - np.outer(f, f)) ** 2).sum(), j) for j, f in enumerate(X.T) if j not in picks)
        T, picks, errors = T - np.outer(X[:, best], X[:, best]), [*picks, best], [*errors, error]
    selector = fit("spfs:clusters=3", X, k=10)
    assert selector.order_[:10].tolist() == picks
    np.testing.assert_allclose(selector.objective_, errors)


def test_udfs_lowers_its_stated_objective_on_orthonormal_weights(X):
    (n, d), H, L = X.shape, np.eye(6) - 1 / 6, np.zeros((len(X), len(X)))
    for x in X:
        near = np.linalg.norm(X - x, axis=1).argsort()[:6]
        L[np.ix_(near, near)] += H @ np.linalg.inv(H @ X[near] @ X[near].T @ H + d / n * np.eye(6)) @ H
    W, objective = last_step("udfs:clusters=3", X, 5)
    np.testing.assert_allclose(W.T @ W, np.eye(3), atol=1e-10)
    omega = np.sqrt((W**2).sum(axis=1) + 3e-6 / d).sum()
    assert objective == pytest.approx(np.trace(W.T @ X.T @ L @ X @ W) + np.trace(X.T @ L @ X) / d * omega)


@pytest.mark.parametrize("method", ["udfs", "mrsf", "fssl", "glspfs", "jelsr", *JOINT])
def test_the_objective_falls(method, X):
    objective = fit(f"{method}:tolerance=0", X).objective_
    assert objective[-1] < objective[0]
    if method not in JOINT:
        assert np.diff(objective).max() <= 1e-7 * objective[0]


def test_an_indicator_stays_non_negative_with_unit_columns():
    X = raised()
    A, rng = neighbour_graph(X, 5), np.random.default_rng(0)
    indicator = Indicator(A, spectrum(A, 2).vectors, seed=0)
    assert len(set(zip(indicator.F.argmax(axis=1), np.arange(len(X)) % 3, strict=True))) == 3
    for _ in range(10):
        indicator.update(pull=rng.normal(size=(len(X), 3)), push=indicator.F)
    assert indicator.F.min() >= 0
    np.testing.assert_allclose(np.linalg.norm(indicator.F, axis=0), 1)


def test_rufs_reaches_the_best_non_negative_basis(X):
    rng, data = np.random.default_rng(0), non_negative(X, 3)
    F, weights = rng.random((len(X), 3)) ** 8, rng.random((len(X), 1))
    F[:, 0] = 1  # Beside a constant, the best basis without the bound has negative entries.
    B, roots = data.T @ F, np.sqrt(weights)
    assert np.linalg.lstsq(roots * F, roots * data)[0].min() < 0
    errors = []
    for _ in range(2000):
        B = improved_basis(data, F, B, weights)
        assert B.min() >= 0
        errors.append((weights * (data - F @ B.T) ** 2).sum())
    assert np.diff(errors).max() <= 1e-15
    assert errors[-1] == pytest.approx(sum(nnls(roots * F, x)[1] ** 2 for x in (roots * data).T), rel=1e-4)


@pytest.mark.parametrize(("method", "off"), [("rsfs", "threshold=1e9"), ("cgssl", "sharing=0")])
def test_without_its_extra_term_a_method_is_ndfs(method, off):
    X = raised(60, 20)
    ndfs = fit("ndfs:clusters=6", X).scores_
    np.testing.assert_allclose(fit(f"{method}:clusters=6,{off}", X).scores_, ndfs, atol=1e-10)
    assert not np.allclose(fit(f"{method}:clusters=6", X).scores_, ndfs, atol=1e-5)


def test_llcfs_predicts_by_local_ridge_and_its_weights_sum_to_one(X):
    T, patches, _ = adaptive.local_predictors(X @ X.T, 8, 0.5)
    for i in range(3):
        peer = Ridge(0.5).fit(X[patches[i]], np.eye(len(X))[patches[i]])
        np.testing.assert_allclose(T.toarray()[i], peer.predict(X[[i]])[0], atol=1e-10)
    np.testing.assert_allclose(T.sum(axis=1), 1)
    assert fit("llcfs", X).scores_.sum() == pytest.approx(1)


def test_llcfs_stops_before_its_weights_become_rounding_error():
    X = raised()
    nudged = X * (1 + 1e-13 * np.random.default_rng(1).normal(size=X.shape))
    np.testing.assert_allclose(fit("llcfs", nudged).scores_, fit("llcfs", X).scores_, atol=1e-4)


def test_llcfs_says_when_it_has_nothing_to_learn_from():
    X = np.random.default_rng(0).normal(size=(80, 12)) + 20 * (np.arange(80) % 2)[:, None]
    assert "raise neighbours" in fit("llcfs:clusters=2", X).notes_[0]
    assert np.ptp(fit("llcfs:clusters=2,neighbours=45", X).scores_) > 0


def test_fsasl_learns_a_lasso_and_neighbour_probabilities(X):
    T = np.zeros((len(X), len(X)))
    for _ in range(20):
        T = adaptive.self_representation(X, T)
    assert not T.diagonal().any()
    peer = Lasso(0.1 * abs(X[1:] @ X[0]).max() / X.shape[1], fit_intercept=False, tol=1e-10).fit(
        X[1:].T, X[0]
    )
    np.testing.assert_allclose(T[0, 1:], peer.coef_, atol=1e-3)
    for Z in X, np.ones_like(X):
        P = adaptive.neighbour_probabilities(Z, 4).toarray()
        np.testing.assert_allclose(P.sum(axis=1), 1)
        assert P.min() >= 0
        assert (P > 0).sum(axis=1).max() == 4


@pytest.mark.parametrize("method", ["sfs", "floating"])
def test_a_search_without_labels_finds_the_clustered_columns(method):
    X, _ = clusters()
    X[:, 0] = X[:, 0] > 0  # Splits the rows perfectly, and says nothing of the other columns.
    selector = make_selector(f"{method}:criterion=cluster", k=5).fit(X)
    assert sorted(selector.order_[:5]) == PLANTED
    assert "chose clusters=3" in selector.notes_
