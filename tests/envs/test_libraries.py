"""What the simulators and their ids really do."""

import sys
import types
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import vizdoom
from ale_py import ALEInterface, roms

from rlrun.envs.atari.config import GAMES, AtariConfig
from rlrun.envs.atari.power_on import PowerOn
from rlrun.envs.doom.config import DoomConfig
from rlrun.envs.gym.config import GymConfig
from rlrun.envs.gym.registry import entry_module, registered_ids
from tests.helpers import FEW_STEPS, NO_EXTRAS, write

ARGUMENTS = """
import gymnasium, numpy as np
from tests.everyday_envs import Quiz

class Mine(Quiz):
    def __init__(self, plain=None, text: str | None = None, weights: np.ndarray = None, **others): ...

class Wrap(gymnasium.Wrapper):
    def __init__(self, env, flag=None, weights: "np.typing.NDArray" = None):
        super().__init__(env)
        self.total = weights is not None and weights.sum()
"""


def config_of(cli, *words):
    return cli("train", *words, "--cfg", "--json").json


def length_of(env, action):
    env.reset(seed=0)
    for length in range(1, 10_000):
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.close()
            return length, terminated, truncated, observation
    raise AssertionError("the episode did not end")


@pytest.mark.parametrize(
    ("env", "in_training", "in_the_score"),
    [("pong", 30, 8), ("PongNoFrameskip-v4", 30, 30), ("ALE/Pong-v5", 0, 0)],
)
def test_each_atari_protocol_has_its_own_no_ops(cli, env, in_training, in_the_score):
    config = config_of(cli, f"env={env}")
    assert (config["env"]["noops"], config["score"]["noops"]) == (in_training, in_the_score)


def test_evaluating_under_another_protocol_takes_its_no_ops(cli):
    cli("train", "env=PongNoFrameskip-v4", *FEW_STEPS, *NO_EXTRAS, "workers=0", "run_dir=run")
    words = "env.protocol=sticky", "eval.episodes=1", "eval.max_steps=2", "workers=0", "--json"
    assert cli("eval", "run", *words).json["evaluations"][0]["score"]["max_noops"] == 0


def test_a_power_on_state_is_that_of_loading_the_rom_with_its_seed():
    def console(**settings):
        ale = ALEInterface()
        ale.setFloat("repeat_action_probability", 0)
        for name, value in settings.items():
            ale.setInt(name, value)
        ale.loadROM(str(roms.get_rom_path("assault")))
        return ale

    def screen(ale):
        ale.reset_game()
        for _ in range(300):
            ale.act(1)
        return ale.getScreenGrayscale().tobytes()

    own, screens = console(), []
    power_on = PowerOn(own.cloneState(include_rng=True))
    for seed in range(1, 5):
        own.restoreState(power_on.with_seed(seed))
        screens.append(screen(own))
        assert screens[-1] == screen(console(system_random_seed=seed))
    assert len(set(screens)) > 1


@pytest.mark.parametrize("random_power_on", [True, False])
def test_assault_starts_in_many_ways_without_no_ops(random_power_on):
    env, ends = AtariConfig(game="assault", noops=0, random_power_on=random_power_on).make(), set()
    for seed in range(6):
        env.reset(seed=seed)
        ends.add([env.step(0)[0] for _ in range(80)][-1].tobytes())
    assert (len(ends) > 1) == random_power_on


@pytest.mark.parametrize("name", ["MiniGrid-Empty-5x5-v0", "BabyAI-GoToRedBall-v0"])
def test_max_steps_lengthens_minigrid(name):
    assert length_of(GymConfig(id=name, max_steps=321).make(), 0)[:3] == (321, False, True)


def test_a_time_out_of_vizdooms_own_env_is_no_termination():
    _, terminated, truncated, observation = length_of(GymConfig(id="VizdoomBasic-v1").make(), 0)
    assert (terminated, truncated, observation["screen"].any()) == (False, True, True)


def test_a_gymnasium_name_is_not_taken_for_a_cartridge(cli):
    own = (
        each for each in registered_ids() if entry_module(gymnasium.registry[each]).startswith("gymnasium")
    )
    namesakes = {gymnasium.registry[each].name for each in own} & {game.title() for game in GAMES}
    assert {config_of(cli, f"env={name}")["env"]["_target_"] for name in namesakes} == {"gym"}
    assert config_of(cli, "env=blackjack")["env"]["_target_"] == "atari"


def test_taxis_score_says_that_it_had_the_mask(cli):
    assert "protocol masked" in cli("eval", "env=Taxi", "agent=random", "eval.episodes=1").out


def test_basic_audio_is_heard_and_replays():
    env = DoomConfig(scenario="basic_audio").make()

    def heard(seed):
        env.reset(seed=seed)
        return np.array([env.step(step % 3)[0]["audio"] for step in range(12)])

    first, other, again = map(heard, (1, 2, 1))
    env.close()
    assert first.any() and np.array_equal(first, again) and not np.array_equal(first, other)


def test_without_openal_basic_audio_is_refused(cli, monkeypatch):
    monkeypatch.setattr("ctypes.util.find_library", lambda _: None)
    assert "libopenal1" in cli("train", "env=basic_audio", status=2).err


def test_episodes_draw_their_map(cli):
    def starts(*maps):
        env = DoomConfig(scenario="freedoom2", map=list(maps)).make()
        places = [env.reset(seed=seed) and env.read_position() for seed in (0, 1, 2, 3, 4, 5, 0)]
        env.close()
        return places

    first, second, both = starts(), starts("map02"), starts("map01", "map02")
    assert first[0] != second[0] and set(both) == {first[0], second[0]} and both[0] == both[-1]
    assert "MAP01" in cli("train", "env=basic", "env.map=map02", status=2).err


def test_switches_and_arrays_arrive_as_their_parameters_declare(cli):
    write("mine.py", ARGUMENTS)
    words = "plain=off", "text=off", "other=on", "quoted='no'"
    wrapper = "env.wrappers=[{_target_: mine.Wrap, flag: off, weights: [1, 2]}]"
    env = config_of(cli, "env=mine.py", wrapper, *(f"env.kwargs.{word}" for word in words))["env"]
    assert env["kwargs"] == {"plain": False, "text": "off", "other": True, "quoted": "no"}
    assert env["wrappers"][0]["flag"] is False
    assert GymConfig(id=env["id"], wrappers=env["wrappers"]).make_wrapped().total == 3


def test_file_names_in_capitals_and_a_byte_order_mark(cli):
    write("E.PY", ARGUMENTS)
    write("E.CFG", b"\xef\xbb\xbf" + Path(vizdoom.scenarios_path, "basic.cfg").read_bytes())
    for name in ("E.PY", "E.CFG"):
        cli("eval", f"env={name}", "agent=random", "eval.episodes=1", "eval.max_steps=2", "workers=1")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("MinAtar/Breakout-v1", "pip install minatar"),
        ("dm_control/cartpole-balance-v0", "shimmy[dm-control]"),
        ("Other/Breakout-v1", "env=PACKAGE:Other/Breakout-v1"),
    ],
)
def test_an_id_of_another_package_is_not_mistaken_for_an_atari_game(cli, monkeypatch, name, said):
    monkeypatch.setattr("rlrun.envs.gym.registry.find_module", lambda _: None)
    error = cli("train", f"env={name}", status=2).err
    assert said in error and "ALE/" not in error


def test_windows_gets_one_line(monkeypatch):
    import rlrun

    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit, match="WSL"):
        exec(Path(rlrun.__file__).read_text(), vars(types.ModuleType("rlrun")))
