"""Trains a world model on real transitions, fed with its own predictions. R is the size of a batch."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlrun.core.errors import NumericError
from rlrun.core.metrics import mean_of_each
from rlrun.core.records import Array, Metrics
from rlrun.core.saved import Saved
from rlrun.core.seeding import derive_rng
from rlrun.networks.optimizer import MuonAdam, gradient_step
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.experience import Experience
from rlrun.runners.world.predicting import as_tensors, forecast_from, parts_of, predict
from rlrun.runners.world.priorities import Priorities

_ROWS_AT_ONCE = 256
_CHECKED_TRANSITIONS = 1024
_BACKGROUND_TRANSITIONS = 512
_LOGGED = "observation", "reward", "end"
_WARM_UP_UPDATES = 30
_FINAL_LR_SHARE = 0.03
_WEIGHT_BESIDE_AN_IMAGE = 0.1  # of the other losses, whose noisy gradients would drown a small sprite's


class ModelTrainer(Saved):
    """Each row of a batch follows a real episode, and at the next gradient step goes on from the model's
    own prediction. So the model learns to mend its errors, and that costs no extra pass.
    """

    SAVED = "*_optimizer", "_priorities.losses"

    def __init__(self, model: WorldModel, experience: Experience, seed: int) -> None:
        self._model = model
        self._experience = experience
        self._seed = seed
        self._priorities = Priorities(model.config.focus, experience.stride)
        self._optimizer = MuonAdam(model.parameters(), model.config.lr, muon=model.hidden_matrices())
        self._optimizer.param_groups[1]["weight_decay"] = model.config.weight_decay  # Muon's matrices alone

    def fit(self, updates: int, first_new_transition: int, report: Callable[[int, str], None]) -> Metrics:
        """One round's training, on all training episodes so far."""
        model, experience = self._model, self._experience
        rng = derive_rng(self._seed, "model batches", first_new_transition)
        training = experience.windows(1, held_out=False)
        spread = training[:: math.ceil(len(training) / _BACKGROUND_TRANSITIONS)]
        model.fit_backgrounds(parts_of(model, experience.states(spread, 0)))
        for transitions in _pieces(training[training >= first_new_transition]):
            before = parts_of(model, experience.states(transitions, 0))
            model.fit_scales(before, as_tensors(model, experience.outcomes(transitions)))

        if not first_new_transition:
            self._priorities.forget()  # a run that is resumed without its replay numbers its transitions anew
        self._priorities.choose_among(training)
        self._follow_episodes(updates, rng, report)
        held_out = experience.windows(1, held_out=True)
        return self._losses_on(training, "model/", rng) | self._losses_on(held_out, "model/held_out_", rng)

    def _follow_episodes(
        self, updates: int, rng: np.random.Generator, report: Callable[[int, str], None]
    ) -> None:
        model, experience, config = self._model, self._experience, self._model.config
        transitions, weights = self._priorities.draw(config.batch_size, rng)
        states = experience.states(transitions, config.past_actions)
        for done in range(updates):
            action, real = (
                experience.actions(transitions),
                as_tensors(model, experience.outcomes(transitions)),
            )
            predicted = predict(model, states, action)
            losses = model.losses(predicted, real)
            total = self._learn_from(losses, weights, config.lr * _lr_share(done, updates))
            report(done + 1, f"loss {total:.3f}")

            anew = (rng.random(len(transitions)) * config.unroll < 1) | (
                experience.transitions_left(transitions) == 1
            )
            if config.focus:
                mendable = model.mendable_loss(parts_of(model, states), predicted, real).cpu().numpy()
                anew |= self._priorities.note(
                    transitions, losses["observation"].detach().cpu().numpy(), mendable
                )
            new_transitions, new_weights = self._priorities.draw(len(transitions), rng)
            transitions = np.where(anew, new_transitions, transitions + experience.stride)
            weights = np.where(anew, new_weights, weights)
            states = forecast_from(model, states, action, predicted).states
            states = states.replaced(anew, experience.states(transitions[anew], config.past_actions))

    def _learn_from(self, losses: dict[str, Tensor], weights: Array, lr: float) -> float:
        """The [R] `weights` undo the focus for rewards and ends, whose rates must stay the real ones."""
        model = self._model
        others = torch.stack([loss for name, loss in losses.items() if name != "observation"]).sum(0)
        shares = others.new_tensor(weights / weights.sum())
        side_weight = _WEIGHT_BESIDE_AN_IMAGE if model.spec.image_keys else 1.0
        total = losses["observation"].mean() + side_weight * (others * shares).sum()
        norm = gradient_step(self._optimizer, total, lr, max_grad_norm=1.0)
        if not math.isfinite(total.item() + norm.item()):
            raise NumericError("NaN or infinity in the world model's loss or its gradient.")
        return total.item()

    @torch.no_grad()
    def _losses_on(self, transitions: Array, prefix: str, rng: np.random.Generator) -> Metrics:
        """Of one step from real observations."""
        model, experience, rows = self._model, self._experience, []
        for piece in _pieces(rng.permutation(transitions)[:_CHECKED_TRANSITIONS]):
            states = experience.states(piece, model.config.past_actions)
            predicted = predict(model, states, experience.actions(piece))
            losses = model.losses(predicted, as_tensors(model, experience.outcomes(piece)))
            rows.append({f"{prefix}{name}_loss": losses[name].mean().item() for name in _LOGGED})
        return mean_of_each(rows)


def _pieces(transitions: Array) -> list[Array]:
    return (
        np.array_split(transitions, math.ceil(len(transitions) / _ROWS_AT_ONCE)) if len(transitions) else []
    )


def _lr_share(done: int, updates: int) -> float:
    """It falls within each round, so that the policy always trains in a model that has settled."""
    return min((done + 1) / _WARM_UP_UPDATES, max(1 - done / updates, _FINAL_LR_SHARE))
