"""Histograms of oriented gradients (Dalal and Triggs 2005), each block as a local descriptor.

Cells of 9 unsigned orientations tile the image. A block is 2 × 2 cells, normalised as in SIFT, and blocks
are one cell apart whatever the step: a 64 × 128 window with 8-pixel cells gives 105 blocks, 3,780 values.
Votes are interpolated in angle and in space. There is no Gaussian window over the block.
"""

from collections.abc import Iterator

import numpy as np

from vision_fs.descriptors.base import Descriptor, Tile
from vision_fs.descriptors.orientations import orientation_histograms
from vision_fs.descriptors.patches import LOWE, patch_tiles

BINS = 9
_BLOCK = np.ones((2, 2), np.float32)


class Hog(Descriptor):
    """HOG blocks of 2 × 2 cells, one cell apart, at several scales."""

    width = _BLOCK.size * BINS

    def tiles(self, image: np.ndarray) -> Iterator[Tile]:
        for cell in self.cells:
            shape = image.shape[0] // cell, image.shape[1] // cell
            grid = orientation_histograms(image, shape, (cell - 1) / 2, cell, BINS, False)
            ys, xs = (np.arange(1, side // cell) * cell / side for side in image.shape)
            yield from patch_tiles(grid, 1, 1, _BLOCK, xs, ys, LOWE)
