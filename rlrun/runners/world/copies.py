"""A world model as a planner's model. C is the number of copies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlrun.core.planning import Position
from rlrun.core.records import Array, Step
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.model_states import ModelStates, joined
from rlrun.runners.world.pictures import picture_of
from rlrun.runners.world.predicting import forecast


class LearnedModel:
    """A copy earns the expected reward, and terminates where that is likelier than not."""

    foresight = stochastic = False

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

    def copy(self, states: Sequence[ModelStates], seeds: Sequence[int]) -> None:
        self._copies = joined(states)
        self.observation = self._copies.observation

    def step(self, action: Array, moving: Array | None = None) -> Step:
        moving = np.ones(len(action), bool) if moving is None else moving
        # All go through the network: on the CPU, each new shape of a batch costs a new kernel.
        ahead = forecast(self._model, self._copies, action[:, 0])
        self._copies = ahead.states.replaced(~moving, self._copies.select(~moving))
        self.observation, terminal = (
            self._copies.observation,
            (moving & (ahead.end_probability > 0.5))[:, None],
        )
        self.observation.present[terminal] = False
        reward, bonus = ((each * moving)[:, None] for each in (ahead.reward, ahead.env_bonus))
        return Step(self.observation, reward, bonus, terminal, terminal, ended=[], episodes=[])

    def states(self, rows: Sequence[int]) -> list[ModelStates]:
        return [self._copies.select([row]) for row in rows]

    def picture(self) -> Array:
        return picture_of(self._model, self._copies, 0)
