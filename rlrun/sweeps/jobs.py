"""Starting and resuming a sweep."""

import logging
import shlex
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlrun.config.checks import warn_about_secrets
from rlrun.config.devices import check_device, check_device_name
from rlrun.config.dicts import Tree
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose_changes
from rlrun.config.layers.overrides import Overrides, key_of
from rlrun.config.named_code import foreign_code_in
from rlrun.config.parts import TARGET, is_built_in
from rlrun.config.schema import Config
from rlrun.config.settings import as_typed
from rlrun.config.structuring import to_tree
from rlrun.config.trust import Trust
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.core.traits import REVISION
from rlrun.runs.folder import RECORD, safe_name
from rlrun.runs.listing import standing_of_job
from rlrun.runs.locks import locked
from rlrun.runs.sweep_folder import Job, SweepFolder, SweepRecord
from rlrun.sweeps.axes import Grid, read_grid
from rlrun.sweeps.launching import Launcher
from rlrun.sweeps.options import SlurmConfig, SweepOptions, read_options
from rlrun.sweeps.search import Search
from rlrun.sweeps.submitting import check_slurm
from rlrun.sweeps.template import JobTemplate, job_config, jobs_that_fit, opens_only_once
from rlrun.sweeps.trials import Trial, command_of, ranked
from rlrun.sweeps.trusting import launcher_request, remember_as_own, template_request
from rlrun.system.machine import usable_cores
from rlrun.system.secrets import word_without_secrets
from rlrun.training.jobs import config_to_resume

logger = logging.getLogger(__name__)

# The sampler is told a batch's scores together, so the batch's size must not depend on the machine.
_TRIALS_IN_A_BATCH = 4


@dataclass(frozen=True)
class SweepOutcome:
    sweep: SweepFolder
    trials: list[tuple[Trial, float | None]] = field(default_factory=list)  # of a search, with the best first
    best: dict[str, object] | None = None
    not_extended: tuple[Path, ...] = ()  # finished jobs that were due, and failed before they began


def start(
    overrides: Overrides,
    context: Context,
    config_dir: Path | None,
    saved: Path | None,
    resume: bool,
    only_plan: bool,
) -> SweepOutcome | list[Job]:
    """With `only_plan`, returns the checked jobs and writes nothing."""
    options, catalog = read_options(overrides.for_the_sweep), Catalog(config_dir)
    grid, typed_jobs = read_grid(overrides.typed, catalog), options.jobs
    template = JobTemplate(grid, catalog, saved, context.trust, not options.on_slurm)
    search = Search(template, options.search) if options.search else None
    combinations = [] if search else grid.combinations()
    configs = search.example_configs if search else _checked(template, combinations, context)

    count, tasks = (search.n_trials, len(search.tasks)) if search else (len(configs), 1)
    batch_size = min(typed_jobs or _TRIALS_IN_A_BATCH, count) if search else count
    if isinstance(options.launcher, SlurmConfig):
        at_once, cores = typed_jobs, options.launcher.cpus_per_task or 1
    else:
        at_once = jobs_that_fit(configs, batch_size * tasks, typed_jobs)
        if at_once > 1 and not only_plan and opens_only_once(configs):
            at_once = typed_jobs = 1
        cores = max(usable_cores() // at_once, 1)
    jobs = _named_jobs(combinations, configs, cores)
    if only_plan:
        if not jobs:
            raise UsageError("--cfg prints a grid's configs. A search makes its trials as it goes.")
        return jobs
    if options.on_slurm:
        check_slurm()

    record = SweepRecord(
        command=[*map(word_without_secrets, context.command)],
        words=overrides.typed,
        hydra=_hydra_words(overrides),
        config_dir=str(config_dir.absolute()) if config_dir else None,
        config_file=str(saved.absolute()) if saved else None,
        at_once=typed_jobs,
        cores_per_job=cores,
        batch_size=batch_size,
        jobs=jobs,
    )
    folder = configs[0].run_dir
    if resume and folder is None:
        raise UsageError("--resume needs run_dir=FOLDER, to know where the sweep is.")
    if resume and folder and SweepFolder.is_at(folder):
        return _resume_if_the_same(folder, record, configs, overrides, context)
    with SweepFolder.created(folder, _folder_name(configs, "search" if search else "sweep"), record) as sweep:
        logger.info(
            f"Sweep folder: {sweep} ({count * tasks} jobs{f', {at_once} at a time' if at_once else ''})"
        )
        remember_as_own(sweep)
        warn_about_secrets(configs[0])
        with closing(Launcher(sweep, options.launcher, context, at_once, None)) as launcher:
            if search:
                search.run(launcher)
            else:
                launcher.run(jobs)
    return _outcome_of_search(sweep, grid) if search else SweepOutcome(sweep)


def _outcome_of_search(sweep: SweepFolder, grid: Grid) -> SweepOutcome:
    trials = ranked(sweep)
    if not trials or trials[0][1] is None:
        return SweepOutcome(sweep, trials)
    trial, score = trials[0]
    run, command = str(sweep.run_of(trial.jobs[0]).path), command_of(trial, sweep, grid)
    return SweepOutcome(
        sweep, trials, {"run": run, "score": score, "overrides": trial.overrides, "command": command}
    )


def resume(path: Path, overrides: Overrides, context: Context) -> SweepOutcome:
    with locked(path.absolute()), ExitStack() as stack:
        sweep = SweepFolder.open(path)
        record, options = sweep.record, _options_to_resume(sweep, overrides, context.trust)
        if "device" in overrides.values:
            check_device_name(device := str(overrides.values["device"]))
            if not options.on_slurm:
                check_device(device)
        due = _due_jobs(sweep, overrides, context.trust)
        at_once = options.jobs or record.at_once
        if options.on_slurm:
            check_slurm()
        else:
            at_once = at_once or max(usable_cores() // record.cores_per_job, 1)
        launcher = Launcher(sweep, options.launcher, context, at_once, overrides.typed)
        stack.callback(launcher.close)
        if not options.search:
            logger.info(f"{len(due)} of {len(record.jobs)} jobs are left to do.")
            return _resume_grid(launcher, due)

        if "steps" in overrides.values:
            raise UsageError("A search's trials must all be equally long. Extend the best run alone.")
        template = _stored_template(sweep, context.trust, not options.on_slurm)
        search = Search(template, options.search)
        launcher.run([job for job in due if job.told])
        search.run(launcher)
        return _outcome_of_search(sweep, template.grid)


def _resume_grid(launcher: Launcher, due: list[Job]) -> SweepOutcome:
    """A finished job that fails to start stays finished. Only its unchanged run.json shows the failure."""

    def written_at(run: Path) -> int:
        return (run / RECORD).stat().st_mtime_ns

    standings = (standing_of_job(launcher.sweep, job) for job in due)
    finished = {each.run: written_at(each.run) for each in standings if each.status == "finished"}
    launcher.run(due)
    untouched = tuple(run for run, before in finished.items() if written_at(run) == before)
    return SweepOutcome(launcher.sweep, not_extended=() if launcher.context.signals.number else untouched)


def _hydra_words(overrides: Overrides) -> list[str]:
    """The last word for each key of the launcher and the sweeper."""
    return list({key_of(word): word for word in overrides.for_the_sweep if key_of(word) != "jobs"}.values())


def _checked(template: JobTemplate, combinations: list[list[str]], context: Context) -> list[Config]:
    context.progress.begin("Checking the jobs' configs", len(combinations))
    configs = []
    for words in combinations:
        configs.append(template.checked(words))
        context.progress.advance(len(configs))
    return configs


def _named_jobs(combinations: list[list[str]], configs: list[Config], cores: int) -> list[Job]:
    names = [safe_name(",".join(map(word_without_secrets, words))) or "run" for words in combinations]
    uses = Counter(name.casefold() for name in names)
    jobs: dict[str, Job] = {}
    for number, (name, words, config) in enumerate(zip(names, combinations, configs, strict=False)):
        job = Job(
            safe_name(f"{number},{name}") if uses[name.casefold()] > 1 else name,
            words,
            job_config(config, cores),
        )
        if (twin := jobs.setdefault(repr(job.config), job)) is not job:
            raise UsageError(
                f"{' '.join(twin.overrides)} and {' '.join(words)} are the same job. Remove one."
            )
    return list(jobs.values())


def _folder_name(configs: list[Config], kind: str) -> str:
    names, envs = {config.name for config in configs}, {config.env.label for config in configs}
    return (len(names) == 1 and names.pop()) or (f"{envs.pop()}-{kind}" if len(envs) == 1 else kind)


def _resume_if_the_same(
    folder: Path, wanted: SweepRecord, configs: list[Config], overrides: Overrides, context: Context
) -> SweepOutcome:
    def identity(record: SweepRecord) -> tuple[object, ...]:
        words = {word for word in record.words if key_of(word) not in ("run_dir", "max_minutes")}
        return words, record.config_dir, record.config_file

    stored = SweepFolder.open(folder).record
    if identity(stored) != identity(wanted):
        raise UsageError(f"{folder} holds a different sweep, of: {shlex.join(stored.words)}")
    limit = {key: value for key, value in overrides.values.items() if key == "max_minutes"}
    typed = [f"{key}={value}" for key, value in limit.items()]
    # As for one run, the command itself names its code. The folder may name that and no other.
    remember_as_own(SweepFolder(folder, replace(wanted, created=stored.created)))
    for config in configs:
        context.trust.accept_typed(to_tree(config))
    return resume(
        folder, Overrides(values=limit, typed=typed, for_the_sweep=overrides.for_the_sweep), context
    )


def _options_to_resume(sweep: SweepFolder, overrides: Overrides, trust: Trust) -> SweepOptions:
    stored, typed = sweep.record.hydra, _hydra_words(overrides)
    changed = {key_of(word) for word in typed if word not in stored}
    if "hydra/sweeper" in changed:
        raise UsageError("hydra/sweeper cannot be changed on resume.")
    # Another launcher or sampler has other keys than the stored one.
    replaced = tuple(f"{key.replace('/', '.')}." for key in changed if "/" in key)
    stored = [word for word in stored if not key_of(word).startswith(replaced)]
    if request := launcher_request(sweep, [word for word in stored if word not in typed]):
        trust.require(request)
    return read_options([*stored, *overrides.for_the_sweep])


def _due_jobs(sweep: SweepFolder, overrides: Overrides, trust: Trust) -> list[Job]:
    """Those that are unfinished, or that a typed `steps` extends. All are checked before any starts."""
    changes, due = compose_changes(overrides, Catalog()), []
    for job in (job for job in sweep.record.jobs if job.config):
        standing = standing_of_job(sweep, job)
        if standing.status in ("running", "damaged"):
            logger.warning(f"{job.name} is {standing.status}, and is left alone.")
        elif standing.status != "finished" or "steps" in changes.values:
            trust.open(sweep.config_of(job))
            config = config_to_resume(sweep.prepare(job), changes, trust)
            if standing.status != "finished" or config.final_step > standing.step:
                due.append(job)
    return due


def _stored_template(sweep: SweepFolder, trust: Trust, this_machine: bool) -> JobTemplate:
    def check_trust(tree: Tree | None) -> None:
        # Only the env can name code that the words themselves do not show.
        named = tree and (
            is_built_in("env", tree["env"].get(TARGET))
            and foreign_code_in({"env": tree["env"], "eval": tree.get("eval")})
        )
        if request := template_request(sweep, named or None):
            trust.require(request)

    record = sweep.record
    check_trust(None)
    config_dir, saved = (Path(path) if path else None for path in (record.config_dir, record.config_file))
    catalog = Catalog(config_dir)
    words, env = record.words, next((sweep.config_of(job).reading for job in record.jobs if job.config), {})
    if env.get("revision", REVISION) < REVISION:  # new trials must play the env as the stored ones did
        words = [*(f"env.{key}={as_typed(value)}" for key, value in env.items()), *words]
    return JobTemplate(read_grid(words, catalog), catalog, saved, trust, this_machine, check_trust)
