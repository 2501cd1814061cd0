"""Resizing, one axis at a time.

Each output pixel is a weighted mean of a run of input pixels. In a reduction the weights are the
overlaps of the pixels' areas; in an enlargement they interpolate linearly between the two nearest centres.
The mean is taken as x₀ + Σ wₜ (xₜ − x₀), so that rounding never gives a flat region a gradient.

Pillow's box filter takes or leaves whole pixels, which aliases, and OpenCV's area filter runs on a thread
pool that `--threads` does not govern. The cost here is about one multiply-add for each input pixel.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from vision_fs.numerics.jit import kernel

_ROWS_AT_ONCE = 16  # So that each transposed write fills a whole cache line.


def fitted_shape(shape: tuple[int, int], max_side: int, min_side: int) -> tuple[int, int]:
    """Scale (height, width) so that the longer side lies between min_side and max_side."""
    scale = min(max(max(shape), min_side), max_side) / max(shape)
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)


def resize(strips: Iterable[np.ndarray], width: int, shape: tuple[int, int]) -> np.ndarray:
    """Return the (channels, *shape) float32 planes of a picture that is `width` pixels wide.

    It comes as strips from left to right, each (height, columns[, channels]), uint8 or float32.
    """
    columns = [_resize_and_transpose(strip, shape[0]) for strip in strips]
    whole = columns[0] if len(columns) == 1 else np.concatenate(columns)
    return _resize_and_transpose(whole.reshape(width, -1), shape[1]).reshape(-1, *shape)


def _resize_and_transpose(pixels: np.ndarray, size: int) -> np.ndarray:
    rows = pixels.reshape(len(pixels), -1)
    out = np.empty((rows.shape[1], size), np.float32)
    _mix_rows(rows, *_weights(len(rows), size), out)
    return out


@lru_cache(maxsize=64)
def _weights(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each output pixel's first input pixel, (new,), and the weights from there on, (new, taps)."""
    # Averaging over a window one input pixel wide is linear interpolation.
    span = max(old / new, 1.0)
    starts = np.clip((np.arange(new) + 0.5) * old / new - span / 2, 0, old - span)
    first = starts.astype(np.int64)
    edges = first[:, None] + np.arange(int(span) + 3)
    overlaps = np.diff(np.clip(edges, starts[:, None], np.minimum(starts + span, old)[:, None]))
    return first, (overlaps / span).astype(np.float32)


@kernel
def _mix_rows(rows: np.ndarray, first: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    length, size = out.shape
    means = np.empty((min(_ROWS_AT_ONCE, size), length), np.float32)
    for start in range(0, size, _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, size - start)
        for i in range(count):
            mean, base = means[i], rows[first[start + i]]
            for j in range(length):
                mean[j] = base[j]
            for tap in range(1, weights.shape[1]):
                weight = weights[start + i, tap]
                if weight > 0:
                    row = rows[first[start + i] + tap]
                    for j in range(length):
                        mean[j] += weight * (np.float32(row[j]) - np.float32(base[j]))
        for j in range(length):
            for i in range(count):
                out[j, np.uint64(start + i)] = means[i, j]
