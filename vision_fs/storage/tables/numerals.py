"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, −3, TRUE."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vision_fs.errors import VfsError
from vision_fs.storage.tables.labels import MISSING

# Wider than what is read: a column of "12%" or "$5" is meant as numbers, and must not pass for labels.
_MEANT_AS_NUMBER = (
    r"(?i)^([-+−(<>$€£ ]*[\p{Nd}.,．'\p{Zs}]*\p{Nd}[.,]?(e[-+−]?\d+)?\p{Zs}?[-%)€]?|true|false)$"
)
_RESPELLINGS = {"−": "-", r"[ '](\d{3})": r"\1", "^true$": "1", "^false$": "0"}
_GAPS = pa.array([*MISSING, "inf", "-inf", "infinity", "-infinity", "#div/0!", "#value!", "#num!", "#ref!"])


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the cells in which the regular expression is found."""
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def looks_numeric(cells: pa.Array) -> np.ndarray:
    """Return a mask of the cells that are meant as numbers."""
    return matches(cells, _MEANT_AS_NUMBER)


def looks_missing(cells: pa.Array) -> np.ndarray:
    """Return a mask of the cells that are empty or stand in for a number."""
    return pc.is_in(pc.utf8_lower(cells), _GAPS).to_numpy(zero_copy_only=False)


def plain_numbers(cells: pa.Array) -> np.ndarray | None:
    """Return the cells as float64 if all are finite and written as a program would, or else None."""
    try:
        values = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values).all() else None


def local_numbers(cells: pa.Array, place: Callable[[int], str]) -> np.ndarray:
    """Return the cells as float64, read with the one decimal mark that suits them all.

    `place` describes the cell with a given index, for the error.
    """
    text = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
    for pattern, replacement in _RESPELLINGS.items():
        text = pc.replace_substring_regex(text, pattern, replacement)
    with_point, with_comma = matches(text, _numeral(".", ",")), matches(text, _numeral(",", "."))

    def refuse(bad: np.ndarray, problem: str) -> None:
        if bad.any():
            index = int(bad.argmax())
            raise VfsError(f"{place(index)} holds {cells[index].as_py()[:40]!r}, {problem}.")

    refuse(~(with_point | with_comma), "which is not a plain number. Correct it, or delete the row or column")
    if with_point.all() and with_comma.all():
        refuse(matches(text, ","), "where the comma may mark thousands or decimals. Write it without a comma")
    mark, group, fits = (
        (".", ",", with_point) if with_point.sum() >= with_comma.sum() else (",", ".", with_comma)
    )
    refuse(~fits, f"but other cells have {mark!r} as the decimal mark. Use one mark throughout")
    text = pc.replace_substring(pc.replace_substring(text, group, ""), mark, ".")
    values = text.cast(pa.float64()).to_numpy()
    refuse(np.isinf(values), "which is too large. Rescale the column")
    return values


def _numeral(mark: str, group: str) -> str:
    whole = rf"[1-9]\d{{0,2}}([{group}]\d{{3}})+|\d+"
    return rf"^[-+]?(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?$"
