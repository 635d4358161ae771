"""The whole way from an env's observation to its action, as one module. R is the number of rows."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlrun.core.errors import UsageError
from rlrun.core.traits import HUGE
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.masks import MASK
from rlrun.envs.spaces.nested import key_of, leaves
from rlrun.envs.spaces.observations import ObservationCodec, Recipe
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
        self._actions, self._leaves = (
            action_codec(action_space, policy.spec.reading.revision).parts(),
            dict(leaves(action_space)),
        )
        self.inputs = {
            key: (each.space.shape or (), _input_type(each)) for key, each in self._recipes.items()
        }
        self.outputs = [key_of(("action", *path)) for path, _, _ in self._actions]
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
                parts.append(_read(given[key], self._recipes[key]))
        features, _, memory = self.policy.features(
            parts, given.get(MEMORY) if self.policy.memory_size else None
        )
        mask = torch.ones(rows, len(actions.names), dtype=torch.bool)
        if self._masked:
            mask = torch.cat([given[MASK].bool(), mask[:, actions.num_options :]], 1)
        action = distribution_of(actions, self._score_head(features), mask).mode()
        if self.policy.SQUASHED:
            action = action.tanh()
        outputs = [
            _for_env(action[:, place], self._leaves[path], *codec.offset_and_factor())
            for path, codec, place in self._actions
        ]
        return (*outputs, memory) if memory is not None else (*outputs,)


def _type_of(space: spaces.Space[Any]) -> np.dtype[Any]:
    dtype = np.dtype(space.dtype)
    return np.dtype(np.float32) if dtype.kind == "f" else dtype


def _constant(array: Any) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32))


def _input_type(recipe: Recipe) -> np.dtype[Any]:
    """What had to be scaled to fit float32 comes in the env's own type."""
    return np.dtype(recipe.space.dtype) if recipe.is_scaled else _type_of(recipe.space)


def _read(value: Tensor, recipe: Recipe) -> Tensor:
    numbers = (value.double() if recipe.is_scaled else value.float()).reshape(value.shape[0], -1)
    if recipe.limit is not None:
        capped = numbers.minimum(torch.tensor(recipe.limit)).maximum(torch.tensor(-recipe.limit))
        numbers = torch.where(numbers.abs() < HUGE, numbers, capped)
    if recipe.offset_and_factor:
        offset, factor = (torch.tensor(each).flatten() for each in recipe.offset_and_factor)
        numbers = ((numbers - offset) * factor).float()
    if not np.array_equal(source := recipe.source.ravel(), np.arange(numbers.shape[1])):
        numbers = numbers.index_select(1, torch.from_numpy(source))
    numbers = numbers.reshape(-1, *recipe.source.shape)
    return numbers if recipe.equals is None else (numbers == _constant(recipe.equals)).float()


def _for_env(action: Tensor, space: spaces.Space[Any], offset: Any, factor: Any) -> Tensor:
    values = _constant(offset) + _constant(factor) * action.float().reshape(-1, *space.shape or ())
    dtype = torch.from_numpy(np.zeros((), _type_of(space))).dtype
    if isinstance(space, spaces.Box):
        values = values if dtype.is_floating_point else values.round()
        values = values.maximum(_constant(space.low)).minimum(_constant(space.high))
    return values.to(dtype)
