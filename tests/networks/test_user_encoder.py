"""`network.encoder`."""

import shutil
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import rlrun
from tests.helpers import (
    FEW_STEPS,
    NO_EXTRAS,
    ONE_EPISODE,
    ROOT,
    differences,
    in_short_rollouts,
    last_state,
    tiny,
)

PLAIN = "network.encoder=tests.own_networks:Plain"


@pytest.mark.parametrize("runner", ["ppo", "a2c", "dqn", "mappo", "world_model"])
def test_it_trains_and_resumes_exactly_with_every_runner(cli, runner):
    env = "env=simple_spread" if runner == "mappo" else "env=cartpole"
    words = "train", env, *in_short_rollouts(runner, 8, 4), "steps=64", "num_envs=2", "workers=0", *NO_EXTRAS
    words += (
        "network.encoder=tests.own_networks:Noisy",
        *["runner.learning_starts=8", "runner.batch_size=16"] * (runner == "dqn"),
    )
    cli(*words, "run_dir=whole")
    cli(*words, "max_minutes=1e-9", "run_dir=cut")
    first = last_state("cut")["policy"]
    torch.manual_seed(1)
    cli("resume", "cut")
    assert differences(Path("whole"), Path("cut")) == []
    last = last_state("cut")["policy"]
    for name, moves in {
        "layers.1.weight": True,
        "layers.2.running_mean": True,
        "frozen.weight": False,
    }.items():
        assert moves != torch.equal(*(state[f"encoder.own.module.{name}"] for state in (first, last)))


def test_it_learns_with_its_arguments(cli):
    words = *tiny("Lamp"), PLAIN, "network.encoder_kwargs.width=7", "network.hidden=[]", "steps=3k"
    (run,) = cli("train", *words, "eval.temps=0", "record.episodes=0", "run_dir=run", "--json").json["runs"]
    (chance,) = cli("eval", "run", "agent=random", "--json").json["evaluations"]
    assert run["score"] > 1.5 * chance["score"]["mean"] > 0
    assert last_state("run")["policy"]["action_head.weight"].shape[1] == 7


def test_it_may_change_its_input_in_place(cli):
    for name in ("Tripling", "TriplingInPlace"):
        words = f"network.encoder=tests.own_networks:{name}", f"run_dir={name}"
        cli("train", "env=cartpole", *words, *FEW_STEPS, *NO_EXTRAS)
    torch.testing.assert_close(last_state("Tripling")["policy"], last_state("TriplingInPlace")["policy"])


def test_a_part_that_is_made_in_eval_mode_stays_in_it(cli):
    words = "env=cartpole", "network.encoder=tests.own_networks:Pretrained", "run_dir=run"
    cli("train", *words, *FEW_STEPS, *NO_EXTRAS)
    state = last_state("run")["policy"]
    frozen, learning = (state[f"encoder.own.module.{place}.num_batches_tracked"] for place in (0, 1))
    assert frozen == 0 < learning


def test_a_dict_comes_normalised_and_with_channels_first(cli):
    words = (
        "env=take_cover",
        "env.time_feature=true",
        "network.encoder=tests.own_networks:Watching",
        "workers=0",
    )
    cli("train", *words, *FEW_STEPS, *NO_EXTRAS, "run_dir=run")
    assert last_state("run")["policy"]["encoder.dense.0.weight"].shape[1] == 4


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("network.encoder=Plain", "Write my_module:MyNet"),
        ("network.encoder=tests.own_networks:Plane", "Did you mean Plain?"),
        (f"{PLAIN} network.encoder_kwargs.depth=3", "unexpected keyword argument 'depth'"),
        ("network.encoder=tests.own_networks:Unflattened", "for 2 rows gives [2, 1, 4]"),
        ("network.encoder=tests.own_networks:Double", "must give float32"),
        ("network.encoder=builtins:str", "must make a torch.nn.Module"),
        ("network.encoder_kwargs.width=3", "Name it in network.encoder"),
    ],
)
def test_mistakes_are_named_and_leave_no_folder(cli, words, said):
    assert said in cli("train", "env=cartpole", *words.split(), "run_dir=run", status=2).err
    assert not Path("run").exists()


def test_its_file_is_under_the_rule_on_trust_and_an_edit_is_named(cli, stranger):
    file = Path(shutil.copy(ROOT / "tests/own_networks.py", "my_net.py"))
    cli("train", "env=cartpole", "network.encoder=my_net.py:Plain", *FEW_STEPS, *NO_EXTRAS, "run_dir=run")
    file.write_text(file.read_text().replace("width=12", "width=13"))
    del sys.modules["my_net"]
    said = cli("eval", "run", *ONE_EPISODE, status=2).err
    assert "my_net.py has changed" in said and "do not fit the network" in said
    stranger()
    for command in ("eval", "resume", "record", "export"):
        assert "network.encoder=" in cli(command, "run", status=2).err


def test_a_class_from_a_notebook_is_stored_with_the_run():
    class Local(nn.Linear):
        def __init__(self, space):
            super().__init__(space.shape[0], 5)

    run = rlrun.train("env=cartpole", *FEW_STEPS, *NO_EXTRAS, network={"encoder": Local, "hidden": []})
    assert rlrun.load(run).policy.encoder.size == 5
    with pytest.raises(rlrun.RlrunError, match="the class Linear, and not an instance"):
        rlrun.train("env=cartpole", network={"encoder": nn.Linear(4, 5)})
