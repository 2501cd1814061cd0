"""`vfs info`: what a vfs file holds, and what made it."""

from collections import Counter
from pathlib import Path
from typing import Any

from vision_fs.storage.dataset import Dataset
from vision_fs.storage.encoders import read_encoder
from vision_fs.storage.hdf5 import read_rows, reading
from vision_fs.storage.models import read_model
from vision_fs.storage.recipe import Recipe, Schema, stored_recipe
from vision_fs.storage.workspace import read_output
from vision_fs.workflows.encoder_choice import as_typed

_ARRAYS = {"vectors": "X", "codes": "codes"}


def describe_file(path: Path) -> dict[str, Any]:
    """Return the facts that apply to the file, as JSON values."""
    with reading(path) as file:
        kind = file.attrs["kind"]
        facts = {"kind": kind, "format_version": int(file.attrs["format_version"])}
        if kind == "encoder":
            encoder = read_encoder(path)
            facts |= _of_recipe(Recipe(Schema(encoder.dimensions, encoder=encoder)))
        else:
            facts |= _of_recipe(stored_recipe(file))
        if kind in _ARRAYS:
            array = file[_ARRAYS[kind]]
            facts |= {"dtype": array.dtype.name} | _of_rows(Dataset(array, **read_rows(file, len(array))))
    if kind == "vectors" and (output := read_output(path)):
        facts |= {"seed": output.origin.seed, "flat": output.flat, "skipped": output.skipped}
    if kind == "model":
        model = read_model(path)
        facts |= {"classes": model.classifier.classes.tolist(), "training_rows": model.n_rows, "C": model.C}
    facts = {"file": str(path), "file_bytes": path.stat().st_size} | facts
    return {name: value for name, value in facts.items() if value is not None}


def _of_recipe(recipe: Recipe) -> dict[str, Any]:
    schema, codec = recipe.schema, recipe.codec
    facts: dict[str, Any] = {"dimensions": schema.width}
    if schema.encoder:
        facts |= {"encoder": schema.encoder.fingerprint, "settings": as_typed(schema.encoder.settings)}
        if schema.columns is not None:
            facts["selected_from"] = schema.encoder.dimensions
    if codec:
        facts |= {"method": recipe.method, "code_bytes": codec.code_bytes, "model_bytes": codec.model_bytes}
        facts["notes"] = codec.notes_
    return facts


def _of_rows(rows: Dataset) -> dict[str, Any]:
    facts: dict[str, Any] = {"rows": len(rows.ids), "folder": rows.root and str(rows.root)}
    for name, column in ("classes", rows.labels), ("split", rows.split):
        if column is not None:
            facts[name] = dict(sorted(Counter(filter(None, column)).items()))
    if rows.labels is not None:
        facts["unlabelled"] = int((rows.labels == "").sum())
    for name, flags in ("queries", rows.queries), ("rows_that_chose_columns", rows.chosen_with):
        facts[name] = None if flags is None else int(flags.sum())
    return facts
