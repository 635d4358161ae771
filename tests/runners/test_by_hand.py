import pytest
import torch

from rlrun.core.collector import Collector
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.gym import GymConfig
from rlrun.envs.teams.config import PettingZooConfig
from rlrun.networks.config import NetworkConfig
from rlrun.runners import actor_critic
from rlrun.runners.by_hand import can_do_by_hand
from rlrun.runners.config import A2CConfig, PPOConfig
from rlrun.wrappers.config import NoWrapperConfig, RNDConfig

MASKED_TEAM = PettingZooConfig(id="tests.team_envs", kwargs={"game": "Strict"}).with_global_state()


def one_update(env, config, network, wrapper_config):
    policy = config.build_policy(network, env.spec, wrapper_config.HAS_BONUS, seed=0)
    assert can_do_by_hand(policy)
    generator = torch.Generator().manual_seed(0)
    for parameter in policy.parameters():
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=generator)
    runner = config.build(policy, wrapper_config.build(env.spec, 4, 0, torch.device("cpu")), 4, seed=0)
    with SimulatorBatch(env, 4, workers=0) as envs:
        metrics = runner.update(Collector(envs, runner.agent, seed=0).collect(24), 0)
    return metrics, [parameter.grad for parameter in policy.parameters()]


@pytest.mark.parametrize(
    "config", [PPOConfig(epochs=2, batch_size=32, clip=0.05, entropy_coef=0.3), A2CConfig()]
)
@pytest.mark.parametrize(
    ("env", "network", "wrapper"),
    [
        (GymConfig(id="CartPole-v1"), NetworkConfig(hidden=[8, 6], activation="tanh", shared=False), None),
        (GymConfig(id="Acrobot-v1"), NetworkConfig(hidden=[8, 6]), RNDConfig()),
        (GymConfig(id="CartPole-v1"), NetworkConfig(), RNDConfig(mode="replace")),
        (MASKED_TEAM, NetworkConfig(hidden=[8]), None),
    ],
)
def test_gradients_by_hand_are_autograds(monkeypatch, config, env, network, wrapper):
    arguments = env, config, network, wrapper or NoWrapperConfig()
    metrics, gradients = one_update(*arguments)
    monkeypatch.setattr(actor_critic, "can_do_by_hand", lambda policy: False)
    expected_metrics, expected = one_update(*arguments)
    assert metrics == pytest.approx(expected_metrics, rel=1e-3, abs=1e-5)
    assert 0 < metrics.get("loss/clip_fraction", 0.5) < 1
    torch.testing.assert_close(gradients, expected, rtol=1e-3, atol=1e-5)
