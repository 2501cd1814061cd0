from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vision_fs.cli import options
from vision_fs.cli.option_groups import with_source
from vision_fs.cli.output import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from vision_fs.workflows.data import Source


@with_source
def select(
    method: Annotated[
        str, Option("-m", "--method", metavar="NAME", help="A selector, such as mrmr or mi:bins=5.")
    ] = "mi",
    k: Annotated[int, Option("-k", min=1, help="How many features to keep.")] = 10,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", help="Write the reduced table, in the format of its suffix."
        ),
    ] = None,
    *,
    source: "Source",
    threads: options.Threads = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Rank the features of DATA, best first."""
    from vision_fs.workflows.select import select_features

    with progress_bar() as progress:
        rows = select_features(source, method, k, output, force, seed, progress)
    if json:
        print_json(rows)
    else:
        lines = ((row["rank"], row["index"], row["name"], f"{row['score']:.5g}") for row in rows)
        print_table(("rank", "index", "name", "score"), lines, right=("rank", "index", "score"))
