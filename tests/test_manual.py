"""The manual is whole, and its commands and examples run."""

import re
import shlex
from pathlib import Path

import pytest

import rlrun
from rlrun.cli.main import run_command
from rlrun.config.dicts import flattened
from tests.envs.test_doom import TURNING
from tests.helpers import FEW_STEPS, NO_EXTRAS, ROOT, TINY_WORLD, differences, rows, write

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "words",
    [
        "env=take_cover wrapper=rnd agent=planner",
        "env=pong wrapper=icm runner=a2c agent=mcts",
        "env=cartpole wrapper=smirl runner=dqn",
        "env=simple_spread runner=mappo",
        "env=cartpole runner=world_model",
    ],
)
def test_the_manual_names_every_key(cli, words):
    manual = "".join(page.read_text() for page in PAGES)
    keys = flattened(cli("train", *words.split(), "--cfg", "--json").json)
    keys = [key.replace("runner.policy.", "runner.") for key in keys]  # a world model's learner
    assert [key for key in keys if f"`{key}" not in manual and not key.endswith("_target_")] == []


def test_the_manuals_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            titles = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
            assert not anchor or anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in titles
            ]


def example_commands(page):
    """Saves the page's example files, and gives the words of its commands."""
    blocks = re.findall(r"(?s)```\w+\n(.*?)```", (ROOT / "docs" / page).read_text())
    for block in blocks:
        if name := re.search(r"(?m)^# (my_\S+)$", block):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(block)
    return [shlex.split(block)[1:] for block in blocks if block.startswith("rlrun ")]


def test_the_examples_of_own_parts_learn_and_resume(cli):
    own_env, *own_networks, own_wrapper, _, own_runner = example_commands("extending.md")
    for words in own_networks:
        cli(*words, *FEW_STEPS, *NO_EXTRAS, "workers=0")
    cli(*own_env, "steps=1", *NO_EXTRAS, "run_dir=env")
    assert rlrun.load("env", trust=True).make_env().unwrapped.gravity == 30
    assert "has not asked" not in cli(*own_wrapper, "steps=2k", *NO_EXTRAS, "run_dir=wrapper").err
    assert 0 < rows(Path("wrapper/metrics.jsonl"))[-1]["wrapper/raw_bonus"] < 0.07
    words = *own_runner, "steps=20k", "record.episodes=0", "eval.temps=0", "eval.episodes=4"
    assert cli(*words, "run_dir=whole", "--json").json["runs"][0]["score"] > 100
    cli(*words, "max_minutes=1e-9", "run_dir=cut")
    cli("resume", "cut", "--trust")
    assert differences(Path("whole"), Path("cut")) == []
    assert "has not asked the wrapper" in cli(*own_runner, "wrapper=rnd", "steps=1", *NO_EXTRAS).err


def test_the_example_of_a_changed_loss_is_ppo_with_a_penalty(cli):
    words = *example_commands("extending.md")[-2], "steps=2k", *NO_EXTRAS
    cli("train", "env=cartpole", *words[-1 - len(NO_EXTRAS) :], "run_dir=built_in")
    for coefficient in (0, 100):
        cli(*words, f"runner.kl_coef={coefficient}", f"run_dir={coefficient}")
    assert not {"state", "episodes"} & {*differences(Path("built_in"), Path("0"))}
    free, held = (sum(row["loss/kl"] for row in rows(Path(run, "metrics.jsonl"))) for run in ("0", "100"))
    assert held < free / 5


SHORT_PLAY = "eval.episodes=1", "eval.max_steps=2", "eval.noops=0", "record.max_steps=2", "workers=0"
SHORT_TRAINING = (*FEW_STEPS, "runner.updates_per_log=1")
# What a page takes for granted.
USERS_FILES = {
    "battle.cfg": TURNING,
    "my_env.py": """
import gymnasium
from tests import tiny_envs

class MyEnv(tiny_envs.Walk):
    def __init__(self, size=1):
        super().__init__()

class MyWrapper(gymnasium.Wrapper):
    pass
""",
    **dict.fromkeys(
        ("my_team.py", "my_module.py"),
        "from tests import team_envs\ndef parallel_env(size=1): return team_envs.Gift()\n",
    ),
}
FIRST_RUNS = {
    "commands.md": ["env=cartpole run_dir=outputs/my_run", "env=take_cover"],
    "planning.md": ["env=cartpole run_dir=RUN"],
    "python.md": ["env=cartpole run_dir=outputs/my_run"],
    "reliability.md": ["env=cartpole run_dir=outputs/my_run"],
    "teams.md": ["env=simple_spread run_dir=outputs/my_run"],
}


def shortened(words):
    """The command with its counts turned down. All else is as the page has it."""
    if words[0] == "train":
        training = (
            (*TINY_WORLD, "runner.rounds=2", "steps=64", "num_envs=2")
            if "runner=world_model" in words
            else SHORT_TRAINING
        )
        extra = [
            *training,
            *SHORT_PLAY,
            *["record.episodes=0"] * (words[1:] != ["env=cartpole", "run_dir=first"]),
        ]
        extra += ["hydra.sweeper.n_trials=2"] * ("hydra/sweeper=optuna" in words)
    elif words[0] in ("eval", "record"):
        extra = [
            *SHORT_PLAY,
            *["agent.rollouts=2", "agent.horizon=2"] * bool({"agent=planner", "agent=mcts"} & {*words}),
        ]
    else:
        extra = {"eval-model": ["eval.stretches=2", "record.stretches=1"]}.get(words[0], [])
        extra += ["steps=32"] * (words[0] == "resume" and "steps=2M" in words)
    keys = {word.partition("=")[0] for word in extra} - {"runner"}
    kept = [
        re.sub(r"^seed=(0,1,2|range.*)", "seed=0", word).replace("env=atari100k", "env=pong,boxing")
        for word in words
        if word.partition("=")[0] not in keys
    ]
    return [*kept, *extra]


@pytest.fixture
def jobs_in_this_process(monkeypatch):
    """A sweep's jobs, here or on Slurm, skip the seconds that a new process takes."""

    def run(runs):
        assert not any(run_command(["resume", str(folder), *words]) for folder, words in runs.items())

    monkeypatch.setattr("rlrun.sweeps.launching.run_locally", lambda runs, *_: run(runs))
    monkeypatch.setattr("rlrun.sweeps.launching.submit", lambda _, __, runs, *___: run(runs))
    write("bin/sbatch", "")
    Path("bin/sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()), prepend=":")


@pytest.mark.usefixtures("jobs_in_this_process")
@pytest.mark.parametrize(
    "page", [each for each in PAGES if each.name != "extending.md"], ids=lambda page: page.name
)
def test_every_command_and_example_runs(cli, monkeypatch, page):
    for name, content in USERS_FILES.items():
        write(name, content)
    for words in FIRST_RUNS.get(page.name, ()):
        cli(*shortened(["train", *words.split()]))
    train = rlrun.train
    monkeypatch.setattr(
        rlrun,
        "train",
        lambda *words, **keys: train(
            *words,
            "eval.episodes=2",
            "record.episodes=0",
            **keys | ({"steps": 512} if "steps" in keys else {}),
        ),
        raising=False,
    )

    for language, block in re.findall(r"(?s)```(\w*)\n(.*?)```", page.read_text()):
        if name := re.search(r"(?m)^# (my_\S+)$", block):
            write(name[1], block)
        elif language == "python":
            exec(block, {"__name__": "__main__"})
        elif language == "sh":
            for line in block.replace("\\\n", "").splitlines():
                program, *words = shlex.split(line, comments=True)
                assert program in ("rlrun", "pip", "make", "source", "torchrun")
                if program == "rlrun":
                    cli(*shortened(words))
