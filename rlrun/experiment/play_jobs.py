"""Evaluating and recording on request: who plays, and where the results go."""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.agents.config import PlanningConfig
from rlrun.core.errors import UsageError
from rlrun.experiment.checks import check_memory, completed, warn_about_env
from rlrun.experiment.context import Context
from rlrun.experiment.evaluation import Evaluation, evaluate, evaluation_envs
from rlrun.experiment.parts import target_of
from rlrun.experiment.planning import foresight_note, model_for
from rlrun.experiment.recording import check_recordable, record, shows_imagination
from rlrun.experiment.schema import Config
from rlrun.experiment.stored import (
    build_policy,
    config_for_playing,
)
from rlrun.experiment.torch_setup import check_device, set_up_torch
from rlrun.experiment.trees import Changes, to_tree
from rlrun.runs.checkpoints import Checkpoint
from rlrun.runs.finding import open_checkpoints, run_holding
from rlrun.runs.folder import RunFolder
from rlrun.runs.video import FrameSink, open_film, with_kind
from rlrun.runs.window import Window, WindowClosed, check_display

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Subject:
    """Who is evaluated or recorded: a checkpoint, or an agent that needs no run."""

    config: Config
    checkpoint: Checkpoint | None = None
    run: RunFolder | None = None


def subjects_in(path: Path, which: str, changes: Changes, trust: bool) -> Iterator[Subject]:
    for checkpoint in open_checkpoints(path, which):
        config = config_for_playing(checkpoint, path, changes, trust)
        _refuse_training_keys(config, changes.values)
        yield Subject(config, checkpoint, run_holding(path))


def subject_without_run(config: Config, typed_keys: Container[str]) -> Subject:
    _refuse_training_keys(config, typed_keys)
    if isinstance(config.agent, PlanningConfig) and "agent.base" not in typed_keys:
        config = replace(config, agent=replace(config.agent, base="random"))
    if config.agent.uses_policy:
        raise UsageError(
            f"agent={target_of('agent', config.agent)} needs a trained run, and env=... "
            "without a RUN uses none.\n"
            "Name a run folder, or use agent=random, agent=planner or agent=mcts on their defaults."
        )
    return Subject(completed(config))


def _refuse_training_keys(config: Config, typed_keys: Container[str]) -> None:
    for name, instead in config.env.TRAINING_ONLY.items():
        if f"env.{name}" in typed_keys:
            raise UsageError(f"env.{name} applies only to training. Here, set {instead}.")


def evaluate_subjects(
    subjects: Iterator[Subject], overrides: list[str], context: Context
) -> list[Evaluation]:
    evaluations: list[Evaluation] = []
    need_score = any(word.lstrip("+").startswith("score.") for word in overrides)
    with contextlib.ExitStack() as stack:
        for subject in subjects:
            config, checkpoint = subject.config, subject.checkpoint
            if not evaluations:  # all subjects share their settings, envs and folder
                if not config.eval.episodes:
                    raise UsageError("eval.episodes=0 leaves nothing to evaluate. Give 1 or more.")
                _ready_to_play(config)
                model = stack.enter_context(model_for(config))
                folder = _results_folder(subject, context, "eval")
                envs = stack.enter_context(evaluation_envs(config))
            step = checkpoint.step if checkpoint else None
            evaluation = evaluate(
                config,
                envs,
                model,
                _policy_of(subject),
                step,
                overrides,
                context.progress,
                need_score=need_score,
            )
            file = folder.evaluations.save(evaluation, by_training=False)
            evaluations.append({"run": str((subject.run or folder).path), "file": str(file), **evaluation})
    return evaluations


def record_subjects(subjects: Iterator[Subject], watch: bool, context: Context) -> list[dict[str, Any]]:
    videos: list[dict[str, Any]] = []
    with contextlib.ExitStack() as stack, contextlib.suppress(WindowClosed):
        for subject in subjects:
            config, step = subject.config, subject.checkpoint.step if subject.checkpoint else None
            fps = config.env.spec.steps_per_second
            if not videos:  # all subjects share their settings, model and folder
                _ready_to_record(config, watch)
                model = stack.enter_context(model_for(config, pictures=shows_imagination(config)))
                if model and model.foresight:
                    logger.info(foresight_note(config))
                folder = None if watch else _results_folder(subject, context, "record")
            film = functools.partial(
                record, config, model, _policy_of(subject), range(config.record.episodes)
            )
            if folder:
                videos += film(functools.partial(_open_numbered_film, folder, step, config), context.progress)
            else:
                with Window(f"rlrun: {config.env.label}", fps) as window:
                    videos += film(lambda *_: window.showing(), context.progress)
    return videos


def _open_numbered_film(
    folder: RunFolder, step: int | None, config: Config, _number: int, kind: str
) -> AbstractContextManager[FrameSink]:
    names = [with_kind(name, kind) for name in folder.video_names(step, config.record.format)]
    return open_film(names, config.env.spec.steps_per_second)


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


def _policy_of(subject: Subject) -> Policy | None:
    config = subject.config
    if not config.agent.uses_policy:
        return None
    return build_policy(config, set_up_torch(config.device, config.threads or 1), subject.checkpoint)


def _results_folder(subject: Subject, context: Context, kind: str) -> RunFolder:
    """The subject's run, unless there is none or `run_dir` names another place."""
    config = subject.config
    if config.run_dir and RunFolder(config.run_dir).has_begun():
        folder = RunFolder.open(config.run_dir)
    elif subject.run and not config.run_dir:
        folder = subject.run
    else:
        name = config.name or f"{config.env.label}-{target_of('agent', config.agent)}-{kind}"
        with RunFolder.created(config.run_dir, name, to_tree(config), context.command, kind) as folder:
            folder.update_record(status="finished")
    folder.check_writable()
    return folder
