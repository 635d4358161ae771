"""The one loop: collect, update, report, checkpoint. It does not know which algorithm it runs."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.config.devices import set_up_torch
from rlrun.config.provenance import changes_since, code_of
from rlrun.config.schema import Config
from rlrun.config.settings import settings_of
from rlrun.config.stored import spaces_of
from rlrun.config.structuring import to_tree
from rlrun.config.trust import is_own, remember
from rlrun.context import Context
from rlrun.core.errors import (
    EnvError,
    NumericError,
    ReplicaLost,
    RlrunError,
    Stopped,
    StorageError,
    UsageError,
)
from rlrun.core.records import Episode, Metrics
from rlrun.core.reducer import REDUCER
from rlrun.core.traits import Traits
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.batch.vector import VectorBatch
from rlrun.evaluation.grid import Evaluation
from rlrun.runs.checkpoints import Checkpoint
from rlrun.runs.claims import FolderLost
from rlrun.runs.curves import plot_curves
from rlrun.runs.evaluations import scalars_of
from rlrun.runs.files import sync_folders
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import TrainingLogs, write_hyperparameters
from rlrun.runs.stored_config import StoredConfig
from rlrun.runs.visit_map import plot_visits
from rlrun.runs.wandb_mirror import WandbMirror
from rlrun.system.secrets import message_without_secrets
from rlrun.system.stopping import StoppableProgress
from rlrun.training.callbacks import run_callbacks
from rlrun.training.checkpoint_evaluator import CheckpointEvaluator
from rlrun.training.recent_scores import RecentScores
from rlrun.training.replicas.leading import followers, rings_of_all, together
from rlrun.training.replicas.shares import own_envs
from rlrun.training.resuming import checkpoint_to_resume, rounds_alike

if TYPE_CHECKING:
    from rlrun.training.state import TrainingState

logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    run: Path
    status: str = "running"
    step: int = 0
    evaluation: Evaluation | None = None
    videos: list[Path] = field(default_factory=list)
    curves: Path | None = None
    visits: Path | None = None

    @property
    def score(self) -> float | None:
        return self.evaluation["score"]["mean"] if self.evaluation and self.evaluation["score"] else None


class TrainingLoop:
    """Takes a locked run folder from its newest good checkpoint, or from the start, to its end or a stop."""

    def __init__(self, config: Config, scored: Config, run: RunFolder, context: Context) -> None:
        """`scored` is `config` as evaluations play it."""
        self._config, self._scored = config, scored
        self._run = run
        self._context = context
        self._progress, self._signals = context.progress, context.signals
        self._earlier_seconds = self._logged_seconds = 0.0
        self._outcome = Outcome(run.path)
        self._recent = RecentScores(config.score)
        self._has_begun = False

    def run(self) -> Outcome:
        config, outcome = self._config, self._outcome
        self._signals.defer()
        try:
            with (
                WandbMirror(self._run, to_tree(config)) as self._mirror,
                contextlib.ExitStack() as self._stack,
            ):
                with followers(config), own_envs(config) as envs:
                    self._train(envs)
                if outcome.status == "running":
                    with REDUCER.alone():
                        self._assess()
                    outcome.status = "finished"
        except Stopped:
            outcome.status = "stopped"
        except Exception as error:
            if isinstance(error, UsageError) and not self._has_begun:
                raise  # the folder is as it was
            hidden = functools.partial(message_without_secrets, config=to_tree(config))
            if isinstance(error, RlrunError):  # on a cluster, what is printed lands in the sweep's folder
                error.args = tuple(hidden(each) if isinstance(each, str) else each for each in error.args)
            with contextlib.suppress(StorageError):
                self._run.update_record(status="failed", error=hidden(str(error) or type(error).__name__))
            raise
        if outcome.status == "finished":
            self._draw()
        self._run.update_record(
            status=outcome.status,
            step=outcome.step,
            score=outcome.score,
            eval_env=(outcome.evaluation or {}).get("eval_env"),
        )
        return outcome

    def _draw(self) -> None:
        config, outcome, exploration = self._config, self._outcome, self._state.exploration
        baseline = outcome.evaluation and outcome.evaluation["random_score"]
        random_score = (
            baseline["mean"] if baseline and not config.eval.env else None
        )  # the curve is of training
        outcome.curves = plot_curves(self._run, outcome.step, config.score.metric, random_score)
        if exploration and (position := config.env.spec.position) and (thirds := exploration.thirds()):
            outcome.visits = plot_visits(self._run, position, thirds)

    def _assess(self) -> None:
        outcome = self._outcome
        try:
            outcome.evaluation, outcome.videos = self._evaluator.at_the_end(outcome.step)
        except (EnvError, NumericError) as error:
            kept = "Training is done and saved. `rlrun resume` makes the evaluation again."
            raise type(error)(f"In the last evaluation: {error}\n{kept}") from error

    def _train(self, envs: SimulatorBatch | VectorBatch) -> None:
        # Imported only now, so that the simulators start while torch loads.
        from rlrun.training.state import TrainingState

        config = self._config
        self._device = set_up_torch(config)
        checkpoint = checkpoint_to_resume(config, self._run, self._context.trust)
        # A signal gives up a world model's round: the one before it has a checkpoint.
        phases = StoppableProgress(self._progress, self._signals)
        self._state: TrainingState = TrainingState(config, envs, self._device, checkpoint is not None, phases)
        self._stack.callback(self._state.close)
        own = is_own(self._run.read_config())
        step, traits = checkpoint.step if checkpoint else 0, config.env.spec.traits
        self._run.prepare_to_train(to_tree(config), step, self._device, goes_on=step < config.final_step)
        self._run.update_record(traits=traits.as_data())
        if config.minutes or (
            checkpoint
            and step < config.final_step
            and not (traits.repeats and rounds_alike(checkpoint, config))
        ):
            self._run.update_record(exact=False)
        self._has_begun = True
        remember(self._run.read_config(), own)
        write_hyperparameters(self._run, settings_of(to_tree(config)))
        self._note_the_code(checkpoint)
        self._logs = self._stack.enter_context(
            TrainingLogs(self._run, checkpoint.log_sizes if checkpoint else {})
        )
        self._evaluator = CheckpointEvaluator(
            self._scored, self._run, self._state, self._code, self._context, self._log_evaluation
        )
        try:
            if checkpoint:
                self._go_on_from(checkpoint)
            self._loop(envs)
        except FolderLost:
            raise
        except (EnvError, NumericError, StorageError, ReplicaLost) as error:
            raise type(error)(
                f"At step {self._state.steps_played:,}: {error}\n{self._what_is_kept()}"
            ) from error

    def _note_the_code(self, checkpoint: Checkpoint | None) -> None:
        self._code = code_of(self._config, self._scored)
        if checkpoint and (changes := changes_since(checkpoint.code, self._code)):
            logger.warning(changes)
            if checkpoint.step < self._config.final_step:
                earlier = self._run.read_record().get("code_changes", [])
                entry = {"step": checkpoint.step, "changes": changes}
                self._run.update_record(exact=False, code_changes=earlier + [entry] * (entry not in earlier))
        if not checkpoint or checkpoint.step < self._config.final_step:
            self._run.update_record(code=self._code)

    def _go_on_from(self, checkpoint: Checkpoint) -> None:
        self._earlier_seconds = self._logged_seconds = checkpoint.seconds
        self._outcome.step = checkpoint.step
        self._evaluator.take_up(Traits.from_data(checkpoint.traits))
        if evaluation := self._run.evaluations.unlogged_at(checkpoint.step):
            self._logs.write_evaluation(evaluation)
        self._recent.values.extend(checkpoint.state["recent_scores"])
        if not self._is_finished():
            self._run.replay.load(checkpoint.replay, rings_of_all(self._state))
            together(self._state.load_state_dict, checkpoint.state)
        else:
            self._state.load_results(checkpoint.state)

    def _loop(self, envs: SimulatorBatch | VectorBatch) -> None:
        config, outcome, in_rounds = self._config, self._outcome, self._config.runner.IN_ROUNDS
        is_first = True
        while not self._is_finished():
            # At the top of the loop, so that a resume makes up for what a stop cut short.
            with REDUCER.alone():
                has_evaluated = self._evaluator.on_the_way(outcome.step, envs.making_room)
            if (has_evaluated or is_first) and not in_rounds:
                self._begin_progress()
            metrics, episodes = together(self._state.advance, self._time_used())
            outcome.step, is_first = self._state.step, False
            asked_to_stop = self._log(metrics, episodes)
            if config.minutes:
                self._progress.advance(int(self._logged_seconds), f"{outcome.step:,} steps  {self._recent}")
            elif not in_rounds:
                self._progress.advance(outcome.step, str(self._recent))

            finished = self._is_finished()
            stopping = self._signals.number is not None or (
                not finished and (asked_to_stop or self._out_of_time())
            )
            intervals = config.checkpoint_every, config.eval.every, config.record.every
            if (
                finished
                or stopping
                or in_rounds
                or any(config.is_due(outcome.step, each) for each in intervals)
            ):
                self._save()
            if stopping:
                outcome.status = "stopped"
                return
        if self._recent.reach_the_target:
            logger.info(f"The last {config.score.window} episodes reach score.target, with {self._recent}.")
            if is_first and outcome.step < config.final_step:
                logger.warning("The run is at its target. To train on, resume with score.target=null.")

    def _begin_progress(self) -> None:
        if minutes := self._config.minutes:
            self._progress.begin("Seconds of training", math.ceil(60 * minutes), int(self._logged_seconds))
        else:
            self._progress.begin("Training", self._config.final_step, self._outcome.step)

    def _time_used(self) -> float:
        return self._logged_seconds / (60 * self._config.minutes) if self._config.minutes else 0.0

    def _is_finished(self) -> bool:
        has_its_steps = self._outcome.step >= self._config.final_step
        return has_its_steps or self._time_used() >= 1 or self._recent.reach_the_target

    def _log(self, metrics: Metrics, episodes: list[tuple[int, Episode]]) -> bool:
        """Returns whether a callback asks to stop."""
        step = self._outcome.step
        self._logged_seconds = seconds = self._seconds()
        with REDUCER.alone():  # a callback may call rlrun itself
            metrics, asked_to_stop = run_callbacks(self._context.callbacks, step, seconds, metrics)
        self._logs.write(step, seconds, metrics, episodes)
        self._mirror.log(step, metrics)
        for _, episode in episodes:
            self._recent.add(episode)
        return asked_to_stop

    def _log_evaluation(self, evaluation: Evaluation) -> None:
        self._logs.write_evaluation(evaluation)
        self._mirror.log(evaluation["step"], scalars_of(evaluation, by_training=True))

    def _seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._context.started_at

    def _out_of_time(self) -> bool:
        limit = self._config.max_minutes
        return limit is not None and time.monotonic() - self._context.started_at >= 60 * limit

    def _save(self) -> None:
        config, run, step = self._config, self._run, self._outcome.step
        traits, exact = together(self._state.traits_now)
        self._evaluator.take_up(traits)
        run.checkpoints.save(
            Checkpoint(
                step=step,
                seconds=self._seconds(),
                config=StoredConfig(
                    to_tree(config) | {"run_dir": None}, run.path, run.read_record()["created"]
                ),
                code=self._code,
                spaces=spaces_of(config.played_env.spec),
                traits=traits.as_data(),
                log_sizes=self._logs.sync(),
                replay=run.replay.save(step, rings_of_all(self._state)),
                state=together(self._state.state_dict) | {"recent_scores": list(self._recent.values)},
            )
        )
        facts = {"step": step, "traits": replace(traits, statistics={}).as_data()}
        run.update_record(**facts, **({} if exact else {"exact": False}))
        sync_folders(run.replay.folder, run.checkpoints.folder, run.path)
        run.checkpoints.prune(config.checkpoint_keep, run.evaluations.best_step())
        run.replay.prune(config.checkpoint_keep)

    def _what_is_kept(self) -> str:
        steps = self._run.checkpoints.steps()
        return (
            f"The last good checkpoint is {self._run.checkpoints.path(steps[-1])}."
            if steps
            else "No checkpoint had been saved yet."
        )
