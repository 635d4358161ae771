"""The whole way from an env's observation to its action, as one module. R is the number of rows."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlrun.core.errors import UsageError
from rlrun.envs.spaces.masks import MASK
from rlrun.envs.spaces.nested import key_of
from rlrun.envs.spaces.observations import ObservationCodec, Recipe
from rlrun.envs.spaces.tensors import ActionWriter, PartReader, type_of
from rlrun.envs.teams.observations import AGENT_ID
from rlrun.networks.distributions import distribution_of
from rlrun.networks.policy import Policy

AGENT, MEMORY, NEXT_MEMORY = "agent", "memory", "next_memory"  # ONNX lets no output have an input's name


class GreedyPolicy(nn.Module):
    """`inputs` has each input's shape without the rows, and its type. `forward` takes them in that order."""

    def __init__(
        self, policy: Policy, codec: ObservationCodec, action_space: spaces.Space[Any], masked: bool
    ) -> None:
        super().__init__()
        self.policy, self._spec, self._masked = policy, policy.spec, masked
        with torch.no_grad():
            self._score_head, _ = policy.acting_heads()
        self._recipes = {key: recipe for key, (_, recipe) in codec.recipes().items()}
        self._readers = {key: PartReader(recipe) for key, recipe in self._recipes.items()}
        self._writer = ActionWriter(action_space, policy.spec.reading.revision)
        self.inputs = {
            key: (each.space.shape or (), _input_type(each)) for key, each in self._recipes.items()
        }
        self.outputs = [key_of(("action", *path)) for path in self._writer.paths]
        options = policy.spec.actions.num_options
        others: dict[str, tuple[tuple[int, ...], np.dtype[Any]]] = {}
        if AGENT_ID in policy.spec.observation:
            others[AGENT] = (), np.dtype(np.int64)
        # An observed mask is one input, which the network reads and the choice obeys.
        if masked and not (policy.spec.mask_in_observation and self.inputs.get(MASK, [0])[0] == (options,)):
            others[MASK] = (options,), np.dtype(bool)
        if policy.memory_size:
            others[MEMORY] = (policy.memory_size,), np.dtype(np.float32)
            self.outputs.append(NEXT_MEMORY)
        for name in self.inputs.keys() & {*others, *self.outputs}:
            raise UsageError(
                f"The observation has a part '{name}', and the ONNX file needs that name itself."
            )
        self.inputs |= others

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        given, actions, rows = (
            dict(zip(self.inputs, tensors, strict=True)),
            self._spec.actions,
            tensors[0].shape[0],
        )
        parts = []
        for key, part in self._spec.observation.items():
            if key == AGENT_ID:
                parts.append((given[AGENT][:, None] == torch.arange(part.size)).float())
            elif part.critic_only:
                parts.append(torch.zeros(rows, *part.shape))
            else:
                parts.append(self._readers[key](given[key]).float())
        features, _, memory = self.policy.features(
            parts, given.get(MEMORY) if self.policy.memory_size else None
        )
        mask = torch.ones(rows, len(actions.names), dtype=torch.bool)
        if self._masked:
            mask = torch.cat([given[MASK].bool(), mask[:, actions.num_options :]], 1)
        action = distribution_of(actions, self._score_head(features), mask).mode()
        if self.policy.SQUASHED:
            action = action.tanh()
        outputs = self._writer(action).values()
        return (*outputs, memory) if memory is not None else (*outputs,)


def _input_type(recipe: Recipe) -> np.dtype[Any]:
    """What had to be scaled to fit float32 comes in the env's own type."""
    return np.dtype(recipe.space.dtype) if recipe.is_scaled else type_of(recipe.space)
