"""The loop of every forward selection that takes one column a step."""

from collections.abc import Callable

import numpy as np


def pick_greedily(
    first: np.ndarray, following: Callable[[list[int]], np.ndarray], k: int
) -> tuple[np.ndarray, list[int]]:
    """Return (scores, picks) after k steps, each of which takes the best column left, the lowest if tied.

    `first` is the (d,) criterion before any pick. `following` is called once after each pick but the last,
    with all the picks so far, and gives the criterion for the next. A pick's score is the value that won it
    its place, and any other column's is its value at the last step.
    """
    scores, left = first.astype(np.float64), np.ones(len(first), bool)
    picks: list[int] = []
    for _ in range(k):
        if picks:
            np.copyto(scores, following(picks), where=left)
        picks.append(int(np.where(left, scores, -np.inf).argmax()))
        left[picks[-1]] = False
    return scores, picks
