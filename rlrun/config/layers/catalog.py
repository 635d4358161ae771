"""The YAML configs on offer, built in and the user's, and Hydra's composition of them."""

import contextlib
import copy
import re
import tempfile
import warnings
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import rlrun
from rlrun.config.dicts import Tree
from rlrun.config.layers.env_names import env_for_id, squashed
from rlrun.config.layers.overrides import GROUPS
from rlrun.config.parsing.unquoted import as_written
from rlrun.config.parsing.yaml_files import comment_lines, read_yaml, to_yaml
from rlrun.config.structuring import with_dotted_keys_nested
from rlrun.core.errors import UsageError, nearest_match
from rlrun.envs.atari.config import GAMES
from rlrun.envs.atari.suites import SUITES
from rlrun.envs.doom.config import SCENARIOS
from rlrun.envs.gym.registry import gymnasium_id, other_version, pettingzoo_ids, registered_ids
from rlrun.system.user_code import split_reference, with_absolute_path

_PACKAGE = Path(rlrun.__file__).parent
# A wheel holds the configs inside the package, a checkout beside it.
BUILT_IN = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

_HYDRAS_OWN = {"hydra", "_dummy_empty_config_.yaml"}  # in its store
# Hydra's settings for its own command line take half the time of a composition, and nothing here reads them.
_UNUSED = "output", "launcher", "sweeper", "help", "hydra_help", "hydra_logging", "job_logging", "env"
_ROOT = {"defaults": ["config", *({f"override hydra/{group}": None} for group in _UNUSED)]}

# Games and scenarios that need no file of their own.
_GENERATED_ENVS: dict[str, Tree] = {
    **{
        name: {"_target_": "doom", "scenario": name}
        for name in SCENARIOS
        if not (BUILT_IN / f"env/{name}.yaml").exists()
    },
    **{
        name: {"_target_": "atari", "game": name}
        for name in GAMES
        if not (BUILT_IN / f"env/{name}.yaml").exists()
    },
}
# In Gymnasium's spelling, these are its envs, and not the Atari cartridges of the same names.
_GYMNASIUM_NAMESAKES = ("Blackjack",)


@contextlib.contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra and its config store are global. This sets aside those of a script that calls rlrun."""
    shared, store = GlobalHydra.instance(), ConfigStore.instance()
    theirs = shared.hydra, store.repo
    shared.hydra, store.repo = None, {name: store.repo[name] for name in store.repo.keys() & _HYDRAS_OWN}
    try:
        with initialize_config_dir(str(BUILT_IN), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra, store.repo = theirs


# Hydra is slow, and a sweep composes the same options for many jobs.
_TREES: dict[Hashable, Tree] = {}


class Catalog:
    def __init__(self, user_folder: Path | None = None) -> None:
        self._user_files = _user_files(user_folder) if user_folder else {}
        # Hydra reads these in place of the files. Its own reading would turn `010` into 8.
        self._clean_copies = {option: _clean_copy(path) for option, path in self._user_files.items()}

    def options(self, group: str) -> list[str]:
        return _built_in_options(group) + [name for each, name in self._user_files if each == group]

    def is_users_own(self, group: str, name: str) -> bool:
        return (group, name) in self._user_files

    def describe(self, group: str, name: str) -> str:
        """The first comment in the option's file."""
        if group == "env" and name in _GENERATED_ENVS:
            return "An Atari game." if name in GAMES else "A ViZDoom scenario."
        lines = comment_lines(self._user_files.get((group, name), BUILT_IN / group / f"{name}.yaml"))
        comments = (line.lstrip("# ") for line in lines if "@package" not in line)
        return next(comments, "")

    def resolve(self, group: str, name: str) -> tuple[str, dict[str, Any]]:
        """The option that `name` stands for, with any values that the name implies."""
        options = self.options(group)
        if group == "env" and name not in options and name in _GYMNASIUM_NAMESAKES:
            return "gym", {"env.id": gymnasium_id(name)}
        spelling = "none" if name.lower() == "null" else name.removesuffix(".yaml")
        if (
            option := name
            if name in options
            else {squashed(each): each for each in options}.get(squashed(spelling))
        ):
            return option, {}
        if group == "agent" and split_reference(name)[0]:
            return "scripted", {"agent.script": with_absolute_path(name)}
        if group == "env" and name in SUITES:
            raise UsageError(
                f"env={name} stands for {len(SUITES[name])} games. `rlrun train -m` sweeps them."
            )
        if group == "env" and (meaning := env_for_id(name)):
            return meaning
        if group == "env" and (offered := other_version(name)):
            raise UsageError(f"env={name} is not registered in that version. The installed one is {offered}.")
        hint = nearest_match(name, options)
        if group == "env":
            ids = registered_ids() + pettingzoo_ids()
            if namespace := name.rpartition("/")[0]:  # a namesake in another package is another env
                ids = [each for each in ids if nearest_match(namespace, [each.rpartition("/")[0]])]
                hint = nearest_match(name, ids) or f" If a package registers it, write env=PACKAGE:{name}."
            hint = hint or nearest_match(name, ids)
            options = [
                *(each for each in options if each not in GAMES),
                "an Atari game such as pong",
                "a Gymnasium or PettingZoo id",
                "package:id",
                "my_module:MyEnv",
                "my_env.py",
            ]
        if group == "agent":
            options = [*options, "my_file.py:my_function"]
        if "," in name:
            hint = f" {group} takes one option, unless `rlrun train -m` sweeps it."
        raise UsageError(f"{group}={name} is not an option.{hint}\nAllowed: {', '.join(options)}.")

    def compose(self, choices: dict[str, str]) -> Tree:
        """The YAML files' values for these options. Interpolations are left for later."""
        if (key := (*choices.items(), *self._clean_copies.items())) not in _TREES:
            _TREES[key] = self._composed(choices)
        return copy.deepcopy(_TREES[key])

    def _composed(self, choices: dict[str, str]) -> Tree:
        arguments = [f"{group}='{option}'" for group, option in choices.items()]
        with self._search_path() as extra, _own_hydra():
            ConfigStore.instance().store("root", _ROOT)
            for name in self._generated_envs_for(choices):
                ConfigStore.instance().store(name, _GENERATED_ENVS[name], group="env")
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
                    composed = compose("root", arguments + extra)
            except (HydraException, OmegaConfBaseException, ValueError) as error:
                cause = str(error).split("\n\n")[0].strip() or error.__cause__
                raise UsageError(f"The configs cannot be put together: {cause}") from error
        tree = OmegaConf.to_container(composed)
        assert isinstance(tree, dict)
        if stray := tree.pop("experiment", None):
            raise UsageError(
                f"The experiment sets {', '.join(map(str, stray))} under `experiment`, "
                "where it has no effect. "
                "Make its first line `# @package _global_`."
            )
        return {str(key): value for key, value in tree.items()}

    def _generated_envs_for(self, choices: dict[str, str]) -> set[str]:
        """Only those that are named somewhere, because Hydra copies its whole store for each composition."""
        presets = (path.read_text(encoding="utf-8") for path in BUILT_IN.glob("experiment/*.yaml"))
        text = " ".join([*choices.values(), *presets, *self._clean_copies.values()])
        return _GENERATED_ENVS.keys() & re.findall(r"\w+", text)

    @contextlib.contextmanager
    def _search_path(self) -> Iterator[list[str]]:
        if not self._user_files:
            yield []
            return
        with tempfile.TemporaryDirectory(prefix="rlrun-configs-") as folder:
            for (group, name), text in self._clean_copies.items():
                clean = Path(folder, group, f"{name}.yaml")
                clean.parent.mkdir(parents=True, exist_ok=True)
                clean.write_text(text, encoding="utf-8")
            yield [f"hydra.searchpath=['file://{folder}']"]


def _clean_copy(path: Path) -> str:
    tree = read_yaml(path)
    start = {"defaults": _names_as_written(tree.pop("defaults"))} if "defaults" in tree else {}
    header = [line for line in comment_lines(path) if re.match(r"#\s*@package", line)]
    return "\n".join([*header[:1], to_yaml(start | with_dotted_keys_nested(tree, path))])


def _names_as_written(defaults: Any) -> Any:
    if isinstance(defaults, dict):
        return {key: _names_as_written(each) for key, each in defaults.items()}
    if isinstance(defaults, list):
        return [_names_as_written(each) for each in defaults]
    return None if defaults is None else as_written(defaults)


def _built_in_options(group: str) -> list[str]:
    files = sorted(path.stem for path in (BUILT_IN / group).glob("*.yaml"))
    return [*files, *_GENERATED_ENVS] if group == "env" else files


def _user_files(folder: Path) -> dict[tuple[str, str], Path]:
    """(group, option) → file, each checked for a name that would be overlooked."""
    if not folder.is_dir():
        raise UsageError(f"--config-dir {folder} is not a folder.")
    if (folder / "config.yaml").exists():
        raise UsageError(
            f"{folder / 'config.yaml'} has a built-in's name. Move it out, and start from it with --config."
        )
    files: dict[tuple[str, str], Path] = {}
    for group in GROUPS:
        for path in sorted((folder / group).rglob("*")):
            if path.suffix.lower() not in (".yaml", ".yml") or path.name.startswith("."):
                continue
            name = path.relative_to(folder / group).with_suffix("").as_posix()
            if name in _built_in_options(group):
                raise UsageError(
                    f"{path} has the name of the built-in {group}={name}. Rename it, "
                    f"for example to my_{name}.yaml; "
                    f"`defaults: [{name}]` in it builds on the built-in."
                )
            if (group, name) in files:
                raise UsageError(f"{path} and {files[group, name]} are both {group}={name}. Remove one.")
            files[group, name] = path
    if not files:
        raise UsageError(
            f"--config-dir {folder} holds no configs. They go in its folders {'/, '.join(GROUPS)}/."
        )
    return files
