"""One-bit ranking, the linear SVM, and scans of a million codes."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import Job, Race, require
from vision_fs import LinearSVM, make_codec
from vision_fs.numerics.bits import PackedBits, pack
from vision_fs.numerics.matrices import dense, spans
from vision_fs.storage.vectors import read_vectors

MILLION = 1_000_000
# Two SVMs count as equally accurate within this many points.
ACCURACY_MARGIN = 0.5


def sign_ranking(data: Path) -> Race:
    from fast_select.mutual_information import calculate_mi_single_pair

    random = np.random.default_rng(0)
    y = np.arange(1500) % 15
    X = random.standard_normal((1500, 65_536), np.float32)
    X += 0.2 * random.standard_normal((15, 65_536), np.float32)[y]

    def peer() -> np.ndarray:
        signs = np.ascontiguousarray((X > 0).T).view(np.uint8)
        return np.array([calculate_mi_single_pair(column, y) for column in signs])

    def check(columns: np.ndarray, scores: np.ndarray) -> str:
        gap = np.abs(scores[columns] - np.sort(scores)[::-1][: len(columns)]).max()
        return require(gap < 1e-4, f"top {len(columns):,} in the same order, within {gap:.0e} bits")

    return Race(lambda: make_codec("mi+sign", 1024).fit(X, y).columns_, peer, check)


def accuracies(ours: np.ndarray, theirs: np.ndarray, truth: np.ndarray) -> str:
    from sklearn.metrics import balanced_accuracy_score

    first, second = (100 * balanced_accuracy_score(truth, guesses) for guesses in (ours, theirs))
    return require(first > second - ACCURACY_MARGIN, f"accuracy {first:.1f}% against {second:.1f}%")


def svm_on_vectors(data: Path, C: float | None) -> Race:
    from sklearn.svm import LinearSVC

    with TemporaryDirectory() as folder:
        path = data / "scene15.h5"
        if not path.exists():
            path = Path(folder, "scene15.h5")
            command = [sys.executable, "-m", "vision_fs", "encode", data / "scene15", "-o", path]
            subprocess.run(command, check=True, capture_output=True)
        scenes = read_vectors(path)
        everything, train = dense(scenes.X), scenes.split == "train"
    X, y = everything[train], scenes.labels[train]
    return Race(
        lambda: LinearSVM(C).fit(X, y),
        lambda: LinearSVC().fit(X, y),
        lambda *svms: accuracies(*(svm.predict(everything[~train]) for svm in svms), scenes.labels[~train]),
    )


def svm_on_bits(data: Path) -> Race:
    """Ten overlapping classes in 64 hidden dimensions, seen through 4,096 noisy, correlated bits.

    The peer gets its quickest settings: the dual solver, at liblinear's own default tolerance.
    """
    from sklearn.svm import LinearSVC

    random, n, m = np.random.default_rng(0), 60_000, 4096
    y = np.arange(n + 10_000) % 10
    hidden = (0.4 * random.standard_normal((10, 64))[y] + random.standard_normal((len(y), 64))).astype("f4")
    mixing = random.standard_normal((64, m), np.float32) / 16
    noisy = (hidden[rows] @ mixing + random.standard_normal((1000, m), "f4") for rows in spans(len(y), 1000))
    codes = np.concatenate([pack(block > 0) for block in noisy])
    train, test = PackedBits(codes[:n], m), PackedBits(codes[n:], m)

    def peer() -> LinearSVC:
        expanded = dense(train)
        expanded /= m**0.5
        return LinearSVC(dual=True, tol=0.1).fit(expanded, y[:n])

    return Race(
        lambda: LinearSVM(C=1.0).fit(train, y[:n]),
        peer,
        lambda ours, theirs: accuracies(ours.predict(test), theirs.predict(dense(test) / m**0.5), y[n:]),
    )


def scan(data: Path, method: str, coded: bool, queries: int) -> Race:
    """faiss gets the same codes and centres. It ranks by dot product, which needs no lengths."""
    import faiss

    random = np.random.default_rng(0)
    X = random.standard_normal((1000, 1024), np.float32)
    codec, asked = make_codec(method, 128).fit(X), X[:queries]
    codes = random.integers(256, size=(MILLION, 128), dtype=np.uint8)
    if coded:
        index, placed = faiss.IndexBinaryFlat(1024), codec.encode(asked)
        index.add(codes)
    else:
        origin = X.mean(axis=0) if method == "pq" else 0
        index, placed = faiss.IndexPQ(1024, 128, 8, faiss.METRIC_INNER_PRODUCT), codec.project(asked) - origin
        centres = codec.decode(np.repeat(np.arange(256, dtype=np.uint8)[:, None], 128, axis=1)) - origin
        faiss.copy_array_to_vector(
            centres.reshape(256, 128, 8).transpose(1, 0, 2).ravel(), index.pq.centroids
        )
        index.is_trained = True
        index.add_sa_codes(codes)

    def check(ours: tuple[np.ndarray, ...], theirs: tuple[np.ndarray, ...]) -> str:
        if coded:
            return require(np.allclose(ours[0], 1 - theirs[0] / 512), "the same distances")
        products, found = index.search(placed, 1000)
        lengths = np.linalg.norm(codec.decode(codes[found.ravel()]) - origin, axis=1).reshape(found.shape)
        cosines = np.sort(products / lengths / np.linalg.norm(placed, axis=1, keepdims=True))[:, :-11:-1]
        return require(np.allclose(ours[0], cosines, atol=1e-5), "the same ten best cosines")

    ours = partial(codec.search_codes, placed) if coded else partial(codec.search, asked)
    return Race(lambda: ours(codes, 10), lambda: index.search(placed, 10), check)


SCANS = [
    ("one-bit codes, unquantised", "faiss IndexPQ", "variance+bit", False),
    ("one-bit codes, coded", "faiss IndexBinaryFlat", "variance+bit", True),
    ("PQ codes, unquantised", "faiss IndexPQ", "pq", False),
]

JOBS = [
    Job("mi+sign ranking, 1,500 × 65,536", "fast-select", 10, sign_ranking),
    Job("linear SVM, Scene-15, C = 1", "LinearSVC", 30, partial(svm_on_vectors, C=1.0)),
    Job("linear SVM, Scene-15, choosing C too", "LinearSVC, C = 1", 30, partial(svm_on_vectors, C=None)),
    Job("linear SVM, 60,000 codes of 512 bytes, C = 1", "LinearSVC", 3, svm_on_bits),
    *(
        Job(
            f"scan of a million 128-byte {what}, {batch}",
            peer,
            0.9,
            partial(scan, method=method, coded=coded, queries=q),
        )
        for what, peer, method, coded in SCANS
        for q, batch in ((1, "1 query"), (10, "10 queries"))
    ),
]
