"""visits.png: where the agent has been early, midway and late in a run."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlrun.core.records import Array, PositionSpec
from rlrun.runs.files import write_whole
from rlrun.runs.folder import RunFolder

_MOST_BINS = 200  # along an axis; beyond that, neighbouring cells share one
_PANEL_INCHES = 3.8


class Period(NamedTuple):
    first_step: int
    last_step: int
    visits: Array  # [cells, 3]: a cell's x and y, and how many steps ended in it


def plot_visits(run: RunFolder, position: PositionSpec, periods: list[Period]) -> Path:
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    cells = np.concatenate([period.visits[:, :2] for period in periods])
    far = outliers(cells)
    edges = [_bin_edges(axis) for axis in cells[~far].T]
    maps = [np.histogramdd(each.visits[:, :2], edges, weights=each.visits[:, 2])[0] for each in periods]
    width, height = (each[-1] - each[0] for each in edges)
    shape = float(np.clip(height / width, 0.3, 1.5))
    figure = Figure((_PANEL_INCHES * len(periods) + 1.5, _PANEL_INCHES * shape + 1.3), layout="constrained")
    figure.suptitle(f"{run.path.name}: where the agent has been in training", parse_math=False)
    panels = figure.subplots(1, len(periods), sharex=True, sharey=True, squeeze=False)[0]
    xs, ys = (each * size for each, size in zip(edges, position.cell_size, strict=True))
    colours = LogNorm(1, max(10, *(each.max() for each in maps)))
    for axes, period, counts in zip(panels, periods, maps, strict=True):
        axes.pcolormesh(xs, ys, np.where(sum(maps), 1, np.nan).T, cmap="Greys", vmin=0, vmax=6)
        mesh = axes.pcolormesh(xs, ys, np.where(counts, counts, np.nan).T, norm=colours)
        title = f"steps {period.first_step:,} to {period.last_step:,}: {len(period.visits):,} cells"
        axes.set_title(title, fontsize=10)
        axes.set_xlabel(position.axes[0], parse_math=False)
        axes.set_box_aspect(shape)
    panels[0].set_ylabel(position.axes[1], parse_math=False)
    panels[0].yaxis.set_inverted(position.y_points_down)
    if position.cell_size == (1, 1):
        panels[0].locator_params(integer=True)
    if not position.axes[1] and len(edges[1]) <= 4:  # one number, and no pair under one key
        panels[0].set_yticks([])
    figure.colorbar(mesh, ax=panels, label="steps in a cell")
    notes = ["Grey cells were visited only at other times."] * (len(periods) > 1)
    if far.any():
        notes.append(f"Cells far off the map: {len(np.unique(cells[far], axis=0)):,}.")
    if notes:
        figure.supxlabel(" ".join(notes), fontsize=8, color="grey")
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    write_whole(run.visit_map, buffer.getvalue())
    return run.visit_map


def outliers(cells: Array) -> Array:
    """Which of [N, 2] cells would shrink the others to a dot, as a position of infinity would."""
    low, high = np.percentile(cells, [10, 90], axis=0, method="nearest")
    reach = np.maximum(10 * (high - low), _MOST_BINS)
    return ((cells < low - reach) | (cells > high + reach)).any(1)


def _bin_edges(cells: Array) -> Array:
    low, high = cells.min() - 1, cells.max() + 2
    width = -((low - high) // _MOST_BINS)
    return np.arange(low, high + width, width)
