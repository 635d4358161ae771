"""A hyper-parameter search: asks the sampler for a batch of trials, runs them, and tells it their scores."""

from dataclasses import replace

from rlrun.config.dicts import flattened
from rlrun.config.schema import Config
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
from rlrun.sweeps.trials import TASK_KEYS, Trial, scores_of, trials_of, with_its_result
from rlrun.system.secrets import word_without_secrets


class Search:
    def __init__(self, template: JobTemplate, config: SearchConfig) -> None:
        """Refuses a search that cannot work. It writes nothing."""
        from rlrun.sweeps.samplers import GridSampler, OptunaSampler

        self._template, axes = template, [axis for axis in template.grid.axes if axis.key not in TASK_KEYS]
        self.tasks = _tasks(template.grid)
        self.example_configs = _example_configs(template, axes, self.tasks)
        example = self.example_configs[0]
        axes = [_with_the_keys_type(axis, example) for axis in axes]
        self._is_relative = any(axis.key == "env" and axis.values[1:] for axis in template.grid.axes)
        minimize = example.score.goal == "min" and not self._is_relative
        self._sampler = (
            GridSampler(axes, config.sampler_arguments["seed"])
            if config.sampler == "grid"
            else OptunaSampler(config.sampler, config.sampler_arguments, axes, minimize)
        )
        self.n_trials = int(min(config.n_trials, self._sampler.size))

    def run(self, launcher: Launcher) -> None:
        """Returns early if a trial is left unfinished, since the next batch depends on its score."""
        sweep, trials = launcher.sweep, list[Trial]()
        stored = trials_of(sweep.record.jobs)
        count, batch_size = max(self.n_trials, len(stored)), sweep.record.batch_size
        for first in range(0, count, batch_size):
            if launcher.context.signals.number:
                return
            numbers = range(first, min(first + batch_size, count))
            for number in numbers:
                known = stored[number] if number < len(stored) else None
                words = self._sampler.ask(number, known.overrides if known else None)
                trials.append(known or Trial([self._job(sweep, number, words + task) for task in self.tasks]))
            sweep.save()
            if not _finish(launcher, [job for trial in trials[first:] for job in trial.jobs if not job.told]):
                return
            scores = scores_of(trials)
            for number in numbers:
                self._sampler.tell(number, scores[number])
            if self._is_relative:  # a new best on one env lowers the shares of all trials before it
                self._sampler.rescore(scores)

    def _job(self, sweep: SweepFolder, number: int, words: list[str]) -> Job:
        name = safe_name(f"{number:03},{','.join(map(word_without_secrets, words))}")
        if any(name.casefold() == each.name.casefold() for each in sweep.record.jobs):
            name = safe_name(name.replace(",", f",{len(sweep.record.jobs)},", 1))
        job = Job(name, words, None)
        try:
            job.config = job_config(self._template.checked(words), sweep.record.cores_per_job)
            remember(sweep.config_of(job), own=self._template.check_trust is None)
        except TrustError:
            raise
        except UsageError as error:
            job.error = str(error)
        sweep.record.jobs.append(job)
        return job


def _finish(launcher: Launcher, jobs: list[Job]) -> bool:
    """Runs the jobs. If all have then finished or failed, stores the scores that the sampler is told."""
    sweep = launcher.sweep
    launcher.run([job for job in jobs if job.config and standing_of_job(sweep, job).score is None])
    if any(standing_of_job(sweep, job).status not in ("finished", "failed") for job in jobs):
        return False
    for job in jobs:
        result = with_its_result(sweep, job)
        job.told, job.told_score, job.told_random = True, result.told_score, result.told_random
    sweep.save()
    return True


def _tasks(grid: Grid) -> list[list[str]]:
    axes = [axis for axis in grid.axes if axis.key in TASK_KEYS]
    for axis in axes:
        if axis.interval:
            raise UsageError(f"Every trial runs each {axis.key}, so list them, as in seed=100,101.")
    return Grid(axes=axes).combinations()


def _example_configs(template: JobTemplate, axes: list[Axis], tasks: list[list[str]]) -> list[Config]:
    """One checked config for each task, each value of an axis, and each end of an interval."""
    if not axes:
        raise UsageError("There is nothing to search. Add, say, 'runner.lr=tag(log,interval(1e-4,1e-2))'.")
    firsts = [axis.words[0] for axis in axes]
    others = (
        [*firsts[:at], word, *firsts[at + 1 :]] for at, axis in enumerate(axes) for word in axis.words[1:]
    )
    configs = [template.checked(words + tasks[0]) for words in (firsts, *others)]
    if len({(each.env.label, each.score.metric, each.score.goal) for each in configs}) > 1:
        raise UsageError("A search compares scores, so all its trials need the same envs and score.metric.")
    if any(each.eval.env != configs[0].eval.env for each in configs):
        raise UsageError("A search compares scores, so all its trials need the same eval.env.")
    configs += [template.checked(firsts + task) for task in tasks[1:]]
    if not all(config.eval.episodes for config in configs):
        raise UsageError("A search needs each trial's score, and eval.episodes=0 gives none.")
    return configs


def _with_the_keys_type(axis: Axis, example: Config) -> Axis:
    """An interval on a key that takes whole numbers holds just those. An env's arguments declare no type."""
    is_whole = type(flattened(to_tree(example)).get(axis.key)) is int
    if axis.interval and is_whole and not axis.key.startswith("env.kwargs"):
        return replace(axis, interval=replace(axis.interval, whole=True))
    return axis
