"""From an observation and the latest actions to what follows. R is the number of rows."""

import contextlib
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.records import ArraySpec, EnvSpec, State
from rlrun.networks.layers import initialized, zeroed
from rlrun.networks.world.config import ModelConfig
from rlrun.networks.world.frames import FramePredictor
from rlrun.networks.world.heads import ScalarHead, VectorPredictor
from rlrun.networks.world.sprites import SpritePredictor

_CORE_BLOCKS = 2
_FIRST_END_LOGIT = -4.0


class Outcome(NamedTuple):
    """What follows a transition. A prediction holds logits for all but the parts."""

    parts: list[Tensor]  # each [R, ...]: a vector, or an image's newest frame
    reward: Tensor  # [R]
    env_bonus: Tensor  # [R]
    terminal: Tensor  # [R]: the game terminated, or a life was lost
    action_mask: Tensor  # [R, A]


class WorldModel(nn.Module):
    def __init__(self, config: ModelConfig, spec: EnvSpec, seed: int, device: torch.device) -> None:
        super().__init__()
        self.config, self.spec, self.device = config, spec, device
        generator = torch.Generator().manual_seed(seed)
        actions, hidden = (config.past_actions + 1) * spec.num_actions, config.hidden
        self._parts = [_predictor(config, part, actions, generator) for part in spec.observation.values()]
        self.parts = nn.ModuleList(self._parts)
        inputs = actions + sum(
            part.size if isinstance(each, VectorPredictor) else each.summary_size
            for each, part in zip(self._parts, spec.observation.values(), strict=True)
        )
        self.entry = initialized(nn.Linear(inputs, hidden), generator)
        self.core = nn.ModuleList(
            initialized(nn.Linear(hidden, hidden), generator) for _ in range(_CORE_BLOCKS)
        )
        self.reward, self.env_bonus = ScalarHead(hidden), ScalarHead(hidden)
        self.flags = zeroed(nn.Linear(hidden, 1 + spec.num_actions))
        self.flags.bias.detach().copy_(torch.tensor([1.0] + [-1.0] * spec.num_actions) * _FIRST_END_LOGIT)
        wanted = _has_bfloat16(device) if config.precision == "auto" else config.precision == "bfloat16"
        self._halved = wanted and bool(spec.image_keys) and not config.sprites
        self.to(device)

    def forward(self, parts: list[Tensor], actions: Tensor) -> Outcome:
        """`actions` is [R, past_actions + 1, A], as `ActionSpec.features`, with the new one last."""
        actions = actions.flatten(1)
        inputs = [actions]
        encoded: list[Any] = []
        for predictor, part in zip(self._parts, parts, strict=True):
            kept: Any
            if isinstance(predictor, VectorPredictor):
                summary, kept = predictor.encode(part), part
            else:
                with self._autocast():
                    summary, kept = predictor.encode(part, actions.bfloat16() if self._halved else actions)
            inputs.append(summary.float())
            encoded.append(kept)
        core = functional.silu(self.entry(torch.cat(inputs, 1)))
        for layer in self.core:
            core = core + functional.silu(layer(core))
        if self.spec.image_keys:
            core = functional.layer_norm(core, core.shape[1:])

        following = []
        for predictor, kept in zip(self._parts, encoded, strict=True):
            with contextlib.nullcontext() if isinstance(predictor, VectorPredictor) else self._autocast():
                following.append(predictor.decode(core, kept))
        flags = self.flags(core)
        return Outcome(following, self.reward(core), self.env_bonus(core), flags[:, 0], flags[:, 1:])

    @torch.no_grad()
    def expected(self, predicted: Outcome) -> Outcome:
        """Parts as an env would show them, mean rewards, and probabilities."""
        parts = [each.bounded(part) for each, part in zip(self._parts, predicted.parts, strict=True)]
        means = self.reward.mean(predicted.reward), self.env_bonus.mean(predicted.env_bonus)
        return Outcome(parts, *means, predicted.terminal.sigmoid(), predicted.action_mask.sigmoid())

    def losses(self, predicted: Outcome, real: Outcome) -> dict[str, Tensor]:
        """Each is [R]."""
        pairs = zip(self._parts, predicted.parts, real.parts, strict=True)
        return {
            "observation": torch.stack([each.loss(ours, theirs) for each, ours, theirs in pairs]).sum(0),
            "reward": self.reward.loss(predicted.reward, real.reward),
            "env_bonus": self.env_bonus.loss(predicted.env_bonus, real.env_bonus),
            "end": _flag_losses(predicted.terminal, real.terminal),
            "mask": _flag_losses(predicted.action_mask, real.action_mask).mean(1),
        }

    @torch.no_grad()
    def mendable_loss(self, parts: list[Tensor], predicted: Outcome, real: Outcome) -> Tensor:
        """[R]: the observation's loss, without what no training can remove."""
        losses = []
        for each, before, ours, theirs in zip(self._parts, parts, predicted.parts, real.parts, strict=True):
            reachable = (
                each.within_reach(before, ours, theirs) if isinstance(each, SpritePredictor) else theirs
            )
            losses.append(each.loss(ours, reachable))
        return torch.stack(losses).sum(0)

    def fit_backgrounds(self, parts: list[Tensor]) -> None:
        """Call before `fit_scales`, with observations from all over the training episodes."""
        for predictor, images in zip(self._parts, parts, strict=True):
            if isinstance(predictor, SpritePredictor):
                predictor.scenery.fit_background(images)

    @torch.no_grad()
    def fit_scales(self, parts: list[Tensor], real: Outcome) -> None:
        """Call with all new training transitions, a piece at a time."""
        for predictor, before, after in zip(self._parts, parts, real.parts, strict=True):
            predictor.fit_scale(before, after)
        self.reward.fit_scale(real.reward)
        self.env_bonus.fit_scale(real.env_bonus)

    def standardised(self, key: str, vectors: Tensor) -> Tensor:
        """A vector part, in deviations from the mean of real play."""
        predictor = self._parts[list(self.spec.observation).index(key)]
        assert isinstance(predictor, VectorPredictor)
        return predictor.encode(vectors)

    def take_over(self, weights: State) -> bool:
        """Load another model's weights, if all of them fit. Its scenery may be another game's."""
        own, theirs = (
            {name: each.shape for name, each in state.items()} for state in (self.state_dict(), weights)
        )
        if own == theirs:
            learned = {name: each for name, each in weights.items() if "scenery" not in name.split(".")}
            self.load_state_dict(self.state_dict() | learned)
        return own == theirs

    def hidden_matrices(self) -> list[nn.Parameter]:
        """Those for Muon: not the outputs, the places or the tables that an action picks from."""
        others = "exit", "places", "steering", "linear", "flags", "summarize", "spread"
        return [
            weight
            for name, weight in self.named_parameters()
            if weight.ndim > 1 and not set(name.split(".")) & set(others)
        ]

    def _autocast(self) -> contextlib.AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16) if self._halved else contextlib.nullcontext()


def _predictor(
    config: ModelConfig, part: ArraySpec, actions: int, generator: torch.Generator
) -> FramePredictor | SpritePredictor | VectorPredictor:
    if not part.is_image:
        return VectorPredictor(part, config.hidden)
    return (SpritePredictor if config.sprites else FramePredictor)(config, part, actions, generator)


def _flag_losses(logits: Tensor, flags: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, flags.float(), reduction="none")


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
