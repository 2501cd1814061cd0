"""Ranking rows by their similarity to a query, and measuring the ranking.

Similarity is the cosine; a row of zeros has similarity 0 to everything. A scan yields it piece by piece,
and both the whole table and the top k are made from the same scan, so they cannot disagree.

Measures are averaged over every order of the tied items (McSherry and Najork 2008). Take a run of t tied
items that holds r matches and follows N items and R matches. Its j-th item is a match with probability
r/t, and the precision there is then (R + 1 + (j − 1)(r − 1)/(t − 1)) / (N + j).
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.numerics.checks import require_finite_rows, require_range
from vision_fs.numerics.matrices import Matrix, dense, row_blocks, spans

Scan: TypeAlias = Iterable[tuple[slice, slice, np.ndarray]]
"""Pieces (queries, rows, float32 similarities) of a table. Each query meets the rows in their order."""

_PIECE_VALUES = 1 << 22


def similarities(queries: Matrix, X: Matrix) -> np.ndarray:
    """Return the (q, n) float32 cosine of each query with each row of X."""
    return gather(cosine_scan(queries, X), queries.shape[0], X.shape[0])


def search(queries: Matrix, X: Matrix, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (q, min(k, n)) similarities and indices of the nearest rows of X, best first."""
    return top(cosine_scan(queries, X), queries.shape[0], X.shape[0], k)


def cosine_scan(queries: Matrix, X: Matrix, origin: np.ndarray | None = None) -> Scan:
    """Yield the cosines about `origin` in one pass down X."""
    if queries.shape[1] != X.shape[1]:
        raise VfsError(
            f"The queries have {queries.shape[1]:,} columns and the searched rows {X.shape[1]:,}. "
            "Give vectors of the same kind."
        )
    units = unit_rows(dense(queries), origin)
    for rows, block in row_blocks(X, min(_PIECE_VALUES, X.shape[1] << 14)):
        transposed = unit_rows(block, origin).T
        for some in spans(len(units), _PIECE_VALUES // len(block)):
            yield some, rows, units[some] @ transposed


def unit_rows(X: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
    """Return the rows of X − origin at unit length, as float32. Rows of zeros stay so."""
    if origin is not None:
        X = X - origin
    lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))
    require_finite_rows(lengths)
    inverse = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    return (X * inverse.astype(np.result_type(X, np.float32))[:, None]).astype(np.float32, copy=False)


def gather(scan: Scan, q: int, n: int) -> np.ndarray:
    """Return the whole (q, n) table of a scan."""
    table = np.empty((q, n), np.float32)
    for queries, rows, piece in scan:
        table[queries, rows] = piece
    return table


def top(scan: Scan, q: int, n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (q, min(k, n)) best scores of a scan and their row indices. Ties go to the lower index."""
    require_range("k", k, 1, whole=True)
    k = min(k, n)
    scores, indices = np.full((q, k), -np.inf, np.float32), np.zeros((q, k), np.int64)
    for queries, rows, piece in scan:
        for new, kept, places in zip(piece, scores[queries], indices[queries], strict=True):
            entering = np.flatnonzero(new > kept[-1] if rows.start else new >= _bar(new, k))
            if not len(entering):
                continue
            if len(entering) > k:
                entering = entering[new[entering] >= np.partition(new[entering], -k)[-k]]
            joined = np.concatenate([kept, new[entering]])
            best = np.argsort(-joined, kind="stable")[:k]
            kept[:], places[:] = joined[best], np.concatenate([places, rows.start + entering])[best]
    return scores, indices


def _bar(scores: np.ndarray, k: int) -> float:
    """Return a score that at least k of these reach, from a look at the first few."""
    return np.partition(scores[: 100 * k], -k)[-k] if len(scores) >= k else -np.inf


def ranking_measures(
    table: np.ndarray, matches: np.ndarray, own: np.ndarray | None = None, ks: Sequence[int] = (1, 10)
) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's average precision, (q,), and the share of its matches in its top k, (q, len(ks)).

    `table` holds (q, n) similarities and `matches` (q, n) booleans. `own[i]` is the column of query i
    itself, which is left out of its list. A query with no match gets NaN.
    """
    precisions, recalls = np.full(len(table), np.nan), np.full((len(table), len(ks)), np.nan)
    for query, (scores, wanted) in enumerate(_lists(table, matches, own)):
        if not wanted.any():
            continue
        levels, r = np.unique(-scores[wanted], return_counts=True)
        ordered = np.sort(-scores)
        N = np.searchsorted(ordered, levels)
        t = np.searchsorted(ordered, levels, side="right") - N
        R = np.cumsum(r) - r
        run = np.repeat(np.arange(len(t)), t)
        j = np.arange(len(run)) - (np.cumsum(t) - t)[run] + 1
        found = R[run] + 1 + (j - 1) * ((r - 1) / np.maximum(t - 1, 1))[run]
        precisions[query] = np.sum((r / t)[run] * found / (N[run] + j)) / r.sum()
        recalls[query] = np.clip((np.array(ks)[:, None] - N) / t, 0, 1) @ r / r.sum()
    return precisions, recalls


def _lists(
    table: np.ndarray, matches: np.ndarray, own: np.ndarray | None
) -> Iterator[tuple[np.ndarray, ...]]:
    for query, lists in enumerate(zip(table, matches, strict=True)):
        yield lists if own is None else tuple(np.delete(values, own[query]) for values in lists)
