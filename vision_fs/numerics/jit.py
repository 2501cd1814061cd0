"""The one way in which kernels are compiled: serial, free of the GIL, on first use, cached on disk."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile `function` with numba. It assumes clean arrays: nothing checks its indices."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # There is no writable folder for the cache.
        return cast(Function, numba.njit(**_OPTIONS)(function))


@cache
def _announce_once() -> None:
    logging.getLogger(__name__).info("Compiling for this processor: a few seconds, on first use only.")


class _Announcer(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if str(started.data["dispatcher"].py_func.__module__).startswith("vision_fs."):
            _announce_once()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
