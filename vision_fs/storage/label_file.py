"""The table given with `--labels`: the columns file and label, and optionally split and query.

Rows are matched to images by name, never by position. A name is tried as an id, then as a path from the
table's own folder, then as the ending of exactly one id, such as a bare file name.
"""

import logging
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vision_fs.errors import VfsError, listing
from vision_fs.storage.tables import read_cells
from vision_fs.storage.tables.formats import naming_file
from vision_fs.storage.tables.labels import tidy_labels, tidy_split

log = logging.getLogger(__name__)

_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no", "")


def read_label_file(path: Path, root: Path, ids: Sequence[str]) -> dict[str, Any]:
    """Return the Dataset fields that the table gives for the images `ids` under `root`."""
    rows = _read_rows(path)
    names = list(rows)
    facts: dict[int, str] = {}  # For each image, the name that the table calls it by.
    unmatched = []
    for name, image in zip(names, _Matcher(path, root, ids).match(names), strict=True):
        if image is None:
            unmatched.append(name)
        elif rows[facts.setdefault(image, name)] != rows[name]:
            raise _contradiction(path, ids[image], rows[facts[image]], rows[name])
    if not facts:
        raise VfsError(f"No row of {path} names an image in {root}. Name them like {ids[0]!r}.")
    if unmatched:
        log.warning("Rows of %s that name no image: %s.", path, listing(unmatched))
    if unlisted := [name for image, name in enumerate(ids) if image not in facts]:
        log.warning("Images with no row in %s, and so no label: %s.", path, listing(unlisted))

    def column(name: str, missing: Any, dtype: type) -> np.ndarray:
        return np.array([rows[facts[i]][name] if i in facts else missing for i in range(len(ids))], dtype)

    fields = {"labels": column("label", "", object)}
    if any(row.get("split") for row in rows.values()):
        fields["split"] = column("split", "", object)
    if any(row.get("query") for row in rows.values()):
        fields["queries"] = column("query", False, bool)
    return fields


def _read_rows(path: Path) -> dict[str, dict[str, Any]]:
    """Return what the table says of each file name."""
    header, *lines = read_cells(path) or [[]]
    header = [cell.lower() for cell in header]
    for name in ("file", *_TIDIERS):
        if header.count(name) > 1 or (name in ("file", "label") and name not in header):
            raise VfsError(
                f"{path} has {header.count(name)} columns called {name!r}. "
                "Head its columns file, label and optionally split, query."
            )
    columns = {name: np.array([line[i] for line in lines], object) for i, name in enumerate(header)}
    with naming_file(path):
        tidy = {key: tidier(columns[key]) for key, tidier in _TIDIERS.items() if key in columns}
    rows: dict[str, dict[str, Any]] = {}
    for name, *values in zip(columns["file"], *tidy.values(), strict=True):
        row = dict(zip(tidy, values, strict=True))
        if rows.setdefault(name, row) != row:
            raise _contradiction(path, name, rows[name], row)
    return rows


def _tidy_queries(cells: np.ndarray) -> list[bool]:
    for cell in cells:
        if cell.lower() not in _YES + _NO:
            raise VfsError(f"the column 'query' holds {cell!r}. Write 1 or 0.")
    return [cell.lower() in _YES for cell in cells]


_TIDIERS: dict[str, Callable] = {"label": tidy_labels, "split": tidy_split, "query": _tidy_queries}


def _contradiction(path: Path, name: str, first: dict[str, Any], second: dict[str, Any]) -> VfsError:
    key = next(key for key in first if first[key] != second[key])
    return VfsError(f"{path} gives {name} both the {key} {first[key]!r} and {second[key]!r}. Keep one row.")


def _plain(name: str) -> str:
    """Remove the differences between systems: backslashes, `./`, and how accents are composed."""
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


class _Matcher:
    def __init__(self, path: Path, root: Path, ids: Sequence[str]) -> None:
        self.path, self.ids = path, ids
        self.by_id = {_plain(name): i for i, name in enumerate(ids)} | {name: i for i, name in enumerate(ids)}
        self.table_folder = _plain(str(path.parent.resolve()))
        self.roots = [_plain(str(form)).rstrip("/") + "/" for form in (root.resolve(), root.absolute())]

    def match(self, names: Sequence[str]) -> list[int | None]:
        """Return the index of each name's image. An ending never claims an image that has its own row."""
        exact = [self._by_path(name) for name in names]
        taken = set(exact)
        return [
            self._by_ending(name, taken) if i is None else i for name, i in zip(names, exact, strict=True)
        ]

    def _by_path(self, name: str) -> int | None:
        if name in self.by_id:
            return self.by_id[name]
        full = _plain(posixpath.join(self.table_folder, _plain(name)))
        forms = [_plain(name), *(full.removeprefix(root) for root in self.roots)]
        return next((self.by_id[form] for form in forms if form in self.by_id), None)

    def _by_ending(self, name: str, taken: set[int | None]) -> int | None:
        found = [image for image in self._endings.get(_plain(name), []) if image not in taken]
        if len(found) > 1:
            choices = listing([self.ids[image] for image in found])
            raise VfsError(f"{name!r} in {self.path} could be any of {choices}. Give its folder too.")
        return found[0] if found else None

    @cached_property
    def _endings(self) -> dict[str, list[int]]:
        endings = defaultdict(list)
        for image, name in enumerate(map(_plain, self.ids)):
            while name := name.partition("/")[2]:
                endings[name].append(image)
        return endings
