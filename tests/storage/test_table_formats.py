"""Typed formats, and what is written coming back."""

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays as array_strategy
from scipy import sparse
from scipy.io import savemat

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import LazyMatrix, dense, is_sparse
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables import arrays, read_table, scientific, write_table

X = np.array([[0, 1.5, 2], [3, 0, 0], [0, 0, 4.25], [5, 6, 0]])
Y = np.array([1, 2, 1, 2])
LABELS = ["1", "2", "1", "2"]


def save_new_mat(path, labels, is_sparse=False):
    """MATLAB's -v7.3: HDF5 after a 512-byte header, with every array transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        if is_sparse:
            columns = sparse.csc_array(X)
            group = file.create_group("X")
            group.update(data=columns.data, ir=columns.indices.astype("u8"), jc=columns.indptr.astype("u8"))
            group.attrs["MATLAB_sparse"] = np.uint64(len(X))
        else:
            file["X"] = X.T
        references = []
        for i, label in enumerate(labels):
            cell = file.create_dataset(f"#refs#/{i}", data=np.array([[ord(c)] for c in label], "u2"))
            cell.attrs["MATLAB_class"] = np.bytes_("char")
            references.append(cell.ref)
        file.create_dataset("Y", data=[references], dtype=h5py.ref_dtype).attrs["MATLAB_class"] = np.bytes_(
            "cell"
        )


def save_hdf5(path):
    with h5py.File(path, "w") as file:
        file.update(X=X, labels=[label.encode() for label in LABELS])


SAVERS = {
    "a.npz": lambda path: np.savez(path, X=X, y=Y),
    "unnamed.npz": lambda path: np.savez_compressed(path, X, Y),
    "a.mat": lambda path: savemat(path, {"X": X, "Y": Y[:, None].astype(float)}),
    "cells.mat": lambda path: savemat(path, {"fea": X, "gnd": np.array(LABELS, object)}),
    "sparse.mat": lambda path: savemat(path, {"X": sparse.csc_array(X), "Y": Y}),
    "new.mat": lambda path: save_new_mat(path, LABELS),
    "sparse-new.mat": lambda path: save_new_mat(path, LABELS, is_sparse=True),
    "a.h5": save_hdf5,
    "sparse.svm": lambda path: path.write_text("1 1:1.5 2:2\n2 0:3\n1 2:4.25\n2 0:5 1:6\n"),
    "sparse.txt": lambda path: path.write_text("# from 1\n+1 2:1.5 3:2\n2 1:3\n1 3:4.25\n2 1:5 2:6 # x\n"),
    "a.parquet": lambda path: pd.DataFrame(X, [9, 3, 5, 1], list("abc")).assign(label=Y).to_parquet(path),
    "lists.parquet": lambda path: pd.DataFrame({"v": list(X), "kind": pd.Categorical(LABELS)}).to_parquet(
        path
    ),
    "records.npy": lambda path: np.save(path, np.rec.fromarrays([*X.T, Y], names="a,b,c,class")),
}


@pytest.mark.parametrize("name", SAVERS)
def test_formats(tmp_path, name):
    SAVERS[name](tmp_path / name)
    data = read_table(tmp_path / name)
    assert (dense(data.X).tolist(), data.labels.tolist()) == (X.tolist(), LABELS)
    assert is_sparse(data.X) == name.startswith("sparse")


@pytest.mark.parametrize("name", SAVERS)
def test_a_cut_or_empty_file_is_refused(tmp_path, name):
    path = tmp_path / name
    SAVERS[name](path)
    for size in (0,) if name.startswith(("sparse.svm", "sparse.txt")) else (path.stat().st_size // 2, 0):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(VfsError, match=name):
            read_table(path)


def test_features_in_rows(tmp_path):
    np.savez(tmp_path / "t.npz", X=X.T, y=Y)
    with pytest.raises(VfsError, match="--transpose"):
        read_table(tmp_path / "t.npz")
    frame = pd.DataFrame([*X.T, Y], ["a", "b", "c", "class"], list("pqrs"))
    frame.to_parquet(tmp_path / "t.parquet")
    for name in ("t.npz", "t.parquet"):
        data = read_table(tmp_path / name, transpose=True)
        assert (data.X.tolist(), data.labels.tolist()) == (X.tolist(), LABELS)
    assert (data.names, data.ids.tolist()) == (["a", "b", "c"], list("pqrs"))


def test_labels_in_a_column_or_one_hot(tmp_path):
    np.save(tmp_path / "t.npy", np.c_[X, Y])
    data = read_table(tmp_path / "t.npy", label="x3")
    assert (data.X.tolist(), data.labels.tolist()) == (X.tolist(), LABELS)
    np.savez(tmp_path / "t.npz", X=X, onehot=np.eye(3)[Y])
    assert read_table(tmp_path / "t.npz", label="onehot").labels.tolist() == LABELS


def test_a_huge_sparse_matrix_stays_sparse(tmp_path):
    wide = sparse.random_array((20_000, 200_000), density=2.5e-5, rng=0, format="csr")
    sparse.save_npz(tmp_path / "t.npz", wide)
    assert (wide != read_table(tmp_path / "t.npz").X).nnz == 0


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("name", ["t.npy", "t.h5", "t.mat"])
def test_large_matrices_stay_on_disk(tmp_path, monkeypatch, name, transpose):
    for module in (arrays, scientific):
        monkeypatch.setattr(module, "IN_MEMORY_BYTES", 50)
    stored = X.T if transpose else X
    np.save(tmp_path / "t.npy", stored)
    for file_name, values in (("t.h5", stored), ("t.mat", stored.T)):
        with h5py.File(tmp_path / file_name, "w") as file:
            file["X"] = values
    lazy = read_table(tmp_path / name, transpose=transpose).X
    rows = np.array([3, 0, 3])
    assert isinstance(lazy, LazyMatrix) and dense(lazy).tolist() == X.tolist()
    assert lazy.read(rows, slice(1, 3)).tolist() == X[rows, 1:].tolist()


def test_gaps_are_named(tmp_path, monkeypatch):
    gapped = np.where(X == 4.25, np.nan, X)
    np.save(tmp_path / "t.npy", gapped)
    sparse.save_npz(tmp_path / "t.npz", sparse.csc_array(gapped))
    pd.DataFrame(gapped, columns=["x0", "x1", "x2"]).to_parquet(tmp_path / "t.parquet")
    for name in ("t.npy", "t.npz", "t.parquet"):
        with pytest.raises(VfsError, match="row 3, column 'x2'"):
            read_table(tmp_path / name)
    monkeypatch.setattr(arrays, "IN_MEMORY_BYTES", 50)
    with pytest.raises(VfsError, match="row 3, column 'x2'"):
        read_table(tmp_path / "t.npy").X.read(slice(2, 4), slice(1, 3))


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "t.npy", X.astype(object))
    np.savez(tmp_path / "t.npz", X=X, y=Y.astype(object))
    for name in ("t.npy", "t.npz"):
        with pytest.raises(VfsError, match=r"Python objects.*astype"):
            read_table(tmp_path / name)


@pytest.mark.parametrize("shape", [(4,), (0, 3), (2, 2, 2)])
def test_only_a_matrix_will_do(tmp_path, shape):
    np.save(tmp_path / "t.npy", np.ones(shape))
    with pytest.raises(VfsError, match="not a matrix"):
        read_table(tmp_path / "t.npy")


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".xlsx", ".parquet", ".npz", ".mat"])
@settings(max_examples=12)
@given(
    values=array_strategy(np.float32, (3, 2), elements=st.floats(-(2.0**100), 2.0**100, width=32)),
    word=st.text("=+@,;\t\"'é猫 \na", max_size=5),
)
def test_round_trip(tmp_path_factory, suffix, values, word):
    path = tmp_path_factory.getbasetemp() / f"round{suffix}"
    text = np.array([f"={word}{end}" for end in "pqr"], object)
    split = np.array(["train", "test", ""], object)
    write_table(path, Dataset(values, text, text[[0, 1, 0]], split, names=list(text[:2])))
    data = read_table(path)
    assert data.X.astype(np.float32).tolist() == values.tolist()
    assert (data.ids.tolist(), data.labels.tolist()) == (text.tolist(), text[[0, 1, 0]].tolist())
    assert (data.split.tolist(), data.names) == (split.tolist(), list(text[:2]))


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".svm", ".svm.gz"])
def test_sparse_round_trip(tmp_path, suffix):
    labels = np.array(LABELS, object)
    write_table(tmp_path / f"t{suffix}", Dataset(sparse.csr_array(X), labels, labels))
    data = read_table(tmp_path / f"t{suffix}")
    assert (data.X.toarray().tolist(), data.labels.tolist()) == (X.tolist(), LABELS)
