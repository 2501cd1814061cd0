import numpy as np
import pytest

from vision_fs.numerics import rounded
from vision_fs.numerics.rounded import TYPICAL_ERROR, Factor, multiply, rounded_gram


@pytest.fixture(params=[True, False], ids=["integers", "blas"], autouse=True)
def route(request, monkeypatch):
    monkeypatch.setattr(rounded, "INTEGERS_ARE_FASTER", request.param)


def rows(n, d, seed=0):
    """Rows of very different lengths, the first of them zero."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) * 10 ** rng.uniform(-6, 6, (n, 1))
    X[0] = 0
    return X.astype(np.float32)


def product(A, B, **options):
    out = np.empty((len(A), len(B)), np.float32)
    multiply(A, Factor.of(B.T, **options), out)
    return out


def relative_errors(found, A, B):
    lengths = np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))
    return (found - A.astype(float) @ B.T) / np.maximum(lengths, 1e-30)


@pytest.mark.parametrize(("n", "d", "m"), [(2, 1, 2), (7, 3, 5), (50, 128, 64), (13, 37, 97), (600, 36, 33)])
def test_a_product_is_as_accurate_as_stated(n, d, m):
    A, B = rows(n, d), rows(m, d, seed=1)
    errors = relative_errors(product(A, B), A, B)
    assert np.abs(errors).max() < 6 * TYPICAL_ERROR
    assert errors.std() < 1.2 * TYPICAL_ERROR


def test_the_largest_possible_sums_do_not_overflow():
    A = np.r_[np.eye(64), -np.eye(64), np.ones((1, 64)), -np.ones((1, 64))].astype(np.float32)
    assert np.abs(relative_errors(product(A, A), A, A)).max() < 1e-3


def test_long_columns_keep_full_precision():
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((2, 40, 50), np.float32)
    B[[3, 39]] *= 1000
    assert np.abs(relative_errors(product(A, B, longest=100), A, B)[:, [3, 39]]).max() < 3e-7


def test_rows_of_another_width_are_refused():
    with pytest.raises(ValueError, match="shapes"):
        product(rows(3, 12), rows(40, 10))


@pytest.mark.parametrize(("n", "d"), [(2, 5), (131, 2501)])
def test_a_gram_matrix_is_accurate(n, d):
    X = rows(n, d)
    K = rounded_gram(X)
    assert np.abs(relative_errors(K, X, X)).max() < 6 * TYPICAL_ERROR
