"""Encoders as users write them."""

import torch
from gymnasium import spaces
from torch import nn


class Plain(nn.Sequential):
    def __init__(self, observation_space, width=12):
        super().__init__(nn.Flatten(), nn.Linear(spaces.flatdim(observation_space), width), nn.ReLU())


class Noisy(nn.Module):
    """It has statistics, random numbers, a lazy layer, a frozen one and an unused one."""

    def __init__(self, observation_space):
        super().__init__()
        self.unused, self.frozen = nn.Linear(2, 2), nn.Linear(8, 8).requires_grad_(False)
        self.layers = nn.Sequential(nn.Flatten(), nn.LazyLinear(8), nn.BatchNorm1d(8), nn.Dropout(0.2))

    def forward(self, rows):
        return self.frozen(self.layers(rows))


class Watching(nn.Module):
    """Insists on what the manual promises about its input."""

    def __init__(self, observation_space):
        super().__init__()
        self.space = observation_space

    def forward(self, parts):
        assert list(parts) == list(self.space)
        for key, part in parts.items():
            assert (part.shape[1:], part.dtype) == (self.space[key].shape, torch.float32)
            assert part.abs().mean() < 5 or not torch.is_grad_enabled()
        assert parts["image"].shape[1] == 4
        return torch.cat([part.view(len(part), -1)[:, :3] for part in parts.values()], 1)


class Unflattened(nn.Identity):
    def forward(self, rows):
        return rows[:, None]


class Tripling(Plain):
    def forward(self, rows):
        return super().forward(rows * 3)


class TriplingInPlace(Plain):
    def forward(self, rows):
        rows *= 3
        return super().forward(rows)


class Pretrained(nn.Sequential):
    def __init__(self, observation_space):
        size = spaces.flatdim(observation_space)
        super().__init__(nn.BatchNorm1d(size).eval(), nn.BatchNorm1d(size))


class Double(Plain):
    def forward(self, rows):
        return super().forward(rows).double()


class Counting(Plain):
    def forward(self, rows):
        return super().forward(rows.view(len(rows), -1))


class Centring(Plain):
    def forward(self, rows):
        return super().forward(rows - rows.mean(0))


class Branching(Plain):
    def forward(self, rows):
        return super().forward(rows if rows.sum() > 0 else -rows)
