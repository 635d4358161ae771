"""Vector envs that are written in torch, and refuse anything but tensors on their device."""

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import VectorEnv


class Pointer(VectorEnv):
    """Each step shows a sign, and pays 1 for naming it. Env k's episodes time out after 4 + k % 3 steps.

    As on a GPU simulator, an episode restarts in its last step, and each step reuses the same tensors.
    """

    def __init__(self, num_envs, actions="discrete", device="cpu", final=True, masked=False):
        self.num_envs, self.device, self.final, self.masked = num_envs, torch.device(device), final, masked
        self.metadata = {}
        self.single_observation_space = spaces.Dict(
            {"sign": spaces.Discrete(2, start=5), "clock": spaces.Box(0, 9, (1,), np.float32)}
        )
        self.single_action_space = spaces.Discrete(3) if actions == "discrete" else spaces.Box(0, 1, (1,))
        self.lengths = (4 + torch.arange(num_envs) % 3).to(self.device)

    def reset(self, *, seed=None, options=None):
        generator = torch.Generator().manual_seed(seed or 0)
        self.signs, self.time = torch.randint(2, (997, self.num_envs), generator=generator).to(self.device), 0
        self.seen = {"sign": self.signs[0] + 5, "clock": torch.zeros(self.num_envs, 1, device=self.device)}
        return self.seen, self._mask()

    def step(self, action):
        assert isinstance(action, torch.Tensor) and action.device == self.device
        assert action.shape == (self.num_envs, *self.single_action_space.shape)
        reward = ((action.flatten() - (self.seen["sign"] - 5)).abs() < 0.5).float()
        self.time += 1
        self.seen["sign"].copy_(self.signs[self.time % 997] + 5)
        clock = self.seen["clock"].add_(1)
        truncated = clock[:, 0] >= self.lengths
        info = {"clock": clock[:, 0].clone()} | self._mask()
        if self.final:
            info["final_observation"] = {key: each.clone() for key, each in self.seen.items()}
        clock.mul_(~truncated[:, None])
        return self.seen, reward, torch.zeros_like(truncated), truncated, info

    def _mask(self):
        legal = torch.arange(3, device=self.device).repeat(self.num_envs, 1) < 2
        return {"action_mask": legal} if self.masked else {}
