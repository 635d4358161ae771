"""`env.vectorized=true`, in each of Gymnasium's ways to start the next episode."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from rlrun.agents.collector import Collector
from rlrun.agents.random import RandomAgent
from rlrun.envs.batch.vector import VectorBatch
from rlrun.envs.gym.config import GymConfig
from tests.helpers import FEW_STEPS, NO_EXTRAS, last_state, rows, tiny
from tests.tiny_envs import Walk


class Fenced(Walk):
    """Its episodes differ in length, and its info rules out the last action."""

    def reset(self, **options):
        return super().reset(**options)[0], {"action_mask": np.array([True, True, False])}

    def step(self, action):
        return *super().step(action)[:4], {"action_mask": np.array([True, True, False])}


class Mortal(Walk):
    def step(self, action):
        observation, *outcome, _ = super().step(action)
        return observation, *outcome, {"life_lost": True} if observation[1] == 2 else {}


for mode in AutoresetMode:
    for kind in (Walk, Fenced, Mortal):
        gymnasium.register(
            f"{kind.__name__}{mode.value}-v0",
            lambda kind=kind: kind(),
            vector_entry_point=lambda num_envs, kind=kind, mode=mode: SyncVectorEnv(
                [kind] * num_envs, autoreset_mode=mode
            ),
        )


@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_transition_spans_two_episodes(mode):
    with VectorBatch(GymConfig(id=f"Walk{mode.value}-v0", vectorized=True), 3) as envs:
        rollout = Collector(envs, RandomAgent(envs.spec.actions), 0).collect(120).numpy()
    valid, reached = rollout.valid, rollout.next_observation.arrays["obs"]
    before, after = rollout.observation.arrays["obs"][valid], reached[valid]
    assert np.array_equal(rollout.first[valid], before[:, 1] == 0)
    assert (after[:, 1] == before[:, 1] + 1).all()  # the walk's clock
    np.testing.assert_allclose(rollout.reward[valid], -np.abs(after[:, 0]), rtol=1e-5)

    assert len(rollout.episodes) > 10
    for (time, episode), (place, clock) in zip(rollout.episodes, reached[rollout.last & valid], strict=True):
        assert (episode.length, episode.info) == (clock, {"place": pytest.approx(place, rel=1e-5)})
        own = rollout.reward[time + 1 - episode.length : time + 1, episode.env_index]
        assert episode.total_return == pytest.approx(own.sum(), rel=1e-4)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_masks_are_obeyed(mode):
    with VectorBatch(GymConfig(id=f"Fenced{mode.value}-v0", vectorized=True), 2) as envs:
        rollout = Collector(envs, RandomAgent(envs.spec.actions), 0).collect(40).numpy()
    assert rollout.episodes and set(rollout.action.flat) == {0, 1}
    assert not rollout.observation.action_mask[..., 2].any()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_lost_life_is_terminal(mode):
    with VectorBatch(GymConfig(id=f"Mortal{mode.value}-v0", vectorized=True), 2) as envs:
        rollout = Collector(envs, RandomAgent(envs.spec.actions), 0).collect(40)
    lost = (rollout.next_observation.arrays["obs"][..., 1] == 2) & ~rollout.last
    assert lost.any() and lost.equal(rollout.terminal & ~rollout.last)


@pytest.mark.parametrize(
    "words", [("runner=a2c", "wrapper=noveld"), ("runner=dqn", "runner.learning_starts=0")]
)
def test_a_rollout_that_is_spent_on_a_reset_costs_no_nan(cli, words):
    words = *words, "num_envs=1", "runner.rollout_steps=1", "steps=100", *NO_EXTRAS
    cli("train", "env=cartpole", "env.vectorized=true", *words, "run_dir=run")
    assert len(rows(Path("run/episodes.jsonl"))) > 1
    assert all(each.isfinite().all() for each in last_state("run")["policy"].values())


@pytest.mark.parametrize("runner", ["ppo", "dqn"])
def test_cartpoles_own_vector_env_is_learned_and_a_resume_says_what_it_loses(cli, runner):
    words = "env=cartpole", "env.vectorized=true", f"runner={runner}", "steps=6k", *NO_EXTRAS
    cli("train", *words, "run_dir=run")
    returns = [row["return"] for row in rows(Path("run/episodes.jsonl"))]
    assert np.mean(returns[-10:]) > 2 * np.mean(returns[:20])
    assert "no longer exact" in cli("resume", "run", "steps=6500").err
    assert json.loads(Path("run/run.json").read_text())["exact"] is False


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (tiny("Walk"), "registers none"),
        (["env=cartpole", "env.wrappers=[gymnasium.wrappers.FlattenObservation]"], "apply env.wrappers. "),
        (["env=cartpole", "wrapper=smirl"], "smirl"),
        (["env=gym", "env.id=ALE/Pong-v5"], "same spaces"),
    ],
)
def test_what_it_cannot_do_is_refused(cli, words, reason):
    assert reason in cli("train", *words, *FEW_STEPS, "env.vectorized=true", status=2).err
