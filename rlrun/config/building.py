"""From a config to its networks, new or with a checkpoint's weights."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rlrun.config.schema import Config
from rlrun.core.seeding import derive_seed
from rlrun.runs.checkpoints import Checkpoint

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy
    from rlrun.networks.world.model import WorldModel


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
