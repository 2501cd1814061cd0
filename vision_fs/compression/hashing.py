"""Hashes: the signs of a random or learnt rotation of the centred vector.

A dense rotation takes 16 GiB at 65,536 dimensions, and faiss's crashes there, so each of these is structured
or reduced. faiss's ITQ refuses more bits than rows, and took 6.6 s for 256 bits of 800 rows.
"""

from copy import copy
from typing import Self

import numpy as np

from vision_fs.compression.base import Codec
from vision_fs.compression.quantiser import Quantiser
from vision_fs.compression.scalar import Hash
from vision_fs.compression.transforms import Projection
from vision_fs.numerics.bits import PackedBits
from vision_fs.numerics.checks import require_range
from vision_fs.numerics.matrices import dense, row_blocks, sample_rows
from vision_fs.numerics.principal import principal_scores

# Under this width, a Hadamard rotation has too few distinct directions to pass for a random one.
_LEAST_WIDTH = 256
# Learning a rotation stops at this relative gain in a round.
_LEAST_GAIN = 1e-3
# The multiplications that ITQ's rounds may take by default.
_ITQ_WORK = 1e10
_LEARNING_ROWS = 10_000


class LSH(Codec):
    """Locality-sensitive hashing: the signs of random orthogonal projections (Charikar 2002).

    Signs are flipped at random, the vector is folded onto a width w that is a power of two, and then goes
    through a Hadamard transform, more flips and another. The model is the mean and d + w bits.
    """

    def learn(self, X: np.ndarray, y: None) -> Quantiser:
        self.draw(X, 8 * self.budget)
        return Hash(self.outputs_)

    def draw(self, X: np.ndarray, outputs: int) -> None:
        """Choose a random projection to this many values."""
        self.mean_, self.outputs_ = X.mean(axis=0, dtype=np.float64).astype(X.dtype), outputs
        width = max(1 << (outputs - 1).bit_length(), _LEAST_WIDTH)
        random = np.random.default_rng(self.seed)
        self.flips_ = random.integers(256, size=-(-X.shape[1] // 8), dtype=np.uint8)
        self.more_flips_ = random.integers(256, size=width // 8, dtype=np.uint8)

    def transform(self, X: np.ndarray) -> np.ndarray:
        (n, d), width = X.shape, 8 * len(self.more_flips_)
        flipped = np.zeros((n, d + -d % width), np.float32)
        np.subtract(X, self.mean_, out=flipped[:, :d])
        flipped[:, :d] *= dense(PackedBits(self.flips_[None], d))
        mixed = _hadamard(flipped.reshape(n, -1, width).sum(axis=1))
        mixed *= dense(PackedBits(self.more_flips_[None], width))
        return _hadamard(mixed)[:, : self.outputs_]


def _hadamard(X: np.ndarray) -> np.ndarray:
    """Return the orthonormal Hadamard transform of each row, as the Kronecker product of two small ones."""
    n, width = X.shape
    order = width.bit_length() - 1
    left, right = (_hadamard_matrix(1 << half) for half in (order // 2, order - order // 2))
    return (left @ (X.reshape(-1, len(right)) @ right).reshape(n, len(left), -1)).reshape(n, width)


def _hadamard_matrix(size: int) -> np.ndarray:
    odd = np.bitwise_count(np.arange(size)[:, None] & np.arange(size)) % 2
    return np.where(odd, np.float32(-(size**-0.5)), np.float32(size**-0.5))


class ITQ(Projection):
    """Iterative quantisation: principal components, rotated towards their signs (Gong and Lazebnik 2011).

    With V the leading r principal scores, it raises Σ|VR| by alternating B = sign(VR) with the Procrustes
    step R = polar(VᵀB). With more bits than components, R has orthonormal rows, so every bit is still used.
    By default there are 50 rounds, and fewer where r and the bits are so many that rounds gain nothing.
    """

    components: int = 512
    rounds: int | None = None

    def learn(self, X: np.ndarray, y: None) -> Quantiser:
        require_range("components", self.components, 1, whole=True)
        X, _ = self.analysed(X)
        principal = principal_scores(X, min(8 * self.budget, self.components))
        self.set_axes(X, principal)
        self._scores = _learning_rows(principal.scores, self)
        return self._rotate()

    def _rotate(self) -> Quantiser:
        m = 8 * self.budget
        V, self.axes_ = self._scores[:, :m], self.axes_[:m]
        n, r = V.shape
        R = _polar(np.random.default_rng(self.seed).standard_normal((r, m), np.float32))
        self.objective_: list[float] = []
        affordable = int(min(_ITQ_WORK / (r * (2 * n * m + 10 * r * r)), 50))
        rounds = affordable if self.rounds is None else self.rounds
        require_range("rounds", rounds, 0, 1000, whole=True)
        for _ in range(rounds):
            rotated = V @ R
            self.objective_.append(float(np.abs(rotated).mean()))
            if _has_settled(self.objective_):
                break
            R = _polar(V.T @ np.copysign(np.float32(1), rotated), R)
        self.rotation_ = R
        return Hash(m)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return super().transform(X) @ self.rotation_

    def resized(self, n_bytes: int) -> Self | None:
        smaller = copy(self)
        smaller.n_bytes = n_bytes
        if smaller.budget > self.budget or not hasattr(self, "_scores"):
            return None
        smaller.quantiser_ = smaller._rotate()
        return smaller


class BPBC(Codec):
    """Bilinear projection: the signs of R₁ᵀVR₂, V being the vector laid out as a matrix (Gong et al. 2013).

    R₁ and R₂ have orthonormal columns, start at random, and raise Σ|R₁ᵀVR₂| by alternating the signs with a
    Procrustes step for each. The model is the mean and about 2√(dm) floats, for m ≤ d bits.
    """

    rounds: int = 10

    def learn(self, X: np.ndarray, y: None) -> Quantiser:
        require_range("rounds", self.rounds, 0, 1000, whole=True)
        d, m = X.shape[1], 8 * self.budget
        width = 1 << (d.bit_length() - 1) // 2
        height = -(-d // width)
        right = min(1 << (m.bit_length() - 1) // 2, width)
        left = min(m // right, height)
        if left * right < m - 7:
            self.notes_.append(f"{left} × {right} bits")
        random = np.random.default_rng(self.seed)
        self.mean_ = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
        self.left_ = _polar(random.standard_normal((left, height), np.float32))
        self.right_ = _polar(random.standard_normal((right, width), np.float32))
        X = _learning_rows(X, self)
        self.objective_: list[float] = []
        for _ in range(self.rounds):
            self.objective_.append(self._improve(X))
            if _has_settled(self.objective_):
                break
        return Hash(left * right)

    def _improve(self, X: np.ndarray) -> float:
        """Take a step on each factor, and return the mean of |R₁ᵀVR₂| before them."""
        total, left, right = 0.0, np.zeros_like(self.left_), np.zeros_like(self.right_)
        for _, block in row_blocks(X, 1 << 20):
            half = self._matrices(block) @ self.right_.T
            rotated = self.left_ @ half
            total += float(np.abs(rotated).sum())
            left += np.tensordot(np.sign(rotated), half, ([0, 2], [0, 2]))
        self.left_ = _polar(left, self.left_)
        for _, block in row_blocks(X, 1 << 20):
            half = (self.left_ @ self._matrices(block)).reshape(-1, right.shape[1])
            right += np.sign(half @ self.right_.T).T @ half
        self.right_ = _polar(right, self.right_)
        return total / (len(X) * len(left) * len(right))

    def _matrices(self, X: np.ndarray) -> np.ndarray:
        V = np.zeros((len(X), self.left_.shape[1], self.right_.shape[1]), np.float32)
        np.subtract(X, self.mean_, out=V.reshape(len(X), -1)[:, : X.shape[1]])
        return V

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (self.left_ @ (self._matrices(X) @ self.right_.T)).reshape(len(X), -1)


def _learning_rows(X: np.ndarray, codec: Codec) -> np.ndarray:
    if len(X) <= _LEARNING_ROWS:
        return X
    codec.notes_.append(f"rotation learnt from {_LEARNING_ROWS:,} of {len(X):,} rows")
    return X[sample_rows(len(X), _LEARNING_ROWS, seed=codec.seed)]


def _polar(A: np.ndarray, near: np.ndarray | None = None) -> np.ndarray:
    """Return the R with orthonormal rows that maximises tr(RᵀA), for A no taller than it is wide.

    A little of `near` is added, which settles the directions that A leaves open.
    """
    A = A.astype(np.float64)
    if near is not None:
        A += 1e-5 * (np.linalg.norm(A) or 1) / np.sqrt(len(A)) * near
    values, vectors = np.linalg.eigh(A @ A.T)
    return ((vectors / np.sqrt(values)) @ vectors.T @ A).astype(np.float32)


def _has_settled(objective: list[float]) -> bool:
    return len(objective) > 1 and objective[-1] <= (1 + _LEAST_GAIN) * objective[-2]
