"""Measure how redundant and how irrelevant the dimensions of a vectors file are, as Markdown tables.

Each figure stands beside chance: columns shuffled apart for redundancy, and labels shuffled for relevance.
"""

import argparse
from pathlib import Path

import numpy as np

from vision_fs import LinearSVM
from vision_fs.evaluation.measures import balanced_mean
from vision_fs.evaluation.splits import given_fold
from vision_fs.numerics.matrices import dense, take_columns, take_rows
from vision_fs.numerics.principal import principal_scores
from vision_fs.numerics.scaling import standardise
from vision_fs.selection.bit_information import BitInformation
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.vectors import read_vectors

PAIRS, SAMPLED_COLUMNS, SLICE = 20_000, 16_384, 8192


def correlations(X: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> None:
    """Print |r| for pairs of columns that differ in some of (region, statistic, Gaussian, component)."""
    print("| pairs of dimensions | median \\|r\\| | over 0.2 | over 0.5 |\n|---|---|---|---|")
    kinds = {
        "chance": (0, 1, 2, 3),
        "any two": (0, 1, 2, 3),
        "of one Gaussian, in one region": (1, 3),
        "the same dimension in two regions": (0,),
    }
    for kind, redrawn in kinds.items():
        first = rng.integers(shape, size=(PAIRS, 4))
        second = np.where(np.isin(range(4), redrawn), rng.integers(shape, size=(PAIRS, 4)), first)
        differ = (first != second).any(axis=1)
        a, b = (standardise(X[:, np.ravel_multi_index(side[differ].T, shape)]) for side in (first, second))
        r = np.abs((a * (rng.permutation(b) if kind == "chance" else b)).mean(axis=0))
        print(f"| {kind} | {np.median(r):.3f} | {(r > 0.2).mean():.1%} | {(r > 0.5).mean():.1%} |")


def shared_variance(X: np.ndarray, rng: np.random.Generator) -> None:
    sample = standardise(X[:, rng.choice(X.shape[1], min(SAMPLED_COLUMNS, X.shape[1]), replace=False)])
    real, chance = (principal_scores(Z).variances for Z in (sample, rng.permuted(sample, axis=0)))
    shares = (f"{variances[:100].sum() / variances.sum():.1%}" for variances in (real, chance))
    print("\n100 principal components hold {} of the variance; by chance, {}.\n".format(*shares))


def relevance(data: Dataset, X: np.ndarray, rng: np.random.Generator) -> None:
    """Print how informative the signs are, and what an SVM makes of slices of the ranking."""
    fitted, scored = given_fold(data.split)
    y, truth = data.labels[fitted], data.labels[scored]
    ranking = BitInformation().fit(X, y)
    bar = np.quantile(BitInformation().fit(X, rng.permutation(y)).scores_, 0.99)
    print(f"{(ranking.scores_ > bar).mean():.1%} of the signs say more of the class than 99% do by chance.\n")
    print(f"| {SLICE:,} signs | mean MI, nats | accuracy % |\n|---|---|---|")
    middle = (X.shape[1] - SLICE) // 2
    for name, start in {"the best": 0, "the middle": middle, "the worst": X.shape[1] - SLICE}.items():
        columns = ranking.order_[start : start + SLICE]
        signs = np.sign(take_columns(data.X, columns))
        guesses = LinearSVM().fit(signs[fitted], y).predict(signs[scored])
        accuracy = balanced_mean(1.0 * (guesses == truth), truth)[0]
        print(f"| {name} | {ranking.scores_[columns].mean():.4f} | {100 * accuracy:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path, help="from `vfs encode --preset large`, with a split")
    data, rng = read_vectors(parser.parse_args().vectors), np.random.default_rng(0)
    X = dense(take_rows(data.X, data.training_rows()))
    (shape,) = data.encoder.settings.shapes.values()
    correlations(X, shape, rng)
    shared_variance(X, rng)
    relevance(data, X, rng)


if __name__ == "__main__":
    main()
