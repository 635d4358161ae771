"""A search's trials. Each runs one job for each env and seed, and gets one score for them all."""

import itertools
import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

from rlrun.config.layers.overrides import key_of
from rlrun.config.settings import as_typed
from rlrun.runs.listing import standing_of_job
from rlrun.runs.sweep_folder import Job, SweepFolder
from rlrun.sweeps.axes import Grid

TASK_KEYS = "env", "seed"  # every trial runs all their values


@dataclass(frozen=True)
class Trial:
    jobs: list[Job]

    @property
    def overrides(self) -> list[str]:
        return [word for word in self.jobs[0].overrides if key_of(word) not in TASK_KEYS]

    @property
    def by_env(self) -> dict[str, list[Job]]:
        """By the env's name as it was typed, which is empty if there is only one."""
        found = defaultdict(list)
        for job in self.jobs:
            found[next((word[4:] for word in job.overrides if key_of(word) == "env"), "")].append(job)
        return found

    @property
    def means(self) -> dict[str, float]:
        """Each env's score over the seeds. An env with a job that failed has none."""
        scores = {env: [job.told_score for job in jobs] for env, jobs in self.by_env.items()}
        return {env: fmean(each) for env, each in scores.items() if None not in each}  # type: ignore[arg-type]


def trials_of(jobs: list[Job]) -> list[Trial]:
    return [Trial(list(own)) for _, own in itertools.groupby(jobs, lambda job: job.name.partition(",")[0])]


def with_its_result(sweep: SweepFolder, job: Job) -> Job:
    standing = standing_of_job(sweep, job)
    random = (sweep.run_of(job).evaluations.of_training(standing.step) or {}).get("random_score")
    return replace(job, told_score=standing.score, told_random=random and random["mean"])


def _sign(job: Job) -> int:
    return -1 if job.config and job.config["score"]["goal"] == "min" else 1


def scores_of(trials: list[Trial]) -> list[float | None]:
    """On one env, each trial's mean. On several, its mean share of the best lead over a random agent."""
    means, envs = [trial.means for trial in trials], {env: None for each in trials for env in each.by_env}
    if len(envs) == 1:
        return [next(iter(each.values()), None) for each in means]
    means = [each if len(each) == len(envs) else {} for each in means]  # one that failed sets no scale
    shares: list[list[float]] = [[] for _ in trials]
    for env in envs:
        jobs = [job for trial in trials for job in trial.by_env[env] if job.told_score is not None]
        if not (scored := {at: each[env] * _sign(jobs[0]) for at, each in enumerate(means) if env in each}):
            continue
        randoms = [job.told_random * _sign(job) for job in jobs if job.told_random is not None]
        floor = fmean(randoms) if randoms else min(scored.values())
        for at, score in scored.items():
            shares[at].append((score - floor) / (max(scored.values()) - floor) if score > floor else 0.0)
    return [fmean(each) if len(each) == len(envs) else None for each in shares]


def ranked(sweep: SweepFolder) -> list[tuple[Trial, float | None]]:
    """As the run folders stand now, with the best first."""
    trials = trials_of([with_its_result(sweep, job) for job in sweep.record.jobs])

    def place(pair: tuple[Trial, float | None]) -> tuple[bool, float]:
        trial, score = pair
        return score is None, -(score or 0) * (1 if len(trial.by_env) > 1 else _sign(trial.jobs[0]))

    return sorted(zip(trials, scores_of(trials), strict=True), key=place)


def command_of(trial: Trial, sweep: SweepFolder, grid: Grid) -> str:
    """The command that repeats it."""
    sources = {"--config-dir": sweep.record.config_dir, "--config": sweep.record.config_file}
    flags = [word for flag, path in sources.items() if path for word in (flag, path)]
    of_the_machine = "overlap", "threads", "replicas"
    fixed = [word for word in grid.fixed if key_of(word) not in ("run_dir", "max_minutes", *of_the_machine)]
    tasks = [f"{axis.key}={','.join(axis.values)}" for axis in grid.axes if axis.key in TASK_KEYS]
    ran_with = [sweep.config_of(job).unchecked for job in trial.jobs]
    own = [
        f"{key}={as_typed(ran_with[0][key])}"
        for key in of_the_machine
        if len({each[key] for each in ran_with}) == 1
    ]
    return shlex.join(
        ["rlrun", "train", *["-m"] * bool(tasks), *flags, *fixed, *tasks, *trial.overrides, *own]
    )
