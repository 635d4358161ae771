import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from torch.distributions import Categorical, Independent, Normal

from rlrun.core.sampling import sample_actions
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.masks import observed_mask
from rlrun.networks.distributions import distribution_of, recorded_distribution
from tests.helpers import tiny


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(4, start=-2),
        spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, 0], [-3, 2]], dtype=np.int32),
        spaces.MultiBinary([2, 3]),
        spaces.Box(-2, 6, (2, 2)),
        spaces.Box(0, 1, ()),
        spaces.Box(-3, 9, (2,), np.int16),
        spaces.Box(np.float32([0, -np.inf, 1]), np.float32([np.inf, np.inf, 1])),
        spaces.Dict(a=spaces.Box(-2, 6, (2,)), b=spaces.Discrete(3, start=1), c=spaces.MultiDiscrete([2, 4])),
        spaces.Tuple([spaces.Dict(a=spaces.Discrete(2)), spaces.MultiBinary(2)]),
        spaces.Tuple([spaces.Box(0, 1, ()), spaces.Box(2, 3, (2, 2))]),
    ],
)
def test_an_action_comes_back_as_it_went_in(space):
    codec = action_codec(space)
    space.seed(0)
    for _ in range(20):
        inner = codec.from_env(action := space.sample())
        assert (inner.shape, inner.dtype) == (codec.spec.shape, codec.spec.dtype)
        assert space.contains(codec.for_env(inner.tolist()))
        assert np.allclose(
            *(spaces.flatten(space, each) for each in (codec.for_env(inner.tolist()), action)), atol=1e-5
        )
    rows = np.array([codec.from_env(space.sample()) for _ in range(3)])
    batch = codec.for_env(rows, 3)
    assert batch_space(space, 3).contains(batch)
    for row, action in zip(rows, iterate(batch_space(space, 3), batch), strict=True):
        assert np.array_equal(*(spaces.flatten(space, each) for each in (codec.for_env(row), action)))


def test_amounts_span_the_bounds_and_are_clipped_to_them():
    assert action_codec(spaces.Box(2, 6, (4,))).for_env([-1, 0, 1, 9]).tolist() == [2, 4, 6, 6]
    half_open = action_codec(spaces.Box(np.float32([10, -np.inf, -np.inf]), np.float32([np.inf, -5, np.inf])))
    assert half_open.for_env([0, 0, 0]).tolist() == [11, -6, 0]
    assert half_open.for_env([7, 7, 7]).tolist() == [18, -5, 7]


@pytest.mark.parametrize(
    ("space", "mask", "legal"),
    [
        (spaces.MultiDiscrete([3, 2]), ([1, 0, 1], [0, 1]), [1, 0, 1, 0, 1]),
        (spaces.MultiDiscrete([3, 2]), [1, 0, 1, 0, 1], [1, 0, 1, 0, 1]),
        (spaces.MultiBinary(3), np.int8([0, 1, 2]), [1, 0, 0, 1, 1, 1]),
        (spaces.MultiBinary(2), [True, False], [1, 1, 1, 0]),
        (spaces.MultiBinary(2), [1, 0, 0, 1], [1, 0, 0, 1]),
        (spaces.Tuple([spaces.Box(0, 1), spaces.Discrete(2)]), (None, [0, 1]), [0, 1, 1]),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2)), {"b": [0, 1]}, [1, 1, 0, 1]),
        (spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1)), np.int8([0, 1]), [0, 1, 1]),
    ],
)
def test_masks_in_each_form(space, mask, legal):
    assert action_codec(space).read_mask(mask).tolist() == legal


def test_a_mask_must_fit_and_leave_an_option_in_every_choice():
    codec = action_codec(spaces.MultiDiscrete([3, 2]))
    assert not codec.leaves_a_move(codec.read_mask([1, 1, 1, 0, 0]))
    with pytest.raises(ValueError, match="1 entries, not 5"):
        codec.read_mask([1])


@pytest.mark.parametrize(
    "env", [tiny("Mimic", actions="box"), tiny("Mimic", actions="multi_discrete", masked=True)]
)
@pytest.mark.parametrize("agent", ["policy", "random"])
def test_every_kind_is_evaluated_and_recorded(cli, env, agent):
    words = f"agent={agent}", "steps=1", "eval.episodes=2", "record.details=true", "workers=1", "run_dir=run"
    assert 0 < cli("train", *env, *words, "--json").json["runs"][0]["score"] < 10


def test_other_action_spaces_are_refused(cli):
    assert "ActionWrapper" in cli("train", *tiny("Mimic", actions="text"), status=2).err


def test_a_mixed_actions_density_and_entropy_match_torchs():
    spec = action_codec(spaces.Tuple([spaces.Box(-1, 1, (2,)), spaces.Discrete(3), spaces.Discrete(2)])).spec
    rng = np.random.default_rng(0)
    scores, legal = torch.tensor(rng.normal(size=(50, 9))).float(), torch.ones(50, 7).bool()
    distribution = distribution_of(spec, scores, legal).tempered(1)
    taken = torch.tensor(sample_actions(spec, distribution.numpy()[None], [rng])[0])
    choices = [Categorical(logits=scores[:, :3]), Categorical(logits=scores[:, 3:5])]
    amounts = Independent(Normal(scores[:, 5:7], scores[:, 7:].exp()), 1)
    expected = (
        choices[0].log_prob(taken[:, 0]) + choices[1].log_prob(taken[:, 1]) + amounts.log_prob(taken[:, 2:])
    )
    learned = distribution_of(spec, scores, legal)
    log_probability, entropy = learned.log_prob(taken), learned.entropy().mean()
    assert torch.allclose(log_probability, expected, atol=1e-5)
    assert torch.allclose(
        recorded_distribution(spec, distribution.float(), legal).log_prob(taken), expected, atol=1e-4
    )
    assert entropy == pytest.approx(sum(each.entropy().mean() for each in (*choices, amounts)).item())


def test_an_observed_mask_of_0_and_1_leaves_a_switch_free():
    mask = observed_mask({"action_mask": np.int8([1, 0])}, spaces.Dict(action_mask=spaces.MultiBinary(2)))
    assert action_codec(spaces.MultiBinary(2)).read_mask(mask).tolist() == [True, True, True, False]
