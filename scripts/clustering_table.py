"""Print the tables of docs/unsupervised.md: how well k-means does on each selector's best 100 columns.

The default is chosen on four data sets alone, by a fixed rule: the quickest method within one point of the
best mean NMI. The other sets only test that choice. No selector sees the labels or the number of classes.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from threadpoolctl import threadpool_limits

from vision_fs import make_selector
from vision_fs.evaluation.clustering import clustering_scores

CHOOSING = ["colon", "lymphoma", "Yale", "COIL20"]
TESTING = ["ALLAML", "arcene", "BASEHOCK", "GLIOMA", "lung_small", "madelon", "warpPIE10P"]
CANDIDATES = [
    *("variance", "entropy", "laplacian", "spec", "trace-ratio", "udfs"),
    *("mcfs", "mrsf", "spfs", "fssl", "glspfs"),
    *("jelsr", "ndfs", "rsfs", "cgssl", "rufs", "llcfs", "fsasl"),
]
K = 100
RANDOM_DRAWS = 20
POINT = 1.0  # Of NMI in %. A smaller difference counts as a tie.

Results = dict[str, np.ndarray]
"""By method, (data sets, 3): NMI and accuracy in %, and the processor seconds of the fit."""


def measure(method: str, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    runs = []
    for seed in range(RANDOM_DRAWS if method == "random" else 1):
        start = time.process_time()
        kept = X if method == "full" else make_selector(method, k=K, seed=seed).fit_transform(X)
        seconds = time.process_time() - start
        accuracies, nmis = clustering_scores(kept, y)
        runs.append([100 * nmis.mean(), 100 * accuracies.mean(), seconds])
    return np.mean(runs, axis=0)


def run(folder: Path, names: list[str], methods: list[str]) -> Results:
    tables = [loadmat(folder / f"{name}.mat") for name in names]
    results = {
        method: np.array([measure(method, table["X"], table["Y"].ravel()) for table in tables])
        for method in methods
    }
    header = ["method", *names, "mean NMI", "mean accuracy", "won–tied–lost", "seconds"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for method, result in results.items():
        nmi, accuracy, seconds = result.T
        lead = nmi - results["random"][:, 0]
        record = f"{(lead >= POINT).sum()}–{(abs(lead) < POINT).sum()}–{(lead <= -POINT).sum()}"
        scores = [f"{score:.1f}" for score in (*nmi, nmi.mean(), accuracy.mean())]
        print(f"| `{method}` | {' | '.join(scores)} | {record} | {seconds.sum():.1f} |")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tabular/")
    folder = parser.parse_args().data / "tabular"
    methods = ["full", "random", *CANDIDATES]
    for name in CANDIDATES:  # Compiling is kept out of the times.
        make_selector(name).fit(np.random.default_rng(0).normal(size=(30, 20)))
    results = run(folder, CHOOSING, methods)
    best = max(results[name][:, 0].mean() for name in CANDIDATES)
    leaders = [name for name in CANDIDATES if results[name][:, 0].mean() > best - POINT]
    print(
        f"\nChosen from {leaders}: {min(leaders, key=lambda name: results[name][:, 2].sum())}\n", flush=True
    )
    run(folder, TESTING, methods)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
