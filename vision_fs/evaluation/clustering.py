"""How well k-means on a set of vectors recovers their classes.

k-means runs with as many clusters as there are classes. Accuracy is the share of rows that are right
under the best one-to-one matching of clusters to classes. NMI is the mutual information between the
two, over the mean of their entropies. All repeats share one Gram matrix, so the width of the vectors
costs O(n²d) once.
"""

import logging

import numpy as np
from scipy.optimize import linear_sum_assignment

from vision_fs.numerics.checks import class_numbers, require_range
from vision_fs.numerics.distances.kmeans import kmeans
from vision_fs.numerics.gram import centred_gram
from vision_fs.numerics.information import entropy, mutual_information
from vision_fs.numerics.matrices import Matrix, sample_rows, take_rows

MAX_ROWS = 6000
"""More rows are sampled, the same ones for any X, which bounds the Gram matrix at 290 MB."""


def clustering_scores(
    X: Matrix, y: np.ndarray, repeats: int = 20, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the accuracy and the NMI, from 0 to 1, of each of `repeats` runs from a new start."""
    require_range("repeats", repeats, 1, whole=True)
    classes = class_numbers(np.asarray(y))[1]
    rows = sample_rows(len(classes), MAX_ROWS, classes, seed)
    if len(rows) < len(classes):
        logging.getLogger(__name__).info(f"Clustering a sample of {len(rows):,} of {len(classes):,} rows.")
    K, classes, count = centred_gram(take_rows(X, rows)), classes[rows], int(classes.max()) + 1
    rng = np.random.default_rng(seed)
    accuracies, nmis = np.transpose(
        [agreement(classes, kmeans(K, count, rng).labels) for _ in range(repeats)]
    )
    return accuracies, nmis


def agreement(classes: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """Return the accuracy and the NMI of cluster numbers against class numbers, both from 0."""
    table = np.zeros((classes.max() + 1, clusters.max() + 1))
    np.add.at(table, (classes, clusters), 1)
    accuracy = table[linear_sum_assignment(table, maximize=True)].sum() / len(classes)
    entropies = entropy(table.sum(axis=0)) + entropy(table.sum(axis=1))
    return float(accuracy), min(float(2 * mutual_information(table) / entropies), 1.0)
