"""From a grid of cell histograms to normalised descriptors."""

from collections.abc import Iterator

import numpy as np

from vision_fs.descriptors.base import TILE, Tile
from vision_fs.numerics import simd
from vision_fs.numerics.jit import kernel
from vision_fs.numerics.matrices import spans

f32 = np.float32

RAW, LOWE, ROOT = range(3)
CLIP = f32(0.2)  # Lowe's bound on one value, which limits the say of one strong edge.
FLAT = f32(1e-4)  # Below this length a patch holds only rounding error, which must not be scaled up.


def patch_tiles(
    grid: np.ndarray, stride: int, reach: int, weights: np.ndarray, xs: np.ndarray, ys: np.ndarray, norm: int
) -> Iterator[Tile]:
    """Yield a descriptor for each centre in `ys` × `xs`, row by row. `norm` is RAW, LOWE or ROOT.

    Patches start `stride` nodes apart on the (rows, columns, values) grid. Each holds the nodes that are
    `reach` apart, times the square array `weights`: top row first, a node's values together.
    """
    centres = np.empty((len(ys), len(xs), 2), f32)
    centres[..., 0], centres[..., 1] = xs, ys[:, None]
    positions = centres.reshape(-1, 2)
    lanes = (f32(0),) * grid.shape[2]
    for span in spans(len(positions), TILE):
        rows = _gather(grid, lanes, stride, reach, weights, len(xs), span.start, span.stop, norm)
        yield Tile(rows, positions[span])


@kernel
def _gather(
    grid: np.ndarray,
    lanes: tuple,
    stride: int,
    reach: int,
    weights: np.ndarray,
    across: int,
    start: int,
    stop: int,
    norm: int,
) -> np.ndarray:
    node, side, columns = simd.from_tuple(lanes), len(weights), grid.shape[1]
    rows = np.empty((stop - start, weights.size * len(lanes)), f32)
    y, x = divmod(start, across)
    written = 0
    for _ in range(len(rows)):
        for i in range(side):
            for j in range(side):
                at = ((y * stride + i * reach) * columns + x * stride + j * reach) * len(lanes)
                simd.store(rows, written, simd.load_like(grid, at, node) * weights[i, j])
                written += len(lanes)
        y, x = (y + 1, 0) if x + 1 == across else (y, x + 1)
    if norm != RAW:
        _normalise(rows, norm == ROOT)
    return rows


@kernel
def _normalise(rows: np.ndarray, root: bool) -> None:
    """Scale each row, in place, to unit length, clip it, and scale it again. Flat rows become zero.

    With `root`, the second scaling is to unit sum, followed by a square root (RootSIFT).
    """
    for t in range(len(rows)):
        row, energy, total = rows[t], f32(0), f32(0)
        for j in range(len(row)):
            energy += row[j] * row[j]
        bound = CLIP * np.sqrt(energy)
        for j in range(len(row)):
            value = row[j] if row[j] < bound else bound
            row[j] = value if root else value * value
            total += row[j]
        scale = f32(1) / total if energy > FLAT * FLAT else f32(0)
        for j in range(len(row)):
            row[j] = np.sqrt(abs(row[j]) * scale)
