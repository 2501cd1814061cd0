"""Run the experiments that chapter 5 of Liu and He (2016) lists, for docs/book-methods.md.

Prints the tables and draws three plots. Accuracy is the mean of a linear SVM (C = 1) and 1-NN over stratified
5-fold cross-validation, with scaling and selection inside the folds.
"""

import argparse
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.io import loadmat
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from vision_fs import make_selector
from vision_fs.numerics.matrices import sample_rows

Table = tuple[np.ndarray, np.ndarray]

DATA_SETS = ["ALLAML", "arcene", "lung_small", "warpPIE10P", "COIL20"]
MOST_ROWS = 500
BOOK = ["gslm", "tr-gslm", "etr-gslm"]
RIVALS = ["fisher", "relieff", "rfs", "random"]
COUNTS = [10, 20, 30, 50, 70, 100]
SHARES = [0.3, 0.6]
FACTORS = [0.1, 0.3, 1, 3, 10]
SENSITIVITY_SET = "warpPIE10P"
SENSITIVITY_COUNTS = [10, 20, 30]


def load(path: Path) -> Table:
    file = loadmat(path)
    y = file["Y"].ravel()
    rows = sample_rows(len(y), MOST_ROWS, y)
    return file["X"][rows].astype(float), y[rows]


def plain(method: str, y: np.ndarray) -> str:
    """Return the method without our two changes to its score: no weighting, and c − 1 directions."""
    return f"{method}:weighted=false,dimensions={max(len(np.unique(y)) - 1, 2)}"


def cross_validate(method: str, table: Table, counts: Sequence[int]) -> tuple[np.ndarray, float]:
    """Return the accuracy in % at each number of columns, and the mean processor seconds of a fit."""
    (X, y), accuracies, seconds = table, [], []
    for fold, (train, test) in enumerate(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)):
        Z = StandardScaler().fit(X[train]).transform(X)
        start = time.process_time()
        order = make_selector(method, seed=fold).fit(Z[train], y[train]).order_
        seconds.append(time.process_time() - start)
        for count in counts:
            products = Z[:, order[:count]] @ Z[train][:, order[:count]].T
            svm = SVC(kernel="precomputed").fit(products[train], y[train]).predict(products[test])
            nearest = y[train][(products[train].diagonal() - 2 * products[test]).argmin(axis=1)]
            accuracies.append(100 * np.mean([svm == y[test], nearest == y[test]]))
    return np.reshape(accuracies, (-1, len(counts))).mean(axis=0), float(np.mean(seconds))


def xor_found(method: str, d: int) -> float:
    """Return the share of two XOR columns, among d, that rank in the first two, over ten fresh draws."""
    found = []
    for seed in range(100, 110):
        rng = np.random.default_rng(seed)
        X, bits = rng.normal(size=(200, d)), rng.integers(2, size=(200, 2))
        X[:, -2:] = 2 * bits - 1 + 0.3 * X[:, -2:]
        found.append(make_selector(method).fit(X, bits[:, 0] ^ bits[:, 1]).order_[:2] >= d - 2)
    return float(np.mean(found))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def panels(titles: Sequence[str], x_label: str, y_label: str) -> Figure:
    figure = Figure((min(3.2 * len(titles), 12), 3.1), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(titles)), titles, strict=True):
        axes.set(title=title, xlabel=x_label)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel(y_label)
    return figure


def save(figure: Figure, path: Path) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.savefig(path, dpi=90)


def accuracy(tables: dict[str, Table], figures: Path) -> None:
    figure, rows = panels(list(tables), "columns kept", "accuracy, %"), []
    for method, is_plain in [(name, False) for name in BOOK + RIVALS] + [(name, True) for name in BOOK]:
        results = [
            cross_validate(
                plain(method, y) if is_plain else method,
                (X, y),
                COUNTS + [round(share * X.shape[1]) for share in SHARES],
            )
            for X, y in tables.values()
        ]
        curves, shares = np.hsplit(np.array([scores for scores, _ in results]), [len(COUNTS)])
        scores = [f"{score:.1f}" for score in (*curves.mean(axis=1), curves.mean(), *shares.mean(axis=0))]
        seconds = np.mean([seconds for _, seconds in results])
        rows.append([f"`{method}`" + ", plain" * is_plain, *scores, f"{seconds:.2f}"])
        if not is_plain:
            for axes, curve in zip(figure.axes, curves, strict=True):
                axes.plot(COUNTS, curve, "-" if method in BOOK else ":", label=method)
    print_table(["method", *tables, "mean", *(f"top {share:.0%}" for share in SHARES), "seconds"], rows)
    save(figure, figures / "book-accuracy.png")


def interactions() -> None:
    widths = [20, 50, 200]
    methods = {f"`{name}`": name for name in BOOK + RIVALS[:-1]}
    methods |= {f"`{name}`, plain": plain(name, np.arange(2)) for name in BOOK}
    rows = ([label, *(f"{xor_found(method, d):.2f}" for d in widths)] for label, method in methods.items())
    print_table(["method", *(f"among {d}" for d in widths)], rows)


def sensitivity(table: Table, figures: Path) -> None:
    options = ["sparsity", "width"]
    figure = panels(options, "multiple of the default", "accuracy, %")
    for axes, option in zip(figure.axes, options, strict=True):
        for method in BOOK:
            values = np.multiply(FACTORS, getattr(make_selector(method), option))
            runs = (cross_validate(f"{method}:{option}={v:g}", table, SENSITIVITY_COUNTS) for v in values)
            axes.semilogx(FACTORS, [scores.mean() for scores, _ in runs], "o-", label=method)
    figure.axes[1].sharey(figure.axes[0])
    figure.axes[0].autoscale()
    save(figure, figures / "book-sensitivity.png")


def convergence(tables: dict[str, Table], figures: Path) -> None:
    figure = panels(BOOK, "round", "share of the fall still to come")
    for axes, method in zip(figure.axes, BOOK, strict=True):
        for name, table in tables.items():
            objective = make_selector(method, tolerance=0).fit(*table).objective_
            left = (objective - objective[-1]) / (objective[0] - objective[-1])
            axes.plot(np.arange(len(left)) + 1, left, label=name)
    save(figure, figures / "book-convergence.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tabular/")
    parser.add_argument("--figures", type=Path, default=Path("docs/figures"), help="where the plots go")
    arguments = parser.parse_args()
    arguments.figures.mkdir(parents=True, exist_ok=True)
    tables = {name: load(arguments.data / "tabular" / f"{name}.mat") for name in DATA_SETS}
    interactions()  # First, so that compiling stays out of the times.
    accuracy(tables, arguments.figures)
    sensitivity(tables[SENSITIVITY_SET], arguments.figures)
    convergence(tables, arguments.figures)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
