"""Between a world model's tensors and the arrays of states. R is the number of rows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlrun.core.errors import NumericError
from rlrun.core.records import Array
from rlrun.networks.world.model import Outcome, WorldModel
from rlrun.runners.world.experience import RealOutcome
from rlrun.runners.world.model_states import ModelStates


@dataclass(frozen=True)
class Forecast:
    states: ModelStates
    reward: Array  # [R], expected
    env_bonus: Array  # [R], expected
    end_probability: Array  # [R]


def parts_of(model: WorldModel, states: ModelStates) -> list[Tensor]:
    return [_tensor(model, states.arrays[key]) for key in model.spec.observation]


def as_tensors(model: WorldModel, real: RealOutcome) -> Outcome:
    others = (_tensor(model, each) for each in (real.reward, real.env_bonus, real.terminal, real.action_mask))
    return Outcome([_tensor(model, part) for part in real.parts], *others)


def predict(model: WorldModel, states: ModelStates, action: Array) -> Outcome:
    actions = states.actions_with(model.spec.actions, action)
    return model(parts_of(model, states), _tensor(model, actions))


def forecast_from(model: WorldModel, states: ModelStates, action: Array, predicted: Outcome) -> Forecast:
    parts, *others = model.expected(predicted)
    reward, env_bonus, end_probability, mask_probability = (each.cpu().numpy() for each in others)
    if not np.isfinite(reward + end_probability).all():
        raise NumericError("NaN or infinity in the world model's prediction.")
    action_mask = mask_probability > 0.5
    for group in model.spec.actions.groups:  # each choice keeps an option
        action_mask[np.arange(len(action_mask)), group.start + mask_probability[:, group].argmax(1)] = True
    following = states.following(model.spec, action, [part.cpu().numpy() for part in parts], action_mask)
    return Forecast(following, reward, env_bonus, end_probability)


@torch.no_grad()
def forecast(model: WorldModel, states: ModelStates, action: Array) -> Forecast:
    """What the model expects after [R, ...] `action`."""
    return forecast_from(model, states, action, predict(model, states, action))


def _tensor(model: WorldModel, array: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(model.device)
