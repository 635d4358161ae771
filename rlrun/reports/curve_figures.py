"""Figures of curves with their bands: learning on one env or on all, and performance profiles."""

from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlrun.core.records import Array
from rlrun.reports.atari import Benchmark
from rlrun.reports.drawing import STYLE, WIDTH, Palette, Picture, add_legend, picture, wrapped
from rlrun.reports.grouping import Group
from rlrun.reports.series import AXES, OF_EPISODES, Band, Curves, band_of
from rlrun.reports.study import Contest
from rlrun.stats.aggregates import interquartile_mean
from rlrun.stats.intervals import UNLIMITED, Limits
from rlrun.stats.smoothing import smoothing_in_words
from rlrun.stats.wording import first_few

_COLUMNS = "group", "step", "iqm", "low", "high"
_PAPER_WIDTH = 6.5  # inches: a page's text, so that the letters keep their size
_PAPER_STYLE = STYLE | {"font.size": 8, "axes.titlesize": 9}
_THRESHOLDS = 101
_HELD_OUT = "held-out scores (curves: training env)"


def curve_of(contest: Contest) -> str:
    return OF_EPISODES + contest.task.metric


@matplotlib.rc_context(STYLE)
def learning_curves(
    contest: Contest, curves: list[list[Curves]], metric: str, share: float, palette: Palette
) -> Picture | None:
    figure = Figure(figsize=(WIDTH, 3.5 + 0.15 * len(curves)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    legend, numbers, missing = {}, list[Sequence[Any]]([_COLUMNS]), []
    reaches: list[tuple[float, float]] = []
    for axes, axis in zip(panels, AXES, strict=True):
        for group, own in zip(contest.drawn, curves, strict=True):
            if group.is_baseline and metric == curve_of(contest):
                legend[group.name + _where(contest)] = _draw_flat(axes, group, palette)
                reaches.append((group.iqm, group.iqm))
            elif band := band_of(own, metric, axis, _limits(contest, group, metric)):
                line = _draw(axes, band.along, band.middle, band.bounds, palette, group.method)
                legend[
                    group.name + f" ({band.runs} of {len(group.runs)} runs)" * (band.runs < len(group.runs))
                ] = line
                reaches.append(band.reach)
                numbers += _rows(group.name, band) if axis == "step" else ()
                if axis == "step" and metric == curve_of(contest):
                    reaches += _draw_held_out(axes, group, palette, legend)
            elif any(metric in run.points for run in own):
                missing.append(f"{group.name} by {axis}")
        _set_axis(axes, axis)
    if all(group.is_baseline for group in contest.drawn) or not legend:
        return None
    _keep_in_view(panels[0], reaches)
    panels[0].set_ylabel(contest.label if metric == curve_of(contest) else metric)
    add_legend(figure, legend)
    caption = _caption(metric, share, metric.startswith(OF_EPISODES), missing)
    if any(group.is_baseline for group in contest.drawn) and metric == curve_of(contest):
        caption += " A flat line is the score of an agent that was not trained, on the env of the table."
    return picture(metric, caption, figure, numbers)


@matplotlib.rc_context(_PAPER_STYLE)
def learning_on_all_envs(
    contests: list[Contest], curves: list[list[list[Curves]]], axis: str, share: float, palette: Palette
) -> Picture | None:
    """A panel for each env."""
    columns = {4: 2, 5: 3, 6: 3, 9: 3}.get(len(contests), min(len(contests), 4))
    rows = -(-len(contests) // columns)
    figure = Figure(figsize=(_PAPER_WIDTH, 0.5 + rows * (0.7 + 3 / columns)), layout="constrained")
    legend, numbers = {}, list[Sequence[Any]]([(*_COLUMNS, "env", *["seconds"] * (axis == "seconds"))])
    missing, (titles, shared) = [], _short_titles(contests)
    for place, (contest, of_groups) in enumerate(zip(contests, curves, strict=True)):
        axes = figure.add_subplot(rows, columns, place + 1, title=wrapped(titles[place], 72 // columns))
        reaches = []
        for group, own in zip(contest.drawn, of_groups, strict=True):
            if group.is_baseline:
                legend[group.method + _where(contest)] = _draw_flat(axes, group, palette)
                reaches.append((group.iqm, group.iqm))
            elif band := band_of(own, curve_of(contest), axis, _limits(contest, group, curve_of(contest))):
                reaches.append(band.reach)
                legend[group.method] = _draw(
                    axes, band.along, band.middle, band.bounds, palette, group.method
                )
                if axis == "step":
                    reaches += _draw_held_out(axes, group, palette, legend)
                for row, along in zip(_rows(group.method, band), band.along.tolist(), strict=True):
                    numbers.append((*row, contest.title, *[along] * (axis == "seconds")))
            else:
                missing.append(f"{group.method} on {contest.title}")
        if not axes.lines:
            axes.text(0.5, 0.5, "no curve", ha="center", transform=axes.transAxes)
            axes.set_axis_off()
        _keep_in_view(axes, reaches)
        axes.set_ylabel(contest.label)
        axes.xaxis.set_major_locator(MaxNLocator(12 // columns, steps=[1, 2, 5, 10]))
        _set_axis(axes, axis)
    if not legend:
        return None
    add_legend(figure, legend, letters_across=90)
    what = f"The score ({shared})" if shared else "The score"
    return picture(f"curves_by_{axis}", _caption(what, share, True, missing), figure, numbers)


@matplotlib.rc_context(_PAPER_STYLE)
def performance_profiles(atari: Benchmark, palette: Palette) -> Picture:
    figure = Figure(figsize=(_PAPER_WIDTH, 3.2), layout="constrained")
    axes = figure.add_subplot(
        xlabel="human-normalised score τ", ylabel="share of runs above τ", ylim=(-0.02, 1.02)
    )
    scores = np.concatenate([stratum for each in atari.methods for stratum in each.strata])
    # A few games give scores many times a human's, which would squeeze all the others.
    thresholds = np.linspace(min(scores.min(), 0), min(max(scores.max(), 0.1), 8), _THRESHOLDS)
    legend, numbers = {}, list[Sequence[Any]]([("group", "threshold", "share", "low", "high")])
    for method in atari.methods:
        shares, bounds = method.profile(thresholds)
        line = _draw(axes, thresholds, shares, bounds, palette, method.name)
        legend[method.name] = line
        numbers += [(method.name, *row) for row in _with_bounds(thresholds, shares, bounds)]
    axes.grid(alpha=0.2)
    add_legend(figure, legend, letters_across=90)
    caption = "Performance profiles, with 95% intervals. A published method has one mean for each game."
    return picture("profiles", caption, figure, numbers)


def _short_titles(contests: list[Contest]) -> tuple[list[str], str]:
    """The titles without the details that all share, such as a protocol, and those details."""
    envs, _, details = zip(*(contest.title.partition(", ") for contest in contests), strict=True)
    return (list(envs), details[0]) if len(set(details)) == 1 else ([each.title for each in contests], "")


def _draw(
    axes: Axes, along: Array, middle: Array, bounds: Array | None, palette: Palette, method: str
) -> Any:
    colour = palette.colour(method)
    if bounds is not None:
        axes.fill_between(along, *bounds, color=colour, alpha=0.2, linewidth=0)
    return axes.plot(along, middle, palette.dashes(method) if len(along) > 1 else "o", color=colour)[0]


def _draw_flat(axes: Axes, group: Group, palette: Palette) -> Any:
    return axes.axhline(group.iqm, color=palette.colour(group.method), linestyle="--")


def _where(contest: Contest) -> str:
    """For the legend of a flat line, beside curves from the env of training."""
    return ", held out" * any(run.eval_env for group in contest.groups for run in group.trained)


def _draw_held_out(
    axes: Axes, group: Group, palette: Palette, legend: dict[str, Any]
) -> list[tuple[float, float]]:
    """Dots for the scores, which a flat line can be read against. Gives their reach."""
    if not any(run.eval_env for run in group.runs):
        return []
    steps = set.intersection(*(set(run.on_the_way) for run in group.runs))
    scores = {
        step: float(interquartile_mean(np.array([run.on_the_way[step] for run in group.runs])))
        for step in steps
    }
    scores[group.step] = group.iqm
    axes.plot(*zip(*scores.items(), strict=True), "D", color=palette.colour(group.method), markersize=4)
    legend.pop(_HELD_OUT, None)  # so that it stands after the groups
    legend[_HELD_OUT] = Line2D([], [], color="grey", marker="D", linestyle="")
    return [(min(scores.values()), max(scores.values()))]


def _limits(contest: Contest, group: Group, metric: str) -> Limits:
    is_of_the_score = metric == curve_of(contest) and not any(run.eval_env for run in group.runs)
    return group.limits if is_of_the_score else UNLIMITED


def _keep_in_view(axes: Axes, reaches: list[tuple[float, float]]) -> None:
    """The band of two or three seeds can be so wide that it would flatten every curve."""
    if reaches and (margin := float(np.ptp(reaches)) / 4):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, float(np.min(reaches)) - margin), min(high, float(np.max(reaches)) + margin))


def _set_axis(axes: Axes, axis: str) -> None:
    axes.set(xlabel="steps" if axis == "step" else axis, xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "step" else "{x:g}")
    axes.grid(alpha=0.2)


def _caption(what: str, share: float, of_episodes: bool, missing: list[str]) -> str:
    smoothing = smoothing_in_words(share, of_episodes)
    gaps = f" Not drawn, for lack of a stretch that all seeds cover: {first_few(missing)}." * bool(missing)
    return f"{what} in training: the interquartile mean over seeds, with its 95% interval. {smoothing}{gaps}"


def _rows(name: str, band: Band) -> list[Sequence[Any]]:
    return [(name, *row) for row in _with_bounds(band.steps.round().astype(int), band.middle, band.bounds)]


def _with_bounds(along: Array, middle: Array, bounds: Array | None) -> Iterator[tuple[Any, ...]]:
    rows = np.full((2, len(along)), np.nan) if bounds is None else bounds
    limits = [[None if np.isnan(each) else each for each in row] for row in rows.tolist()]
    return zip(along.tolist(), middle.tolist(), *limits, strict=True)
