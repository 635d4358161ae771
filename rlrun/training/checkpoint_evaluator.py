"""Evaluates and records a run's checkpoints as training goes. Work that is already on disk is not redone."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.config.provenance import Code, changes_since, code_of
from rlrun.config.schema import Config
from rlrun.context import Context
from rlrun.core.errors import in_one_line
from rlrun.core.traits import Traits
from rlrun.envs.state.trial import as_the_policy_knows_it
from rlrun.evaluation.games import evaluation_envs
from rlrun.evaluation.grid import Evaluation, evaluate
from rlrun.evaluation.planning import model_for
from rlrun.evaluation.recording import check_can_record, record, recording_env, shows_imagination
from rlrun.runners.world.config import WORLD_MODEL
from rlrun.runs.claims import FolderLost
from rlrun.runs.files import remove
from rlrun.runs.folder import RunFolder
from rlrun.stats.wording import number as in_words
from rlrun.system.stopping import StoppableProgress
from rlrun.video.encoder import FrameSink, open_video, with_kind

if TYPE_CHECKING:
    from rlrun.training.state import TrainingState

logger = logging.getLogger(__name__)


class CheckpointEvaluator:
    def __init__(
        self,
        config: Config,
        run: RunFolder,
        state: TrainingState,
        code: Code,
        context: Context,
        log: Callable[[Evaluation], None],
    ) -> None:
        """`config` has `eval.env` applied. `log` hears each new evaluation."""
        self._config, self._run, self._state, self._code, self._log = config, run, state, code, log
        self._signals = context.signals
        self._progress = StoppableProgress(context.progress, context.signals)
        self._can_record = bool(config.record.episodes)

    def take_up(self, traits: Traits) -> None:
        """The env's, as the newest checkpoint has them."""
        if self._config.eval.env:
            traits = as_the_policy_knows_it(self._config.env.spec.traits, traits)
        self._config = self._config.with_traits(traits)

    def on_the_way(self, step: int, making_room: Callable[[], AbstractContextManager[None]]) -> bool:
        """Do what is due at `step`, and say whether anything was."""
        config = self._config
        after_each_round = config.runner.IN_ROUNDS and config.eval.every is None and step > 0
        if evaluating := bool(config.eval.episodes) and (
            after_each_round or config.is_due(step, config.eval.every)
        ):
            if after_each_round:
                config = replace(config, eval=replace(config.eval, **config.scored_setting))
            with making_room():
                score = self._evaluate(config, step, final=False)["score"]
            if score:
                logger.info(f"Step {step:,}: {config.score.label} {in_words(score['mean'])} in evaluation.")
        if recording := config.is_due(step, config.record.every):
            with making_room():
                self._record(step)
        return evaluating or recording

    def at_the_end(self, step: int) -> tuple[Evaluation | None, list[Path]]:
        evaluation = self._evaluate(self._config, step, final=True) if self._config.eval.episodes else None
        return evaluation, self._record(step)

    def _evaluate(self, config: Config, step: int, final: bool) -> Evaluation:
        if evaluation := self._run.evaluations.of_training(step):
            return evaluation
        policy, world_model = self._state.policy, self._state.models.get(WORLD_MODEL)
        with evaluation_envs(config) as batches, model_for(config, world_model) as model:
            evaluation = evaluate(
                config, batches, model, policy, step, [], self._progress, need_score=True, with_random=final
            )
        # New workers have imported the env's files anew.
        if changes := changes_since(self._code, code_of(config)):
            logger.warning(changes)
            evaluation["notes"].append(changes)
        self._run.evaluations.save_of_training(evaluation)
        self._log(evaluation)
        return evaluation

    def _record(self, step: int) -> list[Path]:
        """A video that cannot be made costs one line, and is not tried again."""
        if not self._can_record:
            return []
        options = self._config.record
        paths = [self._run.training_video(step, number, options.format) for number in range(options.episodes)]
        try:
            check_can_record(self._config)
            if missing := [number for number, path in enumerate(paths) if not path.exists()]:
                in_order = self._config.env.spec.traits.remembers  # each needs those before it
                self._record_episodes(list(range(len(paths))) if in_order else missing, paths)
        except FolderLost:
            raise
        except Exception as error:
            self._signals.check()  # a signal to the whole job also ends ffmpeg
            self._can_record = False
            logger.warning(f"No video: {in_one_line(str(error) or repr(error))}")
        return paths if self._can_record else []

    def _record_episodes(self, numbers: list[int], paths: list[Path]) -> None:
        config, state = self._config, self._state

        def open_sink(number: int, kind: str) -> AbstractContextManager[FrameSink]:
            remove(path := with_kind(paths[number], kind))  # a stop may have fallen between two videos
            return open_video([path], config.env.spec.steps_per_second)

        with (
            model_for(config, state.models.get(WORLD_MODEL), shows_imagination(config)) as model,
            recording_env(config) as env,
        ):
            record(config, env, model, state.policy, state.wrapper, numbers, open_sink, self._progress)
