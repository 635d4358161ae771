import copy

import pytest
import torch
from torch import nn

from rlrun.core.records import ActionSpec, ArraySpec, EnvSpec
from rlrun.networks.actor_critic import ActorCriticPolicy
from rlrun.networks.config import NetworkConfig
from rlrun.networks.heads import ValueHead
from rlrun.networks.memory import LSTM
from rlrun.networks.normalizers import Normalizer, RunningMoments
from rlrun.networks.optimizer import MuonAdam, gradient_step
from rlrun.networks.polar import by_inverses, by_iterations
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.dqn.network import QNetwork
from tests.helpers import acting_outputs


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def conv_net():
    layers = nn.Conv2d(3, 5, 2), nn.Flatten(), nn.Tanh(), nn.Linear(20, 1)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def test_adam_with_clipping_matches_torchs():
    ours, inputs = conv_net(), torch.randn(8, 3, 3, 3)
    theirs = copy.deepcopy(ours)
    optimizer = MuonAdam(ours.parameters(), 0.01, weight_decay=0.5)
    matrices, biases = (
        [each for each in theirs.parameters() if (each.ndim > 1) == is_] for is_ in (True, False)
    )
    reference = torch.optim.AdamW(
        [{"params": matrices}, {"params": biases, "weight_decay": 0}], 0.01, weight_decay=0.5
    )
    for _ in range(10):
        gradient_step(optimizer, ours(inputs).square().mean(), 0.01, max_grad_norm=0.1)
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.1)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-5, rtol=1e-4)


def test_the_optimiser_goes_with_zero_grad_a_scheduler_and_a_second_optimiser():
    net, inputs = conv_net(), torch.randn(8, 3, 3, 3)
    optimizer, other = (
        MuonAdam(net.parameters(), 0.01, muon=[net[0].weight]),
        torch.optim.SGD(net.parameters(), 0),
    )
    scheduler, first = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99), net(inputs).square().mean()
    for _ in range(50):
        other.zero_grad()
        optimizer.zero_grad()
        net(inputs).square().mean().backward()
        optimizer.step()
        scheduler.step()
    assert net(inputs).square().mean() < first / 20
    assert optimizer.param_groups[1]["lr"] == pytest.approx(0.01 * 0.99**50)


@pytest.mark.parametrize("shape", [(16, 300), (64, 4), (32, 32)])
@pytest.mark.parametrize("orthogonalized", [by_inverses, by_iterations])
def test_orthogonalizing_keeps_directions_and_evens_out_their_sizes(orthogonalized, shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    result = left.T @ orthogonalized(left * torch.logspace(-6, -4, min(shape)) @ right) @ right.T
    assert ((result.diagonal() > 0.65) & (result.diagonal() < 1.25)).all()
    assert (result - result.diagonal().diag()).abs().max() < 0.02
    assert not orthogonalized(torch.zeros(shape)).any()


@pytest.mark.parametrize("shape", [(1, 7), (512, 512), (32, 50_000), (300, 40)])
@pytest.mark.parametrize("rank", [1, 8, 512])
@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_inverses_give_the_step_that_iterations_do(shape, rank, size):
    left, right = (torch.randn(side, rank) for side in shape)
    gradient = size * left @ right.T
    ours, theirs = by_inverses(gradient), by_iterations(gradient.double()).float()
    assert torch.linalg.matrix_norm(ours, 2) < 1.25
    assert torch.cosine_similarity(ours.flatten(), theirs.flatten(), dim=0) > 0.97


def test_rounding_in_a_very_long_gradient_does_not_blow_up_the_step():
    for _ in range(20):
        assert 0.7 < by_inverses(torch.randn(3, 1).repeat(1, 2_000_000)).double().norm() < 1.3


def test_a_gradient_that_is_not_finite_gives_no_finite_step():
    gradient = torch.randn(8, 8).index_fill(0, torch.tensor(3), torch.nan)
    assert not by_inverses(gradient).isfinite().any()


@pytest.mark.parametrize("shape", [(5, 3, 2, 2), (200, 100)])
def test_muon_steps_along_each_orthogonalized_nesterov_momentum(shape):
    weights = [nn.Parameter(torch.zeros(shape)) for _ in range(2)]
    optimizer, expected, momenta = MuonAdam(weights, 0.01, muon=weights), 0, 0
    for grads in torch.randn(3, 2, *shape):
        weights[0].grad, weights[1].grad = grads.clone()
        optimizer.step()
        momenta = 0.9 * momenta + grads
        steps = torch.stack([by_inverses(each.flatten(1)) for each in grads + 0.9 * momenta])
        expected -= 0.01 * 0.2 * max(steps.shape[1:]) ** 0.5 * steps
    torch.testing.assert_close(torch.stack(weights).flatten(2), expected, atol=1e-5, rtol=0)


def test_the_moments_of_a_dead_unit_never_turn_denormal():
    net = conv_net()
    optimizer = MuonAdam(net.parameters(), 0.01, muon=[net[0].weight])
    gradient_step(optimizer, net(torch.randn(8, 3, 3, 3)).square().mean(), 0.01)
    moments = [optimizer.state[net[0].weight]["exp_avg"], optimizer.state[net[0].bias]["exp_avg_sq"]]
    moments[1].fill_(1.5e-38)  # as after 60,000 steps without a gradient
    optimizer.zero_grad(set_to_none=False)
    for step in range(1000):
        optimizer.step()
        for moment in moments:
            assert not ((moment != 0) & (moment.abs() < torch.finfo().tiny)).any()
        if step == 400:
            assert moments[0].any()
    assert not any(moment.any() for moment in moments)


def test_running_moments_equal_those_of_all_samples():
    moments, samples = RunningMoments((3,)), 5 + 2 * torch.randn(100, 3)
    for batch in samples.split([1, 60, 39]):
        moments.update(batch)
    torch.testing.assert_close(
        (moments.mean, moments.variance), (samples.mean(0), samples.var(0, correction=0))
    )


def test_rescaling_the_value_head_only_takes_off_its_mean_error():
    head, valid = ValueHead(4, 2), torch.ones(50).bool()
    head.rescale(torch.randn(50, 2), torch.zeros(50, 2), valid)
    nn.init.normal_(head.linear.weight)
    features = torch.randn(9, 4)
    before = head.on_reward_scale()(features)
    returns = 300 + 40 * torch.randn(50, 2)
    head.rescale(returns, returns - 7, valid)
    torch.testing.assert_close(head.on_reward_scale()(features), before + 7, atol=1e-4, rtol=1e-4)
    assert head.moments.mean.min() > 100


def test_the_policy_equals_the_same_network_written_plainly():
    spec = EnvSpec(
        observation={"time": ArraySpec((1,)), "image": ArraySpec((16, 20, 2))}, actions=ActionSpec(("a", "b"))
    )
    config = NetworkConfig(channels=[3, 4], kernels=[4, 2], strides=[4, 1], hidden=[8], layer_norm=True)
    policy = ActorCriticPolicy(config, spec, value_heads=1, seed=0)
    time, image = torch.rand(9, 1), torch.randint(256, (9, 16, 20, 2), dtype=torch.uint8)
    policy.update_normalizers([time, image])
    for parameter in policy.parameters():
        nn.init.normal_(parameter, std=0.3)

    centred = image - image.float().mean(0)
    features = (centred / centred.square().mean().sqrt()).permute(0, 3, 1, 2)
    for layer, stride in zip(list(policy.encoder.stacks[0].layers)[::2], (4, 1), strict=True):
        features = nn.functional.conv2d(features, layer.weight, layer.bias, stride).relu()
    joined = torch.cat(
        [(time - time.mean()) / time.std(correction=0), features.permute(0, 2, 3, 1).flatten(1)], 1
    )
    linear, norm, _ = policy.encoder.dense
    hidden = norm(linear(joined)).relu()
    torch.testing.assert_close(policy.features([time, image], None, None)[0], hidden, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("num_envs", [3, 5, 8, 9])
def test_the_mean_image_is_drawn_from_every_env(num_envs):
    for steps in (64, 128):
        normalizer = Normalizer(ArraySpec((1, 1, num_envs)))
        normalizer.update(torch.eye(num_envs).repeat(steps, 1)[:, None, None])
        assert normalizer.moments.mean.min() > 0.5 / num_envs


def test_the_lstm_equals_torchs_on_each_episode_alone():
    ours, reference = LSTM(3, 4, torch.Generator().manual_seed(0)), nn.LSTM(3, 4)
    reference.load_state_dict({f"{name}_l0": value for name, value in ours.cell.state_dict().items()})
    inputs, memory, starts = torch.randn(6, 2, 3), torch.randn(2, 8), torch.zeros(6, 2, dtype=torch.bool)
    starts[4, 1] = True
    outputs = ours(inputs.flatten(0, 1), memory, starts)[0].view(6, 2, 7)
    expected = reference(inputs, tuple(half.contiguous() for half in memory[None].chunk(2, 2)))[0].clone()
    expected[4:, 1] = reference(inputs[4:, 1])[0]
    torch.testing.assert_close(outputs, torch.cat([inputs, expected], 2))


@pytest.mark.parametrize("shape", [(48, 64, 4), (84, 84, 4), (17, 21, 3)])
@pytest.mark.parametrize(
    ("layers", "convolutions"),
    [({"strides": [2, 2, 2], "residual_blocks": 2}, 15), ({"strides": [4, 1, 1], "max_pool": True}, 3)],
)
def test_networks_with_max_pools_fit_any_image(shape, layers, convolutions):
    config = NetworkConfig(channels=[16, 32, 32], kernels=[3] * 3, hidden=[8], **layers)
    spec = EnvSpec(observation={"obs": ArraySpec(shape)}, actions=ActionSpec(("a", "b")))
    policy = ActorCriticPolicy(config, spec, value_heads=1, seed=0)
    assert sum(isinstance(module, nn.Conv2d) for module in policy.modules()) == convolutions
    features, *_ = policy.features([torch.zeros(5, *shape, dtype=torch.uint8)], None, None)
    assert policy.action_head(features).shape == (5, 2)
    assert config.estimate_floats(spec)[0] == sum(weight.numel() for weight in policy.hidden_matrices())


def test_q_values_are_dueling_and_survive_a_change_of_scale():
    spec = EnvSpec(observation={"obs": ArraySpec((3,))}, actions=ActionSpec(tuple("abcde"), (3, 2)))
    policy, inputs = QNetwork(DQNConfig(), NetworkConfig(hidden=[8]), spec, seed=0), [torch.randn(4, 3)]
    for parameter in policy.parameters():
        nn.init.normal_(parameter)
    scores, value = acting_outputs(policy, inputs)
    q = policy.fit(policy(inputs), torch.tensor([[2, 0]] * 4), torch.zeros(4)).q
    torch.testing.assert_close(q, value[:, 0] + scores[:, 2] + scores[:, 3])
    for choice in scores.split([3, 2], 1):
        torch.testing.assert_close(choice.mean(1), torch.zeros(4))
    targets = 50 + 20 * torch.randn(30)
    policy.rescale(targets, predicted=targets)
    assert policy.value_head.std() > 10
    torch.testing.assert_close(acting_outputs(policy, inputs), [scores, value], atol=1e-4, rtol=1e-4)


def test_a_component_that_moves_less_than_min_std_is_not_scaled_up():
    spec = EnvSpec(observation={"a": ArraySpec((2,))}, actions=ActionSpec(("x", "y")))
    policy = ActorCriticPolicy(NetworkConfig(min_std=1.0), spec, 1, seed=0)
    rows = torch.tensor([[-0.1, -4.0], [0.1, 4.0]])
    policy.update_normalizers([rows])
    assert policy.normalized([rows])[0][1].tolist() == pytest.approx([0.1, 1])


def test_a_background_keeps_the_mean_image_in_view_at_its_own_std():
    spec = EnvSpec(observation={"a": ArraySpec((16, 16, 1))}, actions=ActionSpec(("x", "y")))
    policy = ActorCriticPolicy(NetworkConfig(background=0.5), spec, 1, seed=0)
    wall = torch.full((16, 16, 1), 20.0)
    wall[:8] = 200
    policy.update_normalizers([torch.stack([wall - 4, wall + 4])])
    still, brighter = policy.normalized([torch.stack([wall, wall + 4])])[0]
    torch.testing.assert_close(still, torch.where(wall > 20, 0.5, -0.5))
    torch.testing.assert_close(brighter, still + 1)
