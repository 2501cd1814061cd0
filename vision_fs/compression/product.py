"""Product quantisation (Jégou, Douze and Schmid 2011), with faiss's k-means and nearest-centre search.

The vector is cut into M segments whose lengths differ by at most one, and each is stored as the nearest of
its own K = 2^bits centres. The model is K·d floats; a round of training costs O(nKd), and a code O(Kd).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import faiss
import numpy as np

from vision_fs.compression.base import Codec
from vision_fs.compression.quantiser import Codebook, FieldQuantiser, Quantiser
from vision_fs.compression.transforms import Projection
from vision_fs.errors import VfsError
from vision_fs.numerics.bits import pack, unpack
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.matrices import sample_rows, spans
from vision_fs.numerics.principal import principal_scores
from vision_fs.numerics.threads import thread_map

_WIDTHS = (8, 4, 2, 1)
# Segments go to faiss in groups of this many: a unit of work for a thread, whose tables stay small.
_GROUP = 16
# As in faiss: more rows for each centre than this hardly move it.
_ROWS_PER_CENTRE = 256


@dataclass(eq=False)
class ProductQuantiser(FieldQuantiser):
    """(K, d) centres about the mean, cut into `segments`."""

    kind = "product"
    centres: np.ndarray
    mean: np.ndarray
    segments: int

    def codebook(self) -> Codebook:
        origin = self.mean.astype(np.float32)
        return Codebook(self.centres + origin, _bounds(len(origin), self.segments), origin)

    @cached_property
    def _searchers(self) -> list[tuple[slice, faiss.ProductQuantizer]]:
        searchers = list(_groups(len(self.mean), self.segments, self._book.width))
        for columns, pq in searchers:
            by_segment = self.centres[:, columns].reshape(pq.ksub, pq.M, pq.dsub).transpose(1, 0, 2)
            faiss.copy_array_to_vector(by_segment.ravel(), pq.centroids)
        return searchers

    def encode(self, values: np.ndarray) -> np.ndarray:
        width, chosen = self._book.width, []
        with _one_thread():
            for columns, pq in self._searchers:
                part = _centred(values, self.mean, columns)
                codes = np.concatenate([pq.compute_codes(part[rows]) for rows in spans(len(part), 1024)])
                chosen.append(unpack(codes, pq.M, width))
        return pack(np.hstack(chosen), width)


def _bounds(d: int, segments: int) -> np.ndarray:
    """Return where the segments start and end. The longer ones come first."""
    return np.arange(segments + 1) * (d // segments) + np.minimum(np.arange(segments + 1), d % segments)


def _groups(d: int, segments: int, width: int) -> Iterator[tuple[slice, faiss.ProductQuantizer]]:
    """Yield runs of columns, and an untrained quantiser for each: faiss needs segments of one length."""
    bounds = _bounds(d, segments).tolist()
    for first, last in pairwise(sorted({*range(0, segments, _GROUP), d % segments, segments})):
        yield (
            slice(bounds[first], bounds[last]),
            faiss.ProductQuantizer(bounds[last] - bounds[first], last - first, width),
        )


def _centred(X: np.ndarray, mean: np.ndarray, columns: slice) -> np.ndarray:
    return np.ascontiguousarray(X[:, columns] - mean[columns], np.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep faiss from starting threads of its own under one of ours. The setting is the calling thread's."""
    before = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(before)


class PQ(Codec):
    """Product quantisation: each segment of the vector is stored as its nearest k-means centre.

    By default k-means runs for 4√(rows a centre) rounds, from 4 to 25: with few rows it settles at once.
    """

    bits: Literal[8, 4, 2, 1] = 8
    rounds: int | None = None

    def learn(self, X: np.ndarray, y: None) -> Quantiser:
        return self.train(X, self.usable_bits(len(X)))

    def usable_bits(self, n: int) -> int:
        """Return `bits`, or fewer if there are fewer rows than centres."""
        if self.bits not in _WIDTHS:
            raise VfsError(f"bits cannot be {self.bits!r}. Give 8, 4, 2 or 1.")
        width = next(width for width in _WIDTHS if width <= self.bits and 1 << width <= n)
        if width < self.bits:
            self.notes_.append(f"{width} bits a segment, as {self.bits} need {1 << self.bits} training rows")
        return width

    def train(self, X: np.ndarray, width: int) -> ProductQuantiser:
        """Return the quantiser of the rows of X."""
        (n, d), K = X.shape, 1 << width
        segments = min(8 * self.budget // width, d)
        if segments < 8 * self.budget // width:
            self.notes_.append(f"only {d:,} dimensions, each a segment")
        mean, centres = X.mean(axis=0, dtype=np.float64).astype(X.dtype), np.empty((K, d), np.float32)
        if n > _ROWS_PER_CENTRE * K:
            self.notes_.append(f"centres found from {_ROWS_PER_CENTRE * K:,} of {n:,} rows")
            X = X[sample_rows(n, _ROWS_PER_CENTRE * K, seed=self.seed)]
        rounds = min(max(int(4 * np.sqrt(n / K)), 4), 25) if self.rounds is None else self.rounds
        require_range("rounds", rounds, 1, 1000, whole=True)

        def train_group(group: tuple[slice, faiss.ProductQuantizer]) -> None:
            columns, pq = group
            pq.cp.min_points_per_centroid = 1  # Or faiss prints a warning for every segment.
            pq.cp.seed = int(np.random.default_rng([self.seed, columns.start]).integers(1 << 30))
            pq.cp.niter = int(rounds)
            with _one_thread():
                pq.train(_centred(X, mean, columns))
            by_segment = faiss.vector_to_array(pq.centroids).reshape(pq.M, K, pq.dsub)
            centres[:, columns] = by_segment.transpose(1, 0, 2).reshape(K, -1)

        for _ in thread_map(train_group, _groups(d, segments, width)):
            pass
        return ProductQuantiser(centres, mean, segments)


class OPQ(Projection, PQ):
    """Optimised product quantisation: PQ after a rotation that balances the segments (Ge et al. 2013).

    This is the parametric form: principal components are dealt to the segments so that the products of their
    variances are even. It keeps those that reverse water-filling would give any bits, so the rotation is
    never d × d. faiss's iterative form runs out of memory at 65,536 dimensions.
    """

    def learn(self, X: np.ndarray, y: None) -> Quantiser:
        X, _ = self.analysed(X)
        width, principal = self.usable_bits(len(X)), principal_scores(X)
        segments = min(8 * self.budget // width, len(principal.variances))
        kept = max(_worth_bits(principal.variances, 8 * self.budget), segments)
        order = _deal(principal.variances[:kept], np.diff(_bounds(kept, segments)))
        principal = principal._replace(
            variances=principal.variances[order], scores=principal.scores[:, order]
        )
        self.set_axes(X, principal)
        return self.train(principal.scores, width)


def _worth_bits(variances: np.ndarray, bits: int) -> int:
    """Return how many of these falling variances lie above the distortion that an ideal code would leave."""
    logs = np.log2(variances)
    return int(np.sum((np.cumsum(logs) - np.arange(1, len(logs) + 1) * logs) / 2 < bits))


def _deal(variances: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the components in segments of these lengths: each in turn joins the open one that has least."""
    members: list[list[int]] = [[] for _ in lengths]
    totals = np.zeros(len(lengths))
    for component, weight in enumerate(np.log(variances / variances[-1])):
        segment = totals.argmin()
        members[segment].append(component)
        totals[segment] += weight if len(members[segment]) < lengths[segment] else np.inf
    return np.concatenate(members)
