from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity

from tests.selection.problems import OnDisk
from vision_fs import VfsError
from vision_fs.evaluation import retrieval


@pytest.mark.parametrize("kind", [np.asarray, csr_array, OnDisk])
def test_similarities_are_cosines_and_search_follows_them(kind, monkeypatch):
    monkeypatch.setattr(retrieval, "_PIECE_VALUES", 60)
    X = np.random.default_rng(0).integers(-1, 2, (50, 4)).astype(float)
    X[7] = 0
    table = retrieval.similarities(kind(X[:12]), kind(X))
    np.testing.assert_allclose(table, cosine_similarity(X[:12], X), atol=1e-6)
    for k in (1, 20, 99):
        scores, indices = retrieval.search(kind(X[:12]), kind(X), k)
        np.testing.assert_array_equal(indices, np.argsort(-table, axis=1, kind="stable")[:, :k])
        np.testing.assert_array_equal(scores, np.take_along_axis(table, indices, axis=1))


def test_bad_queries_are_refused():
    with pytest.raises(VfsError, match="columns"):
        retrieval.search(np.ones((1, 3)), np.ones((5, 4)), 1)
    with pytest.raises(VfsError, match="NaN"):
        retrieval.search(np.full((1, 4), np.nan), np.ones((5, 4)), 1)


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=6))
def test_measures_average_over_every_order_of_the_ties(items):
    scores, matches = (np.array(part) for part in zip(*items, strict=True))
    (precision,), (recalls,) = retrieval.ranking_measures(scores[None], matches[None], ks=(1, 3, 10))
    if not matches.any():
        assert np.isnan([precision, *recalls]).all()
        return
    orders = [list(order) for order in permutations(range(len(items)))]
    lists = np.array([matches[order] for order in orders if (np.diff(scores[order]) <= 0).all()])
    precisions = lists.cumsum(axis=1) / np.arange(1, len(items) + 1)
    assert precision == pytest.approx(precisions[lists].mean())
    assert recalls == pytest.approx([lists[:, :k].sum() / lists.sum() for k in (1, 3, 10)])


def test_the_query_is_left_out_of_its_own_list():
    rng = np.random.default_rng(0)
    table, matches, own = rng.random((5, 30)), rng.random((5, 30)) < 0.3, np.arange(5) * 3
    table[np.arange(5), own], matches[np.arange(5), own] = 2, True
    expected = [
        average_precision_score(np.delete(matches[query], place), np.delete(table[query], place))
        for query, place in enumerate(own)
    ]
    np.testing.assert_allclose(retrieval.ranking_measures(table, matches, own)[0], expected)
