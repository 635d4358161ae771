import numpy as np
import pytest
import torch

from rlrun.core.records import ActionSpec, ArraySpec, EnvSpec
from rlrun.networks.actor import Actor
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from rlrun.networks.numpy_actor import in_numpy
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import QNetwork

PARTS = {"a": ArraySpec((3,)), "b": ArraySpec((2,))}


@pytest.mark.parametrize("kind", ["discrete", "continuous", "global_state", "q"])
@pytest.mark.parametrize(
    "network",
    [
        NetworkConfig(),
        NetworkConfig(hidden=[8, 6], activation="tanh", shared=False),
        NetworkConfig(hidden=[8], layer_norm=True),
    ],
)
def test_numpy_acts_as_torch_does(network, kind):
    parts = PARTS | ({"state": ArraySpec((4,), critic_only=True)} if kind == "global_state" else {})
    spec = EnvSpec(observation=parts, actions=ActionSpec(("x", "y", "z"), continuous=kind == "continuous"))
    policy = (
        QNetwork(DQNConfig(), network, spec, 0) if kind == "q" else ActorCriticPolicy(network, spec, 2, 0)
    )
    rng = np.random.default_rng(0)
    arrays = {key: np.float32(rng.normal(3, 5, (7, 2, part.size))) for key, part in parts.items()}
    with torch.no_grad():
        for parameter in policy.parameters():
            parameter.copy_(torch.from_numpy(rng.normal(size=parameter.shape)))
        policy.update_normalizers(policy.rows(arrays, leading_axes=2))
        policy.value_head.moments.update(torch.arange(8.0)[:, None])
        arrays["a"][0] = 1e4  # far enough to be clipped
        before, actor = arrays["a"].copy(), Actor(policy)
        ours = in_numpy(actor)(arrays)
        scores, values, _ = actor(policy.rows(arrays, leading_axes=2), None)
    assert (arrays["a"] == before).all()
    np.testing.assert_allclose(ours[0], scores, atol=1e-4)
    np.testing.assert_allclose(ours[1], values, atol=1e-4)


@pytest.mark.parametrize("shared", [True, False])
def test_numpy_acts_as_torch_does_on_images(shared):
    image = ArraySpec((16, 16, 2), np.dtype(np.uint8))
    spec = EnvSpec(observation={"a": PARTS["a"], "image": image}, actions=ActionSpec(("x", "y")))
    network = NetworkConfig(channels=[3], kernels=[4], strides=[4], hidden=[8], shared=shared, background=0.5)
    policy, rng = ActorCriticPolicy(network, spec, 1, 0), np.random.default_rng(0)
    arrays = {
        "a": rng.random((7, 1, 3), np.float32),
        "image": rng.integers(0, 256, (7, 1, 16, 16, 2), np.uint8),
    }
    with torch.no_grad():
        for parameter in policy.parameters():
            parameter.copy_(torch.from_numpy(rng.normal(0, 0.3, parameter.shape)))
        policy.update_normalizers(rows := policy.rows(arrays, leading_axes=2))
        actor = Actor(policy)
        assert len(policy.encoder.stacks) == 1
        for ours, theirs in zip(in_numpy(actor)(arrays), actor(rows, None), strict=False):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)
