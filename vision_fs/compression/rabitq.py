"""RaBitQ (Gao and Long 2024), by faiss: the signs of a randomly rotated vector, and two float32 factors.

It spends a bit on every dimension, so to meet a budget the rotation is `LSH`'s random projection, to as many
dimensions as there are bits left after the factors. A code decodes to its signs times ‖x‖²/‖x‖₁, which makes
its dot product with a query an unbiased estimate.
"""

from dataclasses import dataclass

import faiss
import numpy as np

from vision_fs.compression.hashing import LSH
from vision_fs.compression.quantiser import Quantiser
from vision_fs.compression.scalar import Hash
from vision_fs.errors import VfsError
from vision_fs.evaluation.retrieval import Scan
from vision_fs.numerics.matrices import ALL

_FACTOR_BYTES = 8


@dataclass(eq=False)
class ScaledSigns(Quantiser):
    """m / 8 bytes of signs, then ‖x‖² and ‖x‖²√m/‖x‖₁."""

    kind = "rabitq"
    m: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.m, self.m // 8 + _FACTOR_BYTES

    def encode(self, values: np.ndarray) -> np.ndarray:
        return faiss.RaBitQuantizer(self.m).compute_codes(np.ascontiguousarray(values, np.float32))

    def decode(self, codes: np.ndarray, columns: slice = ALL) -> np.ndarray:
        scales = codes[:, -4:].copy().view(np.float32) / np.float32(self.m**0.5)
        return Hash(self.m).decode(codes[:, :-_FACTOR_BYTES], columns) * scales

    def scan(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        return Hash(self.m).scan(queries, codes[:, :-_FACTOR_BYTES])

    def scan_codes(self, queries: np.ndarray, codes: np.ndarray) -> Scan:
        return Hash(self.m).scan_codes(queries[:, :-_FACTOR_BYTES], codes[:, :-_FACTOR_BYTES])


class RaBitQ(LSH):
    """The signs of a random rotation, with eight bytes that correct their scale."""

    def learn(self, X: np.ndarray, y: None) -> Quantiser:
        if self.budget <= _FACTOR_BYTES:
            raise VfsError(f"rabitq spends {_FACTOR_BYTES} bytes on its factors alone. Give more bytes.")
        self.draw(X, 8 * (self.budget - _FACTOR_BYTES))
        return ScaledSigns(self.outputs_)
