"""A world model's real episodes, its simulated env and its scores, against known answers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from rlrun.core.records import EpisodeStart
from rlrun.networks.world.config import ModelConfig
from rlrun.networks.world.heads import ScalarHead
from rlrun.networks.world.model import WorldModel
from rlrun.runners.world.config import WorldModelConfig
from rlrun.runners.world.experience import Experience
from rlrun.runners.world.model_trainer import ModelTrainer
from rlrun.runners.world.predicting import forecast
from rlrun.runners.world.priorities import Priorities
from rlrun.runners.world.scoring import score_segments
from rlrun.runners.world.simulated import SimulatedEnvs
from rlrun.runners.world.starts import RealStarts
from rlrun.video.comparison import difference
from tests.helpers import comparable, random_rollouts, tiny_config


def experience_of(env, *lengths, num_envs=2, hold_out_every=3):
    experience, rollouts = (
        Experience(env.spec, num_envs, hold_out_every),
        random_rollouts(env, num_envs, *lengths),
    )
    for rollout in rollouts:
        experience.add(rollout)
    return experience, rollouts


def world_env(name):
    return replace(tiny_config("Walk"), id=f"tests.world_envs:{name}-v0")


def fitted(experience, updates=1, **options):
    config = ModelConfig(**{"hidden": 16, "channels": 6, "batch_size": 8} | options)
    model = WorldModel(config, experience.spec, 0, torch.device("cpu"))
    ModelTrainer(model, experience, 0).fit(updates, 0, lambda *_: None)
    return model


def test_windows_lie_within_one_episode_and_every_third_episode_is_held_out():
    experience, rollouts = experience_of(tiny_config("StackedReel"), 17, 1, 30)
    ended = np.concatenate([each.terminated | each.truncated for each in rollouts])[..., 0]
    episodes, open_ones = [], {}
    for transition, ends in enumerate(ended.ravel()):
        if transition % 2 not in open_ones:
            episodes.append(open_ones.setdefault(transition % 2, []))
        open_ones[transition % 2].append(transition)
        if ends:
            del open_ones[transition % 2]
    for length in (1, 5, 13):
        for held_out in (False, True):
            chosen = [
                transitions for place, transitions in enumerate(episodes) if (place % 3 == 1) == held_out
            ]
            expected = sorted(
                transition
                for transitions in chosen
                for transition in transitions[: max(len(transitions) - length + 1, 0)]
            )
            assert experience.windows(length, held_out).tolist() == expected
    seen = np.concatenate([each.observation.arrays["obs"] for each in rollouts])
    stored = experience.states(np.arange(ended.size), 2)
    assert (stored.arrays["obs"] == seen.reshape(ended.size, *seen.shape[3:])).all()
    assert not stored.past[[transitions[0] for transitions in episodes]].any()


def test_held_out_episodes_change_no_weight():
    def weights(spoiled):
        experience, _ = experience_of(tiny_config("Walk"), 100)
        if spoiled is not None:
            rollout, experience_before = random_rollouts(tiny_config("Walk"), 2, 100)[0], experience
            rollout.reward.reshape(-1)[experience_before.windows(1, held_out=spoiled)] += 50
            experience = Experience(experience.spec, 2, 3)
            experience.add(rollout)
        return comparable(fitted(experience, updates=5).state_dict())

    assert weights(spoiled=True) == weights(None) != weights(spoiled=False)


@pytest.mark.parametrize(("focus", "weights"), [(0, [1, 1, 1, 1]), (1, [0.15, 4.15, 4.15, 1.15])])
def test_a_hard_transition_and_the_one_before_it_are_drawn_more_often(focus, weights):
    priorities, transitions = Priorities(focus, stride=2), np.array([0, 2, 4, 6])
    priorities.choose_among(transitions)
    if focus:
        lost = priorities.note(
            transitions, losses=np.float32([50, 0, 9, 0]), mendable=np.float32([0, 0, 9, 0])
        )
        assert lost.tolist() == [True, False, True, False]
    drawn, undoing = priorities.draw(20_000, np.random.default_rng(0))
    shares = [(drawn == transition).mean() for transition in transitions]
    assert shares == pytest.approx(np.divide(weights, sum(weights)), abs=0.01)
    assert [undoing[drawn == transition].sum() / len(drawn) for transition in transitions] == pytest.approx(
        [0.25] * 4, abs=0.04
    )


def test_focus_on_a_flash_does_not_raise_the_chance_of_its_reward():
    experience, _ = experience_of(world_env("Lottery"), 600)
    model = fitted(experience, updates=200, batch_size=128, past_actions=0, focus=1.0, unroll=1)
    transitions = experience.windows(1, held_out=False)
    foreseen = forecast(model, experience.states(transitions, 0), experience.actions(transitions))
    assert foreseen.reward.mean() == pytest.approx(experience.outcomes(transitions).reward.mean(), abs=0.03)


def test_a_model_that_is_taken_over_finds_its_own_background():
    def background(name, source=None):
        experience, _ = experience_of(world_env(name), 40)
        model = WorldModel(ModelConfig(sprites=2, hidden=8), experience.spec, 0, torch.device("cpu"))
        assert source is None or model.take_over(source.state_dict())
        ModelTrainer(model, experience, 0).fit(1, 0, lambda *_: None)
        return model, model.parts[0].scenery.background.unique().tolist()

    source, levels = background("Ball")
    assert (levels, background("BallInTheDark", source)[1]) == ([60], [0])


def first_times(experience, count, **options):
    """The step of its real episode at which each of so many rollouts starts."""
    starts = RealStarts(WorldModelConfig(**options), experience)
    return starts({index: EpisodeStart(index) for index in range(count)}).arrays["obs"][:, 0].tolist()


def test_rollouts_start_evenly_or_at_the_beginning():
    experience, _ = experience_of(tiny_config("Scripted"), 30)
    counts = Counter(first_times(experience, 1000))
    assert sorted(counts) == [0, 1, 2, 3, 4]
    assert min(counts.values()) > 160
    assert set(first_times(experience, 50, random_starts=False)) == {0}
    first, *others = first_times(experience, 50, first_from_beginning=True)
    assert (first, len(set(others))) == (0, 5)


@pytest.mark.parametrize(("end_logit", "share"), [(-50, 0), (0, 1 - 0.5**3), (50, 1)])
def test_a_rollout_is_truncated_at_its_length_unless_the_model_ends_it(end_logit, share):
    experience, _ = experience_of(tiny_config("Scripted"), 30)
    model = fitted(experience)
    model.flags.weight.detach().zero_()
    model.flags.bias.detach()[0] = end_logit
    envs = SimulatedEnvs(model, 400, RealStarts(WorldModelConfig(), experience), length=3)
    envs.start({index: EpisodeStart(index) for index in range(400)})
    steps = [envs.step(np.zeros((400, 1), np.int64)) for _ in range(3)]
    assert sum(step.terminated.mean() for step in steps) == pytest.approx(share, abs=0.04)
    assert [step.truncated[step.ended].sum() / 400 for step in steps] == pytest.approx(
        [0, 0, 1 - share], abs=0.04
    )
    assert sorted(index for step in steps for index in step.ended) == list(range(400))


def test_the_do_nothing_models_figures():
    experience, _ = experience_of(tiny_config("Scripted", rewards=[0, 0, 0, 0, 1]), 30)
    segments = experience.windows(2, held_out=True)
    figures = score_segments(fitted(experience), experience, segments, 2, tolerance=0)
    # Of the four segments in an episode, one holds the reward. The observation counts the steps.
    assert figures["baseline/reward_accuracy"] == 0.75
    assert figures["baseline/frame_error"] == figures["baseline/changed_frame_error"] == 2


@pytest.mark.parametrize(("tolerance", "accuracy"), [(0.99, 0), (1.01, 1)])
def test_the_tolerance_is_a_share_of_a_stretchs_usual_reward(tolerance, accuracy):
    experience, _ = experience_of(tiny_config("Scripted", rewards=[0.5] * 5), 30)
    figures = score_segments(fitted(experience), experience, experience.windows(2, True), 2, tolerance)
    assert (figures["reward_accuracy"], figures["baseline/reward_accuracy"]) == (1, accuracy)


def test_a_reward_is_learned_as_its_mean():
    amounts, head = torch.tensor([-3.0, 0, 0, 0.7, 100]), ScalarHead(1)
    head.fit_scale(amounts)
    optimizer = torch.optim.Adam(head.parameters(), 0.1)
    for _ in range(300):
        optimizer.zero_grad()
        head.loss(head(torch.ones(5, 1)), amounts).mean().backward()
        optimizer.step()
    assert head.mean(head(torch.ones(1, 1))).item() == pytest.approx(amounts.mean().item(), rel=1e-3)


def test_a_reward_that_training_never_met_has_a_large_loss():
    head = ScalarHead(1)
    head.fit_scale(torch.zeros(3))
    assert head.loss(head(torch.ones(2, 1)), torch.tensor([0.0, 1.0])).tolist() == [0, 20]


def test_the_videos_difference_ignores_ten_grey_levels():
    assert difference(np.uint8([0, 255, 50, 61]), np.uint8([255, 0, 60, 50])).tolist() == [245, 245, 0, 1]
