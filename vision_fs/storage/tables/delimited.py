"""The rows of a text table in UTF-8, whichever separator it uses."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from vision_fs.errors import VfsError
from vision_fs.storage.tables.formats import open_plain, parsing, require_text_size, text_size
from vision_fs.storage.tables.numerals import looks_numeric

# In a tie the earlier wins: a comma may be a decimal mark, and the others seldom stand inside a cell.
_SEPARATORS = "\t;|,"
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 1 << 20


def delimited_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, cells) for each row."""
    line = 1
    with parsing("a text table"), open_plain(path, "rt", encoding="utf-8-sig", newline="") as file:
        require_text_size(text_size(path))
        try:
            # NumPy's savetxt puts "# " before the header.
            head = [file.readline().removeprefix("# "), *file.readlines(_SAMPLE_CHARACTERS)]
            separator = _separator([text for text in head[:_SAMPLE_LINES] if text.strip()])
            reader = csv.reader(chain(head, file), delimiter=separator, skipinitialspace=True, strict=True)
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except UnicodeDecodeError as error:
            raise VfsError('it is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").') from error
        except csv.Error as error:
            raise VfsError(
                f"line {line} cannot be split into cells ({error}). Check its quotes and separators."
            ) from error


def _separator(lines: list[str]) -> str:
    """Of the separators that split most lines, return the one that leaves the most numbers."""
    merits = {}
    for separator in _SEPARATORS:
        rows = [line.split(separator) for line in lines if separator in line]
        if 2 * len(rows) > len(lines):
            cells = pa.array([cell.strip('" \r\n') for row in rows for cell in row[:100]], pa.string())
            even_rows = max(Counter(map(len, rows)).values())
            merits[separator] = looks_numeric(cells).sum(), even_rows
    if merits:
        return max(merits, key=merits.__getitem__)
    return " " if 2 * sum(" " in line.strip() for line in lines) > len(lines) else ","
