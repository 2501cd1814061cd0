"""Everything that decides what an encoder computes, and the named presets."""

import re
from dataclasses import dataclass, fields, replace
from typing import Any

from vision_fs import registry
from vision_fs.errors import VfsError, unknown
from vision_fs.numerics.checks import require_range

ENCODINGS = {"fisher": ("mean", "variance"), "vlad": ("mean",)}
MAX_DIMENSIONS = 1 << 23
MAX_GRID = 8  # Rows or columns of one pyramid level.
JOINED_PCA = 30  # The most components kept of each descriptor after the first.
_RANGES = {
    "step": (1, 256),
    "max_side": (16, 4096),
    "min_side": (16, 4096),
    "pca": (1, 4096),
    "gaussians": (1, 4096),
}


@dataclass(frozen=True)
class EncoderSettings:
    """The defaults are the `default` preset. docs/encoding.md explains each field."""

    descriptor: str = "dsift"
    step: int = 4
    cells: tuple[int, ...] = (2, 4, 6, 8, 12)
    max_side: int = 512
    min_side: int = 96
    pca: int = 62
    position: bool = True
    gaussians: int = 256
    pyramid: tuple[tuple[int, int], ...] = ((1, 1),)
    encoding: str = "fisher"
    whiten: bool = False
    intra_norm: bool = False
    mirror: bool = False

    @property
    def channels(self) -> dict[str, int]:
        """Each descriptor by name, with the number of principal components kept of it."""
        first, *joined = self.descriptor.split("+")
        widths = {name: registry.load("descriptor", name).width for name in joined}
        return {first: self.pca} | {name: min(self.pca, JOINED_PCA, width) for name, width in widths.items()}

    @property
    def shapes(self) -> dict[str, tuple[int, int, int, int]]:
        """For each descriptor, its part of a vector as (regions, statistics, Gaussians, components)."""
        regions = sum(rows * columns for rows, columns in self.pyramid)
        return {
            name: (regions, len(ENCODINGS[self.encoding]), self.gaussians, kept + 2 * self.position)
            for name, kept in self.channels.items()
        }

    @property
    def dimensions(self) -> int:
        """The length of a vector."""
        return sum(a * b * c * d for a, b, c, d in self.shapes.values())


_STRIPES_AND_QUARTERS = ((1, 1), (2, 2), (3, 1))
_CLASSIC_CELLS = (4, 6, 8, 10)
PRESETS = {
    "fast": EncoderSettings(step=6, cells=(6, 12), max_side=384, gaussians=64),
    "default": EncoderSettings(),
    "accurate": EncoderSettings(
        descriptor="dsift+hog+colour",
        step=3,
        cells=(2, 4, 6, 9, 12, 16),
        gaussians=128,
        pyramid=_STRIPES_AND_QUARTERS,
        intra_norm=True,
        mirror=True,
    ),
    "retrieval": EncoderSettings(
        descriptor="dsift+colour", cells=_CLASSIC_CELLS, pca=64, position=False, intra_norm=True
    ),
    "large": EncoderSettings(cells=_CLASSIC_CELLS, pca=64, position=False, pyramid=_STRIPES_AND_QUARTERS),
}


def make_settings(preset: str | None = "default", **overrides: Any) -> EncoderSettings:
    """Return a preset with the overrides that are not None. `cells` and `pyramid` may be text."""
    preset = (preset or "default").lower()
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    given = {name: value for name, value in overrides.items() if value is not None}
    known = [field.name for field in fields(EncoderSettings)]
    for name in given.keys() - known:
        raise unknown("encoder setting", name, known)
    for name in given.keys() & _RANGES.keys():
        require_range(name.replace("_", "-"), given[name], *_RANGES[name], whole=True)
    settings = replace(PRESETS[preset], **{name: _READERS.get(name, _plain)(given[name]) for name in given})

    if settings.encoding not in ENCODINGS:
        raise unknown("encoding", settings.encoding, ENCODINGS)
    names = list(dict.fromkeys(re.split(r"\s*[+,]\s*", settings.descriptor.strip())))
    width = registry.load("descriptor", names[0]).width
    if "pca" in given:
        require_range(f"pca for {names[0]}", settings.pca, 1, width, whole=True)
    settings = replace(
        settings,
        pca=min(settings.pca, width),
        min_side=min(settings.min_side, settings.max_side),
        descriptor="+".join(names),
    )
    if settings.dimensions > MAX_DIMENSIONS:
        raise VfsError(
            f"These settings give {settings.dimensions:,} dimensions; the limit is {MAX_DIMENSIONS:,}. "
            "Use fewer Gaussians or regions."
        )
    return settings


def _plain(value: Any) -> Any:
    """Return a setting as JSON will hold it."""
    return value.lower() if isinstance(value, str) else value.item() if hasattr(value, "item") else value


def _items(value: Any, pattern: str, name: str, example: str) -> list[tuple[int, ...]]:
    """Return the distinct items of a comma-separated string or a sequence, each as its whole numbers."""
    parts = value.split(",") if isinstance(value, str) else value if hasattr(value, "__iter__") else [value]
    texts = ["x".join(map(str, part)) if isinstance(part, tuple | list) else str(part) for part in parts]
    matches = [re.fullmatch(pattern, text.strip(), re.IGNORECASE) for text in texts]
    if not matches or not all(matches):
        raise VfsError(f"Cannot read the {name} {value!r}. Write something like {example}.")
    return list(dict.fromkeys(tuple(map(int, match.groups())) for match in matches if match))


def _read_cells(value: Any) -> tuple[int, ...]:
    cells = tuple(cell for (cell,) in _items(value, r"(\d{1,9})", "cells", "4,6,8,10"))
    for cell in cells:
        require_range("A cell size", cell, 1, 256, whole=True)
    return cells


def _read_pyramid(value: Any) -> tuple[tuple[int, ...], ...]:
    levels = tuple(_items(value, r"(\d{1,9}) ?[x×] ?(\d{1,9})", "pyramid", "1x1,2x2,3x1"))
    for level in levels:
        for parts in level:
            require_range("A side of a pyramid level", parts, 1, MAX_GRID, whole=True)
    return levels


_READERS = {"cells": _read_cells, "pyramid": _read_pyramid}
