"""What every codec promises, checked on each built-in one and on each quantiser."""

import json
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from tests.selection.problems import OnDisk
from vision_fs import LinearSVM, VfsError, make_codec, registry
from vision_fs.compression import base, quantiser, scalar
from vision_fs.compression.factory import restore_codec
from vision_fs.numerics import matrices
from vision_fs.numerics.matrices import dense

METHODS = [
    *(f"mi+{name}" for name in registry.QUANTISERS),
    *registry.built_in("codec"),
    *("forward-ridge+bit", "random", "pq:bits=4", "pq:bits=1", "pca+int4", "lda+int8"),
]
BUDGET = 19
every_method = pytest.mark.parametrize("method", METHODS)


def vectors(n, seed):
    """Four classes in 10 hidden dimensions, seen through a prime number of columns, one of them constant."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    y = np.arange(n) % 4
    hidden = 2 * fixed.normal(size=(4, 10))[y] + rng.normal(size=(n, 10))
    X = hidden @ fixed.normal(size=(10, 211)) + rng.normal(size=(n, 211)) + fixed.normal(size=211)
    X[:, 5] = 1
    return X.astype(np.float32), y


X, y = vectors(280, 1)
NEW, NEW_Y = vectors(60, 2)
for array in (X, NEW):
    array.flags.writeable = False


@cache
def fitted(method):
    return make_codec(method, BUDGET).fit(X, y)


@every_method
def test_shapes_and_types(method):
    codec = fitted(method)
    codes = codec.encode(NEW)
    assert codes.dtype == np.uint8
    assert codes.shape == (60, codec.code_bytes)
    assert codec.code_bytes <= BUDGET
    assert codec.code_bytes >= BUDGET - 1 or codec.notes_
    for rows in (codec.decode(codes), codec.project(NEW)):
        assert (rows.shape, rows.dtype) == ((60, codec.dimensions), np.float32)
        assert np.isfinite(rows).all()
    assert codec.decode(codec.encode(NEW[:0])).shape == (0, codec.dimensions)


@every_method
def test_codes_keep_the_classes(method):
    codec = fitted(method)
    codes = codec.encode(X)
    svm = LinearSVM(C=1.0).fit(codec.matrix(codes), y)
    assert svm.score(codec.matrix(codec.encode(NEW)), NEW_Y) >= 0.85
    # One bit for each of 152 components gives the noise as much say as the classes, in a coded query.
    for coded in (False, method != "pca"):
        assert np.mean(y[codec.search(NEW, codes, 1, coded)[1][:, 0]] == NEW_Y) >= 0.85


@every_method
def test_any_block_of_the_lazy_matrix_is_that_of_the_decoded_rows(method):
    codec = fitted(method)
    codes, rows = codec.encode(NEW), np.array([7, 3, 7, 59])
    whole, lazy = codec.decode(codes), codec.matrix(codes)
    for columns in (slice(1, 2), slice(2, None), slice(0, 13), slice(9, 100, 3)):
        np.testing.assert_array_equal(lazy.read(rows, columns), whole[rows, columns])
    np.testing.assert_array_equal(dense(lazy.take_rows(rows)), whole[rows])


@every_method
@pytest.mark.parametrize("coded", [False, True])
def test_similarity_is_the_cosine_with_the_decoded_rows(method, coded):
    codec = fitted(method)
    codes = codec.encode(X)
    one_bit = isinstance(codec.quantiser_, scalar.OneBit) or method == "rabitq"
    origin = 0 if one_bit else codec.project(X).mean(axis=0)
    queries = (codec.decode(codec.encode(NEW)) if coded else codec.project(NEW)) - origin
    rows = codec.decode(codes) - origin
    cosines = queries @ rows.T / np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(rows, axis=1))
    np.testing.assert_allclose(codec.similarities(NEW, codes, coded), cosines, atol=1e-4)
    np.testing.assert_allclose(codec.similarities(NEW[:1], codes, coded), cosines[:1], atol=1e-4)


@every_method
@pytest.mark.parametrize("coded", [False, True])
def test_search_ranks_as_similarities_score(method, coded, monkeypatch):
    for module in (quantiser, scalar):
        monkeypatch.setattr(module, "PIECE_CODES", 50)
    codec = fitted(method)
    codes = np.tile(codec.encode(X[:70]), (2, 1))
    table = codec.similarities(NEW[:20], codes, coded)
    for k in (1, 9, 1000):
        scores, indices = codec.search(NEW[:20], codes, k, coded)
        np.testing.assert_array_equal(indices, np.argsort(-table, axis=1, kind="stable")[:, :k])
        np.testing.assert_array_equal(scores, np.take_along_axis(table, indices, axis=1))
    if coded:
        np.testing.assert_array_equal(codec.search_codes(codec.encode(NEW[:20]), codes, 1000)[1], indices)


@every_method
def test_a_fit_is_repeatable_and_the_same_from_disk_on_two_threads(method, monkeypatch):
    """Fit, search, then encode, in one process: OpenMP libraries have hung on this."""
    monkeypatch.setattr(base, "BLOCK_VALUES", 16 * 211)
    with threadpool_limits(1):
        expected = fitted(method).encode(NEW)
    with threadpool_limits(2):
        codec = make_codec(method, BUDGET).fit(OnDisk(X), y)
        codec.search(NEW, expected, 3)
        np.testing.assert_array_equal(codec.encode(OnDisk(NEW)), expected)


@every_method
def test_other_kinds_of_matrix(method):
    counts = np.rint(X[:64, :40]).astype(np.int16)
    expected = make_codec(method, 10).fit(counts.astype(np.float32), y[:64]).encode(counts)
    for kind in (np.asarray, np.asfortranarray, pd.DataFrame):
        np.testing.assert_array_equal(
            make_codec(method, 10).fit(kind(counts), y[:64]).encode(kind(counts)), expected
        )
    sparse = make_codec(method, 10).fit(csr_array(counts), y[:64])
    np.testing.assert_array_equal(sparse.encode(csr_array(counts)), sparse.encode(counts))


@every_method
def test_tiny_input_under_a_large_budget(method):
    tiny = np.array([[-1.0, 2, 0], [1, 0, 0], [3, 1, 0]])
    for columns in (1, 3):
        codec = make_codec(method, 64).fit(tiny[:, :columns], ["a", "b", "b"])
        assert np.isfinite(codec.similarities(tiny[:, :columns], codec.encode(tiny[:, :columns]))).all()


@every_method
def test_resized_equals_a_new_fit(method):
    codec = fitted(method)
    before, smaller = codec.encode(NEW), codec.resized(10)
    if method.startswith(("pq", "opq", "lsh", "bpbc", "rabitq")):
        assert smaller is None
        return
    fresh = make_codec(method, 10).fit(X, y)
    assert np.mean(smaller.encode(NEW) == fresh.encode(NEW)) > 0.99
    assert smaller.notes_ == fresh.notes_
    assert smaller.model_bytes == pytest.approx(fresh.model_bytes, rel=0.01)
    assert codec.resized(BUDGET + 2) is None
    np.testing.assert_array_equal(codec.encode(NEW), before)


def stored(state):
    """Return what is left of a state that is kept as arrays and JSON, and the bytes of those arrays."""
    if isinstance(state, np.ndarray):
        return state.copy(), state.nbytes
    if not isinstance(state, dict):
        return json.loads(json.dumps(state)), 0
    parts = {name: stored(part) for name, part in state.items()}
    return {name: part for name, (part, _) in parts.items()}, sum(size for _, size in parts.values())


@every_method
def test_state_restores_and_is_what_model_bytes_counts(method):
    codec = fitted(method)
    state, array_bytes = stored(codec.state())
    assert array_bytes < codec.model_bytes < array_bytes + 1500
    for copy in (restore_codec(state), pickle.loads(pickle.dumps(codec))):
        np.testing.assert_array_equal(copy.encode(NEW), codec.encode(NEW))
        assert (copy.name, copy.notes_) == (registry.parse_method(method).name, codec.notes_)


RESTORE = """
import pickle, sys
from vision_fs.compression.factory import restore_codec
X, states = pickle.load(sys.stdin.buffer)
answers = []
for state in states:
    codec = restore_codec(state)
    codes = codec.encode(X)
    answers.append((codes, codec.similarities(X, codes), {"faiss", "sklearn"} & set(sys.modules)))
pickle.dump(answers, sys.stdout.buffer)
"""


def test_a_new_process_gives_the_same_answers_and_imports_only_what_it_needs():
    by_faiss = [method for method in METHODS if method.startswith(("pq", "opq", "rabitq"))]
    methods = [method for method in METHODS if method not in by_faiss] + by_faiss
    given = pickle.dumps((NEW, [fitted(method).state() for method in methods]))
    answers = subprocess.run([sys.executable, "-c", RESTORE], input=given, capture_output=True, check=True)
    for method, (codes, table, imported) in zip(methods, pickle.loads(answers.stdout), strict=True):
        np.testing.assert_array_equal(codes, fitted(method).encode(NEW))
        np.testing.assert_array_equal(table, fitted(method).similarities(NEW, codes))
        assert imported == ({"faiss"} if method in by_faiss else set())


@every_method
def test_bad_input_is_refused(method):
    codec, spoilt = fitted(method), X.copy()
    spoilt[3] = np.nan
    codes = codec.encode(NEW)
    for message, call in [
        ("NaN", lambda: make_codec(method, BUDGET).fit(spoilt, y)),
        ("NaN", lambda: codec.encode(spoilt)),
        ("two rows", lambda: make_codec(method, BUDGET).fit(X[:1], y[:1])),
        ("bytes cannot be 0", lambda: make_codec(method, 0).fit(X, y)),
        ("size of a code", lambda: make_codec(method).fit(X, y)),
        ("not fitted", lambda: make_codec(method, BUDGET).encode(X)),
        ("211 columns", lambda: codec.encode(X[:, :200])),
        ("shape", lambda: codec.encode(X[0])),
        ("real numbers", lambda: codec.encode([["a"] * 211])),
        ("codes that it made", lambda: codec.decode(codes[:, :0])),
        ("k cannot be 0", lambda: codec.search(NEW, codes, 0)),
    ]:
        with pytest.raises(VfsError, match=message):
            call()
    if codec.labels == "required":
        with pytest.raises(VfsError, match="needs labels"):
            make_codec(method, BUDGET).fit(X)


@pytest.mark.parametrize(("method", "sampled"), [("pq:bits=4", True), ("pca", True), ("mi+sign", False)])
def test_a_sample_from_disk_is_stated(method, sampled, monkeypatch):
    monkeypatch.setattr(matrices, "sample_bytes", lambda: 100 * 211 * 4)
    notes = make_codec(method, 8).fit(OnDisk(X), y).notes_
    assert notes == ["fitted on a sample of 100 of 280 rows"] * sampled
