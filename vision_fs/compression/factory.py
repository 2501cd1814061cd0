"""Codecs by method string, and from their saved state."""

from dataclasses import replace
from typing import Any

from vision_fs import registry
from vision_fs.compression.base import Codec, RankedCodec
from vision_fs.compression.columns import SelectedColumns
from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import State


def make_codec(method: str, n_bytes: int | None = None, seed: int = 0, **parameters: Any) -> Codec:
    """Return the unfitted codec that a string such as `mi+sign`, `pq:bits=4` or `pca+int4` names.

    A selector, `pca` and `lda` also take `k`, the number of values to keep. Their quantiser is by default
    `bit` under a byte budget, and `f16` with `k` alone.
    """
    parsed = registry.parse_method(method)
    quantiser = parsed.quantiser or ("f16" if n_bytes is None else "bit")
    if parsed.kind == "selector":
        k = parameters.pop("k", None)
        selector = parsed.build(seed=seed, **parameters)
        k = selector.k if "k" in parsed.options else k
        return SelectedColumns(n_bytes, seed, k, quantiser, str(replace(parsed, quantiser=None))).using(
            selector
        )
    if issubclass(registry.load("codec", parsed.name), RankedCodec):
        parameters.setdefault("quantiser", quantiser)
    elif parsed.quantiser:
        raise VfsError(f"{parsed.name} makes its own codes and takes no quantiser. Drop +{parsed.quantiser}.")
    if "n_bytes" in parsed.options:
        raise VfsError(
            f"The size of a code is not an option of {parsed.name}. Give --bytes, or n_bytes from Python."
        )
    return parsed.build(n_bytes=n_bytes, seed=seed, **parameters)


def restore_codec(state: State) -> Codec:
    """Return the fitted codec that `Codec.state` saved. Its class is looked up in the registry alone."""
    try:
        selected = state["learnt"]["columns_"] is not None and "method" in state["parameters"]
        return (SelectedColumns if selected else registry.load("codec", state["name"])).from_state(state)
    except (KeyError, TypeError) as error:
        raise VfsError(
            f"The saved codec is damaged or from a newer version ({error}). Fit it again."
        ) from error
