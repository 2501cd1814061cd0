"""`vfs compress`, `train`, `predict` and `search`, on tables and on images."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from vision_fs import LinearSVM, make_codec
from vision_fs.cli import run
from vision_fs.storage.models import read_model
from vision_fs.storage.recipe import read_codec
from vision_fs.storage.vectors import read_vectors
from vision_fs.workflows import data as data_module
from vision_fs.workflows import encode

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
TINY = ["--gaussians", "4", "--pca", "8", "--step", "8", "--cells", "6"]
BITS = ["-m", "mi+sign", "--bytes", "8"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder of 36 training and 12 test images, with its vectors, codes and model."""
    home = tmp_path_factory.mktemp("deploy")
    for part, count in (("train", 12), ("test", 4)):
        for label in ("bag", "sneaker", "trouser"):
            (folder := home / "images" / part / label).mkdir(parents=True)
            for image in sorted((SAMPLE / part / label).iterdir())[:count]:
                shutil.copy(image, folder)
    for arguments in (
        ["encode", home / "images", *TINY, "-o", home / "vectors.h5"],
        ["compress", home / "vectors.h5", *BITS, "-o", home / "codes.h5"],
        ["train", home / "codes.h5", "-o", home / "model.h5"],
    ):
        assert run(list(map(str, arguments))) == 0
    return home


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    """Work in an empty folder, and in blocks so small that every job takes several."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(data_module, "ROWS_AT_ONCE", 7)
    monkeypatch.setattr(data_module, "BLOCK_VALUES", 500)


@pytest.fixture
def frame():
    y = np.arange(60) % 3
    X = np.random.default_rng(0).normal(size=(60, 12))
    X[:, 4:7] += 6 * np.eye(3)[y]
    table = pd.DataFrame(X, columns=[f"gene{j}" for j in range(12)])
    table = table.assign(id=[f"s{i}" for i in range(60)], label=np.array(["low", "middle", "high"])[y])
    table.to_csv("table.csv", index=False)
    return table


def codes_of(path):
    with h5py.File(path) as file:
        return file["codes"][...]


def column(rows, key):
    return [row[key] for row in rows]


def test_codes_are_those_of_a_codec_fitted_on_the_training_rows(made):
    data = read_vectors(made / "vectors.h5")
    X, train = data.X.read(slice(None)), data.split == "train"
    expected = make_codec("mi+sign", 8).fit(X[train], data.labels[train]).encode(X)
    assert np.array_equal(codes_of(made / "codes.h5"), expected)


@pytest.mark.parametrize("way", ["folder", "codec", "model", "fit-on vectors", "fit-on folder"])
def test_every_way_to_the_same_codes(vfs, made, monkeypatch, way):
    arguments = {
        "folder": [made / "images", *BITS, *TINY],
        "codec": [made / "images", "--codec", made / "codes.h5"],
        "model": [made / "vectors.h5", "--codec", made / "model.h5"],
        "fit-on vectors": [made / "images", *BITS, "--fit-on", made / "vectors.h5"],
        "fit-on folder": [made / "vectors.h5", *BITS, "--fit-on", made / "images"],
    }[way]
    if "folder" not in way:
        monkeypatch.delattr(encode, "temporary_vectors")  # The full vectors are never stored.
    (summary,) = vfs("compress", *arguments, "--json").json
    assert (summary["rows"], summary["bytes"]) == (48, 8)
    assert np.array_equal(codes_of("codes.h5"), codes_of(made / "codes.h5"))


def test_every_way_to_the_same_predictions(vfs, made):
    outcome = vfs("predict", made / "model.h5", made / "images", "--json")
    rows = outcome.json
    right = [row["label"] == row["id"].split("/")[1] for row in rows if row["id"].startswith("test/")]
    assert list(rows[0]) == ["id", "label", "score"] and np.mean(right) > 0.8
    assert f"Accuracy, test: {np.mean(right):.1%} of 12" in outcome.err and "Accuracy, train" in outcome.err
    assert vfs("train", made / "images", *BITS, *TINY, "--json").json[0]["rows"] == 36
    for model, data in (("model.h5", "vectors.h5"), (made / "model.h5", "codes.h5")):
        again = vfs("predict", model, made / data, "--json").json
        assert column(again, "label") == column(rows, "label")
        assert column(again, "score") == pytest.approx(column(rows, "score"), abs=1e-4)
    paths = [made / "images" / rows[i]["id"] for i in (9, 0)]
    single = vfs("predict", made / "model.h5", *paths, "--json").json
    assert [(row["id"], row["label"]) for row in single] == [
        (str(paths[0]), rows[9]["label"]),
        (str(paths[1]), rows[0]["label"]),
    ]


def test_selected_columns_of_vectors_still_take_images(vfs, made):
    best = vfs("select", made / "vectors.h5", "-k", 20, "-o", "reduced.h5", "--json").json
    assert best[0]["name"] == read_vectors(made / "vectors.h5").encoder.column_names[best[0]["index"]]
    assert vfs("train", "reduced.h5").code == 0
    answers = [
        vfs("predict", "model.h5", data, "--json").json
        for data in ("reduced.h5", made / "vectors.h5", made / "images")
    ]
    for other in answers[1:]:
        assert column(other, "score") == pytest.approx(column(answers[0], "score"), abs=1e-4)
    assert "missing" in vfs("search", made / "vectors.h5", "reduced.h5").error


def test_an_unreadable_image_shifts_nothing(vfs, made):
    shutil.copytree(made / "images" / "test", "new")
    Path("new/bag/0.jpg").write_text("not an image")
    outcome = vfs("predict", made / "model.h5", "new", "--json")
    expected = vfs("predict", made / "model.h5", made / "images" / "test", "--json")
    assert outcome.json == expected.json and "bag/0.jpg" in outcome.err
    assert outcome.err.splitlines()[-1] == expected.err.splitlines()[-1]
    assert "bag/0.jpg" in vfs("compress", "new", "--codec", made / "codes.h5", "--strict").error
    assert not Path("codes.h5").exists()


def test_different_encoders_are_never_mixed(vfs, made, frame):
    assert vfs("encode", made / "images", *TINY, "--seed", 1, "-o", "other.h5").code == 0
    for arguments in (
        ["predict", made / "model.h5", "other.h5"],
        ["search", made / "codes.h5", "other.h5"],
        ["search", made / "vectors.h5", "other.h5"],
        ["compress", "other.h5", "--codec", made / "codes.h5"],
        ["compress", "other.h5", *BITS, "--fit-on", made / "vectors.h5"],
    ):
        assert "different encoders" in vfs(*arguments).error
    assert vfs("compress", "other.h5", *BITS).code == vfs("train", "table.csv").code == 0
    assert "not made by this model's codec" in vfs("predict", made / "model.h5", "codes.h5").error
    for data in ("other.h5", made / "images"):
        assert "Give a table" in vfs("predict", "model.h5", data).error


@pytest.mark.parametrize("file", ["vectors.h5", "codes.h5"])
def test_search_by_image_and_by_id(vfs, made, file):
    data = read_vectors(made / "vectors.h5")
    name, coded = data.ids[20], ["--coded"] * (file == "codes.h5")
    by_image = vfs("search", made / file, made / "images" / name, "-k", 5, *coded, "--json").json
    by_id = vfs("search", made / file, name, "-k", 5, "--json").json
    assert list(by_id[0]) == ["query", "rank", "id", "score"] and column(by_id, "rank") == [1, 2, 3, 4, 5]
    assert column(by_image, "id") == column(by_id, "id") and by_id[0]["id"] == name
    assert column(by_image, "score") == pytest.approx(column(by_id, "score"), abs=1e-5)
    lines = vfs("search", made / file, name, "-k", 100).out.splitlines()[1:]
    assert len(lines) == 48 and all(Path(line.split()[-1]).is_file() for line in lines)
    assert "neither a file nor an id" in vfs("search", made / file, "nothing.png").error


def test_search_ranks_by_the_codecs_similarities(vfs, made):
    data, codes = read_vectors(made / "vectors.h5"), codes_of(made / "codes.h5")
    table = read_codec(made / "codes.h5").codec.similarities(data.X, codes)
    rows = vfs("search", made / "codes.h5", made / "images", "-k", 3, "--json").json
    assert column(rows, "id") == data.ids[np.argsort(-table, kind="stable")[:, :3]].ravel().tolist()


def test_contact_sheet(vfs, made):
    query = next((made / "images" / "test" / "bag").iterdir())
    assert vfs("search", made / "codes.h5", query, query, "-k", 3, "--sheet", "s.png").code == 0
    with Image.open("s.png") as sheet:
        assert sheet.size == (700, 412) and np.asarray(sheet)[8:168, 196:356].mean() < 200
    assert "--force" in vfs("search", made / "codes.h5", query, "--sheet", "s.png").error
    assert "also an input" in vfs("search", made / "codes.h5", query, "--sheet", query, "--force").error


def test_a_model_is_the_svm_of_its_table(vfs, frame):
    assert vfs("train", "table.csv").code == 0
    svm = LinearSVM().fit(frame.iloc[:, :12].to_numpy(), frame.label.to_numpy())
    assert read_model(Path("model.h5")).classifier.coef == pytest.approx(svm.coef_, abs=1e-6)


def test_columns_are_matched_by_name(vfs, frame):
    assert vfs("train", "table.csv", "-m", "fisher+int8", "--bytes", 3).code == 0
    expected = vfs("predict", "model.h5", "table.csv", "--json").json
    assert column(expected, "label") == frame.label.tolist()
    frame[["gene6", "id", "gene4", "gene5"]].assign(extra=1.5).rename(columns=str.upper).to_csv(
        "few.csv", index=False
    )
    assert vfs("predict", "model.h5", "few.csv", "--json").json == expected
    frame.iloc[:1].to_csv("one.csv", index=False)
    assert vfs("predict", "model.h5", "one.csv", "-o", "out.csv").out.startswith(
        "Accuracy, all: 100.0% of 1 "
    )
    assert Path("out.csv").read_text().startswith("id,label,score\ns0,low,")
    frame.drop(columns="gene5").to_csv("short.csv", index=False)
    assert "missing: 'gene5'" in vfs("predict", "model.h5", "short.csv").error
    np.save("bare.npy", np.ones((2, 11)))
    assert "11 columns where 12" in vfs("predict", "model.h5", "bare.npy").error


def test_fitting_on_several_tables(vfs, frame):
    frame[:25].to_csv("first.csv", index=False)
    frame[25:].iloc[:, ::-1].to_csv("second.csv", index=False)
    frame[:9].to_csv("new.csv", index=False)
    arguments = "new.csv -m variance+int8 --bytes 5 --fit-on first.csv --fit-on second.csv"
    assert vfs("compress", *arguments.split()).code == 0
    X = frame.iloc[:, :12].to_numpy(np.float32)
    assert np.array_equal(codes_of("codes.h5"), make_codec("variance+int8", 5).fit(X).encode(X[:9]))


def test_svmlight_rows_may_end_early_or_late(vfs):
    Path("train.svm").write_text("1 1:1 3:1\n2 2:1 4:1\n" * 5)
    Path("short.svm").write_text("2 2:1\n1 1:1\n")
    Path("long.svm").write_text("2 2:1 9:5\n1 0:5 1:1\n")
    assert vfs("train", "train.svm").code == 0
    rows = vfs("predict", "model.h5", "short.svm", "long.svm", "--json").json
    assert column(rows, "label") == ["2", "1", "2", "1"] and rows[0]["score"] == rows[2]["score"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compress table.csv", "-m mi+sign --bytes"),
        ("compress table.csv -m mi", "--bytes"),
        ("compress table.csv --bytes 4", "-m"),
        ("compress table.csv -m pq --codec table.csv", "already fitted"),
        ("compress table.csv --codec table.csv", "not a vfs file"),
        ("compress table.csv -m mi --bytes 1 -o table.csv --force", "also an input"),
        ("train table.csv --gaussians 8", "encoder options"),
        ("train missing.csv", "does not exist"),
        ("train . --label kind", "--labels"),
        ("predict table.csv table.csv", "not a vfs file"),
    ],
)
def test_mistakes(vfs, frame, arguments, message):
    assert message in vfs(*arguments.split()).error
    assert [path.name for path in Path().iterdir()] == ["table.csv"]


def in_new_process(*commands):
    """Return the output of some command lines, and the packages that they loaded."""
    script = (
        "import json, sys; from vision_fs.cli import run\n"
        "assert not any(map(run, json.loads(sys.argv[1])))\n"
        "print(*{name.partition('.')[0] for name in sys.modules}, file=sys.stderr)"
    )
    lines = json.dumps([command.split() for command in commands])
    done = subprocess.run([sys.executable, "-c", script, lines], capture_output=True, text=True, check=True)
    return done.stdout, set(done.stderr.splitlines()[-1].split())


def test_help_loads_no_numeric_library():
    text, loaded = in_new_process("--help", "train --help")
    assert "predict" in text and "typer" in loaded and not loaded & {"numpy", "h5py", "pyarrow", "PIL"}


def test_tables_load_no_image_library_and_files_give_the_same_answers_in_a_new_process(vfs, frame):
    making = ["compress table.csv -m mi+int4 --bytes 2 --force", "train codes.h5 --force"]
    using = ["predict model.h5 table.csv --json", "search codes.h5 table.csv s3 --json", "select table.csv"]
    expected = [vfs(*command.split()).out for command in making + using][2:]
    text, loaded = in_new_process(*using, *making)
    assert text.startswith("".join(expected)) and len(expected[0]) > 1000
    assert "pyarrow" in loaded and not loaded & {"cv2", "faiss", "PIL"}


def test_a_folder_takes_the_encoder_of_the_vectors_that_it_is_fitted_on(vfs, made):
    folder, elsewhere = made / "images" / "test", ("--fit-on", made / "vectors.h5")
    for options in (), TINY, ("--encoder", made / "model.h5"):
        assert vfs("compare", folder, *BITS, *elsewhere, *options, "--json").json[0]["features"] == 80
    assert "gaussians 4, not 9" in vfs("compress", folder, *BITS, *elsewhere, "--gaussians", 9).error
    assert "different encoders" in vfs("compress", folder, *BITS, *elsewhere, "--encoder", "general").error


def test_scores_that_an_earlier_selection_flatters_are_pointed_out(vfs, frame):
    frame.to_csv("all.csv", index=False)
    frame.assign(split=["train"] * 40 + ["test"] * 20).to_csv("split.csv", index=False)
    assert "too high" in vfs("select", "all.csv", "-o", "chosen.h5").err
    assert "too high" not in vfs("select", "split.csv", "-o", "clean.h5").err
    pd.read_csv("split.csv").rename(columns={"id": "file"}).to_csv("labels.csv", index=False)
    for name, is_flattered in ("chosen.h5", True), ("clean.h5", False):
        vfs("train", name, "--labels", "labels.csv", "--force")
        err = vfs("predict", "model.h5", name, "--labels", "labels.csv").err
        assert ("labels of 20 held-out rows" in err) == is_flattered


def test_a_labels_file_may_mark_queries_as_floats(vfs, frame):
    frame.to_csv("all.csv", index=False)
    marks = pd.DataFrame({"file": frame["id"], "label": frame["label"], "query": [1.0, 0.0, None] * 20})
    marks.to_csv("labels.csv", index=False)
    assert (
        "of 20 unquantised queries" in vfs("compare", "all.csv", "--labels", "labels.csv", "-m", "full").out
    )
