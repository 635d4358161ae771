"""`rlrun export`, played in onnxruntime beside the loaded agent."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import rlrun
from tests.helpers import FEW_STEPS, NO_EXTRAS, odd, team, tiny


def trained_with_lively_weights(cli, words):
    """A few steps leave the heads near 0, where every observation gets the same action."""
    cli("train", *words, *FEW_STEPS, "workers=0", *NO_EXTRAS, "run_dir=run")
    (path,) = Path("run/checkpoints").iterdir()
    content, generator = torch.load(path, weights_only=True), torch.Generator().manual_seed(0)
    content["state"]["policy"]["action_head.weight"].normal_(std=0.5, generator=generator)
    torch.save(content, path)


@pytest.mark.parametrize(
    ("words", "inputs", "outputs"),
    [
        (["env=pendulum", "network.memory=lstm"], "obs memory", "action next_memory"),
        (["env=take_cover", "env.time_feature=true", "runner=dqn"], "image time", "action"),
        (["env=pendulum", "runner=sac"], "obs", "action"),
        (["env=MiniGrid-DoorKey-5x5-v0"], "direction image", "action"),
        ([*odd("FloatLamp", high=4), "network.encoder=tests.own_networks:Noisy"], "obs", "action"),
        (odd("ObservedMask"), "action_mask best", "action"),
        (tiny("Mimic", actions="multi_discrete", masked=True), "obs action_mask", "action"),
        (odd("Pilot", masked=True), "obs action_mask", None),
        (
            ["env=simple_spread", "runner=mappo", "network.memory=lstm", "env.agent_id=true"],
            "obs agent memory",
            "action next_memory",
        ),
    ],
)
def test_the_file_acts_as_the_agent_does(cli, words, inputs, outputs):
    trained_with_lively_weights(cli, words)
    result = cli("export", "run", "--json").json
    assert list(result["inputs"]) == inputs.split()
    assert outputs is None or list(result["outputs"]) == outputs.split()
    assert result["checked"]["equal"] == result["checked"]["steps"] > 0
    assert str(Path(rlrun.__file__).parent).encode() not in Path("run/policy.onnx").read_bytes()


def test_any_number_of_rows(cli):
    trained_with_lively_weights(cli, ["env=pendulum"])
    assert "policy_a.onnx" in cli("export", "run", "--out", "policy_a.onnx").out
    session, agent = onnxruntime.InferenceSession("policy_a.onnx"), rlrun.load("run")
    assert session.get_inputs()[0].shape == ["rows", 3]
    observations = np.random.default_rng(0).normal(size=(37, 3)).astype(np.float32)
    (actions,) = session.run(["action"], {"obs": observations})
    np.testing.assert_allclose(actions, [agent.act(each, temp=0) for each in observations], atol=1e-4)
    assert (actions.min(), actions.max()) == (-2, 2) and len(np.unique(actions)) > 5


def test_a_file_that_acts_otherwise_is_not_written(cli, monkeypatch):
    trained_with_lively_weights(cli, ["env=pendulum"])
    monkeypatch.setattr("rlrun.envs.spaces.actions._Box.offset_and_factor", lambda _: (0, -2))
    assert "was not written" in cli("export", "run", status=1).err
    assert not Path("run/policy.onnx").exists()


@pytest.mark.parametrize(
    ("name", "said"),
    [("Centring", "mix its rows"), ("Branching", "must not branch"), ("Counting", "not len(x)")],
)
def test_an_encoder_that_cannot_be_exported_gets_the_reason(cli, name, said):
    trained_with_lively_weights(cli, ["env=pendulum", f"network.encoder=tests.own_networks:{name}"])
    error = cli("export", "run", status=1).err
    assert said in error and "Traceback" not in error and "def forward" not in error


@pytest.mark.parametrize(
    ("trained", "words", "said"),
    [
        (["env=cartpole", "agent=random"], [], "has none"),
        (["env=cartpole"], ["--out", "missing/policy.onnx"], "a folder that exists"),
        (["env=cartpole"], ["eval.temps=1"], "no bearing"),
        (team("Uneven", actions="choices"), [], "differ in their spaces"),
    ],
)
def test_refusals(cli, trained, words, said):
    cli("train", *trained, *FEW_STEPS, *NO_EXTRAS, "run_dir=run")
    assert said in cli("export", "run", *words, status=2).err
