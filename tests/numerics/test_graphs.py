import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from vision_fs.numerics.distances import graphs, neighbours
from vision_fs.numerics.gram import centred_gram, weighted_gram
from vision_fs.numerics.scaling import standardise

RNG = np.random.default_rng


def dense_normalised_laplacian(A):
    A = A.toarray()
    roots = np.sqrt(A.sum(axis=1))
    return np.eye(len(A)) - A / roots / roots[:, None]


def blobs(count, size, spread=0.02):
    rng = RNG(0)
    return rng.normal(size=(count, 30)).repeat(size, axis=0) + spread * rng.normal(size=(count * size, 30))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, lambda X: (X + 1e4).astype(np.float32)])
def test_the_search_is_exact_across_tiles(store, monkeypatch):
    monkeypatch.setattr(neighbours, "_TILE", 17)
    X = RNG(0).integers(-1000, 1000, (60, 7)) * RNG(1).integers(2, size=(60, 7)) / 4
    distances = cdist(X, X, "sqeuclidean")
    np.testing.assert_allclose(neighbours.squared_distances(store(X)), distances, atol=1e-6)
    np.fill_diagonal(distances, np.inf)
    found = neighbours.nearest_neighbours(store(X), 4)
    np.testing.assert_array_equal(found.indices, distances.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(found.distances, np.sort(distances)[:, :4])


def test_nearest_breaks_ties_low_and_never_takes_infinity():
    found = neighbours.nearest(np.array([[2, 1, 2, 2], [np.inf, 3, np.inf, np.inf]]), 3)
    assert found.indices.tolist() == [[1, 0, 2], [1, -1, -1]]


def test_gram_matrices_and_z_scores():
    X, weights = RNG(0).normal(5, 2, (9, 20)), RNG(1).random(20)
    centred = X - X.mean(axis=0)
    np.testing.assert_allclose(weighted_gram(X, weights), X @ np.diag(weights) @ X.T)
    for stored in X, sparse.csr_array(X):
        np.testing.assert_allclose(centred_gram(stored), centred @ centred.T)
        np.testing.assert_allclose(standardise(stored), centred / X.std(axis=0))
    assert not standardise(np.full((4, 2), 0.1)).any()


def test_the_graph_follows_its_definition():
    X = RNG(0).normal(size=(30, 4))
    distances = cdist(X, X, "sqeuclidean")
    chosen = np.isin(distances.argsort(axis=1).argsort(axis=1), range(1, 6))
    expected = np.exp(-distances / distances[chosen].mean()) * (chosen | chosen.T)
    np.testing.assert_allclose(graphs.neighbour_graph(X, 5).toarray(), expected)


@pytest.mark.parametrize("rows", [[0] * 12 + list(range(1, 13)), [0, 1, 2, 3], [0] * 8 + [1] * 8])
def test_repeated_and_few_rows_give_a_sound_graph(rows):
    X = RNG(0).normal(size=(13, 3))[rows]
    A = graphs.neighbour_graph(X, 5)
    assert (A != A.T).nnz == 0
    assert not A.diagonal().any()
    assert (A.toarray() > 0).sum(axis=1).min() >= min(5, len(X) - 1)
    assert np.isfinite(graphs.roughness(X, A)).all()


def test_an_outlier_keeps_a_degree():
    X = np.r_[RNG(0).normal(size=(999, 2)), [[1e9, 0]]]
    assert graphs.neighbour_graph(X, 5).sum(axis=1).min() > 0


@pytest.mark.parametrize("dense_rows", [1000, 0])
@pytest.mark.parametrize(("parts", "count"), [(1, 4), (3, 6), (6, 3)])
def test_the_spectrum_holds_on_connected_and_broken_graphs(parts, count, dense_rows, monkeypatch):
    monkeypatch.setattr(graphs, "_DENSE_ROWS", dense_rows)
    A = graphs.neighbour_graph(blobs(parts, 30), 5)
    L = dense_normalised_laplacian(A)
    values, vectors = graphs.spectrum(A, count)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(L)[1 : count + 1], atol=1e-9)
    np.testing.assert_allclose(L @ vectors, vectors * values, atol=1e-6)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-9)
    np.testing.assert_allclose(np.sqrt(A.sum(axis=1)) @ vectors, 0, atol=1e-6)


@pytest.mark.parametrize("count", [2, 3, 7, 15])
def test_clear_clusters_are_counted(count):
    assert len(graphs.natural_spectrum(graphs.neighbour_graph(blobs(count, 20, 0.5), 5)).values) == count - 1


def test_without_clear_clusters_the_count_is_the_rule_of_thumb():
    A = graphs.neighbour_graph(RNG(0).random((200, 5)) ** 3 @ RNG(1).normal(size=(5, 5)), 5)
    assert len(graphs.natural_spectrum(A).values) == 10 - 1
