"""Vectors files. X is one contiguous array, row after row, so any row is one read and nothing is cached."""

from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import ALL, Index, LazyMatrix, row_blocks
from vision_fs.storage.atomic import replacing, require_space
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.hdf5 import (
    create_file,
    naming_damage,
    open_file,
    read_rows,
    write_rows,
)
from vision_fs.storage.recipe import Recipe, Schema, store_recipe, stored_recipe

_BUFFER_VALUES = 1 << 20  # For rows that have to be picked out, or widened from float16.
_GAP_VALUES = 1 << 13  # Reading this much more costs about the same as starting another read.


class StoredMatrix(LazyMatrix):
    """The X of an open file. It goes on reading the same rows if the path is overwritten meanwhile."""

    def __init__(self, stored: h5py.Dataset, path: Path) -> None:
        if stored.ndim != 2 or stored.dtype.kind != "f":
            raise ValueError("X is not a matrix of floats")
        self.stored, self.path, self.shape = stored, path, stored.shape

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        n, d = self.shape
        wanted = np.arange(*rows.indices(n)) if isinstance(rows, slice) else np.asarray(rows)
        block = np.empty((len(wanted), len(range(d)[columns])), np.float32)
        if not block.size:
            return block
        if wanted.min() < 0 or wanted.max() >= n:
            raise IndexError(f"rows outside 0 to {n - 1}")
        with naming_damage(self.path):
            if self.stored.dtype == block.dtype and (np.diff(wanted) == 1).all():
                self.stored.read_direct(block, (slice(wanted[0], wanted[-1] + 1), columns))
            else:
                self._gather(wanted, columns, block)
        return block

    def _gather(self, rows: np.ndarray, columns: slice, out: np.ndarray) -> None:
        """Read in the order of the file, taking rows that lie close together in one go."""
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        is_far = np.diff(rows) > 1 + _GAP_VALUES // self.shape[1]
        fills_buffer = np.diff(rows // max(_BUFFER_VALUES // out.shape[1], 1)) > 0
        for start, stop in pairwise([0, *np.flatnonzero(is_far | fills_buffer) + 1, len(rows)]):
            first, last = int(rows[start]), int(rows[stop - 1])
            stretch = self.stored[first : last + 1, columns]
            out[order[start:stop]] = stretch if stop - start == 1 else stretch[rows[start:stop] - first]


def read_vectors(path: Path) -> Dataset:
    """Open a vectors file. Its X stays on disk, and the file stays open for as long as X is held."""
    file = open_file(path, "vectors")
    with naming_damage(path):
        X, schema = StoredMatrix(file["X"], path), stored_recipe(file).schema
        rows = read_rows(file, X.shape[0])
    return Dataset(X, names=schema.names, encoder=schema.encoder, columns=schema.columns, **rows)


def write_vectors(path: Path, dataset: Dataset, force: bool) -> None:
    """Write a Dataset, whose X may be any Matrix, as a vectors file of float32."""
    n, d = dataset.X.shape
    with replacing(path, force) as temporary, create_file(temporary, "vectors") as file:
        require_space(temporary.parent, 4 * n * d, "Make room, or keep fewer columns")
        X = file.create_dataset("X", (n, d), "<f4")
        for rows, block in row_blocks(dataset.X):
            with np.errstate(over="ignore"):
                X[rows] = narrowed = block.astype(np.float32, copy=False)
            if not np.isfinite(narrowed).all():
                raise VfsError("Some values do not fit in the float32 of a vectors file. Rescale them.")
        write_rows(file, dataset)
        store_recipe(file, Recipe(Schema.of(dataset)))
