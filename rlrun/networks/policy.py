"""The actor and its critic. R is the number of rows."""

from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import Array, Arrays, EnvSpec, State
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import Encoder, zeroed
from rlrun.networks.heads import ValueHead
from rlrun.networks.memory import LSTM
from rlrun.networks.normalizers import Normalizer

# A deviation of 0.6, where the bounds are −1 and 1: most draws are within them, and some reach them.
_FIRST_LOG_DEVIATION = -0.5


class BoundPolicy(Protocol):
    def __call__(
        self, parts: list[Tensor], memory: Tensor | None = None, fresh: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """From `Policy.rows` to scores, values [R, H] and the next memory.

        Scores are the options' logits, then the amounts' means and log deviations. With memory [S, M],
        the rows are L steps of S sequences, and `fresh` [L, S] marks the steps that open an episode.
        """


class Policy(nn.Module):
    """Both heads start at zero. A new policy is therefore uniform and worth 0 whatever its inputs' scale,
    and its first rollout doubles as the random play to which the normalisers are fitted.

    A critic that reads a team's global state shares no layer with the actor.
    """

    def __init__(self, config: NetworkConfig, spec: EnvSpec, value_heads: int, seed: int) -> None:
        super().__init__()
        self.spec = spec
        generator = torch.Generator().manual_seed(seed)
        parts = list(spec.observation.values())
        self._keys = list(spec.observation)
        self.input_normalizers = [Normalizer(part) for part in parts]
        self.normalizers = nn.ModuleList(self.input_normalizers)
        self._own_parts = len(spec.own_keys)
        shared = config.shared and self._own_parts == len(parts)
        self.encoder = Encoder(config, parts[: self._own_parts], generator)
        self.critic_encoder = None if shared else Encoder(config, parts, generator)
        width, critic_width = self.encoder.size, (self.critic_encoder or self.encoder).size
        cells = config.memory_size if config.memory else 0
        self.lstm = LSTM(width, cells, generator) if cells else None
        self.critic_lstm = LSTM(critic_width, cells, generator) if cells and not shared else None
        self.memory_size = 2 * cells * (1 if shared else 2)
        self.action_head = zeroed(nn.Linear(width + cells, spec.num_actions))
        self.value_head = ValueHead(critic_width + cells, value_heads)
        self.log_deviation = None
        if spec.actions.continuous:
            self.log_deviation = nn.Parameter(torch.full((spec.actions.num_amounts,), _FIRST_LOG_DEVIATION))
        self.device = torch.device("cpu")

    def move_to(self, device: torch.device) -> "Policy":
        self.device = device
        return self.to(device)

    def rows(self, arrays: Arrays, leading_axes: int) -> list[Tensor]:
        """An observation's parts as [R, ...] tensors on the device. Images travel as uint8."""
        return [
            torch.from_numpy(arrays[key].reshape(-1, *arrays[key].shape[leading_axes:])).to(self.device)
            for key in self._keys
        ]

    def bind(self, reward_scale: bool) -> BoundPolicy:
        """The network as a function. Good until the weights or normalisers change."""
        normalizers, scales = zip(*(normalizer.bind() for normalizer in self.input_normalizers), strict=True)
        own = self._own_parts
        encode = self.encoder.bind(list(scales[:own]))
        encode_for_critic = self.critic_encoder.bind(list(scales)) if self.critic_encoder else None
        action_head = self.action_weights(reward_scale)
        value_head = self.value_head.weights(reward_scale)
        log_deviation = self.log_deviation

        def outputs_of(
            parts: list[Tensor], memory: Tensor | None = None, fresh: Tensor | None = None
        ) -> tuple[Tensor, Tensor, Tensor | None]:
            inputs = [normalize(part) for normalize, part in zip(normalizers, parts, strict=True)]
            features = encode(inputs[:own])
            critic_features = encode_for_critic(inputs) if encode_for_critic else features
            if memory is not None:
                features, critic_features, memory = self._remember(features, critic_features, memory, fresh)
            scores = functional.linear(features, *action_head)
            if log_deviation is not None:
                scores = torch.cat([scores, log_deviation.expand(len(scores), -1)], 1)
            return scores, functional.linear(critic_features, *value_head), memory

        return outputs_of

    def action_weights(self, reward_scale: bool) -> tuple[Tensor, Tensor]:
        return self.action_head.weight, self.action_head.bias

    def _remember(
        self, features: Tensor, critic_features: Tensor, memory: Tensor, fresh: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        assert self.lstm is not None
        if self.critic_lstm is None:
            features, memory = self.lstm(features, memory, fresh)
            return features, features, memory
        actors, critics = memory.chunk(2, 1)
        features, actors = self.lstm(features, actors, fresh)
        critic_features, critics = self.critic_lstm(critic_features, critics, fresh)
        return features, critic_features, torch.cat([actors, critics], 1)

    def state_value(self, scores: Array, value: Array, legal: Array) -> Array:
        """[..., H]: what a state is worth, from the outputs on the rewards' scale."""
        return value

    def hidden_matrices(self) -> list[nn.Parameter]:
        bodies = filter(None, (self.encoder, self.critic_encoder, self.lstm, self.critic_lstm))
        return [weight for body in bodies for weight in body.parameters() if weight.ndim > 1]

    @property
    def normalizers_fitted(self) -> bool:
        return bool(self.input_normalizers[0].moments.count)

    def update_normalizers(self, parts: list[Tensor]) -> None:
        for normalizer, part in zip(self.input_normalizers, parts, strict=True):
            normalizer.update(part)

    def take_over(self, weights: State, same_actions: bool) -> list[str]:
        """Load the weights of another policy with the same body. Returns the heads that had to start anew."""
        own = self.state_dict()
        anew = []
        if not same_actions or ("centring" in weights) != ("centring" in own):  # logits are not Q-values
            anew += ["action_head", "log_deviation", "centring"]
        if weights["value_head.linear.bias"].shape != self.value_head.linear.bias.shape:
            anew += ["value_head"]
        self.load_state_dict({key: own[key] if key.startswith(tuple(anew)) else weights[key] for key in own})
        return [name for name in anew if name.endswith("_head")]
