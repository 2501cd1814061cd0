"""Learning an encoder: a PCA and a mixture for each descriptor, from a sample of fixed size."""

from collections.abc import Iterator, Sequence

import numpy as np

from vision_fs.descriptors.base import Tile
from vision_fs.errors import VfsError
from vision_fs.fisher.em import fit_kmeans, fit_mixture
from vision_fs.fisher.encoder import Channel, Encoder, describe, project
from vision_fs.fisher.mixture import Mixture
from vision_fs.fisher.settings import EncoderSettings
from vision_fs.images.decode import ImageSource, UnreadableImage
from vision_fs.numerics.matrices import row_blocks
from vision_fs.numerics.rounded import Factor
from vision_fs.numerics.threads import serial_blas, thread_map
from vision_fs.progress import Progress, silent

MIN_IMAGES = 30  # A mixture that has learnt a handful of images by heart gives them meaningless vectors.
MAX_IMAGES = 1000
ROWS_PER_GAUSSIAN, MIN_ROWS_PER_GAUSSIAN = 1000, 5
MAX_ROWS = 1_000_000
WHITENING_FLOOR = 1e-4  # Of the largest eigenvalue; keeps whitening from magnifying rounding error.


class TooFewImages(VfsError):
    """There are not enough usable images to learn an encoder from."""


def learn_encoder(
    sources: Sequence[ImageSource], settings: EncoderSettings, seed: int = 0, progress: Progress = silent
) -> Encoder:
    """Learn from images spread evenly through `sources`, passing over unreadable and flat ones."""
    samples = _sample(sources, settings, seed, progress)
    channels = {}
    for name, kept in settings.channels.items():
        sample = Tile(*map(np.concatenate, zip(*samples.pop(name), strict=True)))
        if len(sample.rows) < MIN_ROWS_PER_GAUSSIAN * settings.gaussians:
            raise TooFewImages(
                f"The images gave {len(sample.rows):,} {name} descriptors, too few for {settings.gaussians} "
                "Gaussians. Use more images, fewer Gaussians, or a smaller step or cells."
            )
        with serial_blas():
            axes = _principal_axes(sample.rows, kept, settings.whiten)
            basis = np.pad(axes, ((0, 0), (0, 2 * settings.position)))
            points = project(sample, Factor.of(basis, longest=0), settings.position)
        if settings.encoding == "vlad":
            mixture = Mixture.of_centres(fit_kmeans(points, settings.gaussians, seed).means)
        else:
            mixture = fit_mixture(points, settings.gaussians, seed, progress=progress).mixture
        channels[name] = Channel(basis, mixture)
    return Encoder(settings, channels)


def _sample(
    sources: Sequence[ImageSource], settings: EncoderSettings, seed: int, progress: Progress
) -> dict[str, list[Tile]]:
    """Return, for each descriptor, an equal draw from each of the images visited."""
    visits = np.linspace(0, len(sources) - 1, min(len(sources), MAX_IMAGES)).round().astype(int)
    quota = -(-min(ROWS_PER_GAUSSIAN * settings.gaussians, MAX_ROWS) // max(len(visits), 1))

    def draw(index: int) -> dict[str, Tile]:
        rng = np.random.default_rng([seed, index])
        try:
            described = describe(sources[index], settings)
        except UnreadableImage:
            return {}
        return {name: drawn for name, tiles in described.items() if (drawn := _draw(tiles, quota, rng))}

    samples: dict[str, list[Tile]] = {name: [] for name in settings.channels}
    for done, drawn in enumerate(thread_map(draw, visits), 1):
        progress("Sampling descriptors", done, len(visits))
        for name, tile in drawn.items():
            samples[name].append(tile)
    usable = min(map(len, samples.values()))
    if usable < MIN_IMAGES:
        raise TooFewImages(
            f"Learning an encoder takes at least {MIN_IMAGES} usable images, and there are {usable}. "
            "Add images, or use the general encoder."
        )
    return samples


def _draw(tiles: Iterator[Tile], quota: int, rng: np.random.Generator) -> Tile | None:
    """Return `quota` rows at random without holding them all: those that get the lowest random keys."""
    held: list[tuple[np.ndarray, ...]] = []
    count, bar = 0, 1.0

    def best() -> tuple[np.ndarray, ...]:
        columns = [np.concatenate(column) for column in zip(*held, strict=True)]
        lowest = np.argsort(columns[0])[:quota]
        return tuple(column[lowest] for column in columns)

    for tile in tiles:
        keys = rng.random(len(tile.rows))
        passed = np.flatnonzero(keys < bar)
        held.append((keys[passed], tile.rows[passed], tile.positions[passed]))
        count += len(passed)
        if count > 2 * quota:
            held = [best()]
            count, bar = quota, held[0][0][-1]
    return Tile(*best()[1:]) if held else None


def _principal_axes(rows: np.ndarray, kept: int, whiten: bool) -> np.ndarray:
    """Return the (width, kept) float32 leading eigenvectors of the covariance."""
    mean = rows.mean(axis=0, dtype=np.float64)
    centred = (block - mean for _, block in row_blocks(rows, 1 << 20))
    values, axes = np.linalg.eigh(sum(block.T @ block for block in centred))
    values, axes = values[::-1][:kept], axes[:, ::-1][:, :kept]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(kept)])
    if whiten:
        # The first axis keeps its scale, and with it its weight beside the position.
        axes /= np.sqrt(np.maximum(values / values[0], WHITENING_FLOOR))
    return np.ascontiguousarray(axes, np.float32)
