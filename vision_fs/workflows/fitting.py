"""Which rows a method may be fitted on, and the way from any data to its codes."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vision_fs.compression.base import Codec
from vision_fs.compression.factory import make_codec
from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import Matrix
from vision_fs.progress import Progress
from vision_fs.registry import parse_method
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.recipe import Recipe, Schema, read_codec
from vision_fs.workflows.data import Source, is_listing, map_rows, with_vectors
from vision_fs.workflows.fit_on import read_fit_on

log = logging.getLogger(__name__)

# Fewer classes of one row than this may be all that a small table has.
_MANY_LONE_LABELS = 15


def uses_labels(data: Dataset, need: str, method: str) -> bool:
    """Tell whether a method whose labels are "required", "optional" or "unused" will get any."""
    if not len(data.training_rows()):
        raise VfsError("The split has no training rows, and nothing is fitted on others. Mark some as train.")
    rows = data.training_rows(labelled=True)
    if need == "required" and not len(rows):
        advice = (
            "Put each class in a subfolder, or give --labels"
            if data.root
            else "Name their column with --label"
        )
        raise VfsError(f"{method} needs labels, and the training rows have none. {advice}.")
    if need == "unused" or data.labels is None or not len(rows):
        return False
    refuse_measurements(data.labels[rows])
    return True


def refuse_measurements(labels: np.ndarray) -> None:
    """Names, and whole numbers such as prices or ages in days, make many classes of one row."""
    counts = Counter(labels)
    alone = sum(count == 1 for count in counts.values())
    many_numbers = 5 * len(counts) > len(labels) and all(label.lstrip("-").isdecimal() for label in counts)
    if alone >= _MANY_LONE_LABELS and (2 * alone > len(labels) or (many_numbers and 4 * alone > len(counts))):
        raise VfsError(
            f"{alone:,} of {len(labels):,} rows have a label that no other has: these are continuous values "
            "or names, not classes. Group them into classes, or choose other labels."
        )


def fitting_rows(data: Dataset, labelled: bool, method: str) -> tuple[Matrix, np.ndarray | None]:
    """Return the training rows; with `labelled`, those that have a label, and the labels."""
    X, y = data.examples(data.training_rows(), labelled)
    if (n := X.shape[0]) < len(data.ids):
        log.info(f"{method}: fitting on {n:,} {'labelled ' * labelled}training rows of {len(data.ids):,}.")
    return X, y


def marked_as_chosen(data: Dataset, labelled: bool) -> Dataset:
    """Record whose labels a fit has seen, so that those rows are never used to score its result."""
    if not labelled:
        return data
    seen = np.zeros(len(data.ids), bool) if data.chosen_with is None else data.chosen_with.copy()
    seen[data.training_rows(labelled=True)] = True
    return replace(data, chosen_with=seen)


@dataclass(frozen=True)
class CodecChoice:
    """A method and a size to fit, perhaps on other data, or a file with a fitted codec. False if neither."""

    method: str = ""
    n_bytes: int | None = None
    fit_on: Sequence[Path] = ()
    file: Path | None = None

    def __post_init__(self) -> None:
        fitting = self.method or self.n_bytes or self.fit_on
        if self.file and fitting:
            raise VfsError(
                "--codec gives a codec that is already fitted. Leave out -m, --bytes and --fit-on."
            )
        if fitting and not self.method:
            raise VfsError(
                "The method is missing. Give one with -m, such as mi+sign or pq; see `vfs methods`."
            )
        if self.method and not self.n_bytes and "k" not in parse_method(self.method).options:
            raise VfsError("The size of a code is missing. Give --bytes.")

    def __bool__(self) -> bool:
        return bool(self.method or self.file)


def to_codes(
    source: Source, data: Dataset, choice: CodecChoice, seed: int, progress: Progress
) -> tuple[Dataset, Recipe]:
    """Return the data with their codes as X, and the recipe that made them."""
    if choice.file is not None:
        if source.choice:
            raise VfsError("--codec brings its own encoder. Leave out the encoder options.")
        recipe = read_codec(choice.file)
    elif choice.fit_on:
        recipe = _fit_elsewhere(source, data, choice, seed, progress)
    else:
        codec = make_codec(choice.method, choice.n_bytes, seed)
        labelled = uses_labels(data, codec.labels, choice.method)
        with with_vectors(data, source, seed, progress) as vectors:
            recipe = _fit(codec, choice, vectors, labelled)
            return _encoded(marked_as_chosen(vectors, labelled), recipe, source, progress), recipe
    return _encoded(data, recipe, source, progress), recipe


def _fit(codec: Codec, choice: CodecChoice, data: Dataset, labelled: bool) -> Recipe:
    codec.fit(*fitting_rows(data, labelled, choice.method))
    for note in codec.notes_:
        log.info(f"{choice.method}: {note}")
    return Recipe(Schema.of(data), codec, choice.method)


def _fit_elsewhere(
    source: Source, data: Dataset, choice: CodecChoice, seed: int, progress: Progress
) -> Recipe:
    """Fit on the data of `--fit-on`, in the columns of `data` if that already has some."""
    others = read_fit_on(source, data, choice.fit_on)
    codec = make_codec(choice.method, choice.n_bytes, seed)
    labelled = sum(uses_labels(listed, codec.labels, choice.method) for _, listed in others.parts) > 0
    with others.pooled(None if is_listing(data) else Schema.of(data), seed, progress) as pool:
        return _fit(codec, choice, pool, labelled)


def _encoded(data: Dataset, recipe: Recipe, source: Source, progress: Progress) -> Dataset:
    assert recipe.codec is not None
    return map_rows(data, source, recipe, recipe.codec.encode, "Compressing", progress)
