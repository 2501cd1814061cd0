"""Local colour statistics, after Clinchant, Csurka, Perronnin and Renders (2007).

A descriptor is 4 × 4 cells, each with the mean and the standard deviation of three channels. We use
opponent channels (lightness, red-green, yellow-blue), and take signed square roots so that faint colours
count beside vivid ones. Cells are squares, and patches are one cell apart whatever the step.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from vision_fs.descriptors.base import Descriptor, Tile
from vision_fs.descriptors.patches import RAW, patch_tiles

SIDE = 4
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)
_PATCH = np.ones((SIDE, SIDE), np.float32)
NOISE = 1e-6  # Smaller values are rounding error, which the roots would magnify.


class Colour(Descriptor):
    """Mean and deviation of colour in 4 × 4 cells, one cell apart, at several scales."""

    width = SIDE * SIDE * 6
    in_colour = True

    def tiles(self, image: np.ndarray) -> Iterator[Tile]:
        opponents = cv2.transform(image, _OPPONENTS)
        squares = opponents * opponents
        for cell in self.cells:
            rows, columns = image.shape[0] // cell, image.shape[1] // cell
            if min(rows, columns) < SIDE:
                continue
            mean, power = (
                cv2.resize(
                    part[: rows * cell, : columns * cell], (columns, rows), interpolation=cv2.INTER_AREA
                )
                for part in (opponents, squares)
            )
            grid = np.dstack([mean, np.sqrt(np.maximum(power - mean * mean - NOISE, 0))])
            grid = np.copysign(np.sqrt(np.maximum(np.abs(grid) - NOISE, 0)), grid)
            ys, xs = (
                (np.arange(side // cell - SIDE + 1) + SIDE / 2) * cell / side for side in image.shape[:2]
            )
            yield from patch_tiles(grid, 1, 1, _PATCH, xs, ys, RAW)
