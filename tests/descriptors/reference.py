"""Literal transcriptions of the descriptors' formulas."""

import numpy as np


def orientation_planes(image, bins, period):
    dy, dx = np.gradient(image.astype(np.float64))
    place = np.arctan2(dy, dx) % period / period * bins
    distance = np.abs(place[..., None] - np.arange(bins))
    return np.hypot(dx, dy)[..., None] * np.maximum(1 - np.minimum(distance, bins - distance), 0)


def cell_histogram(planes, y, x, cell):
    """Sum under a triangular window at (y, x); border pixels continue outside the image."""
    ys, xs = (np.arange(int(centre) - cell, int(centre) + cell + 2) for centre in (y, x))
    window = np.outer(np.maximum(1 - abs(ys - y) / cell, 0), np.maximum(1 - abs(xs - x) / cell, 0))
    pixels = planes[np.ix_(ys.clip(0, planes.shape[0] - 1), xs.clip(0, planes.shape[1] - 1))]
    return np.tensordot(window, pixels, 2)


def lowe_normalise(values):
    values = np.minimum(values / np.linalg.norm(values), 0.2)
    return values / np.linalg.norm(values)


def dense_sift(image, step, cell):
    planes = orientation_planes(image, 8, 2 * np.pi)
    window = [
        np.mean([np.exp(-0.5 * ((x - (i - 1.5) * cell) / (2 * cell)) ** 2) for x in range(1 - cell, cell)])
        for i in range(4)
    ]
    patches = [
        [
            window[i] * window[j] * cell_histogram(planes, y + i * cell, x + j * cell, cell)
            for i, j in np.ndindex(4, 4)
        ]
        for y in range(0, image.shape[0] - 3 * cell, step)
        for x in range(0, image.shape[1] - 3 * cell, step)
    ]
    return np.array([lowe_normalise(np.ravel(patch)) for patch in patches])


def hog(image, cell):
    planes = orientation_planes(image, 9, np.pi)
    rows, columns = image.shape[0] // cell, image.shape[1] // cell
    centres = (np.arange(max(rows, columns)) + 0.5) * cell - 0.5
    cells = np.array(
        [[cell_histogram(planes, y, x, cell) for x in centres[:columns]] for y in centres[:rows]]
    )
    return np.array(
        [lowe_normalise(cells[i : i + 2, j : j + 2].ravel()) for i, j in np.ndindex(rows - 1, columns - 1)]
    )
