"""A dueling Q-network (Wang et al., 2016).

R is the number of rows, A of options, and G of choices in an action.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import Array, EnvSpec
from rlrun.core.reducer import REDUCER
from rlrun.networks.config import NetworkConfig
from rlrun.networks.distributions import ILLEGAL_LOGIT, distribution_of, log_softmax_by_choice
from rlrun.networks.heads import ValueHead
from rlrun.networks.layers import Affine, zeroed
from rlrun.networks.policy import Head, Policy
from rlrun.runners.dqn.config import DQNConfig


class Fit(NamedTuple):
    """Each [R]."""

    loss: Tensor
    error: Tensor  # what a priority follows: the error's size, or the divergence from the target
    q: Tensor  # on the rewards' scale


class QNetwork(Policy):
    """Q(s, a) = V(s) + A(s, a), where a choice's advantages average 0. Several choices add theirs.

    It plays with the advantages as scores, because a softmax over them is one over the Q-values.
    """

    choice_of: Tensor  # [A, G]: 1 where an option belongs to a choice
    first_options: Tensor  # [G]

    def __init__(self, config: DQNConfig, network: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__(network, spec, seed)
        self._configs = config, network
        self.action_head = zeroed(nn.Linear(self.actor_size, spec.num_actions * (config.atoms or 1)))
        self.value_head = ValueHead(self.critic_size, config.atoms or 1)
        sizes = [group.stop - group.start for group in spec.actions.groups]
        self.register_buffer("choice_of", torch.block_diag(*(torch.ones(each, 1) for each in sizes)))
        starts = torch.tensor([group.start for group in spec.actions.groups])
        self.register_buffer("first_options", starts, persistent=False)

    def centred(self, scores: Tensor) -> Tensor:
        """[..., A], with each choice's mean taken off its options."""
        if self.choice_of.shape[1] == 1:
            return scores - scores.mean(-1, keepdim=True)
        return scores - (scores @ self.choice_of / self.choice_of.sum(0)) @ self.choice_of.T

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """From normalised inputs to [R, A + 1] outputs on the unit scale: uncentred advantages, then V."""
        features = self.encoder(inputs)
        critics = self.critic_encoder(inputs) if self.critic_encoder else features
        return torch.cat([self.action_head(features), self.value_head(critics)], 1)

    def _expected_q(self, outputs: Tensor, probabilities: Tensor) -> Tensor:
        """[R] on the unit scale, under [R, A] probabilities of the options."""
        return outputs[:, -1] + (self.centred(outputs[:, :-1]) * probabilities).sum(1)

    def advantages(self, outputs: Tensor) -> Tensor:
        """[R, A], on the rewards' scale."""
        return self.centred(outputs[:, :-1]) * self.value_head.std()

    def log_policy(self, outputs: Tensor, action_mask: Tensor, temperature: float) -> Tensor:
        """[R, A]: the log softmax of the Q-values, among the options of each choice."""
        logits = (self.advantages(outputs) / temperature).clamp_(min=ILLEGAL_LOGIT / 2)
        return log_softmax_by_choice(logits.where(action_mask, ILLEGAL_LOGIT), self.spec.actions.groups)

    def greedy(self, outputs: Tensor, action_mask: Tensor) -> Tensor:
        """[R, A] probabilities, which are 1 for each choice's best legal option."""
        return distribution_of(self.spec.actions, self.advantages(outputs), action_mask).tempered(0)

    def options_of(self, action: Tensor) -> Tensor:
        """From [R, G] actions to their options' places among the A."""
        return action + self.first_options

    def entropy(self, log_policy: Tensor) -> Tensor:
        """[R]: what a soft value gains, for each unit of temperature."""
        return -(log_policy.exp() * log_policy).sum(1)

    def target(
        self, outputs: Tensor, probabilities: Tensor, reward: Tensor, by_choice: Tensor, discount: Tensor
    ) -> Tensor:
        """[R] y = `reward` + Σ `by_choice` + `discount` × Σ π(a') Q(s', a'). `by_choice` is [R, G or 1]."""
        return (
            reward
            + by_choice.sum(1)
            + discount * self._to_reward_scale(self._expected_q(outputs, probabilities))
        )

    def fit(self, outputs: Tensor, action: Tensor, target: Tensor) -> Fit:
        q = outputs[:, -1] + self.centred(outputs[:, :-1]).gather(1, self.options_of(action)).sum(1)
        loss = functional.mse_loss(q, self.value_head.to_unit_scale(target), reduction="none")
        return Fit(loss, loss.detach().sqrt(), self._to_reward_scale(q.detach()))

    def _to_reward_scale(self, q: Tensor) -> Tensor:
        return self.value_head.moments.mean + self.value_head.std() * q

    def acting_heads(self) -> tuple[Head, Head]:
        """Scores are in the value head's unit, so that a temperature means as much when rewards are tiny."""
        head, scale = self.action_head, self.value_head.std() / self.value_head.unit
        advantages = Affine(self.centred(head.weight.T).T * scale, self.centred(head.bias) * scale)
        return advantages, self.value_head.on_reward_scale()

    def state_value(self, scores: Array, value: Array, action_mask: Array) -> Array:
        """The best legal action's Q-value."""
        scores = np.where(action_mask, scores * self.value_head.unit, -np.inf)
        return value + sum(scores[..., group].max(-1, keepdims=True) for group in self.spec.actions.groups)

    @torch.no_grad()
    def rescale(self, targets: Tensor, predicted: Tensor, importance: Tensor | None = None) -> None:
        """Follow the scale of [R] targets. Differences between Q-values stay as they are."""
        if importance is not None:  # the mean error counts each row as the loss does
            predicted = targets.lerp(
                predicted, importance * REDUCER.group.size / REDUCER.sum(importance.mean())
            )
        before = self.value_head.std()
        self.value_head.rescale(targets[:, None], predicted[:, None], torch.ones_like(targets).bool())
        for parameter in self.action_head.parameters():
            parameter.mul_(before / self.value_head.std())

    @torch.no_grad()
    def reset(self, seed: int, keep: float) -> None:
        """The convolutions, or the user's module, keep a share of their weights. The rest starts anew."""
        fresh = type(self)(*self._configs, self.spec, seed).move_to(self.device)
        for (name, own), new in zip(self.named_parameters(), fresh.parameters(), strict=True):
            if own.requires_grad:
                own.lerp_(new, 1 - keep if name.split(".")[1] in ("stacks", "own") else 1)
