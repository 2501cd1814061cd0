"""`vfs predict`: a label for each image or row, and the accuracy where labels are known."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vision_fs.errors import VfsError, listing
from vision_fs.numerics.matrices import spans
from vision_fs.progress import Progress, silent
from vision_fs.storage.atomic import check_output, replacing
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.models import Model, read_model
from vision_fs.storage.tables import write_csv
from vision_fs.storage.tables.formats import naming_file, table_format
from vision_fs.storage.tables.labels import respelt
from vision_fs.workflows.data import ROWS_AT_ONCE, Source, map_rows, read_coded, read_queries

log = logging.getLogger(__name__)

_PARTS = ("all", "train", "val", "test", "other")


class Prediction(NamedTuple):
    """The winning class of one item, and its SVM output: 1 is on the margin, and below 0 is doubtful."""

    id: str
    label: str
    score: float


class Accuracy(NamedTuple):
    """How often the labelled items of one part of the split were given their label."""

    part: str
    items: int
    overall: float
    per_class: float


def predict(
    model_path: Path,
    sources: Sequence[Source],
    output: Path | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> tuple[list[Prediction], list[Accuracy]]:
    """Classify every item of the sources, in order. `output` is a CSV or TSV file for the predictions."""
    if output is not None:
        with naming_file(output):
            if table_format(output) != "text":
                raise VfsError("predictions are written as text. End the name in .csv or .tsv.")
        check_output(output, force, model_path, *(path for source in sources for path in source.files))
    model = read_model(model_path)
    classes = model.classifier.classes
    predictions: list[Prediction] = []
    tally = _Tally(classes.tolist())
    for data in _classified(model, sources, progress):
        winners = np.asarray(data.X)
        labels = classes[winners[:, 0].astype(int)]
        predictions += map(Prediction, data.ids, labels, winners[:, 1].tolist())
        tally.add(data, labels)
    if output is not None:
        with replacing(output, force) as temporary:
            write_csv(temporary, Prediction._fields, predictions)
        log.info(f"Wrote {len(predictions):,} predictions to {output}.")
    return predictions, tally.accuracies()


def _classified(model: Model, sources: Sequence[Source], progress: Progress) -> Iterator[Dataset]:
    """Yield each source with (class number, score) as its X."""
    recipe = model.recipe
    coded = read_coded(sources[0]) if len(sources) == 1 else None
    if coded is None:
        for data in read_queries(sources, recipe.schema):
            yield map_rows(
                data, sources[0], recipe, lambda X: _winners(model.scores(X)), "Predicting", progress
            )
        return
    data, made_by = coded
    if recipe.codec is None or not recipe.same_as(made_by):
        raise VfsError(
            f"{sources[0].path} was not made by this model's codec. Give the images or vectors, or compress "
            "them with the model as --codec."
        )
    codes = np.asarray(data.X)
    blocks = (recipe.codec.matrix(codes[rows]) for rows in spans(len(codes), ROWS_AT_ONCE))
    yield replace(data, X=np.concatenate([_winners(model.classifier.scores(X)) for X in blocks]))


def _winners(scores: np.ndarray) -> np.ndarray:
    return np.stack([scores.argmax(axis=1), scores.max(axis=1)], axis=1)


@dataclass
class _Tally:
    classes: list[str]
    seen: Counter[tuple[str, str]] = field(default_factory=Counter)
    right: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, data: Dataset, predicted: np.ndarray) -> None:
        if data.labels is None:
            return
        if data.chosen_with is not None and (seen := data.chosen_with[data.held_out_rows()].sum()):
            log.warning(
                f"The labels of {seen:,} held-out rows helped to choose these columns, so their accuracy is "
                "too high. Give the split to `vfs select` or `vfs compress` too."
            )
        spelling = respelt(set(data.labels), self.classes)
        parts = ["all"] * len(predicted) if data.split is None else data.split
        for part, label, guess in zip(parts, data.labels, predicted, strict=True):
            if label:
                key = part or "other", spelling[label]
                self.seen[key] += 1
                self.right[key] += spelling[label] == guess

    def accuracies(self) -> list[Accuracy]:
        labels = {label for _, label in self.seen}
        if strangers := sorted(labels.difference(self.classes)):
            if len(strangers) == len(labels):
                log.info(
                    f"No accuracy is given, as the model knows none of the labels: {listing(strangers)}."
                )
                return []
            log.warning(f"Labels that the model does not know count as wrong: {listing(strangers)}.")
        counts = defaultdict(list)
        for key, seen in self.seen.items():
            counts[key[0]].append((self.right[key], seen))
        results = []
        for part in filter(counts.__contains__, _PARTS):
            right, total = np.array(counts[part]).T
            results.append(
                Accuracy(part, int(total.sum()), right.sum() / total.sum(), (right / total).mean())
            )
        return results
