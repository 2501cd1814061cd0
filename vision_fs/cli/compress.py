from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from vision_fs.cli import options
from vision_fs.cli.option_groups import with_source
from vision_fs.cli.output import print_summary, progress_bar

if TYPE_CHECKING:
    from vision_fs.workflows.data import Source

SUMMARY = "{file}: {rows:,} codes of {bytes:,} bytes by {method}. The codec takes {model_bytes:,} bytes."


@with_source
def compress(
    method: options.CodecMethod = None,
    n_bytes: options.Bytes = None,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The codes file to write.")] = Path(
        "codes.h5"
    ),
    codec: options.CodecFile = None,
    fit_on: options.FitOn = None,
    *,
    source: "Source",
    threads: options.Threads = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Turn each item of DATA into a code of a fixed size."""
    from vision_fs.workflows import compress as workflow
    from vision_fs.workflows.fitting import CodecChoice

    choice = CodecChoice(method or "", n_bytes, fit_on or (), codec)
    with progress_bar() as progress:
        summary = workflow.compress(source, choice, output, force, seed, progress)
    print_summary(summary, SUMMARY, json)
