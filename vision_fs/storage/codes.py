"""Codes files: one row of bytes for each item, with the recipe that made them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from vision_fs.numerics.matrices import spans
from vision_fs.numerics.memory import require_memory
from vision_fs.storage.atomic import replacing
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.hdf5 import (
    create_file,
    naming_damage,
    open_file,
    read_root,
    read_rows,
    read_text,
    write_rows,
)
from vision_fs.storage.recipe import Recipe, store_recipe, stored_recipe

_IDS_AT_ONCE = 1 << 15


def write_codes(path: Path, coded: Dataset, recipe: Recipe, force: bool) -> None:
    """Write a Dataset whose X holds the (n, bytes) uint8 codes."""
    with replacing(path, force) as temporary, create_file(temporary, "codes") as file:
        file["codes"] = coded.X
        write_rows(file, coded)
        store_recipe(file, recipe)


class CodesFile:
    """An open codes file. The codes are in memory; the ids, which take as much, are read on demand."""

    def __init__(self, file: h5py.File, path: Path) -> None:
        self._file, self._path = file, path
        with naming_damage(path):
            self.recipe, self.root = stored_recipe(file), read_root(file)
            if self.recipe.codec is None or len(file["ids"]) != len(file["codes"]):
                raise ValueError("the parts of the file disagree")
            self.codec = self.recipe.codec
            require_memory(file["codes"].nbytes, f"Holding the codes of {path}", "Use fewer bytes for each")
            self.codes: np.ndarray = file["codes"][...]

    def dataset(self) -> Dataset:
        """Return the codes, as X, with all that is known of their rows."""
        with naming_damage(self._path):
            return Dataset(self.codes, **read_rows(self._file, len(self.codes)))

    def ids(self, rows: np.ndarray) -> np.ndarray:
        """Return the ids of these rows."""
        with naming_damage(self._path):
            return read_text(self._file, "ids", rows)

    def find(self, ids: Collection[str]) -> dict[str, int]:
        """Return the first row that has each of these ids, for those that occur."""
        wanted, found = {text.encode(errors="surrogateescape"): text for text in ids}, {}
        with naming_damage(self._path):
            for rows in spans(len(self.codes), _IDS_AT_ONCE):
                if not wanted:
                    break
                block = self._file["ids"][rows].tolist()
                for stored in wanted.keys() & block:
                    found[wanted.pop(stored)] = rows.start + block.index(stored)
        return found


@contextmanager
def open_codes(path: Path) -> Iterator[CodesFile]:
    """Open a codes file for reading."""
    with open_file(path, "codes") as file:
        yield CodesFile(file, path)
