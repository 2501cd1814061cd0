"""Where the names end and the data begin in a grid of text, and which columns hold numbers."""

import logging
import re
import unicodedata

import numpy as np
import pyarrow.compute as pc

from vision_fs.errors import VfsError, listing
from vision_fs.numerics.matrices import spans
from vision_fs.storage.tables.columns import LABEL_NAMES, Columns, Roles
from vision_fs.storage.tables.grid import ABSENT, Grid
from vision_fs.storage.tables.labels import name_key
from vision_fs.storage.tables.numerals import local_numbers, looks_missing, looks_numeric, plain_numbers

log = logging.getLogger(__name__)

_HEAD_ROWS = 8
_SAMPLE_ROWS = 25
_BLOCK_CELLS = 1 << 20
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
# Fewer numbers than this may rise from left to right by chance, as wavelengths or days do by design.
_LONG_RUN = 8


class TextColumns(Columns):
    """The rows of a grid below its header."""

    def __init__(self, grid: Grid, body: np.ndarray, names: list[str] | None, numeric: np.ndarray) -> None:
        super().__init__(len(body), names, numeric)
        self.grid, self.body = grid, body

    def text(self, column: int) -> np.ndarray:
        return self.grid.text(self.body[:, column])

    def numbers(self, columns: np.ndarray) -> np.ndarray:
        X = np.empty((self.n_rows, len(columns)))
        for rows in spans(self.n_rows, _BLOCK_CELLS // len(columns)):
            values = plain_numbers(self.grid.take(self.body[rows, columns]))
            if values is None:
                return self._local_numbers(columns)
            X[rows] = values.reshape(-1, len(columns))
        return X

    def _local_numbers(self, columns: np.ndarray) -> np.ndarray:
        at = self.body[:, columns]

        def place(index: int) -> str:
            row, column = divmod(index, len(columns))
            line = self.grid.line(at[row, column])
            return f"line {line} (data row {row + 1}, column {self.names[columns[column]]!r})"

        return local_numbers(self.grid.take(at), place).reshape(at.shape).copy()


def text_columns(grid: Grid, roles: Roles, transpose: bool) -> TextColumns:
    """Find the header, if there is one, and return the columns below it."""
    at = _rectangle(grid)
    _refuse_summary(grid, at)
    if transpose:
        at = _without_annotations(grid, at).T
    numeric = _numeric_columns(grid, at)
    if not numeric.any():
        raise VfsError("it has no rows of numbers. Check that it holds data, with one separator throughout.")
    header = _header_row(grid, at, numeric, roles)
    if header is None:
        log.info("The table has no header, so its columns are called x0, x1 and so on.")
        return TextColumns(grid, at, None, numeric)
    names = [unicodedata.normalize("NFC", name).replace("\xa0", " ") for name in grid.text(at[header])]
    if header or _has_numbers(grid, at[:1]) == [True]:
        log.info(f"The names of the columns are taken to be {listing(names)}.")
    if not transpose:
        _refuse_row_of_labels(grid, at[header + 1 :], roles)
    return TextColumns(grid, at[header + 1 :], names, numeric)


def _rectangle(grid: Grid) -> np.ndarray:
    """Refuse rows of unequal length, whose cells may have slipped into the wrong columns."""
    at = grid.at.copy()
    lengths = (at != ABSENT).sum(axis=1)
    width = at.shape[1]
    if (
        lengths[0] == width - 1
        and (lengths[1:] == width).all()
        and _has_numbers(grid, at[:2]) == [False, True]
    ):
        at[0], lengths[0] = np.roll(at[0], 1), width  # R writes no name above the row names.
    usual = int(np.sort(lengths)[len(lengths) // 2])
    # Notes above the header may be shorter than the table's rows.
    start = int((lengths >= usual).argmax())
    if _has_numbers(grid, at[start : start + 1]) == [True]:
        start = 0
    odd = start + np.flatnonzero(lengths[start:] != usual)
    if len(odd):
        row = at[odd[0]]
        raise VfsError(
            f"line {grid.line(row)}, which starts {grid.text(row[:1])[0][:40]!r}, has {lengths[odd[0]]} of "
            f"the usual {usual} cells. Mend or delete it, and quote any cell that holds a separator."
        )
    if start:
        log.info(f"The table starts at line {grid.line(at[start])}; what stands above is passed over.")
    return at[start:]


def _has_numbers(grid: Grid, rows: np.ndarray) -> list[bool]:
    return [bool(looks_numeric(grid.take(row)).any()) for row in rows]


def _refuse_summary(grid: Grid, at: np.ndarray) -> None:
    column = int(grid.filled[at[-1]].argmax())
    word = grid.text(at[-1:, column])[0]
    if _SUMMARY.fullmatch(word) and word not in grid.text(at[:-1, column]):
        raise VfsError(
            f"line {grid.line(at[-1])}, {word!r}, looks like a summary of the lines above. "
            "Delete it, or rename it if it is data."
        )


def _without_annotations(grid: Grid, at: np.ndarray) -> np.ndarray:
    """With features in rows, put their names first, and leave out what else describes them.

    The names are the first column of text. Other columns of text, and numbers before the names, are no items.
    """
    numbers, words = _kinds(grid, _sample(at))
    is_text = ~numbers.any(axis=0) & (2 * words.sum(axis=0) > len(words))
    if not is_text.any():
        return at
    names = int(is_text.argmax())
    is_item = ~is_text & ((np.arange(len(is_text)) > names) | is_text[names:].all())
    if left_out := [name for j, name in enumerate(grid.text(at[0])) if j != names and not is_item[j]]:
        log.warning(f"Left out, as they describe the features: {listing(left_out)}.")
    return at[:, [names, *np.flatnonzero(is_item)]]


def _refuse_row_of_labels(grid: Grid, body: np.ndarray, roles: Roles) -> None:
    """A lone `class` among the row names, at the top or at the bottom, means that features are in rows."""
    for row in (*body[:2], *body[-2:]):
        word = grid.text(row[:1])[0]
        is_label_name = name_key(word) in (*LABEL_NAMES[:-1], name_key(roles.label or "label"))
        if is_label_name and len(body) == len(set(grid.text(body[:, 0]))):
            raise VfsError(f"line {grid.line(row)}, {word!r}, looks like a row of labels. Give --transpose.")


def _kinds(grid: Grid, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the cells that are numbers and of those that are words. The rest are gaps."""
    cells = grid.take(at)
    numbers = looks_numeric(cells)
    return numbers.reshape(at.shape), (~numbers & ~looks_missing(cells)).reshape(at.shape)


def _sample(at: np.ndarray) -> np.ndarray:
    """Return rows from all over the table, but not its first, which may be the header."""
    return at[np.unique(np.linspace(min(1, len(at) - 1), len(at) - 1, _SAMPLE_ROWS).astype(int))]


def _numeric_columns(grid: Grid, at: np.ndarray) -> np.ndarray:
    numbers, words = _kinds(grid, _sample(at))
    return numbers.sum(axis=0) >= np.maximum(words.sum(axis=0), 1)


def _header_row(grid: Grid, at: np.ndarray, numeric: np.ndarray, roles: Roles) -> int | None:
    head = at[:_HEAD_ROWS]
    numbers, words = _kinds(grid, head[:, numeric])
    n_wordy = int(np.append(words.any(axis=1), False).argmin())
    if n_wordy:
        # Beside rows of groups or units, the row of names is the one with the most different words.
        cells = grid.text(head[:n_wordy, numeric])
        row = int(np.argmax([len(set(cells[i, words[i]])) for i in range(n_wordy)]))
        # One word among measurements is a mistake in the data, unless it is a name that has a meaning.
        mistake = words[row].sum() == 1 and any("." in cell for cell in cells[row, numbers[row]])
        if not mistake or roles.knows(cells[row, words[row]][0]):
            return row
    return 0 if len(at) > 1 and _numbers_are_names(grid, at, numeric, roles) else None


def _numbers_are_names(grid: Grid, at: np.ndarray, numeric: np.ndarray, roles: Roles) -> bool:
    """Tell a header such as `0,1,2` or `sample,400,410,420` from a first row of data."""
    first = grid.text(at[0])
    if not first[0] and grid.filled[at[1:, 0]].all():
        return True
    if any(roles.knows(first[j]) and first[j] not in grid.text(at[1:, j]) for j in np.flatnonzero(~numeric)):
        return True
    top, below = (plain_numbers(pc.replace_substring(grid.take(row[numeric]), ",", ".")) for row in at[:2])
    if top is None or below is None or len(top) < 2:
        return False
    counts_up = first[numeric].tolist() == list(map(str, range(len(top))))
    if len(top) < _LONG_RUN:
        # 0,1,2 is what pandas writes, unless the rows below are made of the same few codes.
        return counts_up and not np.isin(below, top).all()
    if _is_run(top):
        return not _is_run(below)
    # Catalogue numbers, as of genes, are whole and never repeat. Long rows of counts do repeat.
    are_serial = not (top % 1).any() and len(set(top)) == len(top)
    return are_serial and bool((below % 1).any() or len(set(below)) < len(below) - _LONG_RUN)


def _is_run(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())
