"""Codes and model files: any that is saved comes back, and the stored ones of format 1 open for ever.

The stored files were made from `export_fashion_mnist.py /tmp/sample --train 30 --test 10` by

    vfs compress /tmp/sample --gaussians 4 --pca 8 -m mi+sign --bytes 8 -o codes-1.h5
    vfs train /tmp/sample --encoder codes-1.h5 -m pca+int8 --bytes 12 -o model-1.h5

and answers-1.json holds what `search` and `predict` then printed.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vision_fs import LinearSVM, make_codec
from vision_fs.errors import VfsError
from vision_fs.storage.codes import open_codes, write_codes
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.models import Model, read_model, write_model
from vision_fs.storage.recipe import Recipe, Schema

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAMPLE = Path(__file__).parents[2] / "data" / "sample"
ANSWERS = json.loads((FIXTURES / "answers-1.json").read_text())


def test_the_stored_codes_open_whole_and_their_recipe_still_makes_them():
    with open_codes(FIXTURES / "codes-1.h5") as file:
        rows, recipe = file.dataset(), file.recipe
    assert (rows.X.shape, recipe.method, recipe.schema.width) == ((40, 8), "mi+sign", 80)
    assert [name.split("/")[:2] for name in rows.ids] == np.c_[rows.split, rows.labels].tolist()
    again = recipe.codec.encode([recipe.schema.encoder.encode(SAMPLE / name) for name in rows.ids])
    assert np.unpackbits(again ^ rows.X).mean() < 0.005  # Another processor may round a value across zero.


def test_the_stored_codes_give_the_stored_answers(vfs):
    expected = ANSWERS["search"]
    found = vfs("search", FIXTURES / "codes-1.h5", expected[0]["query"], "-k", 5, "--json").json
    assert found == [pytest.approx(row, abs=1e-5) for row in expected]


def test_the_stored_model_gives_the_stored_answers(vfs):
    expected = ANSWERS["predict"]
    found = vfs("predict", FIXTURES / "model-1.h5", *(SAMPLE / row["id"] for row in expected), "--json").json
    assert [row["label"] for row in found] == [row["label"] for row in expected]
    assert [row["score"] for row in found] == pytest.approx([row["score"] for row in expected], abs=0.02)
    model = read_model(FIXTURES / "model-1.h5")
    assert (len(model.classifier.classes), model.n_rows, model.recipe.method) == (10, 30, "pca+int8")


@pytest.mark.parametrize("name", ["codes-1.h5", "model-1.h5"])
def test_a_cut_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes((FIXTURES / name).read_bytes()[:-1000])
    with pytest.raises(VfsError, match="cut short"):
        read_model(tmp_path / name) if name.startswith("model") else open_codes(tmp_path / name).__enter__()


TEXT = st.text(st.sampled_from("ab/ é猫\udce9\n"), min_size=1, max_size=4)


@pytest.mark.parametrize("method", ["mi+sign", "fisher+int4", "pca+f16", "lda+bit", "pq:bits=4", "lsh"])
@settings(max_examples=4)
@given(texts=st.lists(TEXT, min_size=24, max_size=24, unique=True), seed=st.integers(0, 99))
def test_round_trip(tmp_path_factory, method, texts, seed):
    path, ids = tmp_path_factory.getbasetemp() / "round.h5", np.array(texts, object)
    X, y = np.random.default_rng(seed).standard_normal((24, 16), np.float32), ids[np.arange(24) % 3]
    codec = make_codec(method, 4, seed).fit(X, y)
    recipe, codes = Recipe(Schema(16, texts[:16]), codec, method), codec.encode(X)

    write_codes(path, Dataset(codes, ids, y), recipe, force=True)
    with open_codes(path) as file:
        assert file.recipe.same_as(recipe) and file.recipe.schema.names == texts[:16]
        assert np.array_equal(file.codec.similarities(X, file.codes), codec.similarities(X, codes))
        assert file.dataset().labels.tolist() == y.tolist()
        assert file.ids(np.array([7, 2])).tolist() == [texts[7], texts[2]]
        assert file.find({texts[9], "absent"}) == {texts[9]: 9}

    model = Model(recipe, LinearSVM(C=1).fit(codec.matrix(codes), y).model, 1.0, 24)
    write_model(path, model, force=True)
    again = read_model(path)
    assert np.array_equal(again.scores(X), model.scores(X))
    assert again.classifier.classes.tolist() == sorted(texts[:3])
