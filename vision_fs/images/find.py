"""Finding the images in a folder."""

import logging
import os
import re
from collections import Counter, deque
from pathlib import Path

log = logging.getLogger(__name__)

_IMAGE_SUFFIX = re.compile(
    "jpe?g|jpe|jfif|mpo|a?png|gif|bmp|tiff?|webp|avif|hei[cf]|hif|jp[2x]|j2k|p[bgpn]m|tga"
)
# Pictures that have no decoder here, which a user may expect to be encoded.
_OTHER_PICTURE_SUFFIX = re.compile("arw|cr[23]|dcm|dng|exr|jxl|nef|orf|psd|raf|rw2|svg")


def find_images(folder: str | os.PathLike) -> list[str]:
    """Return the sorted ids of the images at any depth: their paths from `folder`, with `/`.

    Hidden files and folders are left out. Links are followed, but no folder is entered twice, and a link
    to a folder above itself is not entered. A broken link is listed, so that it is named as unreadable.
    """
    ids: list[str] = []
    others: Counter[str] = Counter()
    seen: set[Path] = set()
    pending = deque([(Path(folder), "")])
    while pending:
        directory, prefix = pending.popleft()
        real = directory.resolve()
        if real in seen or (prefix and directory.parent.resolve().is_relative_to(real)):
            log.info("Passed over %s: it links to a folder that is already being read.", prefix)
            continue
        seen.add(real)
        for entry in _visible_entries(directory, is_top=not prefix):
            suffix = entry.name.rpartition(".")[2].lower() if "." in entry.name else ""
            # Unlike a directory entry, a Path answers False for a link that leads round in a circle.
            target = Path(entry) if entry.is_symlink() else entry
            if target.is_dir():
                # Links wait, so that a folder goes by its own name where it has one.
                add = pending.append if entry.is_symlink() else pending.appendleft
                add((Path(entry), f"{prefix}{entry.name}/"))
            elif _IMAGE_SUFFIX.fullmatch(suffix) and (target.is_file() or not Path(entry).exists()):
                ids.append(prefix + entry.name)
            elif _OTHER_PICTURE_SUFFIX.fullmatch(suffix):
                others[suffix] += 1
    for suffix, count in sorted(others.items()):
        log.warning("Passed over %s .%s files. Convert them to JPEG or PNG to use them.", count, suffix)
    return sorted(ids)


def _visible_entries(directory: Path, is_top: bool) -> list[os.DirEntry]:
    try:
        with os.scandir(directory) as entries:
            return sorted((entry for entry in entries if entry.name[0] != "."), key=lambda entry: entry.name)
    except PermissionError:
        if is_top:
            raise
        log.warning("Passed over the folder %s: permission denied.", directory)
        return []
