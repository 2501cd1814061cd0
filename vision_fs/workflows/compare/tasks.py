"""The three ways to score stored rows: classification, retrieval and clustering."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from vision_fs.errors import VfsError, listing
from vision_fs.evaluation.clustering import clustering_scores
from vision_fs.evaluation.nearest import nearest_rows
from vision_fs.evaluation.retrieval import ranking_measures, top
from vision_fs.evaluation.splits import Fold, given_fold, group_halves, stratified_folds
from vision_fs.evaluation.svm import LinearSVM
from vision_fs.numerics.checks import class_numbers
from vision_fs.numerics.matrices import ALL, sample_rows, spans
from vision_fs.storage.dataset import Dataset
from vision_fs.workflows.compare.plan import CLASSIFIERS, Request, Unit
from vision_fs.workflows.compare.stores import Floats
from vision_fs.workflows.fitting import refuse_measurements

log = logging.getLogger(__name__)

Outcome: TypeAlias = dict[str, np.ndarray]
"""Arrays with an entry for each thing scored (a row, a query or a run): the measures, and other details."""

UNLABELLED = -1
MIN_GROUPS = 4  # With fewer, a half would hold one group, and every ranking would be perfect.
MAX_QUERIES = 2000
SHOWN = 5  # Results kept of each query, for the report.
_TABLE_VALUES = 1 << 25


@dataclass
class Task(ABC):
    """Fixes the folds, and scores one fold of stored rows."""

    data: Dataset
    request: Request
    unit: Unit
    fitted_elsewhere: bool

    title: ClassVar[str]
    measures: ClassVar[Sequence[str]]
    """The first is the score."""

    def __post_init__(self) -> None:
        labels, split = require_labels(self.data), self.data.split
        self.y = np.full(len(labels), UNLABELLED)
        self.classes, self.y[labels != ""] = class_numbers(labels[labels != ""])
        if fold := given_fold(split):
            self.folds = [fold]
            self.protocol = (
                f"fitted on {len(fold.fitted):,} training rows, scored on {len(fold.scored):,} others"
            )
        else:
            rows = self.data.training_rows()
            self.folds, self.protocol = self.make_folds(rows if len(rows) else np.arange(len(labels)))
        if not all(len(self.labelled(fold.scored)) for fold in self.folds):
            raise VfsError("None of the rows to be scored has a label. Label them, or remove the split.")

    def labelled(self, rows: np.ndarray) -> np.ndarray:
        """Return those of `rows` that have a label."""
        return rows[self.y[rows] != UNLABELLED]

    @abstractmethod
    def make_folds(self, rows: np.ndarray) -> tuple[list[Fold], str]:
        """Return the folds for data that has no split, and a phrase that describes them."""

    @abstractmethod
    def gives_labels(self, use: str) -> bool:
        """Whether a method for which labels are "required", "optional" or "unused" is given them."""

    @abstractmethod
    def score(self, stored: Floats, fold: Fold) -> Outcome:
        """Score one fold."""

    @abstractmethod
    def describe(self) -> str:
        """Say in a sentence what the score is."""

    def strata(self, outcome: Outcome) -> np.ndarray:
        """Return the groups of an outcome's entries that count equally in the mean."""
        return np.zeros(len(outcome[self.measures[0]]), int)


class Classify(Task):
    title, measures = "accuracy", ("accuracy",)

    def __post_init__(self) -> None:
        super().__post_init__()
        fitted, scored = (self.classes[self.y[self.labelled(rows)]] for rows in self.folds[0])
        if not len(fitted):
            raise VfsError("None of the training rows has a label. Label them, or remove the split.")
        refuse_measurements(self.classes[self.y[self.y != UNLABELLED]])
        if strangers := sorted(set(scored).difference(fitted)):
            if len(strangers) == len(set(scored)):
                raise VfsError(
                    "No class is in both parts of the split, so none can be recognised. Use --task retrieve."
                )
            log.warning(f"Classes with no training row count as wrong: {listing(strangers)}.")

    def make_folds(self, rows: np.ndarray) -> tuple[list[Fold], str]:
        rows = self.labelled(rows)
        is_alone = np.bincount(self.y[rows])[self.y[rows]] == 1
        rows, alone = rows[~is_alone], rows[is_alone]
        if len(np.unique(self.y[rows])) < max(2, len(alone)):
            raise VfsError(
                "Too few classes have a second row to cross-validate. Check that the labels are classes."
            )
        folds = stratified_folds(rows, self.y[rows], self.request.seed)
        how = f"{len(folds)}-fold cross-validation" if len(folds) > 1 else "holding out a fifth"
        protocol = f"by {how} of {len(rows):,} rows"
        if len(alone):
            protocol += f"; classes of one row ({len(alone):,}) are fitted on but not scored"
        return [Fold(np.union1d(fitted, alone), scored) for fitted, scored in folds], protocol

    def gives_labels(self, use: str) -> bool:
        return use != "unused"

    def score(self, stored: Floats, fold: Fold) -> Outcome:
        fitted, scored = map(self.labelled, fold)
        known, asked = stored.matrix(fitted), stored.matrix(scored)
        if self.request.classifier == "svm":
            guesses = LinearSVM(seed=self.request.seed).fit(known, self.y[fitted]).predict(asked)
        else:
            guesses = self.y[fitted][nearest_rows(asked, known, standardise=self.unit == "features")]
        return {"accuracy": 1.0 * (guesses == self.y[scored]), "truth": self.y[scored], "guess": guesses}

    def describe(self) -> str:
        return f"Mean per-class accuracy of {CLASSIFIERS[self.request.classifier]}, {self.protocol}."

    def strata(self, outcome: Outcome) -> np.ndarray:
        return outcome["truth"]


class Retrieve(Task):
    title, measures = "mAP", ("map", "recall@1", "recall@10")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.folds = [fold for fold in self.folds if len(self.queries(fold))]
        if not self.folds:
            raise VfsError("No query shares its label with another row. Give matching items the same label.")

    def make_folds(self, rows: np.ndarray) -> tuple[list[Fold], str]:
        if self.fitted_elsewhere:
            return [Fold(rows[:0], rows)], f"among all {len(rows):,} rows, fitted on other data"
        if len(self.classes) < MIN_GROUPS:
            folds = stratified_folds(rows, self.y[rows], self.request.seed, count=2)
            return folds, "within each half of the rows, fitted on the other half"
        # A row without a label matches nothing, so it is a group of its own.
        groups = np.where(self.y[rows] == UNLABELLED, len(self.classes) + np.arange(len(rows)), self.y[rows])
        folds = group_halves(rows, np.unique(groups, return_inverse=True)[1], self.request.seed)
        return folds, "within each half of the groups, fitted on the other half"

    def gives_labels(self, use: str) -> bool:
        return use == "required"

    def queries(self, fold: Fold) -> np.ndarray:
        """Return the marked rows, or else any, that have a match among the scored rows."""
        rows = self.labelled(fold.scored)
        rows = rows[np.bincount(self.y[rows])[self.y[rows]] > 1]
        if self.data.queries is not None:
            rows = rows[self.data.queries[rows]]
        return rows[sample_rows(len(rows), MAX_QUERIES, seed=self.request.seed)]

    def score(self, stored: Floats, fold: Fold) -> Outcome:
        queries, rows, parts = self.queries(fold), fold.scored, []
        for span in spans(len(queries), _TABLE_VALUES // max(len(rows), self.data.X.shape[1])):
            asked, own = queries[span], rows.searchsorted(queries[span])
            table = stored.similarities(asked, rows, self.request.coded)
            precisions, recalls = ranking_measures(table, self.y[asked, None] == self.y[rows], own)
            table[np.arange(len(own)), own] = -np.inf
            found = np.full((len(own), SHOWN), -1)
            best = top([(ALL, slice(0, len(rows)), table)], len(own), len(rows) - 1, SHOWN)[1]
            found[:, : best.shape[1]] = rows[best]
            measures = dict(zip(self.measures, (precisions, *recalls.T), strict=True))
            parts.append(measures | {"query": asked, "found": found})
        return join(parts)

    def describe(self) -> str:
        count = sum(len(self.queries(fold)) for fold in self.folds)
        kind = "coded" if self.request.coded else "unquantised"
        return f"Mean average precision of {count:,} {kind} queries, {self.protocol}."


class Cluster(Task):
    title, measures = "NMI", ("nmi", "accuracy")

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_measurements(self.classes[self.y[self.y != UNLABELLED]])

    def make_folds(self, rows: np.ndarray) -> tuple[list[Fold], str]:
        return [Fold(rows, rows)], f"on {len(rows):,} rows, fitted without their labels"

    def gives_labels(self, use: str) -> bool:
        return False

    def score(self, stored: Floats, fold: Fold) -> Outcome:
        rows = self.labelled(fold.scored)
        accuracies, nmis = clustering_scores(stored.matrix(rows), self.y[rows], seed=self.request.seed)
        return {"nmi": nmis, "accuracy": accuracies}

    def describe(self) -> str:
        return f"Normalised mutual information of k-means clusters with the classes, {self.protocol}."


TASKS: dict[str, type[Task]] = {"classify": Classify, "retrieve": Retrieve, "cluster": Cluster}


def require_labels(data: Dataset) -> np.ndarray:
    """Return the labels, without which nothing can be scored."""
    if data.labels is None or not (data.labels != "").any():
        raise VfsError(
            "Comparing needs labels to score against. Put images in a folder for each class, "
            "or give --labels FILE or --label COLUMN."
        )
    return data.labels


def task_name(request: Request, data: Dataset) -> str:
    """Return the task asked for; by default retrieval if the data marks its queries, else classification."""
    retrieves = request.coded or (data.queries is not None and request.classifier == "svm")
    return request.task or ("retrieve" if retrieves else "classify")


def join(outcomes: Sequence[Outcome]) -> Outcome:
    """Return outcomes end to end."""
    return {name: np.concatenate([outcome[name] for outcome in outcomes]) for name in outcomes[0]}
