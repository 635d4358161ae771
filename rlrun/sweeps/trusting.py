"""What resuming a sweep would run, beyond its jobs' own configs: its launcher, and a search's words."""

import re
from pathlib import Path

from rlrun.config.layers.overrides import key_of
from rlrun.config.trust import Request, remember
from rlrun.envs.gym.registry import package_for
from rlrun.runs.sweep_folder import SweepFolder

# A stored word of this form runs no command and imports nothing.
_HARMLESS = re.compile(
    r"(hydra/(launcher|sweeper|sweeper/sampler)|hydra\.sweeper\.(n_trials|sampler\.\w+)"
    r"|hydra\.launcher\.(partition|qos|account|constraint|exclude|gres|mem_gb|timeout_min|signal_delay_s"
    r"|max_num_timeout|array_parallelism|[cg]pus_per_\w+))=[\w.:-]*"
)
# Composing a trial imports what these name.
_SIGNS_OF_CODE = "_target_", "env.id", "env.config_path", "env.wrappers", "runner.policy=", ":", "${"


def launcher_request(sweep: SweepFolder, words: list[str]) -> Request | None:
    risky = next((word for word in words if not _HARMLESS.fullmatch(word)), None)
    return Request(risky, sweep.record.hydra, [], sweep.path) if risky else None


def template_request(sweep: SweepFolder, named: str | None = None) -> Request | None:
    """For new trials from the stored words and files. `named` is code that they are known to run."""
    record = sweep.record
    files = [path for path in (record.config_dir, record.config_file) if path]
    if not (named := named or next(iter([*files, *filter(_could_name_code, record.words)]), None)):
        return None
    # The modules that it names may come from the current folder.
    return Request(named, [record.words, files, Path.cwd()], [*map(Path, files)], sweep.path)


def remember_as_own(sweep: SweepFolder) -> None:
    for request in filter(
        None, (launcher_request(sweep, sweep.record.hydra), template_request(sweep, "its words"))
    ):
        remember(request, own=True)
    for job in (job for job in sweep.record.jobs if job.config):
        remember(sweep.config_of(job), own=True)


def _could_name_code(word: str) -> bool:
    names = word.partition("=")[2].split(",") if key_of(word) == "env" else []
    is_no_plain_name = any(not re.fullmatch(r"[\w/-]+", name) or package_for(name) for name in names)
    return is_no_plain_name or any(sign in word for sign in _SIGNS_OF_CODE)
