"""What to compare: the user's choices, completed by defaults that suit the data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from vision_fs import registry
from vision_fs.compression.base import MAX_BYTES
from vision_fs.compression.factory import make_codec
from vision_fs.errors import VfsError, unknown
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.matrices import read_block, sample_rows
from vision_fs.storage.dataset import Dataset

Sizes: TypeAlias = int | str | Iterable[int | str] | None
Unit: TypeAlias = Literal["bytes", "features"]

FULL, RANDOM = "full", "random"
TASK_NAMES = ("classify", "retrieve", "cluster")
CLASSIFIERS = {"svm": "a linear SVM", "1nn": "the nearest neighbour"}
_RIVALS = ("pq", "pq:bits=4", "lsh", "itq", "pca+int4")
DEFAULT_METHODS = {
    ("bytes", "classify"): ("mi+sign", "forward-ridge+bit", *_RIVALS, "lda+int8"),
    ("bytes", "retrieve"): ("forward-ridge+bit", *_RIVALS),
    ("bytes", "cluster"): ("forward-ridge+bit", *_RIVALS),
    ("features", "classify"): ("fisher", "mi", "mrmr", "relieff", "forward-ridge"),
    ("features", "retrieve"): ("variance", "laplacian", "forward-ridge"),
    ("features", "cluster"): ("variance", "laplacian", "mcfs", "ndfs", "forward-ridge"),
}
DEFAULT_FEATURES = (1, 2, 5, 10, 20, 50, 100)
MOST_DEFAULT_BYTES, DEFAULT_SIZES = 1024, 5
_GLANCE_ROWS = 20


@dataclass(frozen=True)
class Request:
    """What the user asked for; `compare` explains the fields."""

    methods: str | Iterable[str] | None = None
    n_bytes: Sizes = None
    features: Sizes = None
    task: str | None = None
    classifier: str = "svm"
    coded: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        """Refuse what can be seen to be wrong before any data is read."""
        names = [self.methods] if isinstance(self.methods, str) else list(self.methods or ())
        if not all(isinstance(name, str) for name in names):
            raise VfsError("A method is a string here, such as 'mi+sign' or 'mrmr:bins=3'. Give its name.")
        object.__setattr__(self, "methods", tuple(dict.fromkeys(names)))
        for method in self.named_methods:
            make_codec(method, n_bytes=1)
        if self.n_bytes is not None and self.features is not None:
            raise VfsError("Sizes are given both in bytes and in features. Give one of the two.")
        if self.task not in (None, *TASK_NAMES):
            raise unknown("task", str(self.task), TASK_NAMES)
        if self.classifier not in CLASSIFIERS:
            raise unknown("classifier", self.classifier, CLASSIFIERS)
        if self.coded and self.task not in (None, "retrieve"):
            raise VfsError("Only retrieval has queries to code. Use --task retrieve, or drop --coded.")
        if self.classifier != "svm" and (self.coded or self.task not in (None, "classify")):
            raise VfsError("Only classification has a classifier. Use --task classify, or drop --classifier.")
        require_range("seed", self.seed, 0, whole=True)
        for field, unit in (("n_bytes", "bytes"), ("features", "features")):
            if getattr(self, field) is not None:
                object.__setattr__(self, field, _read_sizes(getattr(self, field), unit))

    @property
    def named_methods(self) -> list[str]:
        """The methods given, without `full`."""
        return [method for method in self.methods or () if method.strip().lower() != FULL]


@dataclass(frozen=True)
class Plan:
    """Methods, `random` first, and rising sizes in one unit."""

    methods: tuple[str, ...]
    unit: Unit
    sizes: tuple[int, ...]


def make_plan(request: Request, data: Dataset, task: str) -> Plan:
    """Fill in what the request leaves open."""
    n, d = data.X.shape
    glance = read_block(data.X, sample_rows(n, _GLANCE_ROWS))
    methods = request.named_methods
    unit = _unit(request, is_vectors=data.encoder is not None or _has_unit_rows(glance))
    if not request.methods:
        methods = list(DEFAULT_METHODS[unit, task])
        if glance.min() >= 0:
            methods = [method.replace("+sign", "+bit") for method in methods]
    if unit == "bytes":
        powers = [2**i for i in range(MOST_DEFAULT_BYTES.bit_length()) if 8 * 2**i <= d]
        asked = request.n_bytes or powers[-DEFAULT_SIZES:] or [1]
        sizes = {int(size) for size in _listed(asked)}
    else:
        asked = request.features or [k for k in DEFAULT_FEATURES if k < d][1 - DEFAULT_SIZES :] or [1]
        sizes = {min(_count(str(size), d), d) for size in _listed(asked)}
    control = next((method for method in methods if method.strip().lower() == RANDOM), RANDOM)
    return Plan(tuple(dict.fromkeys([control, *methods])), unit, tuple(sorted(sizes)))


def keeps_plain_columns(method: str) -> bool:
    """Whether a method string is a selector with no quantiser."""
    parsed = registry.parse_method(method)
    return parsed.kind == "selector" and parsed.quantiser is None


def _unit(request: Request, is_vectors: bool) -> Unit:
    if request.features is not None:
        return "features"
    wants_codes = request.n_bytes is not None or not all(map(keeps_plain_columns, request.named_methods))
    return "bytes" if wants_codes or is_vectors or request.coded else "features"


def _has_unit_rows(block: np.ndarray) -> bool:
    return bool(np.isclose(np.median(np.linalg.norm(block, axis=1)), 1, atol=0.01))


def _listed(sizes: Sizes) -> list[int | str]:
    if isinstance(sizes, str):
        return list(sizes.split(","))
    return list(sizes) if isinstance(sizes, Iterable) else [sizes or 0]


def _read_sizes(sizes: Sizes, unit: str) -> tuple[str, ...]:
    texts = tuple("".join(str(size).split()) for size in _listed(sizes))
    pattern, example = {
        "bytes": (r"[1-9][0-9]{0,8}", "64,256"),
        "features": (r"[1-9][0-9]{0,8}|([0-9]{1,3}(\.[0-9]*)?|\.[0-9]+)%", "20,50,30%"),
    }[unit]
    if not texts or not all(re.fullmatch(pattern, text) for text in texts):
        raise VfsError(
            f"Cannot read {','.join(texts)!r} as numbers of {unit}. Write something like {example}."
        )
    for text in texts:
        if text.endswith("%"):
            require_range("A percentage of the features", float(text[:-1]), 1e-6, 100)
        elif unit == "bytes":
            require_range("The number of bytes", int(text), 1, MAX_BYTES)
    return texts


def _count(size: str, d: int) -> int:
    return max(round(float(size[:-1]) / 100 * d), 1) if size.endswith("%") else int(size)
