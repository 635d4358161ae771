import gymnasium
import numpy as np
import pytest

from rlrun.agents.collector import Collector
from rlrun.agents.random import RandomAgent
from rlrun.envs.atari.config import GAMES, AtariConfig
from rlrun.envs.batch.simulators import SimulatorBatch


def frames(env, seed, steps=40):
    rng = np.random.default_rng(0)
    first, _ = env.reset(seed=seed)
    return np.array([first, *(env.step(rng.integers(env.action_space.n))[0] for _ in range(steps))])


def test_every_supported_game_replays_whatever_came_before():
    assert len(GAMES) >= 104
    for game in GAMES:
        env = AtariConfig(game=game, protocol="sticky").make()
        first = frames(env, seed=1, steps=8)
        frames(env, seed=2, steps=15)
        assert np.array_equal(frames(env, seed=1, steps=8), first), game


def test_frames_and_rewards_match_gymnasiums_own_preprocessing():
    ours = AtariConfig(game="space_invaders", noops=0, frame_size=0, frame_stack=1).make()
    theirs = gymnasium.make("ale_py:SpaceInvadersNoFrameskip-v4", obs_type="grayscale")
    ours.reset(seed=0)
    theirs.reset(seed=0)
    total = 0
    for action in np.random.default_rng(0).integers(6, size=200):
        raw = [theirs.step(action) for _ in range(4)]
        observation, reward, *_ = ours.step(action)
        assert np.array_equal(observation[0], np.maximum(raw[2][0], raw[3][0]))
        assert reward == sum(step[1] for step in raw)
        total += reward
    assert total > 0


@pytest.mark.parametrize(
    ("options", "shape", "protocol"),
    [
        ({}, (4, 64, 64), "fast"),
        ({"protocol": "nature"}, (4, 84, 84), "nature"),
        ({"protocol": "sticky", "frame_size": 42}, (4, 42, 42), "sticky with frame_size=42"),
        ({"grayscale": False, "frame_stack": 2}, (2, 64, 64, 3), "fast with frame_stack=2, grayscale=false"),
    ],
)
def test_shapes_and_protocol_names(options, shape, protocol):
    config = AtariConfig(game="pong", **options)
    assert (config.make().reset(seed=0)[0].shape, config.spec.protocol) == (shape, protocol)


@pytest.mark.parametrize(
    ("options", "seeds_differ"),
    [({"noops": 0}, False), ({}, True), ({"noops": 0, "sticky_actions": 0.25}, True)],
)
def test_noops_and_sticky_actions_are_the_only_randomness(options, seeds_differ):
    env = AtariConfig(game="pong", **options).make()
    assert (not np.array_equal(frames(env, seed=0), frames(env, seed=1))) == seeds_differ


@pytest.mark.parametrize("for_learning", [True, False])
def test_clipping_and_lives_touch_learning_but_not_the_score(for_learning):
    config = AtariConfig(game="space_invaders", clip_rewards=for_learning, episodic_life=for_learning)
    with SimulatorBatch(config, 1, workers=0) as envs:
        rollout = Collector(envs, RandomAgent(envs.spec.actions), seed=0).collect(1200)
    end, episode = rollout.episodes[0]
    game = slice(end + 1)
    assert episode.total_return >= 5 * episode.clipped_return > 0
    assert rollout.reward[game].sum() == (episode.clipped_return if for_learning else episode.total_return)
    lives_lost = rollout.terminal & ~rollout.last
    assert lives_lost[:end].sum() >= 2 if for_learning else not lives_lost.any()
    assert rollout.terminated[game].sum() == 1


def test_the_step_limit_truncates():
    env = AtariConfig(game="pong", max_steps=3).make()
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]


@pytest.mark.parametrize("options", [{"mode": 3}, {"difficulty": 1}, {"full_action_space": True}])
def test_variants_and_ram_match_ale_pys_own_env(options):
    def memories(env):
        rng = np.random.default_rng(0)
        env.reset(seed=0)
        return np.array([env.step(rng.integers(env.action_space.n))[0] for _ in range(200)])

    config = AtariConfig(game="space_invaders", noops=0, obs_type="ram", **options)
    theirs = gymnasium.make(
        "ale_py:ALE/SpaceInvaders-v5", obs_type="ram", repeat_action_probability=0, **options
    )
    plain = AtariConfig(game="space_invaders", noops=0, obs_type="ram")
    assert np.array_equal(memories(config.make()), memories(theirs))
    assert not np.array_equal(memories(config.make()), memories(plain.make()))
    assert f"{next(iter(options))}=" in config.spec.protocol


def test_a_variant_that_the_game_lacks_is_refused(cli):
    assert "Allowed: 0, 1" in cli("train", "env=pong", "env.mode=9", status=2).err


def test_ram_gets_a_dense_network(cli):
    assert cli("train", "env=pong", "env.obs_type=ram", "--cfg", "--json").json["network"]["channels"] == []


@pytest.mark.parametrize(("fire_reset", "lives"), [(False, 5), (True, 0)])
def test_fire_reset_serves_each_ball(fire_reset, lives):
    env = AtariConfig(game="breakout", fire_reset=fire_reset).make()
    env.reset(seed=0)
    assert [env.step(3)[4]["lives"] for _ in range(400)][-1] == lives
