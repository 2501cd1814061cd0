"""`vfs compare`: from files to a comparison and its report."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from vision_fs.errors import VfsError
from vision_fs.progress import Progress, silent
from vision_fs.storage.recipe import Schema
from vision_fs.workflows.compare.plan import Request
from vision_fs.workflows.compare.results import Comparison
from vision_fs.workflows.compare.run import run_comparison
from vision_fs.workflows.compare.tasks import require_labels
from vision_fs.workflows.data import Source, read_source, with_vectors
from vision_fs.workflows.fit_on import read_fit_on
from vision_fs.workflows.report import prepare_folder, write_report


def compare_files(
    source: Source,
    request: Request,
    fit_on: Sequence[Path] = (),
    output: Path | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Comparison:
    """Compare on a folder, a vectors file or a table, and write the report into `output` if it is given."""
    listed = read_source(source)
    require_labels(listed)
    others = read_fit_on(source, listed, fit_on)
    if any(path.samefile(source.path) for path in fit_on):
        raise VfsError(
            "--fit-on names the data that is scored, so methods would see the answers. Leave it out."
        )
    if output:
        prepare_folder(output, force, *source.files, *fit_on)
    with (
        with_vectors(listed, source, request.seed, progress, others.encoder) as data,
        others.pooled(Schema.of(data), request.seed, progress) if fit_on else nullcontext() as elsewhere,
    ):
        comparison = run_comparison(data, request, elsewhere, progress)
    if output:
        write_report(output, comparison, source.path.resolve().name, force)
    return comparison
