"""Recurrent memory. Rows are L steps of S sequences, step by step."""

import torch
from torch import Tensor, nn


class LSTM(nn.Module):
    """Appends its output to its input, so that what needs no memory is learned as fast as without it."""

    def __init__(self, inputs: int, size: int, generator: torch.Generator) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(inputs, size)
        for weight in (self.cell.weight_ih, self.cell.weight_hh):
            for gate in weight.detach().chunk(4):
                nn.init.orthogonal_(gate, generator=generator)
        nn.init.zeros_(self.cell.bias_ih)
        nn.init.zeros_(self.cell.bias_hh)
        # Forget gates start with time scales from 2 to 32 steps, so that a distant cue still has a gradient.
        self.cell.bias_ih.detach()[size : 2 * size] = torch.linspace(1, 31, size).log()

    def forward(
        self, features: Tensor, memory: Tensor, episode_starts: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """From [L × S, inputs] and the [S, 2 size] memory before them, to [L × S, inputs + size] and the
        memory after them. The steps in [L, S] `episode_starts` begin from zeros.
        """
        hidden, cell = memory.chunk(2, 1)
        outputs = []
        for time, step in enumerate(features.unflatten(0, (-1, memory.shape[0]))):
            if episode_starts is not None:
                kept = ~episode_starts[time, :, None]
                hidden, cell = hidden * kept, cell * kept
            hidden, cell = self.cell(step, (hidden, cell))
            outputs.append(hidden)
        return torch.cat([features, torch.cat(outputs)], 1), torch.cat([hidden, cell], 1)
