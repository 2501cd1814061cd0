"""Rows in the making, which survive a kill, a full disk or a power cut.

HDF5 does not survive those, so rows are appended as plain bytes, at the very place where a vectors file has
its X. A journal beside them lists the images dealt with, and is written only after their rows are on disk.
Finishing writes the HDF5 structure around the rows. It copies nothing, and can be done any number of times.
"""

import io
import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import h5py
import numpy as np

from vision_fs.storage.hdf5 import create_file

SAVE_SECONDS = 0.5


class Source(NamedTuple):
    """An image file. It counts as unchanged while its size and its time of modification are."""

    id: str
    size: int
    modified: int


class Entry(NamedTuple):
    """What became of an image: it has the next row, unless `problem` says why not."""

    source: Source
    flat: bool = False
    problem: str = ""


class Journal:
    """The files `path`, with a JSON line of entries for each save, and `rows_path`."""

    def __init__(self, path: Path, dimensions: int, dtype: str) -> None:
        self.path, self.dimensions, self.dtype = path, dimensions, np.dtype(dtype).newbyteorder("<")
        with h5py.File(io.BytesIO(), "w") as trial:
            self._offset = self._reserve(trial, 1)
        # Another release of HDF5 may place X elsewhere. It then finds no rows, rather than wrong ones.
        self.rows_path = path.with_suffix(f".at{self._offset}.rows")
        self.row_bytes = dimensions * self.dtype.itemsize
        self.entries: list[Entry] = []
        self._saved_bytes = 0
        with suppress(FileNotFoundError, ValueError, TypeError):  # A torn line ends the journal.
            self._load()
        self._saved_entries = len(self.entries)

    def _load(self) -> None:
        rows_left = (self.rows_path.stat().st_size - self._offset) // self.row_bytes
        with self.path.open("rb") as lines:
            for line in lines:
                entries = [Entry(Source(*source), *rest) for source, *rest in json.loads(line)]
                rows_left -= sum(not entry.problem for entry in entries)
                if rows_left < 0 or not line.endswith(b"\n"):
                    return
                self.entries += entries
                self._saved_bytes += len(line)

    @property
    def sources(self) -> list[Source]:
        """The image of each row."""
        return [entry.source for entry in self.entries if not entry.problem]

    def read_row(self, row: int) -> np.ndarray:
        """Return a (d,) row as it is stored."""
        return np.fromfile(
            self.rows_path, self.dtype, self.dimensions, offset=self._offset + row * self.row_bytes
        )

    @contextmanager
    def appending(self) -> Iterator[Callable[[Entry, np.ndarray | None], None]]:
        """Yield a function that adds an entry with its row. A thread does the waiting for the disk."""
        stop, failures = threading.Event(), list[OSError]()

        def keep_saving() -> None:
            try:
                while not stop.wait(SAVE_SECONDS):
                    self._save(rows)
            except OSError as error:
                failures.append(error)

        def append(entry: Entry, vector: np.ndarray | None) -> None:
            if failures:
                raise failures[0]
            if vector is not None:
                rows.write(np.ascontiguousarray(vector, self.dtype).data)
                rows.flush()
            self.entries.append(entry)

        with self.path.open("ab") as lines:
            lines.truncate(self._saved_bytes)
        with self.rows_path.open("ab") as rows:
            rows.truncate(self._offset + len(self.sources) * self.row_bytes)
            saver = threading.Thread(target=keep_saving, daemon=True)
            saver.start()
            try:
                yield append
            finally:
                stop.set()
                saver.join()
                if failures:
                    raise failures[0]
                self._save(rows)

    def _save(self, rows: BinaryIO) -> None:
        if entries := self.entries[self._saved_entries :]:
            os.fsync(rows.fileno())
            line = json.dumps(entries).encode() + b"\n"
            with self.path.open("ab") as lines:
                lines.write(line)
            self._saved_entries += len(entries)
            self._saved_bytes += len(line)

    @contextmanager
    def finishing(self) -> Iterator[h5py.File]:
        """Make `rows_path` a vectors file whose X is the rows, and yield it for the rest to be added."""
        with create_file(self.rows_path, "vectors") as file:
            if self._reserve(file, len(self.sources)) != self._offset:
                self.path.unlink()
                raise RuntimeError("HDF5 placed X away from the rows.")
            yield file

    def _reserve(self, file: h5py.File, n: int) -> int:
        """Create X in an empty file without writing to it, and return the byte at which it starts."""
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        X = file.create_dataset("X", (n, self.dimensions), self.dtype, dcpl=layout, fill_time="never")
        return X.id.get_offset()
