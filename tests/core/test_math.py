import numpy as np
import pytest
import torch

from rlrun.core.losses import clipped_surrogate_loss
from rlrun.core.records import ActionSpec
from rlrun.core.returns import discounted_history, generalized_advantages
from rlrun.core.sampling import draw_actions, sample_actions, tempered_distribution, tempered_probabilities
from rlrun.core.seeding import derive_rng, derive_seed
from rlrun.networks.distributions import distribution_of, recorded_distribution


@pytest.mark.parametrize("seed", range(5))
def test_gae_is_the_n_step_return_at_lambda_1_and_the_td_error_at_0(seed):
    reward, values = np.random.default_rng(seed).normal(size=(2, 9))
    value, next_value, reward, discount = values[:-1], values[1:], reward[:-1], np.full(8, 0.9)
    n_step = [sum(0.9**k * r for k, r in enumerate([*reward[t:], values[-1]])) for t in range(8)]
    assert generalized_advantages(reward, value, next_value, discount, np.ones(8)) + value == pytest.approx(
        n_step
    )
    td_error = reward + 0.9 * next_value - value
    assert generalized_advantages(reward, value, next_value, discount, np.zeros(8)) == pytest.approx(td_error)


def test_discounted_history_carries_over():
    assert discounted_history(np.array([1.0, 0, 2]), 0.5, np.array(4.0)).tolist() == [3, 1.5, 2.75]


def test_clipping_stops_the_gradient_only_where_the_move_went_far_enough():
    ratio = torch.tensor([1.5, 1.5, 0.5, 0.5], requires_grad=True)
    loss = clipped_surrogate_loss(ratio, torch.tensor([1.0, -1, 1, -1]), clip=0.2)
    loss.backward()
    assert loss.item() == pytest.approx(-(1.2 - 1.5 + 0.5 - 0.8) / 4)
    assert ratio.grad.tolist() == [0, 0.25, -0.25, 0]


def test_an_illegal_action_has_no_entropy_and_no_gradient():
    logits = torch.tensor([[0.0, 0, 50]], requires_grad=True)
    legal = torch.tensor([[True, True, False]])
    entropy = distribution_of(ActionSpec(("a", "b", "c")), logits, legal).entropy().mean()
    entropy.backward()
    assert entropy.item() == pytest.approx(np.log(2))
    assert logits.grad[0, 2] == 0


@pytest.mark.parametrize(
    ("temp", "expected"), [(1, [0.25, 0.75, 0]), (0.5, [0.1, 0.9, 0]), (0, [0, 1, 0]), (1e-320, [0, 1, 0])]
)
def test_temperature(temp, expected):
    legal = np.array([True, True, False])
    assert tempered_probabilities(np.log([1, 3, 100]), legal, temp) == pytest.approx(expected)


def test_samples_follow_their_probabilities():
    probabilities = np.tile([0, 0.2, 0, 0.8, 0], (1, 5000, 1))
    counts = np.bincount(sample_actions(probabilities, [derive_rng(0)])[0], minlength=5)
    assert counts[[0, 2, 4]].tolist() == [0, 0, 0]
    assert counts[1] / 5000 == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("continuous", [True, False])
def test_actions_of_several_parts_match_torchs_distributions(continuous):
    actions = ActionSpec(tuple("abcde"), () if continuous else (3, 2), continuous)
    scores = torch.randn(7, 10 if continuous else 5, generator=torch.Generator().manual_seed(0))
    legal = torch.ones(7, 5, dtype=torch.bool)
    distribution = tempered_distribution(actions, scores.numpy()[None], legal.numpy()[None], 1)
    action = draw_actions(actions, distribution, [derive_rng(0)])
    drawn, columns = torch.from_numpy(action[0]), torch.from_numpy(actions.columns(action))
    if continuous:
        parts = [
            torch.distributions.Normal(scores[:, place], scores[:, 5 + place].exp()) for place in range(5)
        ]
    else:
        parts = [torch.distributions.Categorical(logits=logits) for logits in scores.split([3, 2], 1)]
    expected = sum(part.log_prob(drawn[:, place]) for place, part in enumerate(parts))
    learned = distribution_of(actions, scores, legal)
    torch.testing.assert_close(
        (learned.log_prob(columns), learned.entropy().mean()),
        (expected, sum(part.entropy() for part in parts).mean()),
    )
    recorded = recorded_distribution(actions, torch.from_numpy(distribution[0]).float(), legal)
    torch.testing.assert_close(recorded.log_prob(columns), expected)


def test_a_mixed_distributions_samples_and_mode():
    actions = ActionSpec(tuple("abcdef"), (3, 2), continuous=True)
    scores = torch.tensor([0.2, 0.6, 9, 0.9, 0.1, np.exp(0.5), 0.1]).log().float().repeat(4000, 1)
    mask = torch.tensor([1, 1, 0, 1, 1, 1]).bool().repeat(4000, 1)
    distribution = distribution_of(actions, scores, mask)
    drawn = distribution.sample(torch.Generator().manual_seed(0))
    assert drawn.mean(0).tolist() == pytest.approx([0.75, 3.1, 0.5], abs=0.02)
    assert (drawn[:, 0].max(), drawn[:, 2].std()) == pytest.approx((1, 0.1), abs=0.005)
    assert distribution.mode()[0].tolist() == pytest.approx([1, 3, 0.5])
    assert -distribution.log_prob(drawn).mean().item() == pytest.approx(
        distribution.entropy()[0].item(), abs=0.05
    )


@pytest.mark.parametrize("temp", [0, 0.5, 2])
def test_temperature_scales_a_gaussians_std(temp):
    actions, scores = ActionSpec(("a",), continuous=True), np.tile([0.3, np.log(0.2)], (1, 5000, 1))
    drawn = draw_actions(actions, tempered_distribution(actions, scores, None, temp), [derive_rng(0)])
    assert (drawn.mean(), drawn.std()) == pytest.approx((0.3, 0.2 * temp), abs=0.015)


def test_seeds_are_stable_and_distinct():
    assert derive_seed(0, "training", 1, 2) == 1660677535
    assert len({derive_seed(seed, "training", env, 0) for seed in range(20) for env in range(20)}) == 400
