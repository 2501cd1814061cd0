import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

from tests.selection.problems import OnDisk
from vision_fs.evaluation import clustering
from vision_fs.evaluation.clustering import agreement, clustering_scores
from vision_fs.numerics.distances.kmeans import kmeans, lloyd


@pytest.fixture
def overlapping():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 6
    return rng.normal(size=(6, 10))[y] + rng.normal(size=(200, 10)), y


def test_lloyd_ends_where_scikit_learn_does(overlapping):
    X, _ = overlapping
    start = np.arange(200) * 6 // 200
    peer = KMeans(6, init=[X[start == k].mean(axis=0) for k in range(6)], tol=0).fit(X)
    ours = lloyd(X @ X.T, start, 6)
    np.testing.assert_array_equal(ours.labels, peer.labels_)
    assert ours.inertia == pytest.approx(peer.inertia_)


def test_starts_are_as_good_as_scikit_learns(overlapping):
    X, _ = overlapping
    ours = [kmeans(X @ X.T, 6, np.random.default_rng(seed)).inertia for seed in range(30)]
    peer = [KMeans(6, random_state=seed).fit(X).inertia_ for seed in range(30)]
    assert np.mean(ours) == pytest.approx(np.mean(peer), rel=0.02)


def test_agreement_matches_clusters_one_to_one():
    classes, clusters = np.array([0, 0, 0, 0, 1, 1, 2]), np.array([1, 1, 0, 0, 2, 2, 2])
    assert agreement(classes, clusters) == pytest.approx(
        (4 / 7, normalized_mutual_info_score(classes, clusters))
    )


def test_any_matrix_and_any_labels_give_the_same_scores(overlapping):
    X, y = overlapping
    expected = clustering_scores(X, y, repeats=3)
    assert expected[0].min() > 0.5
    for stored in sparse.csr_array(X), OnDisk(X), X + 1e6:
        np.testing.assert_allclose(
            clustering_scores(stored, np.array(list("fedcba"))[y], repeats=3), expected
        )


def test_many_rows_are_sampled_and_it_says_so(overlapping, monkeypatch, caplog):
    monkeypatch.setattr(clustering, "MAX_ROWS", 60)
    with caplog.at_level("INFO", "vision_fs"):
        scores = clustering_scores(np.eye(6)[overlapping[1]], overlapping[1], repeats=2)
    np.testing.assert_allclose(scores, 1)
    assert "60 of 200" in caplog.text


def test_identical_rows_score_at_chance():
    accuracies, nmis = clustering_scores(np.ones((8, 3)), np.arange(8) % 2, repeats=1)
    assert (accuracies[0], nmis[0]) == (0.5, 0)
