"""Running every method on every fold."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import TypeAlias

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.evaluation.splits import Fold
from vision_fs.numerics.checks import varying_columns
from vision_fs.numerics.matrices import LazyMatrix, Matrix, dense
from vision_fs.numerics.memory import memory_limit, sample_bytes
from vision_fs.numerics.threads import serial_blas, thread_count
from vision_fs.progress import Progress, silent
from vision_fs.storage.dataset import Dataset
from vision_fs.workflows.compare.plan import FULL, Plan, Request, make_plan
from vision_fs.workflows.compare.results import Comparison, Trial, make_entry
from vision_fs.workflows.compare.stores import Training, label_use, stores
from vision_fs.workflows.compare.tasks import TASKS, Task, task_name
from vision_fs.workflows.fit_on import without_scored

Job: TypeAlias = tuple[str, int]
"""A method and the number of a fold."""
Trials: TypeAlias = dict[int, Trial | VfsError]
"""For each size, the trial or the reason why there is none."""

COPIES_A_JOB = 8  # A generous count of the copies of the data that one fit holds.


def run_comparison(
    data: Dataset, request: Request, fit_on: Dataset | None = None, progress: Progress = silent
) -> Comparison:
    """Compare methods on `data`, fitting them on `fit_on` (with the same columns) if given."""
    data = replace(data, X=_held_if_small(data.X))
    name = task_name(request, data)
    plan = make_plan(request, data, name)
    task = TASKS[name](data, request, plan.unit, fit_on is not None)
    scored = np.unique(np.concatenate([fold.scored for fold in task.folds]))
    if data.chosen_with is not None and data.chosen_with[scored].any():
        raise VfsError(
            "These columns were chosen with the labels that would be scored, so every score would be too "
            "high. Compare on the original data, with --features."
        )
    elsewhere = fit_on and without_scored(replace(fit_on, X=_held_if_small(fit_on.X)), data, scored)
    uses = {method: label_use(method) for method in (FULL, *plan.methods)}

    def run_job(job: Job) -> Trials:
        method, number = job
        fold = task.folds[number]
        source, rows = (elsewhere, elsewhere.training_rows()) if elsewhere else (data, fold.fitted)
        training = Training(*source.examples(rows, task.gives_labels(uses[method])), request.seed + number)
        return _trials(method, plan, task, fold, training)

    jobs = list(product(uses, range(len(task.folds))))
    size = 4 * data.X.shape[1] * sum(part.X.shape[0] for part in (data, fit_on) if part)
    # Jobs share the threads best, but large ones go one at a time, each with all the threads.
    side_by_side = thread_count() * COPIES_A_JOB * size < memory_limit()
    trials: dict[tuple[int, str], list[Trial | VfsError]] = defaultdict(list)
    with _mapped(run_job, jobs, side_by_side) as results:
        for done, (method, _) in enumerate(jobs):
            progress(f"Comparing {method}", done, len(jobs))
            for budget, trial in next(results).items():
                trials[budget, method].append(trial)
    if isinstance(failure := trials[0, FULL][0], VfsError) and all(
        isinstance(folds[0], VfsError) for folds in trials.values()
    ):
        raise failure
    keys = [(0, FULL), *product(plan.sizes, plan.methods)]
    return Comparison(
        task, plan, [make_entry(m, budget, trials[budget, m], task, plan) for budget, m in keys]
    )


def _held_if_small(X: Matrix) -> Matrix:
    if isinstance(X, LazyMatrix) and 4 * X.shape[0] * X.shape[1] <= sample_bytes() // 2:
        X = dense(X)
    if not isinstance(X, LazyMatrix) and not varying_columns(X).any():
        raise VfsError("Every row is the same, so there is nothing to compare. Give rows that differ.")
    return X


@contextmanager
def _mapped(
    function: Callable[[Job], Trials], jobs: list[Job], side_by_side: bool
) -> Iterator[Iterator[Trials]]:
    """Yield the results in order. Unlike `thread_map`, Ctrl-C does not wait for jobs, which take minutes."""
    if not side_by_side or thread_count() == 1:
        yield map(function, jobs)
        return
    pool = ThreadPoolExecutor(thread_count())
    try:
        with serial_blas():
            yield pool.map(function, jobs)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _trials(method: str, plan: Plan, task: Task, fold: Fold, training: Training) -> Trials:
    trials: Trials = {}
    for size, stored in stores(method, plan, task.data.X, training):
        try:
            trials[size] = (
                stored if isinstance(stored, VfsError) else Trial(stored.cost, task.score(stored, fold))
            )
        except VfsError as error:
            trials[size] = error
    return trials
