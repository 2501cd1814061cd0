"""A picture of search results: each query at the left of a row, then its nearest images."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vision_fs.errors import VfsError
from vision_fs.images.decode import UnreadableImage, load_image
from vision_fs.storage.atomic import replacing

if TYPE_CHECKING:
    from vision_fs.workflows.search import Item, Result

log = logging.getLogger(__name__)

MAX_QUERIES, MAX_ITEMS = 50, 20
_SIDE, _GAP, _CAPTION, _QUERY_GAP = 160, 8, 34, 20  # In pixels.


def require_picture_name(path: Path) -> None:
    """Refuse a name that does not give a picture format."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise VfsError(f"A contact sheet is a picture. End {path} in .png or .jpg.")


def write_contact_sheet(path: Path, results: Sequence[Result], force: bool) -> None:
    """Draw the first queries and their first items."""
    if len(results) > MAX_QUERIES or len(results[0].items) > MAX_ITEMS:
        log.info(f"The sheet shows at most {MAX_QUERIES} queries, with {MAX_ITEMS} items each.")
    results, across = results[:MAX_QUERIES], min(len(results[0].items), MAX_ITEMS)
    width, height = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    sheet = Image.new(
        "RGB", (_GAP + _QUERY_GAP + (1 + across) * width, _GAP + len(results) * height), "white"
    )
    draw = ImageDraw.Draw(sheet)
    draw.rectangle((0, 0, _SIDE + 2 * _GAP, sheet.height), "#dde6f0")
    for row, (query, items, scores) in enumerate(results):
        top = _GAP + row * height
        _draw_item(sheet, query, "query", _GAP, top)
        for rank, (item, score) in enumerate(zip(items[:across], scores, strict=False), 1):
            _draw_item(sheet, item, f"{rank}.  {score:.3f}", _GAP + _QUERY_GAP + rank * width, top)
    with replacing(path, force) as temporary:
        sheet.save(temporary)


def _draw_item(sheet: Image.Image, item: Item, heading: str, left: int, top: int) -> None:
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    picture = thumbnail(item.path)
    if picture is None:
        draw.rectangle((left, top, left + _SIDE, top + _SIDE), "#eeeeee")
        draw.text((left + _SIDE // 2, top + _SIDE // 2), "no image", "grey", font, anchor="mm")
    else:
        sheet.paste(picture, (left + (_SIDE - picture.width) // 2, top + _SIDE - picture.height))
    name = "".join(c if c.isprintable() else "?" for c in item.id[-60:])
    while draw.textlength(name, font) > _SIDE:
        name = "..." + name[4:]
    draw.text((left, top + _SIDE + 3), f"{heading}\n{name}", "black", font)


def thumbnail(path: str | None) -> Image.Image | None:
    """Return a small colour picture, or None if there is none to be had."""
    if path is None:
        return None
    try:
        pixels = load_image(path, _SIDE, _SIDE, colour=True)
    except UnreadableImage as error:
        log.warning(f"No thumbnail. {error}")
        return None
    return Image.fromarray(np.rint(255 * pixels.clip(0, 1)).astype(np.uint8))
