import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import ElasticNet, MultiTaskElasticNet
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from tests.selection.problems import mixed_table
from vision_fs import make_selector
from vision_fs.selection.linear import elimination


def correlated(classes, n=40, d=200):
    rng, y = np.random.default_rng(0), np.arange(n) % classes
    return rng.normal(size=(n, d)).cumsum(axis=1) + rng.normal(size=(classes, d))[y], y


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("method", "ratio"), [("lasso", 1), ("elastic-net", 0.5)])
def test_least_squares_weights_match_scikit_learn(method, ratio, classes, store):
    X, y = mixed_table(classes)
    peer = (ElasticNet if classes == 2 else MultiTaskElasticNet)(alpha=0.03, l1_ratio=ratio, tol=1e-10)
    weights = peer.fit(scale(X), y if classes == 2 else np.eye(3)[y]).coef_.reshape(-1, 20)
    scores = make_selector(method, alpha=0.03, tolerance=1e-7).fit(store(X), y).scores_
    assert 0 < (scores > 0).sum() < 20
    np.testing.assert_allclose(np.maximum(scores, 0), np.linalg.norm(weights, axis=0), atol=1e-6)


def test_the_path_ends_on_the_lasso_solution_among_correlated_columns():
    X, y = correlated(2)
    selector = make_selector("lasso", k=15, tolerance=1e-6).fit(X, y)
    peer = ElasticNet(alpha=selector.penalty_, l1_ratio=1, tol=1e-10, max_iter=100_000).fit(scale(X), y)
    pulls = abs((y - peer.predict(scale(X))) @ scale(X)) / len(y)
    assert 15 <= np.count_nonzero(peer.coef_) < 30
    expected = np.where(peer.coef_, abs(peer.coef_), pulls / selector.penalty_ - 1)
    np.testing.assert_allclose(selector.scores_, expected, atol=1e-4)


def test_the_lasso_says_when_it_cannot_hold_k_columns():
    selector = make_selector("lasso", k=100).fit(*correlated(2))
    assert (selector.scores_ > 0).sum() <= 40
    assert len(selector.notes_) == 1
    assert "the rest follow" in selector.notes_[0]


def test_the_elastic_net_weighs_copies_equally():
    X, y = mixed_table(2)
    scores = make_selector("elastic-net", k=40, tolerance=1e-7).fit(np.c_[X, X], y).scores_
    np.testing.assert_allclose(scores[:20], scores[20:], atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_l1_svm_weights_match_liblinear(classes):
    X, y = mixed_table(classes)
    peer = LinearSVC(
        "l1", C=0.05, dual=False, intercept_scaling=1000, tol=1e-7, max_iter=10_000, random_state=0
    ).fit(scale(X), y)
    scores = make_selector("l1-svm:C=0.05,tolerance=1e-6").fit(X, y).scores_
    np.testing.assert_allclose(np.maximum(scores, 0), abs(peer.coef_).sum(axis=0), atol=1e-3)


def test_l1_svm_raises_c_until_k_columns_have_weights():
    X, y = correlated(3)
    assert (make_selector("l1-svm:C=1e-4").fit(X, y).scores_ < 0).all()
    assert 12 <= (make_selector("l1-svm", k=12).fit(X, y).scores_ > 0).sum() < 40


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("passes", [300, 2], ids=["gram", "newton"])
def test_svm_rfe_matches_refitting_liblinear_each_round(passes, classes, store, monkeypatch):
    monkeypatch.setattr(elimination, "_PASSES", passes)
    monkeypatch.setattr(elimination, "_TOLERANCE", 1e-4)
    X, y = mixed_table(classes)
    alive, dropped = list(range(20)), []
    while True:
        svm = LinearSVC(C=0.05, dual=False, intercept_scaling=np.sqrt(len(alive)), tol=1e-8)
        weights = (svm.fit(scale(X)[:, alive], y).coef_ ** 2).sum(axis=0)
        if len(alive) == 4:
            break
        dropped.insert(0, alive.pop(weights.argmin()))
    selector = make_selector("svm-rfe:C=0.05,step=0.01", k=4).fit(store(X), y)
    assert not selector.notes_
    assert selector.order_[4:].tolist() == dropped
    np.testing.assert_allclose(selector.scores_[alive], weights, rtol=1e-2)
