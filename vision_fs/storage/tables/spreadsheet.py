"""The rows of the largest visible sheet of an Excel workbook."""

import logging
import re
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from vision_fs.errors import VfsError
from vision_fs.numerics.memory import require_memory
from vision_fs.storage.tables.delimited import Rows
from vision_fs.storage.tables.formats import parsing, require_text_size
from vision_fs.storage.tables.labels import as_text

log = logging.getLogger(__name__)

_BYTES_PER_CELL = 64
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')


def sheet_rows(path: Path) -> Rows:
    """Return the cells as text."""
    with parsing("an Excel workbook"):
        _require_room(path)
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = [
            book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        if not sheets:
            raise VfsError("it has no visible sheet. Unhide the one that holds the table.")
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        if sum(other.height > 0 for other in sheets) > 1:
            log.info(f"Reading {sheet.name!r}, the largest sheet of {path.name}.")
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return Rows.of(
        [cell.value if isinstance(cell, CellError) else as_text(cell) for cell in row] for row in rows
    )


def _require_room(path: Path) -> None:
    """A sheet is held as a full rectangle, so one stray cell in a far corner could take all the memory."""
    with ZipFile(path) as archive:
        require_text_size(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = _LAST_CELL.search(member.read(4096))
            if corner:
                letters, height = corner[1].decode(), int(corner[2])
                width = sum((ord(c) - ord("A") + 1) * 26**i for i, c in enumerate(reversed(letters)))
                job = f"a sheet that reaches cell {letters}{height}"
                require_memory(
                    _BYTES_PER_CELL * width * height, job, "Clear any stray cells, or save it as CSV"
                )
