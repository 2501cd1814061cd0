"""`vfs compress`: any data to a codes file."""

from pathlib import Path

from vision_fs.errors import VfsError
from vision_fs.progress import Progress, silent
from vision_fs.storage.atomic import check_output
from vision_fs.storage.codes import write_codes
from vision_fs.storage.tables.formats import require_vfs_name
from vision_fs.workflows.data import Source, read_source
from vision_fs.workflows.fitting import CodecChoice, to_codes


def compress(
    source: Source,
    choice: CodecChoice,
    output: Path,
    force: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> dict[str, object]:
    """Write the codes of every row, and return {file, rows, method, bytes, model_bytes}."""
    if not choice:
        raise VfsError("Give a method and a size, such as -m mi+sign --bytes 256, or a fitted --codec.")
    check_output(output, force, *source.files, choice.file, *choice.fit_on)
    require_vfs_name(output)
    coded, recipe = to_codes(source, read_source(source), choice, seed, progress)
    write_codes(output, coded, recipe, force)
    assert recipe.codec is not None
    return {
        "file": str(output),
        "rows": len(coded.ids),
        "method": recipe.method,
        "bytes": recipe.codec.code_bytes,
        "model_bytes": recipe.codec.model_bytes,
    }
