from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vision_fs.cli.option_groups import with_encoder_options
from vision_fs.cli.options import Force, Json, Labels, OptionalSeed, Scheduler, Strict, Threads
from vision_fs.cli.output import print_json, printable, progress_bar
from vision_fs.workflows.encoder_choice import EncoderChoice


class Precision(StrEnum):
    float32 = "float32"
    float16 = "float16"


@with_encoder_options
def encode(
    images: Annotated[Path, Argument(metavar="IMAGES", help="A folder, searched at any depth.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The vectors file.")] = Path(
        "features.h5"
    ),
    labels: Labels = None,
    *,
    choice: EncoderChoice,
    dtype: Annotated[Precision | None, Option(help="float16 halves the file. [default: float32]")] = None,
    strict: Strict = False,
    scheduler: Scheduler = None,
    threads: Threads = None,
    seed: OptionalSeed = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Turn a folder of images into Fisher vectors.

    Run it again to go on after an interruption, or to add the images that are new or changed.
    """
    from vision_fs.workflows.encode import encode_folder
    from vision_fs.workflows.overwriting import Request

    request = Request(images, output, choice, labels, dtype and dtype.value, seed, strict, force, scheduler)
    with progress_bar() as progress:
        summary = encode_folder(request, progress)
    if json:
        print_json([{"file": str(output), **asdict(summary)}])
        return
    counts = {
        "encoded": summary.encoded,
        "kept": summary.rows - summary.encoded,
        "flat": len(summary.flat),
        "skipped": len(summary.skipped),
    }
    details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    print(printable(f"{output}: {summary.rows:,} × {summary.dimensions:,} ({details})"))
