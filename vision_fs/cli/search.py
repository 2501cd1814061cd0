from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vision_fs.cli import options
from vision_fs.cli.output import print_json, print_table, progress_bar


def search(
    file: Annotated[Path, Argument(metavar="FILE", help="A vectors file or a codes file.")],
    queries: Annotated[
        list[str],
        Argument(metavar="QUERY...", help="Images, folders, vectors files, tables, or ids of items in FILE."),
    ],
    k: Annotated[int, Option("-k", min=1, help="How many items to find for each query.")] = 10,
    coded: Annotated[bool, Option("--coded", help="Compress the queries too.")] = False,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the results in a .png or .jpg contact sheet.")
    ] = None,
    label: options.Label = None,
    id: options.Id = None,
    transpose: options.Transpose = False,
    strict: options.Strict = False,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Find the items in FILE that are nearest to each QUERY."""
    from vision_fs.workflows import search as workflow
    from vision_fs.workflows.data import Source

    stored = Source(file, label, id, transpose, strict=strict)
    with progress_bar() as progress:
        results = workflow.search(stored, queries, k, coded, sheet, force, progress)
    hits = (
        (query.id, rank, item, score)
        for query, items, scores in results
        for rank, (item, score) in enumerate(zip(items, scores, strict=True), 1)
    )
    if json:
        print_json(
            {"query": query, "rank": rank, "id": item.id, "score": score} for query, rank, item, score in hits
        )
    else:
        lines = ((query, rank, f"{score:.4f}", item.path or item.id) for query, rank, item, score in hits)
        print_table(("query", "rank", "score", "item"), lines, right=("rank", "score"))
