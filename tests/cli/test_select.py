"""`vfs select` and `vfs methods`."""

import numpy as np
import pytest
from scipy import sparse

from vision_fs import registry
from vision_fs.numerics.matrices import dense
from vision_fs.storage.tables import read_table
from vision_fs.storage.vectors import read_vectors

T = {
    "y": [0, 0, 0, 0, 1, 1, 1, 1],
    "a": [0, 0, 0, 1, 1, 1, 1, 1],
    "b": [0, 0, 1, 0, 1, 1, 1, 0],
    "z": [0, 1, 2, 3, 2, 3, 4, 5],
    "ones": [1] * 8,
}


@pytest.fixture
def table(tmp_path):
    def write(**columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        (tmp_path / "t.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
        return tmp_path / "t.csv"

    return write


def test_named_features_best_first(vfs, table):
    path = table(b=T["b"], a=T["a"], again=T["a"], y=T["y"])
    outcome = vfs("select", path, "-m", "mi", "-k", 3, "--json")
    assert [list(row) for row in outcome.json] == [["rank", "index", "name", "score"]] * 3
    assert [(row["rank"], row["index"], row["name"]) for row in outcome.json] == [
        (1, 1, "a"),
        (2, 2, "again"),
        (3, 0, "b"),
    ]
    assert [row["score"] for row in outcome.json] == pytest.approx([0.3804, 0.3804, 0.1308], abs=1e-4)
    assert "Labels are taken from the column 'y'" in outcome.err
    assert vfs("select", path, "-k", 1).out == "rank  index  name   score\n   1      1  a     0.3804\n"


@pytest.mark.parametrize("method", ["ttest", "fisher"])
def test_a_perfect_column_keeps_the_json_valid(vfs, table, method):
    outcome = vfs(
        "select", table(z=T["z"], copy=T["y"], ones=T["ones"], y=T["y"]), "-m", method, "-k", 9, "--json"
    )
    assert [row["index"] for row in outcome.json] == [1, 0, 2]
    assert "Infinity" not in outcome.out and "only 3 columns" in outcome.err


def test_without_labels(vfs, table):
    path = table(a=T["a"], z=T["z"])
    assert vfs("select", path, "-m", "variance", "-k", 1, "--json").json[0]["name"] == "z"
    assert "mi needs labels" in vfs("select", path, "-m", "mi").error


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [1, 2, "n/a", 4], "y": [0, 1, 0, 1]}, "line 4 (data row 3, column 'a')"),
        ({"a": T["a"], "y": np.linspace(0, 1, 8)}, "continuous"),
        ({"a": [0, 1] * 15, "y": range(100, 400, 10)}, "continuous"),
        ({"a": [0, 1] * 50, "y": np.random.default_rng(0).integers(20, 100, 100)}, "continuous"),
        ({"a": T["a"], "y": T["ones"]}, "one class"),
        ({"a": T["a"], "y": T["y"], "split": ["test"] * 8}, "no training rows"),
    ],
)
def test_mistakes(vfs, table, columns, message):
    assert message in vfs("select", table(**columns)).error


def test_only_labelled_training_rows_are_fitted_on(vfs, table, tmp_path):
    y, split = [0, 1] * 3 + [""] + [0, 1] * 10, ["train"] * 7 + ["test"] * 20
    path = table(test_only=[0] * 6 + [1] + y[7:], train_only=y[:6] + [0] * 21, y=y, split=split)
    assert vfs("select", path, "-k", 1, "-o", tmp_path / "r.h5", "--json").json[0]["name"] == "train_only"
    reduced = read_vectors(tmp_path / "r.h5")
    assert (reduced.names, reduced.columns.tolist(), reduced.X.shape) == (["train_only"], [1], (27, 1))
    assert reduced.chosen_with.tolist() == [True] * 6 + [False] * 21


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npz", ".npy", ".mat", ".svm"])
def test_the_reduced_table(vfs, table, tmp_path, suffix):
    output = tmp_path / f"reduced{suffix}"
    assert vfs("select", table(ones=T["ones"], b=T["b"], a=T["a"], y=T["y"]), "-k", 2, "-o", output).code == 0
    assert dense(read_table(output).X).T.tolist() == [T["a"], T["b"]]


def test_outputs_are_safe(vfs, table, tmp_path):
    path, output = table(a=T["a"], label=list("ppppqqqq")), tmp_path / "o.csv"
    output.write_text("precious")
    assert "--force" in vfs("select", path, "-o", output).error
    assert "also an input" in vfs("select", path, "-o", path, "--force").error
    assert ".csv" in vfs("select", path, "-o", tmp_path / "o.doc").error
    assert "svmlight" in vfs("select", path, "-o", tmp_path / "o.svm").error
    assert output.read_text() == "precious" and len(list(tmp_path.iterdir())) == 2


def test_a_huge_sparse_table_is_never_made_dense(vfs, tmp_path):
    sparse.save_npz(tmp_path / "t.npz", sparse.random_array((20_000, 200_000), density=2.5e-5, rng=0))
    assert vfs("select", tmp_path / "t.npz", "-m", "variance", "-k", 5000, "-o", tmp_path / "r.npz").code == 0
    assert sparse.load_npz(tmp_path / "r.npz").shape == (20_000, 5000)


def test_methods_lists_everything_despite_a_broken_plugin(vfs, tmp_path, monkeypatch, request):
    (tmp_path / "broken_plugin.py").write_text("raise RuntimeError('no luck')")
    (package := tmp_path / "broken-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[vision_fs.selectors]\nbroken = broken_plugin:Broken\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry.entries.cache_clear()
    request.addfinalizer(registry.entries.cache_clear)
    rows = {row["name"]: row for row in vfs("methods", "--json").json}
    assert [name for name, row in rows.items() if row["error"]] == ["broken"]
    assert [rows[name]["kind"] for name in ("mi", "pq", "sign", "hog")] == [
        "selector",
        "codec",
        "quantiser",
        "descriptor",
    ]
    assert (rows["mi"]["labels"], rows["pq"]["options"]["bits"]) == ("required", 8)
    assert "(plug-in) RuntimeError: no luck" in vfs("methods").out
