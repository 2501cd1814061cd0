"""`vfs train`: any labelled data to a model file."""

from pathlib import Path

from vision_fs.errors import VfsError
from vision_fs.evaluation.svm import LinearSVM
from vision_fs.progress import Progress, silent
from vision_fs.storage.atomic import check_output
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.models import Model, write_model
from vision_fs.storage.recipe import Recipe, Schema
from vision_fs.storage.tables.formats import require_vfs_name
from vision_fs.workflows.data import Source, read_coded, read_source, training_part, with_vectors
from vision_fs.workflows.fitting import CodecChoice, fitting_rows, to_codes, uses_labels


def train(
    source: Source,
    choice: CodecChoice,
    output: Path,
    force: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> dict[str, object]:
    """Write a model fitted on the training rows, and return {file, rows, classes, method, bytes, C}."""
    check_output(output, force, *source.files, choice.file, *choice.fit_on)
    require_vfs_name(output)
    coded = read_coded(source)
    if coded and choice:
        raise VfsError(f"{source.path} is already compressed. Leave out -m, --bytes, --codec and --fit-on.")
    data = coded[0] if coded else read_source(source)
    uses_labels(data, "required", "Training")
    data = training_part(data)
    if coded:
        model = _fit(data, coded[1], seed)
    elif choice:
        model = _fit(*to_codes(source, data, choice, seed, progress), seed)
    else:
        with with_vectors(data, source, seed, progress) as vectors:
            model = _fit(vectors, Recipe(Schema.of(vectors)), seed)
    write_model(output, model, force)
    codec = model.recipe.codec
    return {
        "file": str(output),
        "rows": model.n_rows,
        "classes": len(model.classifier.classes),
        "method": model.recipe.method or "full",
        "bytes": codec.code_bytes if codec else 4 * model.recipe.schema.width,
        "C": model.C,
    }


def _fit(data: Dataset, recipe: Recipe, seed: int) -> Model:
    X, y = fitting_rows(data, labelled=True, method="SVM")
    svm = LinearSVM(seed=seed).fit(recipe.codec.matrix(X) if recipe.codec else X, y)  # type: ignore[arg-type]
    return Model(recipe, svm.model, svm.C_, X.shape[0])
