"""PettingZoo envs, from the command line and from Python."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from mpe2 import simple_spread_v4

import rlrun
from rlrun.envs.teams.config import PettingZooConfig
from tests.helpers import NO_EXTRAS, differences, random_arrays, rows, team
from tests.team_envs import Pilots

SMALL = "num_envs=3", "runner.rollout_steps=10", "threads=1"
STRICT = PettingZooConfig(id="tests.team_envs", kwargs={"game": "Strict"})


def test_a_rollout_says_who_was_there_and_pads_the_rest():
    (rollout,) = random_arrays(STRICT.with_global_state(), 1, 10)
    present = ["".join(map(str, each.astype(int))) for each in rollout.observation.present[:, 0]]
    assert present == ["1100", "1100", "1110", "1010", "1010", "1010", "1000", "1000", "1100", "1100"]
    assert np.argwhere(rollout.terminated[:, 0]).tolist() == [[2, 1], [5, 2], [7, 0]]
    assert rollout.observation.action_mask[0, 0].sum(1).tolist() == [2, 4, 4, 2]
    arrays = rollout.observation.arrays
    assert list(arrays) == ["observation", "team/agent_id", "team/all/observation"]
    assert arrays["observation"][0, 0].sum(1).tolist() == [1, 1, 0, 0]
    assert (arrays["team/all/observation"][:, 0, 3] == arrays["observation"].reshape(10, -1)).all()
    ((_, episode),) = rollout.episodes
    assert episode.total_return == rollout.reward[:8].sum() / 3
    assert episode.info == {"left_at": (8 + 3 + 6) / 3, "won": 0}


def test_a_teams_return_is_the_mean_of_its_agents_own(cli):
    answer = cli("eval", "env=simple_spread", "agent=random", "eval.episodes=200", "workers=0", "--json").json
    assert answer["evaluations"][0]["cells"][0]["mean"] == pytest.approx(-26.8, abs=2)


def test_a_loaded_team_plays_the_evaluations_episode_without_the_state(cli):
    words = "env=simple_spread", "runner=mappo", *SMALL, "steps=300", "workers=0", "eval.temps=0"
    cli("train", *words, "network.memory=lstm", "eval.episodes=1", "record.episodes=0", "run_dir=run")
    (episode,) = cli("eval", "run", "workers=0", "--json").json["evaluations"][0]["cells"][0]["episodes"]
    agent, env, total = rlrun.load("run"), simple_spread_v4.parallel_env(), 0
    observations, infos = env.reset(seed=episode["seed"])
    assert set(agent.value(observations, state=env.state())) == set(env.agents)
    while env.agents:
        observations, rewards, _, _, infos = env.step(agent.act(observations, temp=0, action_mask=infos))
        total += np.mean(list(rewards.values()))
    assert total == pytest.approx(episode["return"])
    with pytest.raises(ValueError, match="every act"):
        agent.value(observations, state=env.state())
    with pytest.raises(ValueError, match="dict by agent"):
        agent.act(observations["agent_0"])


@pytest.mark.parametrize("mask_in", ["observation", "info"])
def test_a_loaded_team_obeys_masks_as_agents_come_and_go(cli, mask_in):
    cli(
        "train",
        *team("Strict", mask_in=mask_in),
        "runner=mappo",
        *SMALL,
        "steps=1",
        *NO_EXTRAS,
        "run_dir=run",
    )
    agent = rlrun.load("run", trust=True)
    env = agent.make_env()
    for seed in range(5):
        observations, infos = env.reset(seed=seed)
        assert [len(each) for each in agent.probabilities(observations).values()] == [3, 5]
        while env.agents:
            actions = agent.act({name: observations[name] for name in env.agents}, 9, infos)
            observations, _, _, _, infos = env.step(actions)
        agent.reset()


@pytest.mark.parametrize(
    ("words", "workers"),
    [
        (["env=simple_spread", "runner=mappo", "wrapper=rnd"], 2),
        ([*team("Strict"), "runner=mappo", "wrapper=icm_history"], 0),
        ([*team("Strict"), "runner=dqn", "runner.learning_starts=30", "runner.updates_per_log=1"], 0),
        ([*team("Strict"), "agent=random"], 0),
    ],
)
def test_a_team_resumes_exactly(cli, words, workers):
    words = *words, *SMALL, "steps=270", "workers=0", "checkpoint_every=90", *NO_EXTRAS
    cli("train", *words, "run_dir=whole")
    shutil.copytree("whole", "cut")
    for step in (180, 270):
        Path(f"cut/checkpoints/step_{step}.pt").unlink()
    assert "Warning" not in cli("resume", "cut", "--trust", f"workers={workers}").err
    assert len(rows(Path("whole/episodes.jsonl"))) >= 9
    assert differences(Path("whole"), Path("cut")) == []


def test_a_team_from_the_users_own_module_needs_trust(cli, stranger):
    cli("train", *team("Gift"), *SMALL, "steps=1", *NO_EXTRAS, "run_dir=run")
    stranger()
    assert "--trust" in cli("eval", "run", status=2).err


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["env=pettingzoo"], "env.id must be given"),
        (["env=pettingzoo", "env.id=pettingzoo.classic.tictactoe_v3"], "turn-based"),
        (["env=pettingzoo", "env.id=json"], "no parallel_env()"),
        (["env=pettingzoo", "env.id=no_such_module"], "neither installed"),
        (["env=pettingzoo", "env.id=my/file"], "nor a module's name"),
        (["env=simple_spread", "env.kwargs.agents=2"], "agents"),
        (["env=simple_spread", "agent=mcts"], "has a team"),
        (["env=simple_spread", "wrapper=rnd", "runner=mappo", "wrapper.obs_key=team/state"], "not part of"),
        (team("Uneven", actions="mixed"), "of one kind"),
    ],
)
def test_mistakes(cli, words, named):
    assert named in cli("train", *words, status=2).err
    assert not Path("outputs").exists()


def test_a_state_that_fails_gives_way_to_the_observations(cli):
    words = (
        "env=sisl/multiwalker-v10",
        "runner=mappo",
        *SMALL,
        "steps=600",
        "workers=0",
        *NO_EXTRAS,
        "run_dir=run",
    )
    assert "state() of multiwalker_v10 is unusable" in cli("train", *words).err
    assert rows(Path("run/episodes.jsonl"))
    assert rlrun.load("run").config.played_env.spec.observation["team/all/obs"].shape == (3 * 31,)


def test_each_agents_return_is_logged_beside_the_teams(cli):
    words = *team("Shifts"), *SMALL, "steps=1", "eval.episodes=1", "record.episodes=0", "run_dir=run"
    assert "Agents: timed_out 4.00, dies 4.00, last 5.00" in cli("train", *words).out
    episode, metrics = rows(Path("run/episodes.jsonl"))[0], rows(Path("run/metrics.jsonl"))[0]
    assert (episode["agent_returns"], episode["return"]) == ({"timed_out": 4, "dies": 4, "last": 5}, 13 / 3)
    assert metrics["episode/agent_return/last"] == 5


def test_a_team_may_have_mixed_actions(cli):
    cli(
        "train",
        "env=tests.team_envs:Pilots",
        "runner=mappo",
        *SMALL,
        "steps=1",
        "workers=0",
        *NO_EXTRAS,
        "run_dir=run",
    )
    agent = rlrun.load("run")
    observations, _ = agent.make_env().reset(seed=0)
    assert agent.probabilities(observations)["b"].shape == (3,)
    assert Pilots().action_space("a").contains(agent.act(observations)["a"])
