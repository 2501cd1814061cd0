import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vision_fs
from tests.images.pictures import TINY, file_bytes, fill, picture, put
from vision_fs.fisher.settings import EncoderSettings
from vision_fs.numerics.matrices import dense
from vision_fs.storage.encoders import read_encoder, write_encoder
from vision_fs.storage.vectors import read_vectors, write_vectors
from vision_fs.workflows.encoder_choice import as_typed


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fill(Path("images"))


@pytest.fixture
def encoded(vfs):
    """features.h5, made from images/."""
    assert vfs("encode", "images", *TINY).code == 0
    return Path("features.h5")


def rows(path="features.h5"):
    dataset = read_vectors(Path(path))
    return dict(zip(dataset.ids, dense(dataset.X), strict=True))


def assert_rows_are_of_their_images(path="features.h5"):
    dataset = read_vectors(Path(path))
    expected = [dataset.encoder.encode(dataset.root / name) for name in dataset.ids]
    assert_array_equal(dense(dataset.X), expected)
    assert list(dataset.ids) == sorted(dataset.ids)
    assert list(dataset.labels) == [name.split("/")[0] for name in dataset.ids]


def test_the_file_is_plain_hdf5_and_nothing_else_is_left(encoded):
    with h5py.File(encoded) as file:
        assert (file["X"].shape, file["X"].dtype) == ((32, 80), np.float32)
        assert (file["ids"][0], file["labels"][-1]) == (b"a/000.png", b"b")
    assert_rows_are_of_their_images()
    assert sorted(path.name for path in Path().iterdir()) == ["features.h5", "images"]


def test_one_thread_and_two_give_the_same_file(vfs):
    for threads in (1, 2):
        vfs("encode", "images", *TINY, "--threads", threads, "-o", f"{threads}.h5")
    assert Path("1.h5").read_bytes() == Path("2.h5").read_bytes()


def test_unreadable_and_flat_images_are_named_and_shift_nothing(vfs, images):
    jpeg = file_bytes(picture(shape=(200, 200)), "JPEG")
    bad = {"a/001.jpg": jpeg[: len(jpeg) // 2], "a/empty.jpg": b"", "b/\x1b[2J.png": b"text"}
    for name, contents in {**bad, "a/005.png": np.full((40, 40), 128, np.uint8)}.items():
        put(images / name, contents)
    assert "a/001.jpg" in vfs("encode", images, *TINY, "--strict").error
    assert not Path("features.h5").exists()

    for _ in range(2):
        outcome = vfs("encode", images, *TINY, "--json")
        for facts in outcome.json[0], vfs("info", "features.h5", "--json").json[0]:
            assert (facts["rows"], list(facts["skipped"]), facts["flat"]) == (33, list(bad), ["a/005.png"])
        assert "a/empty.jpg: it is empty" in outcome.err and "\x1b" not in outcome.err
    assert "\x1b" not in vfs("info", "features.h5").out
    assert "a/001.jpg" in vfs("encode", images, "--strict").error
    assert_rows_are_of_their_images()


def test_odd_shapes_and_names(vfs, images):
    names = ["猫/é 1.JPG", os.fsdecode(b"a/\xe9.png"), "b/1.png"]
    for name, shape in zip(names, [(7, 300), (3000, 2), (1, 1)], strict=True):
        put(images / name, picture(shape=shape))
    assert vfs("encode", images, *TINY).code == 0
    assert set(names) < set(rows())
    assert_rows_are_of_their_images()


def test_copies_in_16_bits_and_on_transparency_give_the_same_vector(vfs, images):
    grey = picture()
    shape = np.uint8(255) * (grey > 128)
    put(images / "16.png", grey.astype(np.uint16) * 257)
    put(images / "clear.png", np.dstack([0 * grey, shape]))
    put(images / "white.png", 255 - shape)
    vfs("encode", images, *TINY)
    found = rows()
    assert found["white.png"].any()
    assert_array_equal(found["clear.png"], found["white.png"])
    assert_array_equal(found["16.png"], found["a/000.png"])


def test_a_folder_with_nothing_readable_is_an_error(vfs, encoded):
    put(Path("junk/x.jpg"))
    assert "None of the images" in vfs("encode", "junk", "--encoder", encoded, "-o", "junk.h5").error
    assert not list(Path().glob("junk.h5*"))


def test_memory_does_not_grow_with_the_rows(vfs):
    vfs("encode", "images", *TINY, "--gaussians", 32, "--pca", 62, "--pyramid", "1x1,2x2", "--step", 2)
    peaks = []
    for count in (20, 200):
        folder = fill(Path(str(count)), count)
        tracemalloc.start()
        assert (
            vfs("encode", folder, "--encoder", "features.h5", "-o", f"{count}.h5", "--threads", 1).code == 0
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < Path("200.h5").stat().st_size / 20


def test_every_setting_has_an_option(vfs):
    text = vfs("encode", "--help").out
    assert [name for name in as_typed(EncoderSettings()) if f"--{name} " not in text] == []


def test_float16(vfs, encoded):
    vfs("encode", "images", *TINY, "--dtype", "float16", "-o", "half.h5")
    put(Path("images/b/new.png"), picture(99))
    vfs("encode", "images", "-o", "half.h5")
    assert vfs("info", "half.h5", "--json").json[0]["dtype"] == "float16"
    assert_allclose(list(rows("half.h5").values())[:-1], list(rows().values()), atol=3e-4)


class TestWhereTheEncoderComesFrom:
    def test_it_is_learnt_from_train_alone(self, vfs, images, encoded):
        shutil.copytree(images, "split/train")
        fill(Path("split/test"), first_seed=100)
        vfs("encode", "split", *TINY, "-o", "split.h5")
        assert read_encoder("split.h5").fingerprint == read_encoder(encoded).fingerprint
        assert vfs("info", "split.h5", "--json").json[0]["split"] == {"test": 32, "train": 32}

    def test_a_file_gives_its_own(self, vfs, encoded):
        write_encoder(Path("encoder.h5"), read_encoder(encoded))
        assert vfs("info", "encoder.h5", "--json").json[0]["settings"]["gaussians"] == "4"
        vfs("encode", fill(Path("few"), 2), "--encoder", "encoder.h5", "--gaussians", 4, "-o", "few.h5")
        assert_array_equal(rows("few.h5")["b/001.png"], rows()["b/001.png"])

    @pytest.mark.parametrize("option", [("--gaussians", 8), ("--preset", "fast")])
    def test_options_may_not_contradict_it(self, vfs, encoded, option):
        assert (
            "gaussians 4, not" in vfs("encode", "images", "--encoder", encoded, *option, "-o", "x.h5").error
        )

    def test_few_images_get_the_general_one_unless_options_are_given(self, vfs):
        few = fill(Path("few"), 3)
        assert "at least 30" in vfs("encode", few, *TINY).error
        outcome = vfs("encode", few, "--json")
        assert "general encoder" in outcome.err
        assert outcome.json[0]["encoder"] == read_encoder("general").fingerprint


class TestRunningAgain:
    def test_an_unchanged_folder_leaves_the_file_alone(self, vfs, encoded):
        before = encoded.stat()
        assert vfs("encode", "images", *TINY, "--json").json[0]["encoded"] == 0
        assert (encoded.stat().st_ino, encoded.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)

    def test_only_new_and_changed_images_are_encoded(self, vfs, images, encoded):
        fingerprint = read_encoder(encoded).fingerprint
        put(images / "a/001.png", picture(100))
        put(images / "b/007.png", picture(101))
        [summary] = vfs("encode", images, "--json").json
        assert (summary["rows"], summary["encoded"], summary["encoder"]) == (33, 2, fingerprint)
        assert_rows_are_of_their_images()

    def test_a_mended_image_gets_its_row(self, vfs, images):
        (images / "a/link.png").symlink_to("../../later.png")
        assert vfs("encode", images, *TINY, "--json").json[0]["rows"] == 32
        put(Path("later.png"), picture(100))
        assert vfs("encode", images, "--json").json[0]["rows"] == 33

    def test_new_labels_need_no_encoding_and_are_not_lost_by_accident(self, vfs, encoded):
        put(Path("labels.csv"), b"file,label\n000.png,cat\n001.png,dog\n")
        assert vfs("encode", "images", "--labels", "labels.csv", "--json").json[0]["encoded"] == 0
        assert "Give --labels again" in vfs("encode", "images").error
        assert vfs("info", encoded, "--json").json[0]["classes"] == {"cat": 1, "dog": 1}

    @pytest.mark.parametrize(
        ("change", "arguments", "message", "rows_left"),
        [
            (lambda: shutil.rmtree("images/a"), ["images"], "16 of the 32 rows", 16),
            (lambda: put(Path("images/b/003.png")), ["images"], "1 of the 32 rows", 31),
            (lambda: fill(Path("other"), 30), ["other", *TINY], "all 32 rows", 30),
            (None, ["images", *TINY, "--gaussians", 5], "gaussians 4, not 5", 32),
            (None, ["images", *TINY, "--seed", 1], "seed 1", 32),
            (None, ["images", *TINY, "--dtype", "float16"], "not float16", 32),
            (None, ["images", "--encoder", "general"], "another encoder", 32),
            (
                lambda: write_vectors(p := Path("features.h5"), read_vectors(p), True),
                ["images", *TINY],
                "all 32",
                32,
            ),
            (lambda: put(Path("features.h5"), b"a thesis"), ["images", *TINY], "exists", 32),
        ],
    )
    def test_any_loss_needs_force(self, vfs, encoded, change, arguments, message, rows_left):
        if change:
            change()
        before = encoded.read_bytes()
        error = vfs("encode", *arguments).error
        assert message in error and "--force" in error
        assert encoded.read_bytes() == before
        assert vfs("encode", *arguments, "--force", "--json").json[0]["rows"] == rows_left
        assert encoded.read_bytes() != before


@pytest.mark.parametrize(
    ("output", "message"), [("images", "is a folder"), ("absent/x.h5", "does not exist")]
)
def test_an_impossible_output_is_refused(vfs, output, message):
    assert message in vfs("encode", "images", "-o", output, "--force").error


def test_encoding_loads_no_library_that_it_does_not_need(encoded):
    script = "import sys; from vision_fs.cli import run; assert not run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "encode", "images", "--encoder", encoded, "-o", "x.h5"]
    loaded = set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())
    assert not loaded & {"sklearn", "pandas", "faiss", "matplotlib", "distributed", "pillow_heif", "pyarrow"}


def test_it_works_with_nowhere_to_cache_compiled_code(encoded):
    """Root may write anywhere, so files stand where the cache's folders would go."""
    package = Path("install/vision_fs")
    shutil.copytree(Path(vision_fs.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        put(folder / "__pycache__")
    home = str(put(Path("home")).resolve())
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONPATH": "install", "NUMBA_OPT": "0"}
    command = [sys.executable, "-m", "vision_fs", "encode", "images", "--encoder", encoded, "-o", "x.h5"]
    assert (
        "Compiling"
        in subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stderr
    )
    assert not list(Path().rglob("*.nbi"))
    assert_allclose(list(rows("x.h5").values()), list(rows().values()), atol=0.02)


def write_split(images, held_out):
    ids = sorted(path.relative_to(images).as_posix() for path in images.glob("*/*"))
    lines = (f"{name},{name[0]},{'test' if name in held_out else 'train'}" for name in ids)
    Path("split.csv").write_text("\n".join(["file,label,split", *lines]))
    return "--labels", "split.csv"


class TestAChangedSplit:
    def test_an_encoder_that_saw_test_images_is_not_kept_unasked(self, vfs, images, encoded):
        split = write_split(images, ["a/000.png", "a/002.png"])
        assert "learnt from 2 images that the split now holds out" in vfs("encode", images, *split).error
        assert "learnt from 2 images" in vfs("select", encoded, *split).err
        assert vfs("encode", images, *split, "--encoder", encoded, "--json").json[0]["encoded"] == 0

        assert vfs("encode", images, *split, "--force").code == 0
        vfs("encode", images, *TINY, *split, "-o", "fresh.h5")
        assert rows().keys() == rows("fresh.h5").keys()
        assert read_encoder(encoded).fingerprint == read_encoder("fresh.h5").fingerprint

    def test_new_test_images_keep_the_encoder(self, vfs, images, encoded):
        put(images / "a/new.png", picture())
        assert vfs("encode", images, *write_split(images, ["a/new.png"]), "--json").json[0]["encoded"] == 1

    def test_an_image_that_moves_to_the_test_folder_is_noticed(self, vfs, images):
        shutil.copytree(images, "split/train")
        before = vfs("encode", "split", *TINY, "--json").json[0]["encoder"]
        Path("split/test/a").mkdir(parents=True)
        Path("split/train/a/000.png").rename("split/test/a/000.png")
        assert vfs("encode", "split", *TINY, "--force", "--json").json[0]["encoder"] != before


def test_an_input_is_never_overwritten_nor_an_output_misnamed(vfs, images, encoded):
    split = write_split(images, [])
    assert "also an input" in vfs("encode", images, *split, "-o", "split.csv", "--force").error
    write_encoder(Path("own.h5"), read_encoder(encoded))
    assert "also an input" in vfs("encode", images, "--encoder", "own.h5", "-o", "own.h5", "--force").error
    for command in ("encode", images), ("train", encoded), ("compress", encoded, "-m", "lsh", "--bytes", 2):
        assert "End the name in .h5" in vfs(*command, "-o", "out.npy").error
