"""A world model as a planner's model. C is the number of copies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlrun.core.planning import ImaginedStep, Position
from rlrun.core.records import Array, Observation
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.model_states import ModelStates, joined
from rlrun.runners.world.pictures import picture_of
from rlrun.runners.world.predicting import forecast


class LearnedModel:
    """A copy earns the expected reward, and terminates where that is likelier than not."""

    foresight = chance = False

    def __init__(self, model: WorldModel, width: int) -> None:
        self.spec = replace(model.spec, can_render=True)
        self.width = width
        self._model = model

    def state_at(self, position: Position) -> ModelStates:
        observation, count = position.observation, self._model.config.past_actions
        past = np.zeros((1, count, self.spec.num_actions), np.float32)
        if known := min(count, len(position.actions)):
            past[0, -known:] = self.spec.actions.features(position.actions[-known:, 0])
        arrays = {key: array[:, 0] for key, array in observation.arrays.items()}
        return ModelStates(arrays, observation.action_mask[:, 0], past)

    def copy(self, states: Sequence[ModelStates], seeds: Sequence[int]) -> Observation:
        self._copies = joined(states)
        return self._copies.observation

    def step(self, action: Array, moving: Array) -> ImaginedStep:
        # All go through the network: on the CPU, each new shape of a batch costs a new kernel.
        ahead = forecast(self._model, self._copies, action[:, 0])
        self._copies = ahead.states.replaced(~moving, self._copies.select(~moving))
        terminated = moving & (ahead.end_chance > 0.5)
        return ImaginedStep(
            self._copies.observation, ahead.reward * moving, terminated, np.zeros_like(moving)
        )

    def states(self, rows: Sequence[int]) -> list[ModelStates]:
        return [self._copies.select([row]) for row in rows]

    def picture(self) -> Array:
        return picture_of(self._model, self._copies, 0)
