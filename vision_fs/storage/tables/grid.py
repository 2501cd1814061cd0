"""The cells of a text table or a sheet, cut down to the rectangle that holds the table."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vision_fs.errors import VfsError
from vision_fs.numerics.memory import require_memory
from vision_fs.storage.tables.delimited import Rows, delimited_rows
from vision_fs.storage.tables.formats import FORMULA, table_format
from vision_fs.storage.tables.numerals import looks_numeric

log = logging.getLogger(__name__)

ABSENT = 0
"""The index of the empty cell that stands where a row has ended."""

_BYTES_PER_CELL = 32  # Its offset, its place in the grid while that is cut, and its number.


@dataclass(frozen=True)
class Grid:
    """Cells are stored once, in the file's order. Cutting and transposing only rearrange `at`."""

    cells: pa.Array
    at: np.ndarray
    """(rows, columns) indices into `cells`."""
    filled: np.ndarray
    """For each of `cells`, whether it holds anything."""
    row_starts: np.ndarray
    line_numbers: np.ndarray

    def take(self, at: np.ndarray) -> pa.Array:
        """Return the cells with these indices, flattened."""
        return self.cells.take(at.ravel())

    def text(self, at: np.ndarray) -> np.ndarray:
        """Return the cells with these indices as an object array of str, in the same shape."""
        # An apostrophe that only keeps a spreadsheet from running the text is no part of it.
        return (
            pc.replace_substring_regex(self.take(at), f"^'({FORMULA})", r"\1")
            .to_numpy(zero_copy_only=False)
            .reshape(at.shape)
        )

    def line(self, at: np.ndarray) -> int:
        """Return the line of the file that holds the last of these cells."""
        return int(self.line_numbers[np.searchsorted(self.row_starts, at.max(), "right") - 1])


def read_grid(path: Path) -> Grid:
    """Read a workbook or a text table."""
    if table_format(path) == "xlsx":
        from vision_fs.storage.tables.spreadsheet import sheet_rows

        return make_grid([sheet_rows(path)])
    return make_grid(delimited_rows(path))


def make_grid(batches: Iterable[Rows]) -> Grid:
    """Gather the rows, leaving out empty rows, empty columns and any title."""
    cells, lengths, line_numbers = _gather(batches)
    filled = pc.not_equal(cells, "").to_numpy(zero_copy_only=False)
    if not filled.any():
        raise VfsError("it is empty. Export the table again.")
    starts = (1 + np.cumsum(lengths) - lengths).astype(np.int32)
    counts = np.add.reduceat(filled, starts, dtype=np.int32)
    used = np.flatnonzero(counts)
    # The table's rows are the many that have about the same number of cells. A title has far fewer.
    first = int((2 * counts[used] > np.sort(counts[used])[len(used) // 2]).argmax())
    title, used = used[:first], used[first:]
    if len(title):
        if looks_numeric(cells[1 : starts[used[0]]]).sum() == counts[title].sum():
            used = np.concatenate([title, used])  # Bare numbers are no title, but data with gaps.
        else:
            log.info(f"The table starts at line {line_numbers[used[0]]}; what stands above is passed over.")
    places = np.arange(lengths[used].max(), dtype=np.int32)
    _require_room(len(used) * len(places), cells.nbytes)
    at = starts[used, None] + places
    at[places >= lengths[used, None]] = ABSENT
    grid = Grid(cells, at, filled, starts, line_numbers)
    return replace(grid, at=at.compress(filled[at].any(axis=0), axis=1))


def _gather(batches: Iterable[Rows]) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return all the cells, trimmed, then the length and the line number of each row."""
    cells, lengths, lines = [pa.array([""])], [], []
    n_cells = n_bytes = 0
    for batch in batches:
        cells.append(pc.utf8_trim_whitespace(batch.cells.flatten()))
        lengths.append(batch.cells.value_lengths().to_numpy())
        lines.append(batch.lines)
        n_cells, n_bytes = n_cells + len(cells[-1]), n_bytes + cells[-1].nbytes
        _require_room(n_cells, n_bytes)
    return pa.concat_arrays(cells), np.concatenate(lengths), np.concatenate(lines)


def _require_room(n_cells: int, n_bytes: int) -> None:
    job = f"reading {n_cells:,} cells or more"
    require_memory(_BYTES_PER_CELL * n_cells + n_bytes, job, "Save the table as .npy or .h5")
