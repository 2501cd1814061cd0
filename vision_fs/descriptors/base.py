"""The Descriptor contract: an image in, tiles of local descriptors out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

TILE = 1536
"""Descriptors in a tile: few enough to stay in cache, and enough that threads seldom meet at the GIL."""


class Tile(NamedTuple):
    """Some of an image's descriptors."""

    rows: np.ndarray
    """(t, width) float32."""
    positions: np.ndarray
    """(t, 2) float32: the centre (x, y) of each, as a share of the image's width and height."""


@dataclass(frozen=True)
class Descriptor(ABC):
    """Describes patches `step` pixels apart, at each cell size in `cells`."""

    step: int = 4
    cells: tuple[int, ...] = (4, 6, 8, 10)

    width: ClassVar[int]
    """The number of values in a descriptor."""
    in_colour: ClassVar[bool] = False

    @abstractmethod
    def tiles(self, image: np.ndarray) -> Iterator[Tile]:
        """Yield the descriptors of a float32 image in 0..1: (h, w), or (h, w, 3) RGB if `in_colour`."""

    def describe(self, image: np.ndarray) -> Tile:
        """Return all the descriptors of an image at once."""
        nothing = Tile(np.empty((0, self.width), np.float32), np.empty((0, 2), np.float32))
        return Tile(*map(np.concatenate, zip(nothing, *self.tiles(image), strict=True)))
