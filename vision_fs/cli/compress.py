from pathlib import Path
from typing import Annotated

from typer import Option

from vision_fs.cli import options
from vision_fs.cli.encoder_options import with_encoder_options
from vision_fs.cli.output import print_json, printable, progress_bar
from vision_fs.workflows.encoder_choice import EncoderChoice

SUMMARY = "{file}: {rows:,} codes of {bytes:,} bytes by {method}. The codec takes {model_bytes:,} bytes."


@with_encoder_options
def compress(
    data: options.Data,
    method: options.CodecMethod = None,
    n_bytes: options.Bytes = None,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The codes file to write.")] = Path(
        "codes.h5"
    ),
    codec: options.CodecFile = None,
    fit_on: options.FitOn = None,
    label: options.Label = None,
    id: options.Id = None,
    transpose: options.Transpose = False,
    labels: options.Labels = None,
    *,
    choice: EncoderChoice,
    strict: options.Strict = False,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    seed: options.Seed = 0,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Turn each item of DATA into a code of a fixed size."""
    from vision_fs.workflows import compress as workflow
    from vision_fs.workflows.data import Source
    from vision_fs.workflows.fitting import CodecChoice

    source = Source(data, label, id, transpose, labels, strict, choice, scheduler)
    with progress_bar() as progress:
        summary = workflow.compress(
            source, CodecChoice(method or "", n_bytes, fit_on or (), codec), output, force, seed, progress
        )
    if json:
        print_json([summary])
    else:
        print(printable(SUMMARY.format_map(summary)))
