import pickle
import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from tests.images.pictures import file_bytes, picture, put
from vision_fs.images import decode
from vision_fs.images.decode import UnreadableImage, load_image

GREY, RGB = picture(), picture(colour=True)
T = Image.Transpose
# How a camera stores an upright scene under each orientation tag.
STORED = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}


def load(source, colour=False):
    return load_image(source, 512, 1, colour)


def error_from(pixels, expected):
    assert pixels.shape == expected.shape
    return np.abs(pixels - expected / 255).mean()


@given(st.integers(1, 90), st.integers(1, 90), st.integers(1, 89))
def test_reduction_is_the_mean_over_each_pixels_area(height, width, side):
    side = min(side, max(height, width))
    pixels = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    scale = side / max(height, width)
    h, w = max(round(height * scale), 1), max(round(width * scale), 1)
    slow = pixels.repeat(h, 0).reshape(h, height, width).mean(1).repeat(w, 1).reshape(h, w, width).mean(2)
    assert_allclose(load_image(pixels, side, 1), slow / 255, atol=1e-5)


@pytest.mark.parametrize(("side", "method"), [(50, cv2.INTER_AREA), (150, cv2.INTER_LINEAR)])
def test_resizing_agrees_with_opencv(side, method):
    ours = load_image(RGB, side, side, colour=True)
    assert ours.dtype == np.float32 and ours.flags.c_contiguous and max(ours.shape) == side
    assert_allclose(ours, cv2.resize(RGB / 255, ours.shape[1::-1], interpolation=method), atol=1e-5)


@pytest.mark.parametrize("side", [37, 101])
def test_a_flat_picture_stays_exactly_flat(side):
    assert np.ptp(load_image(np.full((50, 70), 0.3), side, side)) == 0


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_every_orientation_comes_out_upright(format, tmp_path):
    for tag, turn in STORED.items():
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = tag
        path = put(tmp_path / "x", file_bytes(Image.fromarray(GREY).transpose(turn), format, exif=exif))
        assert error_from(load_image(path, 32, 1), 255 * load_image(GREY, 32, 1)) < 0.02, tag


def test_damaged_metadata_does_not_lose_the_picture():
    assert_array_equal(load(file_bytes(GREY, exif=b"Exif\0\0nonsense")), load(GREY))


@pytest.mark.parametrize(
    "format", ["JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "TGA", "GIF"]
)
def test_formats(format):
    assert error_from(load(file_bytes(RGB, format), colour=True), RGB) < 0.04


def test_heic(tmp_path):
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(tmp_path / "x.heic", quality=90)
    assert error_from(load(tmp_path / "x.heic", colour=True), RGB) < 0.04


@pytest.mark.parametrize("mode", ["CMYK", "LAB"])
def test_other_colour_spaces(mode):
    contents = file_bytes(Image.fromarray(RGB).convert(mode), "TIFF")
    assert error_from(load(contents, colour=True), RGB) < 0.02
    assert error_from(load(contents), 255 * load(RGB)) < 0.02


@pytest.mark.parametrize(
    "deep",
    [
        GREY.astype(np.uint16) * 257,
        np.rint(GREY * (4095 / 255)).astype(np.uint16),
        GREY.astype(np.int32),
        (GREY / 255).astype(np.float32),
    ],
    ids=["16-bit", "12-in-16", "int32", "float"],
)
def test_deep_grey_is_scaled_not_clipped(deep):
    assert_allclose(load(file_bytes(deep, "TIFF")), GREY / 255, atol=2e-4)
    assert_allclose(load(deep, colour=True), load(GREY, colour=True), atol=2e-4)


@pytest.mark.parametrize("pixels", [GREY, GREY[:, :, None], RGB], ids=["grey", "one channel", "RGB"])
def test_arrays_of_any_type_match_the_file(pixels):
    expected = load(file_bytes(pixels.squeeze()))
    for array in (pixels, pixels / 255, pixels * 1.0, pixels.astype(int), pixels / 127.5 - 1, pixels * 1e-9):
        assert_allclose(load(np.asfortranarray(array)), expected, atol=1e-6)
    assert_array_equal(load(Image.fromarray(pixels.squeeze())), expected)
    assert_allclose(load(GREY > 99), 1.0 * (GREY > 99), atol=1e-6)


def test_transparency_is_on_white():
    shape = GREY > 128
    alpha = np.uint8(255) * shape
    palette = Image.fromarray(shape.astype(np.uint8)).convert("P")
    palette.putpalette([0] * 6)
    for source in (
        np.dstack([0 * RGB, alpha]),
        file_bytes(np.dstack([0 * GREY, alpha])),
        file_bytes(palette, "GIF", transparency=0),
        file_bytes(np.where(shape, 0, 9).astype(np.uint16), transparency=9),
    ):
        assert_array_equal(load(source), ~shape)


@pytest.mark.parametrize("pixels", [RGB, GREY.astype(np.uint16) * 257], ids=["RGB", "16-bit"])
def test_strips_give_the_same_pixels(pixels, monkeypatch):
    whole = load_image(pixels, 30, 1, colour=True)
    monkeypatch.setattr(decode, "STRIP_PIXELS", 500)
    assert_array_equal(load_image(pixels, 30, 1, colour=True), whole)


@pytest.mark.filterwarnings("error")
def test_a_hundred_megapixels_are_never_one_array():
    contents = file_bytes(Image.linear_gradient("L").resize((12000, 8400), Image.Resampling.NEAREST), "JPEG")
    load(GREY)
    tracemalloc.start()
    pixels = load(contents)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert error_from(pixels, np.linspace(0, 255, 358)[:, None].repeat(512, 1)) < 0.01


def png_claiming(side):
    contents = bytearray(file_bytes(GREY))
    contents[16:24] = struct.pack(">II", side, side)
    contents[29:33] = struct.pack(">I", zlib.crc32(contents[12:29]))
    return bytes(contents)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"", "empty"),
        (b"plain text", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (file_bytes(picture(shape=(200, 200)), "JPEG")[:1500], "truncated"),
        (png_claiming(16_000), "over 250,000,000 pixels"),
        (png_claiming(100_000), "over 250,000,000 pixels"),
        ("absent.jpg", "absent.jpg: No such file"),
        (np.zeros((3, 20, 20)), r"shape \(3, 20, 20\)"),
        (np.zeros((0, 5)), "shape"),
        (np.full((5, 5), np.nan), "NaN"),
        (None, "object"),
    ],
    ids=range(11),
)
def test_unreadable_images_say_why(source, reason):
    with pytest.raises(UnreadableImage, match=reason) as caught:
        load(source)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
