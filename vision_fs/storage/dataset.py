"""Rows of vectors and what is known of them, whichever kind of file they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from vision_fs.fisher.encoder import Encoder
    from vision_fs.numerics.matrices import Matrix


@dataclass(frozen=True, eq=False)
class Dataset:
    """An (n, d) matrix. `ids`, `labels` and `split` are (n,) object arrays of str."""

    X: Matrix
    ids: np.ndarray
    labels: np.ndarray | None = None
    """The class of each row, or "" where it is not known."""
    split: np.ndarray | None = None
    """"train", "val" or "test" for each row, or "" for a row in no part."""
    queries: np.ndarray | None = None
    """(n,) bool: the rows to use as queries in retrieval."""
    names: Sequence[str] | None = None
    """The name of each column."""
    encoder: Encoder | None = None
    """What made the vectors from images."""
    columns: np.ndarray | None = None
    """After `vfs select -o`: which of the original columns these are."""
    chosen_with: np.ndarray | None = None
    """(n,) bool: the rows whose labels helped to choose the columns, and so must never be scored."""
    root: Path | None = None
    """The folder that the ids of images are relative to."""

    def training_rows(self, labelled: bool = False) -> np.ndarray:
        """Return the indices of the rows that may be fitted on; with `labelled`, only those with a label."""
        usable = np.ones(len(self.ids), bool) if self.split is None else self.split == "train"
        if labelled:
            usable &= self.labels is not None and self.labels != ""
        return np.flatnonzero(usable)
