"""The one way from an image file or array to pixels: upright, on white, resized, from 0 to 1.

Pillow decodes, and a large JPEG is decoded at a fraction of its size. Conversion and resizing go strip by
strip, so the decoded picture is the only large thing in memory. Of an animation, the first frame counts.
"""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from vision_fs.errors import VfsError
from vision_fs.images.resize import fitted_shape, resize
from vision_fs.numerics.matrices import spans

ImageSource: TypeAlias = str | os.PathLike | bytes | np.ndarray | Image.Image

MAX_PIXELS = 250_000_000
LARGE_PIXELS = 50_000_000  # Larger pictures are decoded one at a time, however many threads there are.
STRIP_PIXELS = 4_000_000
DRAFT_MARGIN = 1.5  # A JPEG is decoded at least this much larger than wanted, which keeps it sharp.
WHITE_LEVELS = (1, 255, 1023, 4095, 65535)
DIMMEST_SHARE = 1 / 16  # A picture that reaches less of its white level is stretched instead.

# Pillow has further readers, some of which start other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "TGA")
# For each EXIF orientation: whether to swap the axes, then the steps along rows and columns.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_one_large_picture = threading.Lock()

# Pillow's own limit is below today's cameras, and it can be set only for the whole process.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class UnreadableImage(VfsError):
    """An image that cannot be used. `reason` says why, without naming it."""

    def __init__(self, reason: str, name: str = "the image") -> None:
        super().__init__(reason, name)
        self.reason, self.name = reason, name

    def __str__(self) -> str:
        return f"Cannot read {self.name}: {self.reason}. Replace it or leave it out."


def load_image(source: ImageSource, max_side: int, min_side: int, colour: bool = False) -> np.ndarray:
    """Return C-ordered float32 pixels from 0 to 1: (h, w), or (h, w, 3) RGB with `colour`.

    The longer side is reduced to `max_side` or enlarged to `min_side`. An array is (h, w) or (h, w, 1 to 4).
    """
    name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "the image"
    try:
        if isinstance(source, str | os.PathLike | bytes):
            # Given a path, Pillow maps some files into memory, and then turns them wrongly.
            with io.BytesIO(source) if isinstance(source, bytes) else Path(name).open("rb") as file:
                return _pixels(_open(file), max_side, min_side, colour, draft=True)
        image = source if isinstance(source, Image.Image) else _from_array(np.asarray(source))
        return _pixels(image, max_side, min_side, colour, draft=False)
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # Decoders raise errors of many kinds on a damaged file.
        raise UnreadableImage(_reason(error), name) from error


def _reason(error: Exception) -> str:
    if isinstance(error, UnreadableImage):
        return error.reason
    if isinstance(error, Image.DecompressionBombError):
        return f"it has over {MAX_PIXELS:,} pixels"
    text = getattr(error, "strerror", None) or str(error) or "it is damaged"
    return " ".join(text.split()).rstrip(".")


def _open(file: BinaryIO) -> Image.Image:
    with suppress(UnidentifiedImageError):
        return Image.open(file, formats=_FORMATS)
    from pillow_heif import HeifImageFile

    file.seek(0)
    with suppress(SyntaxError):
        return HeifImageFile(file)
    raise UnreadableImage(
        "it is not an image in a known format" if file.seek(0, os.SEEK_END) else "it is empty"
    )


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    is_picture = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not is_picture or array.dtype.kind not in "buif" or not array.size:
        raise UnreadableImage(
            f"an array of {array.dtype} and shape {array.shape} is not numbers in (height, width[, 1 to 4])"
        )
    if array.dtype == np.uint8:
        return Image.fromarray(array)
    values = array.astype(np.float32)
    if array.ndim == 2:
        return Image.fromarray(values)
    black, unit = _levels(values.min(), values.max())
    return Image.fromarray(np.rint((values - black) / unit).astype(np.uint8))


def _pixels(image: Image.Image, max_side: int, min_side: int, colour: bool, draft: bool) -> np.ndarray:
    pixel_count = image.width * image.height
    if pixel_count > MAX_PIXELS:
        raise Image.DecompressionBombError
    shape = fitted_shape((image.height, image.width), max_side, min_side)
    mode = "RGB" if colour else "L"
    if draft and image.format in ("JPEG", "MPO"):
        image.draft(mode, (round(shape[1] * DRAFT_MARGIN), round(shape[0] * DRAFT_MARGIN)))
    with _one_large_picture if pixel_count > LARGE_PIXELS else nullcontext():
        image.load()
        is_deep = image.mode.startswith(("I", "F"))
        strips = _deep_strips(image) if is_deep else (_on_white(strip, mode) for strip in _strips(image))
        planes = resize(strips, image.width, shape)
    planes /= 255
    planes = _upright(planes.clip(0, 1, out=planes), image)
    if colour:
        return np.stack([planes[channel % len(planes)] for channel in range(3)], axis=2)
    return np.ascontiguousarray(planes[0])


def _strips(image: Image.Image) -> Iterator[Image.Image]:
    for columns in spans(image.width, STRIP_PIXELS // image.height):
        is_whole = columns == slice(0, image.width)
        yield image if is_whole else image.crop((columns.start, 0, columns.stop, image.height))


def _on_white(image: Image.Image, mode: str) -> np.ndarray:
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    elif image.mode == "LAB":
        image = image.convert("RGB")
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _deep_strips(image: Image.Image) -> Iterator[np.ndarray]:
    """Yield grey of more than 8 bits as float32 from 0 to 255. Pillow's own conversion would clip it."""
    extremes = np.array([(values.min(), values.max()) for values in map(np.asarray, _strips(image))])
    black, unit = _levels(extremes.min(), extremes.max())
    for values in map(np.asarray, _strips(image)):
        grey = (values.astype(np.float32) - black) / unit
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        yield grey


def _levels(low: float, high: float) -> tuple[float, float]:
    """Return black, and a 255th of the way to white. The range tells: 12-bit data often comes in 16 bits."""
    if not np.isfinite([low, high]).all():
        raise UnreadableImage("it holds NaN or infinity")
    black = min(float(low), 0.0)
    span = float(high) - black
    white = next((level for level in WHITE_LEVELS if DIMMEST_SHARE * level <= span <= level), span or 1)
    return black, white / 255


def _upright(planes: np.ndarray, image: Image.Image) -> np.ndarray:
    """Turn (channels, h, w) as EXIF says. Decoders that have turned the picture have removed the tag."""
    try:
        swap, down, across = _TURNS[image.getexif()[ExifTags.Base.Orientation]]
    except Exception:  # The tag is absent, or the metadata of a sound picture is damaged.
        return planes
    return (planes.swapaxes(1, 2) if swap else planes)[:, ::down, ::across]
