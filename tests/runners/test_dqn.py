import json
import shutil
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
import torch

import rlrun
from rlrun.core.transitions import transitions_of
from rlrun.envs.atari.config import AtariConfig
from rlrun.networks.config import NetworkConfig
from rlrun.replay.n_step import n_step_batch
from rlrun.replay.storage import Storage
from rlrun.runners.dqn.config import DQNConfig
from tests.helpers import (
    NO_EXTRAS,
    checkpoint_steps,
    differences,
    random_arrays,
    random_rollouts,
    replayed_batch,
    rows,
    tiny,
    tiny_config,
)

SMALL = (
    *(
        "runner=dqn",
        "num_envs=4",
        "runner.rollout_steps=4",
        "runner.updates_per_log=4",
        "runner.batch_size=16",
    ),
    *("runner.replay_ratio=1", "runner.learning_starts=32", "checkpoint_every=128", *NO_EXTRAS),
)


def plain_transitions(rollouts, env):
    """One env's transitions in order, each with whole observations of its own."""
    return [
        each.map(lambda array, at=(time, env, 0): array[at])
        for each in rollouts
        for time in range(len(each.reward))
    ]


@pytest.mark.parametrize("size", [30, 1000])
@pytest.mark.parametrize(
    "env",
    [
        tiny_config("StackedReel"),
        tiny_config("StackedReel", padding="zero", longest=2),
        tiny_config("StackedReel", frames=2, shape=[16, 16, 3]),
        tiny_config("Reel", shape=[3, 16, 16, 1]),  # looks like a stack, and is none
        tiny_config("Reel", shape=[5]),
    ],
)
def test_sequences_and_n_step_batches_match_a_plain_list_of_transitions(env, size):
    rollouts = random_arrays(env, 3, *[1, 5, 4] * 6)
    replay = Storage(env.spec, size, num_envs=3, rollout_steps=5)
    for rollout in rollouts:
        replay.add(rollout)
    played = [plain_transitions(rollouts, index) for index in range(3)]
    steps, agents = replay.draw_uniformly(1000, np.random.default_rng(0))
    sequences = replay.sequences(steps, agents, 3)
    batch, newest_frames = n_step_batch(sequences, gamma=0.5), transitions_of(sequences).after("obs", 1)

    for row, (step, agent) in enumerate(zip(steps, agents, strict=True)):
        own = played[agent][step : step + 3]
        own = own[: next((place + 1 for place, each in enumerate(own) if each.terminal or each.last), 3)]
        assert sequences.valid[:, row].sum() == len(own)
        for time, transition in enumerate(own):
            replayed = sequences.map(lambda array, at=(time, row, 0): array[at])
            np.testing.assert_equal(
                astuple(replayed)[:9], astuple(transition)[:9]
            )  # all but the agent's outputs
        assert batch.n_step_return[row] == pytest.approx(
            sum(0.5**k * each.reward for k, each in enumerate(own))
        )
        assert batch.discount[row] == (0 if own[-1].terminal else 0.5 ** len(own))
        assert batch.action[row] == own[0].action
        assert np.array_equal(batch.observation["obs"][row], own[0].observation.arrays["obs"])
        assert np.array_equal(batch.next_observation["obs"][row], own[-1].next_observation.arrays["obs"])
        assert np.array_equal(batch.action_mask[row], own[0].observation.action_mask)
        assert np.array_equal(batch.next_action_mask[row], own[-1].next_observation.action_mask)
        assert np.array_equal(newest_frames[row], own[0].next_observation.arrays["obs"][..., -1:])
    starts = len(set(zip(steps, agents, strict=True)))
    assert starts > 170 if size == 1000 else 15 <= starts <= 30


def test_an_84_by_84_transition_takes_about_7_kb_in_memory_and_on_disk(cli):
    assert 7056 < Storage.bytes_per_transition(AtariConfig(game="pong", protocol="nature").spec) < 7400
    cli(
        "train",
        "env=pong",
        "env.protocol=nature",
        *SMALL,
        "runner.learning_starts=1M",
        "steps=384",
        "run_dir=run",
    )
    assert 7056 < sum(path.stat().st_size for path in Path("run/replay").iterdir()) / 384 < 7400
    sizes = [path.stat().st_size for path in Path("run/checkpoints").iterdir()]
    assert len(sizes) == 3
    assert max(sizes) - min(sizes) < 10_000


class SteadyBonus:
    task_weight, bonus_weight, worth = 1.0, 0.5, 0.0

    def score_then_learn(self, transitions):
        return self.score(transitions), {}

    def score(self, transitions):
        return np.full(len(transitions.reward), self.worth)


def test_the_target_is_double_obeys_masks_and_asks_for_the_bonus_anew():
    env, bonus = tiny_config("Reel", shape=[5]), SteadyBonus()
    config = DQNConfig(gamma=0.5, learning_starts=10**6, batch_size=50)
    policy = config.build_policy(NetworkConfig(hidden=[4]), env.spec, True, seed=0)
    dqn = config.build(policy, bonus, num_envs=2, seed=0)
    (rollout,) = random_rollouts(env, 2, 4)
    dqn.update(rollout, 0)
    bonus.worth = 8.0
    with torch.no_grad():
        policy.action_head.bias[:] = torch.tensor([3.0, 2, 1])
        dqn._target.action_head.bias[:] = torch.tensor([-10.0, 1, 9])
    batch = replayed_batch(dqn, gamma=0.5)
    assert set(batch.n_step_return.tolist()) == set((rollout.reward + 4).flatten().tolist())
    following = torch.where(batch.next_action_mask[:, 0], -10, 1)
    assert set(following.tolist()) == {-10, 1}
    torch.testing.assert_close(dqn._td_target(batch, None), batch.n_step_return + batch.discount * following)


def test_epsilon_falls_and_temperature_divides_q_values(cli):
    words = "steps=3200", "runner.epsilon_fraction=0.5", "runner.epsilon_final=0.1", "runner.gamma=0"
    cli("train", *tiny("Lamp"), *SMALL, *words, "checkpoint_every=1M", "run_dir=run")
    epsilons = [row["epsilon"] for row in rows(Path("run/metrics.jsonl"))]
    assert (epsilons[0], epsilons[12], epsilons[-1]) == pytest.approx((1, 0.55, 0.1), abs=0.02)
    agent = rlrun.load("run", trust=True)
    observation, _ = agent.make_env().reset(seed=0)
    # The right answer is worth 1 and the wrong one 0.
    assert agent.value(observation) == pytest.approx(1, abs=0.1)
    assert np.ptp(np.log(agent.probabilities(observation, temp=0.5))) == pytest.approx(2, abs=0.3)
    assert agent.config.eval.temps[0] < 0.1


@pytest.mark.parametrize("damage", ["newest file", "all files"])
def test_a_damaged_replay_costs_a_checkpoint_and_a_lost_one_only_exactness(cli, damage):
    words = "train", "env=cartpole", *SMALL, "runner.replay_size=200", "steps=1024", "schedule_steps=1024"
    cli(*words, "steps=1280", "run_dir=whole")
    cli(*words, "run_dir=run")
    assert len(list(Path("run/replay").iterdir())) < 8
    if damage == "all files":
        shutil.rmtree("run/replay")
        assert "Warning" not in cli("resume", "run").err  # a finished run needs none
    else:
        content = bytearray(Path("run/replay/step_1024.npz").read_bytes())
        content[300] ^= 1
        Path("run/replay/step_1024.npz").write_bytes(content)
    said = cli("resume", "run", "steps=1280").err
    exact = json.loads(Path("run/run.json").read_text())["exact"]
    assert checkpoint_steps(Path("run"))[-1] == 1280
    if damage == "all files":
        assert ("no longer exact" in said, "from step 1,024" in said, exact) == (True, True, False)
    else:
        assert ("step_1024.npz is damaged" in said, "from step 896" in said, exact) == (True, True, True)
        assert differences(Path("whole"), Path("run")) == []
