"""The spatial pyramid (Lazebnik, Schmid and Ponce 2006).

The boundaries of all the levels cut the image into cells. A descriptor is added to its one cell, and each
region is then a sum of cells, so a pyramid costs almost nothing more than the whole image.
"""

from fractions import Fraction

import numpy as np


class Pyramid:
    """Levels of (rows, columns). Regions go level by level, then row by row."""

    def __init__(self, levels: tuple[tuple[int, int], ...]) -> None:
        tops, lefts = (
            sorted({Fraction(i, parts) for parts in sides for i in range(parts)})
            for sides in zip(*levels, strict=True)
        )
        self._tops, self._lefts = (np.array(starts[1:], np.float32) for starts in (tops, lefts))
        self.cell_count = len(tops) * len(lefts)
        regions = [(m, n, i, j) for m, n in levels for i in range(m) for j in range(n)]
        self.boxes = np.array([(j / n, i / m, 1 / n, 1 / m) for m, n, i, j in regions])
        """(regions, 4): left, top, width and height, as shares of the image."""
        self.names = ["whole" if m * n == 1 else f"{m}x{n}r{i + 1}c{j + 1}" for m, n, i, j in regions]
        self._members = np.array(
            [[(int(y * m), int(x * n)) == (i, j) for y in tops for x in lefts] for m, n, i, j in regions],
            np.float32,
        )

    def cells(self, positions: np.ndarray) -> np.ndarray | None:
        """Return the int64 cell of each (x, y), or None if there is only one cell."""
        if self.cell_count == 1:
            return None
        rows = self._tops.searchsorted(positions[:, 1], side="right")
        return rows * (len(self._lefts) + 1) + self._lefts.searchsorted(positions[:, 0], side="right")

    def pool(self, by_cell: np.ndarray) -> np.ndarray:
        """Turn (cells, ...) sums into (regions, ...) sums."""
        return by_cell if self._members.size == 1 else np.tensordot(self._members, by_cell, axes=1)
