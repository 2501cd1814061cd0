import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from vision_fs import make_selector


@pytest.fixture(scope="module")
def text():
    """20,000 documents and 200,000 words, with 100,000 counts. Word 7 marks a third of one class."""
    rng, y = np.random.default_rng(0), np.arange(20_000) % 2
    marked = np.arange(1, 20_000, 6)
    rows = np.append(marked, rng.integers(20_000, size=100_000 - len(marked)))
    words = np.append(np.full(len(marked), 7), rng.integers(200_000, size=100_000 - len(marked)))
    return sparse.csr_array((rng.integers(1, 4, 100_000), (rows, words)), (20_000, 200_000)), y


@pytest.mark.parametrize(
    "method", ["fisher", "auc", "mi", "jmi", "relieff:max_rows=500", "lasso", "sfs:pool=50", "forward-ridge"]
)
def test_a_large_sparse_matrix_is_never_made_dense(method, text):
    selector = make_selector(method, k=2)
    selector.fit(text[0][:50, :500], text[1][:50])  # Tracing the compiler would be slow.
    tracemalloc.start()
    try:
        selector.fit(*text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert selector.order_[0] == 7
    assert peak < 200e6
