import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse

from vision_fs.errors import VfsError
from vision_fs.numerics.matrices import dense
from vision_fs.storage import vectors
from vision_fs.storage.atomic import replacing
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.hdf5 import create_file, file_kind, read_state, read_text, reading, write_state
from vision_fs.storage.vectors import StoredMatrix, read_vectors, write_vectors

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
FILE_NAMES = st.binary(max_size=8).map(lambda name: os.fsdecode(name.replace(b"\0", b"")))
X = np.arange(20 * 30, dtype=np.float32).reshape(20, 30)


def plain(X):
    return Dataset(X, np.array([str(row) for row in range(X.shape[0])], object))


@pytest.fixture
def path(tmp_path):
    write_vectors(tmp_path / "x.h5", plain(X), force=False)
    return tmp_path / "x.h5"


@st.composite
def datasets(draw):
    n, d = draw(st.integers(1, 5)), draw(st.integers(1, 5))

    def column(items, size=n, dtype=object):
        return st.lists(items, min_size=size, max_size=size).map(lambda values: np.array(values, dtype))

    optional = {
        "labels": column(TEXT),
        "split": column(st.sampled_from(["train", "val", "test", ""])),
        "queries": column(st.booleans(), dtype=bool),
        "chosen_with": column(st.booleans(), dtype=bool),
        "names": column(TEXT, d).map(list),
        "columns": column(st.integers(0, 99), d, int),
    }
    values = arrays.arrays(np.float32, (n, d), elements={"allow_nan": False, "allow_infinity": False})
    return Dataset(
        draw(values), draw(column(FILE_NAMES)), **draw(st.fixed_dictionaries({}, optional=optional))
    )


@given(datasets())
def test_a_dataset_comes_back_as_it_was(tmp_path_factory, dataset):
    path = tmp_path_factory.getbasetemp() / os.fsdecode(b"round\xe9.h5")
    write_vectors(path, dataset, force=True)
    back = read_vectors(path)
    assert_equal(vars(back) | {"X": dense(back.X)}, vars(dataset))
    with reading(path) as file:
        assert_array_equal(
            read_text(file, "ids", np.array([len(back.ids) - 1, 0, 0])), dataset.ids[[-1, 0, 0]]
        )


LEAVES = st.one_of(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.lists(st.integers() | TEXT),
    arrays.arrays(
        st.sampled_from(["?", "u1", "i8", "f2", "f4", "f8"]), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    st.lists(TEXT, min_size=1).map(lambda texts: np.array(texts, object)),
)
KEYS = st.text("abc_", min_size=1, max_size=3)


@given(st.dictionaries(KEYS, LEAVES | st.dictionaries(KEYS, LEAVES, max_size=3), max_size=4))
def test_a_state_comes_back_as_it_was(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "state.h5"
    with create_file(path, "model") as file:
        write_state(file, "state", state)
    with reading(path, "model") as file:
        back = read_state(file, "state")
    assert_equal(back, state)
    assert all(back[key].dtype == value.dtype for key, value in state.items() if hasattr(value, "dtype"))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@given(
    rows=st.slices(20) | st.lists(st.integers(0, 19)).map(lambda rows: np.array(rows, int)), data=st.data()
)
def test_any_block_can_be_read(tmp_path_factory, dtype, rows, data):
    columns = slice(*sorted(data.draw(st.tuples(st.integers(0, 31), st.integers(0, 31)))))
    path = tmp_path_factory.getbasetemp() / "blocks.h5"
    with h5py.File(path, "w") as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectors, "_BUFFER_VALUES", 150)
        patch.setattr(vectors, "_GAP_VALUES", 60)
        block = StoredMatrix(file.create_dataset("X", data=X.astype(dtype)), path).read(rows, columns)
    assert block.flags.c_contiguous
    assert_array_equal(block, X[rows, columns], strict=True)


def test_a_reader_is_unharmed_by_an_overwrite(path):
    path.chmod(0o600)
    old = read_vectors(path)
    write_vectors(path, plain(sparse.csr_array(-X[:5])), force=True)
    assert_array_equal(dense(old.X), X)
    assert_array_equal(dense(read_vectors(path).X), -X[:5])
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    with pytest.raises(VfsError, match="--force"):
        write_vectors(path, plain(-X), force=False)
    with pytest.raises(VfsError, match="float32"):
        write_vectors(path, plain(np.full((2, 2), 1e300)), force=True)
    assert list(path.parent.iterdir()) == [path]
    assert_array_equal(dense(read_vectors(path).X), X)


def test_an_output_that_appears_meanwhile_is_not_overwritten(tmp_path):
    with pytest.raises(VfsError, match="exists"), replacing(tmp_path / "x", force=False) as temporary:
        temporary.write_text("ours")
        (tmp_path / "x").write_text("theirs")
    assert (tmp_path / "x").read_text() == "theirs"


def test_a_failure_inside_hdf5_is_an_error_and_not_a_crash(path):
    script = """if True:
        import resource, sys
        from pathlib import Path
        from vision_fs.storage.vectors import VfsError, read_vectors, write_vectors
        path = Path(sys.argv[1])
        dataset = read_vectors(path)
        for limit in range(100, path.stat().st_size, 900):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
            try:
                write_vectors(path, dataset, force=True)
                sys.exit("written")
            except VfsError as error:
                assert "Make room" in str(error)
    """
    subprocess.run([sys.executable, "-B", "-c", script, path], check=True)
    assert_array_equal(dense(read_vectors(path).X), X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.attrs.modify("format_version", 2), "newer vision_fs"),
        (lambda file: file.attrs.clear(), "not a vfs file"),
        (lambda file: file.attrs.modify("kind", "model"), "of the kind 'model'"),
        (lambda file: file.pop("X"), "damaged"),
        (lambda file: file.create_dataset("labels", data=["one"]), "damaged"),
    ],
)
def test_other_hdf5_files_are_refused(path, change, message):
    with h5py.File(path, "r+") as file:
        change(file)
    with pytest.raises(VfsError, match=message):
        read_vectors(path)


def test_cut_and_foreign_files_are_refused(path):
    whole = path.read_bytes()
    for length in (8, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(VfsError, match="cut short"):
            file_kind(path)
    for contents in (b"", b"a,b\n1,2\n"):
        path.write_bytes(contents)
        with pytest.raises(VfsError, match="not a vfs file"):
            file_kind(path)
