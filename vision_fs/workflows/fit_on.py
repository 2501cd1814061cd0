"""`--fit-on`: other data to fit a method on, pooled and brought into the columns of the main data."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import Matrix, Stacked, row_blocks
from vision_fs.progress import Progress
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.recipe import Schema
from vision_fs.storage.tables.columns import row_numbers
from vision_fs.workflows.data import Source, is_listing, read_source, training_part, with_vectors
from vision_fs.workflows.matching import conform, require_same_encoder

if TYPE_CHECKING:
    from vision_fs.fisher.encoder import Encoder

log = logging.getLogger(__name__)

# Where fewer rows than this are distinct, as in a table of categories, equal values do not show a copy.
MOSTLY_DISTINCT = 0.9


@dataclass(frozen=True)
class FitOn:
    """The sources, read but not yet encoded."""

    parts: list[tuple[Source, Dataset]]
    encoder: Encoder | None = None
    """That of a vectors file among them, which every folder has to share."""

    @contextmanager
    def pooled(self, schema: Schema | None, seed: int, progress: Progress) -> Iterator[Dataset]:
        """Yield all their training rows as one, in the columns of `schema` or else of the first.

        The classes of different sources stay apart.
        """
        matrices: list[Matrix] = []
        labels: list[str] = []
        with ExitStack() as stack:
            for number, (source, listed) in enumerate(self.parts):
                encoder = schema.encoder if schema else self.encoder
                if is_listing(listed) and schema and encoder is None:
                    raise VfsError("Images cannot be mixed with rows from a table. Give --fit-on a table.")
                part = stack.enter_context(
                    with_vectors(training_part(listed), source, seed, progress, encoder)
                )
                schema = schema or Schema.of(part)
                matrices.append(conform(part, schema))
                known = [""] * len(part.ids) if part.labels is None else part.labels
                labels += [label and f"{number}/{label}" for label in known]
            assert schema is not None
            yield Dataset(
                Stacked(matrices) if len(matrices) > 1 else matrices[0],
                row_numbers(len(labels)),
                np.array(labels, object),
                names=schema.names,
                encoder=schema.encoder,
                columns=schema.columns,
            )


def read_fit_on(source: Source, data: Dataset, paths: Sequence[Path]) -> FitOn:
    """Read the paths that are given beside `source`, whose own rows or images are `data`."""
    parts = [(other, read_source(other)) for other in map(source.beside, paths)]
    for other, listed in parts:
        if not len(listed.training_rows()):
            raise VfsError(f"{other.path} has a split with no training rows. Give --fit-on other data.")
    for other, listed in parts:
        if listed.encoder and is_listing(data):
            from vision_fs.workflows.images import choose_encoder

            lender = source.choice.source or str(other.path)
            encoder = choose_encoder(data, replace(source.choice, source=lender))
            require_same_encoder(listed, Schema(encoder.dimensions, encoder=encoder))
            return FitOn(parts, encoder)
    return FitOn(parts)


def without_scored(pool: Dataset, data: Dataset, scored: np.ndarray) -> Dataset:
    """Return the pool less its copies of the rows of `data` that will be scored, found by their values."""
    # Vectors of images may have been stored in half precision on one side alone.
    dtype = np.float16 if data.encoder else np.float32
    answers = set(_digests(data.part(scored).X, dtype))
    is_copy = np.array([digest in answers for digest in _digests(pool.X, dtype)])
    if not is_copy.any() or len(answers) < MOSTLY_DISTINCT * len(scored):
        return pool
    if is_copy.all():
        raise VfsError("Every row of --fit-on is scored, so methods would see the answers. Leave it out.")
    log.warning(f"{is_copy.sum():,} rows of --fit-on are also scored, so nothing is fitted on them.")
    return pool.part(np.flatnonzero(~is_copy))


def _digests(X: Matrix, dtype: type) -> list[bytes]:
    rows = (row for _, block in row_blocks(X) for row in block.astype(dtype))
    return [blake2b(row.tobytes(), digest_size=16).digest() for row in rows]
