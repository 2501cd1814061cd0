"""The options that choose an encoder, declared once for every command that takes images."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from vision_fs.workflows.encoder_choice import EncoderChoice


def _option(kind: type, help: str, *flags: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, Option(*flags, metavar=metavar, help=help)]


_OPTIONS = {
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


def with_encoder_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the encoder options, in place of its keyword parameter `choice: EncoderChoice`."""

    @wraps(command)
    def gather(**arguments: Any) -> None:
        given = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        command(choice=EncoderChoice(given.pop("encoder", None), given), **arguments)

    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = []
    for own in inspect.signature(command, eval_str=True).parameters.values():
        if own.name == "choice":
            parameters += [
                inspect.Parameter(name, keyword, default=None, annotation=option)
                for name, option in _OPTIONS.items()
            ]
        else:
            parameters.append(own.replace(kind=keyword))
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather
