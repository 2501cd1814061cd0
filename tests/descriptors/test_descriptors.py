import ctypes.util

import cv2
import numpy as np
import pytest
import skimage.data

from tests.descriptors import reference
from vision_fs import registry
from vision_fs.descriptors.colour import Colour
from vision_fs.descriptors.dense_sift import DenseSift, sift_tiles
from vision_fs.descriptors.hog import Hog
from vision_fs.descriptors.keypoint_sift import KeypointSift
from vision_fs.descriptors.patches import LOWE, ROOT

PHOTO = (skimage.data.astronaut()[::2, ::2] / 255).astype(np.float32)
GREY = np.ascontiguousarray(PHOTO[:, :, 1])
CROP = GREY[30:81, 80:143].copy()


def one_scale(image, step, cell, norm=LOWE):
    return np.vstack([tile.rows for tile in sift_tiles(image, step, cell, norm)])


@pytest.mark.parametrize(("step", "cell"), [(4, 4), (4, 6), (4, 10), (3, 5), (8, 2), (6, 12), (7, 1)])
def test_dense_sift_is_its_formula(step, cell):
    expected = reference.dense_sift(CROP, step, cell)
    np.testing.assert_allclose(one_scale(CROP, step, cell), expected, atol=5e-4)
    rooted = one_scale(CROP, step, cell, norm=ROOT)
    np.testing.assert_allclose(rooted**2, expected / expected.sum(axis=1, keepdims=True), atol=2e-4)


@pytest.mark.skipif(not ctypes.util.find_library("vl"), reason="needs VLFeat (Debian's libvlfeat1)")
@pytest.mark.parametrize("cell", [4, 6, 8, 10])
def test_dense_sift_agrees_with_vlfeat(cell):
    from scripts.benchmarks import vlfeat

    image = GREY[:140, :191].copy()
    ours, theirs = one_scale(image, 4, cell), vlfeat.dense_sift(image, 4, cell)
    assert ours.shape == theirs.shape
    assert np.einsum("ij,ij->i", ours, theirs).min() > 0.999


@pytest.mark.parametrize("cell", [3, 8])
def test_hog_is_its_formula(cell):
    np.testing.assert_allclose(Hog(cells=(cell,)).describe(CROP).rows, reference.hog(CROP, cell), atol=1e-3)


def test_hog_of_a_pedestrian_window_has_3780_values():
    assert Hog(cells=(8,)).describe(GREY[:128, :64].copy()).rows.size == 3780


def test_colour_is_the_root_of_each_cells_mean_and_deviation():
    red, green, blue = np.moveaxis(PHOTO[6:30, 12:36].astype(np.float64), 2, 0)
    cells = np.dstack([(red + green + blue) / 3, red - green, (red + green) / 2 - blue]).reshape(
        4, 6, 4, 6, 3
    )
    expected = np.dstack([cells.mean(axis=(1, 3)), cells.std(axis=(1, 3))]).ravel()
    row = Colour(cells=(6,)).describe(PHOTO[:36, :42].copy()).rows[1 * 4 + 2]
    np.testing.assert_allclose(row * abs(row), expected, atol=3e-4)


def test_keypoint_sift_finds_the_same_points_in_a_turned_image():
    upright, turned = (KeypointSift().describe(image) for image in (GREY, np.rot90(GREY).copy()))
    nearest = (upright.rows @ turned.rows.T).argmax(axis=1)
    x, y = upright.positions.T
    assert np.median(np.abs(turned.positions[nearest] - np.c_[y, 1 - x])) < 0.01


@pytest.mark.parametrize("descriptor", [DenseSift(), Hog()])
def test_brightness_and_contrast_do_not_matter(descriptor):
    before, after = (descriptor.describe(image).rows ** 2 for image in (CROP, CROP / 2 + 0.25))
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_flat_patches_are_zero_and_positions_are_their_centres():
    image = np.full((64, 128), 0.7, np.float32)
    image[:, 64:] = GREY[:64, :64]
    rows, positions = DenseSift(cells=(4,)).describe(image)
    assert not rows[positions[:, 0] < 0.35].any()
    np.testing.assert_allclose(np.linalg.norm(rows[positions[:, 0] > 0.5], axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(positions[0], [6.5 / 128, 6.5 / 64])


@pytest.mark.parametrize("name", registry.built_in("descriptor"))
@pytest.mark.parametrize("size", [(1, 1), (300, 7), (2, 300), (41, 37)])
def test_any_shape_gives_finite_rows_inside_the_image(name, size):
    descriptor = registry.load("descriptor", name)()
    rows, positions = descriptor.describe(cv2.resize(PHOTO if descriptor.in_colour else GREY, size))
    assert rows.shape == (len(positions), descriptor.width)
    assert rows.dtype == positions.dtype == np.float32
    assert np.isfinite(rows).all()
    assert ((positions >= 0) & (positions <= 1)).all()
