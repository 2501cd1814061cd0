"""Which columns of a table are the labels, the row names, the split and the features.

Whatever is decided without being asked for is said in the log.
"""

import logging
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from vision_fs.errors import VfsError, listing, unknown
from vision_fs.numerics.matrices import spans
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables.labels import name_key, text_array, tidy_labels, tidy_split

log = logging.getLogger(__name__)

LABEL_NAMES = ("label", "labels", "class", "target", "y")

_ID_NAME = re.compile(r"(?i:(.*[ _.-])?ids?|(sample|patient|subject|image|row)id)|.*[a-z](Id|ID)")
# These also name measurements (a refractive index, nitric oxide), so the values have to agree.
_MAYBE_ID_NAME = re.compile(
    r"|#|unnamed: \d+|index( level 0)?|idx|no\.?|nr|number|name|file(name)?|"
    r"(row|sample|patient|subject|case)( ?(no\.?|number|name))?"
)
# A shorter column may rise all the way down by chance, or count 1, 2, 3 as doses and grades do.
_MIN_SERIAL_ROWS, _MIN_COUNTER_ROWS = 6, 10


@dataclass(frozen=True)
class Roles:
    """What the user has said about the columns."""

    label: str | None = None
    id: str | None = None
    features: Collection[str] = ()

    def knows(self, name: str) -> bool:
        """Tell whether a word is the name of a column with a role."""
        given = [name_key(other) for other in (self.label, self.id) if other]
        return name_key(name) in (*given, *LABEL_NAMES, "sample", "name") or bool(_ID_NAME.fullmatch(name))


class Columns(ABC):
    """A table of named columns, each of which can be read as text and some as numbers."""

    def __init__(self, n_rows: int, header: list[str] | None, numeric: np.ndarray) -> None:
        self.n_rows, self.header, self.numeric = n_rows, header, numeric
        self.names = [f"x{j}" for j in range(len(numeric))]
        if header:
            self.names = [name or f"unnamed{j}" for j, name in enumerate(header)]

    @abstractmethod
    def text(self, column: int) -> np.ndarray:
        """Return an (n,) object array of str."""

    @abstractmethod
    def numbers(self, columns: np.ndarray) -> np.ndarray:
        """Return these numeric columns as a finite (n, len(columns)) array of floats."""


class TypedColumns(Columns):
    """Columns that come with their types, as one array each."""

    def __init__(self, header: list[str] | None, arrays: Sequence[np.ndarray]) -> None:
        numeric = np.array([array.dtype.kind in "biuf" for array in arrays])
        super().__init__(len(arrays[0]), header, numeric)
        self.arrays = arrays

    def text(self, column: int) -> np.ndarray:
        return text_array(self.arrays[column])

    def numbers(self, columns: np.ndarray) -> np.ndarray:
        dtype = np.result_type(np.float32, *{self.arrays[j].dtype for j in columns})
        X = np.stack([self.arrays[j] for j in columns], axis=1, dtype=dtype)
        require_finite(X, names=[self.names[j] for j in columns])
        return X


def require_finite(
    X: np.ndarray, rows: np.ndarray | None = None, first_column: int = 0, names: Sequence[str] = ()
) -> None:
    """Refuse a gap or an infinity, naming its place. X may be a block: these `rows`, from `first_column`."""
    finite = np.isfinite(X)
    if not finite.all():
        i, j = np.unravel_index(finite.argmin(), X.shape)
        name = names[j] if names else f"x{first_column + j}"
        raise VfsError(
            f"data row {(i if rows is None else rows[i]) + 1}, column {name!r} holds {X[i, j]}, "
            "which is not a plain number. Correct it, or delete the row or column."
        )


def row_numbers(n: int) -> np.ndarray:
    """Return the ids of rows that have no names."""
    return np.array(list(map(str, range(n))), object)


def to_dataset(table: Columns, roles: Roles) -> Dataset:
    """Give each column its role, and read them."""
    if not table.n_rows:
        raise VfsError("it has a header but no rows. Export the table again.")
    free = _FreeColumns(table, roles.features)
    label, ids = free.take_named(roles.label, "--label"), free.take_named(roles.id, "--id")
    split = free.take([j for j in free.called("split") if not table.numeric[j]])
    if label is None:
        label = free.take(_named_labels(free))
    id_columns = _id_columns(free)
    if ids is None:
        ids = free.take(id_columns)
    left_out = [free.take([j]) for j in id_columns if j != ids]
    if label is None and len(classes := free.class_like()) == 1:
        label = free.take(classes)
    left_out += free.words()
    features = np.array([j for j in free.keys if table.numeric[j]], int)
    if not len(features):
        raise VfsError("it has no columns of numbers to use as features. Check its header and separator.")
    X = table.numbers(features)
    names = [table.names[j] for j in features]

    if label is not None and roles.label is None:
        log.info(f"Labels are taken from the column {table.names[label]!r} (--label chooses another).")
    if ids is not None and roles.id is None:
        log.info(f"Row names are taken from the column {table.names[ids]!r} (--id chooses another).")
    if left_out:
        log.warning(
            f"Left out, as text or ids: {listing([table.names[j] for j in left_out if j is not None])}."
        )
    if not roles.features and (rising := [names[j] for j in _serial_columns(X)]):
        log.warning(f"Kept as features, but they look like serial numbers (see --id): {listing(rising)}.")
    return Dataset(
        X,
        row_numbers(table.n_rows) if ids is None else table.text(ids),
        labels=None if label is None else checked_labels(table.text(label), table.names[label]),
        split=None if split is None else tidy_split(table.text(split)),
        names=names if table.header else None,
    )


def checked_labels(cells: np.ndarray, name: str) -> np.ndarray | None:
    """Return tidy labels, or None if all are missing."""
    try:
        labels = tidy_labels(cells)
    except VfsError as error:
        raise VfsError(
            f"in {name!r}: {error} If these are not labels, rename them or give --label."
        ) from error
    counts = Counter(labels)
    if n_missing := counts.pop("", 0):
        log.warning(f"{n_missing:,} of {len(labels):,} rows have no label in {name!r}.")
    lone = [label for label, count in counts.items() if count == 1]
    if 0 < 2 * len(lone) < len(counts):
        log.warning(f"Each of these labels is on one row only, so check its spelling: {listing(lone)}.")
    return labels if n_missing < len(labels) else None


class _FreeColumns:
    """The columns that have no role yet, with their names in a form that can be compared."""

    def __init__(self, table: Columns, features: Collection[str]) -> None:
        self.table = table
        self.keys = dict(enumerate(map(name_key, table.header or table.names)))
        known = set(map(name_key, features))
        self.features = {j for j, name in enumerate(table.names) if known and name_key(name) in known}

    def called(self, *keys: str) -> list[int]:
        return [j for j, key in self.keys.items() if key in keys and j not in self.features]

    def words(self) -> list[int]:
        return [j for j in self.keys if not self.table.numeric[j]]

    def class_like(self) -> list[int]:
        """Return the text columns that are mostly filled, and in which something repeats."""
        filled = {j: [cell for cell in self.table.text(j) if cell] for j in self.words()}
        return [j for j, cells in filled.items() if len(set(cells)) < len(cells) > self.table.n_rows / 2]

    def take(self, candidates: list[int]) -> int | None:
        if not candidates:
            return None
        del self.keys[candidates[0]]
        return candidates[0]

    def take_named(self, name: str | None, option: str) -> int | None:
        if name is None:
            return None
        names, key = self.table.names, name_key(name)
        found = [j for j in self.keys if names[j] == name] or [j for j in self.keys if self.keys[j] == key]
        if not found:
            free = [names[j] for j in self.keys]
            raise unknown(f"{option} column", name, free, f"The columns are {listing(free)}")
        if len(found) > 1:
            raise VfsError(f"{len(found)} columns are called {name!r}. Rename all but one.")
        return self.take(found)


def _named_labels(free: _FreeColumns) -> list[int]:
    table = free.table
    found = free.called(*LABEL_NAMES[:-1]) or [j for j in free.called("y") if not _is_coordinate(free, j)]
    if len(found) > 1:
        raise VfsError(
            f"each of {listing([table.names[j] for j in found])} could hold the labels. Choose with --label."
        )
    return found


def _is_coordinate(free: _FreeColumns, y: int) -> bool:
    """Beside an x, a y is a feature if it has fractions or if something else can be the labels."""
    if "x" not in free.keys.values() or not free.table.numeric[y]:
        return False
    return bool(free.class_like() or (free.table.numbers(np.array([y])) % 1).any())


def _id_columns(free: _FreeColumns) -> list[int]:
    """Return the columns that name rows, the likeliest first."""
    table = free.table

    def is_id(j: int) -> bool:
        if _ID_NAME.fullmatch(table.names[j]):
            return True
        suggestive = _MAYBE_ID_NAME.fullmatch(free.keys[j])
        if table.numeric[j] and not suggestive and j:
            return False
        cells = table.text(j)
        if not table.numeric[j]:
            return len(set(cells)) == len(cells) and all(cells)
        if not all(cell.isdecimal() for cell in cells):
            return False
        if suggestive:
            return len(set(cells)) == len(cells)
        return len(cells) >= _MIN_COUNTER_ROWS and bool((np.diff(cells.astype(float)) == 1).all())

    found = [j for j in free.keys if j not in free.features and is_id(j)]
    if len(found) < 2:
        return found
    return sorted(found, key=lambda j: (len(set(table.text(j))) < table.n_rows, free.keys[j] != "id"))


def _serial_columns(X: np.ndarray) -> np.ndarray:
    """Return the columns of whole numbers that rise all the way down."""
    columns = np.arange(X.shape[1] if len(X) >= _MIN_SERIAL_ROWS else 0)
    for rows in spans(len(X) - 1, 1 + len(X) // 100):
        above, below = X[rows, columns], X[rows.start + 1 : rows.stop + 1, columns]
        columns = columns[((below > above) & (below % 1 == 0)).all(axis=0)]
    return columns
