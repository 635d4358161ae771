"""A report's figures."""

import io
import textwrap
import warnings
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rlrun.core.records import Array
from rlrun.core.statistics import interquartile_mean
from rlrun.reports.grouping import Group
from rlrun.reports.series import AXES, Curves, band_of
from rlrun.reports.study import Contest, Overall
from rlrun.reports.wording import number

FORMATS = "png", "pdf"
_WIDTH = 10.0
_STYLE: Any = {
    "text.parse_math": False,  # names come from users
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    files: dict[str, bytes]  # by format


def _picture(name: str, caption: str, figure: Figure) -> Picture:
    files = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for form in FORMATS:
            figure.savefig(buffer := io.BytesIO(), format=form, dpi=130)
            files[form] = buffer.getvalue()
            figure.set_layout_engine("none")  # laying out takes longer than drawing
    return Picture(name, caption, files)


def _wrapped(name: str, width: int = 40) -> str:
    return textwrap.fill(name, width, max_lines=4, placeholder=" ...")


@matplotlib.rc_context(_STYLE)
def scores(contest: Contest) -> Picture:
    figure, axes = _intervals([(group.name, group.iqm, group.ci95) for group in contest.drawn], contest.label)
    for place, group in enumerate(contest.drawn):
        axes.plot(group.scores, np.full(len(group.runs), place), "o", color=f"C{place}", markersize=5)
    if contest.random_score is not None:
        axes.axvline(contest.random_score, color="grey", linestyle="--")
    caption = "Each seed's score, and their IQM with its 95% interval. The dashed line is a random agent."
    return _picture("scores", caption, figure)


@matplotlib.rc_context(_STYLE)
def normalised(overall: list[Overall]) -> Picture:
    figure, _ = _intervals([(each.name, each.iqm, each.ci95) for each in overall], "normalised score")
    return _picture(
        "normalised", "The interquartile mean over all envs, with its stratified 95% interval.", figure
    )


def _intervals(rows: list[tuple[str, float, list[float] | None]], label: str) -> tuple[Figure, Axes]:
    names = [_wrapped(name) for name, _, _ in rows]
    lines = 1 + max(name.count("\n") for name in names)
    figure = Figure(figsize=(_WIDTH, 0.8 + (0.2 + 0.17 * lines) * len(rows)), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    axes.use_sticky_edges = False
    for place, (_, middle, bounds) in enumerate(rows):
        if bounds:
            axes.barh(place, bounds[1] - bounds[0], 0.6, bounds[0], color=f"C{place}", alpha=0.3)
        axes.vlines(middle, place - 0.3, place + 0.3, color="black")
    axes.set_yticks(range(len(rows)), names)
    axes.grid(axis="x", alpha=0.2)
    return figure, axes


@matplotlib.rc_context(_STYLE)
def learning_curves(groups: list[Group], curves: list[list[Curves]], metric: str) -> Picture | None:
    figure = Figure(figsize=(_WIDTH, 3.5 + 0.15 * len(groups)), layout="constrained")
    by_step, by_time = figure.subplots(1, 2, sharey=True)
    legend = {}
    for place, (group, own) in enumerate(zip(groups, curves, strict=True)):
        for axes, axis in zip((by_step, by_time), AXES, strict=True):
            if band := band_of(own, metric, axis):
                (line,) = axes.plot(band.along, band.middle, "o-"[len(band.along) > 1], color=f"C{place}")
                if band.bounds is not None:
                    axes.fill_between(band.along, *band.bounds, color=f"C{place}", alpha=0.2, linewidth=0)
                partly = f" ({band.runs} of {len(own)} runs)" * (band.runs < len(own))
                legend[_wrapped(group.name + partly, 60)] = line
    if not legend:
        return None
    by_step.set(xlabel="steps", ylabel=metric)
    by_step.xaxis.set_major_formatter(EngFormatter(sep=""))
    by_time.set(xlabel="seconds")
    for axes in (by_step, by_time):
        axes.set_xlim(left=0)
        axes.grid(alpha=0.2)
    columns = min(max(110 // (8 + max(map(len, legend))), 2), len(legend))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=columns, fontsize=9)
    caption = f"{metric} in training: the interquartile mean over seeds, with its 95% interval."
    return _picture(metric, caption, figure)


@matplotlib.rc_context(_STYLE)
def evaluation_grids(contest: Contest) -> Picture:
    grids = [_grid_of(group) for group in contest.drawn]
    columns = min(len(grids), 4)
    rows = -(-len(grids) // columns)
    figure = Figure(figsize=(_WIDTH, 2.6 * rows), layout="constrained")
    limits = [pick([pick(values) for _, _, values in grids]) for pick in (np.nanmin, np.nanmax)]
    for place, (group, (temps, noops, values)) in enumerate(zip(contest.drawn, grids, strict=True)):
        axes = figure.add_subplot(
            rows, columns, place + 1, title=_wrapped(group.name, 28), ylabel="temperature"
        )
        _heat_map(axes, values, "viridis" if contest.sign > 0 else "viridis_r", *limits)
        axes.set_yticks(range(len(temps)), [f"{temp:g}" for temp in temps])
        axes.set_xticks(range(len(noops)), ["none" if limit is None else str(limit) for limit in noops])
        axes.set_xlabel("no-op limit")
    caption = f"The last evaluation's grid: {contest.label}, as the IQM over seeds. Brighter is better."
    return _picture("grids", caption, figure)


def _grid_of(group: Group) -> tuple[list[float], list[int | None], Array]:
    """Of the cells that all its runs have."""
    cells = set.intersection(*(set(run.cells) for run in group.runs))
    temps, noops = sorted({temp for temp, _ in cells}), sorted({n for _, n in cells}, key=lambda n: n or 0)
    values = np.full((len(temps), len(noops)), np.nan)
    for temp, limit in cells:
        each_seed = np.array([run.cells[temp, limit] for run in group.runs])
        values[temps.index(temp), noops.index(limit)] = interquartile_mean(each_seed)
    return temps, noops, values


@matplotlib.rc_context(_STYLE)
def chances(contest: Contest) -> Picture | None:
    groups = contest.drawn
    values = np.array(
        [[contest.chance_to_beat(first, second) for second in groups] for first in groups], float
    )
    if np.isnan(values).all():
        return None
    figure = Figure(figsize=(_WIDTH, 0.8 + 0.55 * len(groups)), layout="constrained")
    axes, letters = figure.add_subplot(), [chr(ord("A") + place) for place in range(len(groups))]
    _heat_map(axes, values, "RdBu", -0.2, 1.2)
    names = [f"{_wrapped(group.name)}  ({letter})" for group, letter in zip(groups, letters, strict=True)]
    axes.set_yticks(range(len(groups)), names)
    axes.set_xticks(range(len(groups)), [f"beats {letter}" for letter in letters])
    caption = "The probability that a seed of the row's group beats one of the column's. A tie counts half."
    return _picture("chances", caption, figure)


def _heat_map(axes: Axes, values: Array, colours: str, low: float, high: float) -> None:
    image = axes.imshow(values, cmap=colours, vmin=low, vmax=high, aspect="auto", interpolation="none")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            is_dark = np.dot(np.asarray(image.to_rgba(value))[:3], [0.3, 0.6, 0.1]) < 0.5
            axes.text(
                column, row, number(value), ha="center", va="center", color="white" if is_dark else "black"
            )
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
