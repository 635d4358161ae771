"""Adam over one flat buffer."""

import math
from collections.abc import Iterable

from torch import Tensor, nn
from torch.optim.adam import adam

from rlrun.core.errors import NumericError
from rlrun.core.records import State


class FlatAdam:
    """Makes all parameters views of one tensor, so that clearing, clipping and stepping are a kernel each.

    It calls torch's fused kernel directly: building a `torch.optim.Adam` imports the compiler, which takes
    seconds. Create it after the parameters have moved to their device.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        name: str,
        max_grad_norm: float | None = None,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        parameters = list(parameters)
        self._name = name
        self._max_grad_norm = max_grad_norm
        self._betas = betas
        self._eps = eps
        # Each parameter starts on a cache line, as it would in a tensor of its own.
        sizes = [math.ceil(parameter.numel() / 16) * 16 for parameter in parameters]
        self._weights, self._grads, self._mean, self._square = (
            parameters[0].new_zeros(sum(sizes)) for _ in range(4)
        )
        self._steps = parameters[0].new_zeros(())
        offset = 0
        for parameter, size in zip(parameters, sizes, strict=True):
            layout = parameter.shape, parameter.stride(), offset
            parameter.data = self._weights.as_strided(*layout).copy_(parameter.data)
            parameter.grad = self._grads.as_strided(*layout)
            offset += size

    def minimize(self, loss: Tensor, lr: float) -> float:
        """Take one step, and return the gradient's norm before clipping."""
        self._grads.zero_()
        loss.backward()
        norm = math.sqrt(self._grads.dot(self._grads).item())
        if not math.isfinite(norm + loss.item()):
            raise NumericError(f"NaN or infinity in the {self._name} loss or its gradient.")
        if self._max_grad_norm and norm > self._max_grad_norm:
            self._grads *= self._max_grad_norm / norm
        adam(
            [self._weights],
            [self._grads],
            [self._mean],
            [self._square],
            [],
            [self._steps],
            fused=True,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=lr,
            weight_decay=0.0,
            eps=self._eps,
            maximize=False,
        )
        return norm

    def state_dict(self) -> State:
        return {"mean": self._mean, "square": self._square, "steps": self._steps}

    def load_state_dict(self, state: State) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])
