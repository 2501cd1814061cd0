"""From a listed folder to vectors: choosing the encoder, and running it on threads or on a cluster."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TypeAlias

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.fisher.encoder import Encoder
from vision_fs.fisher.learning import MIN_IMAGES, TooFewImages, learn_encoder
from vision_fs.fisher.settings import make_settings
from vision_fs.images.decode import ImageSource, UnreadableImage
from vision_fs.numerics.threads import thread_map
from vision_fs.progress import Progress, silent
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.encoders import GENERAL, read_encoder
from vision_fs.storage.folder import image_paths
from vision_fs.workflows.cluster import cluster_map
from vision_fs.workflows.encoder_choice import EncoderChoice, settings_change

log = logging.getLogger(__name__)

Outcome: TypeAlias = np.ndarray | UnreadableImage

IMAGES_AHEAD = 8  # For each thread, so that one slow image does not leave the others idle.


def choose_encoder(
    images: Dataset, choice: EncoderChoice, seed: int = 0, progress: Progress = silent
) -> Encoder:
    """Return the encoder that `choice` names, or else learn one from the training images."""
    if choice.source is not None:
        encoder = read_encoder(choice.source)
        require_agreement(encoder, choice, choice.source)
        return encoder
    settings = make_settings(**choice.options)
    paths = image_paths(images, images.training_rows())
    try:
        return learn_encoder(paths, settings, seed, progress)
    except TooFewImages as error:
        if choice:
            raise TooFewImages(f"{error} Without encoder options, the general one is used.") from None
    log.info(
        "Using the general encoder: learning one takes at least %d training images with some detail.",
        MIN_IMAGES,
    )
    return read_encoder(GENERAL)


def require_agreement(encoder: Encoder, choice: EncoderChoice, source: object) -> None:
    """Refuse encoder options that contradict an encoder which is already learnt."""
    implied = {} if "preset" in choice.options else asdict(encoder.settings)
    if change := settings_change(encoder.settings, make_settings(**{**implied, **choice.options})):
        raise VfsError(
            f"The encoder from {source} has {change}. Leave out the options, or learn a new encoder."
        )


def encode_each(paths: Sequence[str], encoder: Encoder, scheduler: str | None = None) -> Generator[Outcome]:
    """Yield each file's vector, or why it has none, in order. Close the generator when done with it."""
    if scheduler is None:
        yield from thread_map(lambda path: _attempt(encoder, path), paths, IMAGES_AHEAD)
    elif paths:
        yield from cluster_map(_attempt, encoder, map(_contents, paths), scheduler)


def _attempt(encoder: Encoder, source: ImageSource | UnreadableImage) -> Outcome:
    if isinstance(source, UnreadableImage):
        return source
    try:
        return encoder.encode(source)
    except UnreadableImage as error:
        return UnreadableImage(error.reason)  # Without the traceback, which would keep the pixels alive.


def _contents(path: str) -> bytes | UnreadableImage:
    """Workers are sent the bytes of each file, so they need no shared file system."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        return UnreadableImage(str(error.strerror))


def skip(name: str, reason: str, strict: bool) -> None:
    """Name an image that gets no row, or with `strict` fail on it."""
    if strict:
        raise UnreadableImage(reason, name)
    log.warning("Skipped %s: %s.", name, reason)


def note_flat(name: str) -> None:
    """Name an image whose vector is zero."""
    log.warning("Flat image %s: it shows no detail, so its vector is all zeros.", name)


def nothing_readable(images: Dataset) -> VfsError:
    """Return the error for when every image was skipped."""
    where = "given" if images.root == Path() else f"in {images.root}"
    return VfsError(f"None of the images {where} can be read. Give sound images.")


def encoded_rows(
    images: Dataset,
    encoder: Encoder,
    strict: bool = False,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield (row of `images`, (d,) float32 vector) in order, storing nothing. Unreadable ones are skipped."""
    total, any_read = len(images.ids), False
    with closing(encode_each(image_paths(images, range(total)), encoder, scheduler)) as outcomes:
        for row, outcome in enumerate(outcomes):
            progress("Encoding", row + 1, total)
            if isinstance(outcome, UnreadableImage):
                skip(images.ids[row], outcome.reason, strict)
                continue
            if not outcome.any():
                note_flat(images.ids[row])
            any_read = True
            yield row, outcome
    if not any_read:
        raise nothing_readable(images)
