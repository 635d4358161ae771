"""`rlrun list`, `rlrun runs`, and shell completion."""

import subprocess
import sys
from pathlib import Path

import pytest

from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.overrides import GROUPS


def test_list_gives_each_option_a_line_that_says_what_it_is(cli):
    groups = cli("list", "--json").json["groups"]
    assert {group: [each["name"] for each in options] for group, options in groups.items()} == {
        group: Catalog().options(group) for group in GROUPS
    }
    assert all(each["description"] for options in groups.values() for each in options)
    Path("mine/agent").mkdir(parents=True)
    Path("mine/agent/deep.yaml").write_text("# Looks far ahead.\ndefaults: [mcts]\n")
    assert cli("list", "agent", "--config-dir", "mine").out.splitlines()[-1].split() == [
        "agent=deep",
        "Looks",
        "far",
        "ahead.",
    ]
    assert "Did you mean runner?" in cli("list", "runners", status=2).err


def test_the_plain_list_fits_a_screen_or_two_and_points_to_the_rest(cli):
    said = cli("list").out
    assert len(said.splitlines()) < 50
    assert all(
        f"{group}={name} " in said
        for group in ("runner", "wrapper", "agent")
        for name in Catalog().options(group)
    )
    assert "env=zaxxon" not in said and "env=zaxxon" in cli("list", "env").out


def test_runs_without_any(cli):
    assert cli("runs", "--json").json == {"runs": []}
    assert "is not a folder" in cli("runs", "nowhere", status=2).err


@pytest.mark.parametrize(
    ("shell", "line", "expected"),
    [
        ("bash", "rlrun train wrapper = r", ["rnd", "rnd_history"]),
        ("bash", "rlrun train -m agent = random,m", ["random,mcts"]),
        ("bash", "rlrun eval agent =", ["mcts", "planner", "policy", "random", "scripted"]),
        ("bash", "rlrun train e", ["env=", "experiment="]),
        ("fish", "rlrun train env=take_", ["env=take_cover"]),
    ],
)
def test_the_shell_completes_groups_and_options(shell, line, expected):
    variables = {"_RLRUN_COMPLETE": f"complete_{shell}", "_TYPER_COMPLETE_FISH_ACTION": "get-args"}
    if shell == "bash":
        variables |= {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
    else:
        variables["_TYPER_COMPLETE_ARGS"] = line
    command = [Path(sys.executable).with_name("rlrun")]
    assert subprocess.run(command, env=variables, capture_output=True, text=True).stdout.split() == expected
