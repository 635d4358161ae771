import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import rlrun
from rlrun.core.transitions import transitions_of
from rlrun.envs.atari.config import AtariConfig
from rlrun.networks.config import NetworkConfig
from rlrun.replay.n_step import n_step_batch
from rlrun.replay.sampling import draw_uniformly
from rlrun.replay.storage import Storage
from rlrun.runners.dqn.config import DQNConfig
from tests.helpers import NO_EXTRAS, checkpoint_steps, differences, random_rollouts, rows, tiny, tiny_config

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


def plain_transitions(rollouts, lane):
    """One env's transitions in order, each with whole observations of its own."""
    for rollout in rollouts:
        reached = rollout.next_observation("obs")
        legal = rollout.observation.action_mask[1:].copy()
        legal[rollout.endings.time, rollout.endings.env] = rollout.endings.observation.action_mask
        for time in range(len(rollout.reward)):
            at = time, lane, 0
            over = rollout.terminated[at] or rollout.life_lost[at]
            yield {
                "before": rollout.observation.arrays["obs"][at],
                "action": rollout.action[at],
                "reward": float(rollout.reward[at]),
                "after": reached[at],
                "legal": legal[at],
                "over": over,
                "stop": over or rollout.truncated[at],
            }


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
def test_n_step_batches_match_a_plain_list_of_transitions(env, size):
    rollouts = random_rollouts(env, 3, *[1, 5, 4] * 6)
    replay = Storage(env.spec, size, num_envs=3, rollout_steps=5)
    for rollout in rollouts:
        replay.add(rollout)
    lanes = [list(plain_transitions(rollouts, lane)) for lane in range(3)]
    by_reward = {transition["reward"]: lane[time:] for lane in lanes for time, transition in enumerate(lane)}

    drawn = n_step_batch(replay, *draw_uniformly(replay, 2000, np.random.default_rng(0)), 3)
    earned, weight = drawn.returns(gamma=0.5)
    firsts = np.cumsum(drawn.taken.sum(1)) - drawn.taken.sum(1)
    newest_frames = drawn.transitions.after("obs", 1)
    for row, first in enumerate(firsts):
        transitions = by_reward[float(drawn.transitions.reward[first])][:3]
        transitions = transitions[
            : next((place + 1 for place, transition in enumerate(transitions) if transition["stop"]), 3)
        ]
        assert earned[row] == pytest.approx(
            sum(0.5**k * transition["reward"] for k, transition in enumerate(transitions))
        )
        assert weight[row] == (0 if transitions[-1]["over"] else 0.5 ** len(transitions))
        assert drawn.action[row] == transitions[0]["action"]
        assert np.array_equal(drawn.before["obs"][row], transitions[0]["before"])
        assert np.array_equal(drawn.after["obs"][row], transitions[-1]["after"])
        assert np.array_equal(drawn.next_action_mask[row], transitions[-1]["legal"])
        assert np.array_equal(newest_frames[first], transitions[0]["after"][..., -1:])
    starts = len(set(drawn.transitions.reward[firsts].tolist()))
    assert starts == 180 if size == 1000 else 15 <= starts <= 30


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
    config = DQNConfig(gamma=0.5, learning_starts=10**6)
    policy = config.build_policy(NetworkConfig(hidden=[4]), env.spec, True, seed=0)
    dqn = config.build(policy, bonus, num_envs=2, seed=0)
    (rollout,) = random_rollouts(env, 2, 4)
    dqn.update(rollout, 0)
    bonus.worth = 8.0
    with torch.no_grad():
        policy.action_head.bias[:] = torch.tensor([3.0, 2, 1])
        dqn._target.action_head.bias[:] = torch.tensor([-10.0, 1, 9])
    drawn = n_step_batch(
        dqn._feed.storage, *draw_uniformly(dqn._feed.storage, 50, np.random.default_rng(0)), 1
    )
    assert set(drawn.transitions.reward) == set(transitions_of(rollout).reward)
    following = np.where(drawn.next_action_mask[:, 0], -10, 1)
    assert set(following) == {-10, 1}
    expected = drawn.transitions.reward + 4 + 0.5 * following * ~drawn.terminal
    assert dqn._td_target(dqn._as_tensors(drawn, 0.5), None).numpy() == pytest.approx(expected, abs=1e-5)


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
