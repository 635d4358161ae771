"""The bodies of the commands. They are imported only when one runs, which keeps --help quick."""

import functools
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from rlrun.cli import summaries
from rlrun.cli.answering import Answer
from rlrun.cli.catalog import Catalog
from rlrun.cli.composing import compose_changes, compose_config
from rlrun.cli.overrides import Overrides, home_expanded
from rlrun.core.errors import UsageError
from rlrun.core.values import read_value
from rlrun.core.yaml_files import to_yaml
from rlrun.experiment import play_jobs, train_jobs
from rlrun.experiment.checks import completed
from rlrun.experiment.context import Context
from rlrun.experiment.schema import Config
from rlrun.experiment.subjects import Subject, subject_without_run, subjects_in
from rlrun.experiment.training import Outcome
from rlrun.experiment.trees import Tree, to_tree
from rlrun.experiment.trust import would_ask
from rlrun.runs.files import short_path
from rlrun.runs.finding import newest_run
from rlrun.runs.folder import RunFolder
from rlrun.runs.sweep_folder import SweepFolder

logger = logging.getLogger(__name__)


def train(
    overrides: Overrides,
    context: Context,
    config_dir: Path | None,
    saved: Path | None,
    resume: bool,
    overwrite: bool,
    only_print: bool,
    multirun: bool,
) -> Answer:
    config_dir, saved = config_dir and home_expanded(config_dir), saved and home_expanded(saved)
    if multirun and overwrite:
        raise UsageError("--overwrite replaces one run, and no sweep. Give the sweep another run_dir.")
    if multirun:
        from rlrun.cli.sweeping import commands

        return commands.start(overrides, context, config_dir, saved, resume, only_print)
    _refuse_sweep_options(overrides)
    compose = functools.partial(compose_config, overrides, Catalog(config_dir), saved, context.trust)
    config = compose()
    if resume and (reading := _reading_of_the_stored_run(config)):
        config = compose(env_defaults=reading)
    if only_print:
        tree = to_tree(completed(config))
        return Answer(tree, lambda console: console.print(to_yaml(tree), end=""))
    return _training_answer(train_jobs.train(config, context, resume, overwrite), context)


def resume(overrides: Overrides, context: Context) -> Answer:
    path = overrides.run or _newest(or_its_sweep=True)
    if SweepFolder.is_at(path):
        from rlrun.cli.sweeping import commands

        return commands.resume(path, overrides, context)
    _refuse_sweep_options(overrides)
    return _training_answer(train_jobs.resume(path, compose_changes(overrides, Catalog()), context), context)


def evaluate(overrides: Overrides, context: Context, config_dir: Path | None) -> Answer:
    evaluations = []
    for run in _runs_to_evaluate(overrides.run):
        subjects = _subjects(replace(overrides, run=run), context, config_dir)
        evaluations += play_jobs.evaluate_subjects(subjects, overrides.typed, context)

    def show(console: Console) -> None:
        for evaluation in evaluations:
            summaries.show_evaluation(console, evaluation)

    return Answer({"evaluations": evaluations}, show)


def record(overrides: Overrides, context: Context, config_dir: Path | None, watch: bool) -> Answer:
    videos = play_jobs.record_subjects(_subjects(overrides, context, config_dir), watch, context)
    return Answer({"videos": videos}, lambda console: summaries.show_videos(console, videos))


def evaluate_model(overrides: Overrides, context: Context) -> Answer:
    if overrides.choices.keys() & {"env", "experiment"}:
        raise UsageError(
            "eval-model scores a run's model on that run's own episodes. Name the run, not an env."
        )
    if overrides.values.get("checkpoint", "").lower() == "all":
        raise UsageError("eval-model takes one checkpoint: last, best or a step.")
    (subject,) = _subjects(overrides, context, None)
    from rlrun.experiment import model_evaluation

    result = model_evaluation.evaluate_model(subject, overrides.typed, context)
    return Answer(result, lambda console: summaries.show_model_evaluation(console, result))


def _reading_of_the_stored_run(config: Config) -> Tree:
    """An earlier version read some envs in another way. The same command goes on with that."""
    if not (config.run_dir and (run := RunFolder(config.run_dir)).has_begun()):
        return {}
    reading = run.read_config().reading
    return {key: value for key, value in reading.items() if value != getattr(config.env, key, value)}


def _refuse_sweep_options(overrides: Overrides) -> None:
    if overrides.for_the_sweep:
        raise UsageError(f"{overrides.for_the_sweep[0]} is for `rlrun train -m`, and for resuming a sweep.")


def _newest(or_its_sweep: bool = False) -> Path:
    run = newest_run()
    if or_its_sweep and SweepFolder.is_at(run.path.parent):
        logger.info(f"Using the newest sweep: {short_path(run.path.parent)}")
        return run.path.parent
    logger.info(f"Using the newest run: {run}")
    return run.path


def _runs_to_evaluate(path: Path | None) -> list[Path | None]:
    if not (path and SweepFolder.is_at(path)):
        return [path]
    sweep = SweepFolder.open(path)
    runs = [sweep.run_of(job) for job in sweep.record.jobs]
    for run in (run for run in runs if not run.checkpoints.steps()):
        logger.warning(f"{run} has no checkpoint, and is left out.")
    if not (paths := [run.path for run in runs if run.checkpoints.steps()]):
        raise UsageError(f"No run of {sweep} has a checkpoint yet.")
    return [*paths]


def _subjects(overrides: Overrides, context: Context, config_dir: Path | None) -> Iterator[Subject]:
    _refuse_sweep_options(overrides)
    values = dict(overrides.values)
    which = values.pop("checkpoint", None)
    if "seed" in values:  # nothing is trained here, so it can only mean the episodes' seed
        values.setdefault("eval.seed", values.pop("seed"))
    overrides, catalog = replace(overrides, values=values), Catalog(config_dir and home_expanded(config_dir))
    names_an_env = "env" in overrides.choices or "experiment" in overrides.choices
    if overrides.run is None and names_an_env:
        if which:
            raise UsageError(f"checkpoint={which} needs a run, and env=... without a RUN uses none.")
        return iter([subject_without_run(compose_config(overrides, catalog), values)])
    changes = compose_changes(overrides, catalog)
    which = str(read_value(int | str, which or "last", "checkpoint")).lower()
    return subjects_in(overrides.run or _newest(), which, changes, context.trust)


def _training_answer(outcome: Outcome, context: Context) -> Answer:
    stopped = outcome.status == "stopped"
    if stopped:
        command = summaries.resume_command(outcome.run, would_ask(RunFolder(outcome.run).read_config()))
        logger.info(f"Stopped at step {outcome.step:,}. Go on with:\n  {command}")
    row = {"run": str(outcome.run), "status": outcome.status, "step": outcome.step, "score": outcome.score}
    row["protocol"] = outcome.evaluation and outcome.evaluation["protocol"]
    signal = context.signals.number
    return Answer(
        {"runs": [row]},
        lambda console: summaries.show_outcome(console, outcome),
        128 + signal if stopped and signal else 0,
    )
