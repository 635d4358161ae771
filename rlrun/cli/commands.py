"""The bodies of the commands. They are imported only when one runs, which keeps --help quick."""

import logging
import shlex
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
from rlrun.experiment.stored import foreign_code_in
from rlrun.experiment.subjects import Subject, subject_without_run, subjects_in
from rlrun.experiment.training import Outcome
from rlrun.experiment.trees import to_tree
from rlrun.runs.finding import newest_run
from rlrun.runs.folder import RunFolder, short_path

logger = logging.getLogger(__name__)


def train(
    overrides: Overrides,
    context: Context,
    config_dir: Path | None,
    saved: Path | None,
    resume: bool,
    only_print: bool,
) -> Answer:
    config = compose_config(overrides, _catalog(config_dir), saved and home_expanded(saved), context.trust)
    if only_print:
        tree = to_tree(completed(config))
        return Answer(tree, lambda console: console.print(to_yaml(tree), end=""))
    return _training_answer(train_jobs.train(config, context, resume), context)


def resume(overrides: Overrides, context: Context) -> Answer:
    changes = compose_changes(overrides, Catalog())
    return _training_answer(train_jobs.resume(overrides.run or _newest(), changes, context), context)


def evaluate(overrides: Overrides, context: Context, config_dir: Path | None) -> Answer:
    evaluations = play_jobs.evaluate_subjects(
        _subjects(overrides, context, config_dir), overrides.typed, context
    )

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


def _catalog(config_dir: Path | None) -> Catalog:
    return Catalog(config_dir and home_expanded(config_dir))


def _newest() -> Path:
    run = newest_run()
    logger.info(f"Using the newest run: {run}")
    return run.path


def _subjects(overrides: Overrides, context: Context, config_dir: Path | None) -> Iterator[Subject]:
    values = dict(overrides.values)
    which = values.pop("checkpoint", None)
    if "seed" in values:  # nothing is trained here, so it can only mean the episodes' seed
        values.setdefault("eval.seed", values.pop("seed"))
    overrides, catalog = replace(overrides, values=values), _catalog(config_dir)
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
        needs_trust = foreign_code_in(RunFolder(outcome.run).read_config())
        path = short_path(outcome.run)
        words = [
            "rlrun",
            "resume",
            f"./{path}" if path.startswith(("-", "~")) else path,
            *["--trust"] * bool(needs_trust),
        ]
        logger.info(f"Stopped at step {outcome.step:,}. Go on with:\n  {shlex.join(words)}")
    row = {"run": str(outcome.run), "status": outcome.status, "step": outcome.step, "score": outcome.score}
    row["protocol"] = outcome.evaluation and outcome.evaluation["protocol"]
    signal = context.signals.number
    return Answer(
        {"runs": [row]},
        lambda console: summaries.show_outcome(console, outcome),
        128 + signal if stopped and signal else 0,
    )
