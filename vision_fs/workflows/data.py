"""DATA, whatever it is: a folder of images, a vectors file or a table.

Reading is cheap: a folder is only listed, as a Dataset with no columns. `with_vectors` then encodes it to
disk, for fitting, and `map_rows` streams it through a function without keeping the vectors. The image
libraries are imported only when there are images.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import BLOCK_VALUES, Matrix, spans, take_rows
from vision_fs.progress import Progress, silent
from vision_fs.storage.codes import open_codes
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.folder import list_images
from vision_fs.storage.hdf5 import file_kind, is_vfs_file
from vision_fs.storage.label_file import read_label_file
from vision_fs.storage.recipe import Recipe, Schema
from vision_fs.storage.tables import read_table
from vision_fs.storage.tables.formats import has_table_suffix
from vision_fs.storage.vectors import read_vectors
from vision_fs.storage.workspace import read_output
from vision_fs.workflows.encoder_choice import EncoderChoice
from vision_fs.workflows.matching import conform

if TYPE_CHECKING:
    from vision_fs.fisher.encoder import Encoder

log = logging.getLogger(__name__)

ROWS_AT_ONCE = 1 << 14
_VALUES_AT_ONCE = 4 * BLOCK_VALUES  # Enough blocks to keep several threads busy.


@dataclass(frozen=True)
class Source:
    """A path, and what the user said about how to read it."""

    path: Path
    label: str | None = None
    id: str | None = None
    transpose: bool = False
    labels: Path | None = None
    strict: bool = False
    choice: EncoderChoice = field(default_factory=EncoderChoice)
    scheduler: str | None = None

    @property
    def files(self) -> list[Path]:
        """All that is read, and so must not be overwritten."""
        encoder = self.choice.source and Path(self.choice.source)
        return [path for path in (self.path, self.labels, encoder) if path]

    def beside(self, path: Path) -> Source:
        """Return other data, to be read in the same way. The labels file belongs to this source alone."""
        other = replace(
            self, path=path, labels=None, choice=self.choice if path.is_dir() else EncoderChoice()
        )
        if path.is_dir() or is_vfs_file(path):
            return replace(other, label=None, id=None, transpose=False)
        return other


def is_listing(data: Dataset) -> bool:
    """Tell images that are not encoded yet."""
    return data.X.shape[1] == 0


def read_source(source: Source, features: Sequence[str] = ()) -> Dataset:
    """List a folder, open a vectors file or read a table. `features` are names of known feature columns."""
    path = source.path
    _require_existing(path)
    is_table = not path.is_dir() and not is_vfs_file(path)
    if not is_table and (source.label or source.id or source.transpose):
        raise VfsError(
            f"--label, --id and --transpose are for tables, and {path} is not one. A labels file is --labels."
        )
    if path.is_dir():
        return list_images(path, source.labels)
    if source.choice:
        raise VfsError(f"{path} already holds vectors. Leave out the encoder options, or give the images.")
    if is_table:
        return _labelled(read_table(path, source.label, source.id, source.transpose, features), source)
    data = _labelled(read_vectors(path), source)
    output = read_output(path) if source.labels else None
    if output and (seen := output.origin.held_out_but_seen(data, data.ids)):
        log.warning(
            f"The encoder of {path} was learnt from {seen:,} images that {source.labels} holds out, though "
            "not from their labels. For a clean test, give --labels to `vfs encode`."
        )
    return data


def read_coded(source: Source) -> tuple[Dataset, Recipe] | None:
    """Return the codes, as X, and their recipe, or None if the source is not a codes file."""
    if not is_vfs_file(source.path) or file_kind(source.path) != "codes":
        return None
    with open_codes(source.path) as file:
        return _labelled(file.dataset(), source), file.recipe


def read_queries(sources: Sequence[Source], schema: Schema) -> Iterator[Dataset]:
    """Read sources that may also be single images. Those in a row are listed together, named as typed."""
    for source in sources:
        _require_existing(source.path)
    features = schema.names if schema.names and schema.encoder is None else ()
    for are_images, group in groupby(sources, lambda source: _is_image_file(source.path)):
        if are_images:
            images = list(group)
            ids = np.array([str(source.path) for source in images], object)
            yield _labelled(Dataset(np.empty((len(ids), 0), np.float32), ids, root=Path()), images[0])
        else:
            yield from (read_source(source, features) for source in group)


def _require_existing(path: Path) -> None:
    if not path.exists():
        raise VfsError(f"{path} does not exist. Check the name.")
    if not path.is_dir() and not path.is_file():
        raise VfsError(f"{path} is a pipe or a device. Save the data in a file first.")


def _is_image_file(path: Path) -> bool:
    return path.is_file() and not has_table_suffix(path) and not is_vfs_file(path)


def _labelled(data: Dataset, source: Source) -> Dataset:
    if source.labels is None:
        return data
    return replace(data, **read_label_file(source.labels, data.root or Path(), data.ids.tolist()))


def training_part(data: Dataset) -> Dataset:
    """Return the training rows alone, which spares encoding the others."""
    rows = data.training_rows()
    if len(rows) == len(data.ids):
        return data
    log.info(f"Using the {len(rows):,} training rows of {len(data.ids):,}.")
    return data.part(rows)


@contextmanager
def with_vectors(
    data: Dataset,
    source: Source,
    seed: int = 0,
    progress: Progress = silent,
    encoder: Encoder | None = None,
) -> Iterator[Dataset]:
    """Yield `data`, encoding it into a temporary file if it is a listing, with `encoder` if there is one."""
    if not is_listing(data):
        yield data
        return
    from vision_fs.workflows.encode import temporary_vectors
    from vision_fs.workflows.images import choose_encoder

    encoder = encoder or choose_encoder(data, source.choice, seed, progress)
    with temporary_vectors(data, encoder, source.strict, progress, source.scheduler) as vectors:
        yield vectors


def map_rows(
    data: Dataset,
    source: Source,
    recipe: Recipe,
    function: Callable[[Matrix], np.ndarray],
    stage: str,
    progress: Progress = silent,
) -> Dataset:
    """Return `data` with `function` of its rows as X, block by block. Unreadable images lose their rows.

    The function is given the rows in the columns of the recipe's schema.
    """
    if is_listing(data):
        blocks = _image_blocks(data, source, recipe.schema, progress)
    else:
        X = conform(data, recipe.schema, recipe.codec.columns_ if recipe.codec else None)
        blocks = _matrix_blocks(X, stage, progress)
    rows, results = zip(*((rows, function(block)) for rows, block in blocks), strict=True)
    return data.part(np.concatenate(rows), np.concatenate(results))


def _matrix_blocks(X: Matrix, stage: str, progress: Progress) -> Iterator[tuple[np.ndarray, Matrix]]:
    n, d = X.shape
    for span in spans(n, min(ROWS_AT_ONCE, _VALUES_AT_ONCE // d)):
        rows = np.arange(span.start, span.stop)
        yield rows, take_rows(X, rows)
        progress(stage, span.stop, n)


def _image_blocks(
    images: Dataset, source: Source, schema: Schema, progress: Progress
) -> Iterator[tuple[np.ndarray, Matrix]]:
    if schema.encoder is None:
        raise VfsError("This file was made from a table, so it has no encoder for images. Give a table.")
    from vision_fs.workflows.images import encoded_rows

    columns = slice(None) if schema.columns is None else schema.columns
    encoded = encoded_rows(images, schema.encoder, source.strict, progress, source.scheduler)
    stream = ((row, vector[columns]) for row, vector in encoded)
    while batch := list(islice(stream, 1 + BLOCK_VALUES // schema.width)):
        rows, vectors = zip(*batch, strict=True)
        yield np.array(rows), np.stack(vectors)
