"""Tables as people have them, read into a Dataset.

Text and spreadsheets go from rows (`delimited`, `spreadsheet`) through a grid of cells (`grid`) and its
header (`header`) to columns with roles (`columns`). `parquet` joins at that last step. The other formats
say themselves which array is which. Arrow, SciPy and the Excel libraries are imported only when needed.
"""

from collections.abc import Collection
from pathlib import Path

from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables.arrays import from_variables, npz_variables, read_npy
from vision_fs.storage.tables.columns import Columns, Roles, to_dataset
from vision_fs.storage.tables.formats import naming_file, table_format
from vision_fs.storage.tables.scientific import hdf5_variables, mat_variables
from vision_fs.storage.tables.svmlight import looks_like_svmlight, read_svmlight
from vision_fs.storage.tables.writing import write_csv, write_table

__all__ = ["read_cells", "read_table", "write_csv", "write_table"]


def read_table(
    path: Path,
    label: str | None = None,
    id: str | None = None,
    transpose: bool = False,
    features: Collection[str] = (),
) -> Dataset:
    """Read a table in the format of its suffix.

    Args:
        label, id: the columns of class labels and row names. They are looked for if not given.
        transpose: the file has a feature in each row.
        features: names of columns that are known to be features, whatever they look like.
    """
    path, roles = Path(path), Roles(label, id, features)
    with naming_file(path):
        kind = table_format(path)
        if kind == "svmlight" or (kind == "text" and looks_like_svmlight(path)):
            return read_svmlight(path, roles, transpose)
        if kind in ("text", "xlsx", "parquet"):
            return to_dataset(_columns(path, kind, roles, transpose), roles)
        if kind == "npy":
            return read_npy(path, roles, transpose)
        opener = {"npz": npz_variables, "mat": mat_variables, "hdf5": hdf5_variables}[kind]
        with opener(path) as variables:
            return from_variables(variables, roles, transpose)


def _columns(path: Path, kind: str, roles: Roles, transpose: bool) -> Columns:
    if kind == "parquet":
        from vision_fs.storage.tables.parquet import parquet_columns

        return parquet_columns(path, roles, transpose)
    from vision_fs.storage.tables.grid import read_grid
    from vision_fs.storage.tables.header import text_columns

    return text_columns(read_grid(path), roles, transpose)


def read_cells(path: Path) -> list[list[str]]:
    """Return a small table of text as rows of equal length, trimmed, without any title or empty rows."""
    from vision_fs.storage.tables.grid import read_grid

    with naming_file(Path(path)):
        grid = read_grid(Path(path))
        return grid.text(grid.at).tolist()
