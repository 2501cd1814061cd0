from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vision_fs.cli import options
from vision_fs.cli.output import print_json, print_table, progress_bar, remark


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from `vfs train`.")],
    data: Annotated[
        list[Path],
        Argument(metavar="DATA...", help="Images, folders, vectors files, tables, or one codes file."),
    ],
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="Write the predictions to a CSV or TSV file."),
    ] = None,
    label: options.Label = None,
    id: options.Id = None,
    transpose: options.Transpose = False,
    labels: options.Labels = None,
    strict: options.Strict = False,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Label each item of DATA, and give the accuracy where labels are known."""
    from vision_fs.workflows import predict as workflow
    from vision_fs.workflows.data import Source

    sources = [Source(path, label, id, transpose, labels, strict, scheduler=scheduler) for path in data]
    with progress_bar() as progress:
        predictions, accuracies = workflow.predict(model, sources, output, force, progress)
    if json:
        print_json(prediction._asdict() for prediction in predictions)
    elif output is None:
        lines = ((name, winner, f"{score:.3f}") for name, winner, score in predictions)
        print_table(("id", "label", "score"), lines, right=("score",))
    for part, items, overall, per_class in accuracies:
        line = f"Accuracy, {part}: {overall:.1%} of {items:,} items; mean per class {per_class:.1%}"
        (remark if json else print)(line)
