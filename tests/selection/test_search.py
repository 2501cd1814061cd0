from itertools import combinations

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.metrics import balanced_accuracy_score, mutual_info_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from tests.selection.problems import PLANTED, bin_numbers, clusters, mixed_table, shifted_means, xor
from vision_fs import VfsError, make_selector
from vision_fs.evaluation.splits import stratified_folds
from vision_fs.selection.search import criteria


def chosen(method, X, y, k, **options):
    return set(make_selector(method, k=k, **options).fit(X, y).order_[:k])


def mahalanobis(X, y):
    Z = scale(X)
    inverse = np.linalg.inv(Z.T @ Z / len(Z) + 0.1 * np.eye(Z.shape[1]))
    return sum(np.mean(y == c) * Z[y == c].mean(axis=0) @ inverse @ Z[y == c].mean(axis=0) for c in set(y))


def patterns(X):
    return np.unique(bin_numbers(X, 5), axis=0, return_inverse=True)[1].ravel()


def consistency(X, y):
    names = patterns(X)
    return sum(np.bincount(y[names == name]).max() for name in set(names)) / len(y)


def accuracy(classifier, X, y, folds):
    return balanced_accuracy_score(y, cross_val_predict(classifier, scale(X), y, cv=folds))


def lda(X, y):
    return accuracy(LinearDiscriminantAnalysis(), X, y, stratified_folds(np.arange(len(y)), y, 0))


@pytest.mark.parametrize(
    ("criterion", "reference"),
    [
        ("mahalanobis", mahalanobis),
        ("consistency", consistency),
        ("information", lambda X, y: mutual_info_score(patterns(X), y)),
        ("1nn", lambda X, y: accuracy(KNeighborsClassifier(1), X, y, LeaveOneOut())),
        ("lda", lda),
        (LinearDiscriminantAnalysis(), lda),
    ],
)
def test_criteria_match_their_definitions(criterion, reference):
    X, y = mixed_table(3, n=60)
    selector = make_selector("sfs", k=2, criterion=criterion).fit(X[:, :4], y)
    expected = reference(selector.transform(X[:, :4]), y)
    assert selector.value_ == pytest.approx(expected)
    assert selector.scores_[selector.order_[1]] == pytest.approx(expected)


@pytest.mark.parametrize("make", [criteria.Mahalanobis, lambda X, y: criteria.Discriminant(X, y, 0)])
def test_sweeping_gives_the_values_of_direct_solves(make):
    X, y = mixed_table(3)
    y[0] = 3
    J = make(X, y)
    for subset in np.random.default_rng(0).random((4, 20)) < 0.5:
        np.testing.assert_allclose(
            J.flips(subset, np.arange(20)), criteria.Criterion.flips(J, subset, range(20))
        )


@pytest.mark.parametrize(("method", "direction"), [("sfs", "forward"), ("sbs", "backward")])
def test_sequential_searches_match_scikit_learn(method, direction):
    X, y = mixed_table(3)
    X, rows = X[:, :9], np.arange(len(y))
    peer = SequentialFeatureSelector(
        KNeighborsClassifier(),
        n_features_to_select=4,
        direction=direction,
        scoring=lambda _, X, y: mahalanobis(X, y),
        cv=[(rows, rows)],
    )
    assert chosen(method, X, y, 4) == set(peer.fit(X, y).get_support(indices=True))


def test_floating_search_takes_back_an_early_pick():
    """Column 0 is the best alone, but columns 1 to 3 are worth more together than with it."""

    def worth(X, y):
        subset = set(X[0])
        return sum(1 / (1 + j) for j in subset) + 5 * (subset >= {1, 2, 3} and 0 not in subset)

    X, y = np.arange(6.0) + np.arange(4)[:, None], np.arange(4) % 2
    assert chosen("sfs", X, y, 4, criterion=worth) == {0, 1, 2, 3}
    assert chosen("floating", X, y, 4, criterion=worth) == {1, 2, 3, 4}


@pytest.mark.parametrize("k", [1, 3, 6])
@pytest.mark.parametrize("criterion", ["mahalanobis", mahalanobis])
def test_branch_and_bound_equals_exhaustive_search(criterion, k):
    X, y = mixed_table(4)
    X = X[:, :9].cumsum(axis=1)
    best = max(combinations(range(9), k), key=lambda subset: mahalanobis(X[:, subset], y))
    assert chosen("branch-bound", X, y, k, criterion=criterion) == set(best)


def test_branch_and_bound_states_its_pre_filter_and_its_budget(monkeypatch):
    monkeypatch.setattr(criteria.Mahalanobis, "budget", 300)
    rng = np.random.default_rng(0)
    notes = make_selector("branch-bound").fit(rng.normal(size=(50, 5000)), np.arange(50) % 2).notes_
    assert "30 of 5,000 columns" in notes[0]
    assert "a better subset may exist" in notes[1]


def test_lvf_keeps_the_consistency_of_all_the_columns():
    X = np.random.default_rng(0).integers(0, 2, (200, 10))
    selector = make_selector("lvf", k=3).fit(X, X[:, [1, 4, 8]].sum(axis=1) % 2)
    assert (set(selector.order_[:3]), selector.size_, selector.value_) == ({1, 4, 8}, 3, 1)


def test_genetic_search_never_loses_its_best_and_improves_on_the_filter():
    X, y = mixed_table(4)
    X = X.cumsum(axis=1)
    selector = make_selector("genetic", k=4).fit(X, y)
    assert (np.diff(selector.fitness_) >= 0).all()
    assert selector.value_ > 1.2 * mahalanobis(make_selector("fisher", k=4).fit_transform(X, y), y)


def test_backward_search_by_nearest_neighbour_finds_xor():
    X, y = xor()
    assert chosen("sbs:criterion=1nn", X[:200, 2:12], y[:200], 2) == {1, 9}


def test_a_search_by_svm():
    X, y = shifted_means()
    assert chosen("sfs:criterion=svm", X[:, [0, 1, 3, 11]], y, 2) == {2, 3}


@pytest.mark.parametrize("method", ["sfs", "floating"])
def test_the_clustering_criterion_needs_no_labels(method):
    assert chosen(f"{method}:criterion=cluster", clusters()[0], None, 3) <= set(PLANTED)


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("sfs:criterion=svm", {"k": 500}, "would take too long"),
        ("branch-bound:criterion=lda", {}, "never falls"),
        ("sfs", {"criterion": "ida"}, "Did you mean 'lda'"),
        ("sfs", {"criterion": lambda X, y: np.nan}, "finite"),
        ("sfs:pool=5", {}, "at least 10"),
    ],
)
def test_refusals(method, options, cause):
    with pytest.raises(VfsError, match=cause):
        make_selector(method, **options).fit(np.random.default_rng(0).random((20, 1000)), np.arange(20) % 2)
