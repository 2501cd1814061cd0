"""Histograms of gradient orientation on a grid: the cells of both dense SIFT and HOG.

Each pixel's gradient magnitude is shared linearly between the two nearest orientations, and bilinearly
between the four nearest grid nodes. Gradients are centred differences, one-sided at the border, and
the gradients of border pixels continue outside the image. One pass over the pixels.
"""

import numpy as np

from vision_fs.numerics import simd
from vision_fs.numerics.jit import kernel

f32 = np.float32

# Least-squares fit of arctan(r) / 2π on 0..1 by r, r³, r⁵, r⁷. Its error is under 0.012 degrees.
_A1, _A3, _A5, _A7 = map(f32, (0.15904603, -0.05129199, 0.02371534, -0.00650085))
_TINY = f32(1e-30)  # Keeps 0 / 0 out of flat areas.


def orientation_histograms(
    image: np.ndarray, shape: tuple[int, int], origin: float, spacing: int, bins: int, signed: bool
) -> np.ndarray:
    """Return (*shape, bins) float32 for the nodes at `origin + spacing * i` pixels along each axis.

    Bin b is centred on b / bins of a full turn if `signed`, and otherwise of a half turn.
    """
    # One node more on every side takes the shares that fall off the grid.
    nodes = np.zeros((shape[0] + 2, shape[1], bins), f32)
    first = int(np.ceil(origin - spacing))
    shares = ((np.arange(spacing) + first - origin + spacing) / spacing).astype(f32)
    _vote(image, first, shares, tuple(np.arange(bins, dtype=f32)), signed, nodes)
    return nodes[1:-1]


@kernel
def _vote(
    image: np.ndarray, first: int, shares: np.ndarray, bins: tuple, signed: bool, nodes: np.ndarray
) -> None:
    """Add every pixel to `nodes`. The j-th pixel between two nodes gives `shares[j]` to the later one."""
    height, width = image.shape
    spacing, columns, n_bins = len(shares), nodes.shape[1], len(bins)
    centres = simd.from_tuple(bins)
    length = (columns + 1) * spacing
    magnitudes = np.empty(max(length, width - first), f32)
    angles = np.empty_like(magnitudes)
    for row in range((len(nodes) - 1) * spacing):
        y = min(max(first + row, 0), height - 1)
        _gradients(image, y, f32(n_bins), signed, magnitudes[-first:], angles[-first:])
        for x in range(-first):
            magnitudes[x], angles[x] = magnitudes[-first], angles[-first]
        for x in range(width - first, length):
            magnitudes[x], angles[x] = magnitudes[x - 1], angles[x - 1]

        down = shares[row % spacing]
        above = row // spacing * columns * n_bins
        below = above + columns * n_bins
        carried = simd.filled(centres, 0)
        for column in range(columns + 1):
            whole = right = simd.filled(centres, 0)
            for j in range(spacing):
                pixel = np.uint64(column * spacing + j)
                offset = centres - angles[pixel]
                distance = max(offset, f32(0) - offset)
                # The second term is the way round the circle.
                vote = max(max(f32(1) - distance, distance - f32(n_bins - 1)), f32(0)) * magnitudes[pixel]
                whole = whole + vote
                right = right + vote * shares[np.uint64(j)]
            if column:
                node, at = carried + (whole - right), (column - 1) * n_bins
                simd.store(
                    nodes, above + at, simd.load_like(nodes, above + at, node) + node * (f32(1) - down)
                )
                simd.store(nodes, below + at, simd.load_like(nodes, below + at, node) + node * down)
            carried = right


@kernel
def _gradients(
    image: np.ndarray, y: int, n_bins: f32, signed: bool, magnitudes: np.ndarray, angles: np.ndarray
) -> None:
    """Write the gradients of row y: magnitudes, and angles measured in bins."""
    height, width = image.shape
    up, down = max(y - 1, 0), min(y + 1, height - 1)
    line, upper, lower, per_row = image[y], image[up], image[down], f32(1 / max(down - up, 1))
    # `angles` holds the horizontal differences until each is replaced.
    inner, ahead = angles[1:], line[2:]
    for x in range(width - 2):
        inner[x] = (ahead[x] - line[x]) * f32(0.5)
    angles[0] = line[min(1, width - 1)] - line[0]
    angles[width - 1] = line[width - 1] - line[max(width - 2, 0)]
    for x in range(width):
        dx, dy = angles[x], (lower[x] - upper[x]) * per_row
        steep = abs(dy) > abs(dx)
        r = (abs(dx) if steep else abs(dy)) / ((abs(dy) if steep else abs(dx)) + _TINY)
        turn = r * (_A1 + r * r * (_A3 + r * r * (_A5 + r * r * _A7)))
        turn = f32(0.25) - turn if steep else turn
        turn = f32(0.5) - turn if dx < 0 else turn
        turn = f32(1) - turn if dy < 0 else turn
        turn = turn if signed else (turn - f32(0.5) if dy < 0 else turn) * f32(2)
        magnitudes[x], angles[x] = np.sqrt(dx * dx + dy * dy), turn * n_bins
