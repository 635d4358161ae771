"""Trains a world model on real moves, fed with its own predictions. R is the size of a batch."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from rlrun.core.records import Array, Metrics, State
from rlrun.core.seeding import derive_rng
from rlrun.core.statistics import column_means
from rlrun.networks.optimizer import Optimizer
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.difficulty import Difficulty
from rlrun.runners.world.experience import Experience
from rlrun.runners.world.predicting import as_tensors, forecast_from, parts_of, predict

_ROWS_AT_ONCE = 256
_CHECKED_MOVES = 1024
_BACKGROUND_MOVES = 512
_LOGGED = "observation", "reward", "end"
_WARM_UP_UPDATES = 30
_FINAL_LR_SHARE = 0.03
_WEIGHT_BESIDE_AN_IMAGE = 0.1  # of the other losses, whose noisy gradients would drown a small sprite's


class Fitting:
    """Each row of a batch follows a real episode, and at the next gradient step goes on from the model's
    own prediction. So the model learns to mend its errors, and that costs no extra pass.
    """

    def __init__(self, model: WorldModel, experience: Experience, seed: int) -> None:
        self._model = model
        self._experience = experience
        self._seed = seed
        self._difficulty = Difficulty(model.config.focus, experience.stride)
        self._decaying = model.hidden_matrices() if model.config.weight_decay else []
        self._optimizer = Optimizer(
            model.parameters(), "world model's", muon=model.hidden_matrices(), max_grad_norm=1.0
        )

    def fit(self, updates: int, first_new_move: int, report: Callable[[int, str], None]) -> Metrics:
        """One round's training, on all training episodes so far."""
        model, experience = self._model, self._experience
        rng = derive_rng(self._seed, "model batches", first_new_move)
        training = experience.windows(1, held_out=False)
        spread = training[:: math.ceil(len(training) / _BACKGROUND_MOVES)]
        model.fit_backgrounds(parts_of(model, experience.situations(spread, 0)))
        for moves in _pieces(training[training >= first_new_move]):
            before = parts_of(model, experience.situations(moves, 0))
            model.fit_scales(before, as_tensors(model, experience.outcomes(moves)))

        if not first_new_move:
            self._difficulty.forget()  # a run that is resumed without its replay numbers its moves anew
        self._difficulty.choose_among(training)
        self._follow_episodes(updates, rng, report)
        held_out = experience.windows(1, held_out=True)
        return self._losses_on(training, "model/", rng) | self._losses_on(held_out, "model/held_out_", rng)

    def _follow_episodes(
        self, updates: int, rng: np.random.Generator, report: Callable[[int, str], None]
    ) -> None:
        model, experience, config = self._model, self._experience, self._model.config
        moves, weights = self._difficulty.draw(config.batch_size, rng)
        situations = experience.situations(moves, config.past_actions)
        for done in range(updates):
            action, real = experience.actions(moves), as_tensors(model, experience.outcomes(moves))
            predicted = predict(model, situations, action)
            losses = model.losses(predicted, real)
            total = self._learn_from(losses, weights, config.lr * _lr_share(done, updates))
            report(done + 1, f"loss {total:.3f}")

            anew = (rng.random(len(moves)) * config.unroll < 1) | (experience.moves_left(moves) == 1)
            if config.focus:
                mendable = model.mendable_loss(parts_of(model, situations), predicted, real).cpu().numpy()
                anew |= self._difficulty.note(moves, losses["observation"].detach().cpu().numpy(), mendable)
            new_moves, new_weights = self._difficulty.draw(len(moves), rng)
            moves = np.where(anew, new_moves, moves + experience.stride)
            weights = np.where(anew, new_weights, weights)
            situations = forecast_from(model, situations, action, predicted).situations
            situations = situations.replaced(anew, experience.situations(moves[anew], config.past_actions))

    def _learn_from(self, losses: dict[str, Tensor], weights: Array, lr: float) -> float:
        """The [R] `weights` undo the focus for rewards and ends, whose chances must stay the real ones."""
        model = self._model
        others = torch.stack([loss for name, loss in losses.items() if name != "observation"]).sum(0)
        shares = others.new_tensor(weights / weights.sum())
        side_weight = _WEIGHT_BESIDE_AN_IMAGE if model.spec.image_keys else 1.0
        total = losses["observation"].mean() + side_weight * (others * shares).sum()
        self._optimizer.minimize(total, lr)
        for matrix in self._decaying:
            matrix.detach().mul_(1 - lr * model.config.weight_decay)
        return total.item()

    @torch.no_grad()
    def _losses_on(self, moves: Array, prefix: str, rng: np.random.Generator) -> Metrics:
        """Of one step from real observations."""
        model, experience, rows = self._model, self._experience, []
        for piece in _pieces(rng.permutation(moves)[:_CHECKED_MOVES]):
            situations = experience.situations(piece, model.config.past_actions)
            predicted = predict(model, situations, experience.actions(piece))
            losses = model.losses(predicted, as_tensors(model, experience.outcomes(piece)))
            rows.append({f"{prefix}{name}_loss": losses[name].mean().item() for name in _LOGGED})
        return column_means(rows)

    def state_dict(self) -> State:
        return self._optimizer.state_dict() | {"losses": torch.from_numpy(self._difficulty.losses)}

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state)
        self._difficulty.losses = state.get("losses", torch.zeros(0)).numpy()


def _pieces(moves: Array) -> list[Array]:
    return np.array_split(moves, math.ceil(len(moves) / _ROWS_AT_ONCE)) if len(moves) else []


def _lr_share(done: int, updates: int) -> float:
    """It falls within each round, so that the policy always trains in a model that has settled."""
    return min((done + 1) / _WARM_UP_UPDATES, max(1 - done / updates, _FINAL_LR_SHARE))
