"""Tables written so that `read_table` gives them back, and so that a spreadsheet runs none of their text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import dense, is_sparse, row_blocks
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables.formats import FORMULA, open_plain, plain_suffix, table_format
from vision_fs.storage.tables.labels import name_key

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384
_BLOCK_CELLS = 1 << 16


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write UTF-8 CSV, with an apostrophe before text that a spreadsheet would take for a formula.

    The suffix says whether to use tabs and gzip. None is an empty cell.
    """
    with open_plain(path, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if plain_suffix(path) in (".tsv", ".tab", ".txt") else ",")
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) and not _is_number(cell) else cell


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]\d*\.?\d+", text))


def write_table(path: Path, data: Dataset) -> None:
    """Write in the format of the suffix. A .npy file holds the values alone."""
    match table_format(path):
        case "text":
            write_csv(path, _header(data), _rows(data))
        case "xlsx":
            _write_sheet(path, data)
        case "parquet":
            _write_parquet(path, data)
        case "svmlight":
            _write_svmlight(path, data)
        case kind:
            _write_arrays(path, data, kind)


def _row_facts(data: Dataset) -> dict[str, np.ndarray]:
    facts = {"id": data.ids, "label": data.labels, "split": data.split}
    return {name: column for name, column in facts.items() if column is not None}


def _header(data: Dataset) -> list[str]:
    facts, names = _row_facts(data), data.column_names(range(data.X.shape[1]))
    # A feature that is itself called `label` must not be read back as the labels.
    return [*facts, *(f"{name} (feature)" if name_key(name) in facts else name for name in names)]


def _rows(data: Dataset) -> Iterator[list[Any]]:
    facts = _row_facts(data).values()
    for rows, block in row_blocks(data.X, _BLOCK_CELLS):
        # A float32 is written with the few digits that identify it, not with a float64's seventeen.
        values = (block.astype(str).astype(float) if block.dtype == np.float32 else block).tolist()
        for *texts, numbers in zip(*(column[rows] for column in facts), values, strict=True):
            yield texts + numbers


def _write_sheet(path: Path, data: Dataset) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    header = _header(data)
    if len(data.ids) >= _SHEET_ROWS or len(header) > _SHEET_COLUMNS:
        raise VfsError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write .csv instead."
        )
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", _encodable(text)))
        cell.data_type = "s"
        return cell

    sheet.append([text_cell(name) for name in header])
    for row in _rows(data):
        sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    book.save(path)


def _encodable(text: str) -> str:
    """Spell out the bytes of a file name that is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _write_parquet(path: Path, data: Dataset) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = [list(map(_encodable, column)) for column in _row_facts(data).values()]
    with path.open("wb") as file:
        pq.write_table(pa.table([*texts, *dense(data.X).T], names=_header(data)), file)


def _write_svmlight(path: Path, data: Dataset) -> None:
    from sklearn.datasets import dump_svmlight_file

    try:
        y = np.zeros(len(data.ids)) if data.labels is None else data.labels.astype(float)
    except ValueError as error:
        raise VfsError("svmlight needs a number as the label of every row. Write .npz instead.") from error
    if data.split is not None:
        raise VfsError("svmlight cannot hold the split into training and test rows. Write .npz instead.")
    with open_plain(path, "wb") as file:
        dump_svmlight_file(data.X if is_sparse(data.X) else dense(data.X), y, file, zero_based=False)


def _write_arrays(path: Path, data: Dataset, kind: str) -> None:
    X: Any = data.X if is_sparse(data.X) and kind != "npy" else dense(data.X)
    facts = {"ids": data.ids, "labels": data.labels, "split": data.split, "names": data.names}
    texts: dict[str, Any] = {
        name: np.array(list(map(_encodable, column))) for name, column in facts.items() if column is not None
    }
    with path.open("wb") as file:
        if kind == "npy":
            np.save(file, X)
        elif kind == "mat":
            from scipy.io import savemat

            cells = {
                "Y" if name == "labels" else name: column.astype(object) for name, column in texts.items()
            }
            savemat(file, {"X": X, **cells}, oned_as="column")
        elif is_sparse(X):
            np.savez(
                file, format="csr", shape=X.shape, data=X.data, indices=X.indices, indptr=X.indptr, **texts
            )
        else:
            np.savez(file, X=X, **texts)
