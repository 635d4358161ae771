"""Short cuts in an evaluation change none of its numbers."""

import pytest

from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.doom.config import DoomConfig
from tests.helpers import FEW_STEPS, NO_EXTRAS, random_rollouts, tiny


def test_two_batches_give_the_numbers_of_one_and_the_score_comes_first(cli):
    cli("train", *tiny("Walk"), *FEW_STEPS, *NO_EXTRAS, "run_dir=run")
    one, two = (
        cli("eval", "run", "eval.episodes=40", "score.temp=1", f"workers={count}", "--json")
        for count in (0, 2)
    )
    (first,), (second,) = one.json["evaluations"], two.json["evaluations"]
    assert first["cells"] == second["cells"]
    assert f"Score: return {first['score']['mean']:,.2f}. The rest" in one.err


@pytest.mark.parametrize(
    "env",
    [
        DoomConfig(scenario="take_cover", episode_length=300),
        DoomConfig(scenario="defend_the_center"),
        AtariConfig(game="breakout", protocol="sticky"),
    ],
    ids=lambda env: env.label,
)
def test_without_frames_the_game_is_the_same(env):
    def played(config):
        (rollout,) = random_rollouts(config, 1, 330)
        episodes = [
            each._replace(fingerprint="", info=each.info | {"fireball": 0}) for _, each in rollout.episodes
        ]
        return episodes, rollout.reward.tolist()

    drawn = played(env)
    assert drawn[0] and drawn == played(env.without_frames("return"))


def test_a_score_that_is_read_from_the_frames_gets_them():
    assert DoomConfig(scenario="take_cover").without_frames("info/fireball") is None


@pytest.mark.parametrize("warned", [True, False])
def test_the_summary_says_when_a_run_is_no_better_than_random(cli, warned):
    goal = ("score.goal=min",) * warned  # it has learned to raise the return
    words = *tiny("Mimic", actions="discrete"), "runner.rollout_steps=20", "steps=1500", "record.episodes=0"
    warning = "Warning: the score is no better than a random agent's."
    assert (warning in cli("train", *words, *goal, "run_dir=run").out) == warned
    (row,) = cli("resume", "run", "--json").json["runs"]
    assert (warning in row["notes"]) == warned
    assert row["score"] > row["random"]
