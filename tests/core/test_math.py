import numpy as np
import pytest
import torch

from rlrun.core.losses import clipped_surrogate
from rlrun.core.masked import masked_moments
from rlrun.core.records import ActionSpec
from rlrun.core.returns import discounted_history, generalized_advantages
from rlrun.core.sampling import DrawnAhead, sample_actions
from rlrun.core.seeding import derive_rng, derive_seed
from rlrun.networks.distributions import distribution_of, recorded_distribution


@pytest.mark.parametrize("seed", range(5))
def test_gae_is_the_n_step_return_at_lambda_1_and_the_td_error_at_0(seed):
    reward, values = torch.from_numpy(np.random.default_rng(seed).normal(size=(2, 9)))
    value, next_value, reward, ones = values[:-1], values[1:], reward[:-1], torch.ones(8).double()
    n_step = [sum(0.9**k * r for k, r in enumerate([*reward[t:], values[-1]])) for t in range(8)]
    at_1, at_0 = (
        generalized_advantages(reward, value, next_value, 0.9 * ones, each * ones) for each in (1, 0)
    )
    torch.testing.assert_close((at_1 + value, at_0), (torch.stack(n_step), reward + 0.9 * next_value - value))


def test_masked_moments_are_those_of_the_valid_rows_and_0_without_any():
    values, valid = torch.randn(5, 4, 3, generator=torch.Generator().manual_seed(0)), torch.eye(5, 4).bool()
    values[~valid] = 1e30
    expected = torch.tensor(4), values[valid].mean(0), values[valid].var(0, correction=0)
    torch.testing.assert_close(tuple(masked_moments(values, valid)), expected)
    assert not any(each.any() for each in masked_moments(values, valid & False))


def test_discounted_history_carries_over():
    assert discounted_history(np.array([1.0, 0, 2]), 0.5, np.array(4.0)).tolist() == [3, 1.5, 2.75]


def test_clipping_stops_the_gradient_only_where_the_move_went_far_enough():
    ratio = torch.tensor([1.5, 1.5, 0.5, 0.5], requires_grad=True)
    loss = -clipped_surrogate(ratio, torch.tensor([1.0, -1, 1, -1]), clip=0.2).mean()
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
    ("temp", "expected"),
    [(1, [0.25, 0.75, 0]), (0.5, [0.1, 0.9, 0]), (0, [0, 1, 0]), (1e-320, [0, 1, 0]), (1e300, [0.5, 0.5, 0])],
)
def test_temperature(temp, expected):
    logits, legal = torch.tensor([[1.0, 3, 100]]).log(), torch.tensor([[True, True, False]])
    tempered = distribution_of(ActionSpec(tuple("abc")), logits, legal).tempered(temp)
    assert tempered[0].tolist() == pytest.approx(expected)


def test_samples_follow_their_probabilities():
    probabilities = np.tile([0, 0.2, 0, 0.8, 0], (1, 5000, 1))
    drawn = sample_actions(ActionSpec(tuple("abcde")), probabilities, [derive_rng(0)])
    counts = np.bincount(drawn[0], minlength=5)
    assert counts[[0, 2, 4]].tolist() == [0, 0, 0]
    assert counts[1] / 5000 == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    "actions", [ActionSpec(tuple("abcd"), (2, 2)), ActionSpec(("a", "b"), continuous=True)]
)
def test_noise_that_is_drawn_ahead_is_each_envs_own(actions):
    distribution = np.full((3, 2, 4), 0.5)
    ahead, alone = DrawnAhead([derive_rng(env) for env in range(3)], steps=4), [derive_rng(2)]
    for _ in range(9):
        together = sample_actions(actions, distribution, ahead)
        assert np.array_equal(together[2:], sample_actions(actions, distribution[2:], alone))


def sampled(actions, distribution, temp=1):
    """[R, ...]"""
    return torch.from_numpy(
        sample_actions(actions, distribution.tempered(temp).numpy()[None], [derive_rng(0)])[0]
    )


@pytest.mark.parametrize("continuous", [True, False])
def test_actions_of_several_parts_match_torchs_distributions(continuous):
    actions = ActionSpec(tuple("abcde"), () if continuous else (3, 2), continuous)
    scores = torch.randn(7, 10 if continuous else 5, generator=torch.Generator().manual_seed(0))
    legal = torch.ones(7, 5, dtype=torch.bool)
    learned = distribution_of(actions, scores, legal)
    drawn = sampled(actions, learned)
    if continuous:
        parts = [
            torch.distributions.Normal(scores[:, place], scores[:, 5 + place].exp()) for place in range(5)
        ]
    else:
        parts = [torch.distributions.Categorical(logits=logits) for logits in scores.split([3, 2], 1)]
    expected = sum(part.log_prob(drawn[:, place]) for place, part in enumerate(parts))
    torch.testing.assert_close(
        (learned.log_prob(drawn), learned.entropy().mean()),
        (expected, sum(part.entropy() for part in parts).mean()),
    )
    recorded = recorded_distribution(actions, learned.tempered(1), legal)
    torch.testing.assert_close(recorded.log_prob(drawn), expected)


def test_a_mixed_distributions_samples_and_mode():
    actions = ActionSpec(tuple("abcdef"), (3, 2), continuous=True)
    scores = torch.tensor([0.2, 0.6, 9, 0.9, 0.1, np.exp(0.5), 0.1]).log().float().repeat(4000, 1)
    mask = torch.tensor([1, 1, 0, 1, 1, 1]).bool().repeat(4000, 1)
    distribution = distribution_of(actions, scores, mask)
    drawn = sampled(actions, distribution)
    assert drawn.mean(0).tolist() == pytest.approx([0.75, 0.1, 0.5], abs=0.02)
    assert (drawn[:, 0].max(), drawn[:, 2].std()) == pytest.approx((1, 0.1), abs=0.005)
    assert distribution.mode()[0].tolist() == pytest.approx([1, 0, 0.5])
    assert -distribution.log_prob(drawn).mean().item() == pytest.approx(
        distribution.entropy()[0].item(), abs=0.05
    )


@pytest.mark.parametrize("temp", [0, 0.5, 2])
def test_temperature_scales_a_gaussians_std(temp):
    actions, scores = ActionSpec(("a",), continuous=True), torch.tensor([0.3, np.log(0.2)]).repeat(5000, 1)
    drawn = sampled(actions, distribution_of(actions, scores, torch.ones(5000, 1)), temp).numpy()
    assert (drawn.mean(), drawn.std()) == pytest.approx((0.3, 0.2 * temp), abs=0.015)


def test_seeds_are_stable_and_distinct():
    assert derive_seed(0, "training", 1, 2) == 1660677535
    assert len({derive_seed(seed, "training", env, 0) for seed in range(20) for env in range(20)}) == 400
