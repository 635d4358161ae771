"""Values arrive as they were meant, from a YAML file or the command line, or are refused by name."""

import ast
import resource
from pathlib import Path

import pytest

from rlrun.config.dicts import flattened
from tests.helpers import FEW_STEPS, NO_EXTRAS, finish, odd, spawn, write


def from_both_kinds_of_file(cli, text, *words, status=0):
    """As --config, and as an experiment, which goes through Hydra."""
    write("alone.yaml", text)
    start = "defaults: [override /env: gym]\n" * ("_target_: gym" in text)
    write("configs/experiment/mine.yaml", f"# @package _global_\n{start}{text}")
    for source in (("--config", "alone.yaml"), ("--config-dir", "configs", "experiment=mine")):
        yield cli("train", *source, *words, "--cfg", "--json", status=status)


def given():
    return ast.literal_eval(Path("given.txt").read_text())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seed: 010\nname: 1.10", {"seed": 10, "name": "1.10"}),
        (
            "tags: [007, 12:30, no, True, 1e3, 1_0, 0x1F]",
            {"tags": ["007", "12:30", "no", "True", "1e3", "1_0", "0x1F"]},
        ),
        ("wrapper: {_target_: none}", {"wrapper._target_": "none"}),
        ("name: 2026-13-45", {"name": "2026-13-45"}),
        ("name: '010'\nrecord: {details: yes}", {"name": "010", "record.details": True}),
        ("runner.lr: 1e-2\nrunner: {epochs: 7}", {"runner.lr": 0.01, "runner.epochs": 7}),
        ("eval.temps: 0,0.5\nmax_minutes: None", {"eval.temps": [0, 0.5], "max_minutes": None}),
    ],
)
def test_a_file_is_read_as_written(cli, text, expected):
    for result in from_both_kinds_of_file(cli, text, "env=cartpole"):
        config = flattened(result.json)
        assert {key: config[key] for key in expected} == expected


def test_a_file_may_choose_an_option_and_set_its_keys(cli):
    write(
        "mine.yaml",
        "env: cartpole\nenv.max_steps: 5\nrunner: world_model\nrunner.policy: dqn\nrunner.policy.n_step: 2",
    )
    config = cli("train", "--config", "mine.yaml", "--cfg", "--json").json
    assert (config["env"]["max_steps"], config["runner"]["policy"]["n_step"]) == (5, 2)


def test_a_file_is_read_anew_once_it_has_changed(cli):
    for seed in (1, 2, 1, 1):
        assert [each.json["seed"] for each in from_both_kinds_of_file(cli, f"seed: {seed}")] == [seed] * 2


def test_an_interpolation_takes_a_number_as_written(cli):
    write("configs/experiment/mine.yaml", "# @package _global_\nrunner.lr: 1e-4\nname: lr-${runner.lr}")
    assert (
        cli("train", "--config-dir", "configs", "experiment=mine", "--cfg", "--json").json["name"]
        == "lr-1e-4"
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("'1e-3'", "1e-3"),
        ("(7, 7)", (7, 7)),
        ("[1e3, false, null, (1)]", [1000.0, False, None, 1]),
        ("{a.b: 5, 2: on top, no: 1}", {"a.b": 5, 2: "on top", "no": 1}),
        ("12:30", "12:30"),
        ("2026-01-05", "2026-01-05"),
    ],
)
def test_an_envs_argument_from_a_file(cli, text, value):
    content = f"env:\n  _target_: gym\n  id: tests.odd_envs:Echo\n  kwargs:\n    x: {text}\n"
    for _ in from_both_kinds_of_file(cli, content):
        assert repr(given()["x"]) == repr(value)
        Path("given.txt").unlink()
    write("printed.yaml", cli("train", "--config", "alone.yaml", "--cfg").out)
    cli("train", "--config", "printed.yaml", "--cfg")
    assert repr(given()["x"]) == repr(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(7,7)", (7, 7)),
        ('{"a": 5, "b": (1,), "c": None}', {"a": 5, "b": (1,), "c": None}),
        ("{a: word, 'b': (1, two,)}", {"a": "word", "b": (1, "two")}),
        ("[(0,1),(2,3)]", [(0, 1), (2, 3)]),
        ("'(7,7)'", "(7,7)"),
        ("1e-3", 0.001),
        ("7,7", "7,7"),
    ],
)
def test_an_envs_argument_from_the_command_line_is_the_same_on_resume(cli, text, value):
    cli("train", *odd("Echo", x=text), *FEW_STEPS, *NO_EXTRAS, "run_dir=run")
    assert repr(given()["x"]) == repr(value)
    Path("given.txt").unlink()
    cli("resume", "run", "steps=32")
    assert repr(given()["x"]) == repr(value)


def test_tuples_are_swept_whole(cli):
    jobs = cli("train", "-m", *odd("Echo", x="(1,2),(3,4)", y="(5,6)"), "--cfg", "--json").json["jobs"]
    assert [job["overrides"] for job in jobs] == [["env.kwargs.x=(1,2)"], ["env.kwargs.x=(3,4)"]]


def test_no_follows_the_type_of_the_envs_own_default(cli):
    content = "env: {_target_: gym, id: 'tests.odd_envs:Echo', kwargs: {slippery: no, country: no}}"
    for _ in from_both_kinds_of_file(cli, content):
        assert given() == {"slippery": False, "country": "no"}
    cli("train", *odd("Echo", slippery="off", country="off"), "--cfg")
    assert given() == {"slippery": False, "country": "off"}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("env.kwargs.x: 010", "env.kwargs.x is ambiguous"),
        ("env.kwargs.x: {y: 010}", "env.kwargs.x.y is ambiguous"),
        ("env.kwargs.x: [(7, 7)]", "env.kwargs.x is ambiguous"),
        ("seed: 12:30", "seed=12:30"),
        ("runner.lr: 1\nrunner: {lr: 2}", "sets runner.lr twice"),
        ("runner: &a\n  lr: *a", "refers to itself"),
        ("name: " + "[" * 5000 + "]" * 5000, "nested more than"),
        ("name:\n" + "- " * 5000 + "x", "nested more than"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28)),
            "100,000 values",
        ),
        ("# " + "x" * 2_000_000, "larger than"),
    ],
    ids=lambda text: text[:24],
)
def test_a_file_that_is_ambiguous_or_beyond_the_limits_is_refused(cli, text, named):
    content = text if "kwargs" not in text else f"env._target_: gym\nenv.id: tests.odd_envs:Echo\n{text}"
    for result in from_both_kinds_of_file(cli, content, status=2):
        assert named in result.err
        assert len(result.err) < 400


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("env.kwargs.x=[1,2", "env.kwargs.x=[1,2 is not a list"),
        ("env.kwargs.x=" + "[" * 5000 + "]" * 5000, "nested more than"),
        ("env.kwargs" + ".x" * 5000 + "=1", "nested more than"),
        ("threads=5000", "threads=5000"),
        ("agent=planner agent.rollouts=100B", "agent.rollouts"),
        ("agent=mcts agent.rollouts=1B", "agent.rollouts"),
        ("agent=planner agent.horizon=1B", "agent.horizon"),
        ("wrapper=rnd wrapper.features=1B", "wrapper.features"),
        ("runner=dqn runner.n_step=1B", "GB of memory"),
        ("runner=world_model runner.rollout_length=10B", "runner.rollout_length"),
        ("network.hidden=" + "1," * 5000, "1,000 layers"),
    ],
    ids=lambda text: text[:24],
)
def test_a_command_beyond_the_limits_is_refused(cli, words, named):
    assert named in cli("train", "env=cartpole", *words.split(), status=2).err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("word", ["network.hidden=[8000,8000]", "threads=200"])
def test_what_fits_the_machine_and_not_ulimit_is_refused(word):
    limit = lambda: resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9,) * 2)  # noqa: E731
    result = finish(spawn("train", "env=cartpole", word, preexec_fn=limit))
    assert (result.status, "ulimit -v" in result.err, "Traceback" in result.err) == (2, True, False)
