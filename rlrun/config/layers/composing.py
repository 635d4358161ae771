"""Layers a config. Later layers win:

1. the general defaults in the dataclasses, and the network that suits the observation;
2. the tuned defaults in configs/tuned/: for all envs, for the env's family, and for the env itself;
3. the defaults in a user's own config class, then the YAML files that Hydra composes;
4. the file given with --config;
5. what is typed.
"""

import copy
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rlrun.agents.config import PlanningConfig
from rlrun.config.dicts import Tree, flattened, merged
from rlrun.config.evaluated import evaluated_env, own_env_keys, with_eval_env_read
from rlrun.config.layers import surprises
from rlrun.config.layers.catalog import BUILT_IN, Catalog
from rlrun.config.layers.interpolating import escaped, interpolated
from rlrun.config.layers.origins import DERIVED, TYPED, Layers, by_option, origins_of
from rlrun.config.layers.overrides import GROUPS, Overrides
from rlrun.config.layers.switches import with_switches
from rlrun.config.layers.tuned import tuned_blocks, tuned_layers
from rlrun.config.named_code import encoder_in
from rlrun.config.parsing.unquoted import as_written
from rlrun.config.parsing.yaml_files import read_yaml
from rlrun.config.parts import TARGET, part_class
from rlrun.config.schema import Config
from rlrun.config.structuring import (
    Changes,
    default_tree,
    own_defaults,
    read_config,
    read_env,
    with_changes,
    with_dotted_keys_nested,
)
from rlrun.config.trust import Trust
from rlrun.core.errors import UnknownKeyError, UsageError
from rlrun.envs.config import EnvConfig
from rlrun.runners.config import AnyRunnerConfig
from rlrun.runs.folder import RECORD, RunFolder
from rlrun.runs.migrations.configs import migrated
from rlrun.system.user_code import with_absolute_path

logger = logging.getLogger(__name__)

# A user's runner or agent file may leave out `_target_`.
_DEFAULT_TARGETS = {"runner": {TARGET: "ppo"}, "agent": {TARGET: "policy"}}
_KEYS_THAT_REPLICAS_SHARE = {"replicas", "num_envs", "overlap", "runner.batch_size", "runner.rollout_steps"}
_ENDLESS = 10**12  # steps


@dataclass(frozen=True)
class Composition:
    config: Config
    given_keys: tuple[str, ...]  # those that a word or a file sets; all others have their defaults
    layers: Callable[[], Layers]  # for --why; computed on demand, because Hydra composes each option again


def compose(
    overrides: Overrides,
    catalog: Catalog,
    saved: Path | None = None,
    trust: Trust | None = None,
    check_trust: Callable[[Tree], object] | None = None,
) -> Composition:
    """`saved` is the --config file. `check_trust` sees the given values before their code is imported."""
    if "experiment" in overrides.choices and saved:
        raise UsageError("experiment=... and --config both set a whole run. Give one of them.")
    named, start = _read_saved(saved, trust or Trust()) if saved else ({}, {})
    choices, values = _resolved(replace(overrides, choices=named | overrides.choices), catalog)
    if saved:
        surprises.warn_about_replaced_sections(saved, start, overrides.choices)
    for group in overrides.choices:
        start.pop(group, None)
    if start.get("replicas") not in (None, 1) and (
        overrides.choices or values.keys() & _KEYS_THAT_REPLICAS_SHARE
    ):
        start |= {"replicas": None, "threads": None}  # the file's may not suit the run that this describes
    if "env" in overrides.choices:
        start.pop("score", None)  # like `eval.env`, it belongs to the file's env
        if isinstance(start.get("eval"), dict):
            start["eval"].pop("env", None)

    whole_groups = [
        group for group in GROUPS if isinstance(start.get(group), dict) and TARGET in start[group]
    ]
    own_scenario = "env.config_path" in values or (
        isinstance(start.get("env"), dict) and "config_path" in start["env"]
    )
    if "env" in whole_groups or (own_scenario and not choices.keys() & {"env", "experiment"}):
        # Not the default env, whose rules and score would silently apply to another game.
        choices["env"] = "doom"
    composed = merged(_DEFAULT_TARGETS, _with_typed_options_on_top(choices, catalog))
    files = merged({key: value for key, value in composed.items() if key not in whole_groups}, escaped(start))
    chosen = with_changes(files, Changes(values=values))

    def given() -> Layers:
        return by_option(files, choices, catalog) | {f"--config {saved}": start, TYPED: values}

    if check_trust:
        check_trust(chosen)
    try:
        config, defaults = _over_the_defaults(chosen)
    except UnknownKeyError as error:
        if (source := origins_of({error.key: None}, given())[error.key]) in (TYPED, DERIVED):
            raise
        raise UsageError(f"{error}\nIt is set by {source}.") from None
    surprises.warn_about_protocol(files, config, overrides.values)
    surprises.warn_about_pinned_counts(files, config, overrides.values)
    surprises.warn_about_keys_without_effect(config, overrides.values)
    return Composition(config, tuple(flattened(chosen)), lambda: defaults | given())


def _over_the_defaults(chosen: Tree) -> tuple[Config, Layers]:
    """The config, and the layers of defaults in it."""
    chosen = merged(of_own_classes := escaped(own_defaults(chosen)), chosen)
    general = default_tree(chosen)
    runner = part_class("runner", chosen["runner"][TARGET])
    assert issubclass(runner, AnyRunnerConfig)
    general["env"]["uint8_images_only"] = runner.UINT8_IMAGES_ONLY
    chosen = with_switches(merged(general, chosen), chosen)
    chosen["env"] |= escaped(_read_env(general, chosen).pinned_values())
    if isinstance(encoder := encoder_in(chosen), str):
        chosen["network"]["encoder"] = with_absolute_path(encoder)
    env = _read_env(general, chosen)
    scored = evaluated_env(interpolated(merged(general, chosen))) if own_env_keys(chosen) else env
    network = f"network/{_network_for(env)}.yaml"
    layers = {
        "default": general,
        network: {"network": read_yaml(BUILT_IN / network)},
        "the env's protocol": {"eval": scored.evaluation_defaults()},
        **tuned_layers(env, chosen),
    }
    if chosen.get("minutes") is not None:
        if runner.IN_ROUNDS:
            raise UsageError("This runner plans its rounds by steps, so give steps in place of minutes.")
        layers["minutes"] = {"steps": _ENDLESS}
    if issubclass(part_class("agent", chosen["agent"][TARGET]), PlanningConfig):
        scored_setting = read_config(interpolated(merged(*layers.values(), chosen))).scored_setting
        layers["a planner plays only the scored setting"] = {"eval": scored_setting}
    defaults = merged(*layers.values())
    config = read_config(interpolated(merged(defaults, chosen)))
    if keys := [key for key in runner.SHRINK_WITH_STEPS if key not in chosen["runner"]]:
        usual = read_config(interpolated(merged(defaults, chosen, {"steps": defaults["steps"]}))).steps
        if (steps := config.schedule_steps or config.steps) < usual:
            shrunk: Tree = {key: math.ceil(getattr(config.runner, key) * steps / usual) for key in keys}
            layers["shrunk for a short run"] = {"runner": shrunk}
            config = replace(config, runner=replace(config.runner, **shrunk))
    # `env` has cached its spec, which takes making the env.
    config = replace(config, env=env) if config.env == env else config
    return with_eval_env_read(config), layers | {"your config class": of_own_classes}


def _read_env(*layers: Tree) -> EnvConfig:
    return read_env(interpolated(merged(*layers)))


def _network_for(env: EnvConfig) -> str:
    return "grid" if env.family == "grids" else "small" if env.spec.image_keys else "mlp"


def compose_changes(overrides: Overrides, catalog: Catalog) -> Changes:
    """What was typed, for laying over a stored config."""
    if "experiment" in overrides.choices:
        raise UsageError("experiment=... sets up a new run, and cannot be applied to a stored one.")
    choices, values = _resolved(overrides, catalog)
    for key in values.keys() & {"env.id", "eval.env.id", "network.encoder", "agent.script"}:
        values[key] = with_absolute_path(values[key]) if isinstance(values[key], str) else values[key]
    composed = interpolated(merged(_DEFAULT_TARGETS, catalog.compose(choices))) if choices else {}
    groups = {group: composed[group] for group in choices if composed.get(group)}
    if "env" in choices:
        score = {"metric": "return", "goal": None} | composed.get("score", {})
        values = {f"score.{key}": value for key, value in score.items()} | values
    agent = groups.get("agent", {}).get(TARGET)
    tuned_agents = {family: block["agent"] for family, block in tuned_blocks(str(agent)).items()}
    return Changes(groups, values, overrides.typed, tuned_agents)


def _resolved(overrides: Overrides, catalog: Catalog) -> tuple[dict[str, str], dict[str, Any]]:
    """Each group's option, and the typed values over those that a name such as `env=ALE/Pong-v5` implies."""
    choices: dict[str, str] = {}
    implied: dict[str, Any] = {}
    for group, name in overrides.choices.items():
        choices[group], values = catalog.resolve(group, name)
        implied |= values
    return choices, implied | overrides.values


def _with_typed_options_on_top(choices: dict[str, str], catalog: Catalog) -> Tree:
    """Hydra lays an experiment over the options, so a preset's layers would undo `network=nature`."""
    composed = catalog.compose(choices)
    options = {group: option for group, option in choices.items() if group != "experiment"}
    if not options or options == choices:
        return composed
    typed = {group: values for group, values in catalog.compose(options).items() if group in options}
    for group in typed.keys() & {"runner", "wrapper"}:
        preset = catalog.compose({"experiment": choices["experiment"]})[group]
        own = preset.get(TARGET)
        if own not in ("none", typed[group].get(TARGET, own)) and len(preset) > 1:
            logger.warning(
                f"The experiment's {group} settings are for {own}, and are left out. "
                f"An experiment chooses its {group} with `override /{group}: NAME` in its defaults."
            )
            del composed[group]
    return merged(composed, typed)


def _read_saved(path: Path, trust: Trust) -> tuple[dict[str, str], Tree]:
    """The options that the file chooses, and its values."""
    folder = path.parent if path.is_file() else path
    if (folder / RECORD).is_file() and (path == folder or path.name == "config.yaml"):
        # A run's config is whole, and is used just as it was checked.
        return {}, copy.deepcopy(trust.open(RunFolder(folder).read_config()))
    if not (tree := read_yaml(path)):
        raise UsageError(f"--config {path} sets nothing. Leave it out to train on the defaults.")
    named = {group: as_written(tree.pop(group)) for group in GROUPS if isinstance(tree.get(group), str)}
    tree = with_dotted_keys_nested(tree, path)
    is_whole = isinstance(tree.get("env"), dict) and "simulated" in tree["env"]  # as --cfg prints it
    return named, migrated(tree) if is_whole else tree
