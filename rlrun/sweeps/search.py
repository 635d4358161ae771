"""A hyper-parameter search: asks the sampler for a batch of trials, runs them, and tells it their scores."""

import shlex
from dataclasses import replace

from rlrun.config.dicts import flattened
from rlrun.config.schema import Config
from rlrun.config.settings import as_typed
from rlrun.config.structuring import to_tree
from rlrun.config.trust import remember
from rlrun.core.errors import TrustError, UsageError
from rlrun.runs.folder import safe_name
from rlrun.runs.listing import standing_of_job
from rlrun.runs.sweep_folder import Job, SweepFolder
from rlrun.sweeps.axes import Axis, Grid
from rlrun.sweeps.launching import Launcher
from rlrun.sweeps.options import SearchConfig
from rlrun.sweeps.template import JobTemplate, job_config
from rlrun.system.secrets import word_without_secrets


class Search:
    def __init__(self, template: JobTemplate, config: SearchConfig) -> None:
        """Refuses a search that cannot work. It writes nothing."""
        from rlrun.sweeps.samplers import GridSampler, OptunaSampler

        self._template, self.example_configs = template, _example_configs(template)
        example = self.example_configs[0]
        axes = [_with_the_keys_type(axis, example) for axis in template.grid.axes]
        self._sampler = (
            GridSampler(axes, config.sampler_arguments["seed"])
            if config.sampler == "grid"
            else OptunaSampler(config.sampler, config.sampler_arguments, axes, example.score.goal == "min")
        )
        self.n_trials = int(min(config.n_trials, self._sampler.size))

    def run(self, launcher: Launcher) -> None:
        """Returns early if a trial is left unfinished, since the next batch depends on its score."""
        sweep = launcher.sweep
        count, batch_size = max(self.n_trials, len(sweep.record.jobs)), sweep.record.batch_size
        for first in range(0, count, batch_size):
            if launcher.context.signals.number:
                return
            numbers = range(first, min(first + batch_size, count))
            trials = {number: self._ask(sweep, number) for number in numbers}
            sweep.save()
            if not _finish(launcher, [job for job in trials.values() if not job.told]):
                return
            for number, job in trials.items():
                self._sampler.tell(number, job.told_score)

    def _ask(self, sweep: SweepFolder, number: int) -> Job:
        jobs = sweep.record.jobs
        if number < len(jobs):
            self._sampler.ask(number, jobs[number].overrides)
            return jobs[number]
        words = self._sampler.ask(number, None)
        job = Job(safe_name(f"{number:03},{','.join(map(word_without_secrets, words))}"), words, None)
        try:
            job.config = job_config(self._template.checked(words), sweep.record.cores_per_job)
            remember(sweep.config_of(job), own=self._template.check_trust is None)
        except TrustError:
            raise
        except UsageError as error:
            job.error = str(error)
        jobs.append(job)
        return job


def _finish(launcher: Launcher, trials: list[Job]) -> bool:
    """Runs the trials. If all have then finished or failed, stores the scores that the sampler is told."""
    sweep = launcher.sweep
    launcher.run([job for job in trials if job.config and standing_of_job(sweep, job).score is None])
    standings = [standing_of_job(sweep, job) for job in trials]
    if any(each.status not in ("finished", "failed") for each in standings):
        return False
    for job, standing in zip(trials, standings, strict=True):
        job.told, job.told_score = True, standing.score
    sweep.save()
    return True


def _example_configs(template: JobTemplate) -> list[Config]:
    """One checked config for each value of each axis, and each end of an interval, with the others' first."""
    axes = template.grid.axes
    if not axes:
        raise UsageError("There is nothing to search. Add, say, 'runner.lr=tag(log,interval(1e-4,1e-2))'.")
    if any(axis.key == "seed" for axis in axes):
        raise UsageError("A search over seed would find a lucky seed. Give one, and sweep seeds afterwards.")
    firsts = [axis.words[0] for axis in axes]
    others = (
        [*firsts[:at], word, *firsts[at + 1 :]] for at, axis in enumerate(axes) for word in axis.words[1:]
    )
    configs = [template.checked(words) for words in (firsts, *others)]
    if len({(each.env.label, each.score.metric, each.score.goal) for each in configs}) > 1:
        raise UsageError("A search compares scores, so all its trials need the same env and score.metric.")
    if any(each.eval.env != configs[0].eval.env for each in configs):
        raise UsageError("A search compares scores, so all its trials need the same eval.env.")
    if not all(config.eval.episodes for config in configs):
        raise UsageError("A search needs each trial's score, and eval.episodes=0 gives none.")
    return configs


def _with_the_keys_type(axis: Axis, example: Config) -> Axis:
    """An interval on a key that takes whole numbers holds just those. An env's arguments declare no type."""
    is_whole = type(flattened(to_tree(example)).get(axis.key)) is int
    if axis.interval and is_whole and not axis.key.startswith("env.kwargs"):
        return replace(axis, interval=replace(axis.interval, whole=True))
    return axis


def best_of(sweep: SweepFolder, grid: Grid) -> dict[str, object] | None:
    """The best finished trial, and the command that repeats it."""
    record = sweep.record
    scored = [(score, job) for job in record.jobs if (score := standing_of_job(sweep, job).score) is not None]
    if not scored:
        return None
    config = scored[0][1].config or {}
    score, job = (min if config["score"]["goal"] == "min" else max)(scored, key=lambda pair: pair[0])
    sources = {"--config-dir": record.config_dir, "--config": record.config_file}
    flags = [word for flag, path in sources.items() if path for word in (flag, path)]
    fixed = [
        word
        for word in grid.fixed
        if not word.startswith(("run_dir=", "overlap=", "threads=", "replicas=", "max_minutes="))
    ]
    ran_with = sweep.config_of(job).unchecked
    own = [f"{key}={as_typed(ran_with[key])}" for key in ("overlap", "threads", "replicas")]
    words = "rlrun", "train", *flags, *fixed, *job.overrides, *own
    run = str(sweep.run_of(job).path)
    return {"run": run, "score": score, "overrides": job.overrides, "command": shlex.join(words)}
