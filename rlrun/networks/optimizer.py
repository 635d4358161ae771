"""Adam, and Muon for chosen matrices, over one flat buffer."""

import math
from collections.abc import Iterable

from torch import Tensor, nn
from torch.optim.adam import adam

from rlrun.core.errors import NumericError
from rlrun.core.records import State
from rlrun.networks.muon import muon_step

# A dead unit's moments decay into denormal floats, which are slow on Intel processors. They are zeroed on
# the way there: too small to move a weight, and large enough to stay normal until the next look.
_NEGLIGIBLE_MOMENT = 1e-34
_STEPS_BETWEEN_FLUSHES = 64


class Optimizer:
    """Makes all parameters views of one tensor, so that clearing, clipping and Adam are a kernel each.

    It calls torch's fused kernel directly: building a `torch.optim.Adam` imports the compiler, which takes
    seconds. Create it after the parameters have moved to their device.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        name: str,
        *,
        muon: Iterable[nn.Parameter] = (),
        max_grad_norm: float | None = None,
        eps: float = 1e-8,
    ) -> None:
        self._name = name
        self._max_grad_norm = max_grad_norm
        self._eps = eps
        matrices = list(muon)
        others = [each for each in parameters if not any(each is matrix for matrix in matrices)]
        adam_size = sum(map(_padded_size, others))
        size = adam_size + sum(map(_padded_size, matrices))
        buffers = weights, self._grads, self._mean = [others[0].new_zeros(size) for _ in range(3)]
        self._square, self._steps = weights.new_zeros(adam_size), weights.new_zeros(())
        self._adam_views = [[buffer[:adam_size]] for buffer in buffers]
        self._muon_views = []

        offset = 0
        for parameter in others + matrices:
            layout = parameter.shape, parameter.stride(), offset
            parameter.data = weights.as_strided(*layout).copy_(parameter.data)
            parameter.grad = self._grads.as_strided(*layout)
            if offset >= adam_size:
                own = slice(offset, offset + parameter.numel())
                self._muon_views.append([buffer[own].view(len(parameter), -1) for buffer in buffers])
            offset += _padded_size(parameter)

    def minimize(self, loss: Tensor, lr: float) -> float:
        """Take one step, and return the gradient's norm before clipping."""
        self._grads.zero_()
        loss.backward()
        return self.step(loss.item(), lr)

    def step(self, loss: float, lr: float) -> float:
        """As `minimize`, for gradients that are in place already."""
        norm = math.sqrt(self._grads.dot(self._grads).item())
        if not math.isfinite(norm + loss):
            raise NumericError(f"NaN or infinity in the {self._name} loss or its gradient.")
        if self._max_grad_norm and norm > self._max_grad_norm:
            self._grads *= self._max_grad_norm / norm
        weights, grads, means = self._adam_views
        adam(
            weights,
            grads,
            means,
            [self._square],
            [],
            [self._steps],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=0.0,
            eps=self._eps,
            maximize=False,
        )
        for weight, grad, momentum in self._muon_views:
            muon_step(weight, grad, momentum, lr)
        if self._steps.item() % _STEPS_BETWEEN_FLUSHES == 0:
            for moment in self._mean, self._square:
                moment.masked_fill_(moment.abs() < _NEGLIGIBLE_MOMENT, 0)
        return norm

    def state_dict(self) -> State:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def load_state_dict(self, state: State) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])


def _padded_size(parameter: Tensor) -> int:
    """Each parameter starts on a cache line, as it would in a tensor of its own."""
    return math.ceil(parameter.numel() / 16) * 16
