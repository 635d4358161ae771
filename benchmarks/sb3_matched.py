"""rlrun's network, optimiser and hyper-parameters for take_cover, in Stable-Baselines3's terms.

One thing does not carry over: Stable-Baselines3 has no place for PopArt's value scaling.
"""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose
from rlrun.config.layers.overrides import Overrides
from rlrun.networks.encoders import Encoder
from rlrun.networks.normalizers import Normalizer
from rlrun.networks.optimizer import MuonAdam

CONFIG: Any = compose(Overrides(choices={"env": "take_cover"}), Catalog()).config


class Features(BaseFeaturesExtractor):
    def __init__(self, space: Any, random_play: torch.Tensor) -> None:
        super().__init__(space, CONFIG.network.hidden[-1])
        (image,) = CONFIG.env.spec.observation.values()
        self.normalizer = Normalizer(image)
        self.normalizer.update(random_play.permute(0, 2, 3, 1))
        self.encoder = Encoder(CONFIG.network, {"obs": image}, torch.default_generator)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.encoder([self.normalizer(images.permute(0, 2, 3, 1).contiguous())])


class PolicyWithZeroHeads(ActorCriticPolicy):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, ortho_init=False, **options)  # the encoder has initialised itself
        for parameter in (*self.action_net.parameters(), *self.value_net.parameters()):
            torch.nn.init.zeros_(parameter)


def _optimizer(parameters: Any, lr: float) -> MuonAdam:
    parameters = list(parameters)
    matrices = [each for each in parameters[:-4] if each.ndim > 1]  # the last four are the heads'
    return MuonAdam(parameters, lr, muon=matrices, eps=1e-5)


def matched_settings(envs: Any) -> dict[str, Any]:
    runner, rng = CONFIG.runner, np.random.default_rng(0)
    assert envs.num_envs == CONFIG.num_envs
    envs.reset()
    random_play = [envs.step(rng.integers(2, size=envs.num_envs))[0] for _ in range(runner.rollout_steps)]
    final = runner.lr_final_fraction
    return {
        "policy": PolicyWithZeroHeads,
        "policy_kwargs": {
            "features_extractor_class": Features,
            "features_extractor_kwargs": {"random_play": torch.from_numpy(np.concatenate(random_play))},
            "net_arch": [],
            "normalize_images": False,
            "optimizer_class": _optimizer,
        },
        "n_steps": runner.rollout_steps,
        "n_epochs": runner.epochs,
        "batch_size": runner.batch_size,
        "learning_rate": lambda remaining: runner.lr * (final + (1 - final) * max(remaining, 0)),
        "gamma": runner.gamma,
        "gae_lambda": runner.gae_lambda,
        "clip_range": runner.clip,
        "ent_coef": runner.entropy_coef,
        "vf_coef": runner.value_coef,
        "max_grad_norm": runner.max_grad_norm,
    }
