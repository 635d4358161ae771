import numpy as np
import pytest
import torch

from rlrun.core.records import ActionSpec, ArraySpec, EnvSpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import tanh
from rlrun.networks.policy import Policy
from rlrun.networks.q_policy import QPolicy
from rlrun.networks.quick import bind_quickly

PARTS = {"a": ArraySpec((3,)), "b": ArraySpec((2,))}


@pytest.mark.parametrize("kind", ["choices", "amounts", "global_state", "q"])
@pytest.mark.parametrize(
    "network",
    [
        NetworkConfig(),
        NetworkConfig(hidden=[8, 6], activation="tanh", shared=False),
        NetworkConfig(hidden=[8], layer_norm=True),
    ],
)
def test_numpy_gives_what_torch_gives(network, kind):
    parts = PARTS | ({"state": ArraySpec((4,), critic_only=True)} if kind == "global_state" else {})
    spec = EnvSpec(observation=parts, actions=ActionSpec(("x", "y", "z"), continuous=kind == "amounts"))
    policy = QPolicy(network, spec, 0) if kind == "q" else Policy(network, spec, 2, 0)
    rng = np.random.default_rng(0)
    arrays = {key: np.float32(rng.normal(3, 5, (7, 2, part.size))) for key, part in parts.items()}
    with torch.no_grad():
        for parameter in policy.parameters():
            parameter.copy_(torch.from_numpy(rng.normal(size=parameter.shape)))
        policy.update_normalizers(policy.rows(arrays, leading_axes=2))
        policy.value_head.moments.update(torch.arange(8.0)[:, None])
        arrays["a"][0] = 1e4  # far enough to be clipped
        before = arrays["a"].copy()
        scores, values = bind_quickly(policy)(arrays)
        expected = policy.bind(reward_scale=True)(policy.rows(arrays, leading_axes=2))
    assert (arrays["a"] == before).all()
    np.testing.assert_allclose(scores, expected[0], atol=1e-4)
    np.testing.assert_allclose(values, expected[1], atol=1e-4)


def test_tanh_through_numpy_has_torchs_values_and_gradient():
    inputs = (3 * torch.randn(256, 64, generator=torch.Generator().manual_seed(0))).requires_grad_()
    ours, theirs = tanh(inputs * 1), inputs.tanh()
    assert type(ours.grad_fn) is not type(theirs.grad_fn)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(each, inputs, inputs.detach()) for each in (ours, theirs))
    )
