"""Which rows a method is fitted on, and which it is scored on."""

from typing import NamedTuple

import numpy as np

FOLDS = 5
ENOUGH_SCORED = 4000  # One fold of this size measures accuracy to within a point, so the others are skipped.


class Fold(NamedTuple):
    """Sorted row indices."""

    fitted: np.ndarray
    scored: np.ndarray


def given_fold(split: np.ndarray | None) -> Fold | None:
    """Return the training rows against the test rows, or the validation rows if there is no test part."""
    if split is None:
        return None
    train, test, val = (np.flatnonzero(split == part) for part in ("train", "test", "val"))
    return Fold(train, test if len(test) else val) if len(train) and len(test) + len(val) else None


def deal(y: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return each row's fold, from 0, sharing out each class of y evenly and at random."""
    places = np.empty(len(y), np.intp)
    places[np.lexsort((np.random.default_rng(seed).random(len(y)), y))] = np.arange(len(y)) % count
    return places


def stratified_folds(rows: np.ndarray, y: np.ndarray, seed: int, count: int = FOLDS) -> list[Fold]:
    """Deal `rows`, whose class numbers are y, into folds that share each class evenly."""
    places = deal(y, count, seed)
    folds = [Fold(rows[places != place], rows[places == place]) for place in range(min(count, len(rows)))]
    return folds[:1] if len(folds[0].scored) >= ENOUGH_SCORED else folds


def group_halves(rows: np.ndarray, groups: np.ndarray, seed: int) -> list[Fold]:
    """Cut `rows` in two so that no group, numbered from 0, is on both sides. Each half is scored once."""
    sizes = np.bincount(groups)
    by_size = np.lexsort((np.random.default_rng(seed).random(len(sizes)), sizes))
    is_first = np.isin(groups, by_size[::2])
    return [Fold(rows[is_first], rows[~is_first]), Fold(rows[~is_first], rows[is_first])]
