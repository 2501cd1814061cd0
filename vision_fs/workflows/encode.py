"""`vfs encode`: bring a vectors file up to date with a folder, encoding only what no earlier run has."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vision_fs.fisher.encoder import Encoder
from vision_fs.images.decode import UnreadableImage
from vision_fs.progress import Progress, silent
from vision_fs.storage.atomic import check_output, require_space
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.folder import image_paths, list_images
from vision_fs.storage.journal import Entry, Journal, Source
from vision_fs.storage.tables.formats import require_vfs_name
from vision_fs.storage.vectors import read_vectors
from vision_fs.storage.workspace import Origin, Output, Workspace, open_workspace
from vision_fs.workflows.cluster import require_scheduler
from vision_fs.workflows.images import encode_each, note_flat, nothing_readable, skip
from vision_fs.workflows.overwriting import Request, dropping_rows, earlier_output, settle_origin

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """What the output holds, and how many of its rows this run encoded."""

    rows: int
    dimensions: int
    encoded: int
    encoder: str
    skipped: dict[str, str]
    """The reason for each id."""
    flat: list[str]


def encode_folder(request: Request, progress: Progress = silent) -> Summary:
    """Write or update `request.output`. After a failure of any kind, the same request goes on."""
    check_output(request.output, True, request.labels)
    require_vfs_name(request.output)
    images = list_images(request.folder, request.labels)
    if request.scheduler is not None:
        require_scheduler(request.scheduler)
    with open_workspace(request.output) as workspace:
        origin, earlier = settle_origin(request, images, workspace, earlier_output(request), progress)
        run = _Run(request, images, origin, earlier, progress)
        return run.confirm_current(workspace) or run.complete(workspace)


@contextmanager
def temporary_vectors(
    images: Dataset,
    encoder: Encoder,
    strict: bool = False,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> Iterator[Dataset]:
    """Encode listed images into the temporary folder, and yield their Dataset."""
    with TemporaryDirectory(prefix="vfs-") as folder:
        advice = "Set TMPDIR to a larger disk, or run `vfs encode` first"
        require_space(Path(folder), 4 * len(images.ids) * encoder.dimensions, advice)
        request = Request(
            images.root or Path(), Path(folder, "vectors.h5"), strict=strict, scheduler=scheduler
        )
        origin = Origin(encoder, str(request.folder), "float32", None)
        with open_workspace(request.output) as workspace:
            _Run(request, images, origin, None, progress).complete(workspace)
        yield read_vectors(request.output)


def _source(name: str, path: str) -> Source:
    try:
        status = Path(path).stat()
    except OSError:  # Decoding will say what is wrong.
        return Source(name, -1, -1)
    return Source(name, status.st_size, status.st_mtime_ns)


class _Run:
    """One pass over the listed images. `earlier` is the present output, if the same origin made it."""

    def __init__(
        self, request: Request, images: Dataset, origin: Origin, earlier: Output | None, progress: Progress
    ) -> None:
        self.request, self.images, self.origin = request, images, origin
        self.earlier, self.progress = earlier, progress
        self.paths = image_paths(images, range(len(images.ids)))
        self.sources = list(map(_source, images.ids, self.paths))
        self.protected = set() if earlier is None or request.force else set(earlier.dataset.ids)

    def confirm_current(self, workspace: Workspace) -> Summary | None:
        """Return a summary if the output needs no change, which spares copying it."""
        if self.earlier is None:
            return None
        was_skipped = self.earlier.skipped
        kept = [row for row, source in enumerate(self.sources) if source.id not in was_skipped]
        retried = [row for row, source in enumerate(self.sources) if source.id in was_skipped]
        if (
            [self.sources[row] for row in kept] != self.earlier.sources
            or len(retried) != len(was_skipped)
            or not _same_labels(self.images, kept, self.earlier.dataset)
        ):
            return None
        skipped = {}
        with closing(encode_each([self.paths[row] for row in retried], self.origin.encoder)) as outcomes:
            for row, outcome in zip(retried, outcomes, strict=True):
                if not isinstance(outcome, UnreadableImage):
                    return None
                skipped[self.sources[row].id] = outcome.reason
        for name, reason in skipped.items():
            skip(name, reason, self.request.strict)
        workspace.clear()
        return self._summary(len(kept), 0, skipped, self.earlier.flat)

    def complete(self, workspace: Workspace) -> Summary:
        """Deal with every image that the last journal lacks, and put the output in place."""
        donors: list[Journal | Output] = [*workspace.journals, *filter(None, [self.earlier])]
        if workspace.journals and self._can_continue(workspace.journals[-1].entries):
            journal = workspace.journals[-1]
            donors.remove(journal)
            log.info("Going on from image %s of %s.", f"{len(journal.entries):,}", f"{len(self.sources):,}")
        else:
            journal = workspace.add_journal(self.origin)
        to_come = len(self.sources) - len(journal.entries)
        require_space(
            workspace.folder, to_come * journal.row_bytes, "Make room, then run the same command again"
        )
        encoded = self._fill(journal, donors)
        if not (rows := len(journal.sources)):
            workspace.clear()
            raise nothing_readable(self.images)
        workspace.finish(journal, self.origin, self.images, self.request.labels is not None)
        skipped = {entry.source.id: entry.problem for entry in journal.entries if entry.problem}
        return self._summary(
            rows, encoded, skipped, [entry.source.id for entry in journal.entries if entry.flat]
        )

    def _can_continue(self, entries: Sequence[Entry]) -> bool:
        """A journal goes on if the listing begins as it does, and this run too may skip what it skipped."""
        skipped = {entry.source.id for entry in entries if entry.problem}
        if skipped and (self.request.strict or skipped & self.protected):
            return False
        return [entry.source for entry in entries] == self.sources[: len(entries)]

    def _fill(self, journal: Journal, donors: Sequence[Journal | Output]) -> int:
        """Append the remaining images, copying the rows that a donor has. Return how many were encoded."""
        for entry in journal.entries:
            self._report(entry)
        known = {source: (donor, row) for donor in donors for row, source in enumerate(donor.sources)}
        remaining, encoded = range(len(journal.entries), len(self.sources)), 0
        new_paths = [self.paths[i] for i in remaining if self.sources[i] not in known]
        outcomes = encode_each(new_paths, self.origin.encoder, self.request.scheduler)
        with journal.appending() as append, closing(outcomes):
            for i in remaining:
                source = self.sources[i]
                donor, row = known.get(source, (None, 0))
                outcome = next(outcomes) if donor is None else donor.read_row(row)
                if isinstance(outcome, UnreadableImage):
                    entry, vector = Entry(source, problem=outcome.reason), None
                else:
                    entry, vector = Entry(source, flat=not outcome.any()), outcome
                    encoded += donor is None
                self._report(entry)
                append(entry, vector)
                self.progress("Encoding", i + 1, len(self.sources))
        return encoded

    def _report(self, entry: Entry) -> None:
        name = entry.source.id
        if entry.problem and name in self.protected:
            raise dropping_rows(
                self.request, f"{name} can no longer be read ({entry.problem})", 1, len(self.protected)
            )
        if entry.problem:
            skip(name, entry.problem, self.request.strict)
        elif entry.flat:
            note_flat(name)

    def _summary(self, rows: int, encoded: int, skipped: dict[str, str], flat: list[str]) -> Summary:
        encoder = self.origin.encoder
        return Summary(rows, encoder.dimensions, encoded, encoder.fingerprint, skipped, flat)


def _same_labels(images: Dataset, rows: list[int], stored: Dataset) -> bool:
    pairs = ((getattr(images, name), getattr(stored, name)) for name in ("labels", "split", "queries"))
    return all(np.array_equal(new if new is None else new[rows], old) for new, old in pairs)  # type: ignore[arg-type]
