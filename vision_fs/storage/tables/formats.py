"""Which suffix means which format, how much text is read, and errors that name the file."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from vision_fs.errors import VfsError
from vision_fs.numerics.memory import format_bytes

MAX_TEXT_BYTES = 2_000_000_000
"""The most text that a table may hold, once unpacked. Its cells are then indexed by 32-bit integers."""

FORMULA = r"[=+\-@\t\r]"
"""How text starts if a spreadsheet would run it."""

_SUFFIXES = {
    "text": (".csv", ".tsv", ".txt", ".tab", ".dat", ".data", ""),
    "xlsx": (".xlsx", ".xlsm"),
    "parquet": (".parquet", ".pq"),
    "npy": (".npy",),
    "npz": (".npz",),
    "mat": (".mat",),
    "svmlight": (".svm", ".svmlight", ".libsvm"),
    "hdf5": (".h5", ".hdf5"),
}
_MAY_BE_GZIPPED = ("text", "svmlight")


def is_gzipped(path: Path) -> bool:
    """Tell whether the name ends in .gz."""
    return path.suffix.lower() == ".gz"


def plain_suffix(path: Path) -> str:
    """Return the suffix in lower case, passing over .gz."""
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


def has_table_suffix(path: Path) -> bool:
    """Tell whether the name stands for a table format."""
    return _format(path) is not None


def _format(path: Path) -> str | None:
    possible = _MAY_BE_GZIPPED if is_gzipped(path) else _SUFFIXES
    return next((name for name in possible if plain_suffix(path) in _SUFFIXES[name]), None)


def table_format(path: Path) -> str:
    """Return the format that the file's name stands for."""
    if name := _format(path):
        return name
    raise VfsError(
        "the name does not give a table format. Tables end in .csv, .tsv, .txt, .svm (each may add .gz), "
        ".xlsx, .parquet, .npy, .npz, .mat or .h5."
    )


def require_vfs_name(path: Path) -> None:
    """Refuse to write a vfs file under a name that other programs would take for another format."""
    if path.suffix and _format(path) not in (None, "hdf5"):
        raise VfsError(f"{path} would hold HDF5, which its name hides. End the name in .h5.")


def require_text_size(n_bytes: int) -> None:
    """Refuse a table that holds too much text."""
    if n_bytes > MAX_TEXT_BYTES:
        raise VfsError(
            f"it holds more than {format_bytes(MAX_TEXT_BYTES)} of text, the limit for this format. "
            "Save it as .npy or .h5, which are read from disk as needed."
        )


def open_plain(path: Path, mode: str, **options: Any) -> IO[Any]:
    """Open a file, through gzip if its name says so."""
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, mode, **options)


def text_size(path: Path) -> int:
    """Return the size of a file once unpacked, stopping just past the limit."""
    if not is_gzipped(path):
        return path.stat().st_size
    with gzip.open(path) as file:
        return file.seek(MAX_TEXT_BYTES + 1)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except VfsError as error:
        raise VfsError(f"{path}: {error}") from error


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Report a library's failure to parse a file. On damaged input they raise almost any type of error."""
    try:
        yield
    except (VfsError, MemoryError, FileNotFoundError, PermissionError, IsADirectoryError):
        raise
    except Exception as error:
        if re.search("Python objects|Object arrays", str(error)):
            raise VfsError(
                "it holds Python objects, which are never loaded since they can run code. "
                "Save the arrays after astype(float) or astype(str)."
            ) from error
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise VfsError(
            f"cannot be read as {what} ({cause}). Export it again, or correct its suffix."
        ) from error
