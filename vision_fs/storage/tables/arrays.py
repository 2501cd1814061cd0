"""Files of bare arrays: .npy, .npz, and the variables that `scientific` finds. Nothing is unpickled."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

import numpy as np

from vision_fs.errors import VfsError, unknown
from vision_fs.numerics.matrices import ALL, Index, LazyMatrix, is_sparse
from vision_fs.numerics.memory import require_memory
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables.columns import (
    LABEL_NAMES,
    Roles,
    TypedColumns,
    checked_labels,
    require_finite,
    row_numbers,
    to_dataset,
)
from vision_fs.storage.tables.formats import naming_file, parsing
from vision_fs.storage.tables.labels import text_array, tidy_split

IN_MEMORY_BYTES = 256_000_000
"""A larger .npy or HDF5 matrix stays on disk."""


class ArrayOnDisk(LazyMatrix):
    """A matrix in someone else's file, whose values are checked as they are read."""

    def __init__(self, path: Path, shape: tuple[int, int]) -> None:
        self.path, self.shape, self.transposed = path, shape, False

    def transpose(self, wanted: bool) -> Self:
        """Swap rows and columns, if that is wanted."""
        if wanted:
            self.shape, self.transposed = (self.shape[1], self.shape[0]), not self.transposed
        return self

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        block = np.ascontiguousarray(self.fetch(rows, columns), np.float32)
        if not np.isfinite(block).all():
            with naming_file(self.path):
                require_finite(block, np.arange(self.shape[0])[rows], first_column=columns.start or 0)
        return block

    def fetch(self, rows: Index, columns: slice) -> np.ndarray:
        """Return the block as it is stored. A fresh map each time lets go of the pages already read."""
        mapped = np.load(self.path, mmap_mode="r")
        return np.array((mapped.T if self.transposed else mapped)[rows, columns], order="C")


def read_npy(path: Path, roles: Roles, transpose: bool) -> Dataset:
    """Read one matrix, whose columns are called x0, x1 and so on, or an array of records."""
    with parsing("a NumPy array of numbers"):
        X = np.lib.format.open_memmap(path, "r")
        fields = X.dtype.names
    if fields and X.ndim == 1 and not transpose:
        return to_dataset(TypedColumns(list(fields), [X[name] for name in fields]), roles)
    _require_matrix(X, "the array")
    if X.nbytes > IN_MEMORY_BYTES and not (roles.label or roles.id):
        on_disk = ArrayOnDisk(path, X.shape).transpose(transpose)
        return Dataset(on_disk, row_numbers(on_disk.shape[0]))
    X = _loaded(X.T if transpose else X)
    if roles.label or roles.id:
        return to_dataset(TypedColumns(None, list(X.T)), roles)
    return Dataset(X, row_numbers(len(X)))


@contextmanager
def npz_variables(path: Path) -> Iterator[Mapping[str, Any]]:
    """Yield the arrays of a .npz file. A matrix saved by SciPy is called X."""
    with parsing("a NumPy archive of numbers and text"):
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_memory(2 * size, "unpacking it", "Save the matrix as .npy or .h5")
        with np.load(path) as variables:
            if "format" not in variables or "shape" not in variables:
                yield variables
                return
            from scipy.sparse import load_npz

            others = {
                name: variables[name] for name in ("labels", "ids", "names", "split") if name in variables
            }
            yield {"X": load_npz(path), **others}


def from_variables(variables: Mapping[str, Any], roles: Roles, transpose: bool) -> Dataset:
    """Find the matrix among named arrays, with any labels, ids, split and column names."""
    spelling = {name.lower(): name for name in sorted(variables, reverse=True)}

    def find(*usual: str, given: str | None = None) -> str | None:
        if given is None:
            return next((spelling[name] for name in usual if name in spelling), None)
        if given not in variables and given.lower() not in spelling:
            raise unknown("variable", given, variables)
        return given if given in variables else spelling[given.lower()]

    def text(name: str | None, axis: int = 0) -> np.ndarray | None:
        return None if name is None else _vector(variables[name], name, X.shape, axis)

    name = find("x", "features", "fea", "embeddings", "vectors", "data", "arr_0")
    if name is None and len(variables) != 1:
        raise VfsError(f"it has no variable X, only: {', '.join(variables)[:200]}. Call the matrix X.")
    name = name or next(iter(variables))
    X = variables[name]
    if isinstance(X, ArrayOnDisk):
        X = X.transpose(transpose)
    else:
        _require_matrix(X, repr(name))
        X = _loaded(X.T if transpose else X)
    label = find(*LABEL_NAMES, "gnd", "arr_1", given=roles.label)
    labels, ids = text(label), text(find("ids", "id", given=roles.id))
    split, names = text(find("split")), text(find("names", "feature_names"), axis=1)
    return Dataset(
        X,
        row_numbers(X.shape[0]) if ids is None else ids,
        labels=None if labels is None else checked_labels(labels, str(label)),
        split=None if split is None else tidy_split(split),
        names=None if names is None else names.tolist(),
    )


def _require_matrix(X: Any, what: str) -> None:
    if getattr(X, "ndim", 0) != 2 or X.dtype.kind not in "biuf" or 0 in X.shape:
        found = f" but {X.dtype} of shape {X.shape}" if hasattr(X, "dtype") else ""
        raise VfsError(f"{what} is not a matrix of real numbers{found}. Save one row for each item.")


def _loaded(X: Any) -> Any:
    """Return finite floats in memory: float32 where that loses nothing."""
    dtype = np.result_type(np.float32, X.dtype) if X.dtype.itemsize < 8 else np.dtype(np.float64)
    if is_sparse(X):
        return checked_sparse(X, dtype)
    require_memory(
        X.size * dtype.itemsize, "holding the matrix", "Save it as .npy or .h5, with the labels apart"
    )
    X = np.array(X, dtype, order="C")
    require_finite(X)
    return X


def checked_sparse(X: Any, dtype: np.dtype) -> Any:
    """Return a finite CSR array whose indices are all in range."""
    from scipy.sparse import csr_array

    require_memory(
        100 * sum(X.shape), f"indexing {X.shape[0]:,} × {X.shape[1]:,} values", "Number the columns from 1"
    )
    if hasattr(X, "check_format"):
        X.check_format(full_check=True)
    X = csr_array(X, dtype=dtype)
    X.sum_duplicates()
    for position in np.flatnonzero(~np.isfinite(X.data))[:1]:
        row = np.searchsorted(X.indptr, position, "right") - 1
        require_finite(
            X.data[None, position : position + 1], np.array([row]), first_column=X.indices[position]
        )
    return X


def _vector(values: Any, name: str, shape: tuple[int, ...], axis: int) -> np.ndarray:
    """Return a variable as one text for each row (axis 0) or column (axis 1)."""
    values = values.toarray() if is_sparse(values) else np.asarray(values)
    if values.ndim == 2 and min(values.shape) > 1 and _is_one_hot(values):
        values = values.argmax(axis=1)
    if values.size != shape[axis]:
        fits_across = values.size == shape[1 - axis]
        advice = "Try with or without --transpose" if fits_across else f"Give one a {('row', 'column')[axis]}"
        raise VfsError(
            f"the matrix is {shape[0]:,} × {shape[1]:,}, but {name!r} has {values.size:,} values. {advice}."
        )
    # Each cell of a MATLAB cell array is itself an array, of one item or none.
    return text_array(
        next(cell.flat, "") if isinstance(cell, np.ndarray) else cell for cell in values.ravel()
    )


def _is_one_hot(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf" and bool(
        ((values == 1).sum(axis=1) == 1).all() and np.isin(values, (-1, 0, 1)).all()
    )
