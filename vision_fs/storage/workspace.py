"""What `vfs encode` keeps in order to go on later: in its output, and in a folder beside it while it runs."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np
from filelock import FileLock, Timeout

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import read_block
from vision_fs.storage.atomic import naming_full_disk, put_in_place, replacing
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.encoders import stored_encoder
from vision_fs.storage.hdf5 import (
    create_file,
    read_state,
    read_text,
    reading,
    write_rows,
    write_state,
    write_text,
)
from vision_fs.storage.journal import Journal, Source
from vision_fs.storage.recipe import Recipe, Schema, store_recipe
from vision_fs.storage.vectors import read_vectors

if TYPE_CHECKING:
    from vision_fs.fisher.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Origin:
    """All that decides an image's row, besides the image."""

    encoder: Encoder
    root: str
    dtype: str
    seed: int | None
    """None where the encoder was given."""
    learnt_from: frozenset[str] = frozenset()
    """The ids of the images that the encoder was learnt from, if they are this folder's."""

    def held_out_but_seen(self, images: Dataset, earlier_ids: Iterable[str]) -> int:
        """Count the validation and test images that the encoder was learnt from.

        An image has moved there if its id is not among `earlier_ids` and its file name is that of one gone.
        """
        held_out = set(images.ids[images.held_out_rows()])
        gone = set(map(posixpath.basename, self.learnt_from.difference(images.ids)))
        arrived = held_out.difference(self.learnt_from, earlier_ids)
        return len(held_out & self.learnt_from) + sum(posixpath.basename(name) in gone for name in arrived)

    def gives_same_rows(self, other: Origin) -> bool:
        """Tell whether rows made by the two can stand in one file."""
        same_encoder = self.encoder.fingerprint == other.encoder.fingerprint
        return same_encoder and (self.root, self.dtype) == (other.root, other.dtype)


def _write_origin(file: h5py.File, origin: Origin) -> None:
    store_recipe(file, Recipe(Schema(origin.encoder.dimensions, encoder=origin.encoder)))
    write_state(file, "origin", {"root": origin.root, "dtype": origin.dtype, "seed": origin.seed})
    write_text(file, "learnt_from", sorted(origin.learnt_from))


def _read_origin(file: h5py.File) -> Origin | None:
    encoder = stored_encoder(file) if "origin" in file else None
    learnt_from = frozenset(read_text(file, "learnt_from") if "learnt_from" in file else ())
    return Origin(encoder, **read_state(file, "origin"), learnt_from=learnt_from) if encoder else None


@dataclass(frozen=True, eq=False)
class Output:
    """A finished file from `vfs encode`."""

    origin: Origin
    dataset: Dataset
    sources: list[Source]
    """The image of each row."""
    skipped: dict[str, str]
    """The reason for each id."""
    flat: list[str]
    labels_given: bool
    """Whether the labels came from a table rather than from subfolders."""

    def read_row(self, row: int) -> np.ndarray:
        """Return a (d,) row."""
        return read_block(self.dataset.X, slice(row, row + 1))[0]


def read_output(path: Path) -> Output | None:
    """Return a vectors file's record of its images, or None if another command wrote it."""
    with reading(path, "vectors") as file:
        if (origin := _read_origin(file)) is None:
            return None
        dataset = read_vectors(path)
        stamps = zip(dataset.ids, file["stamps"][...].tolist(), strict=True)
        skipped = dict(zip(read_text(file, "skipped"), read_text(file, "skipped_reasons"), strict=True))
        flat = read_text(file, "flat").tolist()
        sources = [Source(name, *stamp) for name, stamp in stamps]
        return Output(origin, dataset, sources, skipped, flat, bool(file.attrs["labels_given"]))


class Workspace:
    """The folder OUTPUT.partial: an origin, and journals of rows made by it.

    Rows lie in the order of their ids, so a run that finds the images changed starts a further journal,
    and copies into it what the earlier ones hold.
    """

    def __init__(self, output: Path, folder: Path) -> None:
        self.output, self.folder, self._origin_path = output, folder, folder / "origin.h5"
        self.origin: Origin | None = None
        self.journals: list[Journal] = []
        if self._origin_path.exists():
            with reading(self._origin_path) as file:
                self.origin = _read_origin(file)
        while self.origin and self._next_path().exists():
            self.add_journal(self.origin)

    def _next_path(self) -> Path:
        return self.folder / f"{len(self.journals)}.journal"

    def add_journal(self, origin: Origin) -> Journal:
        """Open the next journal, which is empty unless a run has written to it."""
        self.journals.append(Journal(self._next_path(), origin.encoder.dimensions, origin.dtype))
        return self.journals[-1]

    def start(self, origin: Origin) -> None:
        """Drop what is here, and record the origin of the rows to come."""
        self.clear()
        with replacing(self._origin_path, force=True) as path, create_file(path, "encoder") as file:
            _write_origin(file, origin)
        self.origin = origin

    def finish(self, journal: Journal, origin: Origin, images: Dataset, labels_given: bool) -> None:
        """Make the output from a journal that has an entry for each of `images`."""
        entries = journal.entries
        with journal.finishing() as file:
            write_rows(file, images, np.flatnonzero([not entry.problem for entry in entries]))
            _write_origin(file, origin)
            file.attrs["labels_given"] = labels_given
            file["stamps"] = np.array(
                [(source.size, source.modified) for source in journal.sources], np.int64
            )
            write_text(file, "flat", (entry.source.id for entry in entries if entry.flat))
            write_text(file, "skipped", (entry.source.id for entry in entries if entry.problem))
            write_text(file, "skipped_reasons", (entry.problem for entry in entries if entry.problem))
        put_in_place(journal.rows_path, self.output)
        self.clear()

    def clear(self) -> None:
        """Delete our own files. The origin goes first, since journals without one count for nothing."""
        for pattern in (self._origin_path.name, "[0-9]*.journal", "[0-9]*.rows", ".partial-*"):
            for path in self.folder.glob(pattern):
                path.unlink()
        self.origin, self.journals = None, []


@contextmanager
def open_workspace(output: Path) -> Iterator[Workspace]:
    """Yield the output's workspace, which one process at a time can have. It is removed if left empty."""
    folder = Path(f"{output.resolve()}.partial")
    lock_path = folder / "lock"
    with naming_full_disk(output):
        folder.mkdir(exist_ok=True)
        try:
            lock = FileLock(lock_path).acquire(blocking=False)
        except Timeout:
            raise VfsError(
                f"Another run is writing {output}. Wait for it, or choose another output."
            ) from None
        try:
            with lock:
                try:
                    yield Workspace(output, folder)
                finally:
                    with suppress(OSError):
                        lock_path.unlink()
        finally:
            with suppress(OSError):
                folder.rmdir()
