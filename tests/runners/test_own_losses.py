"""A term that a user adds to a learner's loss is logged, and trains the network."""

from pathlib import Path

import pytest

from tests.helpers import NO_EXTRAS, rows, write

LEARNER = """
from dataclasses import dataclass
from rlrun.runners.{package}.config import {name}Config
from rlrun.runners.{package}.learner import {name}

class Mine({name}):
    def {method}(self, batch, outputs):
        loss, metrics = super().{method}(batch, outputs)
        term = ({term}).square().mean()
        return loss + self.config.weight * term, metrics | {{"term": term}}

@dataclass(frozen=True, kw_only=True)
class Config({name}Config):
    LEARNER = Mine
    weight: float = 0.0
"""


@pytest.mark.parametrize(
    ("name", "method", "term"),
    [
        ("A2C", "loss", "outputs.entropy"),
        ("DQN", "loss", "self.online.advantages(outputs.heads) - outputs.heads.new_tensor([1, -1])"),
        ("SAC", "critic_loss", "self.critic.q_values(outputs.heads) - 3"),
        ("SAC", "actor_loss", "outputs.action - 0.5"),
    ],
)
def test_an_added_term_is_minimised(cli, name, method, term):
    write("mine.py", LEARNER.format(package=name.lower(), name=name, method=method, term=term))
    words = "env=pendulum" if name == "SAC" else "env=cartpole", "runner._target_=mine.Config"
    words += "runner.lr=0.02", "steps=3000" if name == "A2C" else "steps=400"
    early = ["runner.learning_starts=64", "runner.batch_size=32", "network.hidden=32"] * (name != "A2C")
    last = []
    for weight in (0, 100):
        cli("train", *words, *early, *NO_EXTRAS, f"runner.weight={weight}", f"run_dir={weight}")
        last.append(rows(Path(f"{weight}/metrics.jsonl"))[-1]["loss/term"])
    assert last[1] < last[0] / 2
