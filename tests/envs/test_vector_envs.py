"""`env.vectorized=true`, in each of Gymnasium's ways to start the next episode."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from rlrun.agents.random import RandomAgent
from rlrun.core.collector import Collector
from rlrun.envs.batch.vector import VectorBatch
from rlrun.envs.gym.config import GymConfig
from tests.helpers import FEW_STEPS, NO_EXTRAS, rows, tiny
from tests.tiny_envs import Walk


class Fenced(Walk):
    """Its episodes differ in length, and its info rules out the last action."""

    def reset(self, **options):
        return super().reset(**options)[0], {"action_mask": np.array([True, True, False])}

    def step(self, action):
        return *super().step(action)[:4], {"action_mask": np.array([True, True, False])}


for mode in AutoresetMode:
    for kind in (Walk, Fenced):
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
        rollout = Collector(envs, RandomAgent(envs.spec.actions), 0).collect(120)
    before, after = map(
        rollout.of_transitions, (rollout.observation.arrays["obs"][:-1], rollout.next_observation("obs"))
    )
    assert (after[:, 1] == before[:, 1] + 1).all()  # the walk's clock
    np.testing.assert_allclose(rollout.of_transitions(rollout.reward), -np.abs(after[:, 0]), rtol=1e-5)

    assert len(rollout.episodes) > 10
    for (time, episode), (place, clock) in zip(
        rollout.episodes, rollout.endings.observation.arrays["obs"][:, 0], strict=True
    ):
        assert (episode.length, episode.info) == (clock, {"place": pytest.approx(place, rel=1e-5)})
        own = rollout.reward[time + 1 - episode.length : time + 1, episode.env_index]
        assert episode.total_return == pytest.approx(own.sum(), rel=1e-4)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_masks_are_obeyed(mode):
    with VectorBatch(GymConfig(id=f"Fenced{mode.value}-v0", vectorized=True), 2) as envs:
        rollout = Collector(envs, RandomAgent(envs.spec.actions), 0).collect(40)
    assert rollout.episodes and set(rollout.action.flat) == {0, 1}
    assert not rollout.observation.action_mask[..., 2].any()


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
