"""Each codec against its formula, or against a trusted peer."""

import faiss
import numpy as np
import pytest
from scipy.linalg import eigh, hadamard
from sklearn.decomposition import PCA
from sklearn.metrics import mutual_info_score

from tests.selection.problems import OnDisk
from vision_fs import VfsError, make_codec
from vision_fs.compression import hashing
from vision_fs.compression.factory import restore_codec
from vision_fs.numerics import matrices, signs


def correlated(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) / np.arange(1, d + 1) ** 0.7 @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    return (X + rng.normal(size=d) / 10).astype(np.float32)


def squared_error(codec, X):
    return np.sum((codec.decode(codec.encode(X)) - codec.project(X)) ** 2)


def test_mi_sign_follows_its_definition(monkeypatch):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    X = (rng.normal(size=(90, 50)) + rng.normal(size=(3, 50))[y]) * (rng.random((90, 50)) > 0.3)
    # A zero counts half to each sign: take every row twice, once with each.
    twice = np.vstack([X > 0, X >= 0])
    information = np.array([mutual_info_score(np.tile(y, 2), column) for column in twice.T])
    monkeypatch.setattr(signs, "row_blocks", lambda X: matrices.row_blocks(X, 7 * 50))
    codec = make_codec("mi+sign", 3).fit(OnDisk(X), y)
    np.testing.assert_allclose(information[codec.columns_], np.sort(information)[::-1][:24])
    kept = X[:, codec.columns_]
    commoner = np.where(np.sign(kept).sum(axis=0) >= 0, 1, -1)
    np.testing.assert_array_equal(codec.decode(codec.encode(X)), np.where(kept == 0, commoner, np.sign(kept)))


def test_sign_needs_negative_values_and_bit_is_the_default():
    X = np.abs(correlated(30, 9)) + 5
    with pytest.raises(VfsError, match=r"\+bit"):
        make_codec("variance+sign", 1).fit(X)
    codec = make_codec("variance", 1).fit(X)
    np.testing.assert_array_equal(codec.decode(codec.encode(X)) > 0, (X.mean(axis=0) < X)[:, codec.columns_])


@pytest.mark.parametrize(("quantiser", "least"), [("int2", 0.1188), ("int4", 0.01154), ("int8", 0.00009)])
def test_levels_come_near_the_best_uniform_quantiser_of_a_gaussian(quantiser, least):
    """The least errors are from Max (1960)."""
    rng = np.random.default_rng(0)
    X = 1000 + rng.normal(size=(4000, 4))
    codec = make_codec(f"variance+{quantiser}", k=4).fit(X)
    assert squared_error(codec, X) / X.size < 1.1 * least


def test_f16_rounds_as_float16_and_does_not_overflow():
    X = np.random.default_rng(0).uniform(1, 9, size=(50, 3)) * [1, 2.0**40, 2.0**-40]
    codec = make_codec("variance", k=3).fit(X)
    scales = np.array([1, 2.0**40, 2.0**-40])
    expected = (X / scales).astype(np.float16) * scales
    np.testing.assert_array_equal(codec.decode(codec.encode(X)), expected[:, codec.columns_])
    assert np.isfinite(codec.decode(codec.encode(X * 1e9))).all()


@pytest.mark.parametrize(
    ("method", "given", "code_bytes"),
    [
        ("mrmr+f16", {"k": 5}, 10),
        ("mrmr:k=5+int8", {}, 5),
        ("mrmr:k=5+int8", {"n_bytes": 3}, 3),
        ("mrmr+int4", {"k": 5, "n_bytes": 64, "bins": 3}, 3),
        ("pca", {"k": np.int64(4)}, 8),
    ],
)
def test_a_number_of_values_in_place_of_bytes(method, given, code_bytes):
    codec = make_codec(method, **given).fit(correlated(40, 12), np.arange(40) % 2)
    assert restore_codec(codec.state()).code_bytes == code_bytes


@pytest.mark.parametrize(
    ("method", "n_bytes", "message"),
    [
        ("pq+int4", 8, "takes no quantiser"),
        ("pq:bits=5", 8, "8 or 4"),
        ("pq:rounds=0", 8, "rounds cannot be 0"),
        ("pq:n_bytes=4", 8, "--bytes"),
        ("itq:components=0", 8, "components cannot be 0"),
        ("pca:quantiser=int3", 8, "Unknown quantiser"),
        ("variance+f16", 1, "at least 2 bytes"),
        ("rabitq", 8, "more bytes"),
    ],
)
def test_bad_methods(method, n_bytes, message):
    with pytest.raises(VfsError, match=message):
        make_codec(method, n_bytes).fit(correlated(40, 12))


def test_a_state_can_name_only_registered_codecs():
    state = make_codec("lsh", 2).fit(correlated(9, 4)).state()
    with pytest.raises(VfsError, match="Unknown codec"):
        restore_codec(state | {"name": "collections:OrderedDict"})
    with pytest.raises(VfsError, match="damaged"):
        restore_codec({"name": "lsh"})


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
def test_pca_is_scikit_learns(shape):
    X = correlated(*shape)
    ours, theirs = make_codec("pca", k=8).fit(X).project(X), PCA(8, svd_solver="full").fit_transform(X)
    np.testing.assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=1e-4)


def test_lda_solves_the_shrunk_eigenproblem():
    y = np.arange(120) ** 2 % 7
    X = correlated(120, 15) + np.random.default_rng(1).normal(size=(7, 15))[y] / 4
    within = np.cov((X - [X[y == label].mean(axis=0) for label in y]).T, bias=True)
    total = np.cov(X.T, bias=True)
    axes = eigh(total - within, within + 0.3 * np.trace(total) / 15 * np.eye(15))[1][:, :-4:-1]
    codec = make_codec("lda:shrinkage=0.3", k=10).fit(X, y)
    assert codec.notes_ == ["only 3 dimensions to keep"]
    for ours, theirs in zip(codec.project(X).T, (X @ axes).T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.9999


@pytest.mark.parametrize("bits", [8, 4, 2])
def test_pq_stores_the_nearest_centre_of_uneven_segments(bits):
    X = correlated(300, 83)
    codec = make_codec("pq", 5, bits=bits).fit(X)
    centres = codec.quantiser_.centres + codec.quantiser_.mean
    decoded = codec.decode(codec.encode(X))
    for segment in np.array_split(np.arange(83), 40 // bits):
        distances = ((X[:, None, segment] - centres[:, segment]) ** 2).sum(axis=2)
        np.testing.assert_allclose(
            ((X - decoded)[:, segment] ** 2).sum(axis=1), distances.min(axis=1), atol=1e-6
        )
    np.testing.assert_allclose(codec.decode(codec.encode(centres)), centres, atol=1e-3)


@pytest.mark.parametrize("bits", [8, 4])
def test_pq_is_as_exact_on_new_rows_as_faiss_with_its_defaults(bits):
    X, new = np.split(correlated(2000, 64), 2)
    peer = faiss.ProductQuantizer(64, 64 // bits, bits)
    peer.cp.min_points_per_centroid = 1
    peer.train(X)
    theirs = np.sum((peer.decode(peer.compute_codes(new)) - new) ** 2)
    assert squared_error(make_codec("pq", 8, bits=bits).fit(X), new) < 1.03 * theirs


def test_pq_on_few_rows_states_fewer_bits(capfd):
    codec = make_codec("pq", 8).fit(correlated(40, 64))
    assert codec.notes_ == ["4 bits a segment, as 8 need 256 training rows"]
    assert codec.code_bytes == 8
    assert capfd.readouterr() == ("", "")


def test_opq_is_more_exact_than_pq_on_correlated_columns():
    X, new = np.split(correlated(2000, 64), 2)
    opq = make_codec("opq:bits=4", 8).fit(X)
    np.testing.assert_allclose(opq.axes_ @ opq.axes_.T, np.eye(opq.dimensions), atol=1e-4)
    rebuilt = opq.decode(opq.encode(new)) @ opq.axes_ + opq.mean_
    assert np.sum((rebuilt - new) ** 2) < 0.6 * squared_error(make_codec("pq:bits=4", 8).fit(X), new)


@pytest.mark.parametrize("width", [256, 512])
def test_hadamard_transform(width):
    X = correlated(5, width)
    np.testing.assert_allclose(hashing._hadamard(X), X @ hadamard(width) / np.sqrt(width), atol=1e-5)


@pytest.mark.parametrize("d", [6, 5000])
def test_lsh_bits_differ_in_proportion_to_the_angle(d):
    X = np.random.default_rng(0).normal(size=(20, 6)) @ np.random.default_rng(1).normal(size=(6, d))
    units = (X - X.mean(axis=0)) / np.linalg.norm(X - X.mean(axis=0), axis=1, keepdims=True)
    codec = make_codec("lsh", 512).fit(X)
    differing = (1 - codec.similarities(X, codec.encode(X), coded=True)) / 2
    np.testing.assert_allclose(differing, np.arccos((units @ units.T).clip(-1, 1)) / np.pi, atol=0.03)


@pytest.mark.parametrize(("method", "n_bytes"), [("itq", 2), ("itq", 20), ("bpbc", 2)])
def test_learnt_rotations_raise_their_objective(method, n_bytes):
    X = correlated(300, 50)
    codec = make_codec(method, n_bytes).fit(X)
    reached = np.abs(codec.project(X)).mean()
    assert len(codec.objective_) > 2
    assert (np.diff([*codec.objective_, reached]) > -1e-6).all()
    assert reached > 1.02 * np.abs(make_codec(method, n_bytes, rounds=0).fit(X).project(X)).mean()
    for factor in [codec.rotation_] if method == "itq" else [codec.left_, codec.right_]:
        np.testing.assert_allclose(factor @ factor.T, np.eye(len(factor)), atol=1e-4)


def test_bpbc_is_a_kronecker_product():
    X = correlated(40, 50)
    codec = make_codec("bpbc", 2).fit(X)
    expected = (X - X.mean(axis=0)) @ np.kron(codec.left_, codec.right_)[:, :50].T
    np.testing.assert_allclose(codec.project(X), expected, atol=1e-5)


def test_rabitq_decodes_as_faiss_does():
    X = correlated(40, 50)
    codec = make_codec("rabitq", 20).fit(X)
    codes = codec.encode(X)
    np.testing.assert_allclose(codec.decode(codes), faiss.RaBitQuantizer(96).decode(codes), rtol=1e-5)


@pytest.mark.parametrize("method", ["opq", "itq", "lsh", "bpbc", "rabitq"])
def test_rotations_at_65536_dimensions(method):
    X = np.random.default_rng(0).random((300, 65_536), np.float32)
    X[:4] += 4 * (X[:4] - 0.5)
    codec = make_codec(method, 64, **({"rounds": 1} if method == "bpbc" else {})).fit(X)
    assert codec.model_bytes < 1.1 * X.nbytes
    assert codec.search(X[:4], codec.encode(X[:20]), 1)[1].ravel().tolist() == [0, 1, 2, 3]
