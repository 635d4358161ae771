"""The one loop: collect, update, report, checkpoint. It does not know which algorithm it runs."""

from __future__ import annotations

import contextlib
import logging
import time
from collections import deque
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from rlrun.core.errors import (
    EnvError,
    NumericError,
    Stopped,
    StorageError,
    UsageError,
    in_one_line,
)
from rlrun.core.protocols import Progress
from rlrun.core.records import Episode
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.interface import InterfaceError
from rlrun.experiment.context import Context
from rlrun.experiment.evaluation import Evaluation, evaluate, evaluation_envs
from rlrun.experiment.planning import model_for
from rlrun.experiment.provenance import changes_since, code_of
from rlrun.experiment.recording import check_can_record, record, recording_env, shows_imagination
from rlrun.experiment.resuming import checkpoint_to_resume
from rlrun.experiment.schema import Config
from rlrun.experiment.settings import settings_of
from rlrun.experiment.stopping import StoppableProgress
from rlrun.experiment.stored import spaces_of
from rlrun.experiment.torch_setup import set_up_torch
from rlrun.experiment.trees import to_tree
from rlrun.experiment.trust import remember
from rlrun.runs.checkpoints import Checkpoint
from rlrun.runs.claims import FolderLost
from rlrun.runs.curves import plot_curves
from rlrun.runs.evaluations import scalars_of
from rlrun.runs.files import remove
from rlrun.runs.folder import RunFolder
from rlrun.runs.logs import TrainingLogs, write_hyperparameters
from rlrun.runs.stored_config import StoredConfig
from rlrun.runs.video import FrameSink, open_film, with_kind
from rlrun.runs.wandb_mirror import WandbMirror

if TYPE_CHECKING:
    from rlrun.experiment.learning import Learning

logger = logging.getLogger(__name__)

_RECENT_EPISODES = 24


@dataclass
class Outcome:
    run: Path
    status: str = "running"
    step: int = 0
    evaluation: Evaluation | None = None
    videos: list[Path] = field(default_factory=list)
    curves: Path | None = None

    @property
    def score(self) -> float | None:
        return self.evaluation["score"]["mean"] if self.evaluation and self.evaluation["score"] else None


class Training:
    """Takes a locked run folder from its newest good checkpoint, or from the start, to its end or a stop."""

    def __init__(self, config: Config, run: RunFolder, context: Context) -> None:
        self._config = config
        self._run = run
        self._progress = context.progress
        self._signals = context.signals
        self._started_at = context.started_at
        self._trust = context.trust
        self._earlier_seconds = 0.0
        self._outcome = Outcome(run.path)
        self._recent_scores: deque[float] = deque(maxlen=_RECENT_EPISODES)
        self._warned_of_score = self._no_video = False

    def run(self) -> Outcome:
        config, outcome = self._config, self._outcome
        self._signals.defer()
        try:
            with (
                WandbMirror(self._run, to_tree(config)) as self._mirror,
                contextlib.ExitStack() as self._stack,
            ):
                with SimulatorBatch(
                    config.played_env, config.num_envs, workers=config.workers, timeout=config.env_timeout
                ) as envs:
                    self._train(envs)
                if outcome.status == "running":
                    self._assess(final=True)
                    outcome.status = "finished"
        except Stopped:
            outcome.status = "stopped"
        except Exception as error:
            if isinstance(error, UsageError) and not isinstance(error, InterfaceError):
                raise
            with contextlib.suppress(StorageError):
                self._run.update_record(status="failed", error=str(error) or type(error).__name__)
            raise
        if outcome.status == "finished":
            baseline = outcome.evaluation and outcome.evaluation["random_score"]
            outcome.curves = plot_curves(
                self._run, outcome.step, config.score.metric, baseline["mean"] if baseline else None
            )
        self._run.update_record(status=outcome.status, step=outcome.step, score=outcome.score)
        return outcome

    def _train(self, envs: SimulatorBatch) -> None:
        # Imported only now, so that the simulators start while torch loads.
        from rlrun.experiment.learning import Learning

        config = self._config
        self._device = set_up_torch(config.device, config.threads or 1)
        checkpoint = checkpoint_to_resume(config, self._run, self._trust)
        # A signal gives up a world model's round: the one before it has a checkpoint.
        phases = StoppableProgress(self._progress, self._signals)
        self._learning: Learning = Learning(config, envs, self._device, checkpoint is not None, phases)
        self._run.begin_sitting(to_tree(config), checkpoint.step if checkpoint else 0, self._device)
        remember(self._run.read_config(), own=False)
        write_hyperparameters(self._run, settings_of(to_tree(config)))
        self._note_the_code(checkpoint)
        self._logs = self._stack.enter_context(
            TrainingLogs(self._run, checkpoint.log_sizes if checkpoint else {})
        )
        try:
            if checkpoint:
                self._go_on_from(checkpoint)
            self._loop(envs)
        except FolderLost:
            raise
        except (EnvError, NumericError, StorageError) as error:
            raise type(error)(f"At step {self._learning.step:,}: {error}\n{self._what_is_kept()}") from error

    def _note_the_code(self, checkpoint: Checkpoint | None) -> None:
        self._code = code_of(self._config)
        if checkpoint and (changes := changes_since(checkpoint.code, self._code)):
            logger.warning(changes)
            if checkpoint.step < self._config.final_step:
                earlier = self._run.read_record().get("code_changes", [])
                entry = {"step": checkpoint.step, "changes": changes}
                self._run.update_record(code_changes=earlier + [entry] * (entry not in earlier))
        if not checkpoint or checkpoint.step < self._config.final_step:
            self._run.update_record(code=self._code)

    def _go_on_from(self, checkpoint: Checkpoint) -> None:
        self._earlier_seconds, self._outcome.step = checkpoint.seconds, checkpoint.step
        if evaluation := self._run.evaluations.unlogged_at(checkpoint.step):
            self._logs.write_evaluation(evaluation)
        if checkpoint.step < self._config.final_step:
            self._run.replay.load(checkpoint.replay, self._learning.rings)
            self._learning.load_state_dict(checkpoint.state)
        else:
            self._learning.load_networks(checkpoint.state)

    def _loop(self, envs: SimulatorBatch) -> None:
        config, outcome = self._config, self._outcome
        showing = False
        while outcome.step < config.final_step:
            # At the top of the loop, so that a resume makes up for what a stop cut short.
            if (self._assess(final=False) or not showing) and not config.world:
                self._progress.begin("Training", config.final_step, outcome.step)
                showing = True
            metrics, episodes = self._learning.advance()
            outcome.step = self._learning.step
            self._logs.write(outcome.step, self._seconds(), metrics, episodes)
            self._mirror.log(outcome.step, metrics)
            for _, episode in episodes:
                self._note_score(episode)
            if showing:  # a world model's round shows its own phases
                scores = self._recent_scores
                self._progress.advance(
                    outcome.step, f"{config.score.label} {fmean(scores):,.1f}" if scores else ""
                )

            finished = outcome.step >= config.final_step
            stopping = self._signals.number is not None or (self._out_of_time() and not finished)
            intervals = config.checkpoint_every, config.eval.every, config.record.every
            if finished or stopping or config.world or any(map(self._is_due, intervals)):
                self._save(envs.exact)
            if stopping:
                outcome.status = "stopped"
                return

    def _note_score(self, episode: Episode) -> None:
        if (score := self._config.score.of_episode(episode.total_return, episode.info)) is not None:
            self._recent_scores.append(score)
        elif not self._warned_of_score:
            logger.warning(self._config.score.missing_from(episode.info))
            self._warned_of_score = True

    def _seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started_at

    def _out_of_time(self) -> bool:
        limit = self._config.max_minutes
        return limit is not None and time.monotonic() - self._started_at >= 60 * limit

    def _is_due(self, every: int | None) -> bool:
        """Whether the steps of the last log row crossed a multiple of `every`."""
        step, per_log = self._outcome.step, self._config.steps_per_log
        return bool(every and step and step // every > (step - 1) // per_log * per_log // every)

    def _save(self, exact: bool) -> None:
        config, run, step = self._config, self._run, self._outcome.step
        run.checkpoints.save(
            Checkpoint(
                step=step,
                seconds=self._seconds(),
                config=StoredConfig(
                    to_tree(config) | {"run_dir": None}, run.path, run.read_record()["created"]
                ),
                code=self._code,
                spaces=spaces_of(config.played_env.spec),
                log_sizes=self._logs.sync(),
                replay=run.replay.save(step, self._learning.rings),
                state=self._learning.state_dict(),
            )
        )
        run.update_record(step=step, **({} if exact else {"exact": False}))
        run.checkpoints.prune(config.checkpoint_keep, run.evaluations.best_step())
        run.replay.prune(config.checkpoint_keep)

    def _what_is_kept(self) -> str:
        steps = self._run.checkpoints.steps()
        return (
            f"The last good checkpoint is {self._run.checkpoints.path(steps[-1])}."
            if steps
            else "No checkpoint had been saved yet."
        )

    def _assess(self, final: bool) -> bool:
        """Evaluate and film the checkpoint just saved, if that is due. Work already on disk is not redone."""
        config, run, outcome = self._config, self._run, self._outcome
        step, policy = outcome.step, self._learning.policy
        progress = StoppableProgress(self._progress, self._signals)
        evaluating = bool(config.eval.episodes) and (final or self._is_due(config.eval.every))
        recording = bool(config.record.episodes) and (final or self._is_due(config.record.every))
        if config.world and config.eval.episodes and config.eval.every is None and step and not final:
            # After each round, in the score's cell alone.
            cell = replace(config.eval, temps=[config.score.temp or 0.0], noops=[config.score.noops or 0])
            config, evaluating = replace(config, eval=cell), True
        if evaluating:
            evaluation = run.evaluations.of_training(step)
            if evaluation is None:
                with evaluation_envs(config) as envs, model_for(config, self._learning.world_model) as model:
                    evaluation = evaluate(
                        config, envs, model, policy, step, [], progress, need_score=True, with_random=final
                    )
                # New workers import the env's files anew.
                if changes := changes_since(self._code, code_of(config)):
                    logger.warning(changes)
                    evaluation["notes"].append(changes)
                run.evaluations.save_of_training(evaluation)
                self._logs.write_evaluation(evaluation)
                self._mirror.log(step, scalars_of(evaluation, by_training=True))
            if final:
                outcome.evaluation = evaluation
            elif evaluation["score"]:
                logger.info(
                    f"Step {step:,}: {config.score.label} {evaluation['score']['mean']:,.2f} in evaluation."
                )
        if recording and not self._no_video:
            self._record(progress)
        return evaluating or recording

    def _record(self, progress: Progress) -> None:
        """A video that cannot be made costs one line, and is not tried again."""
        config, step = self._config, self._outcome.step
        paths = [
            self._run.training_video(step, number, config.record.format)
            for number in range(config.record.episodes)
        ]
        try:
            check_can_record(config)
            if missing := [number for number, path in enumerate(paths) if not path.exists()]:
                self._film(missing, progress)
            self._outcome.videos = paths
        except FolderLost:
            raise
        except Exception as error:
            self._signals.check()  # a signal to the whole job also ends ffmpeg
            self._no_video, self._outcome.videos = True, []
            logger.warning(f"No video: {in_one_line(str(error) or repr(error))}")

    def _film(self, numbers: list[int], progress: Progress) -> None:
        config = self._config

        def open_sink(number: int, kind: str) -> AbstractContextManager[FrameSink]:
            path = with_kind(self._run.training_video(self._outcome.step, number, config.record.format), kind)
            remove(path)  # a stop may have fallen between a second video and the main one
            return open_film([path], config.env.spec.steps_per_second)

        with (
            model_for(config, self._learning.world_model, shows_imagination(config)) as model,
            recording_env(config) as env,
        ):
            record(config, env, model, self._learning.policy, numbers, open_sink, progress)
