"""Groups of options that several commands share, each of which reaches the command as one object."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeAlias

from typer import Option

from vision_fs.cli import options
from vision_fs.workflows.encoder_choice import EncoderChoice

Command: TypeAlias = Callable[..., None]


def _option(kind: type, help: str, *flags: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=help)]


_ENCODER = {
    "encoder": _option(
        str, "Use the encoder in a vfs file, or `general`; learn none.", "--encoder", metavar="FILE"
    ),
    "preset": _option(str, "fast, default, accurate, retrieval or large.", metavar="NAME"),
    "descriptor": _option(str, "dsift, sift, hog or colour; join several with +.", metavar="NAME"),
    "step": _option(int, "Pixels between descriptors."),
    "cells": _option(str, "Cell sizes in pixels, one for each scale.", metavar="4,6,8,10"),
    "max_side": _option(int, "Reduce an image whose longer side is above this."),
    "min_side": _option(int, "Enlarge an image whose longer side is below this."),
    "pca": _option(int, "Dimensions kept of each descriptor."),
    "position": _option(bool, "Append each descriptor's position, after the PCA."),
    "gaussians": _option(int, "Gaussians in the mixture."),
    "pyramid": _option(str, "Grids of regions; 1x1 for none.", metavar="1x1,2x2,3x1"),
    "encoding": _option(str, "fisher or vlad.", metavar="NAME"),
    "whiten": _option(bool, "Whiten the descriptors in the PCA."),
    "intra_norm": _option(bool, "Normalise each Gaussian's block by itself."),
    "mirror": _option(bool, "Pool each image with its mirror image."),
}
# The type and default of each of a Source's fields, with `choice` standing for the encoder's options.
_SOURCE = {
    "path": (options.Data, Parameter.empty),
    "label": (options.Label, None),
    "id": (options.Id, None),
    "transpose": (options.Transpose, False),
    "labels": (options.Labels, None),
    "choice": (EncoderChoice, Parameter.empty),
    "strict": (options.Strict, False),
    "scheduler": (options.Scheduler, None),
}


def with_encoder_options(command: Command) -> Command:
    """Give a command all the encoder options, in place of its parameter `choice: EncoderChoice`."""

    def choice(encoder: str | None, **settings: Any) -> EncoderChoice:
        return EncoderChoice(encoder, {name: value for name, value in settings.items() if value is not None})

    return _spread(command, "choice", {name: (option, None) for name, option in _ENCODER.items()}, choice)


def with_source(command: Command) -> Command:
    """Give a command DATA and the options for reading it, in place of its parameter `source: Source`."""

    def source(**fields: Any) -> object:
        from vision_fs.workflows.data import Source

        return Source(**fields)

    return with_encoder_options(_spread(command, "source", _SOURCE, source))


def _spread(
    command: Command, name: str, group: dict[str, tuple[Any, Any]], join: Callable[..., object]
) -> Command:
    """Show typer a group of options in place of one parameter, which gets `join` of their values."""

    @wraps(command)
    def gather(**arguments: Any) -> None:
        joined = join(**{option: arguments.pop(option) for option in group})
        command(**arguments, **{name: joined})

    parameters = []
    for own in signature(command).parameters.values():
        members = group if own.name == name else {own.name: (own.annotation, own.default)}
        parameters += [
            Parameter(option, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for option, (kind, default) in members.items()
        ]
    gather.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather
