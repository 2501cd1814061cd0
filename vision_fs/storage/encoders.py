"""The encoder inside a vfs file, and files that hold nothing else."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import h5py

from vision_fs.errors import VfsError
from vision_fs.storage.atomic import replacing
from vision_fs.storage.hdf5 import create_file, read_state, reading, write_state

if TYPE_CHECKING:
    from vision_fs.fisher.encoder import Encoder

GENERAL = "general"


def store_encoder(file: h5py.File, encoder: Encoder | None) -> None:
    """Put the encoder, if there is one, into an open file."""
    if encoder is not None:
        write_state(file, "encoder", encoder.state())


def stored_encoder(file: h5py.File) -> Encoder | None:
    """Return the encoder of an open file, or None if its rows were not made from images."""
    if "encoder" not in file:
        return None
    from vision_fs.fisher.encoder import Encoder  # Users of tables never load the image libraries.

    return Encoder.from_state(read_state(file, "encoder"))


def write_encoder(path: Path, encoder: Encoder) -> None:
    """Write a file that holds only an encoder, over any that is there."""
    with replacing(path, force=True) as temporary, create_file(temporary, "encoder") as file:
        store_encoder(file, encoder)


def read_encoder(source: str | Path) -> Encoder:
    """Return the encoder in any vfs file, or the shipped one for the string "general"."""
    with reading(_general_path() if source == GENERAL else Path(source)) as file:
        encoder = stored_encoder(file)
    if encoder is None:
        raise VfsError(f"{source} holds no encoder, as it was not made from images. Give a file that was.")
    return encoder


def _general_path() -> Path:
    """A wheel has models/ inside the package, and a checkout has it alongside."""
    package = Path(__file__).parents[1]
    return (package if (package / "models").is_dir() else package.parent) / "models" / "general.h5"
