"""Class labels and the parts of a split, as people type them."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.checks import class_numbers

log = logging.getLogger(__name__)

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>")

PARTS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
# In labels this short, case carries meaning: the letters a and A, the genotypes Aa and AA.
_LONGEST_SYMBOL = 2


def as_text(value: object) -> str:
    """Return a cell of a typed file as it would be written: 3.0 as "3", and a gap as ""."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)


def text_array(values: Iterable[object]) -> np.ndarray:
    """Return an (n,) object array of str."""
    return np.array([as_text(value) for value in values], object)


def name_key(name: str) -> str:
    """Return what is left of a name when case, spacing and Unicode form are set aside."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _class_key(label: str) -> str:
    return name_key(label).rstrip(".") if len(label) > _LONGEST_SYMBOL else label


def respelt(labels: Iterable[str], classes: Collection[str]) -> dict[str, str]:
    """Return each label as it is spelt among `classes`, or unchanged if it is none of them."""
    spelling = {_class_key(name): name for name in classes} | {name: name for name in classes}
    return {label: spelling.get(label) or spelling.get(_class_key(label), label) for label in labels}


def tidy_labels(cells: np.ndarray) -> np.ndarray:
    """Return the labels with "" for a gap, and each class in its commonest spelling. Refuse measurements."""
    counts = Counter(cells.tolist())
    classes: dict[str, str] = {}
    spelling = {}
    for cell, _ in counts.most_common():
        label = re.sub(r"^([-+]?\d+)[.,]0*$", r"\1", unicodedata.normalize("NFC", cell).strip("\0").strip())
        spelling[cell] = "" if label.lower() in MISSING else classes.setdefault(_class_key(label), label)
        if spelling[cell] not in ("", label):
            log.warning(f"The label {label!r} is taken to be {spelling[cell]!r}.")
    symbols = Counter(label.lower() for label in classes.values())
    if alike := [label for label in classes.values() if symbols[label.lower()] > 1]:
        log.warning(f"Short labels that differ in case are separate classes: {', '.join(sorted(alike)[:6])}.")
    labels = np.array([spelling[cell] for cell in cells], object)
    if len(classes) > 1:
        _refuse_continuous(labels, classes.values())
    return labels


def _refuse_continuous(labels: np.ndarray, classes: Iterable[str]) -> None:
    try:
        values = {label: float(label.replace(",", ".")) for label in classes}
    except ValueError:
        return
    if any(value % 1 for value in values.values()):
        class_numbers(np.array([values[label] for label in labels if label]))


def tidy_split(cells: np.ndarray) -> np.ndarray:
    """Return "train", "val", "test" or "" for each row."""
    parts = PARTS | dict.fromkeys(MISSING, "")
    found = {cell: parts.get(name_key(cell).rstrip(".")) for cell in dict.fromkeys(cells)}
    for cell, part in found.items():
        if part is None:
            raise VfsError(
                f"the column 'split' holds {cell!r}. Write train, val or test, or rename the column."
            )
    return np.array([found[cell] for cell in cells], object)
