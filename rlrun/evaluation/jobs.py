"""Evaluating and recording on request."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.config.checks import check_memory, warn_about_env
from rlrun.config.devices import check_device
from rlrun.config.layers.overrides import Overrides
from rlrun.config.schema import Config
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.core.protocols import PlayedEnvs
from rlrun.evaluation.agent_source import AgentSource, sources_named
from rlrun.evaluation.games import evaluation_envs
from rlrun.evaluation.grid import Evaluation, evaluate
from rlrun.evaluation.planning import foresight_note
from rlrun.evaluation.recording import check_recordable, record, recording_env, shows_imagination
from rlrun.runs.finding import runs_with_checkpoints
from rlrun.runs.folder import RunFolder
from rlrun.runs.sweep_folder import SweepFolder
from rlrun.video.encoder import FrameSink, open_video, with_kind
from rlrun.video.window import Window, WindowClosed, check_display

logger = logging.getLogger(__name__)


def evaluate_runs(overrides: Overrides, context: Context, config_dir: Path | None) -> list[Evaluation]:
    path = overrides.run
    runs = runs_with_checkpoints(SweepFolder.open(path)) if path and SweepFolder.is_at(path) else [path]
    sources = (sources_named(replace(overrides, run=run), context.trust, config_dir) for run in runs)
    return [
        evaluation for each in sources for evaluation in _evaluate_sources(each, overrides.typed, context)
    ]


def _evaluate_sources(
    sources: Iterator[AgentSource], overrides: list[str], context: Context
) -> list[Evaluation]:
    evaluations: list[Evaluation] = []
    need_score = any(word.lstrip("+").startswith("score.") for word in overrides)
    with contextlib.ExitStack() as stack:
        for source in map(AgentSource.in_its_eval_env, sources):
            config = source.config
            if not evaluations:  # all sources share their settings and folder
                if not config.eval.episodes:
                    raise UsageError("eval.episodes=0 leaves nothing to evaluate. Give 1 or more.")
                _ready_to_play(config)
            changes = source.warn_of_changed_code()
            with source.planners_model() as model, _evaluation_envs(source) as batches:
                if not evaluations:
                    folder = stack.enter_context(source.results_folder(context, "eval"))
                evaluation = evaluate(
                    config,
                    batches,
                    model,
                    source.policy,
                    source.step,
                    overrides,
                    context.progress,
                    need_score=need_score,
                )
            evaluation["notes"] += changes + source.notes
            file = folder.evaluations.save(evaluation)
            evaluations.append({"run": str((source.run or folder).path), "file": str(file), **evaluation})
    return evaluations


def record_run(
    overrides: Overrides, context: Context, config_dir: Path | None, watch: bool = False
) -> list[dict[str, Any]]:
    sources = sources_named(overrides, context.trust, config_dir)
    videos: list[dict[str, Any]] = []
    with contextlib.suppress(WindowClosed), contextlib.ExitStack() as stack:
        for source in map(AgentSource.in_its_eval_env, sources):
            config = source.config
            if not videos:  # all sources share their settings and folder
                _ready_to_record(config, watch)
            source.warn_of_changed_code()
            with (
                source.planners_model(shows_imagination(config)) as model,
                _recording_env(source) as envs,
            ):
                if not videos:
                    if model and model.foresight:
                        logger.info(foresight_note(config))
                    folder = None if watch else stack.enter_context(source.results_folder(context, "record"))
                record_to = functools.partial(
                    record, config, envs, model, source.policy, source.wrapper, range(config.record.episodes)
                )
                if folder:
                    videos += record_to(
                        functools.partial(_open_numbered_video, folder, source.step, config),
                        context.progress,
                    )
                else:
                    with Window(f"rlrun: {envs.label}", config.env.spec.steps_per_second) as window:
                        videos += record_to(lambda *_: window.showing(), context.progress)
    return videos


def _evaluation_envs(source: AgentSource) -> AbstractContextManager[list[PlayedEnvs]]:
    config = source.config
    if not config.env.simulated:
        return evaluation_envs(config)
    count = min(config.eval_envs, config.eval.episodes)
    return contextlib.nullcontext([source.simulated_envs(count, config.eval.max_steps)])


def _recording_env(source: AgentSource) -> AbstractContextManager[PlayedEnvs]:
    config = source.config
    if not config.env.simulated:
        return recording_env(config)
    return contextlib.nullcontext(source.simulated_envs(1, config.record.max_steps))


def _open_numbered_video(
    folder: RunFolder, step: int | None, config: Config, _number: int, kind: str
) -> AbstractContextManager[FrameSink]:
    kind = kind or "simulated" * config.env.simulated
    names = [with_kind(name, kind) for name in folder.video_names(step, config.record.format)]
    return open_video(names, config.env.spec.steps_per_second)


def _ready_to_record(config: Config, watch: bool) -> None:
    check_recordable(config)
    _ready_to_play(config)
    if watch and config.record.imagined:
        raise UsageError(
            "record.imagined=true writes a second video, and --watch has one window. Give one of them."
        )
    if watch:
        check_display()


def _ready_to_play(config: Config) -> None:
    check_memory(config, training=False)
    check_device(config.device)
    warn_about_env(config)
