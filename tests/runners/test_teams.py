"""What learning in a team must get right."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch

import rlrun
from rlrun.agents.collector import Collector
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.teams.config import PettingZooConfig
from rlrun.networks.config import NetworkConfig
from rlrun.runners.a2c.config import A2CConfig
from rlrun.runners.dqn.config import DQNConfig
from rlrun.runners.ppo.config import MAPPOConfig
from rlrun.wrappers.config import ICMConfig, NoWrapperConfig, RNDConfig
from tests.helpers import NO_EXTRAS, comparable, rows, team

QUICK = "num_envs=8", "runner.rollout_steps=16", "runner.batch_size=128", "runner.lr=5e-3"
QUICK_DQN = (
    "runner=dqn",
    "runner.batch_size=64",
    "runner.learning_starts=200",
    "runner.target_every=128",
    "runner.n_step=3",
)


@pytest.mark.parametrize(
    ("mask_in", "learner"),
    [
        ("observation", ("runner=mappo", *QUICK)),
        ("info", QUICK),
        ("undeclared", (*QUICK_DQN, "wrapper=rnd", "wrapper.coef=0.01")),
    ],
)
def test_a_strict_env_survives_training_every_temperature_and_recording(cli, mask_in, learner):
    words = (
        *team("Strict", mask_in=mask_in),
        *learner,
        "runner.gamma=0.5",
        "steps=3k",
        "eval.temps=0,0.5,1,99",
    )
    answer = cli("train", *words, "record.details=true", "record.temp=9", "run_dir=run", "--json").json
    assert answer["runs"][0]["score"] == (8 + 3 + 4) / 3
    assert len(list(Path("run/videos").iterdir())) == 1
    assert (
        cli("eval", "run", "score.metric=info/won", "--trust", "--json").json["evaluations"][0]["score"][
            "mean"
        ]
        == 1
    )


@pytest.mark.parametrize("known_to", ["state", "b"])
@pytest.mark.parametrize(("runner", "values"), [("mappo", [0, 1]), ("ppo", [0.5, 0.5])])
def test_only_a_critic_with_the_global_state_learns_what_that_reveals(cli, known_to, runner, values):
    words = *team("Secret", known_to=known_to), f"runner={runner}", *QUICK, "steps=2k", *NO_EXTRAS
    cli("train", *words, "run_dir=run")
    agent, learned, probabilities = rlrun.load("run", trust=True), {}, set()
    env = agent.make_env()
    for seed in range(8):
        observations, _ = env.reset(seed=seed)
        learned[env.coin] = agent.value(observations, state=np.float32([env.coin]))["a"]
        probabilities.add(agent.probabilities(observations)["a"].tobytes())
    assert [learned[0], learned[1]] == pytest.approx(values, abs=0.15)
    assert len(probabilities) == 1  # the actor never sees the secret


@pytest.mark.parametrize("learner", [("runner=mappo", "network.memory=none", *QUICK), QUICK_DQN], ids=str)
def test_an_agent_that_is_timed_out_bootstraps_while_its_team_plays_on(cli, learner):
    cli("train", *team("Shifts"), *learner, "runner.gamma=0.8", "steps=4k", *NO_EXTRAS, "run_dir=run")
    agent = rlrun.load("run", trust=True)
    values = agent.value(dict.fromkeys(("timed_out", "dies", "last"), np.zeros(1)))
    assert (values["timed_out"], values["last"]) == pytest.approx((5, 5), abs=0.3)
    assert values["dies"] < 3


@pytest.mark.parametrize(
    ("game", "team_reward", "score"),
    [("Gift", True, 2), ("Gift", False, 0), ("Sacrifice", True, 5), ("Sacrifice", False, 0.5)],
)
def test_agents_give_only_when_the_reward_is_the_teams(cli, game, team_reward, score):
    words = (
        *team(game),
        "runner=mappo",
        *QUICK,
        f"env.team_reward={team_reward}",
        "steps=1k",
        "eval.temps=0",
    )
    assert cli("train", *words, "record.episodes=0", "--json").json["runs"][0]["score"] == score


@pytest.mark.parametrize("kwargs", [{"actions": "box"}, {"actions": "choices", "images": True}], ids=str)
def test_agents_of_different_sizes_each_learn_their_own_actions(cli, kwargs):
    words = *team("Uneven", **kwargs), "runner=mappo", *QUICK, "wrapper=icm", "wrapper.coef=0", "steps=3k"
    assert cli("train", *words, "eval.temps=0", "record.episodes=0", "--json").json["runs"][0]["score"] == 1


@pytest.mark.parametrize(
    "env", [team("Strict"), team("Strict", mask_in="info"), team("Uneven", actions="box")]
)
def test_the_ratio_is_1_before_an_updates_first_step_with_memory_and_masks(cli, env):
    words = "runner=mappo", "runner.epochs=1", "runner.batch_size=1M", "runner.clip=1e-4", "steps=1k"
    sequences = "num_envs=4", "runner.rollout_steps=13", "runner.sequence_length=5"
    cli("train", *env, *words, *sequences, *NO_EXTRAS, "run_dir=run")
    metrics = rows(Path("run/metrics.jsonl"))
    assert {row["loss/clip_fraction"] for row in metrics} == {0}
    assert metrics[-1]["loss/entropy"] != metrics[0]["loss/entropy"]
    assert rlrun.load("run", trust=True).config.network.memory == "lstm"


def scramble(rollout, where):
    """Puts nonsense into what was recorded of the agents in [T, B, N] `where`."""
    rng, rollout, where = np.random.default_rng(0), rollout.numpy(), where.numpy()
    for array in (
        *rollout.observation.arrays.values(),
        *rollout.next_observation.arrays.values(),
        rollout.value,
    ):
        array[where] = rng.normal(0, 9, array[where].shape)
    rollout.action[where] = rollout.distribution[where].argmax(-1)


def weights_after_two_updates(config, wrapper_config, spoil):
    env = PettingZooConfig(id="tests.team_envs", kwargs={"game": "Strict"})
    env = env.with_global_state() if config.READS_GLOBAL_STATE else env
    network = NetworkConfig(hidden=[16], memory="lstm" if config.TRAINS_MEMORY else None, memory_size=4)
    policy = config.build_policy(network, env.spec, wrapper_config.HAS_BONUS, seed=0)
    wrapper = wrapper_config.build(env.spec, 2, 0, torch.device("cpu"))
    runner = config.build(policy, wrapper, 2, seed=0)
    with SimulatorBatch(env, 2, workers=0) as envs:
        collector = Collector(envs, runner.agent, seed=0)
        for _ in range(2):
            rollout = copy.deepcopy(collector.collect(16))
            spoil(rollout)
            runner.update(rollout, 0)
    return comparable([policy.state_dict(), wrapper and wrapper.model.state_dict()])


@pytest.mark.parametrize(
    ("config", "wrapper"),
    [
        (MAPPOConfig(batch_size=8, sequence_length=4), NoWrapperConfig()),
        (MAPPOConfig(), RNDConfig()),
        (A2CConfig(), ICMConfig()),
        (DQNConfig(learning_starts=0, batch_size=16, rollout_steps=16), NoWrapperConfig()),
    ],
)
def test_an_absent_agents_data_changes_no_gradient(config, wrapper):
    def spoil_the_absent(rollout):
        scramble(rollout, ~rollout.valid)

    untouched = weights_after_two_updates(config, wrapper, lambda rollout: None)
    assert weights_after_two_updates(config, wrapper, spoil_the_absent) == untouched
    control = weights_after_two_updates(config, wrapper, lambda each: scramble(each, each.valid))
    assert control != untouched
