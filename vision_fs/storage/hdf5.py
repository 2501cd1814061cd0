"""What all vfs files share: a kind and a format version, text, saved states and facts about rows.

A file holds arrays, text and JSON only. Nothing in it is run or imported. docs/files.md gives the layouts.
"""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import ALL, Index, State

if TYPE_CHECKING:
    from vision_fs.storage.dataset import Dataset

FORMAT_VERSION = 1
MAKERS = {"vectors": "vfs encode", "codes": "vfs compress", "model": "vfs train", "encoder": "vfs encode"}


class _Target(io.FileIO):
    """A file for HDF5 to write to as if it were empty.

    Bytes that HDF5 does not write stay as they are. A failed write is kept from it, to be raised later,
    because HDF5 does not recover from one: the process would crash on its way out.
    """

    end = 0
    failure: OSError | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return super().seek(self.end + offset) if whence == os.SEEK_END else super().seek(offset, whence)

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        self.end = max(self.end, self.tell() + len(rest))
        with self._holding_back_failure():
            while len(rest) and not self.failure:
                rest = rest[super().write(rest) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        self.end = self.tell() if size is None else size
        with self._holding_back_failure():
            super().truncate(self.end)
        return self.end

    @contextmanager
    def _holding_back_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


@contextmanager
def create_file(path: Path, kind: str) -> Iterator[h5py.File]:
    """Yield a new vfs file to fill. `path` is a temporary one: see `atomic.replacing`."""
    path.touch()
    with _Target(path, "r+") as target:
        try:
            with h5py.File(target, "w") as file:
                yield file
                file.attrs.update(kind=kind, format_version=FORMAT_VERSION)
            target.truncate(target.end)
        finally:
            if target.failure:
                raise target.failure


def open_file(path: Path, *kinds: str) -> h5py.File:
    """Open a vfs file of one of these kinds, or of any kind, for reading. The caller closes it."""
    if path.exists() and not path.is_file():
        raise VfsError(f"{path} is not a file. Give a file that vfs wrote.")
    path.open("rb").close()  # Python says more plainly than HDF5 why a file cannot be opened.
    foreign = VfsError(
        f"{path} is not a vfs file. Make one with `{MAKERS[kinds[0] if kinds else 'vectors']}`."
    )
    if not h5py.is_hdf5(path):
        raise foreign
    with naming_damage(path):
        access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
        access.set_sieve_buf_size(0)  # Otherwise 64 kB is read for each row of a narrow block of columns.
        file = h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, access))
        kind, version = file.attrs.get("kind"), file.attrs.get("format_version")
        if not isinstance(kind, str) or not isinstance(version, np.integer):
            problem = foreign
        elif version > FORMAT_VERSION or kind not in MAKERS:
            problem = VfsError(
                f"{path} is from a newer vision_fs ({kind} format {version}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade vision_fs."
            )
        elif kinds and kind not in kinds:
            problem = VfsError(
                f"{path} is a vfs file of the kind {kind!r}, but {' or '.join(map(repr, kinds))} is needed. "
                f"Make one with `{MAKERS[kinds[0]]}`."
            )
        else:
            return file
    file.close()
    raise problem


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn what goes wrong in reading a damaged file into one clear error. Keep other work out of it."""
    try:
        yield
    except VfsError:
        raise
    except BlockingIOError as error:
        raise VfsError(f"{path} is open for writing in another program. Close it there first.") from error
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError) as error:
        raise VfsError(f"{path} is cut short or damaged. Copy or make it again.") from error


@contextmanager
def reading(path: Path, *kinds: str) -> Iterator[h5py.File]:
    """Open a vfs file for a block that only reads from it."""
    with open_file(path, *kinds) as file, naming_damage(path):
        yield file


def is_vfs_file(path: Path) -> bool:
    """Tell a file that vfs wrote, whatever it is called, from any other."""
    if not path.is_file():
        return False
    with naming_damage(path):
        if not h5py.is_hdf5(path):
            return False
        with h5py.File(path) as file:
            return "format_version" in file.attrs and "kind" in file.attrs


def file_kind(path: Path) -> str:
    """Return "vectors", "codes", "model" or "encoder", or refuse a cut, foreign or newer file."""
    with reading(path) as file:
        return file.attrs["kind"]


def write_text(group: h5py.Group, name: str, texts: Iterable[str]) -> None:
    """Store a column of text as UTF-8. The bytes of an undecodable file name are kept as they are."""
    encoded = [text.encode(errors="surrogateescape") for text in texts]
    for text in encoded:
        if b"\0" in text:
            raise VfsError(f"{text[:60]!r} in the {name} holds a NUL character. Remove it.")
    group.create_dataset(name, data=np.array(encoded, object), dtype=h5py.string_dtype())


def read_text(group: h5py.Group, name: str, rows: Index = ALL) -> np.ndarray:
    """Return a column of text, or some rows of it in any order, as an object array of str."""
    column = group[name].asstr("utf-8", "surrogateescape")
    return column[rows] if isinstance(rows, slice) else np.array([column[row] for row in rows], object)


def write_state(group: h5py.Group, name: str, state: State) -> None:
    """Store a State as a group: arrays as checksummed datasets, States as groups, the rest as JSON."""
    group, values = group.create_group(name), {}
    for key, value in state.items():
        if isinstance(value, dict):
            write_state(group, key, value)
        elif not isinstance(value, np.ndarray):
            values[key] = value
        elif value.dtype.kind in "OU" and all(isinstance(item, str) for item in value):
            write_text(group, key, value)
        else:
            numbers = np.array(value.tolist()) if value.dtype == object else value
            group.create_dataset(key, data=numbers, fletcher32=numbers.ndim > 0 and numbers.size > 0)
    group.attrs["json"] = json.dumps(values, default=np.generic.item)


def read_state(group: h5py.Group, name: str) -> State:
    """Undo `write_state`. Tuples come back as lists, and arrays of text as object arrays."""
    group = group[name]
    state = json.loads(group.attrs["json"])
    for key, item in group.items():
        if isinstance(item, h5py.Group):
            state[key] = read_state(group, key)
        else:
            state[key] = read_text(group, key) if item.dtype == object else item[...]
    return state


def write_rows(file: h5py.File, dataset: Dataset, rows: Index = ALL) -> None:
    """Store what is known of a Dataset's rows, or of some: ids, labels, split, queries, chosen_with, root."""
    for name in ("ids", "labels", "split"):
        if (texts := getattr(dataset, name)) is not None:
            write_text(file, name, texts[rows])
    for name in ("queries", "chosen_with"):
        if (flags := getattr(dataset, name)) is not None:
            file[name] = flags[rows]
    if dataset.root is not None:
        write_text(file, "root", [str(dataset.root.resolve())])


def read_rows(file: h5py.File, n: int) -> dict[str, Any]:
    """Return what `write_rows` stored of the file's n rows, as keyword arguments for a Dataset."""
    fields: dict[str, Any] = {"ids": read_text(file, "ids")}
    fields |= {name: read_text(file, name) for name in ("labels", "split") if name in file}
    fields |= {name: file[name][...].astype(bool) for name in ("queries", "chosen_with") if name in file}
    if any(len(column) != n for column in fields.values()):
        raise ValueError("the columns differ in length")
    return fields | {"root": read_root(file)}


def read_root(file: h5py.File) -> Path | None:
    """Return the folder that the file's ids are relative to, if its rows are images."""
    return Path(read_text(file, "root")[0]) if "root" in file else None
