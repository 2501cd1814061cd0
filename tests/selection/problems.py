"""Small data sets with known answers, and what each selector is expected to find in them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vision_fs.numerics.counts.binning import bin_edges
from vision_fs.numerics.matrices import ALL, LazyMatrix

PLANTED = [3, 11, 17, 22, 28]


class OnDisk(LazyMatrix):
    """Stands for a file: its values can only be read in blocks."""

    def __init__(self, X):
        self.X, self.shape = X, X.shape

    def read(self, rows, columns=ALL):
        return np.array(self.X[rows, columns], np.float32, order="C")


def bin_numbers(X, bins):
    return (X[None] > bin_edges(X, bins)[:, None]).sum(axis=0)


def mixed_table(classes, n=150, seed=0):
    """Unequal classes; columns that are continuous, tied, mostly zero, never positive and never negative."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) ** 2 * classes // n**2)
    X = rng.normal(size=(n, 20)) + rng.normal(size=(classes, 20))[y] * rng.random(20)
    X[:, 4:8] = X[:, 4:8].round()
    X[:, 8:12] *= abs(X[:, 8:12]) > 1
    X[:, 12:15] = np.maximum(X[:, 12:15] - 1, 0)
    X[:, 15:17] = -abs(X[:, 15:17])
    X[:, 17] = X[:, 17] > 0
    return X, y


def _plant(signal, noise):
    noise[:, PLANTED[: signal.shape[1]]] = signal
    return noise


def shifted_means(seed=0):
    """Three classes, whose means differ by about two deviations in each of 5 columns of 30."""
    rng = np.random.default_rng(seed)
    y = np.arange(150) % 3
    means = 2.0 * np.array([[1, 0, 0, 1, 0], [0, 1, 0, 0, 1], [0, 0, 1, 1, 1]])
    return _plant(means[y] + rng.normal(size=(150, 5)), rng.normal(size=(150, 30))), y


def clusters(seed=0):
    """Three tight clusters in 5 columns of 30, plain to see without labels."""
    rng = np.random.default_rng(seed)
    y = np.arange(150) % 3
    means = 2.0 * np.array([[1, 0, -1, 1, 0], [0, -1, 1, -1, 1], [-1, 1, 0, 0, -1]])
    return _plant(means[y] + rng.normal(size=(150, 5)) / 2, rng.normal(size=(150, 30))), y


def vote(seed=0):
    """The class is the majority of 5 binary columns of 30, so that each of them is needed."""
    X = np.random.default_rng(seed).integers(0, 2, (400, 30)).astype(float)
    return X, (X[:, PLANTED].sum(axis=1) > 2).astype(int)


def xor(seed=0):
    """The class is the XOR of the signs of columns 3 and 11, among 20 columns of noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (400, 22))
    return X, (X[:, 3] * X[:, 11] > 0).astype(int)


class Expectation(NamedTuple):
    """At least `floor` of the 5 planted columns of `problem` are among the best 5."""

    problem: Callable
    floor: int


def _each(names, problem, floor):
    return dict.fromkeys(names.split(), Expectation(problem, floor))


# Every selector but `random` has a row here.
EXPECTATIONS = {
    **_each("ttest fisher auc pearson chi2 gini mi", shifted_means, 5),
    **_each("relief", shifted_means, 4),
    **_each("relieff irelief logo simba", shifted_means, 5),
    **_each("mrmr jmi cmim fcbf cfs", shifted_means, 5),
    **_each("sfs sbs floating branch-bound genetic", shifted_means, 5),
    **_each("lvf", vote, 5),
    **_each("svm-rfe lasso elastic-net l1-svm", vote, 5),
    **_each("rfs gslm tr-gslm etr-gslm trace-ratio", shifted_means, 5),
    **_each("forward-ridge", shifted_means, 5),
    **_each("variance entropy laplacian spec", clusters, 5),
    **_each("udfs mcfs mrsf spfs fssl glspfs", clusters, 5),
    **_each("jelsr ndfs rsfs cgssl rufs fsasl", clusters, 5),
    # It weighs what varies inside a neighbourhood, which in tight clusters is partly noise.
    **_each("llcfs", clusters, 4),
}
