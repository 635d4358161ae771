"""Reads what a report needs of each run. No code that a run names is imported, and no checkpoint opened."""

import contextlib
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rlrun.config.dicts import Tree
from rlrun.config.parts import is_built_in, targets_in
from rlrun.config.settings import as_typed, settings_of
from rlrun.config.structuring import read_config, to_tree
from rlrun.core.errors import UsageError
from rlrun.core.wording import counted
from rlrun.runs.folder import RunFolder
from rlrun.runs.listing import Standing, runs_under

# They change what is learned from, and not what a score means.
_LEARNING_ONLY = (
    "env.team_reward",
    "env.agent_id",
    "env.clip_rewards",
    "env.episodic_life",
    "env.noops",
    "env.use_state",
    "env.vectorized",
)
# An `rlrun eval` with no other keys than these plays the run's own agent in the run's own game.
_SAME_TASK = re.compile(
    r"\+*(eval\.(episodes|temps|noops|num_envs|seed)|score\.\w+|seed|checkpoint|workers|threads|device|env_timeout)="
)
_REASONS = {
    "running": "It is still running.",
    "pending": "It has not started.",
    "stopped": "It was stopped, and can be resumed.",
    "interrupted": "It was killed, and can be resumed.",
}


class Task(NamedTuple):
    """Scores can be compared where all of this is equal."""

    env: str
    protocol: str | None
    metric: str
    goal: str
    foresight: bool
    conditions: tuple[tuple[str, str], ...]  # the env's keys, and the evaluation's limits


@dataclass(frozen=True)
class ScoredRun:
    folder: RunFolder
    created: str
    step: int
    seed: int
    settings: dict[str, str]  # as typed, without the seed
    labels: tuple[str, ...]  # its name and tags
    task: Task
    score: float
    evaluation: str  # the name of the file in eval/ that the score is from
    episodes: int
    is_capped: bool  # an episode of its score was cut off
    has_larger_evaluation: bool
    random_score: float | None
    cells: dict[tuple[float, int | None], float]  # the score's metric, by temperature and no-op limit

    @property
    def source(self) -> str:
        """Of its score, in words."""
        by = "training" if self.evaluation.startswith("train_") else "rlrun eval"
        return f"{by}, {counted(self.episodes, 'episode')}"


@dataclass(frozen=True)
class LeftOut:
    run: Path
    status: str
    step: int
    reason: str


def read_runs(paths: list[Path], largest: bool = False) -> tuple[list[ScoredRun], list[LeftOut]]:
    """With `largest`, a later evaluation of more episodes gives a run's score."""
    if not (standings := runs_under(*paths)):
        raise UsageError(f"There is no run in {', '.join(map(str, paths))}.")
    runs = [_read(standing, largest) for standing in standings]
    return [each for each in runs if isinstance(each, ScoredRun)], [
        each for each in runs if isinstance(each, LeftOut)
    ]


def _read(standing: Standing, largest: bool) -> ScoredRun | LeftOut:
    def left_out(reason: str, status: str = standing.status) -> LeftOut:
        return LeftOut(standing.run, status, standing.step, reason)

    if standing.kind != "train":
        return left_out("It holds only evaluations or videos.")
    if standing.status != "finished":
        return left_out(standing.reason or _REASONS.get(standing.status, ""))
    folder = RunFolder(standing.run)
    try:
        evaluation = folder.evaluations.of_training(standing.step)
        if evaluation and evaluation["score"]:
            return _scored(folder, standing, evaluation, largest)
    except UsageError as error:
        return left_out(str(error), "damaged")
    except (OSError, LookupError, TypeError, ValueError, AttributeError):
        return left_out("Its config or its last evaluation is incomplete.", "damaged")
    if standing.score is not None:
        return left_out("Its last evaluation is missing or cannot be read.", "damaged")
    return left_out("Its training made no score.")


def _episodes_of(evaluation: dict[str, Any]) -> int:
    return len(evaluation["cells"][0]["episodes"])


def _larger_evaluation(folder: RunFolder, training: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
    """Of the same agent, task and cell. Of two that are as large, the later one."""

    def cell_of(evaluation: dict[str, Any]) -> list[Any]:
        return [(evaluation["score"] or {}).get(key) for key in ("metric", "goal", "temp", "max_noops")]

    alike = [
        (name, each)
        for name, each in folder.evaluations.asked_for_at(training["step"]).items()
        if all(map(_SAME_TASK.match, each["overrides"]))
        and cell_of(each) == cell_of(training)
        and _episodes_of(each) > _episodes_of(training)
    ]
    return max(alike[::-1], key=lambda pair: _episodes_of(pair[1]), default=None)


def _scored(folder: RunFolder, standing: Standing, training: dict[str, Any], largest: bool) -> ScoredRun:
    larger = _larger_evaluation(folder, training)
    file, evaluation = larger if larger and largest else (f"train_step_{standing.step}.json", training)
    tree, score = with_newer_keys(folder.read_config().unchecked), evaluation["score"]
    if not math.isfinite(score["mean"]):
        raise ValueError(score)
    # A resume may have changed the config's evaluation keys since.
    settings = settings_of(tree) | {"eval.episodes": _episodes_of(training)}
    typed = {key: as_typed(value) for key, value in settings.items() if key != "seed"}
    conditions = tuple(
        (key, value)
        for key, value in sorted(typed.items())
        if (key.startswith("env.") and key not in _LEARNING_ONLY) or key in ("eval.max_steps", "score.noops")
    )
    counter = score["metric"].removeprefix("info/")
    return ScoredRun(
        folder=folder,
        created=standing.created,
        step=standing.step,
        seed=int(tree["seed"]),
        settings=typed | {"env": str(evaluation["env"])},
        labels=tuple(str(each) for each in (tree["name"], *tree["tags"]) if each),
        task=Task(
            str(evaluation["env"]),
            evaluation["protocol"] and str(evaluation["protocol"]).partition(" ")[0],
            str(score["metric"]),
            str(score["goal"]),
            bool(evaluation.get("foresight")),
            conditions,
        ),
        score=float(score["mean"]),
        evaluation=file,
        episodes=_episodes_of(evaluation),
        is_capped=any(
            episode["capped"]
            for cell in evaluation["cells"]
            if (cell["temp"], cell["max_noops"]) == (score["temp"], score["max_noops"])
            for episode in cell["episodes"]
        ),
        has_larger_evaluation=bool(larger and not largest),
        random_score=training["random_score"] and float(training["random_score"]["mean"]),
        cells={
            (float(cell["temp"]), cell["max_noops"]): float(mean)
            for cell in evaluation["cells"]
            if (mean := cell["mean"] if score["metric"] == "return" else cell["info"].get(counter))
            is not None
        },
    )


def with_newer_keys(tree: Tree) -> Tree:
    """A run from before a key existed had that key's default, and belongs with those that have it."""
    if all(is_built_in(group, target) for group, target in targets_in(tree).items()):
        with contextlib.suppress(UsageError):  # such as a scenario file that is not on this machine
            return to_tree(read_config(tree))
    return tree
