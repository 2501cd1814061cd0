"""The variables of MATLAB files, old and new, and of plain HDF5 files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from vision_fs.numerics.matrices import Index
from vision_fs.numerics.memory import require_memory
from vision_fs.storage.tables.arrays import IN_MEMORY_BYTES, ArrayOnDisk
from vision_fs.storage.tables.formats import parsing


@contextmanager
def hdf5_variables(path: Path) -> Iterator[Mapping[str, Any]]:
    """Yield the datasets at the top of an HDF5 file. A large matrix stays on disk."""
    with parsing("HDF5"), h5py.File(path) as file:
        yield _Variables(file, matlab=False)


@contextmanager
def mat_variables(path: Path) -> Iterator[Mapping[str, Any]]:
    """Yield the variables of a .mat file. From version 7.3 that is HDF5, with every array transposed."""
    with parsing("a MATLAB file"), path.open("rb") as source:
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                yield _Variables(file, matlab=True)
            return
        from scipy.io import loadmat, whosmat

        n_values = sum(np.prod(shape, dtype=float) for _, shape, kind in whosmat(source) if kind != "sparse")
        require_memory(8 * n_values, "holding its variables", "Save it with -v7.3")
        yield {name: value for name, value in loadmat(source).items() if not name.startswith("__")}


class _Variables(Mapping[str, Any]):
    def __init__(self, file: h5py.File, matlab: bool) -> None:
        self.file, self.matlab = file, matlab

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.file if not name.startswith("#"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in self.file

    def __getitem__(self, name: str) -> Any:
        return self._value(self.file[name])

    def _value(self, node: h5py.Dataset | h5py.Group) -> Any:
        if "MATLAB_sparse" in node.attrs:
            from scipy.sparse import csc_array

            shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
            return csc_array((node["data"][:], node["ir"][:].astype(int), node["jc"][:].astype(int)), shape)
        if isinstance(node, h5py.Group):
            return None
        if node.nbytes > IN_MEMORY_BYTES and node.ndim == 2 and node.dtype.kind in "biuf":
            return _DatasetOnDisk(node).transpose(self.matlab)
        require_memory(node.nbytes, f"holding {node.name}", "Save one matrix with a row for each item")
        values = np.asarray(node[()]).T if self.matlab else np.asarray(node[()])
        if node.attrs.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row)).strip("\0 ") for row in np.atleast_2d(values)])
        if node.attrs.get("MATLAB_class") == b"cell":
            return np.array([self._value(self.file[cell]).flat[0] for cell in values.flat], object)
        return values


class _DatasetOnDisk(ArrayOnDisk):
    def __init__(self, node: h5py.Dataset) -> None:
        super().__init__(Path(node.file.filename), node.shape)
        self.name = node.name

    def fetch(self, rows: Index, columns: slice) -> np.ndarray:
        order: Index = slice(None)
        if isinstance(rows, np.ndarray):
            rows, order = np.unique(rows, return_inverse=True)  # HDF5 takes only rising indices.
        with h5py.File(self.path) as file:
            node = file[self.name]
            return (node[columns, rows].T if self.transposed else node[rows, columns])[order]
