"""A learnt encoder: an image in, one vector out."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property

import cv2
import numpy as np

from vision_fs import registry
from vision_fs.descriptors.base import TILE, Descriptor, Tile
from vision_fs.fisher.layout import Layout
from vision_fs.fisher.mixture import Mixture
from vision_fs.fisher.pyramid import Pyramid
from vision_fs.fisher.settings import EncoderSettings, make_settings
from vision_fs.fisher.sums import HARD, NEGLIGIBLE, Sums
from vision_fs.fisher.vector import gradients, improve, unit_length
from vision_fs.images.decode import ImageSource, load_image
from vision_fs.numerics import simd
from vision_fs.numerics.matrices import State, spans
from vision_fs.numerics.rounded import Factor, multiply

FLAT = 1e-3  # An image whose darkest and brightest pixels are this close shows nothing.
PATCH_CELLS = 4
JOINED_WEIGHT = 0.7  # The length of each further descriptor's part of a vector, against 1 for the first's.


def describe(source: ImageSource, settings: EncoderSettings) -> dict[str, Iterator[Tile]]:
    """Return the tiles of each descriptor, by name, or nothing for a flat image."""
    # Once a block this large has been freed, glibc keeps freed memory for reuse. Otherwise each image
    # faults its working arrays in afresh, which takes a tenth of the time.
    np.empty(30 << 20, np.uint8)
    descriptors = {
        name: registry.load("descriptor", name)(settings.step, settings.cells) for name in settings.channels
    }
    in_colour = any(descriptor.in_colour for descriptor in descriptors.values())
    image = load_image(source, settings.max_side, settings.min_side, in_colour)
    # A sliver is widened until the smallest patch fits.
    down, across = (max(PATCH_CELLS * min(settings.cells) - side, 0) for side in image.shape[:2])
    if down or across:
        image = cv2.copyMakeBorder(image, 0, down, 0, across, cv2.BORDER_REPLICATE)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if in_colour else image
    if np.ptp(grey) < FLAT:
        return {}
    return {
        name: _tiles(one, image if one.in_colour else grey, settings.mirror)
        for name, one in descriptors.items()
    }


def _tiles(descriptor: Descriptor, image: np.ndarray, mirror: bool) -> Iterator[Tile]:
    """Yield tiles of at most TILE rows, whatever size the descriptor gives."""
    for view in (image, cv2.flip(image, 1)) if mirror else (image,):
        for tile in descriptor.tiles(view):
            if 0 < len(tile.rows) <= TILE:
                yield tile
            else:
                yield from (
                    Tile(tile.rows[span], tile.positions[span]) for span in spans(len(tile.rows), TILE)
                )


@dataclass(frozen=True, eq=False)
class Channel:
    """What is learnt for one descriptor: a float32 (width, p) projection, and a mixture in its space.

    Nothing is centred, since the mixture's means absorb any shift. If the position is appended, the last
    two columns of `basis` are zero and keep its place.
    """

    basis: np.ndarray
    mixture: Mixture

    @cached_property
    def projection(self) -> Factor:
        """The basis, for the quicker product."""
        return Factor.of(self.basis)


def project(tile: Tile, projection: Factor, position: bool, out: np.ndarray | None = None) -> np.ndarray:
    """Return the (t, p) float32 points that the mixture sees."""
    points = np.empty((len(tile.rows), len(projection.columns)), np.float32) if out is None else out
    multiply(np.ascontiguousarray(tile.rows, np.float32), projection, points)
    if position:
        points[:, -2:] = tile.positions
    return points


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns images into vectors. It never changes, so threads and processes can share it."""

    settings: EncoderSettings
    channels: dict[str, Channel]

    @property
    def dimensions(self) -> int:
        """The length of a vector."""
        return self.settings.dimensions

    @cached_property
    def column_names(self) -> Layout:
        """The name of each column, which gives its region, Gaussian and statistic."""
        return Layout(self.settings)

    @cached_property
    def pyramid(self) -> Pyramid:
        """The regions that are encoded apart."""
        return Pyramid(self.settings.pyramid)

    def encode(self, source: ImageSource) -> np.ndarray:
        """Return a (d,) float32 vector of unit length, or zeros for an image that shows nothing."""
        described = describe(source, self.settings)
        if not described:
            return np.zeros(self.dimensions, np.float32)
        first, *joined = (self._aggregate(self.channels[name], tiles) for name, tiles in described.items())
        return unit_length(np.concatenate([first, *(JOINED_WEIGHT * part for part in joined)]))

    def _aggregate(self, channel: Channel, tiles: Iterator[Tile]) -> np.ndarray:
        settings, pyramid, is_vlad = self.settings, self.pyramid, self.settings.encoding == "vlad"
        sums = Sums(channel.mixture, pyramid.cell_count, HARD if is_vlad else NEGLIGIBLE, rounded=True)
        points = simd.aligned_zeros((TILE, channel.basis.shape[1]))
        for tile in tiles:
            projected = project(tile, channel.projection, settings.position, points[: len(tile.rows)])
            sums.add(projected, pyramid.cells(tile.positions))
        vectors = gradients(channel.mixture, pyramid.pool(sums.counts), pyramid.pool(sums.moments))
        return improve(vectors[:, :1] if is_vlad else vectors, settings.intra_norm).ravel()

    def state(self) -> State:
        """Return all that `from_state` needs."""
        channels = {name: {"basis": one.basis, **asdict(one.mixture)} for name, one in self.channels.items()}
        return {"settings": asdict(self.settings), "channels": channels}

    @classmethod
    def from_state(cls, state: State) -> "Encoder":
        """Rebuild an encoder. Shapes are checked here because the kernels trust them."""
        settings, channels = make_settings(**state["settings"]), {}
        for name, (_, _, K, p) in settings.shapes.items():
            saved = state["channels"][name]
            mixture = Mixture(
                np.array(saved["weights"], np.float64).reshape(K),
                *(np.array(saved[part], np.float64).reshape(K, p) for part in ("means", "variances")),
            )
            channels[name] = Channel(np.array(saved["basis"], np.float32).reshape(-1, p), mixture)
        return cls(settings, channels)

    @cached_property
    def fingerprint(self) -> str:
        """A short name that two encoders share only if their vectors can be mixed."""
        digest = hashlib.sha256(json.dumps(asdict(self.settings), sort_keys=True).encode())
        for channel in self.channels.values():
            for array in (channel.basis, *asdict(channel.mixture).values()):
                digest.update(array.tobytes())
        return digest.hexdigest()[:12]
