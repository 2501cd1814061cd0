"""Rows of vectors and what is known of them, whichever kind of file they came from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vision_fs.numerics.matrices import Matrix, take_rows

if TYPE_CHECKING:
    from vision_fs.fisher.encoder import Encoder

_ROW_FACTS = ("ids", "labels", "split", "queries", "chosen_with")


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

    def held_out_rows(self) -> np.ndarray:
        """Return the indices of the validation and test rows."""
        return np.flatnonzero(self.split is not None and np.isin(self.split, ("val", "test")))

    def examples(self, rows: np.ndarray, labelled: bool) -> tuple[Matrix, np.ndarray | None]:
        """Return X and no labels for these sorted rows; with `labelled`, X and y of any that have a label."""
        y = None
        if labelled and self.labels is not None and (known := self.labels[rows] != "").any():
            rows, y = rows[known], self.labels[rows[known]]
        return self.X if len(rows) == len(self.ids) else take_rows(self.X, rows), y

    def part(self, rows: np.ndarray, X: Matrix | None = None) -> Dataset:
        """Return these rows with all that is known of them, and with a new X if one is given."""
        facts: dict[str, Any] = {name: getattr(self, name) for name in _ROW_FACTS}
        facts = {name: known[rows] for name, known in facts.items() if known is not None}
        return replace(self, X=take_rows(self.X, rows) if X is None else X, **facts)

    def column_names(self, columns: Iterable[int]) -> list[str]:
        """Return the names of these columns, which are x0, x1... if they were given none."""
        return [self.names[j] if self.names else f"x{j}" for j in columns]
