"""The columns of a Parquet file. A column of lists of one length, such as embeddings, is spread out."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vision_fs.errors import VfsError
from vision_fs.numerics.memory import require_memory
from vision_fs.storage.tables.columns import Columns, Roles, TypedColumns
from vision_fs.storage.tables.delimited import Rows
from vision_fs.storage.tables.formats import parsing
from vision_fs.storage.tables.grid import make_grid
from vision_fs.storage.tables.header import text_columns
from vision_fs.storage.tables.labels import text_array

_BYTES_PER_VALUE = 24  # As decoded, as a column of NumPy's, and in the matrix.


def parquet_columns(path: Path, roles: Roles, transpose: bool) -> Columns:
    """Read the whole file."""
    with parsing("Parquet"), path.open("rb") as source:
        file = pq.ParquetFile(source)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        n_values = sum(group.column(j).num_values for group in groups for j in range(group.num_columns))
        require_memory(_BYTES_PER_VALUE * n_values, f"reading {n_values:,} values", "Save it as .npy or .h5")
        table = file.read()
    if not table.num_rows or not table.num_columns:
        raise VfsError("it has no rows. Export the table again.")
    named = [
        pair for column in zip(table.column_names, table.columns, strict=True) for pair in _spread(*column)
    ]
    if not transpose:
        return TypedColumns([name for name, _ in named], [array for _, array in named])
    # The features' names come first, wherever they were stored. pandas puts its index last.
    named.sort(key=lambda pair: pair[1].dtype != object)
    rows = ([name, *text_array(array)] for name, array in named)
    return text_columns(make_grid([Rows.of(rows)]), roles, transpose=False)


def _spread(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, np.ndarray]]:
    kind = column.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        lengths = pc.list_value_length(column).to_numpy()
        if (lengths == lengths[0]).all():
            values = _array(pc.list_flatten(column)).reshape(len(column), -1)
            yield from ((f"{name}[{j}]", values[:, j]) for j in range(values.shape[1]))
            return
        raise VfsError(f"the lists in column {name!r} differ in length. Pad them, or delete the column.")
    yield name, _array(column)


def _array(column: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type) or (pa.types.is_boolean(column.type) and column.null_count):
        column = column.cast(pa.float64())
    return column.to_numpy()
