"""Images to Fisher vectors, and the stages on the way, on Oxford Flowers-17."""

import atexit
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import Job, Race, require, run_process, vlfeat
from vision_fs.descriptors.dense_sift import DenseSift
from vision_fs.descriptors.hog import Hog
from vision_fs.fisher.em import VARIANCE_FLOOR, fit_mixture
from vision_fs.fisher.encoder import describe
from vision_fs.fisher.learning import learn_encoder
from vision_fs.fisher.settings import make_settings
from vision_fs.storage.encoders import write_encoder
from vision_fs.storage.vectors import read_vectors

STEP, CELLS, SIDE, COMPONENTS = 4, (4, 6, 8, 10), 512, 64
CHECKED = slice(None, None, 40)
TURNS = 5


def photos(data: Path) -> list[Path]:
    return sorted((data / "flowers17").rglob("*.jpg"))


def peer_grey(path: Path) -> np.ndarray:
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
    if (scale := SIDE / max(image.shape)) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return image.astype(np.float32) / 255


def peer_root_sift(image: np.ndarray) -> np.ndarray:
    rows = np.vstack([vlfeat.dense_sift(cv2.GaussianBlur(image, (0, 0), c / 6), STEP, c) for c in CELLS])
    rows /= np.maximum(rows.sum(axis=1, keepdims=True), 1e-12)
    return np.sqrt(rows, out=rows)


def encode_command(data: Path, gaussians: int) -> tuple[Callable, Path, object]:
    """Return a function that runs the whole `vfs encode` process on some threads, its output and encoder."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    settings = make_settings(
        step=STEP, cells=CELLS, max_side=SIDE, pca=COMPONENTS, position=False, gaussians=gaussians
    )
    encoder = learn_encoder(photos(data)[::10], settings)
    write_encoder(folder / "encoder.h5", encoder)
    encoder.encode(photos(data)[0])  # Compiles the last kernels.

    def run(threads: int) -> object:
        output = folder / f"{threads}.h5"
        output.unlink(missing_ok=True)
        options = "--encoder", folder / "encoder.h5", "--threads", str(threads), "-o", output
        return run_process(sys.executable, "-m", "vision_fs", "encode", data / "flowers17", *options)

    return run, folder, encoder


def files_to_vectors(data: Path, gaussians: int) -> Race:
    """Ours is a whole process, which starts, reads and writes. The peer is only its loop over the images."""
    from skimage.feature import fisher_vector
    from sklearn.mixture import GaussianMixture

    cv2.setNumThreads(1)
    run, folder, encoder = encode_command(data, gaussians)
    channel, model = encoder.channels["dsift"], GaussianMixture(gaussians, covariance_type="diag")
    model.weights_, model.means_, model.covariances_ = (
        getattr(channel.mixture, part).astype(np.float32) for part in ("weights", "means", "variances")
    )
    model.precisions_cholesky_ = model.covariances_**-0.5

    def peer(path: Path) -> tuple[int, np.ndarray]:
        rows = peer_root_sift(peer_grey(path)) @ channel.basis
        return len(rows), fisher_vector(rows, model, improved=True)

    def check(_: object, __: object) -> str:
        ours = read_vectors(folder / "1.h5").X.read(CHECKED)
        counts, vectors = zip(*map(peer, photos(data)[CHECKED]), strict=True)
        described = (describe(path, encoder.settings)["dsift"] for path in photos(data)[CHECKED])
        require(
            counts == tuple(sum(len(tile.rows) for tile in tiles) for tiles in described), "other patches"
        )
        # scikit-image starts with the weights' gradients, and negates those of the variances.
        vectors = np.array(vectors)[:, gaussians:] * np.repeat([1, -1], gaussians * COMPONENTS)
        cosine = np.median((ours * vectors).sum(axis=1) / np.linalg.norm(vectors, axis=1))
        return require(cosine > 0.98, f"the same patches; from the files, cosine {cosine:.3f}")

    shares = (photos(data)[turn::TURNS] for turn in range(TURNS))  # The peer does each photo once in all.
    return Race(partial(run, 1), lambda: [peer(path) for path in next(shares)], check, TURNS, TURNS)


def two_threads(data: Path) -> Race:
    run, folder, _ = encode_command(data, 256)

    def check(*_: object) -> str:
        one, two = (read_vectors(folder / f"{threads}.h5").X.read(slice(None)) for threads in (1, 2))
        return require(np.array_equal(one, two), "identical vectors")

    return Race(partial(run, 2), partial(run, 1), check, turns=TURNS)


def dense_sift(data: Path) -> Race:
    """Both sides leave every descriptor in one array, though our encoder never does."""
    images = [peer_grey(path) for path in photos(data)[CHECKED]]

    def last(extract: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        for image in images:
            rows = extract(image)
        return rows

    def check(ours: np.ndarray, theirs: np.ndarray) -> str:
        has_detail = ours.any(axis=1)  # A flat patch has no direction to compare.
        cosine, flat = (ours * theirs).sum(axis=1)[has_detail].mean(), 1 - has_detail.mean()
        return require(
            cosine > 0.999 and flat < 0.01, f"mean cosine {cosine:.4f}, without {flat:.1%} flat patches"
        )

    ours = DenseSift(STEP, CELLS)
    return Race(partial(last, lambda image: ours.describe(image).rows), partial(last, peer_root_sift), check)


def hog(data: Path, peer: str) -> Race:
    from tests.descriptors import reference

    cv2.setNumThreads(1)
    images = [peer_grey(path) for path in photos(data)[::10]]
    images = [image[: len(image) // 8 * 8, : image.shape[1] // 8 * 8].copy() for image in images]
    whole_numbers = [np.rint(255 * image).astype(np.uint8) for image in images]

    def opencv() -> list[np.ndarray]:
        return [
            cv2.HOGDescriptor(one.shape[::-1], (16, 16), (8, 8), (8, 8), 9).compute(one)
            for one in whole_numbers
        ]

    def check(ours: list[np.ndarray], _: object) -> str:
        error = np.abs(ours[0] - reference.hog(images[0], 8)).mean()
        return require(error < 1e-4, f"mean error {error:.0e} against the formula")

    theirs = opencv if peer == "opencv" else lambda: [vlfeat.hog(image, 8) for image in images]
    return Race(lambda: [Hog(cells=(8,)).describe(image).rows for image in images], theirs, check)


def mixture(data: Path, peer: str, K: int = 256, rounds: int = 20) -> Race:
    """The peer runs its k-means start and 20 rounds of EM; ours runs until it is at least as likely."""
    from sklearn.decomposition import PCA
    from sklearn.mixture import GaussianMixture

    from tests.fisher import reference

    rows = np.vstack([DenseSift().describe(peer_grey(path)).rows[::31] for path in photos(data)[::10]])
    x = np.ascontiguousarray(PCA(COMPONENTS).fit_transform(rows))
    floor = VARIANCE_FLOOR * float(x.var(axis=0).max())

    def scikit_learn() -> tuple[np.ndarray, ...]:
        model = GaussianMixture(K, covariance_type="diag", max_iter=rounds, reg_covar=floor, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            model.fit(x)
        return model.weights_, model.means_, model.covariances_

    def likelihood(*parts: np.ndarray) -> float:
        blocks = np.array_split(x[::4].astype(np.float64), 50)
        return float(np.mean([reference.log_likelihood(block, *parts) for block in blocks]))

    def ours(count: int) -> tuple[np.ndarray, ...]:
        fitted = fit_mixture(x, K, tolerance=0, rounds=count).mixture
        return fitted.weights, fitted.means, fitted.variances

    def check(ours: tuple[np.ndarray, ...], theirs: tuple[np.ndarray, ...]) -> str:
        mine, peers = likelihood(*ours), likelihood(*theirs)
        return require(mine >= peers, f"log-likelihood {mine:.2f} against {peers:.2f}, in {needed} rounds")

    theirs = scikit_learn if peer == "scikit-learn" else partial(vlfeat.fit_mixture, x, K, rounds, floor)
    goal = likelihood(*theirs())
    needed = next((count for count in (15, 20, 25, 30, 40, 60) if likelihood(*ours(count)) >= goal), 100)
    return Race(partial(ours, needed), theirs, check)


ROUTE = "OpenCV + VLFeat + scikit-image"
JOBS = [
    Job("files to Fisher vectors, 256 Gaussians", ROUTE, 8, partial(files_to_vectors, gaussians=256)),
    Job("files to Fisher vectors, 64 Gaussians", ROUTE, 6, partial(files_to_vectors, gaussians=64)),
    Job("encoding on two threads", "ours on one thread", 1.8, two_threads),
    Job("dense SIFT", "VLFeat, flat window", 7, dense_sift),
    Job("HOG", "OpenCV contrib", 2, partial(hog, peer="opencv")),
    Job("HOG", "VLFeat", 2, partial(hog, peer="vlfeat")),
    Job("mixture fit", "scikit-learn", 6, partial(mixture, peer="scikit-learn")),
    Job("mixture fit", "VLFeat", 6, partial(mixture, peer="vlfeat")),
]
