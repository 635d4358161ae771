"""What every algorithm's playing network shares. R is the number of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import ClassVar, Self, cast

import torch
from torch import Tensor, nn

from rlrun.core.errors import UsageError
from rlrun.core.records import Array, EnvSpec, State
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import ConvStack, Encoder
from rlrun.networks.memory import LSTM
from rlrun.networks.normalizers import Normalizer
from rlrun.networks.precision import IN_BFLOAT16
from rlrun.networks.transfer import to_device

Head = Callable[[Tensor], Tensor]
_IMAGES_IN_THE_CACHE = 16


class Prepared(list[Tensor]):
    """An observation's parts, normalised and laid out for the encoders."""


class Policy(nn.Module, ABC):
    """Normalisers, encoders and memory. An algorithm adds its heads, and a `forward` that suits its update.

    A critic that reads a team's global state shares no layer with the actor.
    """

    SQUASHED: ClassVar[bool] = False  # an action is the tanh of what is drawn

    def __init__(self, config: NetworkConfig, spec: EnvSpec, seed: int) -> None:
        super().__init__()
        self.spec, self.device = spec, torch.device("cpu")
        generator = torch.Generator().manual_seed(seed)
        self.normalizers = nn.ModuleList(
            Normalizer(part, config.min_std, config.background) for part in spec.observation.values()
        )
        self.normalizers_fitted = False
        own = {key: spec.observation[key] for key in spec.own_keys}
        self._own_parts = len(own)
        shared = config.shared and own == spec.observation
        self.encoder = Encoder(config, own, generator)
        self.critic_encoder = None if shared else Encoder(config, spec.observation, generator)
        width, critic_width = self.encoder.size, (self.critic_encoder or self.encoder).size
        cells = config.memory_size if config.memory else 0
        self.lstm = LSTM(width, cells, generator) if cells else None
        self.critic_lstm = LSTM(critic_width, cells, generator) if cells and not shared else None
        self.memory_size = 2 * cells * (1 if shared else 2)
        self.actor_size, self.critic_size = width + cells, critic_width + cells

    @abstractmethod
    def acting_heads(self) -> tuple[Head, Head]:
        """From the actor's features to scores, and from the critic's to [R, H] values on the rewards' scale.

        Scores are what `distribution_of` takes. The heads are good until the weights change.
        """

    def state_value(self, scores: Array, value: Array, action_mask: Array) -> Array:
        """[..., H]: what a state is worth, from the outputs of `acting_heads`."""
        return value

    def normalized(self, parts: list[Tensor]) -> list[Tensor]:
        if isinstance(parts, Prepared):
            return parts
        return [normalizer.forward(part) for normalizer, part in zip(self.normalizers, parts, strict=False)]

    def prepared(self, parts: list[Tensor]) -> list[Tensor]:
        """For rows that several epochs will read. In float32, images would outgrow the cache."""
        stacks = (self.critic_encoder or self.encoder).stacks
        if not (IN_BFLOAT16.get() and stacks) or self.encoder.own:
            return parts
        prepared, unused = Prepared(), cast(Iterator[ConvStack], iter(stacks))
        for normalizer, part in zip(self.normalizers, parts, strict=True):
            if part.ndim == 2:
                prepared.append(normalizer(part))
                continue
            stack = next(unused)
            pieces = [
                stack.laid_out(normalizer(piece).bfloat16()) for piece in part.split(_IMAGES_IN_THE_CACHE)
            ]
            prepared.append(torch.cat(pieces))
        return prepared

    def actor_features(self, parts: list[Tensor]) -> Tensor:
        """The first of `features` alone, for a policy without memory."""
        return self.encoder.forward(self.normalized(parts[: self._own_parts]))

    def features(
        self, parts: list[Tensor], memory: Tensor | None = None, episode_starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """From `rows` to the actor's features, the critic's, and the next memory.

        With [S, M] memory, the rows are L steps of S sequences, and `episode_starts` is [L, S].
        """
        inputs = self.normalized(parts)
        actors = self.encoder(inputs[: self._own_parts])
        critics = self.critic_encoder(inputs) if self.critic_encoder else actors
        if memory is None or not self.lstm:
            return actors, critics, None
        if not self.critic_lstm:
            actors, memory = self.lstm(actors, memory, episode_starts)
            return actors, actors, memory
        actor_memory, critic_memory = memory.chunk(2, 1)
        actors, actor_memory = self.lstm(actors, actor_memory, episode_starts)
        critics, critic_memory = self.critic_lstm(critics, critic_memory, episode_starts)
        return actors, critics, torch.cat([actor_memory, critic_memory], 1)

    def move_to(self, device: torch.device) -> Self:
        self.device = device
        return self.to(device)

    def rows(self, arrays: dict[str, Tensor], valid: Tensor) -> tuple[list[Tensor], Tensor]:
        """A rollout's observations and its mask, as [R, ...] tensors on the device."""
        tensors = *(arrays[key] for key in self.spec.observation), valid
        *parts, valid = to_device([each.flatten(0, 2) for each in tensors], self.device)
        return parts, valid

    def update_normalizers(self, parts: list[Tensor], valid: Tensor | None = None) -> None:
        for normalizer, part in zip(self.normalizers, parts, strict=True):
            assert isinstance(normalizer, Normalizer)
            normalizer.update(part, valid)
        self.normalizers_fitted = True

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon trains."""
        modules = filter(None, (self.encoder, self.critic_encoder, self.lstm, self.critic_lstm))
        return [each for module in modules for each in module.parameters() if each.ndim > 1]

    def load_weights(self, weights: State) -> None:
        """From a checkpoint."""
        try:
            self.load_state_dict(weights)
        except RuntimeError as error:
            raise UsageError(f"The stored weights do not fit the network as it is now. {error}") from error
        self.normalizers_fitted = bool(weights["normalizers.0.moments.count"])

    def take_over(self, weights: State, same_actions: bool) -> list[str]:
        """Load the weights of a policy with the same encoder. Returns the heads that had to start anew."""
        own = self.state_dict()
        ours, theirs = _head_shapes(own), _head_shapes(weights)
        anew = []
        # One algorithm's outputs mean nothing to another, even where they have the same shape.
        misfits = {_head_of(key) for key, shape in ours.items() if theirs.get(key) != shape}
        if not same_actions or ours.keys() != theirs.keys() or "action_head" in misfits:
            anew += ["action_head"]
        if any(theirs.get(key) != shape for key, shape in ours.items() if key.startswith("value_head")):
            anew += ["value_head"]
        kept = {key: own[key] for key in ours if _head_of(key) in anew}
        self.load_weights(
            {key: each for key, each in weights.items() if key in own or key not in theirs} | kept
        )
        return anew


def _head_shapes(weights: State) -> dict[str, torch.Size]:
    before_the_heads = "normalizers.", "encoder.", "critic_encoder.", "lstm.", "critic_lstm."
    return {key: each.shape for key, each in weights.items() if not key.startswith(before_the_heads)}


def _head_of(key: str) -> str:
    return "value_head" if key.startswith(("value_head", "reward_scale")) else "action_head"
