"""Reads what a report needs of each run. No code that a run names is imported, and no checkpoint opened."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rlrun.config.dicts import Tree
from rlrun.config.evaluated import evaluated_tree
from rlrun.config.parts import is_built_in, targets_in
from rlrun.config.provenance import hashes_of
from rlrun.config.settings import as_typed, settings_of
from rlrun.config.structuring import read_config, to_tree
from rlrun.core.errors import UsageError
from rlrun.runs.folder import RunFolder
from rlrun.runs.listing import Standing, runs_under
from rlrun.stats.intervals import UNLIMITED, Limits
from rlrun.stats.wording import counted

Settings = dict[str, str]  # as typed
CODE = "code."  # before the name of a file, whose hash is then a setting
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
_UNREADABLE = OSError, LookupError, TypeError, ValueError, AttributeError


class Task(NamedTuple):
    """Scores can be compared where all of this is equal."""

    env: str
    protocol: str | None
    metric: str
    goal: str
    foresight: bool
    conditions: tuple[tuple[str, str], ...]  # the scored env's keys, and the evaluation's limits


@dataclass(frozen=True, kw_only=True)
class ScoredRun:
    """One score. A run has further ones where `rlrun eval` played another env, or a baseline."""

    kind: Literal["training", "later", "baseline", "diverged"]
    folder: RunFolder
    created: str
    step: int
    seed: int
    settings: Settings  # without the seed
    labels: tuple[str, ...] = ()  # its name and tags
    task: Task
    eval_env: str = ""  # how the env that was scored differs from that of training
    score: float
    ci95: list[float] | None = None  # over its episodes
    limits: Limits = UNLIMITED
    evaluation: str = ""  # the name of the file in eval/ that the score is from
    code: dict[str, str] = field(default_factory=dict)  # the hashes of the files that it was scored with
    on_the_way: dict[int, float] = field(default_factory=dict)  # its scores on a held-out env, by step
    episode_seeds: list[int] = field(default_factory=list)
    episode_scores: list[float] = field(default_factory=list)
    is_capped: bool = False  # an episode of its score was cut off
    has_larger_evaluation: bool = False
    random_score: float | None = None
    random_scores: list[float] = field(default_factory=list)  # on the same episodes
    # The score's metric, by temperature and no-op limit.
    cells: dict[tuple[float, int | None], float] = field(default_factory=dict)

    @property
    def episodes(self) -> int:
        return len(self.episode_seeds)

    @property
    def source(self) -> str:
        """Of its score, in words."""
        by = "training" if self.evaluation.startswith("train_") else "rlrun eval"
        return "diverged" if self.kind == "diverged" else f"{by}, {counted(self.episodes, 'episode')}"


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
    found = [each for standing in standings for each in _read(standing, largest)]
    scored = [each for each in found if isinstance(each, ScoredRun) and each.kind != "diverged"]
    left_out = [each for each in found if isinstance(each, LeftOut)]
    # A run that diverged has no evaluation to name its env. It takes the task of others with its conditions.
    tasks = {run.task[2:]: run.task for run in scored}
    for run in (each for each in found if isinstance(each, ScoredRun) and each.kind == "diverged"):
        if task := tasks.get(run.task[2:]):
            scored.append(replace(run, task=task, settings=run.settings | {"env": task.env}))
        else:
            left_out.append(LeftOut(run.folder.path, "failed", run.step, "It diverged, to NaN or infinity."))
    return scored, left_out


def _read(standing: Standing, largest: bool) -> list[ScoredRun | LeftOut]:
    def left_out(reason: str, status: str = standing.status) -> list[ScoredRun | LeftOut]:
        return [LeftOut(standing.run, status, standing.step, reason)]

    has_diverged = standing.status == "failed" and "NaN or infinity" in (standing.error or "")
    if standing.status != "finished" and not has_diverged:
        return left_out(standing.reason or _REASONS.get(standing.status, ""))
    try:
        run = _Run(standing)
        if scores := [run.diverged()] if has_diverged else [*run.scores(largest)]:
            return [*scores]
    except UsageError as error:
        return left_out(str(error), "damaged")
    except _UNREADABLE:
        return left_out("Its config or its last evaluation is incomplete.", "damaged")
    if standing.kind != "train":
        return left_out("It holds only evaluations or videos, and no baseline's score.")
    if standing.score is not None:
        return left_out("Its last evaluation is missing or cannot be read.", "damaged")
    return left_out("Its training made no score.")


class _Run:
    def __init__(self, standing: Standing) -> None:
        self._standing, self._folder = standing, RunFolder(standing.run)
        record, self._tree = self._folder.read_record(), with_newer_keys(self._folder.read_config().unchecked)
        self._hashes = hashes_of(record.get("code", {}))
        self._settings = _typed(self._tree) | _as_settings(self._hashes)
        if self._hashes:  # a user's env may be played, and scored, in another way under each
            self._settings["revision"] = str(self._tree["env"].get("revision"))
        if changes := record.get("code_changes"):  # it began with other code than it ended with
            self._settings[f"{CODE}changed_at"] = ",".join(str(each["step"]) for each in changes)
        self._asked_for = self._folder.evaluations.asked_for()

    def diverged(self) -> ScoredRun:
        score, played = self._tree["score"], _typed(with_newer_keys(evaluated_tree(self._tree)))
        task = Task("", None, str(score["metric"]), str(score["goal"]), False, _conditions(played))
        return ScoredRun(kind="diverged", task=task, score=math.nan, settings=self._settings, **self._facts())

    def scores(self, largest: bool) -> Iterator[ScoredRun]:
        step, own = self._standing.step, None
        training = self._folder.evaluations.of_training(step) if self._standing.kind == "train" else None
        if training and training["score"]:
            larger = self._larger_evaluation(training)
            own = self._scored(
                *(larger if larger and largest else (f"train_step_{step}.json", training)), training
            )
            yield replace(own, has_larger_evaluation=bool(larger and not largest))
        newest = {}
        for file, each in self._asked_for.items():
            if each["score"] and "settings" in each:
                is_own_agent = each["step"] == step and _section(each["settings"], "agent") == _section(
                    self._settings, "agent"
                )
                if each["is_baseline"] or (is_own_agent and not each["simulated"]):
                    run = self._scored(file, each, each)
                    # Its own env under other limits is no other task to report.
                    if each["is_baseline"] or not own or _env_of(run.task) != _env_of(own.task):
                        newest[run.task, frozenset(run.settings.items())] = run
        yield from newest.values()

    def _larger_evaluation(self, training: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
        """Of the same agent, task, code and cell. Of two that are as large, the later one."""

        def cell_of(evaluation: dict[str, Any]) -> list[Any]:
            return [(evaluation["score"] or {}).get(key) for key in ("metric", "goal", "temp", "max_noops")]

        alike = [
            (name, each)
            for name, each in self._asked_for.items()
            if each["step"] == training["step"]
            and all(map(_SAME_TASK.match, each["overrides"]))
            and cell_of(each) == cell_of(training)
            and self._hashes | each.get("code", {}) == each.get("code", {}) | self._hashes
            and _episodes_of(each) > _episodes_of(training)
        ]
        return max(alike[::-1], key=lambda pair: _episodes_of(pair[1]), default=None)

    def _facts(self) -> dict[str, Any]:
        tree, standing = self._tree, self._standing
        labels = tuple(str(each) for each in (tree["name"], *tree["tags"]) if each)
        return {
            "folder": self._folder,
            "created": standing.created,
            "step": standing.step,
            "seed": int(tree["seed"]),
            "labels": labels,
        }

    def _scored(self, file: str, evaluation: dict[str, Any], first: dict[str, Any]) -> ScoredRun:
        """`first` says what the settings were. It is training's, where a larger evaluation stands in."""
        score, random = evaluation["score"], first["random_score"] or {}
        if not math.isfinite(score["mean"]):
            raise ValueError(score)
        is_of_training = first is not evaluation or file.startswith("train_")
        settings, facts, played = self._settings, self._facts(), self._settings
        if first.get("eval_env") or not is_of_training:
            played = {str(key): str(value) for key, value in first["settings"].items()}
        own_keys = {
            key: value for key, value in _section(played, "env").items() if settings.get(key) != value
        }
        kind: Any = "training" if is_of_training else "later"
        if first.get("is_baseline") and (not is_of_training or first["agent"] != "random"):
            kind, settings = (
                "baseline",
                {key: value for key, value in played.items() if not key.startswith("eval.env")},
            )
            settings |= {"agent": str(first["agent"])} | _as_settings(first["code"])
            facts |= {"step": 0, "seed": 0, "created": f"{facts['created']} {file}"}
        else:
            settings = {key: value for key, value in settings.items() if not key.startswith("eval.env")}
            settings |= {f"eval.{key}": value for key, value in own_keys.items()}
            if not is_of_training:
                settings |= (
                    _section(played, "score")
                    | {"eval.seed": played["eval.seed"]}
                    | _as_settings(first["code"])
                )

        (cell,) = (
            each
            for each in evaluation["cells"]
            if (each["temp"], each["max_noops"]) == (score["temp"], score["max_noops"])
        )
        counter, is_return = score["metric"].removeprefix("info/"), score["metric"] == "return"
        earlier = self._folder.evaluations.scores_of_training() if is_of_training and own_keys else {}
        low, high = score.get("limits") or (None, None)
        return ScoredRun(
            kind=kind,
            **facts,
            settings=settings | {"env": str(evaluation["env"]), "eval.episodes": str(_episodes_of(first))},
            task=Task(
                str(evaluation["env"]),
                evaluation["protocol"] and str(evaluation["protocol"]).partition(" ")[0],
                str(score["metric"]),
                str(score["goal"]),
                bool(evaluation.get("foresight")),
                _conditions(played),
            ),
            eval_env=str(
                first.get("eval_env")
                or " ".join(f"{key}={value}" for key, value in own_keys.items() if kind == "later")
            ),
            score=float(score["mean"]),
            ci95=score["ci95"] and [float(each) for each in score["ci95"]],
            limits=(-math.inf if low is None else float(low), math.inf if high is None else float(high)),
            evaluation=file,
            code=evaluation.get("code", self._hashes),
            on_the_way={step: float(each["mean"]) for step, each in earlier.items()},
            episode_seeds=[int(each["seed"]) for each in cell["episodes"]],
            episode_scores=[
                float(each["return"] if is_return else each["info"][counter]) for each in cell["episodes"]
            ],
            is_capped=any(each["capped"] for each in cell["episodes"]),
            random_score=float(random["mean"]) if random else None,
            random_scores=[float(each) for each in random.get("scores", ())]
            * _begins_alike(first, evaluation),
            cells={
                (float(each["temp"]), each["max_noops"]): float(mean)
                for each in evaluation["cells"]
                if (mean := each["mean"] if is_return else each["info"].get(counter)) is not None
            },
        )


def _episodes_of(evaluation: dict[str, Any]) -> int:
    return len(evaluation["cells"][0]["episodes"])


def _begins_alike(*evaluations: dict[str, Any]) -> bool:
    return len({each["cells"][0]["episodes"][0]["seed"] for each in evaluations}) == 1


def _typed(tree: Tree) -> Settings:
    return {key: as_typed(value) for key, value in settings_of(tree).items() if key != "seed"}


def _as_settings(hashes: dict[str, str]) -> Settings:
    return {f"{CODE}{name}": str(digest)[:8] for name, digest in hashes.items()}


def _section(settings: Settings, name: str) -> Settings:
    return {key: value for key, value in settings.items() if key.partition(".")[0] == name}


def _conditions(played: Settings) -> tuple[tuple[str, str], ...]:
    return tuple(
        (key, value)
        for key, value in sorted(played.items())
        if (key.startswith("env.") and key not in _LEARNING_ONLY) or key in ("eval.max_steps", "score.noops")
    )


def _env_of(task: Task) -> list[tuple[str, str]]:
    return [each for each in task.conditions if each[0].startswith("env.")]


def with_newer_keys(tree: Tree) -> Tree:
    """A run from before a key existed had that key's default, and belongs with those that have it."""
    if all(is_built_in(group, target) for group, target in targets_in(tree).items()):
        with contextlib.suppress(UsageError):  # such as a scenario file that is not on this machine
            return to_tree(read_config(tree))
    return tree
