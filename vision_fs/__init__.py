"""Images to Fisher vectors, and feature selection against compression at equal bytes."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vision_fs.compression.factory import make_codec
    from vision_fs.errors import VfsError
    from vision_fs.evaluation.svm import LinearSVM
    from vision_fs.fisher.vector import fisher_vector
    from vision_fs.selection import make_selector
    from vision_fs.workflows.compare import compare
    from vision_fs.workflows.transformer import FisherEncoder

__all__ = [
    "FisherEncoder",
    "LinearSVM",
    "VfsError",
    "compare",
    "fisher_vector",
    "make_codec",
    "make_selector",
]

# Imported on first use, so that `vfs --help` loads no numeric library.
_HOMES = {
    "FisherEncoder": "workflows.transformer",
    "LinearSVM": "evaluation.svm",
    "VfsError": "errors",
    "compare": "workflows.compare",
    "fisher_vector": "fisher.vector",
    "make_codec": "compression.factory",
    "make_selector": "selection",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
