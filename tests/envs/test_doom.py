import shutil
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
import vizdoom
from gymnasium.utils.env_checker import check_env

from rlrun.core.errors import UsageError
from rlrun.envs.atari.config import AtariConfig
from rlrun.envs.doom.config import SCENARIOS, DoomConfig


def play(env, seed=0, limit=None, action=None, **options):
    """Every (observation, reward, terminated, truncated, info) of an episode."""
    rng, steps = np.random.default_rng(seed), []
    env.reset(seed=seed, options=options)
    while len(steps) != limit and not (steps and any(steps[-1][2:4])):
        steps.append(env.step(rng.integers(env.action_space.n) if action is None else action))
    return steps


def pixels(steps):
    return np.array([step[0]["image"] if isinstance(step[0], dict) else step[0] for step in steps])


@pytest.mark.parametrize("name", ["TakeCover-v0", "DefendTheLine-v0"])
def test_registered_envs_pass_gymnasiums_checks(name):
    with gymnasium.make(f"rlrun:{name}", render_mode="rgb_array") as env:
        check_env(env.unwrapped)
        env.reset(seed=0)
        assert env.render().shape == (480, 640, 3)


def test_take_cover_counts_deaths_and_plays_on():
    with DoomConfig(scenario="take_cover").make() as env:
        steps = play(env)
    observation, _, terminated, truncated, info = steps[-1]
    assert (len(steps), terminated, truncated, observation.shape) == (1000, False, True, (4, 48, 64))
    assert {step[1] for step in steps} == {0, -1}
    assert info["hits"] == -sum(step[1] for step in steps) >= info["deaths"] >= 3
    assert set(info) == {"deaths", "hits", "fireball"}
    assert (pixels(steps)[1:, :3] == pixels(steps)[:-1, 1:]).all()


def test_fireball_counts_the_bright_frames():
    with DoomConfig(scenario="take_cover").make() as env:
        episodes = [play(env, seed, action=0) for seed in range(3)]
    bright = [(pixels(steps)[:, -1].mean((1, 2)) > 120).sum() for steps in episodes]
    assert [steps[-1][4]["fireball"] for steps in episodes] == bright
    assert sum(bright) > 0


def test_without_respawn_a_death_terminates():
    with DoomConfig(scenario="take_cover", respawn=False, reward="game").make() as env:
        steps = play(env)
    assert (steps[-1][2], steps[-1][3], steps[-1][4]["deaths"], steps[0][1]) == (True, False, 1, 2)
    assert len(steps) < 1000


def test_god_lasts_through_resets():
    with DoomConfig(scenario="take_cover", god=True, episode_length=400).make() as env:
        assert [play(env, seed)[-1][4]["hits"] for seed in range(2)] == [0, 0]


def test_defend_the_line_totals_across_lives():
    with DoomConfig(scenario="defend_the_line", god=False).make() as env:
        steps = play(env)
    info = steps[-1][4]
    deaths = [index + 1 for index in np.flatnonzero(np.diff([0, *(step[4]["deaths"] for step in steps)]))]
    assert info["deaths"] == len(deaths) >= 1
    assert info["lifespan"] == max(np.diff([0, *deaths, 1000]))
    assert sum(step[1] for step in steps) == info["kills"] - info["deaths"]
    assert [steps[index][0]["time"][0] for index in (499, 999)] == [0.5, 1]


def test_attack_is_masked_without_ammo():
    # defend_the_line refills its ammo, so its rules are tried on a map that does not.
    path = Path(vizdoom.scenarios_path, "defend_the_center.cfg")
    with DoomConfig(scenario="defend_the_line", config_path=path).make() as env:
        steps = play(env, limit=300, action=2)
    assert [steps[index][4]["action_mask"].tolist() for index in (0, -1)] == [[1, 1, 1], [1, 1, 0]]


@pytest.mark.parametrize(("frame_skip", "length"), [(2, 150), (7, 43)])
def test_a_scenarios_own_time_limit_truncates_and_is_no_death(frame_skip, length):
    with DoomConfig(scenario="basic", frame_skip=frame_skip).make() as env:
        steps = play(env, action=0)
    assert (len(steps), sum(step[1] for step in steps)) == (length, -300)
    assert (steps[-1][2], steps[-1][3], steps[-1][4]["deaths"]) == (False, True, 0)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_an_episode_does_not_depend_on_the_ones_before(scenario):
    with DoomConfig(scenario=scenario).make() as env:
        first = pixels(play(env, seed=1, limit=60))
        for limit in (5, 25, 60):
            play(env, seed=3, limit=limit)
            assert np.array_equal(pixels(play(env, seed=1, limit=60)), first)


def test_filming_changes_no_observation_and_noops_do():
    config = DoomConfig(scenario="take_cover", episode_length=300)
    with config.make() as plain, config.make(render=True) as recorded:
        steps = play(recorded)
        assert np.array_equal(pixels(play(plain)), pixels(steps))
        assert steps[-1][4]["deaths"] > 0
        shrunk = recorded.render().mean(2).reshape(48, 10, 64, 10).mean((1, 3))
        assert np.corrcoef(shrunk.ravel(), steps[-1][0][-1].ravel())[0, 1] > 0.8
        late = play(plain, max_noops=8)
        assert len(late) == 300
        assert not np.array_equal(pixels(late), pixels(steps))


@pytest.mark.parametrize("respawn", [True, False])
def test_the_camera_starts_on_the_first_render_and_catches_up(respawn):
    def engines():
        return sum(child.name() == "vizdoom" for child in psutil.Process().children(recursive=True))

    config = DoomConfig(scenario="take_cover", episode_length=300, respawn=respawn)
    before = engines()
    with config.make(render=True) as late, config.make(render=True) as live:
        steps = play(late, action=0)
        assert steps[-1][4]["deaths"] > 0
        assert engines() == before + 2
        live.reset(seed=0)
        for _ in steps:
            live.render()
            live.step(0)
        assert np.array_equal(late.render(), live.render())
        assert engines() == before + 4


def test_a_users_own_scenario_in_an_awkward_folder(cli):
    folder = Path("my maps é=1")
    folder.mkdir()
    shutil.copy(Path(vizdoom.scenarios_path, "basic.wad"), folder / "mine.wad")
    (folder / "mine.cfg").write_text(
        "doom_scenario_path = mine.wad\nliving_reward = 2\nepisode_timeout = 20\n"
        "available_buttons = { MOVE_LEFT }\n"
    )
    words = "steps=1", "num_envs=1", "eval.episodes=1", "record.episodes=0"
    run = cli("train", f"env.config_path={folder}/mine.cfg", *words, "--json").json["runs"][0]
    assert run["score"] == 40  # by the file's rules, not by the default env's


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("doom_scenario_path = gone.wad\navailable_buttons = { ATTACK }", "gone.wad"),
        ("doom_map = map77\navailable_buttons = { ATTACK }", "map77"),
        ("living_reward = 1", "available_buttons"),
        ("doom_scenario_path = edited/basic.wad\navailable_buttons = { ATTACK }", "edited/basic.wad"),
        ("doom_scenario_path = empty.wad\navailable_buttons = { ATTACK }", "is empty"),
        ("doom_scenario_path = page.wad\navailable_buttons = { ATTACK }", "not a WAD"),
        ("doom_game_path = page.wad\navailable_buttons = { ATTACK }", "not a WAD"),
        ("doom_scenario_path = half.wad\navailable_buttons = { ATTACK }", "cut short"),
        (
            "doom_scenario_path = basic.wad\ndoom_map = map02\navailable_buttons = { ATTACK }",
            "its maps: MAP01",
        ),
        ("no_such_key = 1", "cannot read"),
    ],
)
def test_a_broken_scenario_is_refused_before_an_engine_starts(text, named):
    Path("broken.cfg").write_text(text + "\n")
    whole = Path(vizdoom.scenarios_path, "basic.wad").read_bytes()
    for name, content in {"empty": b"", "page": b"<html>Not found</html>", "half": whole[:1000]}.items():
        Path(f"{name}.wad").write_bytes(content)
    with pytest.raises(UsageError, match=named):
        DoomConfig(config_path=Path("broken.cfg")).describe()


@pytest.mark.parametrize(
    ("options", "warned"),
    [
        ({}, False),
        ({"god": True}, True),
        ({"reward": "game"}, True),
        ({"reward": "game", "respawn": False}, False),
    ],
)
def test_a_constant_reward_is_warned_of(options, warned):
    assert (
        any("constant" in text for text in DoomConfig(scenario="take_cover", **options).warnings()) == warned
    )


@pytest.mark.parametrize("options", [{"reward": "hit"}, {"skill": 9}, {"frame_skip": 0}, {"god": "maybe"}])
def test_gymnasium_make_checks_its_options(options):
    with pytest.raises(UsageError, match=f"{next(iter(options))}=.* is not allowed"):
        gymnasium.make("rlrun:TakeCover-v0", **options)


@pytest.mark.parametrize("config", [DoomConfig(scenario="take_cover"), AtariConfig(game="pong")])
def test_an_action_out_of_range_is_refused(config):
    with config.make() as env:
        env.reset(seed=0)
        for action in (-1, env.action_space.n):
            with pytest.raises(ValueError, match="is not one of 0 to"):
                env.step(action)


TURNING = """
doom_scenario_path = defend_the_center.wad
available_buttons = { MOVE_LEFT MOVE_RIGHT ATTACK TURN_LEFT_RIGHT_DELTA }
available_game_variables = { ANGLE AMMO2 POSITION_Y }
depth_buffer_enabled = true
labels_buffer_enabled = true
"""


@pytest.fixture
def turning():
    Path("turning.cfg").write_text(TURNING)
    return Path("turning.cfg")


def test_a_delta_button_turns_both_ways_by_each_amount(turning):
    config = DoomConfig(config_path=turning, turn_degrees=[1, 5])
    assert config.spec.actions.names[3:] == tuple(
        f"TURN_LEFT_RIGHT{each}" for each in ("-5", "-1", "+1", "+5")
    )
    with config.make() as env:
        angles = [play(env, limit=12, action=action)[-2:] for action in range(3, 7)]
    turns = [
        (after[0]["variables"][0] - before[0]["variables"][0] + 180) % 360 - 180 for before, after in angles
    ]
    assert turns == pytest.approx([10, 2, -2, -10], abs=0.1)


def test_combined_buttons_move_turn_and_shoot_at_once(turning):
    config = DoomConfig(config_path=turning, combine_buttons=True)
    assert config.spec.actions.choices == (3, 2, 5)
    with config.make() as env:
        idle, busy = (
            play(env, limit=20, action=action)[-1][0]["variables"] for action in ([0, 0, 0], [1, 1, 3])
        )
    assert (idle != busy).all()


def test_what_a_file_asks_for_is_delivered_or_named(turning):
    config = DoomConfig(config_path=turning)
    assert list(config.spec.observation) == ["image", "depth", "variables"]
    with config.make() as env:
        first = play(env, limit=30)[-1][0]
        play(env, seed=1, limit=20)
        again = play(env, limit=30)[-1][0]
    assert all(np.array_equal(first[key], again[key]) for key in first)
    assert first["depth"][-1, 20].mean() > first["depth"][-1, -1].mean() + 10  # the wall is beyond the floor
    assert config.warnings() == [
        "Of what turning.cfg asks for, rlrun leaves out: the labels buffer.",
        "No defend_the_center.wad lies beside turning.cfg, so ViZDoom's own defend_the_center.wad is played.",
    ]
    by_a_presets_rules = DoomConfig(scenario="take_cover", config_path=turning)
    assert (list(by_a_presets_rules.spec.observation), by_a_presets_rules.spec.num_actions) == (["obs"], 3)
    assert all(
        key in by_a_presets_rules.warnings()[0] for key in ("env.delta_buttons", "env.depth", "env.variables")
    )


def test_shipped_scenarios_keep_their_observations_and_actions():
    spec = DoomConfig(scenario="deathmatch").spec
    assert (list(spec.observation), spec.num_actions) == (["obs"], 17)


def test_a_vizdoom_id_that_needs_the_commercial_game_says_so(cli):
    assert "needs doom2.wad" in cli("train", "env=VizdoomDoom2MAP01-S1-v0", status=2).err
