"""A vectors file of format 1, which every later version must open and extend.

It was made from `export_fashion_mnist.py /tmp/sample --train 30 --test 10` and one empty file,
with `vfs encode /tmp/sample --gaussians 4 --pca 8`.
"""

from pathlib import Path

import numpy as np
import pytest

from vision_fs.numerics.matrices import dense
from vision_fs.storage.vectors import read_vectors

TESTS = Path(__file__).parents[1]
STORED, SAMPLE = TESTS / "fixtures/vectors-1.h5", TESTS.parent / "data/sample"


def test_it_opens_whole(vfs):
    dataset = read_vectors(STORED)
    assert (dataset.X.shape, len(dataset.names)) == ((40, 80), 80)
    assert [name.split("/")[:2] for name in dataset.ids] == np.c_[dataset.split, dataset.labels].tolist()
    [facts] = vfs("info", STORED, "--json").json
    assert facts["split"] == {"test": 10, "train": 30}
    assert facts["skipped"] == {"test/bag/empty.png": "it is empty"}


def test_its_encoder_still_gives_its_rows():
    dataset = read_vectors(STORED)
    again = np.array([dataset.encoder.encode(SAMPLE / name) for name in dataset.ids])
    assert (again * dense(dataset.X)).sum(axis=1) == pytest.approx(1, abs=1e-3)
