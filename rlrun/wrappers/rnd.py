"""Random network distillation (Burda et al., 2018). R is the number of rows."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rlrun.core.errors import NumericError
from rlrun.core.records import Array, ArraySpec, EnvSpec, Metrics, Rollout, State
from rlrun.core.returns import discounted_history
from rlrun.core.seeding import derive_rng, derive_seed
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import Encoder, initialized
from rlrun.networks.normalizers import RunningMoments
from rlrun.networks.optimizer import Optimizer
from rlrun.wrappers.config import RNDConfig

_INPUT_CLIP = 5.0
_SCORING_ROWS = 256
_IMAGE_NETWORK = {"channels": [16, 16], "kernels": [4, 4], "strides": [4, 2]}


class _Embedding(nn.Module):
    def __init__(self, part: ArraySpec, hidden: list[int], features: int, generator: torch.Generator) -> None:
        super().__init__()
        config = NetworkConfig(hidden=hidden, **(_IMAGE_NETWORK if part.is_image else {}))  # type: ignore[arg-type]
        self.encoder = Encoder(config, [part], generator)
        self.output = initialized(nn.Linear(self.encoder.size, features), generator)
        if not part.is_image:
            # Without biases, ReLUs give the same answer, scaled, all along a ray from the mean. In few
            # dimensions the predictor would then be right about places that it has never seen.
            for layer in self.encoder.dense:
                assert isinstance(layer, nn.Linear)
                nn.init.normal_(
                    layer.bias, std=2 * layer.weight.norm(dim=1).mean().item(), generator=generator
                )

    def forward(self, whitened: Tensor) -> Tensor:
        return self.output(self.encoder.bind([1.0])([whitened]))


class Novelty(nn.Module):
    """How badly a trained predictor matches a fixed random target on an observation."""

    def __init__(self, part: ArraySpec, features: int, seed: int) -> None:
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        # The predictor is a layer deeper than the target, so that it can fit it.
        target_hidden = [] if part.is_image else [128]
        self.target = _Embedding(part, target_hidden, features, generator).requires_grad_(False)
        self.predictor = _Embedding(part, [*target_hidden, 128], features, generator)
        self.moments = RunningMoments(part.shape)
        # For images, one grey level: a pixel that flickers by less is not news.
        self._min_variance = 1.0 if part.is_image else 1e-8

    def forward(self, inputs: Tensor) -> Tensor:
        """[R]: the mean squared difference for each of [R, ...] inputs."""
        scale = self.moments.variance.clamp(min=self._min_variance).rsqrt_()
        whitened = inputs.to(torch.float32, copy=True).sub_(self.moments.mean).mul_(scale)
        whitened.clamp_(-_INPUT_CLIP, _INPUT_CLIP)
        return functional.mse_loss(self.predictor(whitened), self.target(whitened), reduction="none").mean(1)


class RND:
    def __init__(
        self, config: RNDConfig, spec: EnvSpec, num_envs: int, seed: int, device: torch.device
    ) -> None:
        self.task_weight, self.bonus_weight = (1.0, config.coef) if config.mode == "add" else (0.0, 1.0)
        self.gamma = config.gamma
        self._config = config
        self._device = device
        self._keys = config.observed_keys(spec)
        first = spec.observation[self._keys[0]]
        if first.is_image:
            # Only the newest frame of a stack is new.
            channels = first.frame_channels
            self._channels, part = slice(-channels, None), ArraySpec((*first.shape[:2], channels))
        else:
            self._channels = slice(None)
            part = ArraySpec((sum(spec.observation[key].size for key in self._keys),))
        self.novelty = Novelty(part, config.features, derive_seed(seed, "rnd", "weights")).to(device)
        self._optimizer = Optimizer(self.novelty.predictor.parameters(), "RND predictor")
        self._rng = derive_rng(seed, "rnd", "minibatches")
        self._return_moments = RunningMoments(())
        self._running_return = np.zeros((num_envs, spec.num_agents))  # [B, N]; endings do not clear it

    def score_then_learn(self, rollout: Rollout) -> tuple[Array, Metrics]:
        parts = [rollout.next_observation(key, self._channels) for key in self._keys]
        following = parts[0] if len(parts) == 1 else np.concatenate(parts, -1)
        inputs = torch.from_numpy(following).flatten(0, 2).to(self._device)
        self.novelty.moments.update(inputs)
        with torch.no_grad():
            errors = torch.cat([self.novelty(chunk) for chunk in inputs.split(_SCORING_ROWS)])
        error = errors.cpu().numpy().reshape(rollout.reward.shape)
        if not np.isfinite(error).all():
            raise NumericError("NaN or infinity in the RND bonus.")

        returns = discounted_history(error, self.gamma, self._running_return)
        self._running_return = returns[-1].copy()
        self._return_moments.update(torch.from_numpy(returns).flatten())
        # One sample has no spread yet; its own size stands in for it.
        bonus = error / (math.sqrt(self._return_moments.variance.item()) or float(error.max()) or 1.0)

        metrics = {
            "wrapper/task_reward": float(rollout.reward.mean()),
            "wrapper/bonus": float(bonus.mean()),
            "wrapper/raw_bonus": float(error.mean()),
        }
        return bonus, metrics | self._learn(inputs)

    def _learn(self, inputs: Tensor) -> Metrics:
        count = math.ceil(len(inputs) * self._config.train_fraction)
        if not count:
            return {}
        chosen = torch.from_numpy(self._rng.permutation(len(inputs))[:count]).to(self._device)
        losses = []
        for rows in chosen.tensor_split(math.ceil(count / self._config.batch_size)):
            loss = self.novelty(inputs.index_select(0, rows)).mean()
            self._optimizer.minimize(loss, self._config.lr)
            losses.append(loss.item())
        return {"wrapper/predictor_loss": float(np.mean(losses))}

    def state_dict(self) -> State:
        return {
            "novelty": self.novelty.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "rng": self._rng.bit_generator.state,
            "return_moments": self._return_moments.state_dict(),
            "running_return": self._running_return,
        }

    def load_state_dict(self, state: State) -> None:
        self.novelty.load_state_dict(state["novelty"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]
        self._return_moments.load_state_dict(state["return_moments"])
        self._running_return = np.asarray(state["running_return"]).copy()
