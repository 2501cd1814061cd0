"""Outputs appear whole or not at all, and a process that is reading the old file is unharmed."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vision_fs.errors import VfsError
from vision_fs.numerics.memory import format_bytes

SPARE_BYTES = 16_000_000  # Asked for on top of the rows, for ids, labels and the encoder.
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_output(path: Path, force: bool, *inputs: Path | None) -> None:
    """Refuse an output that is one of the inputs, cannot be written, or exists without `force`.

    Call it before long work.
    """
    if path.exists() and any(other.exists() and path.samefile(other) for other in filter(None, inputs)):
        raise VfsError(f"{path} is also an input, and would be lost. Choose another output.")
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise VfsError(f"{path} is a folder or a device. Give the name of a file with -o.")
    if not folder.is_dir():
        raise VfsError(f"The folder {folder} does not exist. Create it, or choose another output with -o.")
    if not os.access(folder, os.W_OK):
        raise VfsError(f"The folder {folder} is not writable. Choose another output with -o.")
    if path.exists() and not force:
        raise VfsError(f"{path} exists. Choose another output with -o, or overwrite it with --force.")


def require_space(folder: Path, n_bytes: int, advice: str) -> None:
    """Refuse to start writing `n_bytes` that the disk of `folder` has no room for."""
    needed, free = n_bytes + SPARE_BYTES, shutil.disk_usage(folder).free
    if needed > free:
        raise VfsError(
            f"{format_bytes(needed)} is needed in {folder}, but {format_bytes(free)} is free. {advice}."
        )


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """Turn running out of space into an error that names the file being written."""
    try:
        yield
    except OSError as error:
        if error.errno not in _OUT_OF_SPACE:
            raise
        raise VfsError(
            f"Cannot write {path}: {os.strerror(error.errno)}. Make room, then run the same command again."
        ) from error


def put_in_place(finished: Path, path: Path) -> None:
    """Rename a finished file to `path`, once it is safely on disk. It takes the old file's permissions."""
    with finished.open("r+b") as file:
        os.fsync(file.fileno())
    with suppress(FileNotFoundError, PermissionError):
        shutil.copymode(path, finished)
    finished.replace(path.resolve())


@contextmanager
def replacing(path: Path, force: bool) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which becomes `path` if the block ends without an error."""
    check_output(path, force)
    temporary = path.resolve().with_name(f".partial-{secrets.token_hex(4)}-{path.name[-50:]}")
    try:
        with naming_full_disk(path):
            yield temporary
            check_output(path, force)
            put_in_place(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
