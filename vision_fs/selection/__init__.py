"""Feature selectors. Each is a class here, imported on first use, and has a name for `make_selector`."""

from pkgutil import resolve_name
from typing import Any

from vision_fs import registry
from vision_fs.errors import VfsError
from vision_fs.selection.base import Ranking, Selector

_HOMES = {home.partition(":")[2]: home for home in registry.built_in("selector").values()}

__all__ = ["Ranking", "Selector", "make_selector"]
__all__ += _HOMES


def make_selector(method: str, **parameters: Any) -> Selector:
    """Return the unfitted selector that a string such as `mrmr:bins=3` names."""
    parsed = registry.parse_method(method)
    if parsed.kind != "selector" or parsed.quantiser:
        raise VfsError(f"{method!r} makes codes, not a ranking. Use `vfs compress` or make_codec for it.")
    return parsed.build(**parameters)


def __getattr__(name: str) -> type[Selector]:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(_HOMES[name])
