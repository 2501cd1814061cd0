"""A folder of images, with the labels and split that its subfolders or a labels file give."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.images.find import find_images
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.label_file import read_label_file
from vision_fs.storage.tables.labels import PARTS

log = logging.getLogger(__name__)


def list_images(root: Path, labels_file: Path | None = None) -> Dataset:
    """Return the images under `root` as a Dataset that has no columns yet."""
    if not root.is_dir():
        problem = "is not a folder" if root.exists() else "does not exist"
        raise VfsError(f"{root} {problem}. Give a folder of images.")
    ids = find_images(root)
    if not ids:
        raise VfsError(f"There are no images in {root}. Give a folder that holds some, at any depth.")
    labels, split = _from_subfolders(ids)
    images = Dataset(np.empty((len(ids), 0), np.float32), np.array(ids, object), labels, split, root=root)
    if labels_file is not None:
        images = replace(images, **read_label_file(labels_file, root, ids))
    if images.split is not None and (outside := np.count_nonzero(images.split == "")):
        log.warning("%s images are in no part of the split, so nothing is fitted on them.", f"{outside:,}")
    return images


def image_paths(images: Dataset, rows: Iterable[int]) -> list[str]:
    """Return the paths of these rows' image files."""
    root = str(images.root or "")
    return [os.path.join(root, images.ids[row]) for row in rows]  # noqa: PTH118 (ten times as fast as Path)


def _from_subfolders(ids: list[str]) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return (labels, split). A class is the first folder below the part: `train/cat/2020/a.jpg` is a cat."""
    chains = {folder: folder.split("/")[:-1] for folder in {_folder_of(name) for name in ids}}
    depth = _wrapping_depth(list(chains.values()))
    chains = {folder: [*chain[depth:], "", ""] for folder, chain in chains.items()}
    split = None
    if _is_split({chain[0] for chain in chains.values()} - {""}):
        parts = {folder: PARTS.get(chain[0].lower(), "") for folder, chain in chains.items()}
        split = _by_image(ids, parts)
        classes = {folder: chain[1] if parts[folder] else "" for folder, chain in chains.items()}
    else:
        classes = {folder: chain[0] for folder, chain in chains.items()}
    return _by_image(ids, classes) if any(classes.values()) else None, split


def _folder_of(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _by_image(ids: list[str], by_folder: dict[str, str]) -> np.ndarray:
    return np.array([by_folder[_folder_of(name)] for name in ids], object)


def _wrapping_depth(chains: list[list[str]]) -> int:
    """Count the folders that only wrap all the others, as unpacking an archive leaves them."""
    for depth, names in enumerate(map(set, zip(*chains, strict=False))):
        if len(names) > 1 or names.pop().lower() in PARTS:
            return depth
    return 0


def _is_split(tops: set[str]) -> bool:
    """Beside `car` and `plane`, a folder called `train` is a class."""
    parts = {PARTS.get(top.lower()) for top in tops}
    return bool(parts) and (None not in parts or len(parts - {None}) > 1)
