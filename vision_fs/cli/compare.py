from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vision_fs.cli import options
from vision_fs.cli.option_groups import with_source
from vision_fs.cli.output import print_json, print_table, printable, progress_bar, remark

if TYPE_CHECKING:
    from vision_fs.workflows.data import Source


@with_source
def compare(
    methods: Annotated[
        list[str] | None,
        Option("-m", "--method", metavar="SPEC", help="A method, such as mi+sign or pq. Repeat for several."),
    ] = None,
    n_bytes: Annotated[str | None, Option("--bytes", metavar="64,256", help="Sizes of a code.")] = None,
    features: Annotated[str | None, Option(metavar="50,30%", help="Numbers of features to keep.")] = None,
    task: Annotated[str | None, Option(metavar="NAME", help="classify, retrieve or cluster.")] = None,
    classifier: Annotated[str, Option(metavar="NAME", help="svm or 1nn.")] = "svm",
    coded: Annotated[bool, Option("--coded", help="In retrieval, code the queries too.")] = False,
    fit_on: options.FitOn = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="Write an HTML report and a CSV file here.")
    ] = None,
    *,
    source: "Source",
    threads: options.Threads = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Score selection and compression side by side on DATA."""
    from vision_fs.workflows.compare.files import compare_files
    from vision_fs.workflows.compare.plan import Request
    from vision_fs.workflows.compare.table import TEXT_COLUMNS, table_cells
    from vision_fs.workflows.report import PAGE

    request = Request(methods, n_bytes, features, task, classifier, coded, seed)
    with progress_bar() as progress:
        comparison = compare_files(source, request, fit_on or (), output, force, progress)
    if json:
        print_json(comparison.rows)
    else:
        print(comparison.task.describe(), end="\n\n")
        header, cells = table_cells(comparison)
        print_table(header, cells, right=set(header) - set(TEXT_COLUMNS))
        print("", *map(printable, comparison.advice()), sep="\n")
    if output:
        remark(f"The report is {output / PAGE}.")
