import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from tests.selection.problems import bin_numbers, mixed_table
from vision_fs import make_selector
from vision_fs.selection.information import subsets

METHODS = ["mi", "chi2", "mrmr", "jmi", "cmim", "fcbf", "cfs"]
Y, A, B = np.array([[0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1, 1], [0, 0, 1, 0, 1, 1, 1, 0]])


def entropy(*columns):
    shares = np.unique(np.ravel_multi_index(columns, [10] * len(columns)), return_counts=True)[1] / len(
        columns[0]
    )
    return -shares @ np.log(shares)


def information(a, b):
    return entropy(a) + entropy(b) - entropy(a, b)


def uncertainty(a, b):
    return 2 * information(a, b) / (entropy(a) + entropy(b))


CRITERIA = {
    "mrmr": lambda f, y, chosen: information(f, y) - np.mean([information(f, s) for s in chosen]),
    "jmi": lambda f, y, chosen: sum(entropy(f, s) + entropy(y) - entropy(f, s, y) for s in chosen),
    "cmim": lambda f, y, chosen: min(
        entropy(f, s) + entropy(y, s) - entropy(f, y, s) - entropy(s) for s in chosen
    ),
}


@pytest.fixture
def table():
    X, y = mixed_table(3)
    return X, bin_numbers(X, 5).T, y


@pytest.mark.parametrize("method", CRITERIA)
def test_greedy_methods_follow_their_formulas(method, table):
    X, columns, y = table
    selector, picks = make_selector(method, k=6).fit(X, y), []
    for _ in range(6):
        values = [CRITERIA[method](f, y, columns[picks]) if picks else information(f, y) for f in columns]
        picks.append(max(set(range(20)) - set(picks), key=values.__getitem__))
        assert selector.scores_[picks[-1]] == pytest.approx(values[picks[-1]])
    assert selector.order_[:6].tolist() == picks


def test_fcbf_follows_its_definition_then_fills_up_by_relevance(table):
    X, columns, y = table
    ranked, survivors = sorted(range(20), key=lambda j: -uncertainty(columns[j], y)), []
    for q in ranked:
        if all(uncertainty(columns[p], columns[q]) < uncertainty(columns[q], y) for p in survivors):
            survivors.append(q)
    selector = make_selector("fcbf").fit(X, y)
    assert 1 < selector.size_ == len(survivors) < 20
    assert selector.order_.tolist() == survivors + [j for j in ranked if j not in survivors]


def test_cfs_reports_its_merit_and_no_addition_improves_it(table):
    X, columns, y = table

    def merit(subset):
        pairs = sum(uncertainty(f, g) for f in columns[subset] for g in columns[subset])
        return sum(uncertainty(f, y) for f in columns[subset]) / np.sqrt(pairs)

    selector = make_selector("cfs").fit(X, y)
    subset = selector.order_[: selector.size_].tolist()
    assert selector.scores_[subset[0]] == pytest.approx(max(uncertainty(f, y) for f in columns))
    assert selector.scores_[subset[-1]] == pytest.approx(merit(subset))
    assert all(merit([*subset, j]) <= merit(subset) for j in selector.order_[selector.size_ :])


@pytest.mark.parametrize("method", ["fcbf", "cfs"])
def test_a_subset_stops_growing_at_its_limit(method, table, monkeypatch):
    monkeypatch.setattr(subsets, "_ENOUGH_MEMBERS", 2)
    assert "at least 2" in make_selector(method, k=1).fit(table[0], table[2]).notes_[0]


@pytest.mark.parametrize("method", ["fcbf", "cfs"])
def test_one_of_two_copies_is_kept(method):
    selector = make_selector(method, k=1).fit(np.c_[A, A], Y)
    assert (selector.size_, selector.order_[0]) == (1, 0)


def test_cmim_gives_a_copy_no_value():
    assert make_selector("cmim", k=3).fit(np.c_[A, A, B], Y).scores_[1] == 0


def test_mrmr_passes_over_a_copy():
    selector = make_selector("mrmr", k=2).fit(np.c_[A, A, B], Y)
    assert selector.order_[:2].tolist() == [0, 2]
    assert selector.scores_[[0, 2]] == pytest.approx([0.3804, 0.0970], abs=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
def test_equal_columns_tie_in_their_own_order(threads):
    with threadpool_limits(threads):
        selector = make_selector("mi", k=1).fit(np.c_[B, A, A], Y)
    assert selector.order_.tolist() == [1, 2, 0]
    assert selector.scores_ == pytest.approx([0.1308, 0.3804, 0.3804], abs=1e-4)


def test_constants_carry_exactly_no_information():
    y = np.arange(40) % 2
    scores = make_selector("mi").fit(np.c_[np.ones((40, 50)), y], y).scores_
    assert not scores[:50].any()
    assert scores[50] == pytest.approx(np.log(2))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", METHODS)
def test_floats_and_rare_counts_are_binned(method, store):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    noise = rng.normal(size=(300, 9))
    assert (
        make_selector(method, k=1).fit(store(np.c_[noise[:, 0], 4 * y - 2 + noise[:, 1]]), y).order_[0] == 1
    )
    counts = y * (rng.random(300) < 0.2) * rng.integers(1, 20, 300)
    assert make_selector(method, k=1).fit(store(np.c_[noise, counts]), y).order_[0] == 9
