"""Sparse text in the format of SVMlight and LIBSVM: `label index:value index:value ...`."""

import re
from pathlib import Path

from vision_fs.errors import VfsError
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.tables.arrays import checked_sparse
from vision_fs.storage.tables.columns import Roles, checked_labels, row_numbers
from vision_fs.storage.tables.formats import open_plain, parsing, require_text_size, text_size
from vision_fs.storage.tables.labels import text_array

_FIRST_ROW = re.compile(
    rb"(#.*\n|[-+.\d]*\s*\n)*+[-+.\de]+(\s+qid:\d+)?([ \t]+\d+:[-+.\deE]+)+[ \t]*([\r\n#]|\d*:?\Z)"
)


def looks_like_svmlight(path: Path) -> bool:
    """Tell these files by their first row, since they are often called .txt or have no suffix."""
    with parsing("a text table"), open_plain(path, "rb") as file:
        return bool(_FIRST_ROW.match(file.read(4096)))


def read_svmlight(path: Path, roles: Roles, transpose: bool) -> Dataset:
    """Read the file. Columns are named by the indices written in it, whether they count from 0 or 1."""
    from sklearn.datasets import load_svmlight_file

    if roles.label or roles.id or transpose:
        raise VfsError(
            "each svmlight line is a label and its features. Leave out --label, --id and --transpose."
        )
    with parsing("svmlight"), open_plain(path, "rb") as file:
        require_text_size(text_size(path))
        X, y = load_svmlight_file(file, zero_based=True)
    if not X.nnz:
        raise VfsError("it holds no values. Export the table again.")
    first = min(int(X.indices.min()), 1)
    X = checked_sparse(X, X.dtype)
    names = list(map(str, range(first, X.shape[1])))
    return Dataset(X[:, first:], row_numbers(len(y)), checked_labels(text_array(y), "label"), names=names)
