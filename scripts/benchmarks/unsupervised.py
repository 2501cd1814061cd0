"""RFS, trace ratio and the graph-based selectors, each picking 100 columns. Graphs count in the time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.io import loadmat
from scipy.linalg import eigh
from scipy.sparse import csc_matrix

from benchmarks import Job, Race, require
from vision_fs import make_selector
from vision_fs.numerics.distances.graphs import neighbour_graph, normalised, spectrum
from vision_fs.numerics.scaling import standardise
from vision_fs.numerics.solvers.subspace import Subspace
from vision_fs.selection.spectral.base import unit_columns
from vision_fs.selection.spectral.embedding import centred_solutions

K = 100
RFS_PEER_STEPS = 2
RFS_PEER_STOP = 1e-3  # scikit-feature stops when its objective changes by less.
REFERENCE_ROUNDS = 5


def table(data: Path, name: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Return X scaled to a largest value of 1, class numbers, and how many classes there are."""
    file = loadmat(data / "tabular" / f"{name}.mat")
    classes, y = np.unique(file["Y"].ravel(), return_inverse=True)
    return np.ascontiguousarray(file["X"] / file["X"].max()), y, len(classes)


def peer_graph(X: np.ndarray) -> Any:
    from skfeature.utility.construct_W import construct_W

    return construct_W(X, metric="euclidean", neighbor_mode="knn", weight_mode="binary", k=5)


def fitting(method: str, *arrays: np.ndarray) -> Callable[[], Any]:
    return lambda: make_selector(method, k=K).fit(*arrays)


def agrees(ours: np.ndarray, reference: np.ndarray, what: str) -> str:
    error = np.abs(ours - reference).max() / np.abs(reference).max()
    return require(error < 1e-5, f"within {error:.0e} of {what}")


def rfs_objectives(X: np.ndarray, Y: np.ndarray) -> Iterator[float]:
    """Yield the objective of each of scikit-feature's steps, without its dense diagonal matrices."""
    s, e = np.ones(X.shape[1]), np.ones(len(X))
    while True:
        scaled = X * np.sqrt(s)
        C = np.linalg.solve(scaled @ scaled.T + np.diag(e + 1e-6), Y)
        W = s[:, None] * (X.T @ C)
        s, e = 2 * np.linalg.norm(W, axis=1), 2 * e * np.linalg.norm(C, axis=1)
        yield np.linalg.norm(X @ W - Y, axis=1).sum() + s.sum() / 2


def rfs(name: str, data: Path) -> Race:
    """The peer gets our targets and runs two steps. A quick twin of it tells how many it would take."""
    from skfeature.function.sparse_learning_based import RFS

    X, y, classes = table(data, name)
    X, Y = standardise(X), np.eye(classes)[y] - np.bincount(y) / len(y)
    history: list[float] = []
    for objective in rfs_objectives(X, Y):
        history.append(objective)
        if len(history) > 1 and abs(history[-2] - objective) < RFS_PEER_STOP:
            break
    ours = make_selector("rfs", rounds=len(history), tolerance=1e-6).fit(X, y).objective_
    rounds = 1 + int(np.argmax(ours <= history[-1]))

    def peer() -> list[float]:
        seen: list[float] = []

        def record(line: str) -> None:
            seen.append(float(line.split()[-1]))
            if len(seen) == RFS_PEER_STEPS:
                raise StopIteration

        patched = patch.multiple(RFS, create=True, print=record, construct_label_matrix_pan=lambda _: Y)
        with patched, suppress(StopIteration):
            RFS.rfs(X, y, gamma=1, verbose=True)
        return seen

    def check(selector: Any, seen: list[float]) -> str:
        agrees(np.array(history[:RFS_PEER_STEPS]), np.array(seen), "the peer's first steps")
        reached = selector.objective_[-1]
        finding = (
            f"objective {reached:.4f} in {rounds} rounds; the peer's {history[-1]:.4f} in {len(history)}"
        )
        return require(reached <= history[-1], finding)

    return Race(fitting(f"rfs:rounds={rounds},tolerance=0", X, y), peer, check, len(history) / RFS_PEER_STEPS)


def trace_ratio(name: str, data: Path) -> Race:
    from ITMO_FS.filters.multivariate import TraceRatioFisher
    from skfeature.function.similarity_based.trace_ratio import trace_ratio

    X, y, _ = table(data, name)

    def itmo() -> np.ndarray:
        selector = TraceRatioFisher(K)
        selector.fit(X, y)
        return selector.selected_features

    def check(selector: Any, _: Any) -> str:
        shared = len(set(selector.order_[:K]) & set(itmo()))
        return require(shared == K, f"{shared} of ITMO_FS's {K} columns")

    peer = itmo if name == "COIL20" else lambda: trace_ratio(X, y, K, mode="index")
    return Race(fitting("trace-ratio", X, y), peer, check)


def laplacian(name: str, data: Path) -> Race:
    from skfeature.function.similarity_based.lap_score import lap_score

    X = table(data, name)[0]

    def check(selector: Any, _: Any) -> str:
        theirs = lap_score(X, W=csc_matrix(neighbour_graph(X, 5)), mode="index")
        return require((selector.order_[:K] == theirs[:K]).all(), "the peer's order, given our graph")

    return Race(fitting("laplacian", X), lambda: lap_score(X, W=peer_graph(X), mode="index"), check)


def spec(name: str, data: Path) -> Race:
    from skfeature.function.similarity_based.SPEC import spec

    X = table(data, name)[0]

    def check(selector: Any, _: Any) -> str:
        theirs = spec(X, W=csc_matrix(neighbour_graph(X, 5)), style=0, mode="raw")
        return agrees(-selector.scores_, theirs, "the peer's scores, given our graph")

    return Race(fitting("spec", X), lambda: spec(X, W=peer_graph(X), style=0, mode="index"), check)


def slow_least_angle(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    w, active = np.zeros(X.shape[1]), [np.abs(y @ X).argmax()]
    for _ in range(K):
        correlations = (y - X @ w) @ X
        level = abs(correlations[active[0]])
        direction = np.linalg.solve(X[:, active].T @ X[:, active], np.sign(correlations[active]))
        slopes, rest = X[:, active] @ direction @ X, np.setdiff1d(range(len(w)), active)
        steps = np.array([(level - s * correlations[rest]) / (1 - s * slopes[rest]) for s in (1, -1)])
        steps = np.where(steps > 0, steps, np.inf).min(axis=0)
        w[active] += steps.min() * direction
        active.append(rest[steps.argmin()])
    return w


def mcfs(name: str, data: Path) -> Race:
    from skfeature.function.sparse_learning_based.MCFS import mcfs

    X, _, classes = table(data, name)

    def check(*_: Any) -> str:
        # On the rows as given, since a broken graph's components tie and are taken in row order.
        Z, selector = unit_columns(X), make_selector("mcfs", clusters=classes)
        selector.notes_, A = [], neighbour_graph(Z, 5)
        W = [slow_least_angle(Z, y) for y in centred_solutions(A, spectrum(A, classes - 1).vectors).T]
        return agrees(selector.rank_sample(X, None, K).clip(0), np.abs(W).max(axis=0), "a slow reference")

    def peer() -> np.ndarray:
        return mcfs(X, n_selected_features=K, W=peer_graph(X), n_clusters=classes, mode="index")

    return Race(fitting(f"mcfs:clusters={classes}", X), peer, check)


def udfs(name: str, data: Path) -> Race:
    from skfeature.function.sparse_learning_based.UDFS import udfs

    X, _, classes = table(data, name)

    def check(selector: Any, _: Any) -> str:
        Z, H = unit_columns(X), np.eye(6) - 1 / 6
        (n, d), gram, L = Z.shape, Z @ Z.T, np.zeros((len(Z), len(Z)))
        for near in (gram.diagonal() - 2 * gram).argsort(axis=1)[:, :6]:
            block = np.ix_(near, near)
            L[block] += H @ np.linalg.inv(H @ gram[block] @ H + d / n * np.eye(6)) @ H
        M, s = Z.T @ L @ Z, Subspace(Z, L, classes).norms()
        for _ in range(REFERENCE_ROUNDS):
            W = eigh(M + np.diag(M.trace() / d / (2 * s)), subset_by_index=(0, classes - 1))[1]
            s = np.sqrt((W**2).sum(axis=1) + 1e-6 * classes / d)
        exact, reached = np.trace(W.T @ M @ W) + M.trace() / d * s.sum(), selector.objective_[-1]
        finding = f"objective {reached:.4g}; {exact:.4g} after {REFERENCE_ROUNDS} exact d × d rounds"
        return require(reached <= exact, finding)

    peer = partial(udfs, X, gamma=0.1, k=5, n_clusters=classes, mode="index")
    return Race(fitting(f"udfs:clusters={classes}", X), peer, check)


def ndfs(name: str, data: Path) -> Race:
    from skfeature.function.sparse_learning_based.NDFS import ndfs

    X, _, classes = table(data, name)

    def check(selector: Any, _: Any) -> str:
        Z = unit_columns(X)
        F, A, s = selector.indicator(Z).F, normalised(neighbour_graph(Z, 5)), np.full(Z.shape[1], 0.5)
        penalty = 0.2 * np.linalg.norm(Z.T @ F, axis=1).max()
        for _ in range(REFERENCE_ROUNDS):
            W = np.linalg.solve(Z.T @ Z + np.diag(penalty / (2 * s)), Z.T @ F)
            s, fit = np.sqrt((W**2).sum(axis=1) + 1e-12), Z @ W + F.mean(axis=0)
            F = F * np.sqrt((A @ F + fit.clip(0) + 10 * F) / (2 * F + (-fit).clip(0) + 10 * F @ (F.T @ F)))
            F /= np.linalg.norm(F, axis=0)
        ours = list(islice(selector.steps(Z, None), REFERENCE_ROUNDS))[-1].W
        return agrees(ours, W, f"a d × d reference after {REFERENCE_ROUNDS} rounds")

    def peer() -> np.ndarray:
        return ndfs(X, W=peer_graph(X), n_clusters=classes, mode="index")

    return Race(fitting(f"ndfs:clusters={classes}", X), peer, check)


JOBS = [
    Job(
        f"{title}, {name}",
        "ITMO_FS" if (race, name) == (trace_ratio, "COIL20") else "scikit-feature",
        target,
        partial(race, name),
    )
    for title, race, targets in [
        ("RFS", rfs, (20, 20)),
        ("Trace ratio", trace_ratio, (2, 2)),
        ("Laplacian Score", laplacian, (2, 2)),
        ("SPEC", spec, (2, 2)),
        ("MCFS", mcfs, (2, 2)),
        ("UDFS", udfs, (20, 2)),
        ("NDFS", ndfs, (20, 2)),
    ]
    for name, target in zip(("warpPIE10P", "COIL20"), targets, strict=True)
]
