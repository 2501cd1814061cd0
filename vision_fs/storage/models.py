"""Model files: everything between an image or a table's row and its label."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vision_fs.evaluation.linear_model import LinearModel
from vision_fs.numerics.matrices import Matrix
from vision_fs.storage.atomic import replacing
from vision_fs.storage.hdf5 import create_file, read_state, reading, write_state
from vision_fs.storage.recipe import Recipe, store_recipe, stored_recipe


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier of the decoded codes or, if the recipe has no codec, of the rows themselves."""

    recipe: Recipe
    classifier: LinearModel
    C: float
    n_rows: int
    """How many rows it was trained on."""

    def scores(self, X: Matrix) -> np.ndarray:
        """Return the (n, classes) scores of rows that follow the recipe's schema."""
        codec = self.recipe.codec
        return self.classifier.scores(X if codec is None else codec.matrix(codec.encode(X)))


def write_model(path: Path, model: Model, force: bool) -> None:
    """Write a model file."""
    with replacing(path, force) as temporary, create_file(temporary, "model") as file:
        store_recipe(file, model.recipe)
        write_state(file, "svm", model.classifier.state() | {"C": model.C, "rows": model.n_rows})


def read_model(path: Path) -> Model:
    """Read a model file. It needs no scikit-learn, whose import would take longer than a prediction."""
    with reading(path, "model") as file:
        svm = read_state(file, "svm")
        return Model(stored_recipe(file), LinearModel.from_state(svm), svm["C"], svm["rows"])
