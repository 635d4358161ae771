"""The words that configure a sweep itself: `jobs`, the launcher and the sweeper, in Hydra's spelling."""

import importlib.util
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, get_type_hints

from rlrun.config.layers.free_values import free_value
from rlrun.config.layers.overrides import key_of
from rlrun.config.parsing.literals import as_argument
from rlrun.config.parsing.options import Count, CountOrZero, Positive
from rlrun.config.parsing.values import read_value
from rlrun.core.errors import UsageError, missing_extra, nearest_match


@dataclass(frozen=True)
class SubmititConfig:
    """`hydra.launcher.*` for `submitit_local`: the parameters that all of submitit's executors share."""

    name: str = "rlrun"
    timeout_min: Count = 60
    cpus_per_task: Count | None = None
    mem_gb: Positive | None = None
    gpus_per_node: CountOrZero | None = None
    nodes: Count = 1
    tasks_per_node: Count = 1
    stderr_to_stdout: bool = False


@dataclass(frozen=True)
class SlurmConfig(SubmititConfig):
    """`hydra.launcher.*` for `slurm`."""

    timeout_min: Count = 240
    cpus_per_task: Count | None = 4
    mem_gb: CountOrZero | None = 8
    max_num_timeout: CountOrZero = 100
    signal_delay_s: CountOrZero = 120
    array_parallelism: Count = 256
    partition: str | None = None
    qos: str | None = None
    account: str | None = None
    comment: str | None = None
    constraint: str | None = None
    exclude: str | None = None
    gres: str | None = None
    cpus_per_gpu: Count | None = None
    gpus_per_task: CountOrZero | None = None
    mem_per_cpu: str | None = None
    mem_per_gpu: str | None = None
    setup: list[str] | None = None  # shell commands that run before the job
    additional_parameters: dict[str, Any] = field(default_factory=dict)  # other options of sbatch


@dataclass(frozen=True)
class SearchConfig:
    sampler: str
    sampler_arguments: dict[str, Any]
    n_trials: int = 20


@dataclass(frozen=True)
class SweepOptions:
    jobs: int | None
    launcher: SubmititConfig | None  # None runs the jobs on this machine, without submitit
    search: SearchConfig | None  # None runs every combination

    @property
    def on_slurm(self) -> bool:
        return isinstance(self.launcher, SlurmConfig)


_LAUNCHERS = {
    "basic": None,
    "slurm": SlurmConfig,
    "submitit_slurm": SlurmConfig,
    "submitit_local": SubmititConfig,
}
_SET_BY_RLRUN = {
    "hydra.sweep.dir": "run_dir",
    "hydra.run.dir": "run_dir",
    "hydra.launcher.submitit_folder": "run_dir",
    "hydra.sweeper.direction": "score.goal",
    "hydra.sweeper.n_jobs": "jobs",
    "hydra.sweeper.params": "overrides such as 'runner.lr=interval(1e-4,1e-2)'",
    "hydra.sweeper.storage": "the sweep folder, which `rlrun resume` goes on from",
}


def read_options(words: list[str]) -> SweepOptions:
    """The last word for a key wins. Each reader below removes the keys that it knows."""
    texts = {key_of(word): word.partition("=")[2] for word in words}
    for key, instead in _SET_BY_RLRUN.items():
        if any(f"{each}.".startswith(f"{key}.") for each in texts):
            raise UsageError(f"rlrun sets {key} itself. Use {instead}.")
    jobs = read_value(Count | None, texts.pop("jobs", None), "jobs")
    options = SweepOptions(jobs, _read_launcher(texts), _read_search(texts))
    for key in texts:
        if key.startswith("hydra.launcher."):
            raise UsageError(f"{key} needs hydra/launcher=slurm or hydra/launcher=submitit_local.")
        if key.startswith(("hydra.sweeper.", "hydra/sweeper/")) and not options.search:
            raise UsageError(f"{key} needs hydra/sweeper=optuna.")
        raise UsageError(
            f"{key} has no effect here. Of Hydra's keys, a sweep takes hydra/launcher, hydra.launcher.*, "
            "hydra/sweeper, hydra/sweeper/sampler, hydra.sweeper.n_trials and hydra.sweeper.sampler.*."
        )
    return options


def _read_launcher(texts: dict[str, str]) -> SubmititConfig | None:
    name = _pop_choice(texts, "hydra/launcher", _LAUNCHERS)
    if (config := _LAUNCHERS[name]) is None:
        return None
    if not importlib.util.find_spec("submitit"):
        raise missing_extra(f"hydra/launcher={name}", "slurm")
    return config(**_pop_section(texts, "hydra.launcher.", get_type_hints(config, include_extras=True)))


def _read_search(texts: dict[str, str]) -> SearchConfig | None:
    if _pop_choice(texts, "hydra/sweeper", ("basic", "optuna")) == "basic":
        return None
    if not importlib.util.find_spec("optuna"):
        raise missing_extra("hydra/sweeper=optuna", "search")
    from rlrun.sweeps.samplers import SAMPLERS, sampler_keys

    sampler = _pop_choice(texts, "hydra/sweeper/sampler", SAMPLERS)
    arguments = _pop_section(texts, "hydra.sweeper.sampler.", sampler_keys(sampler))
    arguments["seed"] = arguments.get("seed") or 0  # a resume must draw the same trials
    return SearchConfig(sampler, arguments, **_pop_section(texts, "hydra.sweeper.", {"n_trials": Count}))


def _pop_choice(texts: dict[str, str], group: str, options: Collection[str]) -> str:
    """The first option is the default."""
    name = texts.pop(group, next(iter(options)))
    if name not in options:
        hint = " jobs=N runs N jobs at a time." if name == "joblib" else nearest_match(name, options)
        raise UsageError(f"{group}={name} is not an option.{hint}\nAllowed: {', '.join(options)}.")
    return name


def _pop_section(texts: dict[str, str], prefix: str, kinds: dict[str, Any]) -> dict[str, Any]:
    """The values of the keys that start with `prefix`, each read as its type in `kinds`."""
    values: dict[str, Any] = {}
    for key in [key for key in texts if key.startswith(prefix)]:
        text, (name, _, entry) = texts.pop(key), key.removeprefix(prefix).partition(".")
        if name not in kinds:
            hint = nearest_match(name, kinds, prefix)
            raise UsageError(f"{key} is not a config key.{hint}\nKeys of {prefix[:-1]}: {', '.join(kinds)}.")
        value = as_argument(free_value(key, text) if entry or text.startswith(("[", "{")) else text)
        value = read_value(kinds[name], {entry: value} if entry else value, prefix + name)
        values[name] = values.get(name, {}) | value if entry else value
    return values
