"""Which encoder a run of `vfs encode` uses, and what it may overwrite.

What a request leaves unsaid is taken from the work that exists. `--force` permits a loss; it never causes
rows that are still right to be made again.
"""

import logging
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.fisher.encoder import Encoder
from vision_fs.fisher.settings import make_settings
from vision_fs.progress import Progress
from vision_fs.storage.atomic import check_output, require_space
from vision_fs.storage.dataset import Dataset
from vision_fs.storage.encoders import GENERAL, read_encoder
from vision_fs.storage.vectors import read_vectors
from vision_fs.storage.workspace import Origin, Output, Workspace, read_output
from vision_fs.workflows.encoder_choice import EncoderChoice, settings_change
from vision_fs.workflows.images import choose_encoder

log = logging.getLogger(__name__)

_LEAK = "their encoder was learnt from {:,} images that the split now holds out, so it must be learnt anew"


@dataclass(frozen=True)
class Request:
    """The arguments of `vfs encode`. None means not given."""

    folder: Path
    output: Path
    choice: EncoderChoice = field(default_factory=EncoderChoice)
    labels: Path | None = None
    dtype: str | None = None
    seed: int | None = None
    strict: bool = False
    force: bool = False
    scheduler: str | None = None


def earlier_output(request: Request) -> Output | None:
    """Return the output if `vfs encode` wrote it. Anything else needs `force`, and must not be an input."""
    if not request.output.exists():
        return None
    try:
        earlier = read_output(request.output)
    except VfsError:
        check_output(request.output, request.force, Path(request.choice.source or ""))
        return None
    if earlier is None and not request.force:
        rows = len(read_vectors(request.output).ids)
        raise dropping_rows(request, "another command wrote it", rows, rows)
    return earlier


def dropping_rows(request: Request, cause: str, lost: int, held: int, holder: Path | None = None) -> VfsError:
    """Return the refusal to lose rows without `force`."""
    share = f"all {held:,}" if lost == held else f"{lost:,} of the {held:,}"
    return VfsError(
        f"This would drop {share} rows of {holder or request.output}: {cause}. "
        "Choose another output with -o, or add --force."
    )


def settle_origin(
    request: Request, images: Dataset, workspace: Workspace, earlier: Output | None, progress: Progress
) -> tuple[Origin, Output | None]:
    """Return the origin to follow, now recorded in the workspace, and `earlier` if its rows can be reused."""
    given = choose_encoder(images, request.choice) if request.choice.source is not None else None
    existing = [origin for origin in (workspace.origin, earlier and earlier.origin) if origin]

    def conflict(old: Origin) -> str:
        seen = 0 if given else old.held_out_but_seen(images, earlier.dataset.ids if earlier else ())
        return _conflict(request, given, old) or _LEAK.format(seen) * bool(seen)

    origin = next((origin for origin in existing if not conflict(origin)), None)

    def can_keep(old: Origin, rows: int, holder: Path) -> bool:
        if origin and origin.gives_same_rows(old):
            return True
        if rows and not request.force:
            cause = conflict(old) or f"the run in {workspace.folder} is replacing them"
            raise dropping_rows(request, cause, rows, rows, holder)
        return False

    if earlier and not can_keep(earlier.origin, len(earlier.sources), request.output):
        earlier = None
    if earlier and not request.force:
        _refuse_losses(request, images, earlier)
    unfinished = len({source.id for journal in workspace.journals for source in journal.sources})
    resuming = workspace.origin and can_keep(workspace.origin, unfinished, workspace.folder)
    if origin is None:
        workspace.clear()
        origin = _new_origin(_completed(request, existing), images, given, progress)
    elif given is None:
        holder = request.output if earlier else workspace.folder
        log.info("Using the encoder stored in %s. To learn a new one, delete that first.", holder)
    if not resuming:
        workspace.start(origin)
    return origin, earlier


def _conflict(request: Request, given: Encoder | None, origin: Origin) -> str:
    """Say how the request departs from the origin, or return ""."""
    if str(request.folder.resolve()) != origin.root:
        return f"they come from another folder, {origin.root}"
    if request.dtype not in (None, origin.dtype):
        return f"they are {origin.dtype}, not {request.dtype}"
    if given is not None:
        return "they come from another encoder" * (given.fingerprint != origin.encoder.fingerprint)
    if request.choice and (
        change := settings_change(origin.encoder.settings, make_settings(**request.choice.options))
    ):
        return f"their encoder has {change}"
    if request.seed not in (None, origin.seed):
        return f"their encoder was not learnt from them with the seed {request.seed}"
    return ""


def _refuse_losses(request: Request, images: Dataset, earlier: Output) -> None:
    held = len(earlier.sources)
    if gone := set(earlier.dataset.ids).difference(images.ids):
        raise dropping_rows(request, f"their images are gone, such as {min(gone)}", len(gone), held)
    if earlier.labels_given and request.labels is None:
        raise VfsError(
            f"This would drop the labels that --labels gave the {held:,} rows of {request.output}. "
            "Give --labels again, or add --force."
        )


def _completed(request: Request, existing: list[Origin]) -> Request:
    """Take what the request leaves unsaid from an encoder that was learnt from the same folder."""
    for old in existing:
        if old.learnt_from and old.root == str(request.folder.resolve()):
            settings = old.encoder.settings
            options = {} if settings == make_settings() else asdict(settings)
            return replace(
                request,
                choice=request.choice or EncoderChoice(options=options),
                dtype=request.dtype or old.dtype,
                seed=old.seed if request.seed is None else request.seed,
            )
    return request


def _new_origin(request: Request, images: Dataset, given: Encoder | None, progress: Progress) -> Origin:
    root, dtype, seed = request.folder.resolve(), request.dtype or "float32", request.seed or 0
    dimensions = given.dimensions if given else make_settings(**request.choice.options).dimensions
    n_bytes = len(images.ids) * dimensions * np.dtype(dtype).itemsize
    require_space(
        request.output.resolve().parent, n_bytes, "Make room, or use --dtype float16 or fewer Gaussians"
    )
    if given:
        return Origin(given, str(root), dtype, None)
    encoder = choose_encoder(images, request.choice, seed, progress)
    is_general = encoder.fingerprint == read_encoder(GENERAL).fingerprint
    learnt_from = frozenset(() if is_general else images.ids[images.training_rows()])
    return Origin(encoder, str(root), dtype, seed, learnt_from)
