"""`vfs search`: the nearest stored items to images, rows of tables, or other stored items."""

import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.evaluation import retrieval
from vision_fs.numerics.matrices import Matrix, take_rows
from vision_fs.progress import Progress, silent
from vision_fs.storage.atomic import check_output
from vision_fs.storage.codes import CodesFile, open_codes
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.hdf5 import open_file
from vision_fs.storage.recipe import Recipe, Schema
from vision_fs.storage.vectors import read_vectors
from vision_fs.workflows.data import Source, map_rows, read_queries


class Item(NamedTuple):
    """A query or a stored item: its id, and the path of its file if it is an image."""

    id: str
    path: str | None


class Result(NamedTuple):
    """The nearest items to one query, best first, with their cosines."""

    query: Item
    items: list[Item]
    scores: list[float]


class _Collection(ABC):
    """What is searched. Searches return (q, k) scores and row indices."""

    recipe: Recipe
    root: Path | None

    @abstractmethod
    def ids(self, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def find(self, ids: Collection[str]) -> dict[str, int]: ...

    @abstractmethod
    def nearest(self, queries: Matrix, k: int) -> tuple[np.ndarray, ...]: ...

    @abstractmethod
    def nearest_to_stored(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, ...]: ...


class _Vectors(_Collection):
    def __init__(self, data: Dataset) -> None:
        self.data, self.recipe, self.root = data, Recipe(Schema.of(data)), data.root

    def ids(self, rows: np.ndarray) -> np.ndarray:
        return self.data.ids[rows]

    def find(self, ids: Collection[str]) -> dict[str, int]:
        return {name: row for row, name in reversed(list(enumerate(self.data.ids))) if name in ids}

    def nearest(self, queries: Matrix, k: int) -> tuple[np.ndarray, ...]:
        return retrieval.search(queries, self.data.X, k)

    def nearest_to_stored(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        return self.nearest(take_rows(self.data.X, rows), k)


class _Codes(_Collection):
    def __init__(self, file: CodesFile, coded: bool) -> None:
        self.file, self.coded, self.recipe, self.root = file, coded, file.recipe, file.root

    def ids(self, rows: np.ndarray) -> np.ndarray:
        return self.file.ids(rows)

    def find(self, ids: Collection[str]) -> dict[str, int]:
        return self.file.find(ids)

    def nearest(self, queries: Matrix, k: int) -> tuple[np.ndarray, ...]:
        return self.file.codec.search(queries, self.file.codes, k, self.coded)

    def nearest_to_stored(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        return self.file.codec.search_codes(self.file.codes[rows], self.file.codes, k)


@contextmanager
def _open_collection(path: Path, coded: bool) -> Iterator[_Collection]:
    with open_file(path, "codes", "vectors") as file:
        kind = file.attrs["kind"]
    if kind == "codes":
        with open_codes(path) as codes:
            yield _Codes(codes, coded)
    elif coded:
        raise VfsError(f"{path} holds vectors, so there is no codec for --coded. Leave it out.")
    else:
        yield _Vectors(read_vectors(path))


def search(
    stored: Source,
    queries: Sequence[str],
    k: int = 10,
    coded: bool = False,
    sheet: Path | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> list[Result]:
    """Search the file `stored.path`, whose other fields say how to read queries, and perhaps draw a sheet."""
    if sheet is not None:
        from vision_fs.workflows.contact_sheet import require_picture_name, write_contact_sheet

        require_picture_name(sheet)
        check_output(sheet, force, *map(Path, filter(os.path.exists, queries)))
    with _open_collection(stored.path, coded) as collection:
        if sheet is not None and collection.root is None:
            raise VfsError(f"The items of {stored.path} are not images. Leave out --sheet.")
        results = _answer(collection, stored, queries, k, progress)
    if sheet is not None:
        write_contact_sheet(sheet, results, force)
    return results


def _answer(
    collection: _Collection, stored: Source, queries: Sequence[str], k: int, progress: Progress
) -> list[Result]:
    """A query is a file or folder if there is one of that name, and otherwise the id of a stored item."""
    results: list[Result] = []
    # Path.exists raises on an id that is too long to be a path.
    ids = {query for query in queries if not os.path.exists(query)}  # noqa: PTH110
    rows = collection.find(ids)
    for query in queries:
        if query in ids and query not in rows:
            raise VfsError(f"{query!r} is neither a file nor an id in {stored.path}. Check its spelling.")
    for are_ids, group in groupby(queries, ids.__contains__):
        names = list(group)
        if are_ids:
            found = collection.nearest_to_stored(np.array([rows[name] for name in names]), k)
            results += _results(collection, _items(names, collection.root), *found)
            continue
        sources = [replace(stored, path=Path(name)) for name in names]
        for data in read_queries(sources, collection.recipe.schema):
            results += _search_rows(collection, data, stored, k, progress)
    return results


def _search_rows(
    collection: _Collection, data: Dataset, source: Source, k: int, progress: Progress
) -> list[Result]:
    def nearest(X: Matrix) -> np.ndarray:
        return np.stack(collection.nearest(X, k), axis=1, dtype=np.float64)

    data = map_rows(data, source, collection.recipe, nearest, "Searching", progress)
    found = np.asarray(data.X)
    return _results(collection, _items(data.ids, data.root), found[:, 0], found[:, 1].astype(int))


def _results(
    collection: _Collection, queries: list[Item], scores: np.ndarray, rows: np.ndarray
) -> list[Result]:
    distinct = np.unique(rows)
    items = dict(zip(distinct.tolist(), _items(collection.ids(distinct), collection.root), strict=True))
    return [
        Result(query, [items[row] for row in its_rows], its_scores)
        for query, its_rows, its_scores in zip(queries, rows.tolist(), scores.tolist(), strict=True)
    ]


def _items(ids: Sequence[str] | np.ndarray, root: Path | None) -> list[Item]:
    """Paths are given from the working folder where they lie inside it."""
    if root is not None and root.is_relative_to(Path.cwd()):
        root = root.relative_to(Path.cwd())
    return [Item(name, None if root is None else str(root / name)) for name in ids]
