"""Options that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def _limit_threads(threads: int | None) -> int | None:
    if threads:
        # Libraries read these as they load; those already loaded have to be told.
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
        if "numpy" in sys.modules:
            from threadpoolctl import threadpool_limits

            threadpool_limits(threads)
    return threads


Threads = Annotated[
    int | None, Option(min=1, max=1024, callback=_limit_threads, help="Threads to use. [default: every core]")
]
_SEED = Option(min=0, max=2**31 - 1, help="Seed of every random choice.")
Seed = Annotated[int, _SEED]
OptionalSeed = Annotated[int | None, _SEED]
Force = Annotated[bool, Option("--force", help="Overwrite the output.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON list.")]

Data = Annotated[Path, Argument(metavar="DATA", help="An image folder, a vectors file or a table.")]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The table's column of class labels.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The table's column of row names.")]
Transpose = Annotated[bool, Option("--transpose", help="The table has features in rows.")]
Labels = Annotated[
    Path | None,
    Option(metavar="FILE", help="A table with the columns file, label and optionally split, query."),
]
Strict = Annotated[bool, Option("--strict", help="Fail on an unreadable image instead of skipping it.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Encode on this Dask cluster.")]

CodecMethod = Annotated[
    str | None, Option("-m", "--method", metavar="SPEC", help="How to compress: mi+sign, pq, pca+int4...")
]
Bytes = Annotated[int | None, Option("--bytes", min=1, help="The most bytes that a code may take.")]
CodecFile = Annotated[
    Path | None, Option("--codec", metavar="FILE", help="Use the fitted codec in a codes or model file.")
]
FitOn = Annotated[list[Path] | None, Option(metavar="DATA", help="Fit on other data. Repeat for several.")]
