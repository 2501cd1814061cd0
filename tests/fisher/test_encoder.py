import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from tests.fisher import reference
from vision_fs import FisherEncoder, VfsError
from vision_fs.fisher import learning
from vision_fs.fisher.encoder import JOINED_WEIGHT, Encoder, describe, project
from vision_fs.fisher.layout import Layout, Place
from vision_fs.fisher.learning import TooFewImages, learn_encoder
from vision_fs.fisher.settings import PRESETS, make_settings

PHOTO = skimage.data.astronaut()
IMAGES = [PHOTO[y : y + 96, x : x + 96] for y in range(0, 320, 60) for x in range(0, 400, 70)]
SMALL = {"gaussians": 8, "pca": 10, "cells": "4,6"}


def learn(**settings):
    return learn_encoder(IMAGES, make_settings(**SMALL | settings))


def points_of(encoder, image, name="dsift"):
    tiles = list(describe(image, encoder.settings)[name])
    points = [project(tile, encoder.channels[name].projection, encoder.settings.position) for tile in tiles]
    return np.vstack(points).astype(np.float64), np.vstack([tile.positions for tile in tiles])


def test_a_pyramid_is_the_formula_on_each_region():
    encoder = learn(pyramid="1x1,2x2,3x1")
    points, positions = points_of(encoder, PHOTO[:200, :150])
    x, y = positions.T
    regions = [x >= 0]
    regions += [(y // 0.5 == row) & (x // 0.5 == column) for row, column in np.ndindex(2, 2)]
    regions += [(y * 3).astype(int) == row for row in range(3)]
    mixture = asdict(encoder.channels["dsift"].mixture)
    expected = np.concatenate([reference.fisher_vector(points[region], **mixture) for region in regions])
    vector = encoder.encode(PHOTO[:200, :150])
    assert reference.cosine(vector, expected) > 0.9999
    assert np.linalg.norm(vector) == pytest.approx(1)
    np.testing.assert_array_equal(points[:, -2:], positions)


def test_vlad_sums_residuals_from_the_nearest_centre():
    encoder = learn(encoding="vlad", intra_norm=True)
    points, centres = points_of(encoder, PHOTO[:200])[0], encoder.channels["dsift"].mixture.means
    nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    expected = [reference.improve((points[nearest == k] - centres[k]).sum(axis=0)) for k in range(8)]
    assert reference.cosine(encoder.encode(PHOTO[:200]), np.ravel(expected)) > 0.9999


def test_colour_follows_the_main_descriptor_and_tells_hues_apart():
    encoder = learn(descriptor="dsift+colour")
    red, green = (PHOTO[:96, :96, :1] * np.array(tint) / 255 for tint in ([1, 0, 0], [0, 0.299 / 0.587, 0]))
    (shape_a, hue_a), (shape_b, hue_b) = (encoder.encode(image).reshape(2, -1) for image in (red, green))
    assert reference.cosine(shape_a, shape_b) > 0.9 > reference.cosine(hue_a, hue_b)
    assert np.linalg.norm(hue_a) / np.linalg.norm(shape_a) == pytest.approx(JOINED_WEIGHT)


def test_with_mirror_an_image_and_its_mirror_image_are_alike():
    encoder = learn(descriptor="dsift+hog", mirror=True, pyramid="1x2")
    np.testing.assert_allclose(encoder.encode(PHOTO[:99, ::-1]), encoder.encode(PHOTO[:99]), atol=1e-3)


@pytest.mark.parametrize("whiten", [False, True])
def test_principal_components_are_uncorrelated(whiten):
    rows = np.random.default_rng(0).random((500, 6)) @ np.random.default_rng(1).random((6, 6))
    covariance = np.cov((rows @ learning._principal_axes(rows, 4, whiten)).T)
    leading = np.linalg.eigvalsh(np.cov(rows.T))[::-1][:4]
    np.testing.assert_allclose(covariance, np.diag(np.full(4, leading[0]) if whiten else leading), atol=1e-5)


@pytest.mark.parametrize("descriptor", ["dsift", "sift", "hog", "colour"])
def test_awkward_images_give_finite_vectors(descriptor):
    encoder = learn(descriptor=descriptor)
    half_flat = np.hstack([IMAGES[8], np.full_like(IMAGES[8], 128)])
    sliver = np.tile(PHOTO[:2], (1, 6, 1))
    assert np.linalg.norm(encoder.encode(half_flat)) == pytest.approx(1)
    assert all(np.isfinite(encoder.encode(image)).all() for image in (PHOTO[:7, :300], sliver, PHOTO[:1, :1]))
    assert not encoder.encode(np.full((80, 80), 128, np.uint8)).any()


def test_one_thread_and_two_give_the_same_vectors():
    def vectors(threads):
        with threadpool_limits(threads):
            return FisherEncoder(**SMALL | {"gaussians": 32}).fit_transform(IMAGES)

    np.testing.assert_array_equal(vectors(1), vectors(2))


def test_the_state_gives_the_same_encoder_and_a_seed_another():
    encoder = learn(descriptor="dsift+colour", pyramid="2x1")
    copy = Encoder.from_state(encoder.state())
    np.testing.assert_array_equal(copy.encode(PHOTO), encoder.encode(PHOTO))
    assert (
        copy.fingerprint == encoder.fingerprint != learn_encoder(IMAGES, encoder.settings, seed=1).fingerprint
    )


def test_the_sample_has_one_size_and_reaches_every_folder(monkeypatch):
    monkeypatch.setattr(learning, "MAX_IMAGES", 100)
    visited = []

    class Folders(list):
        def __getitem__(self, index):
            visited.append(index * 20 // len(self))
            return super().__getitem__(index)

    def peak(count):
        tracemalloc.start()
        learn_encoder(Folders((IMAGES * 60)[:count]), make_settings(**SMALL))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    few = peak(200)
    visited.clear()
    assert peak(2000) < 1.1 * few
    assert np.bincount(visited).tolist() == [5] * 20


def test_unreadable_and_flat_images_do_not_count_towards_enough():
    with pytest.raises(TooFewImages, match="at least 30 usable images, and there are 29"):
        FisherEncoder(**SMALL).fit([*IMAGES[:29], b"not an image", np.zeros((50, 50))])


def test_the_transformer_follows_scikit_learn():
    transformer = clone(FisherEncoder(**SMALL)).set_params(position=False).set_output(transform="pandas")
    table = transformer.fit(np.stack(IMAGES)).transform(IMAGES[:2])
    assert table.shape == (2, 160)
    assert table.columns[93] == "dsift.whole.g1.variance.pc3"
    with pytest.raises(VfsError, match="list"):
        transformer.transform(PHOTO)


def test_the_general_encoder_needs_no_images():
    assert FisherEncoder(encoder="general").fit_transform(IMAGES[:1]).shape == (1, 32_768)


def test_layout_names_every_column_once():
    layout = Layout(make_settings(gaussians=3, pca=2, pyramid="1x1,3x1", descriptor="dsift+colour"))
    assert len(set(layout)) == len(layout) == 2 * 4 * 2 * 3 * 4
    assert layout.place(2 * 24 + 12 + 4 + 3) == Place("dsift", "3x1r2c1", "variance", 1, "y")
    assert layout[-1] == "colour.3x1r3c1.g2.variance.y"


def test_presets_have_their_stated_sizes():
    assert (PRESETS["default"].dimensions, PRESETS["large"].dimensions) == (32_768, 262_144)
    assert all(make_settings(name) == settings for name, settings in PRESETS.items())


@given(
    st.lists(st.integers(1, 256), min_size=1, max_size=5, unique=True),
    st.lists(st.tuples(st.integers(1, 4), st.integers(1, 4)), min_size=1, max_size=4, unique=True),
)
def test_typed_cells_and_pyramids_are_read_back(cells, pyramid):
    typed = make_settings(cells=", ".join(map(str, cells)), pyramid=",".join(f"{m}X{n}" for m, n in pyramid))
    assert (typed.cells, typed.pyramid) == (tuple(cells), tuple(pyramid))
    assert make_settings(**asdict(typed)) == typed


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"preset": "acurate"}, "Did you mean 'accurate'"),
        ({"cells": "4,,8"}, "Cannot read the cells"),
        ({"cells": "0"}, "cell size cannot be 0"),
        ({"pyramid": "2by2"}, "Cannot read the pyramid"),
        ({"pyramid": "99x1"}, "from 1 to 8"),
        ({"descriptor": "hog", "pca": 64}, "from 1 to 36"),
        ({"gaussians": 4096, "pyramid": "8x8"}, "the limit is"),
        ({"encoding": "bow"}, "Unknown encoding"),
        ({"step": 2.5}, "whole number"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(VfsError, match=message):
        make_settings(**settings)
