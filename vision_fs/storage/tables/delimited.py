"""The rows of a text table in UTF-8, whichever separator it uses."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vision_fs.errors import VfsError
from vision_fs.storage.tables.formats import open_plain, parsing, require_text_size, text_size
from vision_fs.storage.tables.numerals import looks_numeric

# In a tie the earlier wins: a comma may be a decimal mark, and the others seldom stand inside a cell.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 100
_BATCH_CHARACTERS = 1 << 21


class Rows(NamedTuple):
    """Some rows of a table: a list of at least one cell for each, and the line on which each starts."""

    cells: pa.ListArray
    lines: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[list[str]], lines: Sequence[int] | None = None) -> "Rows":
        """Pack rows which, unless told otherwise, are on lines 1, 2 and so on."""
        cells = pa.array([row or [""] for row in rows], pa.list_(pa.string()))
        return cls(cells, 1 + np.arange(len(cells)) if lines is None else np.array(lines))


def delimited_rows(path: Path) -> Iterator[Rows]:
    """Yield the rows of the file in batches."""
    with parsing("a text table"), open_plain(path, "rt", encoding="utf-8-sig", newline="") as file:
        require_text_size(text_size(path))
        try:
            # NumPy's savetxt puts "# " before the header.
            lines = [file.readline().removeprefix("# "), *file.readlines(_BATCH_CHARACTERS)]
            separator, done = _separator("".join(lines[:_SAMPLE_LINES])), 0
            while lines:
                rows, n_lines = _split(lines, file, separator, done + 1)
                yield rows
                lines, done = file.readlines(_BATCH_CHARACTERS), done + n_lines
        except UnicodeDecodeError as error:
            raise VfsError('it is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from error


def _split(lines: list[str], rest: Iterable[str], separator: str, first: int) -> tuple[Rows, int]:
    """Return the rows that start in `lines`, and how many lines they take: a quote may run on into `rest`."""
    if separator != " " and not any('"' in line for line in lines):
        cells = pc.split_pattern(pa.array(lines, pa.string()), separator)  # Much faster than `csv`.
        return Rows(cells, first + np.arange(len(lines))), len(lines)
    reader = csv.reader(chain(lines, rest), delimiter=separator, skipinitialspace=True, strict=True)
    rows, starts = [], []
    try:
        while reader.line_num < len(lines):
            starts.append(first + reader.line_num)
            rows.append(next(reader))
    except csv.Error as error:
        raise VfsError(
            f"line {starts[-1]} cannot be split into cells ({error}). Check its quotes and separators."
        ) from error
    return Rows.of(rows, starts), reader.line_num


def _separator(sample: str) -> str:
    """Of those in half the lines or more, return the one that gives the most even rows, then numbers."""
    lines = [line for line in re.split(r"[\r\n]", re.sub(r'"[^"]*"', "text", sample)) if line.strip()]
    merits = {}
    for separator in _SEPARATORS:
        rows = [line.split(separator) for line in lines if separator in line]
        if rows and 2 * len(rows) >= len(lines):
            cells = pa.array([cell.strip() for row in rows for cell in row[:100]], pa.string())
            even_rows = max(Counter(map(len, rows)).values())
            merits[separator] = even_rows, looks_numeric(cells).sum()
    if merits:
        return max(merits, key=merits.__getitem__)
    return " " if 2 * sum(" " in line.strip() for line in lines) > len(lines) else ","
