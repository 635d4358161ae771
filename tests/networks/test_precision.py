"""bfloat16, and the layouts that serve it, change the rounding and nothing else."""

import json
from pathlib import Path

import pytest
import torch
import yaml

from rlrun.core.records import ArraySpec
from rlrun.networks.config import NetworkConfig
from rlrun.networks.encoders import ConvStack, Encoder
from rlrun.networks.polar import by_iterations
from rlrun.networks.precision import learning_in
from tests.helpers import NO_EXTRAS, ROOT, last_state, tiny


def network(name):
    return NetworkConfig(**yaml.safe_load((ROOT / f"configs/network/{name}.yaml").read_text()))


@pytest.mark.parametrize("name", ["small", "pooled"])
@pytest.mark.parametrize("shape", [(48, 64, 4), (84, 84, 4), (50, 71, 3)])
def test_the_layout_gives_what_the_plain_convolutions_do(name, shape):
    generator = torch.Generator().manual_seed(0)
    stack = ConvStack(network(name), ArraySpec(shape), generator)
    for weight in stack.parameters():
        weight.data += 0.01 * torch.randn(weight.shape, generator=generator)
    images = torch.randn(3, *shape, generator=generator)
    torch.testing.assert_close(stack(stack.laid_out(images)), stack(images), atol=1e-4, rtol=1e-4)


def test_only_learning_is_rounded_and_its_gradients_point_the_same_way():
    generator = torch.Generator().manual_seed(0)
    encoder = Encoder(network("small"), {"obs": ArraySpec((48, 64, 4))}, generator)
    images, weights = torch.randn(32, 48, 64, 4, generator=generator), torch.randn(128, generator=generator)
    gradients, played = [], []
    for precision in "float32", "bfloat16":
        with learning_in(precision):
            parts = torch.autograd.grad((encoder([images]) @ weights).sum(), list(encoder.parameters()))
            gradients.append(torch.cat([each.flatten() for each in parts]))
            with torch.inference_mode():
                played.append(encoder([images]))
    assert torch.equal(*played)
    assert not torch.equal(*gradients)
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


@pytest.mark.parametrize("shape", [(128, 1120), (128, 128), (512, 1536)])
@pytest.mark.parametrize("rank", [1, 8, 128])
def test_muon_in_bfloat16_keeps_its_step_bounded_and_its_direction(shape, rank):
    """Early gradients have a low rank, where rounding errors are all that the other directions hold."""
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(side, rank, generator=generator) for side in shape)
    gradient = (left @ right.T)[None]
    exact, rounded = by_iterations(gradient)[0], by_iterations(gradient.bfloat16())[0].float()
    assert torch.linalg.matrix_norm(rounded, 2) < 1.5
    assert (rounded * gradient).sum() / (exact * gradient).sum() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("env", "has_it", "chosen"),
    [("take_cover", True, "bfloat16"), ("take_cover", False, "float32"), ("cartpole", True, "float32")],
)
def test_auto_takes_it_where_the_processor_has_it_and_it_pays(cli, monkeypatch, env, has_it, chosen):
    monkeypatch.setattr("rlrun.config.engine.has_bfloat16", lambda: has_it)
    assert cli("train", f"env={env}", "device=cpu", "--cfg", "--json").json["precision"] == chosen


def test_a_run_keeps_its_precision_and_float32_weights(cli):
    words = "train", *tiny("Lamp"), "num_envs=2", "runner.rollout_steps=8", *NO_EXTRAS, "run_dir=run"

    def stored():
        exact = json.loads(Path("run/run.json").read_text())["exact"]
        return yaml.safe_load(Path("run/config.yaml").read_text())["precision"], exact

    cli(*words, "steps=16", "precision=bfloat16")
    cli(*words, "steps=32", "--resume")
    assert stored() == ("bfloat16", True)
    assert torch.bfloat16 not in {each.dtype for each in last_state("run")["policy"].values()}
    cli("resume", "run", "steps=48", "precision=float32")
    assert stored() == ("float32", False)
