"""curves.png: a run's learning at a glance."""

import io
from pathlib import Path

import numpy as np

from rlrun.runs.files import write_whole
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import METRICS, episode_rows, read_columns, read_rows
from rlrun.stats.smoothing import DEFAULT_SHARE, MIN_EPISODES, smoothed, smoothing_in_words

_METRIC_PANELS = {
    "loss/entropy": "policy entropy",
    "loss/explained_variance": "explained variance of the critic",
    "loss/mean_q": "mean Q-value",
    "loss/temperature": "temperature",
    "loss/td": "temporal-difference loss",
    "imagined/return": "return per imagined rollout",
    "model/held_out_observation_loss": "the model's loss on held-out observations",
    "epsilon": "share of random actions",
    "exploration/cells": "cells visited so far",
    "exploration/cells_per_episode": "cells visited in an episode",
    "exploration/rooms": "rooms visited so far",
    "wrapper/inverse_loss": "loss of the inverse model",
    "wrapper/forward_loss": "loss of the forward model",
    "wrapper/predictor_loss": "loss of the predictor",
    "wrapper/bonus": "bonus",
    "wrapper/advantage_share": "the bonus's share of the advantage",
    "steps_per_second": "steps per second",
}
_MAX_DOTS = 4000
_COLOUR = "#2f6fd0"


def plot_curves(run: RunFolder, last_step: int, score_metric: str, random_score: float | None) -> Path:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    label = score_metric.removeprefix("info/")
    titles = {score_metric: f"{label} per training episode", "return": "return per training episode"}
    titles["length"] = "episode length"
    series = read_columns(episode_rows(run), titles) | read_columns(
        read_rows(run.path / METRICS), _METRIC_PANELS
    )
    titles |= _METRIC_PANELS
    shown = [key for key, each in series.items() if key == score_metric or len(np.unique(each[:, 1])) > 1]

    columns = min(3, len(shown))
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(4.4 * columns, 3.1 * rows + 0.4), layout="constrained")
    figure.suptitle(run.path.name, parse_math=False)
    figure.supxlabel(smoothing_in_words(DEFAULT_SHARE, of_episodes=True), fontsize=8, color="grey", wrap=True)
    for place, key in enumerate(shown):
        axes = figure.add_subplot(rows, columns, place + 1)
        samples = series[key]
        axes.plot(*samples[:: len(samples) // _MAX_DOTS + 1].T, ".", color=_COLOUR, alpha=0.25, markersize=3)
        if len(samples):
            line = smoothed(samples, DEFAULT_SHARE, 1 if key in _METRIC_PANELS else MIN_EPISODES)
            axes.plot(*line.T, "o-"[len(line) > 1], color=_COLOUR, linewidth=2)
        else:
            axes.text(
                0.5,
                0.5,
                "no episode has ended",
                ha="center",
                backgroundcolor="white",
                transform=axes.transAxes,
            )
        if key == score_metric and random_score is not None:
            axes.axhline(random_score, color="grey", linestyle="--")
            axes.text(last_step, random_score, "random agent", color="grey", ha="right", va="bottom")
            axes.margins(y=0.1)  # room for those words under the title
        axes.set_title(titles[key], fontsize=11, parse_math=False)
        axes.set(xlabel="steps", xlim=(0, 1.02 * last_step))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    write_whole(run.path / "curves.png", buffer.getvalue())
    return run.path / "curves.png"
