"""Counting and drawing visits, the first reward, and the bonus under a video."""

import base64
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.doom.config import DoomConfig
from rlrun.envs.gym.config import GymConfig
from rlrun.runs.visit_map import outliers
from rlrun.training.exploration import Exploration
from rlrun.video import bonus_trace
from tests.helpers import FEW_STEPS, NO_EXTRAS, ONE_EPISODE, random_rollouts, rows, tiny


def test_visits_are_counted_by_third_and_by_episode_across_a_resume():
    env = GymConfig(id="tests.tiny_envs:Chain-v0", kwargs={"cells": 5, "limit": 13}, position=["cell"])
    rollouts, exploration, sizes = (
        random_rollouts(env.wrapped(), 2, *[3] * 72),
        Exploration(env.spec.position, 2),
        [],
    )
    for rollout in rollouts:
        exploration.add(rollout)
        row = exploration.log_row()
        sizes += [row.get("exploration/cells_per_episode")] * len(rollout.episodes)
        state, exploration = exploration.state_dict(), Exploration(env.spec.position, 2)
        exploration.load_state_dict(state)

    cells = np.concatenate([each.next_observation.arrays["obs"] for each in rollouts])[:, :, 0].argmax(
        -1
    )  # [T, B]
    for third, own in zip(exploration.thirds(), np.split(cells, 3), strict=True):
        assert third.last_step - third.first_step == own.size
        assert {x: count for x, _, count in third.visits.tolist()} == Counter(own.ravel().tolist())
    paths = [
        cells[: 3 * number + time + 1, episode.env_index][-episode.length :]
        for number, rollout in enumerate(rollouts)
        for time, episode in rollout.episodes
    ]
    assert sum(sizes) == pytest.approx(sum(len(set(path)) for path in paths))
    assert row["exploration/cells"] == 5
    assert row["exploration/first_reward_step"] == 2 * ((cells == 4).any(1).argmax() + 1)


@pytest.mark.parametrize(
    ("env", "start"),
    [
        (GymConfig(id="MiniGrid-Empty-5x5-v0"), (1, 1, 0)),
        (GymConfig(id="MountainCarContinuous-v0"), (-0.5, 0, 0)),
        (GymConfig(id="FrozenLake-v1"), (0, 0, 0)),
        (GymConfig(id="CliffWalking-v1"), (0, 3, 0)),
        (AtariConfig(game="montezuma_revenge", noops=0), (77, 235, 1)),
        (DoomConfig(scenario="basic"), (-384, 32, 0)),
    ],
)
def test_known_simulators_give_their_position(env, start):
    position = (
        random_rollouts(env.wrapped(), 1, 100)[0].next_observation.privileged["position"][:, 0, 0].numpy()
    )
    cells = np.abs(position[0] - start) / (*env.spec.position.cell_size, 1)
    assert (cells <= (2, 1, 0)).all()
    assert len(np.unique(position, axis=0)) > 1


def test_a_step_without_a_position_is_in_no_cell():
    env = GymConfig(id="MountainCar-v0")
    (rollout,), exploration = random_rollouts(env, 1, 2), Exploration(env.spec.position, 1)
    rollout.next_observation.privileged["position"][0, 0, 0, 0] = np.nan
    exploration.add(rollout)
    assert exploration.thirds()[0].visits[:, 2].tolist() == [1]


def test_naming_a_position_changes_nothing_that_is_learned(cli):
    words = "train", *tiny("Chain", cells=4), "wrapper=first_visit", "steps=1500", *NO_EXTRAS
    cli(*words, "run_dir=plain")
    cli(*words, "env.position=[at.xyz.0,at.xyz.1]", "env.cell_size=[2,100]", "run_dir=mapped")
    assert rows(Path("plain/episodes.jsonl")) == rows(Path("mapped/episodes.jsonl"))
    assert "exploration/cells" not in rows(Path("plain/metrics.jsonl"))[-1]
    assert rows(Path("mapped/metrics.jsonl"))[-1]["exploration/cells"] == 2


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("env.position=[cel]", "Did you mean cell"),
        ("env.position=[at.xyz]", "gives 3 numbers"),
        ("env.position=[at.xyz.9]", "has the shape (3,)"),
        ("env.position=[name]", "no number"),
        ("env.position=[a,b,c]", "one or two"),
        ("env.cell_size=2", "needs a position"),
    ],
)
def test_a_position_that_cannot_be_read_is_refused(cli, words, said):
    assert said in cli("train", *tiny("Chain"), *FEW_STEPS, words, status=2).err


@pytest.mark.draws_curves
def test_the_map_is_in_the_runs_folder_and_in_the_report(cli):
    words = "env=MiniGrid-Empty-5x5-v0", *FEW_STEPS, *ONE_EPISODE, "record.episodes=0", "run_dir=run"
    assert "Visits: run/visits.png" in cli("train", *words).out
    drawn = Path("run/visits.png").read_bytes()
    Path("run/visits.png").unlink()
    cli("resume", "run")
    assert Path("run/visits.png").read_bytes() == drawn
    cli("report", "run", "--out", "page.html")
    assert base64.b64encode(drawn) in Path("page.html").read_bytes()


def test_a_video_traces_the_bonus_that_each_step_earns(cli, monkeypatch):
    traces, under = [], bonus_trace.BonusTrace.under
    monkeypatch.setattr(
        bonus_trace.BonusTrace,
        "under",
        lambda self, frame, bonuses: traces.append([*bonuses]) or under(self, frame, bonuses),
    )
    words = *tiny("Scripted"), "wrapper=first_visit", "wrapper.hash=exact", "wrapper.normalize_bonus=false"
    cli("train", *words, *FEW_STEPS, "eval.episodes=0", "record.format=png", "run_dir=run")
    cli("record", "run")
    cli("record", "run", "record.bonus=false")
    assert traces == [[1.0] * steps for steps in range(6)] * 2
    with_trace, without, of_training = (
        np.asarray(Image.open(max(folder.iterdir()))) for folder in sorted(Path("run/videos").iterdir())
    )
    assert np.array_equal(with_trace, of_training)
    assert np.array_equal(with_trace[: -bonus_trace.HEIGHT], without)


def test_only_a_far_position_is_left_off_the_map():
    room = [(x, y) for x in range(8) for y in range(8)]
    assert outliers(np.array([*room, (100, 0), (0, 2**31)])).nonzero()[0].tolist() == [65]
    assert not outliers(np.array([(0, 0)])).any()
