"""Vectors files. X is one contiguous array, row after row, so any row is one read and nothing is cached."""

from pathlib import Path

import h5py
import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import ALL, Index, LazyMatrix, row_blocks, spans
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

_WIDENED_AT_ONCE = 1 << 20  # Values of a float16 file that are read before they are made float32.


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
        breaks = np.flatnonzero(np.diff(wanted) != 1) + 1
        with naming_damage(self.path):
            for start, stop in zip([0, *breaks], [*breaks, len(wanted)], strict=True):
                self._read_run(int(wanted[start]), columns, block[start:stop])
        return block

    def _read_run(self, first: int, columns: slice, out: np.ndarray) -> None:
        if self.stored.dtype == out.dtype and out.size > _WIDENED_AT_ONCE:
            self.stored.read_direct(out, (slice(first, first + len(out)), columns))
            return
        for part in spans(len(out), _WIDENED_AT_ONCE // out.shape[1]):
            out[part] = self.stored[first + part.start : first + part.stop, columns]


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
