"""What every selector in the registry promises."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from tests.selection.problems import EXPECTATIONS, PLANTED, OnDisk
from vision_fs import VfsError, make_selector, registry, selection

NAMES = list(registry.built_in("selector"))
SUPERVISED = {name for name in NAMES if make_selector(name).labels == "required"}
# Beside a column that all but parts the classes, these cannot tell a weak column from noise.
NOISY = {"relief", "simba", "lvf"}
OFFSET_ERROR = {"svm-rfe": 0.05}  # Its solver stops at about this error, wherever the order of rows leads it.


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def table():
    """30 rows of whole numbers in 6 columns, which every dtype holds exactly, and three classes."""
    rng = np.random.default_rng(1)
    y = np.arange(30) % 3
    return np.round(100 + 10 * rng.normal(size=(30, 6)) + y[:, None] * [20, 0, 40, 10, 0, 0]), y


def fit(name, X, y, k=2):
    selector = make_selector(name, k=k).fit(X, y)
    assert sorted(selector.order_) == list(range(np.shape(X)[1]))
    assert selector.scores_.shape == selector.order_.shape
    assert np.isfinite(selector.scores_).all()
    return selector


def best(name, X, y, k=2):
    return fit(name, X, y, k).order_[:k].tolist()


def test_is_a_described_class_of_the_package(name):
    cls = type(make_selector(name))
    assert getattr(selection, cls.__name__) is cls
    assert cls.__doc__.splitlines()[0].endswith(".")


def test_passes_scikit_learns_checks(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        check_estimator(make_selector(name, k=2), on_skip=None)


def test_in_a_grid_search(name, table):
    pipeline = make_pipeline(make_selector(name), GaussianNB())
    grid = {f"{pipeline.steps[0][0]}__k": np.array([1, 3])}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*table)
    assert search.best_estimator_[-1].n_features_in_ == search.best_estimator_[0].k


def test_keeps_the_names_of_a_data_frame(name, table):
    X, y = table
    frame = pd.DataFrame(X, columns=list("abcdef"))
    selector = fit(name, frame, pd.Series(y)).set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.transform(frame), frame.iloc[:, sorted(selector.order_[:2])])


def test_repeats_itself_and_leaves_its_input_alone(name, table):
    X, y = table
    before = X.copy(), y.copy()
    first, second = fit(name, X, y), fit(name, X, y)
    np.testing.assert_array_equal(first.order_, second.order_)
    np.testing.assert_array_equal(first.scores_, second.scores_)
    np.testing.assert_array_equal(X, before[0])
    np.testing.assert_array_equal(y, before[1])


@pytest.mark.parametrize("name", [name for name in NAMES if name != "random"])
def test_finds_planted_columns(name):
    problem, floor = EXPECTATIONS[name]
    assert len(set(best(name, *problem(), k=5)) & set(PLANTED)) >= floor


def test_constant_columns_come_last(name, table):
    X, y = table
    assert fit(name, np.c_[np.zeros(30), X, np.full(30, 0.1)], y).order_[-2:].tolist() == [0, 7]


def test_copes_with_duplicate_columns_and_rows(name, table):
    X, y = table
    fit(name, X[:, [2, 2, 2, 0, 1]], y)
    rows = [0] * 12 + list(range(1, 13))
    fit(name, X[rows], y[rows])


def test_copes_with_a_class_of_one_and_with_four_rows(name, table):
    X, y = table
    fit(name, X, np.append(y[:-1], 9))
    fit(name, X[:4], y[:4])


def test_the_names_of_classes_do_not_matter(name, table):
    X, y = table
    expected = fit(name, X, y).order_
    for renamed in np.array(["pear", "fig", "kiwi"])[y], np.array([7, -1, 300])[y]:
        np.testing.assert_array_equal(fit(name, X, renamed).order_, expected)


def test_the_storage_of_values_does_not_matter(name, table):
    X, y = table
    expected = best(name, X, y)
    for dtype in np.uint8, np.float32, object:
        assert best(name, X.astype(dtype), y) == expected
    for stored in np.asfortranarray(X), sparse.csr_array(X), OnDisk(X):
        assert best(name, stored, y) == expected


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", sorted(SUPERVISED - {"simba"}))  # Its random order of rows would change.
def test_a_large_offset_in_float32_does_not_matter(name, store, table):
    X, y = table
    X = (X + np.random.default_rng(0).integers(8, size=X.shape) / 8).astype(np.float32)
    expected, moved = fit(name, X, y).scores_, fit(name, store(X + 1e6), y).scores_
    np.testing.assert_allclose(moved, expected, atol=OFFSET_ERROR.get(name, 1e-4) * abs(expected).max())


def test_a_copy_of_the_label_beats_constants(name):
    y = np.arange(40) % 2
    assert best(name, np.c_[np.ones((40, 50)), y], y, k=1) == [50]


@pytest.mark.parametrize("name", sorted(SUPERVISED - NOISY))
def test_stronger_columns_come_first(name):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 4)) + y[:, None] * [2.0, 0.0, 3.2, 1.1]
    assert fit(name, X, y).get_support(indices=True).tolist() == [0, 2]
    assert fit(name, X, y, k=4).order_.tolist() == [2, 0, 3, 1]


def test_refuses_values_that_are_not_numbers(name, table):
    X, y = table
    X[4, 3] = np.nan
    with pytest.raises(VfsError, match="Column 3"):
        fit(name, X, y)


def test_warns_of_all_constant_columns_and_of_too_large_a_k(name, table):
    X, y = table
    with pytest.warns(UserWarning, match="constant"):
        assert fit(name, np.ones((30, 3)), y).order_.tolist() == [0, 1, 2]
    with pytest.warns(UserWarning, match="only 3 columns"):
        assert fit(name, X[:, :3], y, k=9).get_support().all()


def test_labels_are_checked_or_not_needed(name, table):
    X, y = table
    labels = make_selector(name).labels
    if labels == "required":
        with pytest.raises(VfsError, match="needs labels"):
            fit(name, X, None)
    elif labels == "unused":
        assert best(name, X, None) == best(name, X, y)
    else:
        fit(name, X, None)
    if labels != "unused":
        for wrong, cause in (np.zeros(30), "one class"), (np.linspace(0, 1, 30), "continuous"):
            with pytest.raises(VfsError, match=cause):
                fit(name, X, wrong)


def test_refuses_negative_options(name, table):
    for option, value in make_selector(name).get_params().items():
        if type(value) in (int, float):
            with pytest.raises(VfsError, match=f"{option} cannot be -1"):
                make_selector(name, **{"k": 2, option: -1}).fit(*table)


@pytest.mark.parametrize("name", [name for name in NAMES if make_selector(name).nested])
def test_a_nested_ranking_serves_every_size(name, table):
    assert best(name, *table, k=5)[:2] == best(name, *table, k=2)
