"""The ways to name an env, and its wrappers."""

import sys
from pathlib import Path

import gymnasium
import pytest

import rlrun
from rlrun.envs.gym.config import GymConfig
from rlrun.envs.spaces.observations import describe_env
from tests.helpers import FEW_STEPS, NO_EXTRAS, ONE_EPISODE, tiny, write
from tests.tiny_envs import Reach

OWN_ENV = """
from tests.tiny_envs import Scripted
from beside import PAY

class Mine(Scripted):
    def __init__(self, length=2):
        super().__init__([PAY] * length)
"""


@pytest.mark.parametrize(
    ("words", "kind", "env_id"),
    [
        ("env=Acrobot", "gym", "Acrobot-v1"),
        ("env=gym env.id=CartPole", "gym", "CartPole-v1"),
        ("env=CartPole-v0", "gym", "CartPole-v0"),
        ("env=hopper", "gym", "Hopper-v5"),
        ("env=MiniGrid-Empty-5x5", "gym", "MiniGrid-Empty-5x5-v0"),
        ("env=minigrid:BabyAI-GoToObj-v0", "gym", "minigrid:BabyAI-GoToObj-v0"),
        ("env=tests.tiny_envs:Walk", "gym", "tests.tiny_envs:Walk-v0"),
        ("env=tests.odd_envs:FloatLamp", "gym", "tests.odd_envs:FloatLamp"),
        ("env=sisl/multiwalker-v10", "pettingzoo", "sisl/multiwalker-v10"),
        ("env=multiwalker", "pettingzoo", "sisl/multiwalker-v10"),
        ("env=pettingzoo env.id=simple_tag_v4", "pettingzoo", "mpe/simple_tag-v4"),
        ("env=mpe2.simple_tag_v4", "pettingzoo", "mpe2.simple_tag_v4"),
        ("env=tests.team_envs:Gift", "pettingzoo", "tests.team_envs:Gift"),
    ],
)
def test_a_name_is_stored_with_its_version(cli, words, kind, env_id):
    env = cli("train", *words.split(), "--cfg", "--json").json["env"]
    assert (env["_target_"], env["id"]) == (kind, env_id)


@pytest.mark.parametrize(
    "words",
    [
        "env=MiniGrid-DoorKey-5x5-v0 wrapper=rnd",
        "env=Hopper-v5",
        "env=LunarLander-v3",
        "env=VizdoomDeathmatch-v1 network.hidden=4",
    ],
)
def test_each_extra_trains_evaluates_and_records_without_a_display(cli, monkeypatch, stranger, words):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"):
        monkeypatch.setenv(name, "")
    result = cli(
        "train", *words.split(), *FEW_STEPS, *ONE_EPISODE, "workers=0", "record.details=true", "run_dir=run"
    )
    assert list(Path("run/videos").glob("*.mp4")), result.err
    stranger()
    cli("eval", "run", "workers=0")  # these packages need no trust
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_an_env_that_holds_a_mujoco_env_counts_as_one():
    maze = Reach()
    maze.body = gymnasium.make("Reacher-v5").unwrapped
    assert describe_env(maze).physics == "mujoco"


@pytest.mark.parametrize(
    ("name", "kwargs", "camera"),
    [("Hopper-v5", {}, 0), ("Hopper-v5", {"camera_id": -1}, -1), ("Reacher-v5", {}, -1)],
)
def test_the_camera_follows_a_body_that_runs_unless_the_user_chose_one(name, kwargs, camera):
    with GymConfig(id=name, kwargs=kwargs).make(render=True) as env:
        assert env.unwrapped.mujoco_renderer.camera_id == camera


@pytest.mark.parametrize(
    ("name", "module", "command"),
    [
        ("Hopper-v5", "mujoco", "pip install 'gymnasium[mujoco]'"),
        ("LunarLander-v3", "Box2D", "pip install 'gymnasium[box2d]'"),
        ("MiniGrid-Empty-5x5", "minigrid", "pip install minigrid"),
        ("butterfly/pistonball-v6", "pymunk", "pip install 'pettingzoo[butterfly]'"),
        ("FetchReach-v4", "gymnasium_robotics", "pip install gymnasium-robotics mujoco==3.3.7"),
    ],
)
def test_a_missing_package_gives_the_command_that_installs_it(cli, monkeypatch, name, module, command):
    for each in list(sys.modules):
        if each.startswith(("gymnasium.envs.mujoco", "gymnasium.envs.box2d", "pettingzoo.butterfly.")):
            monkeypatch.delitem(sys.modules, each)
    monkeypatch.setitem(sys.modules, module, None)
    assert cli("train", f"env={name}", status=2).err.endswith(f"\n  {command}\n")


def test_a_namespace_names_the_package_that_registers_it(cli):
    write(
        "my_pack/__init__.py", "import gymnasium\ngymnasium.register('my_pack/A-v2', 'tests.tiny_envs:Walk')"
    )
    assert cli("train", "env=my_pack/A", "--cfg", "--json").json["env"]["id"] == "my_pack:my_pack/A-v2"


@pytest.mark.parametrize("file", ["my envs/my_env.py", "json.py", "my-env.py"])
def test_a_file_works_in_workers_on_resume_and_from_another_folder(cli, monkeypatch, file):
    write(file, OWN_ENV)
    write(Path(file).with_name("beside.py"), "PAY = 3")
    words = (
        f"env={file}",
        "env.wrappers=[tests.odd_envs.Bonus]",
        *FEW_STEPS,
        *ONE_EPISODE,
        "record.episodes=0",
    )
    assert cli("train", *words, "workers=1", "run_dir=run", "--json").json["runs"][0]["score"] == 8
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("resume", "../run", "steps=32", "workers=0", "--json").json["runs"][0]["score"] == 8
    assert not list(Path("..").rglob("__pycache__"))


def test_a_file_that_has_moved_is_resumed_from_its_new_place(cli):
    write("my_env.py", OWN_ENV.replace("from beside import PAY", "PAY = 1"))
    cli("train", "env=my_env.py", *FEW_STEPS, *NO_EXTRAS, "workers=0", "run_dir=run")
    Path("src").mkdir()
    Path("my_env.py").rename("src/my_env.py")
    assert "If it has moved" in cli("resume", "run", "steps=32", status=2).err
    assert "Warning" not in cli("resume", "run", "steps=32", "env.id=src/my_env.py").err
    write("src/my_env.py", Path("src/my_env.py").read_text() + "# edited")
    assert "has changed" in cli("resume", "run", "steps=48").err


@pytest.mark.parametrize("importing", ["from ..beside", "from project.beside"])
def test_a_file_in_a_package_is_imported_as_part_of_it(cli, importing):
    for name, text in {"__init__": "", "envs/__init__": "", "beside": "PAY = 4"}.items():
        write(f"code/project/{name}.py", text)
    write("code/project/envs/grid.py", OWN_ENV.replace("from beside", importing))
    answer = cli(
        "eval", "env=code/project/envs/grid.py", "agent=random", *ONE_EPISODE, "workers=1", "--json"
    ).json
    assert answer["evaluations"][0]["score"]["mean"] == 8


def test_a_file_and_its_wrappers_are_swept(cli):
    write("my_env.py", OWN_ENV)
    write("beside.py", "PAY = 1")
    wrappers = "env.wrappers=[],[{_target_: tests.odd_envs.Bonus, amount: 5}]"
    words = "env=my_env.py", wrappers, *FEW_STEPS, *ONE_EPISODE, "record.episodes=0", "workers=0", "--json"
    assert [run["score"] for run in cli("train", "-m", *words).json["runs"]] == [2, 12]


def test_a_file_that_registers_its_class_keeps_that_time_limit(cli):
    write("beside.py", "PAY = 1")
    write(
        "limited.py",
        OWN_ENV + "import gymnasium\ngymnasium.register('Limited-v0', Mine, max_episode_steps=3)",
    )
    words = (
        "eval",
        "env=limited.py",
        "env.kwargs.length=9",
        "agent=random",
        *ONE_EPISODE,
        "workers=0",
        "--json",
    )
    assert cli(*words).json["evaluations"][0]["score"]["mean"] == 3


@pytest.mark.parametrize(
    ("text", "name", "named"),
    [
        (OWN_ENV + "class Other(Mine): pass", "my_env.py", "holds 2 envs: Mine, Other"),
        ("class Mine:\n    def step(self): pass\n    def reset(self): pass", "my_env.py", "Derive Mine from"),
        ("import gym", "my_env.py", "import gymnasium as gym"),
        ("import gymnasium\nclass Mine(gymnasium.Env): pass", "my_env.py", "has no observation_space"),
        (OWN_ENV, "my_evn.py", "Did you mean my_env.py?"),
        (OWN_ENV, "my_env:Mien", "Did you mean Mine?"),
        ("", "classic/chess-v6", "turn-based"),
        ("", "simple_tag_v3", "The installed one is mpe/simple_tag-v4"),
        ("", "mine.cfg", "env.config_path"),
        ("from mpe2.simple_v3 import env", "my_env.py:env", "env=pettingzoo"),
    ],
)
def test_a_name_that_leads_to_no_env(cli, text, name, named):
    write("my_env.py", text)
    write("beside.py", "PAY = 1")
    assert named in cli("train", f"env={name}", status=2).err


def test_wrappers_go_innermost_first(cli):
    wrappers = "env.wrappers=[{_target_: tests.odd_envs.Bonus, amount: 2}, "
    wrappers += "{_target_: 'tests.odd_envs:Bonus', factor: 10}]"
    answer = cli("eval", *tiny("Scripted"), wrappers, "agent=random", *ONE_EPISODE, "--json").json
    assert answer["evaluations"][0]["score"]["mean"] == 5 * ((1 + 2) * 10 + 1)


@pytest.mark.parametrize(
    ("words", "wrapper", "shape"),
    [
        (
            "env=cartpole wrapper=smirl",
            "{_target_: gymnasium.wrappers.FrameStackObservation, stack_size: 3}",
            (3, 4),
        ),
        ("env=pong", "{_target_: gymnasium.wrappers.ReshapeObservation, shape: (4, 32, 128)}", (4, 32, 128)),
        ("env=basic", "{_target_: gymnasium.wrappers.ReshapeObservation, shape: [4, 96, 32]}", (4, 96, 32)),
        ("env=MiniGrid-Empty-5x5-v0", "minigrid.wrappers.ImgObsWrapper", (7, 7, 3)),
    ],
)
def test_any_env_takes_wrappers(cli, stranger, words, wrapper, shape):
    cli(
        "train", *words.split(), f"env.wrappers={wrapper}", *FEW_STEPS, *NO_EXTRAS, "workers=0", "run_dir=run"
    )
    stranger()
    with rlrun.load("run").make_env() as env:
        assert env.reset(seed=0)[0].shape == shape


@pytest.mark.parametrize(
    ("wrapper", "named"),
    [
        ("gymnasium.wrappers.FlatenObservation", "Did you mean FlattenObservation?"),
        ("gymnasium.wrappers.FrameStackObservation", "stack_size"),
        ("FlattenObservation", "as in gymnasium.wrappers.FlattenObservation"),
        ("{stack_size: 4}", "_target_"),
    ],
)
def test_a_wrapper_that_cannot_be_applied(cli, wrapper, named):
    assert named in cli("train", "env=cartpole", f"env.wrappers=[{wrapper}]", status=2).err


@pytest.mark.parametrize(
    ("env", "named"), [("MiniGrid-Empty-5x5-v0", "ImgObsWrapper"), ("simple_spread", "a team's")]
)
def test_a_wrapper_that_does_not_fit_the_env(cli, env, named):
    assert (
        named
        in cli("train", f"env={env}", "env.wrappers=gymnasium.wrappers.FlattenObservation", status=2).err
    )


def test_mujocos_warnings_leave_no_file(cli):
    cli("train", "env=HalfCheetah-v5", *FEW_STEPS, *NO_EXTRAS, "workers=1", "run_dir=run")
    assert [path.name for path in Path().iterdir()] == ["run"]
