import csv
import re
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, balanced_accuracy_score
from threadpoolctl import threadpool_limits

from vision_fs import LinearSVM, VfsError, compare, make_codec
from vision_fs.numerics import matrices
from vision_fs.storage.dataset import Dataset
from vision_fs.workflows.compare import run
from vision_fs.workflows.compare.plan import Request, make_plan

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
TINY = ("--gaussians", 4, "--pca", 8, "--step", 8, "--cells", 6)
KEYS = [
    "method",
    "bytes",
    "features",
    "metric",
    "score",
    "std",
    "model_bytes",
    "fit_seconds",
    "encode_seconds",
]


def planted(n=120, d=256, classes=3, shift=3.0):
    """Each class raises four columns of its own."""
    y = np.arange(n) % classes
    X = np.random.default_rng(0).normal(size=(n, d)).astype(np.float32)
    X[:, : 4 * classes] += shift * (y[:, None] == np.arange(4 * classes) % classes)
    return X, y


def by_method(rows):
    return {row["method"]: row for row in rows}


def save_table(path, X, labels, names=None):
    with path.open("w", newline="") as file:
        header = [*(names or (f"g{j}" for j in range(X.shape[1]))), "label"]
        csv.writer(file).writerows([header, *([*row, label] for row, label in zip(X, labels, strict=True))])
    return path


def test_rows_have_the_promised_fields_and_selection_beats_the_control():
    rows = compare(*planted(), methods=["MI+sign", "pq"], n_bytes=[2, 4])
    assert [(row["method"], row["bytes"]) for row in rows] == [
        ("full", 1024),
        *((method, size) for size in (2, 4) for method in ("random", "MI+sign", "pq")),
    ]
    assert all(list(row)[:9] == KEYS and 0 <= row["score"] <= 1 for row in rows)
    assert rows[2]["score"] > rows[1]["score"] + 0.3
    assert rows[2]["stability"] > 0.6 > 0.2 > rows[1]["stability"]
    assert rows[2]["model_bytes"] < rows[3]["model_bytes"]


def test_a_given_split_scores_what_the_parts_give_by_hand():
    X, y = planted(shift=1)
    codec = make_codec("mi+sign", n_bytes=3).fit(X[:70], y[:70])
    codes = codec.encode(X)
    guesses = LinearSVM().fit(codec.matrix(codes[:70]), y[:70]).predict(codec.matrix(codes[70:]))
    rows = compare(X, y, "mi+sign", [3, 8], split=["Train"] * 70 + ["test"] * 50)
    assert rows[2]["score"] == pytest.approx(balanced_accuracy_score(y[70:], guesses))


@pytest.mark.parametrize("classifier", ["svm", "1nn"])
def test_selection_is_inside_the_folds_so_noise_scores_chance(classifier):
    X, y = planted(n=60, d=3000, classes=2, shift=0)
    assert by_method(compare(X, y, "fisher", features=20, classifier=classifier))["fisher"]["score"] < 0.68


def test_a_method_that_cannot_run_gives_a_reason_and_the_others_finish():
    X, y = planted(n=50)
    rows = by_method(compare(abs(X), y, ["mi+sign", "pq", "mi+bit"], n_bytes=4))
    assert rows["mi+sign"]["score"] is None
    assert "negative" in rows["mi+sign"]["note"]
    assert "bits" in rows["pq"]["note"]
    assert min(rows["pq"]["score"], rows["mi+bit"]["score"]) > 0


def test_retrieval_fitted_elsewhere_is_average_precision_over_all_the_other_rows():
    X, y = planted(n=40, classes=8)
    queries = np.arange(40) < 9
    full = compare(X, y, "lsh", 4, queries=queries, fit_on=-X)[0]
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    expected = [
        average_precision_score(np.delete(y == y[i], i), np.delete(units @ units[i], i)) for i in range(9)
    ]
    assert (full["metric"], full["score"]) == ("map", pytest.approx(np.mean(expected)))


def test_retrieval_by_halves_never_fits_on_the_scored_groups():
    X, y = planted(n=80, classes=8, shift=4)
    rows = by_method(compare(X, y, "fisher", features=16, task="retrieve"))
    # Each group's own columns would find it perfectly, but only the other groups' can be chosen.
    assert rows["fisher"]["score"] < 0.5 < rows["full"]["score"]


def test_clustering_keeps_the_labels_from_every_method():
    rows = by_method(compare(*planted(), ["variance", "fisher"], features=12, task="cluster"))
    assert rows["variance"]["metric"] == "nmi"
    assert min(rows["variance"]["score"], rows["variance"]["accuracy"]) > 0.9 > rows["random"]["score"]
    assert "needs labels" in rows["fisher"]["note"]


def test_threads_and_a_matrix_too_large_to_hold_change_nothing(monkeypatch):
    X, y = planted(shift=1)

    def scores(X, threads):
        with threadpool_limits(threads):
            return [row["score"] for row in compare(X, y, "mi+sign", 4)]

    expected = scores(X, 1)
    assert scores(X, 2) == expected
    monkeypatch.setattr(run, "sample_bytes", lambda: 1000)
    assert scores(matrices.Stacked([X]), 1) == pytest.approx(expected, abs=0.01)


@given(st.lists(st.integers(1, 500) | st.integers(1, 100).map("{}%".format), min_size=1, max_size=5))
def test_typed_features_become_distinct_rising_counts(sizes):
    data = Dataset(np.ones((2, 200)), np.arange(2))
    plan = make_plan(Request(features=" ,".join(map(str, sizes))), data, "classify")
    expected = {min(size, 200) if isinstance(size, int) else 2 * int(size[:-1]) for size in sizes}
    assert plan.sizes == tuple(sorted(expected))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "mrnr"}, "Did you mean 'mrmr'"),
        ({"n_bytes": "64;128"}, "Cannot read"),
        ({"n_bytes": 0}, "Cannot read"),
        ({"features": "130%"}, "percentage"),
        ({"features": 5, "n_bytes": 5}, "one of the two"),
        ({"task": "classification"}, "Unknown task"),
        ({"y": np.arange(120)}, "second row"),
        ({"y": np.arange(7)}, "120 rows but 7 labels"),
        ({"y": np.r_[np.arange(80) // 2, 40:80]}, "continuous values or names"),
        ({"y": np.arange(120) / 7}, "continuous values"),
        ({"y": [None] * 60 + [0, 1] * 30, "split": ["train"] * 60 + ["test"] * 60}, "training rows has a"),
        ({"y": np.arange(120) // 30, "split": ["train"] * 60 + ["test"] * 60}, "No class is in both"),
        ({"task": "cluster", "classifier": "1nn"}, "Only classification"),
        ({"methods": [LinearSVM()]}, "is a string"),
        ({"y": None}, "needs labels"),
        ({"X": np.full((120, 3), np.nan)}, "NaN"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(VfsError, match=message):
        compare(**dict(zip("Xy", planted(), strict=True)) | arguments)


def test_a_table_with_no_options_is_compared_by_features_with_advice(vfs, tmp_path):
    outcome = vfs("compare", save_table(tmp_path / "genes.csv", *planted(n=60, d=120)))
    assert "5-fold cross-validation of 60 rows" in outcome.out
    assert re.search(r"At 10 features, use (?!random)", outcome.out)


def test_the_report_is_self_contained_and_keeps_names_as_text(vfs, tmp_path):
    X, y = planted(n=45, d=16)
    labels = np.array(["<script>alert(1)</script>", "$\\frac$", "猫"])[y]
    table = save_table(tmp_path / "<b>.csv", X, labels, [f"<i>{j}" for j in range(16)])
    command = "compare", table, "-m", "fisher", "--features", 4, "-o", tmp_path / "out", "--json"
    rows = vfs(*command).json
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search(r"<script|<i>|<b>\.csv|(src|href)=\"(?!data:)", page)
    with (tmp_path / "out" / "results.csv").open() as file:
        assert [float(row["score"]) for row in csv.DictReader(file)] == [row["score"] for row in rows]
    assert "--force" in vfs(*command).error


def test_images_from_folder_to_report(vfs, tmp_path):
    for folder in sorted((SAMPLE / "train").iterdir())[:4]:
        (tmp_path / "images" / folder.name).mkdir(parents=True)
        for image in sorted(folder.iterdir())[:10]:
            shutil.copy(image, tmp_path / "images" / folder.name)
    options = "-m", "mi+sign", "--bytes", 4, "--json"
    direct = vfs("compare", tmp_path / "images", *TINY, *options).json
    vfs("encode", tmp_path / "images", *TINY, "-o", tmp_path / "v.h5")
    assert [row["score"] for row in vfs("compare", tmp_path / "v.h5", *options).json] == [
        r["score"] for r in direct
    ]

    elsewhere = (
        "--task",
        "retrieve",
        "--fit-on",
        SAMPLE / "test" / folder.name,
        "--fit-on",
        SAMPLE / "train" / folder.name,
    )
    assert vfs("compare", tmp_path / "v.h5", "-m", "lsh", "--bytes", 4, *elsewhere, "-o", tmp_path).code == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("data:image/jpeg") == 36
    assert "dsift.whole.g" in page
    assert "see the answers" in vfs("compare", tmp_path / "v.h5", "--fit-on", tmp_path / "v.h5").error

    vfs("select", tmp_path / "v.h5", "-m", "fisher", "-k", 20, "-o", tmp_path / "chosen.h5")
    assert "chosen with the labels" in vfs("compare", tmp_path / "chosen.h5").error


def test_labels_in_python_may_have_gaps():
    X, y = planted(n=90)
    expected = compare(X[:60], y[:60], "fisher", features=4)[-1]["score"]
    for gap, labels in ((None, y.astype(str).astype(object)), (np.nan, y * 1.0), ("", y.astype(str))):
        labels[60:] = gap
        assert compare(X, labels, "fisher", features=4)[-1]["score"] == expected


def test_a_class_of_one_row_is_not_scored(vfs, tmp_path):
    X, y = planted(n=61, d=16, shift=9)
    table = save_table(tmp_path / "t.csv", X, [*y[:60], "rare"])
    assert vfs("compare", table, "-m", "full", "--features", 1, "--json").json[0]["score"] == 1
    out = vfs("compare", table, "-m", "full", "--features", 1).out
    assert "classes of one row (1) are fitted on but not scored" in out
    assert "At 1 feature, nothing is clearly better than random columns" in out


def test_a_class_that_only_the_test_part_has_is_named(caplog):
    X, y = planted(n=60, d=16)
    y[-1] = 7
    compare(X, y, "full", features=1, split=["train"] * 40 + ["test"] * 20)
    assert "no training row count as wrong: '7'" in caplog.text


def test_copies_of_scored_rows_in_fit_on_are_never_fitted_on():
    X, y = planted(n=80, classes=8)

    def scores(X, y, fit_on):
        return [row["score"] for row in compare(X, y, "itq", 2, task="retrieve", fit_on=fit_on)]

    assert scores(X[:40], y[:40], X[20:]) == scores(X[:40], y[:40], X[40:])
    with pytest.raises(VfsError, match="see the answers"):
        scores(X, y, X[::2].astype(float))
    categories = X[:, :4] > 0  # Strangers are equal here.
    assert all(scores(categories[:40], y[:40], categories[40:]))


def test_an_interruption_does_not_wait_for_running_fits(monkeypatch):
    release, finished = threading.Event(), []

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "thread_count", lambda: 2)
    monkeypatch.setattr(run, "_trials", lambda *_: finished.append(release.wait(10)))
    with pytest.raises(KeyboardInterrupt):
        compare(*planted(), "fisher", features=2, progress=interrupt)
    assert not finished
    release.set()
