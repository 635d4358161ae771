"""Hydra's side of a sweep: the `hydra/…` and `hydra.…` overrides, and the plugins that they choose."""

import importlib.util
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.layers.catalog import BUILT_IN, hydra_at
from rlrun.config.layers.overrides import key_of
from rlrun.core.errors import UsageError, missing_extra, nearest_match

# By the name that is typed: the config that it stands for, and the extra that it needs.
_OPTIONS: dict[str, dict[str, tuple[str, str | None]]] = {
    "hydra/launcher": {
        "basic": ("basic", None),
        "slurm": ("slurm", "slurm"),
        "submitit_slurm": ("slurm", "slurm"),
        "submitit_local": ("submitit_local", "slurm"),
    },
    "hydra/sweeper": {"basic": ("basic", None), "optuna": ("search", "search")},
}
_PLUGINS = {"slurm": "hydra_plugins.hydra_submitit_launcher", "search": "hydra_plugins.hydra_optuna_sweeper"}
_SET_BY_RLRUN = {
    "hydra.sweep.dir": "run_dir",
    "hydra.run.dir": "run_dir",
    "hydra.sweeper.direction": "score.goal",
    "hydra.sweeper.n_jobs": "jobs",
    "hydra.sweeper.params": "overrides such as 'runner.lr=interval(1e-4,1e-2)'",
    "hydra.sweeper.storage": "the sweep folder, which `rlrun resume` goes on from",
}
# A stored override of this form runs no command and imports nothing.
_HARMLESS = re.compile(
    r"(hydra/(launcher|sweeper|sweeper/sampler)|hydra\.sweeper\.(n_trials|sampler\.(seed|n_startup_trials))"
    r"|hydra\.launcher\.(partition|qos|account|constraint|exclude|gres|mem_gb|timeout_min|signal_delay_s"
    r"|max_num_timeout|array_parallelism|[cg]pus_per_\w+))=[\w.:-]*"
)


def could_run_code(word: str) -> bool:
    return not _HARMLESS.fullmatch(word)


class HydraPlugins:
    def __init__(self, words: list[str]) -> None:
        by_key = {key_of(word): word for word in words}
        chosen = {group: _option(group, by_key.pop(group, "=basic").partition("=")[2]) for group in _OPTIONS}
        for key in by_key:
            _check_key(key)
        self.launcher_name, self.searches = chosen["hydra/launcher"], chosen["hydra/sweeper"] == "search"
        sampler = by_key.get("hydra/sweeper/sampler", "")
        self.samples_a_grid = sampler.partition("=")[2] == "grid"
        overrides = [*(f"{group}={option}" for group, option in chosen.items()), *by_key.values()]
        with hydra_at(BUILT_IN / "sweep"):
            hydra = GlobalHydra.instance().hydra
            assert hydra is not None
            try:
                self.config = hydra.compose_config("sweep", overrides, RunMode.MULTIRUN)
            except (HydraException, OmegaConfBaseException) as error:
                cause = str(error.__cause__ or error).splitlines()[0]
                raise UsageError(f"{str(error).splitlines()[0]}\n{cause}") from error
        OmegaConf.set_readonly(self.config.hydra, False)
        if self.searches and not self.samples_a_grid and self.config.hydra.sweeper.sampler.seed is None:
            self.config.hydra.sweeper.sampler.seed = 0  # a resume asks for the same trials again
        if self.on_slurm and (cores := (launcher := self.config.hydra.launcher).cpus_per_task):
            # Since Slurm 22.05, srun does not inherit sbatch's --cpus-per-task.
            launcher.setup = [f"export SRUN_CPUS_PER_TASK={cores}", *(launcher.setup or ())]
        self._context = HydraContext(hydra.config_loader, Callbacks(self.config))

    @property
    def on_slurm(self) -> bool:
        return self.launcher_name == "slurm"

    def launcher(self, folder: Path, task: Callable[[Any], None]) -> Any:
        return Plugins.instance().instantiate_launcher(self._context, task, self._writing_in(folder))

    def sweeper(self, folder: Path, launcher: object) -> Any:
        """Optuna's, handing its trials to `launcher` in place of Hydra's."""
        sweeper: Any = Plugins.instance().instantiate_sweeper(
            hydra_context=self._context, task_function=lambda _: None, config=self._writing_in(folder)
        )
        sweeper.sweeper.launcher = launcher
        return sweeper

    def _writing_in(self, folder: Path) -> Any:
        self.config.hydra.sweep.dir = str(folder).replace("${", "\\${")
        return self.config


def _option(group: str, name: str) -> str:
    options = _OPTIONS[group]
    if name not in options:
        hint = " jobs=N runs N jobs at a time." if name == "joblib" else nearest_match(name, options)
        raise UsageError(f"{group}={name} is not an option.{hint}\nAllowed: {', '.join(options)}.")
    option, extra = options[name]
    if extra and not (
        importlib.util.find_spec("hydra_plugins") and importlib.util.find_spec(_PLUGINS[extra])
    ):
        raise missing_extra(f"{group}={name}", extra)
    return option


def _check_key(key: str) -> None:
    for own, instead in _SET_BY_RLRUN.items():
        if f"{key}.".startswith(f"{own}."):
            raise UsageError(f"rlrun sets {own} itself. Use {instead}.")
    if not key.startswith(("hydra.launcher.", "hydra.sweeper.", "hydra/sweeper/")):
        raise UsageError(
            f"{key} has no effect here. Of Hydra's keys, a sweep takes its launcher's and sweeper's."
        )
