import json

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import f_classif
from sklearn.metrics import mutual_info_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from tests.selection.problems import OnDisk, bin_numbers, mixed_table
from vision_fs import make_selector
from vision_fs.numerics.counts import sorting
from vision_fs.selection.relevance import counts

SCORES = ["ttest", "fisher", "auc", "pearson", "chi2", "gini", "mi"]


def scores(method, X, y):
    return make_selector(method, k=1).fit(X, y).scores_


def book_t(a, b):
    return abs(a.mean() - b.mean()) / np.sqrt(a.var() / len(a) + b.var() / len(b))


def stump_gain(x, y):
    tree = DecisionTreeClassifier(max_depth=1).fit(stats.rankdata(x)[:, None], y).tree_
    return tree.impurity[0] - tree.impurity[1:] @ tree.n_node_samples[1:] / len(y)


def bins_of(x):
    return bin_numbers(x[:, None], 5)[:, 0]


REFERENCES = {
    "ttest": lambda x, y: max(book_t(x[y == c], x[y != c]) for c in set(y)),
    "ttest:welch=true": lambda x, y: max(
        abs(stats.ttest_ind(x[y == c], x[y != c], equal_var=False).statistic) for c in set(y)
    ),
    "fisher": lambda x, y: f_classif(x[:, None], y)[0][0] * y.max() / (len(y) - y.max() - 1),
    "pearson": lambda x, y: max(abs(np.corrcoef(x, y == c)[0, 1]) for c in set(y)),
    "auc": lambda x, y: np.mean([0.5 + abs(roc_auc_score(y == c, x) - 0.5) for c in set(y)]),
    "gini": stump_gain,
    "mi": lambda x, y: mutual_info_score(bins_of(x), y),
    "chi2": lambda x, y: stats.chi2_contingency(stats.contingency.crosstab(bins_of(x), y).count, False)[0],
}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("method", REFERENCES)
def test_matches_its_reference(method, classes):
    X, y = mixed_table(classes)
    expected = [REFERENCES[method](x, y) for x in X.T]
    np.testing.assert_allclose(scores(method, X, y), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("method", SCORES)
def test_sparse_and_on_disk_give_the_dense_scores(method, monkeypatch):
    monkeypatch.setattr(sorting, "_PANEL_VALUES", 1000)
    X, y = mixed_table(3)
    X = X.astype(np.float32)
    for stored in sparse.csr_array(X), sparse.csc_matrix(X), OnDisk(X):
        np.testing.assert_allclose(scores(method, stored, y), scores(method, X, y), rtol=1e-6)


@pytest.mark.parametrize("method", SCORES)
def test_the_order_of_rows_and_columns_does_not_matter(method):
    X, y = mixed_table(3)
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(len(X)), rng.permutation(X.shape[1])
    np.testing.assert_allclose(scores(method, X[rows][:, columns], y[rows]), scores(method, X, y)[columns])


@pytest.mark.parametrize("method", ["auc", "gini", "mi", "chi2"])
def test_an_increasing_transform_changes_nothing(method):
    X, y = mixed_table(3)
    np.testing.assert_allclose(scores(method, np.exp(X), y), scores(method, X, y))


@pytest.mark.parametrize("method", ["ttest", "fisher", "pearson"])
def test_float32_with_a_large_offset(method):
    X, y = mixed_table(3)
    shifted = (X + 1e4).astype(np.float32)
    np.testing.assert_allclose(scores(method, shifted, y), scores(method, shifted.astype(float) - 1e4, y))


@pytest.mark.parametrize("method", ["ttest", "fisher"])
def test_a_perfect_column_is_first_and_its_score_is_valid_json(method):
    y = np.repeat([0, 1], 4)
    selector = make_selector(method, k=1).fit(np.c_[[0, 1, 2, 3, 2, 3, 4, 5], y, np.ones(8)], y)
    assert selector.order_.tolist() == [1, 0, 2]
    json.dumps(selector.scores_.tolist(), allow_nan=False)


@pytest.mark.parametrize("method", ["ttest", "fisher", "pearson"])
def test_moment_scores_read_a_file_once(method):
    class Counted(OnDisk):
        values = 0

        def read(self, *where):
            block = super().read(*where)
            self.values += block.size
            return block

    X, y = mixed_table(3)
    scores(method, file := Counted(X), y)
    assert file.values == X.size


def test_a_large_file_places_edges_on_a_sample_and_counts_every_row(monkeypatch):
    monkeypatch.setattr(counts, "_SAMPLE_VALUES", 1)
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (1000, 3)).astype(np.float32), rng.integers(0, 3, 1000)
    selector = make_selector("mi", k=1).fit(OnDisk(X), y)
    assert "256 of 1,000 rows" in selector.notes_[0]
    np.testing.assert_allclose(selector.scores_, [mutual_info_score(x.astype(int), y) for x in X.T])


@pytest.mark.parametrize("method", ["ttest", "ttest:welch=true"])
def test_t_is_not_misled_by_many_tiny_classes(method):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 100)), rng.integers(200, size=600)
    X[:, :5] += 3 * rng.normal(size=(200, 5))[y]
    assert sorted(make_selector(method).fit(X, y).order_[:5]) == list(range(5))


@pytest.mark.parametrize("method", ["fisher", "mi"])
@pytest.mark.parametrize("offset", [2**24 - 1, 2**24, -(2**24) - 1])
def test_large_integers_keep_their_last_digit(method, offset):
    y = np.arange(20) % 2
    assert make_selector(method, k=1).fit(np.c_[np.arange(20) // 2, offset + y], y).order_[0] == 1
