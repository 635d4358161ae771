"""Between configs as plain nested dicts ("trees") and as typed dataclasses."""

import copy
import functools
import inspect
import itertools
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, get_type_hints

from rlrun.config.dicts import Tree, flattened, merged, with_values
from rlrun.config.parsing.options import Options
from rlrun.config.parsing.unquoted import as_written
from rlrun.config.parsing.values import describe, read_keywords, read_value
from rlrun.config.parts import BASES, BUILT_IN, DEFAULT_LEARNER, LEARNER, TARGET, part_class, target_of
from rlrun.config.schema import Config
from rlrun.core.errors import UnknownKeyError, UsageError, nearest_match
from rlrun.envs.config import EnvConfig
from rlrun.networks.config import NetworkConfig
from rlrun.runners.world.config import WorldModelConfig
from rlrun.system.secrets import Filled, filled_in, references_in
from rlrun.system.user_code import is_file_name, split_reference

_SECTIONS = (*BASES, "network", "score", "eval", "record", "wandb", "model", "policy")


@dataclass
class Changes:
    """What the user typed on top of a stored config."""

    groups: dict[str, Tree] = field(default_factory=dict)  # whole groups, already composed
    values: dict[str, Any] = field(default_factory=dict)  # by dotted key
    typed: list[str] = field(default_factory=list)
    tuned_agents: dict[str, Tree] = field(default_factory=dict)  # a new agent's defaults, by env family


def read_config(tree: Tree) -> Config:
    return _read_section(Config, tree, "", tree)


def read_network(section: Any) -> NetworkConfig:
    """It imports nothing, whatever the section holds."""
    known = [option.name for option in fields(NetworkConfig)]
    if not isinstance(section, dict) or (unknown := section.keys() - known):
        found = f"the key {unknown.pop()}" if isinstance(section, dict) else "no keys"
        raise UsageError(f"The stored network has {found}, which this rlrun cannot build.")
    return NetworkConfig(**read_keywords(NetworkConfig, section))


def read_env(tree: Tree) -> EnvConfig:
    return _read_section(_section_class(Config, "env", tree.get("env")), tree.get("env"), "env.", tree)


def to_tree(options: Options) -> Tree:
    tree: Tree = {}
    for option in fields(options):
        value = getattr(options, option.name)
        if part := _part_key(type(options), option.name):
            value = {TARGET: target_of(part, value), **to_tree(value)}
        elif isinstance(value, Options):
            value = to_tree(value)
        elif isinstance(value, Filled):
            value = value.reference
        tree[option.name] = str(value) if isinstance(value, Path) else copy.deepcopy(value)
    return tree


def default_tree(tree: Tree, cls: type[Options] = Config) -> Tree:
    """Every key that the parts named in `tree` offer, with its general default."""
    defaults: Tree = {}
    for option in fields(cls):
        if section := _section_class(cls, option.name, inner := tree.get(option.name)):
            defaults[option.name] = default_tree(inner if isinstance(inner, dict) else {}, section)
        else:
            defaults[option.name] = _default(option)
    return defaults


def own_defaults(tree: Tree) -> Tree:
    """The defaults that a user's own config classes set, for the parts named in `tree`."""
    defaults: Tree = {}
    for group in BASES:
        cls = _section_class(Config, group, tree.get(group))
        options = {option.name: option for option in fields(cls)}
        defaults[group] = {}
        for own in (each for each in cls.__mro__[::-1] if each.__module__.partition(".")[0] != "rlrun"):
            for name in options.keys() & {*vars(own), *inspect.get_annotations(own)}:
                # Without an annotation, a dataclass would overlook the value.
                value = vars(own).get(name, MISSING)
                if value is MISSING and options[name].default_factory is MISSING:
                    continue
                defaults[group][name] = _as_default(
                    cls, name, _default(options[name]) if value is MISSING else value
                )
    return defaults


def _as_default(parent: type[Options], name: str, value: Any) -> Any:
    if not isinstance(value, Options):
        return str(value) if isinstance(value, Path) else list(value) if isinstance(value, tuple) else value
    general = to_tree(type(value)())
    section = {key: item for key, item in to_tree(value).items() if item != general[key]}
    return {TARGET: target_of(part, value), **section} if (part := _part_key(parent, name)) else section


def with_dotted_keys_nested(tree: Tree, source: Path) -> Tree:
    """`runner.lr: 0.01` as on the command line. Below a key such as `kwargs`, a dot is just a letter."""
    nested: Tree = {}
    for key, value in tree.items():
        *path, name = str(key).split(".")
        if name in _SECTIONS and isinstance(value, dict):
            value = with_dotted_keys_nested(value, source)
        elif name == "policy" and isinstance(value, str):
            value = {TARGET: value}
        entry = {name: value}
        for step in reversed(path):
            entry = {step: entry}
        earlier = {top: nested[top] for top in entry if top in nested}
        for new, old in itertools.product(flattened(entry), flattened(earlier)):
            if f"{new}.".startswith(f"{old}.") or old.startswith(f"{new}."):
                raise UsageError(f"{source} sets {min(new, old, key=len)} twice.")
        nested |= merged(earlier, entry)
    return nested


def with_changes(stored: Tree, changes: Changes) -> Tree:
    """A resolved config with new groups and values. Keys that follow a changed key are left to follow it."""
    tree = stored | changes.groups
    cleared: dict[str, Any] = {}
    sections = {f"{name}.": _section_class(Config, name, tree.get(name)) for name in (*BASES, "score")}
    for prefix, cls in {"": Config, **sections}.items():
        cleared |= {
            prefix + key: None
            for key, source in cls.DERIVED_FROM.items()
            if prefix + source in changes.values
        }
    values = cleared | changes.values
    file, name = split_reference(str(tree["env"].get("id", "")))
    if is_file_name(typed := str(values.get("env.id"))) and Path(typed).name == Path(file).name:
        values["env.id"] = f"{typed}:{name}"  # the file has moved, and its class was found in it before
    return with_values(tree, values)


def _part_key(parent: type[Options], name: str) -> str | None:
    """Of a field that holds a part, whose class its `_target_` names."""
    if parent is Config and name in BASES:
        return name
    return LEARNER if issubclass(parent, WorldModelConfig) and name == "policy" else None


_types_of: Callable[..., dict[str, Any]] = functools.cache(get_type_hints)


def _section_class(parent: type[Options], name: str, content: Any) -> Any:
    """The dataclass of a nested section, or None for a plain value."""
    if part := _part_key(parent, name):
        target = content.get(TARGET) if isinstance(content, dict) else None
        return part_class(part, target or (DEFAULT_LEARNER if part == LEARNER else None))
    kind = _types_of(parent)[name]
    return kind if is_dataclass(kind) else None


def _default(option: Field[Any]) -> Any:
    if option.default_factory is not MISSING:
        return option.default_factory()
    return None if option.default is MISSING else option.default


def _read_section(cls: type[Options], content: Any, prefix: str, root: Tree) -> Any:
    options = {option.name: option for option in fields(cls)}
    if not isinstance(content, dict):
        raise UsageError(
            f"{prefix[:-1]}={as_written(content)} is not allowed. Set one of its keys: {', '.join(options)}."
        )
    for name in content:
        if name not in options and not (name == TARGET and prefix[:-1] in (*BASES, LEARNER)):
            raise _unknown_key(
                next(iter(flattened({name: content[name]}, prefix)), f"{prefix}{name}"), prefix, cls, root
            )
    kinds = _types_of(cls, include_extras=True)
    values = {}
    for name, option in options.items():
        if section := _section_class(cls, name, content.get(name)):
            inner = content.get(name)
            values[name] = _read_section(section, {} if inner is None else inner, f"{prefix}{name}.", root)
        elif content.get(name) is None and option.default is MISSING and option.default_factory is MISSING:
            raise UsageError(f"{prefix}{name} must be given: {describe(kinds[name])}.")
        elif name in content:
            values[name] = _read_field(cls, kinds[name], content[name], prefix + name)
    return cls(**values)


def _read_field(cls: type, kind: Any, value: Any, key: str) -> Any:
    """A user's own class, which has been trusted, gets text from the environment filled in."""
    if cls.__module__.startswith("rlrun.") or not (isinstance(value, str) and references_in(value)):
        return read_value(kind, {} if value is None and key == "eval.env" else value, key)
    if isinstance(result := read_value(kind, filled_in(value), key), str):
        result = Filled(result)
        result.reference = value
    return result


_IN_OTHER_LIBRARIES = {
    "buffer_size": "replay_size",
    "ent_coef": "entropy_coef",
    "gradient_steps": "replay_ratio",
    "learning_rate": "lr",
    "n_envs": "num_envs",
    "n_sampled_goal": "hindsight",
    "target_update_interval": "target_every",
    "total_timesteps": "steps",
    "train_freq": "replay_ratio",
    "vf_coef": "value_coef",
}


def _unknown_key(key: str, prefix: str, cls: type[Options], root: Tree) -> UnknownKeyError:
    defaults = default_tree(root)
    known = [*flattened(defaults), *defaults]
    group, name = prefix[:-1], key.removeprefix(prefix)
    last = key.rpartition(".")[2]
    meant = [other for other in known if other.rpartition(".")[2] in (last, _IN_OTHER_LIBRARIES.get(last))]
    # The prefix is left out, or any two keys of a section would look alike.
    siblings = [other.removeprefix(prefix) for other in known if other.startswith(prefix)]
    hint = f" Did you mean {' or '.join(meant)}?" if meant else nearest_match(name, siblings, prefix)
    if group != "env" and f"{LEARNER}.{name}" not in known and (owners := _parts_with_key(group, name)):
        hint = f" It needs {' or '.join(f'{group}={part}' for part in owners)}."
    owner = f"{group}={root[group][TARGET]}" if group in BASES else group or "the top level"
    offered = ", ".join(option.name for option in fields(cls)) or "none"
    return UnknownKeyError(f"{key} is not a config key.{hint}\nKeys of {owner}: {offered}.", key)


def _parts_with_key(group: str, name: str) -> list[str]:
    return [part for part in BUILT_IN.get(group, ()) if name in part_class(group, part).__dataclass_fields__]
