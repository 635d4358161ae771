"""`eval.env`, scripted agents, and the best checkpoint's own episodes."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import rlrun
from rlrun.evaluation.grid import NOT_CLEARLY_BETTER
from tests.helpers import FEW_STEPS, NO_EXTRAS, everyday, rows, team, write

LEARN = "steps=2048", "runner.rollout_steps=32", "eval.temps=0", "eval.episodes=4", "record.episodes=0"
RULES = """
import numpy as np

def repeat(observation, flip=False):
    return int(observation[0]) ^ flip

def guess(observation):
    return np.random.randint(2)

def off_the_board(observation):
    return 2

def broken(observation):
    raise KeyError("no rule for this")

def push(observation):
    return np.float64([np.pi / 2])

def first_legal(observation, info):
    return 0

class TiresAfterThree:
    def reset(self):
        self.answers = 0

    def act(self, observation):
        self.answers += 1
        return int(observation[0]) ^ (self.answers > 3)
"""


def evaluation(cli, *words):
    return cli("eval", *words, "--json").json["evaluations"][0]


@pytest.mark.parametrize("key", ["kwargs", "reset_options"])
def test_every_score_of_a_run_is_from_its_eval_env(cli, key):
    held_out = f"eval.env.{key}.split=test"
    result = cli("train", *everyday("Split"), *LEARN, held_out, "eval.every=1500", "run_dir=run")
    assert rows(Path("run/episodes.jsonl"))[-1]["return"] > 7
    assert {json.loads(each.read_text())["score"]["mean"] for each in Path("run/eval").iterdir()} == {0}
    assert evaluation(cli, "run", "checkpoint=best")["score"]["mean"] == 0
    assert cli("record", "run", "--json").json["videos"][0]["return"] == 0
    for said in (result.out, cli("runs", "run").out, cli("eval", "run").out):
        assert held_out in said
    assert evaluation(cli, "run", f"env.{key}.split=train")["score"]["mean"] == 10


def test_eval_env_takes_any_key_of_the_env_and_is_checked_before_training(cli):
    words = "train", "env=pong", "eval.env.protocol=sticky", "eval.env.frame_size=64"
    config = cli(*words, "--cfg", "--json").json
    assert (config["eval"]["env"], config["score"]["noops"]) == ({"protocol": "sticky", "frame_size": 64}, 0)
    assert "84×84" in cli(*words[:3], status=2).err
    assert "eval.env.protocl is not" in cli("train", "env=pong", "eval.env.protocl=sticky", status=2).err
    assert not Path("outputs").exists()


def test_held_out_seeds_from_python():
    run = rlrun.train(*everyday("Scenarios"), *LEARN, env={"seeds": (0, 8)}, eval={"env": {"seeds": (8, 10)}})
    assert {row["info"]["scenario"] for row in rows(run.path / "episodes.jsonl")} == set(range(8))
    assert [each["info"]["scenario"] for each in run.evaluation["cells"][0]["episodes"]] == [8, 9, 8, 9]


def test_code_that_only_eval_env_names_needs_trust(cli, stranger):
    write("mine.py", "def wrap(env):\n    return env\n")
    cli("train", "env=cartpole", *FEW_STEPS, *NO_EXTRAS, "eval.env.wrappers=[mine.wrap]", "run_dir=run")
    cli("eval", "run", "eval.episodes=1")
    stranger()
    assert "--trust" in cli("eval", "run", status=2).err


def test_the_best_checkpoint_is_scored_on_other_episodes_than_it_was_chosen_on(cli):
    cli("train", *everyday("Quiz"), *LEARN, "eval.every=1024", "run_dir=run")
    last, best = (evaluation(cli, "run", f"checkpoint={which}") for which in ("last", "best"))
    seeds = [{episode["seed"] for episode in each["cells"][0]["episodes"]} for each in (last, best)]
    assert len(seeds[0] | seeds[1]) == 8
    assert "95% interval  of" in cli("eval", "run", "checkpoint=all").out.splitlines()[-4]


@pytest.mark.parametrize(
    ("words", "score"), [(["repeat"], 10), (["repeat", "agent.kwargs.flip=on"], 0), (["TiresAfterThree"], 3)]
)
def test_a_script_is_scored_with_no_run(cli, words, score):
    write("rules.py", RULES)
    result = evaluation(cli, *everyday("Quiz"), f"agent=rules.py:{words[0]}", *words[1:])
    assert (result["agent"], result["score"]["mean"]) == (words[0], score)


def test_a_scripts_random_numbers_follow_the_episode_and_not_the_workers(cli):
    write("rules.py", RULES)
    words = *everyday("Quiz"), "agent=rules.py:guess", "eval.temps=0"
    first, second = (evaluation(cli, *words, *each) for each in ((), ("workers=1", "eval.num_envs=3")))
    assert first["cells"] == second["cells"] and len(set(first["score"]["scores"])) > 1


def test_a_script_is_recorded_and_its_array_reaches_the_env_as_it_is(cli):
    write("rules.py", RULES)
    words = "env=pendulum", "agent=rules.py:push", "record.max_steps=20", "record.details=true"
    (video,) = cli("record", *words, "--json").json["videos"]
    env = gymnasium.make("Pendulum-v1")
    env.reset(seed=video["seed"])
    assert video["return"] == sum(env.step(np.float64([np.pi / 2]))[1] for _ in range(20))


def test_a_script_plays_each_agent_of_a_team(cli):
    write("rules.py", RULES)
    assert (
        evaluation(cli, *team("Gift"), "agent=rules.py:first_legal", "eval.episodes=1")["agent"]
        == "first_legal"
    )


def test_training_with_a_script_trains_nothing_and_says_so(cli):
    write("rules.py", RULES)
    result = cli("train", *everyday("Quiz"), *LEARN, "steps=256", "agent=rules.py:repeat", "run_dir=run")
    assert "has no policy to train" in result.err and NOT_CLEARLY_BETTER not in result.out
    assert {row["return"] for row in rows(Path("run/episodes.jsonl"))} == {10}
    assert "loss/entropy" not in rows(Path("run/metrics.jsonl"))[0]


def test_an_agent_class_that_ignores_the_policy_trains_none(cli):
    source = "from rlrun.agents.config import AgentConfig\nfrom rlrun.agents.random import RandomAgent\n"
    source += "class Rule(AgentConfig):\n    def build(self, spec, policy, temp):\n"
    write("mine.py", source + "        return RandomAgent(spec.actions)\n")
    words = "env=cartpole", "agent._target_=mine.Rule", *FEW_STEPS, *NO_EXTRAS
    assert "has no policy to train" in cli("train", *words).err


def test_a_function_is_an_agent_in_python():
    result = rlrun.evaluate(*everyday("Quiz"), agent=lambda observation: int(observation[0]), quiet=True)
    assert result["score"]["mean"] == 10


@pytest.mark.parametrize(
    ("name", "status", "said"),
    [
        ("off_the_board", 2, "gave 2, which is no action"),
        ("broken", 1, "no rule for this"),
        ("repet", 2, "repeat?"),
    ],
)
def test_a_scripts_faults_are_named(cli, name, status, said):
    write("rules.py", RULES)
    assert said in cli("eval", *everyday("Quiz"), f"agent=rules.py:{name}", status=status).err
