"""One optimiser for every learner, and the gradient step that they all take."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from rlrun.core.records import State
from rlrun.core.reducer import REDUCER
from rlrun.networks.muon import muon_step
from rlrun.runs.migrations.checkpoints import optimizer_state

_ADAM: State = {
    "beta1": 0.9,
    "beta2": 0.999,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}
# A dead unit's moments decay into denormal floats, which are slow on Intel processors. They are zeroed on
# the way there: too small to move a weight, and large enough to stay normal until the next look.
_NEGLIGIBLE_MOMENT = 1e-34
_STEPS_BETWEEN_FLUSHES = 64
_ONE = torch.ones(())


class MuonAdam(Optimizer):
    """Muon for the matrices in `muon`, and Adam for the rest. Only matrices decay, and as in AdamW."""

    # torch wraps these in a guard that imports its compiler, which takes seconds.
    add_param_group = inspect.unwrap(Optimizer.add_param_group)
    zero_grad = inspect.unwrap(Optimizer.zero_grad)
    state_dict = inspect.unwrap(Optimizer.state_dict)

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        lr: float,
        *,
        muon: Iterable[nn.Parameter] = (),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        matrices = dict.fromkeys(muon)
        groups = [
            {"params": [each for each in parameters if each not in matrices], "muon": False},
            {"params": list(matrices), "muon": True},
        ]
        super().__init__(groups, {"lr": lr, "eps": eps, "weight_decay": weight_decay, "steps": 0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if weights := [each for each in group["params"] if each.grad is not None]:
                self._step_group(group, weights)

    step.hooked = True  # type: ignore[attr-defined]  # torch then adds no profiler to it

    def _step_group(self, group: dict[str, Any], weights: list[Any]) -> None:
        lr, grads = group["lr"], [weight.grad for weight in weights]
        states = [self.state[weight] or self._new_state(weight, group) for weight in weights]
        means = [state["exp_avg"] for state in states]
        squares = [] if group["muon"] else [state["exp_avg_sq"] for state in states]
        if group["weight_decay"] and (matrices := [weight for weight in weights if weight.ndim > 1]):
            torch._foreach_mul_(matrices, 1 - lr * group["weight_decay"])
        if group["muon"]:
            muon_step(weights, grads, means, lr)
        else:
            steps = [state["step"] for state in states]
            torch._foreach_add_(steps, _ONE if weights[0].is_cpu else 1)  # a number would be wrapped for each
            torch._fused_adam_(weights, grads, means, squares, [], steps, lr=lr, eps=group["eps"], **_ADAM)
        group["steps"] += 1
        if group["steps"] % _STEPS_BETWEEN_FLUSHES == 0:
            for moment in means + squares:
                moment.masked_fill_(moment.abs() < _NEGLIGIBLE_MOMENT, 0)

    def _new_state(self, weight: Tensor, group: dict[str, Any]) -> State:
        state = self.state[weight] = {"exp_avg": torch.zeros_like(weight)}
        if not group["muon"]:
            state |= {"exp_avg_sq": torch.zeros_like(weight), "step": weight.new_zeros(())}
        return state

    def load_state_dict(self, state_dict: State) -> None:
        """It copies into moments that are laid out like their weights, as the fused kernel needs."""
        saved = optimizer_state(state_dict, self)
        self.state.clear()
        for group, stored in zip(self.param_groups, saved["param_groups"], strict=True):
            for weight, number in zip(group["params"], stored["params"], strict=True):
                if number in saved["state"]:
                    for name, tensor in self._new_state(weight, group).items():
                        tensor.copy_(saved["state"][number][name])
            group |= {name: value for name, value in stored.items() if name != "params"}


Loss = tuple[Tensor, dict[str, Tensor]]  # the scalar to minimise, and scalars to log under loss/


def gradient_step(
    optimizer: Optimizer, loss: Tensor, lr: float, max_grad_norm: float | None = None, *, alone: bool = False
) -> Tensor:
    """Returns the gradient's norm before clipping. With `alone`, other weights get no gradient."""
    weights = [each for group in optimizer.param_groups for each in group["params"]]
    for weight in weights:
        weight.grad = None
    loss.backward(inputs=[weight for weight in weights if weight.requires_grad] if alone else None)
    REDUCER.average_gradients(weights)
    grads = [grad for weight in weights if (grad := weight.grad) is not None]
    # As `clip_grad_norm_`, which on a small network takes as long as the backward pass.
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(grads)))
    if max_grad_norm and not (norm.is_cpu and norm.item() <= max_grad_norm):  # a GPU is not asked
        torch._foreach_mul_(grads, (max_grad_norm / norm).clamp_(max=1))
    for group in optimizer.param_groups:
        group["lr"] = lr
    optimizer.step()
    return norm


@torch.no_grad()
def mean_metrics(prefix: str, steps: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Each metric's mean over the gradient steps. It stays on the device."""
    names = steps[0] if steps else ()
    return {prefix + name: torch.stack([step[name] for step in steps]).mean() for name in names}
