"""A batch from the replay as tensors to train on. R is its size, and A the number of options."""

from typing import NamedTuple

from torch import Tensor

from rlrun.core.protocols import Wrapper
from rlrun.core.records import Array
from rlrun.networks.policy import Policy
from rlrun.networks.transfer import to_device
from rlrun.replay.n_step import NStepBatch


class ReplayBatch(NamedTuple):
    before: list[Tensor]  # the first observation, each [R, ...]
    after: list[Tensor]  # the one to bootstrap from
    action: Tensor  # [R, G or A], as `ActionSpec.columns`
    earned: Tensor  # [R]: Σ γᵏ rₖ
    discount: Tensor  # [R]: that of the value of `after`
    next_action_mask: Tensor  # [R, A]
    extras: dict[str, Tensor]  # the learner's own


def as_tensors(
    batch: NStepBatch, policy: Policy, gamma: float, wrapper: Wrapper | None, extras: dict[str, Array]
) -> ReplayBatch:
    """All of it reaches the policy's device in one transfer."""
    keys = policy.spec.observation
    arrays = [
        *(side[key] for side in (batch.before, batch.after) for key in keys),
        policy.spec.actions.columns(batch.action),
        *batch.returns(gamma, wrapper),
        batch.next_action_mask,
        *extras.values(),
    ]
    tensors = iter(to_device(arrays, policy.device))
    before, after = ([next(tensors) for _ in keys] for _ in range(2))
    action, earned, discount, mask, *rest = tensors
    return ReplayBatch(before, after, action, earned, discount, mask, dict(zip(extras, rest, strict=True)))
