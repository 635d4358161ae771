"""All that a world model knows of a game, and how a transition changes it. R is the number of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.core.records import ActionSpec, Array, Arrays, EnvSpec, Observation


@dataclass(frozen=True)
class ModelStates:
    arrays: Arrays  # the observation, each [R, ...]
    action_mask: Array  # [R, A] bool
    past: Array  # [R, P, A]: the latest actions, oldest first, as `ActionSpec.features`; 0 before the episode

    def __len__(self) -> int:
        return len(self.action_mask)

    @property
    def observation(self) -> Observation:
        arrays = {key: array[:, None] for key, array in self.arrays.items()}
        return Observation(arrays, self.action_mask[:, None], np.ones((len(self), 1), bool))

    def select(self, rows: Any) -> ModelStates:
        arrays = {key: array[rows] for key, array in self.arrays.items()}
        return ModelStates(arrays, self.action_mask[rows], self.past[rows])

    def replaced(self, rows: Any, others: ModelStates) -> ModelStates:
        """A copy, with `others` in these rows."""
        result = self.select(np.arange(len(self)))
        for key, array in result.arrays.items():
            array[rows] = others.arrays[key]
        result.action_mask[rows], result.past[rows] = others.action_mask, others.past
        return result

    def actions_with(self, actions: ActionSpec, action: Array) -> Array:
        """[R, P + 1, A]: what the model reads for a transition with [R, ...] `action`."""
        return np.concatenate([self.past, actions.features(action)[:, None]], 1)

    def following(
        self, spec: EnvSpec, action: Array, parts: Sequence[Array], action_mask: Array
    ) -> ModelStates:
        """After a transition that led to these vectors and newest frames."""
        arrays = {
            key: _slid(self.arrays[key], part) if spec.observation[key].frames > 1 else part
            for key, part in zip(spec.observation, parts, strict=True)
        }
        return ModelStates(arrays, action_mask, self.actions_with(spec.actions, action)[:, 1:])


def blank_states(spec: EnvSpec, count: int, past_actions: int) -> ModelStates:
    return ModelStates(
        {key: np.zeros((count, *part.shape), part.dtype) for key, part in spec.observation.items()},
        np.ones((count, spec.num_actions), bool),
        np.zeros((count, past_actions, spec.num_actions), np.float32),
    )


def joined(pieces: Sequence[ModelStates]) -> ModelStates:
    return ModelStates(
        {key: np.concatenate([each.arrays[key] for each in pieces]) for key in pieces[0].arrays},
        np.concatenate([each.action_mask for each in pieces]),
        np.concatenate([each.past for each in pieces]),
    )


def _slid(stacks: Array, frames: Array) -> Array:
    if stacks.shape[-1] == 4 and frames.shape[-1] == 1 and frames.dtype == np.uint8:
        # The usual stack. Shifting a pixel's four bytes as one word is quicker than copying each.
        return ((stacks.view("<u4") >> 8) | (frames.astype("<u4") << 24)).view(np.uint8)
    return np.concatenate([stacks[..., frames.shape[-1] :], frames], -1)
