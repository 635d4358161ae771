"""A checkpoint's config, and which of its keys a later command may change."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlrun.config.checks import completed
from rlrun.config.dicts import Tree, flattened, merged, with_values
from rlrun.config.evaluated import evaluated, own_env_keys, with_eval_env_read
from rlrun.config.layers.switches import with_switches
from rlrun.config.parsing.options import Role
from rlrun.config.parts import BASES, TARGET
from rlrun.config.roles import is_among, keys_with
from rlrun.config.schema import Config, EvalConfig, RecordConfig
from rlrun.config.settings import as_typed
from rlrun.config.structuring import Changes, read_config, to_tree, with_changes
from rlrun.config.trust import Trust
from rlrun.core.errors import UsageError
from rlrun.core.records import EnvSpec
from rlrun.core.traits import Traits
from rlrun.runs.checkpoints import Checkpoint
from rlrun.system.user_code import is_file_name, split_reference

RESUMABLE_KEYS, PLAYABLE_KEYS = keys_with(Role.RESUME), keys_with(Role.PLAY)


def refused_changes(before: Config, after: Config, allowed: tuple[str, ...]) -> list[str]:
    """Each key outside `allowed` that differs, with both values."""
    old, new = flattened(to_tree(before)), flattened(to_tree(after))
    swapped = [group for group in BASES if old[f"{group}.{TARGET}"] != new[f"{group}.{TARGET}"]]
    return [
        f"{key.removesuffix('.' + TARGET)} "
        f"(the run has {as_typed(old.get(key))}, not {as_typed(new.get(key))})"
        for key in old | new
        if _without_folders(old.get(key)) != _without_folders(new.get(key))
        and not is_among(key, allowed)
        and (key.endswith(TARGET) or key.partition(".")[0] not in swapped)
    ]


def _without_folders(value: Any) -> Any:
    """A .py file may have moved with its project. Its hash tells whether it is still the same."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_without_folders, value)]
    return Path(value).name if isinstance(value, str) and is_file_name(split_reference(value)[0]) else value


def listed(keys: tuple[str, ...]) -> str:
    return ", ".join(
        key + "*" if key.endswith(".") else key for key in keys if not key.endswith(("run_dir", ".pickled"))
    )


def config_for_playing(checkpoint: Checkpoint, source: Path, changes: Changes, trust: Trust) -> Config:
    """The checkpoint's config with the changes that evaluating and recording allow."""
    # This machine may lack the run's GPU, and have other cores.
    stored: Tree = trust.open(checkpoint.config)
    stored = stored | {"device": "cpu" if stored.get("device") == "cpu" else "auto", "workers": None}
    stored["replicas"] = 1
    for section, defaults in (("eval", EvalConfig()), ("record", RecordConfig())):
        # A stored 0 only said that training should skip this job.
        stored[section] = stored[section] | {"episodes": stored[section]["episodes"] or defaults.episodes}
    changes = with_typed_switches(stored, changes)
    # What is typed for `env` now wins over what the run has in `eval.env`.
    own = {
        key: value
        for key, value in own_env_keys(stored).items()
        if not is_among(key, (*changes.values, *changes.groups))
    }
    stored["eval"]["env"] = with_values({}, own).get("env", {})
    config = read_config(with_changes(stored, changes))
    is_another_protocol = "env" in changes.groups or any(
        key.endswith("env.protocol") for key in changes.values
    )
    if is_another_protocol and (own := evaluated(config).env.evaluation_defaults()):
        stored = merged(stored, {"eval": own, "score": {"noops": None}})
        config = read_config(with_changes(stored, changes))
    if config.plans and "agent" in changes.groups:
        config = read_config(with_changes(*_for_a_new_planner(config, stored, changes, checkpoint)))
    playable = PLAYABLE_KEYS + keys_with(Role.PLAY, type(config.runner), "runner.")
    if refused := refused_changes(read_config(stored), config, playable):
        raise UsageError(
            f"These belong to training: {'; '.join(refused)}.\nYou can change {listed(playable)}."
        )
    if config.agent.uses_policy and "policy" not in checkpoint.state:
        raise UsageError(f"{source} holds no policy, because its agent learned none. Use agent=random.")
    if config.agent.uses_policy or config.plans_in_learned_model or config.env.simulated:
        check_spaces(config, checkpoint.spaces, changes.typed)
    return completed(with_eval_env_read(config)).with_traits(Traits.from_data(checkpoint.traits))


def with_typed_switches(stored: Tree, changes: Changes) -> Changes:
    switched = flattened(with_switches(with_changes(stored, changes), with_values({}, changes.values)))
    return replace(changes, values=changes.values | switched)


def check_spaces(config: Config, needed: dict[str, Any], typed: list[str]) -> None:
    if needed != (offered := spaces_of(config.played_env.spec)):
        raise UsageError(
            f"The policy is for {spaces_in_words(needed)}, but with "
            f"{' '.join(typed) or 'this version'} the env has {spaces_in_words(offered)}.\n"
            "Keep the keys that set these, such as Atari's env.frame_size, at the run's values."
        )


def _for_a_new_planner(
    config: Config, stored: Tree, changes: Changes, checkpoint: Checkpoint
) -> tuple[Tree, Changes]:
    """Its family's defaults, only the scored setting, and no policy where the run has none."""
    base = {"base": "policy" if "policy" in checkpoint.state else "random"}
    agent = merged(base, changes.tuned_agents.get(config.env.family, {}), changes.groups["agent"])
    groups = changes.groups | {"agent": agent}
    return merged(stored, {"eval": config.scored_setting}), replace(changes, groups=groups)


def spaces_of(spec: EnvSpec) -> dict[str, Any]:
    choices = "×".join(map(str, spec.actions.choices))
    continuous = f"{spec.actions.num_continuous} continuous" * spec.actions.continuous
    actions = " + ".join(filter(None, (choices, continuous))) or spec.num_actions
    return {
        "observation": {key: list(part.shape) for key, part in spec.observation.items()},
        "actions": actions,
    }


def spaces_in_words(spaces: dict[str, Any]) -> str:
    parts = (f"'{key}' of {'×'.join(map(str, shape))}" for key, shape in spaces["observation"].items())
    return f"{', '.join(parts)} and {spaces['actions']} actions"
