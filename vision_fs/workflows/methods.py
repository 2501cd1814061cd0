"""`vfs methods`: every selector, codec, quantiser and descriptor, with those of other packages."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args

from vision_fs import registry

_QUANTISERS = {
    "sign": "One bit about zero.",
    "bit": "One bit about the training mean; the default under a byte budget.",
    "int2": "Two bits a value.",
    "int4": "Four bits a value.",
    "int8": "One byte a value.",
    "f16": "A half-precision float.",
}
# Each has an option of its own, or its place in the method string.
_SET_ELSEWHERE = ("k", "n_bytes", "seed", "quantiser", "step", "cells")


def list_methods() -> list[dict[str, Any]]:
    """Return {name, kind, labels, options, summary, plugin, error} for each method."""
    quantisers = [_row(name, "quantiser", summary=_QUANTISERS[name]) for name in registry.QUANTISERS]
    selectors, codecs, descriptors = map(_described, get_args(registry.Kind))
    return [*selectors, *codecs, *quantisers, *descriptors]


def _described(kind: registry.Kind) -> Iterator[dict[str, Any]]:
    built_in = registry.built_in(kind)
    for name, home in registry.entries(kind).items():
        plugin = None if name in built_in else home
        try:
            yield _row(name, kind, plugin=plugin, **_facts(registry.load(kind, name)))
        except Exception as error:  # Importing a plug-in runs its code, which may raise anything.
            yield _row(name, kind, plugin=plugin, error=f"{type(error).__name__}: {error}")


def _facts(cls: type) -> dict[str, Any]:
    labels = getattr(cls, "labels", None)
    options = {
        name: parameter.default if isinstance(parameter.default, int | float | str | None) else None
        for name, parameter in inspect.signature(cls).parameters.items()
        if name not in _SET_ELSEWHERE
    }
    summary = " ".join((inspect.getdoc(cls) or "").partition("\n\n")[0].split())
    return {"labels": labels if isinstance(labels, str) else None, "options": options, "summary": summary}


def _row(name: str, kind: str, **facts: Any) -> dict[str, Any]:
    blank: dict[str, Any] = {"labels": None, "options": {}, "summary": "", "plugin": None, "error": None}
    return {"name": name, "kind": kind} | blank | facts
