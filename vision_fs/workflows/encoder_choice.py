"""What the user said about the encoder. It loads no numeric library, so that `--help` can import it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vision_fs.fisher.settings import EncoderSettings


@dataclass(frozen=True)
class EncoderChoice:
    """False when nothing was said."""

    source: str | None = None
    """`--encoder`: a vfs file, or "general"."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The other options that were given, as keyword arguments of `make_settings`."""

    def __bool__(self) -> bool:
        return self.source is not None or bool(self.options)


def as_typed(settings: EncoderSettings) -> dict[str, str]:
    """Return the settings as a user would type them."""
    values = asdict(settings) | {
        "cells": ",".join(map(str, settings.cells)),
        "pyramid": ",".join(f"{rows}x{columns}" for rows, columns in settings.pyramid),
    }
    return {
        name.replace("_", "-"): ("on" if value else "off") if isinstance(value, bool) else str(value)
        for name, value in values.items()
    }


def settings_change(actual: EncoderSettings, wanted: EncoderSettings) -> str:
    """Describe the settings that differ, or return ""."""
    has, wants = as_typed(actual), as_typed(wanted)
    return "; ".join(f"{name} {has[name]}, not {wants[name]}" for name in has if has[name] != wants[name])
