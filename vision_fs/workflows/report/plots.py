"""The report's plots, as SVG text."""

import io
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vision_fs.fisher.layout import Layout
from vision_fs.workflows.compare.results import Comparison

ACCENT, GREY = "#0072b2", "#777777"
_COLOURS = (ACCENT, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c510a")
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "vfs",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_TICKS = 12


@mpl.rc_context(_STYLE)
def score_plot(comparison: Comparison) -> str:
    """Draw score against size, with a standard error either way. Selection is solid, and the rest dashed."""
    figure = Figure((8, 4.4), layout="constrained")
    axes, plan, full = figure.subplots(), comparison.plan, comparison.entries[0]
    if full.outcome:
        score, error = 100 * full["score"], 100 * full["std"]
        axes.axhline(score, color="black", linewidth=1, label=f"full ({full[plan.unit]:,} {plan.unit})")
        axes.axhspan(score - error, score + error, color="black", alpha=0.07, linewidth=0)
    looks = zip(plan.methods, cycle((GREY, *_COLOURS)), cycle("xos^vD<>"), strict=False)
    for method, colour, marker in looks:
        if entries := [entry for entry in comparison.entries if entry["method"] == method and entry.outcome]:
            sizes, scores, errors = np.array([[e[plan.unit], e["score"], e["std"]] for e in entries]).T
            style = marker + ("-" if entries[0].chosen else "--")
            axes.errorbar(
                sizes, 100 * scores, 100 * errors, fmt=style, color=colour, label=method, ms=4, elinewidth=0.7
            )
    axes.set_xscale("log")
    ticks = plan.sizes[:: len(plan.sizes) // _MOST_TICKS + 1]
    least = min((entry[plan.unit] for entry in comparison.entries[1:] if entry.outcome), default=ticks[0])
    ticks = (least, *ticks) if least < ticks[0] / 2 else ticks  # LDA may need far less than it is allowed.
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.minorticks_off()
    axes.set(
        xlabel="bytes per item" if plan.unit == "bytes" else "features", ylabel=f"{comparison.task.title}, %"
    )
    axes.grid(axis="y", alpha=0.25)
    figure.legend(loc="outside right upper", frameon=False)
    return _svg(figure)


@mpl.rc_context(_STYLE)
def layout_plot(layout: Layout, columns: np.ndarray) -> str:
    """Draw how many of the chosen columns of an image vector lie in each Gaussian, component and region."""
    places, settings = [layout.place(int(column)) for column in columns], layout.settings
    figure = Figure((9, 5.4), layout="constrained")
    (by_gaussian, by_component), (by_statistic, by_region) = figure.subplots(2, 2, height_ratios=(3, 2))
    counts = Counter((place.descriptor, place.gaussian) for place in places)
    ranked = np.pad(
        sorted(counts.values(), reverse=True), (0, len(settings.channels) * settings.gaussians - len(counts))
    )
    by_gaussian.stairs(ranked, fill=True, color=ACCENT)
    by_gaussian.set(xlabel="Gaussians, most used first", ylabel="columns chosen")
    components = [f"pc{j}" for j in range(settings.pca)] + ["x", "y"] * settings.position
    counts_by_name = Counter(place.component for place in places)
    by_component.bar(range(len(components)), [counts_by_name[name] for name in components], color=ACCENT)
    by_component.set(xlabel="principal component" + ", then x and y" * settings.position)
    _bars(by_statistic, [f"{place.descriptor} {place.statistic}" for place in places], "columns by statistic")
    _bars(by_region, [place.region for place in places], "columns by region")
    return _svg(figure)


@mpl.rc_context(_STYLE)
def position_plot(columns: np.ndarray, d: int) -> str:
    """Draw where in a table the chosen columns lie."""
    figure = Figure((9, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.hist(columns, bins=min(d, 100), range=(-0.5, d - 0.5), color=ACCENT)
    axes.set(xlabel="column", ylabel="columns chosen")
    axes.locator_params(integer=True)
    return _svg(figure)


def _bars(axes: Axes, names: Sequence[str], title: str) -> None:
    labels, counts = zip(*reversed(Counter(names).most_common(_MOST_TICKS)), strict=True)
    axes.barh(labels, counts, 0.6, color=ACCENT)
    axes.set(xlabel=title, ylim=(len(labels) - max(len(labels), 3) - 0.5, len(labels) - 0.5))


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return text.getvalue()
