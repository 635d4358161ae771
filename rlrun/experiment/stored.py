"""Opens what earlier commands stored: a run's config, and the policy in one of its checkpoints."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.core.errors import TrustError, UsageError
from rlrun.core.records import EnvSpec
from rlrun.core.seeding import derive_seed
from rlrun.experiment.checks import completed
from rlrun.experiment.parts import BASES, TARGET, is_built_in, targets_in
from rlrun.experiment.schema import Config, EvalConfig, RecordConfig
from rlrun.experiment.settings import as_typed
from rlrun.experiment.trees import (
    Changes,
    Tree,
    flattened,
    merged,
    read_config,
    read_part,
    to_tree,
    with_changes,
)
from rlrun.runs.checkpoints import Checkpoint

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy
    from rlrun.networks.world.model import WorldModel

# Keys that leave what is learned as it is. A name that ends in a dot stands for its whole section.
_MACHINE_KEYS = ("device", "threads", "workers", "env_timeout", "run_dir")
RESUMABLE_KEYS = (
    *_MACHINE_KEYS,
    *("steps", "max_minutes", "checkpoint_every", "checkpoint_keep", "name", "tags", "eval.", "record."),
    "wandb.",
)
PLAYABLE_KEYS = (*_MACHINE_KEYS, "name", "tags", "eval.", "record.", "score.", "agent.", "env.")
_SIMULATED_ENV_KEYS = "runner.rollout_length", "runner.random_starts", "runner.first_from_beginning"


def foreign_code_in(tree: Tree) -> str | None:
    """The first key that names code from outside rlrun and its dependencies. None of it is imported."""
    for group, target in targets_in(tree).items():
        if not is_built_in(group, target):
            return f"{group}.{TARGET}={target}"
    return read_part("env", tree).foreign_code()


def check_trust(tree: Tree, source: Path, trust: bool) -> None:
    if not _is_trusted(trust) and (named := foreign_code_in(tree)):
        require_trust(named, source, trust)


def _is_trusted(trust: bool) -> bool:
    return trust or os.environ.get("RLRUN_TRUST") == "1"


def require_trust(named: str, source: Path, trust: bool) -> None:
    if not _is_trusted(trust):
        raise TrustError(
            f"{source} names code from outside rlrun ({named}), and opening it would run that code.\n"
            "If you trust it, add --trust, set RLRUN_TRUST=1, or call rlrun.load(..., trust=True)."
        )


def refused_changes(before: Config, after: Config, allowed: tuple[str, ...]) -> list[str]:
    """Each key outside `allowed` that differs, with both values."""
    old, new = flattened(to_tree(before)), flattened(to_tree(after))
    swapped = [group for group in BASES if old[f"{group}.{TARGET}"] != new[f"{group}.{TARGET}"]]
    sections = tuple(key for key in allowed if key.endswith("."))
    return [
        f"{key.removesuffix('.' + TARGET)} "
        f"(the run has {as_typed(old.get(key))}, not {as_typed(new.get(key))})"
        for key in old | new
        if old.get(key) != new.get(key)
        and key not in allowed
        and not key.startswith(sections)
        and (key.endswith(TARGET) or key.partition(".")[0] not in swapped)
    ]


def listed(keys: tuple[str, ...]) -> str:
    return ", ".join(key + "*" if key.endswith(".") else key for key in keys if key != "run_dir")


def config_for_playing(checkpoint: Checkpoint, source: Path, changes: Changes, trust: bool) -> Config:
    """The checkpoint's config with the changes that evaluating and recording allow."""
    check_trust(checkpoint.config, source, trust)
    # Where the run was trained says nothing about this machine.
    stored: Tree = checkpoint.config | {"device": "auto", "workers": None}
    for section, defaults in (("eval", EvalConfig()), ("record", RecordConfig())):
        # A stored 0 only said that training should skip this job.
        stored[section] = stored[section] | {"episodes": stored[section]["episodes"] or defaults.episodes}
    config = read_config(with_changes(stored, changes))
    if config.plans and "agent" in changes.groups:
        config = read_config(with_changes(*_for_a_new_planner(config, stored, changes, checkpoint)))
    playable = PLAYABLE_KEYS + _SIMULATED_ENV_KEYS * bool(config.world)
    if refused := refused_changes(read_config(stored), config, playable):
        raise UsageError(
            f"These belong to training: {'; '.join(refused)}.\nYou can change {listed(playable)}."
        )
    if config.agent.uses_policy and "policy" not in checkpoint.state:
        raise UsageError(f"{source} holds no policy, because its agent learned none. Use agent=random.")
    if config.agent.uses_policy or config.plans_in_learned_model or config.env.simulated:
        check_spaces(config, checkpoint, changes.typed)
    return completed(config)


def check_spaces(config: Config, checkpoint: Checkpoint, typed: list[str]) -> None:
    if (needed := checkpoint.spaces) != (offered := spaces_of(config.played_env.spec)):
        raise UsageError(
            f"The run was trained on {spaces_in_words(needed)}, but with "
            f"{' '.join(typed) or 'this version'} the env has {spaces_in_words(offered)}.\n"
            "Keep the keys that set these, such as Atari's env.frame_size, at the run's values."
        )


def _for_a_new_planner(
    config: Config, stored: Tree, changes: Changes, checkpoint: Checkpoint
) -> tuple[Tree, Changes]:
    """Its family's defaults, the score's cell alone, and no policy where the run has none."""
    base = {"base": "policy" if "policy" in checkpoint.state else "random"}
    agent = merged(base, changes.tuned_agents.get(config.env.family, {}), changes.groups["agent"])
    score = completed(config).score
    cell = {"eval": {"temps": [score.temp], "noops": [score.noops]}}
    return merged(stored, cell), replace(changes, groups=changes.groups | {"agent": agent})


def spaces_of(spec: EnvSpec) -> dict[str, Any]:
    actions: int | str = spec.num_actions
    if spec.actions.continuous:
        actions = f"{spec.num_actions} continuous"
    elif spec.actions.choices:
        actions = "×".join(map(str, spec.actions.choices))
    return {
        "observation": {key: list(part.shape) for key, part in spec.observation.items()},
        "actions": actions,
    }


def spaces_in_words(spaces: dict[str, Any]) -> str:
    parts = (f"'{key}' of {'×'.join(map(str, shape))}" for key, shape in spaces["observation"].items())
    return f"{', '.join(parts)} and {spaces['actions']} actions"


def build_policy(config: Config, device: str, checkpoint: Checkpoint | None = None) -> Policy | None:
    """A new policy, or the checkpoint's. None if the agent needs none."""
    if not config.agent.uses_policy:
        return None
    import torch

    policy = config.runner.learner.build_policy(
        config.network, config.played_env.spec, config.wrapper.HAS_BONUS, derive_seed(config.seed, "policy")
    )
    if checkpoint:
        policy.load_state_dict(checkpoint.state["policy"])
    return policy.move_to(torch.device(device))


def build_world_model(config: Config, device: str, checkpoint: Checkpoint | None = None) -> WorldModel | None:
    """A new one, or the checkpoint's. None if the runner learns none."""
    if not config.world:
        return None
    import torch

    from rlrun.networks.world.model import WorldModel

    seed = derive_seed(config.seed, "world model")
    model = WorldModel(config.world.model, config.played_env.spec, seed, torch.device(device))
    if checkpoint:
        model.load_state_dict(checkpoint.state["world_model"])
    return model
