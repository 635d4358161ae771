"""The actor and its critic. R is the number of rows."""

import torch
from torch import Tensor, nn

from rlrun.core.records import Arrays, EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import Encoder
from rlrun.networks.heads import ValueHead, zeroed_linear
from rlrun.networks.normalizers import ImageNormalizer, VectorNormalizer


class Policy(nn.Module):
    """Both heads start at zero. A new policy is therefore uniform and worth 0 whatever its inputs' scale,
    and its first rollout doubles as the random play to which the normalisers are fitted.
    """

    def __init__(self, config: NetworkConfig, spec: EnvSpec, value_heads: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        parts = list(spec.observation.values())
        self._keys = list(spec.observation)
        self.normalizers = nn.ModuleList(
            ImageNormalizer(part) if part.is_image else VectorNormalizer(part) for part in parts
        )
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

    def forward(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits [R, A], and values [R, H] on the value head's unit scale."""
        images, vectors = [], []
        for normalizer, part in zip(self.normalizers, parts, strict=True):
            if isinstance(normalizer, ImageNormalizer):
                images.append((normalizer.centre(part), normalizer.scale()))
            else:
                vectors.append(normalizer(part))
        features = self.encoder(images, vectors)
        critic_features = features if self.critic_encoder is None else self.critic_encoder(images, vectors)
        return self.action_head(features), self.value_head(critic_features)

    @property
    def normalizers_fitted(self) -> bool:
        return bool(self.normalizers[0].moments.count)

    def update_normalizers(self, parts: list[Tensor]) -> None:
        for normalizer, part in zip(self.normalizers, parts, strict=True):
            normalizer.update(part)
