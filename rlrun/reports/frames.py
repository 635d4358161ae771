"""Runs as pandas DataFrames, for a user's own analysis."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import pandas

from rlrun.config.dicts import flattened
from rlrun.config.settings import as_typed, settings_of
from rlrun.core.errors import UsageError
from rlrun.reports.reading import with_newer_keys
from rlrun.runs.folder import RunFolder
from rlrun.runs.listing import Standing, runs_under
from rlrun.runs.logs import EPISODES, METRICS, read_rows

logger = logging.getLogger(__name__)

_EMPTY = {METRICS: ["step", "seconds"], EPISODES: ["step", "env_index", "return", "length"]}


class RunTables(NamedTuple):
    """Each has the column `run`, and one for each setting."""

    metrics: pandas.DataFrame  # a row for each line of metrics.jsonl
    episodes: pandas.DataFrame  # a row for each training episode
    scores: pandas.DataFrame  # a row for each run


def tables_of(paths: list[Path]) -> RunTables:
    scores, logs = [], {METRICS: list[pandas.DataFrame](), EPISODES: list[pandas.DataFrame]()}
    for standing in (each for each in runs_under(*paths) if each.kind == "train"):
        try:
            settings = _settings(standing.run)
            scores.append(_score_row(standing) | settings)
            for name, frames in logs.items():
                rows = read_rows(standing.run / name) if (standing.run / name).exists() else ()
                frame = pandas.json_normalize(list(rows), sep="/")
                frame = pandas.DataFrame(columns=_EMPTY[name], dtype=int) if frame.empty else frame
                frames.append(pandas.concat([frame, pandas.DataFrame(settings, frame.index)], axis=1))
        except (UsageError, ValueError) as error:
            logger.warning(f"{standing.run} cannot be read in full: {error}")
    if not scores:
        raise UsageError(f"There is no run in {', '.join(map(str, paths))}.")
    metrics, episodes = (pandas.concat(frames, ignore_index=True) for frames in logs.values())
    return RunTables(metrics, episodes, pandas.DataFrame(scores))


def _settings(path: Path) -> dict[str, Any]:
    """Lists become text, so that pandas can group by them."""
    tree = with_newer_keys(RunFolder(path).read_config().unchecked)
    settings = {"run": str(path), "name": tree.get("name"), "tags": tree.get("tags")} | settings_of(tree)
    env = flattened(tree["env"])
    settings["env"] = (
        env.get("id") or env.get("game") or env.get("scenario") or env.get("config_path") or settings["env"]
    )
    return {
        key: as_typed(value) if isinstance(value, list | dict) else value for key, value in settings.items()
    }


def _score_row(standing: Standing) -> dict[str, Any]:
    evaluation = RunFolder(standing.run).evaluations.of_training(standing.step) or {}
    random = (evaluation.get("random_score") or {}).get("mean")
    return {"status": standing.status, "step": standing.step, "score": standing.score, "random_score": random}
