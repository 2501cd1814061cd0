"""Pictures and folders of them for tests."""

import io

import numpy as np
from PIL import Image

TINY = ("--gaussians", 4, "--pca", 8, "--step", 8, "--cells", 6, "--min-side", 32)
"""Options of an encoder that takes no time to learn."""


def picture(seed=0, shape=(48, 64), colour=False):
    """Return smooth uint8 blobs that reach from black to white."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3) if colour else (6, 8), np.uint8)
    pixels = np.array(Image.fromarray(coarse).resize(shape[::-1], Image.Resampling.BICUBIC))
    pixels[0, 0], pixels[-1, -1] = 0, 255
    return pixels


def file_bytes(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def put(path, contents=b""):
    """Write bytes, or an array as a PNG, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else file_bytes(contents))
    return path


def fill(folder, count=32, first_seed=0):
    """Write `count` different pictures, in turn to the classes a and b."""
    for i in range(count):
        put(folder / "ab"[i % 2] / f"{i:03}.png", picture(first_seed + i))
    return folder
