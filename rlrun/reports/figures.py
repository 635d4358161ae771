"""Figures of final scores."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlrun.core.records import Array
from rlrun.reports.atari import Method
from rlrun.reports.drawing import STYLE, WIDTH, Palette, Picture, picture, wrapped
from rlrun.reports.grouping import Group
from rlrun.reports.study import Contest, Overall
from rlrun.stats.aggregates import interquartile_mean
from rlrun.stats.wording import number


@matplotlib.rc_context(STYLE)
def scores(contest: Contest, palette: Palette) -> Picture:
    figure, axes = _intervals(
        contest.drawn, [palette.colour(group.method) for group in contest.drawn], contest.label
    )
    for place, group in enumerate(contest.drawn):
        axes.plot(
            group.scores,
            np.full(len(group.runs), place),
            "o",
            color=palette.colour(group.method),
            markersize=5,
        )
    if contest.random_score is not None:
        axes.axvline(contest.random_score, color="grey", linestyle="--")
    caption = "Each seed's score, and their IQM with its 95% interval. The dashed line is a random agent."
    return picture("scores", caption, figure)


@matplotlib.rc_context(STYLE)
def normalised(methods: Sequence[Overall | Method], kind: str, palette: Palette) -> Picture:
    figure, _ = _intervals(methods, [palette.colour(each.name) for each in methods], f"{kind} score")
    return picture(kind, "The interquartile mean over all envs, with its stratified 95% interval.", figure)


def _intervals(
    rows: Sequence[Group | Overall | Method], colours: list[str], label: str
) -> tuple[Figure, Axes]:
    names = [wrapped(each.name) for each in rows]
    lines = 1 + max(name.count("\n") for name in names)
    figure = Figure(figsize=(WIDTH, 0.8 + (0.2 + 0.17 * lines) * len(rows)), layout="constrained")
    axes = figure.add_subplot(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    axes.use_sticky_edges = False
    for place, each in enumerate(rows):
        if bounds := each.ci95:
            axes.barh(place, bounds[1] - bounds[0], 0.6, bounds[0], color=colours[place], alpha=0.3)
        axes.vlines(each.iqm, place - 0.3, place + 0.3, color="black")
    axes.set_yticks(range(len(rows)), names)
    axes.grid(axis="x", alpha=0.2)
    return figure, axes


@matplotlib.rc_context(STYLE)
def evaluation_grids(contest: Contest) -> Picture | None:
    if not (groups := [group for group in contest.drawn if group.trained]):
        return None
    grids = [_grid_of(group) for group in groups]
    columns = min(len(grids), 4)
    rows = -(-len(grids) // columns)
    figure = Figure(figsize=(WIDTH, 2.6 * rows), layout="constrained")
    limits = [pick([pick(values) for _, _, values in grids]) for pick in (np.nanmin, np.nanmax)]
    for place, (group, (temps, noops, values)) in enumerate(zip(groups, grids, strict=True)):
        axes = figure.add_subplot(
            rows, columns, place + 1, title=wrapped(group.name, 28), ylabel="temperature"
        )
        _heat_map(axes, values, "viridis" if contest.sign > 0 else "viridis_r", *limits)
        axes.set_yticks(range(len(temps)), [f"{temp:g}" for temp in temps])
        axes.set_xticks(range(len(noops)), ["none" if limit is None else str(limit) for limit in noops])
        axes.set_xlabel("no-op limit")
    caption = f"The evaluation's grid: {contest.label}, as the IQM over seeds. Brighter is better."
    return picture("grids", caption, figure)


def _grid_of(group: Group) -> tuple[list[float], list[int | None], Array]:
    """Of the cells that all its runs have."""
    cells = set.intersection(*(set(run.cells) for run in group.trained))
    temps, noops = sorted({temp for temp, _ in cells}), sorted({n for _, n in cells}, key=lambda n: n or 0)
    values = np.full((len(temps), len(noops)), np.nan)
    for temp, limit in cells:
        each_seed = np.array(
            [*(run.cells[temp, limit] for run in group.trained), *(run.score for run in group.diverged)]
        )
        values[temps.index(temp), noops.index(limit)] = interquartile_mean(each_seed)
    return temps, noops, values


@matplotlib.rc_context(STYLE)
def chances(contest: Contest) -> Picture | None:
    groups = contest.drawn
    values = np.array(
        [[contest.chance_to_beat(first, second) for second in groups] for first in groups], float
    )
    alone = [len(group.runs) == 1 for group in groups]  # one score is no estimate of a probability
    values[alone] = values[:, alone] = np.nan
    if np.isnan(values).all():
        return None
    figure = Figure(figsize=(WIDTH, 0.8 + 0.55 * len(groups)), layout="constrained")
    axes, letters = figure.add_subplot(), [chr(ord("A") + place) for place in range(len(groups))]
    _heat_map(axes, values, "RdBu", -0.2, 1.2)
    names = [f"{wrapped(group.name)}  ({letter})" for group, letter in zip(groups, letters, strict=True)]
    axes.set_yticks(range(len(groups)), names)
    axes.set_xticks(range(len(groups)), [f"beats {letter}" for letter in letters])
    caption = "The probability that a seed of the row's group beats one of the column's. A tie counts half."
    return picture("chances", caption, figure)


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
