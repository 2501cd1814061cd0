from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from vision_fs.cli.options import Force, Json, Seed, Threads
from vision_fs.cli.output import print_json, printable

ITEMS_SHOWN = 20


def info(
    file: Annotated[Path, Argument(metavar="FILE", help="A vectors, codes, model or encoder file.")],
    threads: Threads = None,
    seed: Seed = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Show what a vfs file holds, and what made it."""
    from vision_fs.workflows.info import describe_file

    facts = describe_file(file)
    if json:
        print_json([facts])
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        if text := _as_text(value):
            print(printable(f"{name.replace('_', ' '):{width}}  {text}"))


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}: {_as_text(item)}" for name, item in value.items()]
    if isinstance(value, list):
        more = f" and {len(value) - ITEMS_SHOWN:,} more (see --json)" * (len(value) > ITEMS_SHOWN)
        return ", ".join(map(str, value[:ITEMS_SHOWN])) + more
    return f"{value:.3g}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value
