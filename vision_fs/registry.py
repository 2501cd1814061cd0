"""Every method by name, and the strings that name one: `name[:key=value,...][+quantiser]`.

Entries say where a class lives, so listing or parsing methods imports none of them. Other packages
add entries through the entry-point groups `vision_fs.selectors`, `.codecs` and `.descriptors`.
"""

import inspect
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin, get_type_hints

from vision_fs.errors import VfsError, unknown

Kind = Literal["selector", "codec", "descriptor"]

QUANTISERS = ("sign", "bit", "int2", "int4", "int8", "f16")

_SELECTORS = {
    # Supervised: single features
    "ttest": "relevance:TTest",
    "fisher": "relevance:FisherScore",
    "auc": "relevance:RocArea",
    "pearson": "relevance:Pearson",
    "chi2": "relevance:ChiSquare",
    "gini": "relevance:GiniGain",
    "mi": "relevance:MutualInformation",
    # Supervised: margins
    "relief": "margin:Relief",
    "relieff": "margin:ReliefF",
    "irelief": "margin:IRelief",
    "logo": "margin:Logo",
    "simba": "margin:Simba",
    # Supervised: information
    "mrmr": "information:MRMR",
    "jmi": "information:JMI",
    "cmim": "information:CMIM",
    "fcbf": "information:FCBF",
    "cfs": "information:CFS",
    # Supervised: subset searches
    "sfs": "search:ForwardSearch",
    "sbs": "search:BackwardSearch",
    "floating": "search:FloatingSearch",
    "branch-bound": "search:BranchAndBound",
    "lvf": "search:LVF",
    "genetic": "search:GeneticSearch",
    # Supervised: embedded
    "svm-rfe": "linear:SvmRfe",
    "lasso": "linear:Lasso",
    "elastic-net": "linear:ElasticNet",
    "l1-svm": "linear:L1Svm",
    "rfs": "rfs:RFS",
    "gslm": "gslm:GSLM",
    "tr-gslm": "gslm:TRGSLM",
    "etr-gslm": "gslm:ETRGSLM",
    # With or without labels
    "trace-ratio": "trace_ratio:TraceRatio",
    "forward-ridge": "forward_ridge:ForwardRidge",
    # Unsupervised: filters
    "random": "spread:Random",
    "variance": "spread:Variance",
    "entropy": "spread:Entropy",
    "laplacian": "spectral.filters:LaplacianScore",
    "spec": "spectral.filters:SPEC",
    # Unsupervised: embedded
    "udfs": "spectral.structure:UDFS",
    "mcfs": "spectral.embedding:MCFS",
    "mrsf": "spectral.embedding:MRSF",
    "spfs": "spectral.embedding:SPFS",
    "fssl": "spectral.embedding:FSSL",
    "glspfs": "spectral.embedding:GLSPFS",
    "jelsr": "spectral.clusters:JELSR",
    "ndfs": "spectral.clusters:NDFS",
    "rsfs": "spectral.clusters:RSFS",
    "cgssl": "spectral.clusters:CGSSL",
    "rufs": "spectral.clusters:RUFS",
    "llcfs": "spectral.adaptive:LLCFS",
    "fsasl": "spectral.adaptive:FSASL",
}

_CODECS = {
    "pq": "product:PQ",
    "opq": "product:OPQ",
    "lsh": "hashing:LSH",
    "itq": "hashing:ITQ",
    "bpbc": "hashing:BPBC",
    "rabitq": "rabitq:RaBitQ",
    "pca": "transforms:PCA",
    "lda": "transforms:LDA",
}

_DESCRIPTORS = {
    "dsift": "dense_sift:DenseSift",
    "sift": "keypoint_sift:KeypointSift",
    "hog": "hog:Hog",
    "colour": "colour:Colour",
}

_BUILT_IN: dict[Kind, tuple[str, dict[str, str]]] = {
    "selector": ("vision_fs.selection", _SELECTORS),
    "codec": ("vision_fs.compression", _CODECS),
    "descriptor": ("vision_fs.descriptors", _DESCRIPTORS),
}


def built_in(kind: Kind) -> dict[str, str]:
    """Return {name: "module:Class"} for the methods of one kind that come with vision_fs."""
    package, homes = _BUILT_IN[kind]
    return {name: f"{package}.{home}" for name, home in homes.items()}


@cache
def entries(kind: Kind) -> dict[str, str]:
    """Return the built-in methods of one kind, then the plug-ins, which cannot replace them."""
    found = built_in(kind)
    for point in entry_points(group=f"vision_fs.{kind}s"):
        found.setdefault(point.name.lower(), point.value)
    return found


def load(kind: Kind, name: str) -> type[Any]:
    """Return the class registered under `name`."""
    home = built_in(kind).get(name) or entries(kind).get(name)
    if home is None:
        raise unknown(kind, name, entries(kind), "`vfs methods` lists them")
    try:
        return resolve_name(home)
    except (ImportError, AttributeError) as error:
        raise VfsError(f"The {kind} {name!r} cannot be loaded ({error}). Reinstall its package.") from error


@dataclass(frozen=True)
class Method:
    """A parsed method string. Option values stay text until the class says what they are."""

    name: str
    options: dict[str, str] = field(default_factory=dict)
    quantiser: str | None = None

    @property
    def kind(self) -> Kind:
        """Whether the name is a selector's or a codec's."""
        if self.name in entries("selector"):
            return "selector"
        if self.name in entries("codec"):
            return "codec"
        known = [*entries("selector"), *entries("codec")]
        raise unknown("method", self.name, known, "`vfs methods` lists them")

    def build(self, **given: Any) -> Any:
        """Return the unfitted selector or codec. The string's own options override `given`.

        A `seed` is dropped for a method that has no use for one, so callers can always pass it.
        """
        cls = load(self.kind, self.name)
        accepted = inspect.signature(cls).parameters
        if "seed" not in accepted:
            given.pop("seed", None)
        spelling = {key.lower(): key for key in accepted}
        for key in [*given, *self.options]:
            if key.lower() not in spelling:
                raise unknown(f"{self.name} option", key, accepted)
        hints = get_type_hints(cls) | get_type_hints(cls.__init__)
        for key, text in self.options.items():
            given[spelling[key]] = _convert(text, hints.get(spelling[key], Any), f"{self.name}:{key}")
        return cls(**given)

    def __str__(self) -> str:
        options = ",".join(f"{key}={value}" for key, value in self.options.items())
        return self.name + (options and f":{options}") + (f"+{self.quantiser}" if self.quantiser else "")


# A plus sign before a digit belongs to a number, as in 1e+3.
_METHOD = re.compile(r"([\w.-]+)(?::(.+?))?(?:\+([a-z]\w*))?")


def parse_method(text: str) -> Method:
    """Parse `name[:key=value,...][+quantiser]`, ignoring letter case and spaces."""
    match = _METHOD.fullmatch("".join(text.lower().split()))
    pairs = [pair.split("=") for pair in match[2].split(",")] if match and match[2] else []
    if not match or not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise VfsError(f"Cannot read the method {text!r}. Write name[:key=value,...][+quantiser].")
    options = {key.replace("-", "_"): value for key, value in pairs}
    if len(options) < len(pairs):
        raise VfsError(f"The method {text!r} sets an option twice. Keep one.")
    if match[3] and match[3] not in QUANTISERS:
        raise unknown("quantiser", match[3], QUANTISERS)
    return Method(match[1], options, match[3])


_WORDS: dict[type, dict[str, Any]] = {bool: {"true": True, "false": False}, type(None): {"none": None}}
_NUMBERS: dict[type, tuple[str, str]] = {
    int: (r"[-+]?\d{1,18}", "a whole number"),
    float: (r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", "a number"),
}


def _convert(text: str, hint: Any, option: str) -> Any:
    """Return `text` as a value of the annotated type."""
    if hint is Any:
        hint = bool | int | float | str
    expected: list[str] = []
    for member in [hint] if get_origin(hint) in (None, Literal) else get_args(hint):
        words = {str(v): v for v in get_args(member)} if get_origin(member) is Literal else _WORDS.get(member)
        if member is str:
            return text
        if words:
            if text in words:
                return words[text]
            expected += words
        elif member in _NUMBERS:
            pattern, description = _NUMBERS[member]
            if re.fullmatch(pattern, text):
                return member(text)
            expected.append(description)
    raise VfsError(f"{option} cannot be {text!r}. Give {' or '.join(expected) or 'it from Python'}.")
