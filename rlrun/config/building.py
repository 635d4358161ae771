"""From a config to its networks, new or with a checkpoint's weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rlrun.config.schema import Config
from rlrun.core.protocols import Wrapper
from rlrun.core.reducer import REDUCER
from rlrun.core.seeding import derive_seed
from rlrun.runs.checkpoints import Checkpoint

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


def build_policy(config: Config, device: str, checkpoint: Checkpoint | None = None) -> Policy | None:
    """A new policy, or the checkpoint's. None if the agent needs none."""
    if not config.agent.uses_policy:
        return None
    import torch

    policy = config.runner.learner.build_policy(
        config.network, config.played_env.spec, config.wrapper.HAS_BONUS, derive_seed(config.seed, "policy")
    )
    if checkpoint:
        policy.load_weights(checkpoint.state["policy"])
    return policy.move_to(torch.device(device))


def build_models(config: Config, device: str, checkpoint: Checkpoint | None = None) -> dict[str, Any]:
    """What the runner learns beside the policy: new, or the checkpoint's."""
    import torch

    models = config.runner.build_models(config.played_env.spec, config.seed, torch.device(device))
    if checkpoint:
        for name, model in models.items():
            model.load_state_dict(checkpoint.state[name])
    return models


def build_wrapper(config: Config, device: str) -> Wrapper | None:
    import torch

    return config.wrapper.build(
        config.played_env.spec, REDUCER.share(config.num_envs), config.seed, torch.device(device)
    )
