"""The actor and its critic. R is the number of rows."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import Arrays, EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import Encoder
from rlrun.networks.heads import ValueHead, zeroed_linear
from rlrun.networks.normalizers import Normalizer


class Policy(nn.Module):
    """Both heads start at zero. A new policy is therefore uniform and worth 0 whatever its inputs' scale,
    and its first rollout doubles as the random play to which the normalisers are fitted.
    """

    def __init__(self, config: NetworkConfig, spec: EnvSpec, value_heads: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        parts = list(spec.observation.values())
        self._keys = list(spec.observation)
        self._normalizers = [Normalizer(part) for part in parts]
        self.normalizers = nn.ModuleList(self._normalizers)
        self.encoder = Encoder(config, parts, generator)
        self.critic_encoder = None if config.shared else Encoder(config, parts, generator)
        self.action_head = zeroed_linear(self.encoder.size, spec.num_actions)
        self.value_head = ValueHead(self.encoder.size, value_heads)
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

    def bind(self, reward_scale: bool) -> Callable[[list[Tensor]], tuple[Tensor, Tensor]]:
        """From `rows` to logits [R, A] and values [R, H]. Good until the weights or normalisers change."""
        normalizers, scales = zip(*(normalizer.bind() for normalizer in self._normalizers), strict=True)
        encode = self.encoder.bind(list(scales))
        encode_for_critic = self.critic_encoder.bind(list(scales)) if self.critic_encoder else None
        action_head = self.action_head.weight, self.action_head.bias
        value_head = self.value_head.weights(reward_scale)

        def outputs_of(parts: list[Tensor]) -> tuple[Tensor, Tensor]:
            inputs = [normalize(part) for normalize, part in zip(normalizers, parts, strict=True)]
            features = encode(inputs)
            critic_features = encode_for_critic(inputs) if encode_for_critic else features
            return functional.linear(features, *action_head), functional.linear(critic_features, *value_head)

        return outputs_of

    def hidden_matrices(self) -> list[nn.Parameter]:
        encoders = filter(None, (self.encoder, self.critic_encoder))
        return [weight for encoder in encoders for weight in encoder.parameters() if weight.ndim > 1]

    @property
    def normalizers_fitted(self) -> bool:
        return bool(self._normalizers[0].moments.count)

    def update_normalizers(self, parts: list[Tensor]) -> None:
        for normalizer, part in zip(self._normalizers, parts, strict=True):
            normalizer.update(part)
