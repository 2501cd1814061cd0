"""Bringing rows into the columns that a codec, a model or a collection was made with."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from vision_fs.errors import VfsError, listing
from vision_fs.numerics.matrices import ALL, Index, LazyMatrix, Matrix, dense, is_sparse, take_columns
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.recipe import Schema
from vision_fs.storage.tables.labels import name_key

log = logging.getLogger(__name__)

_ABSENT = -1


def conform(data: Dataset, schema: Schema, used: np.ndarray | None = None) -> Matrix:
    """Return the rows of `data` with the schema's columns in the schema's order, or say why they cannot be.

    If only the columns `used` will be looked at, the data may lack the others.
    """
    require_same_encoder(data, schema)
    width = data.X.shape[1]
    if data.encoder is not None:
        places = _places(_original_columns(Schema.of(data)), _original_columns(schema))
    elif data.names is not None and schema.names is not None:
        places = _places_by_name(data.names, schema.names)
    elif width == schema.width:
        return data.X
    else:
        raise VfsError(
            f"The rows have {width:,} columns where {schema.width:,} are needed, and no names to match them "
            "by. Give the same columns in the same order; --label and --id set others aside."
        )
    needed = np.arange(schema.width) if used is None else used
    missing = [schema.names[j] if schema.names else f"x{j}" for j in needed[places[needed] == _ABSENT]]
    # An svmlight file, whose columns are named by number, ends at the last that is not zero.
    if missing and not (is_sparse(data.X) and all(map(str.isdecimal, missing))):
        raise VfsError(f"{len(missing):,} needed columns are missing: {listing(missing)}. Give them all.")
    return data.X if np.array_equal(places, np.arange(width)) else _rearranged(data.X, places)


def require_same_encoder(data: Dataset, schema: Schema) -> None:
    """Refuse rows that another encoder made than the schema's."""
    if data.encoder is None:
        if schema.encoder is not None:
            log.warning("A table does not say which encoder made it. It is taken to be the same one.")
    elif schema.encoder is None:
        raise VfsError("Images and their vectors cannot be mixed with rows from a table. Give a table.")
    elif data.encoder.fingerprint != schema.encoder.fingerprint:
        raise VfsError(
            f"Vectors from different encoders ({data.encoder.fingerprint} and {schema.encoder.fingerprint}) "
            "cannot be mixed. Give the images themselves, or encode them with `vfs encode --encoder FILE`."
        )


def _original_columns(schema: Schema) -> Sequence[int]:
    return range(schema.width) if schema.columns is None else schema.columns.tolist()


def _places(present: Sequence[object], wanted: Sequence[object]) -> np.ndarray:
    place = {key: j for j, key in enumerate(present)}
    return np.array([place.get(key, _ABSENT) for key in wanted])


def _places_by_name(present: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    present, wanted = list(present), list(wanted)
    if present == wanted:
        return np.arange(len(wanted))
    if not set(wanted) <= set(present):
        loose = [list(map(name_key, names)) for names in (present, wanted)]
        if len(set(loose[1])) == len(set(wanted)):
            present, wanted = loose
    counts = Counter(present) | Counter(wanted)
    if repeated := [name for name in dict.fromkeys(wanted) if counts[name] > 1]:
        raise VfsError(
            f"Columns cannot be matched by name, as several are called {listing(repeated)}. "
            "Give the same columns in the same order."
        )
    return _places(present, wanted)


def _rearranged(X: Matrix, places: np.ndarray) -> Matrix:
    """Return the columns at `places`, with zeros for those that are absent."""
    if isinstance(X, LazyMatrix):
        return _Rearranged(X, places)
    if isinstance(X, np.ndarray):
        taken = X.take(places, axis=1)
        taken[:, places == _ABSENT] = 0
        return taken
    return X.tocsr()[:, places].multiply(places != _ABSENT).tocsr()


class _Rearranged(LazyMatrix):
    def __init__(self, whole: LazyMatrix, places: np.ndarray) -> None:
        self.whole, self.places, self.shape = whole, places, (whole.shape[0], len(places))

    def read(self, rows: Index, columns: slice = ALL) -> np.ndarray:
        # A block of few columns may be asked for by very many rows, each of which is wide at its source.
        part = self.whole.take_rows(np.arange(self.shape[0])[rows])
        places = self.places[columns]
        taken = dense(take_columns(part, places))
        taken[:, places == _ABSENT] = 0
        return taken
