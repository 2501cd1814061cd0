"""Dense SIFT (Lowe 2004) with RootSIFT (Arandjelović and Zisserman 2012), at several scales.

For a cell size c the image is blurred by c / 6. A descriptor is 4 × 4 cells, c apart, of 8 orientations,
each cell a triangular window of half-width c. As in VLFeat's fast mode, whose grid and layout we share,
the Gaussian window over the patch is replaced by its mean over each cell.

Cells fall only on multiples of g = gcd(step, c), and a triangle of half-width c is a sum of triangles of
half-width g at those points. So the pixels are read once, into a grid g apart, and the rest of the
filter runs on that grid.
"""

import math
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from vision_fs.descriptors.base import Descriptor, Tile
from vision_fs.descriptors.orientations import orientation_histograms
from vision_fs.descriptors.patches import ROOT, patch_tiles
from vision_fs.numerics import simd
from vision_fs.numerics.jit import kernel

SIDE, BINS = 4, 8
CELL_PER_BLUR = 6
WINDOW_CELLS = 2.0  # The deviation of the Gaussian window, in cells.


class DenseSift(Descriptor):
    """RootSIFT on a regular grid, at several scales."""

    width = SIDE * SIDE * BINS

    def tiles(self, image: np.ndarray) -> Iterator[Tile]:
        for cell in self.cells:
            yield from sift_tiles(cv2.GaussianBlur(image, (0, 0), cell / CELL_PER_BLUR), self.step, cell)


def sift_tiles(image: np.ndarray, step: int, cell: int, norm: int = ROOT) -> Iterator[Tile]:
    """Yield the descriptors of one scale, of the image as it is given."""
    extent = (SIDE - 1) * cell
    ys, xs = ((np.arange(0, side - extent, step) + (extent + 1) / 2) / side for side in image.shape)
    if not (len(ys) and len(xs)):
        return
    spacing = math.gcd(step, cell)
    stride, reach = step // spacing, cell // spacing
    rows, columns = ((len(centres) - 1) * stride + (SIDE + 1) * reach - 1 for centres in (ys, xs))
    # An even number of columns makes each row of the grid whole vectors.
    grid = orientation_histograms(image, (rows, columns + columns % 2), spacing - cell, spacing, BINS, True)
    if reach > 1:
        _widen(grid, reach)
    yield from patch_tiles(grid, stride, reach, _window(cell), xs, ys, norm)


@cache
def _window(cell: int) -> np.ndarray:
    """Return the (4, 4) means of the Gaussian window over the cells."""
    offsets = (np.arange(SIDE)[:, None] - (SIDE - 1) / 2) * cell + np.arange(1 - cell, cell)
    means = np.exp(-0.5 * (offsets / (WINDOW_CELLS * cell)) ** 2).mean(axis=1)
    return np.outer(means, means).astype(np.float32)


@kernel
def _widen(grid: np.ndarray, reach: int) -> None:
    """Filter the grid in place by a triangle of half-width `reach`; the result starts at its corner."""
    taps = (1 - np.abs(np.arange(1 - reach, reach)) / reach).astype(np.float32)
    length = grid.shape[1] * BINS
    line = np.zeros(length + len(taps) * BINS, np.float32)
    for row in range(len(grid) - len(taps) + 1):
        _filter(grid, row * length, length, taps, line, 0, length)
        _filter(line, 0, BINS, taps, grid, row * length, length)


@kernel
def _filter(
    source: np.ndarray, start: int, gap: int, taps: np.ndarray, target: np.ndarray, at: int, length: int
) -> None:
    for x in range(0, length, simd.LANES):
        total = simd.load(source, start + x) * taps[0]
        for tap in range(1, len(taps)):
            total = total + simd.load(source, start + x + tap * gap) * taps[np.uint64(tap)]
        simd.store(target, at + x, total)
