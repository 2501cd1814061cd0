"""How rows become codes: the columns that they must have, and the codec. Codes and models both store it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import State
from vision_fs.storage.encoders import store_encoder, stored_encoder
from vision_fs.storage.hdf5 import read_state, read_text, reading, write_state, write_text

if TYPE_CHECKING:
    from vision_fs.compression.base import Codec
    from vision_fs.fisher.encoder import Encoder
    from vision_fs.storage.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Schema:
    """What the columns of a Dataset are. The fields mean the same as there."""

    width: int
    names: Sequence[str] | None = None
    encoder: Encoder | None = None
    columns: np.ndarray | None = None

    @classmethod
    def of(cls, data: Dataset) -> Schema:
        """Return the schema of a Dataset."""
        return cls(data.X.shape[1], data.names, data.encoder, data.columns)


@dataclass(frozen=True, eq=False)
class Recipe:
    """A schema and, unless the rows are used as they are, a fitted codec with its method string."""

    schema: Schema
    codec: Codec | None = None
    method: str | None = None

    def same_as(self, other: Recipe) -> bool:
        """Tell whether the two make the same codes of the same items."""
        return _equal(self._essence(), other._essence())

    def _essence(self) -> State:
        encoder = self.schema.encoder
        origin = encoder.fingerprint if encoder else list(self.schema.names or ())
        return {"origin": origin, "columns": self.schema.columns, "codec": self.codec and self.codec.state()}


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    return np.array_equal(a, b)


def store_recipe(file: h5py.File, recipe: Recipe) -> None:
    """Put a recipe into an open file."""
    schema = recipe.schema
    store_encoder(file, schema.encoder)
    file.attrs["width"] = schema.width
    if schema.columns is not None:
        file["columns"] = schema.columns
    if schema.names is not None and (schema.encoder is None or schema.columns is not None):
        write_text(file, "names", schema.names)
    if recipe.codec is not None:
        file.attrs["method"] = recipe.method
        write_state(file, "codec", recipe.codec.state())


def stored_recipe(file: h5py.File) -> Recipe:
    """Return the recipe of an open codes or model file."""
    encoder = stored_encoder(file)
    columns = file["columns"][...] if "columns" in file else None
    own_names = encoder.column_names if encoder else None
    names = read_text(file, "names").tolist() if "names" in file else own_names
    schema = Schema(int(file.attrs["width"]), names, encoder, columns)
    if "codec" not in file:
        return Recipe(schema)
    from vision_fs.compression.factory import restore_codec

    return Recipe(schema, restore_codec(read_state(file, "codec")), file.attrs["method"])


def read_codec(path: Path) -> Recipe:
    """Return the recipe of a codes file, or of a model that has a codec."""
    with reading(path, "codes", "model") as file:
        recipe = stored_recipe(file)
    if recipe.codec is None:
        raise VfsError(f"{path} holds no codec. Give a file from `vfs compress`, or from `vfs train -m`.")
    return recipe
