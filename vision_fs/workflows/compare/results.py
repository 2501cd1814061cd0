"""What a comparison found: rows of figures, and a sentence of advice for each size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.evaluation.measures import balanced_mean, stability
from vision_fs.numerics.memory import format_bytes
from vision_fs.workflows.compare.plan import Plan
from vision_fs.workflows.compare.stores import Cost
from vision_fs.workflows.compare.tasks import Outcome, Task, join

CLEAR_ERRORS = 2  # A lead of fewer standard errors is called a tie.
MUCH_SMALLER = 10  # A tie goes to a model this many times smaller.


class Trial(NamedTuple):
    """One method at one size on one fold."""

    cost: Cost
    outcome: Outcome


@dataclass(frozen=True)
class Entry:
    """One method at one size over all the folds. `outcome` is empty if it could not run."""

    row: dict[str, Any]
    outcome: Outcome
    chosen: list[np.ndarray]
    """The columns that each fold kept, best first."""

    def __getitem__(self, name: str) -> Any:
        return self.row[name]


def make_entry(method: str, size: int, trials: Sequence[Trial | VfsError], task: Task, plan: Plan) -> Entry:
    """Pool the folds. Sizes are the largest of any fold, and times their mean."""
    row: dict[str, Any] = dict.fromkeys(
        ("method", "bytes", "features", "metric", "score", "std", "model_bytes")
    )
    row |= dict.fromkeys(("fit_seconds", "encode_seconds", *task.measures[1:], "stability"))
    row |= {"method": method, "metric": task.measures[0], "budget": size or None, "note": ""}
    done = [trial for trial in trials if isinstance(trial, Trial)]
    if len(done) < len(trials):
        reason = next(str(trial) for trial in trials if isinstance(trial, VfsError))
        return Entry(row | {plan.unit: size, "note": reason}, {}, [])

    costs, outcome = [trial.cost for trial in done], join([trial.outcome for trial in done])
    chosen = [cost.columns for cost in costs if cost.columns is not None]
    means = {name: balanced_mean(outcome[name], task.strata(outcome)) for name in task.measures}
    row["score"], row["std"] = means.pop(task.measures[0])
    row |= {name: mean for name, (mean, _) in means.items()}
    row |= {
        "bytes": max(cost.code_bytes for cost in costs),
        "features": max(cost.features for cost in costs),
        "model_bytes": max(cost.model_bytes for cost in costs),
        "fit_seconds": round(float(np.mean([cost.fit_seconds for cost in costs])), 4),
        "encode_seconds": round(float(np.mean([cost.encode_seconds for cost in costs])), 4),
        "stability": stability(chosen, task.data.X.shape[1]) if chosen else None,
        "note": "; ".join(costs[0].notes),
    }
    return Entry(row, outcome, chosen)


@dataclass(frozen=True)
class Comparison:
    """`entries` has `full` first, then goes by size, and within a size by the plan's order of methods."""

    task: Task
    plan: Plan
    entries: list[Entry]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The figures, as `--json` prints them."""
        return [entry.row for entry in self.entries]

    def at(self, size: int) -> list[Entry]:
        """Return the entries that ran at a size, best first."""
        ran = [entry for entry in self.entries if entry["budget"] == size and entry.outcome]
        return sorted(ran, key=lambda entry: -entry["score"])

    def leads(self, first: Entry, second: Entry) -> bool:
        """Whether `first` is clearly ahead, judged on the differences item by item."""
        measure = self.task.measures[0]
        gaps = first.outcome[measure] - second.outcome[measure]
        lead, error = balanced_mean(gaps, self.task.strata(first.outcome))
        return lead > CLEAR_ERRORS * error

    def choice(self, size: int) -> Entry | None:
        """Return the best at a size, unless a method with a much smaller model ties with it."""
        if not self.at(size):
            return None
        best, *others = self.at(size)
        lighter = (
            entry
            for entry in others
            if entry["model_bytes"] * MUCH_SMALLER < best["model_bytes"] and not self.leads(best, entry)
        )
        return next(lighter, best)

    def advice(self) -> list[str]:
        """Return one sentence for each size."""
        unit = self.plan.unit
        return [f"At {n:,} {unit if n > 1 else unit[:-1]}, {self._advice(n)}." for n in self.plan.sizes]

    def _advice(self, size: int) -> str:
        ran, chosen, full = self.at(size), self.choice(size), self.entries[0]
        if chosen is None:
            return "no method could run"
        best = ran[0]
        control = next((entry for entry in ran if entry["method"] == self.plan.methods[0]), None)
        against = f", against {_percent(full)} for the full vectors" if full.outcome else ""
        if chosen is control:
            return f"nothing is clearly better than random columns: {_percent(chosen)}{against}"
        sentence = f"use {chosen['method']}: {_percent(chosen)}{against}"
        if control and not self.leads(best, control):
            return f"{sentence}; but nothing is clearly better than random columns ({_percent(control)})"
        if chosen is not best:
            return f"{sentence}; {_priced(best)} is ahead only within the uncertainty"
        light = (entry for entry in ran if entry["model_bytes"] * MUCH_SMALLER < best["model_bytes"])
        if (runner_up := next(light, control)) is not control:
            weight = format_bytes(best["model_bytes"])
            return f"{sentence}; if a model of {weight} is too big, use {_priced(runner_up)}"
        return sentence


def _percent(entry: Entry) -> str:
    return f"{entry['score']:.1%}"


def _priced(entry: Any) -> str:
    return f"{entry['method']} ({_percent(entry)}, a model of {format_bytes(entry['model_bytes'])})"
