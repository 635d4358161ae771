"""curves.png: a run's learning at a glance."""

import io
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.core.records import Array
from rlrun.runs.files import write_whole
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import EPISODES, METRICS, read_rows

_METRIC_PANELS = {
    "loss/entropy": "policy entropy",
    "loss/explained_variance": "explained variance of the critic",
    "loss/mean_q": "mean Q-value",
    "loss/td": "temporal-difference loss",
    "imagined/return": "return per imagined rollout",
    "model/held_out_observation_loss": "the model's loss on held-out observations",
    "epsilon": "share of random actions",
    "wrapper/inverse_loss": "loss of the inverse model",
    "wrapper/forward_loss": "loss of the forward model",
    "wrapper/predictor_loss": "loss of the predictor",
    "wrapper/bonus": "bonus",
    "wrapper/advantage_share": "the bonus's share of the advantage",
    "steps_per_second": "steps per second",
}
_MAX_POINTS = 4000
_COLOUR = "#2f6fd0"


class _Series:
    """Points that are thinned as they come, so that a long run needs no more memory than a short one."""

    def __init__(self) -> None:
        self.steps, self.values = array("d"), array("d")
        self._stride, self._seen = 1, 0

    def add(self, step: int, value: float) -> None:
        if self._seen % self._stride == 0:
            self.steps.append(step)
            self.values.append(value)
        self._seen += 1
        if len(self.steps) > _MAX_POINTS:
            self.steps, self.values, self._stride = self.steps[::2], self.values[::2], 2 * self._stride


def plot_curves(run: RunFolder, last_step: int, score_metric: str, random_score: float | None) -> Path:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    label = score_metric.removeprefix("info/")
    titles = {score_metric: f"{label} per training episode", "return": "return per training episode"}
    titles["length"] = "episode length"
    episodes = (
        row | {f"info/{name}": value for name, value in row["info"].items()}
        for row in read_rows(run.path / EPISODES)
    )
    series = _gather(episodes, titles) | _gather(read_rows(run.path / METRICS), _METRIC_PANELS)
    titles |= _METRIC_PANELS
    shown = [key for key, each in series.items() if key == score_metric or len(set(each.values)) > 1]

    columns = min(3, len(shown))
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(4.4 * columns, 3.1 * rows + 0.4), layout="constrained")
    figure.suptitle(run.path.name, parse_math=False)
    for place, key in enumerate(shown):
        axes = figure.add_subplot(rows, columns, place + 1)
        steps, values = np.array(series[key].steps), np.array(series[key].values)
        axes.plot(steps, values, ".", color=_COLOUR, alpha=0.25, markersize=3)
        axes.plot(*_binned(steps, values), color=_COLOUR, linewidth=2)
        if not len(steps):
            axes.text(
                0.5,
                0.5,
                "no episode has ended",
                ha="center",
                backgroundcolor="white",
                transform=axes.transAxes,
            )
        if key == score_metric and random_score is not None:
            axes.axhline(random_score, color="grey", linestyle="--", label="random agent")
            axes.legend(frameon=False)
        axes.set_title(titles[key], fontsize=11, parse_math=False)
        axes.set(xlabel="steps", xlim=(0, 1.02 * last_step))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    write_whole(run.path / "curves.png", buffer.getvalue())
    return run.path / "curves.png"


def _gather(rows: Iterable[dict[str, Any]], keys: Iterable[str]) -> dict[str, _Series]:
    series = {key: _Series() for key in keys}
    for row in rows:
        for key, each in series.items():
            if row.get(key) is not None:
                each.add(row["step"], row[key])
    return series


def _binned(steps: Array, values: Array) -> tuple[Array, Array]:
    """Means over up to 30 runs of neighbouring points."""
    count = min(30, max(-(-len(steps) // 8), min(len(steps), 4)))
    bins = np.array_split(np.arange(len(steps)), count) if count else []
    return np.array([steps[each].mean() for each in bins]), np.array([values[each].mean() for each in bins])
