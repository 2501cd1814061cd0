import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_wine
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from tests.selection.problems import OnDisk
from vision_fs import LinearSVM, VfsError
from vision_fs.evaluation import svm_solvers
from vision_fs.evaluation.linear_model import LinearModel
from vision_fs.numerics.bits import PackedBits, pack


def overlapping(n, d, classes, seed=0):
    y = np.arange(n) % classes
    means = np.random.default_rng(0).normal(size=(classes, d)) * 2 / np.sqrt(d)
    return (means[y] + np.random.default_rng(seed + 1).normal(size=(n, d))).astype(np.float32), y


@pytest.fixture(params=["gram", "rows"])
def route(request, monkeypatch):
    if request.param == "rows":
        monkeypatch.setattr(svm_solvers, "_FEW_ROWS", 0)
        monkeypatch.setattr(svm_solvers, "_BLOCK_VALUES", 1000)
    return request.param


def test_scikit_learn_conventions():
    check_estimator(LinearSVM(), on_skip=None)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "kind", [np.asarray, csr_array, OnDisk, lambda X: PackedBits(pack(X > 0), X.shape[1])]
)
def test_reaches_the_optimum_of_liblinear(route, kind, classes):
    X, y = overlapping(200, 37, classes)
    X = np.where(X > 0.3, 1, -1).astype(np.float32)
    ours = LinearSVM(C=3.0, tol=1e-4).fit(kind(X), y)
    uncentred = route == "rows" and kind is csr_array
    Z = (X - (0 if uncentred else X.mean(axis=0))) / np.sqrt(X.var(axis=0).sum())
    theirs = LinearSVC(C=3.0, tol=1e-8).fit(Z, y)
    np.testing.assert_allclose(ours.decision_function(kind(X)), theirs.decision_function(Z), atol=2e-3)
    np.testing.assert_allclose(
        ours.decision_function(X), (X @ ours.coef_.T + ours.intercept_).squeeze(), atol=1e-5
    )


@pytest.mark.parametrize("widest", [1, 300])
def test_wide_rows_give_the_model_of_full_precision(widest):
    X, y = overlapping(90, 12_000, 3)
    X[:, :2] *= widest  # Rounding to 16 bits would drown the other columns.
    single, double = (LinearSVM(C=1000, tol=1e-4).fit(X.astype(kind), y) for kind in (np.float32, float))
    np.testing.assert_allclose(single.decision_function(X), double.decision_function(X), atol=1e-3)


def test_units_and_offset_change_nothing(route):
    X, y = overlapping(150, 20, 3)
    X = X.astype(np.float64)
    plain, moved = LinearSVM().fit(X, y), LinearSVM().fit(1e-6 * X + 50, y)
    assert plain.C_ == moved.C_
    np.testing.assert_allclose(moved.decision_function(1e-6 * X + 50), plain.decision_function(X), atol=0.05)


def test_c_is_small_for_noisy_classes_and_large_for_a_narrow_margin(route):
    noisy, y = overlapping(300, 200, 3)
    assert LinearSVM().fit(noisy, y).C_ <= 1
    shared = 30 * np.random.default_rng(0).normal(size=(300, 1))
    narrow = LinearSVM().fit(shared + np.eye(3)[y], y)
    assert narrow.C_ > 1
    assert narrow.score(shared + np.eye(3)[y], y) == 1


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_a_table_in_mixed_units(route, kind):
    X, y = load_wine(return_X_y=True)
    svm = LinearSVM().fit(kind(X[::2]), y[::2])
    assert svm.standardised_
    assert svm.score(kind(X[1::2]), y[1::2]) > 0.94


def test_faint_noise_columns_are_not_blown_up():
    X, y = overlapping(90, 4, 3)
    faint = np.random.default_rng(5).normal(size=(90, 500)) / 1000
    assert not LinearSVM().fit(np.hstack([X, faint]), y).standardised_


def test_many_classes_on_one_thread_and_two(route):
    X, y = overlapping(400, 30, 100)
    X += 3 * np.random.default_rng(9).normal(size=(100, 30))[y]
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            fits.append(LinearSVM().fit(X[:300], y[:300]))
    np.testing.assert_allclose(fits[0].coef_, fits[1].coef_, atol=1e-6)
    assert fits[0].score(X[300:], y[300:]) > 0.95


@pytest.mark.parametrize("names", [["b", "a"], ["cat", "猫", "ant"], [7, -1, 3], [True, False]])
def test_state_round_trip(names):
    X, y = overlapping(60, 8, len(names))
    svm = LinearSVM().fit(X, np.array(names)[y])
    state = svm.state()
    state["classes"] = json.loads(json.dumps(state["classes"]))
    np.testing.assert_array_equal(LinearSVM.from_state(state).decision_function(X), svm.decision_function(X))
    assert LinearModel.from_state(state).predict(X).tolist() == svm.predict(X).tolist()
    assert svm.classes_.tolist() == sorted(names)


def test_stopping_short_is_reported(route, caplog):
    LinearSVM(C=100.0, max_iter=2).fit(*overlapping(100, 5, 3))
    assert "stopped short" in caplog.text


def test_bad_input():
    X, y = overlapping(20, 3, 2)
    for message, call in [
        ("C cannot be", lambda: LinearSVM(C=0).fit(X, y)),
        ("one class", lambda: LinearSVM().fit(X, 0 * y)),
        ("19 labels", lambda: LinearSVM().fit(X, y[1:])),
        ("NaN", lambda: LinearSVM().fit(OnDisk(X * np.nan), y)),
        ("3 columns", lambda: LinearSVM().fit(X, y).predict(OnDisk(X[:, :2]))),
    ]:
        with pytest.raises(VfsError, match=message):
            call()


UNDER_A_GIGABYTE = """
import os, resource
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
import tracemalloc
import numpy as np
from vision_fs import LinearSVM
from vision_fs.numerics.bits import PackedBits
y = np.arange(2000) % 4
codes = np.random.default_rng(0).integers(256, size=(2000, 8192), dtype=np.uint8)
codes[:, :64] = 1 << y[:, None]
bits = PackedBits(codes, 65_536)
LinearSVM().fit(PackedBits(codes[:8], 8), y[:8])
tracemalloc.start()
print(LinearSVM().fit(bits, y).score(bits, y), tracemalloc.get_traced_memory()[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on memory is Linux's")
def test_wide_codes_are_never_expanded():
    printed = subprocess.run([sys.executable, "-c", UNDER_A_GIGABYTE], capture_output=True, check=True).stdout
    accuracy, peak = map(float, printed.split())
    assert accuracy == 1
    assert peak < 2000 * 65_536 * 4 / 3


def test_a_large_offset_in_float32_leaves_the_weights_alone():
    y = np.arange(90) % 3
    far = (np.random.default_rng(0).normal(size=(90, 40)) + np.eye(3, 40)[y] * 3 + 1e6).astype(np.float32)
    near, shifted = (LinearSVM(C=1.0, tol=1e-4).fit(X, y).coef_ for X in (far - np.float32(1e6), far))
    np.testing.assert_allclose(shifted, near, atol=0.03 * abs(near).max())
