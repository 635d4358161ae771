import re
from pathlib import Path

import pytest

from tests.helpers import finish, spawn, write

PRESET = (
    "# @package _global_\n# café\ndefaults:\n  - override /env: cartpole\nsteps: 2e3\nrunner:\n  lr: 1e-4\n"
)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.rstrip().encode(),
    ],
)
def test_yaml_as_people_save_it(cli, save):
    write("my configs é/experiment/mine.yml", save(PRESET))
    write("alone.yaml", save("# café\nenv: cartpole\nsteps: 2e3\nrunner:\n  lr: 1e-4\n"))
    for words in (("--config-dir", "my configs é", "experiment=mine"), ("--config", "alone.yaml")):
        config = cli("train", *words, "--cfg", "--json").json
        assert (config["env"]["id"], config["steps"], config["runner"]["lr"]) == ("CartPole-v1", 2000, 1e-4)


@pytest.mark.parametrize("content", ["# café\nsteps: 5\n".encode("cp1252"), b"steps: 5\n\x1a"])
def test_what_yaml_cannot_decode_is_refused_with_the_cure(cli, content):
    write("mine.yaml", content)
    assert "Save it as UTF-8" in cli("train", "--config", "mine.yaml", status=2).err


def test_accents_under_an_ascii_locale():
    write("mine.yaml", "env: cartpole\nname: café\n")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = finish(spawn("train", "--config", "mine.yaml", "--cfg", env=ascii_locale))
    assert result.status == 0, result.err
    assert "name: caf\\xe9" in result.out


def test_an_empty_config_does_not_start_the_default_run(cli):
    write("empty.yaml", "")
    assert "empty.yaml sets nothing" in cli("train", "--config", "empty.yaml", status=2).err


def test_a_saved_config_on_another_env_says_what_it_keeps(cli):
    write("saved.yaml", cli("train", "env=cartpole", "--cfg").out)
    assert not cli("train", "--config", "saved.yaml", "--cfg").err
    assert "network and runner settings" in cli("train", "--config", "saved.yaml", "env=pong", "--cfg").err


def test_the_users_files_beat_tuned_defaults_and_typing_beats_both(cli):
    write("mine/runner/slow.yaml", "defaults: [ppo]\nlr: 1e-5\nepochs: 9\n")
    write("mine/env/hard_pong.yaml", "defaults: [pong]\nprotocol: sticky\n")
    tuned = cli("train", "env=pong", "--cfg", "--json").json["runner"]
    config = cli(
        "train", "--config-dir", "mine", "env=hard_pong", "runner=slow", "runner.epochs=7", "--cfg", "--json"
    ).json
    assert config["runner"] == tuned | {"lr": 1e-5, "epochs": 7}
    assert config["env"]["sticky_actions"] == 0.25


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("runner/mine.yaml", "lr: 1e-4\n  epochs: 3\n", "mine.yaml, line 2"),
        ("runner/mine.yaml", "lr: 1e-4\n\tepochs: 3\n", "mine.yaml, line 2"),
        (
            "runner/mine.yaml",
            "lr: 1e-4\nepochs: 3\nlr: 1e-3\n",
            "line 3: this is not valid YAML: lr is set twice",
        ),
        ("runner/mine.yaml", "lr=1e-4\n", "key: value"),
        ("runner/mine.yaml", "epocs: 3\n", "Did you mean runner.epochs?"),
        ("runner/mine.yaml", "defaults: [gone]\n", "gone"),
        ("runner/mine.yaml", "_target_: os.system\n", "not a subclass"),
        ("runner/ppo.yaml", "lr: 1e-4\n", "built-in runner=ppo"),
        ("env/pong.yml", "noops: 0\n", "built-in env=pong"),
        ("config.yaml", "steps: 5\n", "built-in's name"),
        ("mine.yaml", "steps: 5\n", "holds no configs"),
    ],
)
def test_mistakes_in_a_users_file(cli, name, text, named):
    write(f"configs/{name}", text)
    assert named in cli("train", "--config-dir", "configs", "runner=mine", status=2).err


def test_an_experiment_without_its_package_line_is_not_silently_ignored(cli):
    write("configs/experiment/mine.yaml", "steps: 5\n")
    assert "@package _global_" in cli("train", "--config-dir", "configs", "experiment=mine", status=2).err


def test_a_part_of_ones_own_is_a_module_and_a_yaml_file(cli):
    write(
        "payer_env.py",
        "from dataclasses import dataclass\n"
        "from rlrun.envs.config import EnvConfig\n"
        "from tests.tiny_envs import Scripted\n"
        "@dataclass(frozen=True, kw_only=True)\n"
        "class Payer(EnvConfig):\n"
        "    pay: float = 1.0\n"
        "    label = 'payer'\n"
        "    def make(self, render=False):\n"
        "        return Scripted([self.pay] * 2)\n",
    )
    write("configs/env/payer.yaml", "_target_: payer_env.Payer\n")
    words = "--config-dir", "configs", "env=payer", "env.pay=4", "steps=1", "record.episodes=0", "--json"
    assert cli("train", *words).json["runs"][0]["score"] == 8
    assert not Path("__pycache__").exists()


@pytest.mark.parametrize("declaration", ["    lr: float = 1e-5\n", "    lr = 1e-5\n"])
def test_a_users_own_default_beats_the_tuned_one(cli, declaration):
    write(
        "careful.py",
        "from dataclasses import dataclass\n"
        "from rlrun.runners.ppo.config import PPOConfig\n"
        f"@dataclass(frozen=True, kw_only=True)\nclass Base(PPOConfig):\n{declaration}"
        "@dataclass(frozen=True, kw_only=True)\nclass Careful(Base):\n    epochs: int = 4\n",
    )
    write("configs/runner/careful.yaml", "_target_: careful.Careful\n")
    words = "train", "--config-dir", "configs", "env=pong", "--cfg", "--json"
    tuned, own = cli(*words).json["runner"], cli(*words, "runner=careful").json["runner"]
    assert tuned["epochs"] != 4  # the class repeats the general default, and that counts too
    assert own == tuned | {"_target_": "careful.Careful", "lr": 1e-5, "epochs": 4}
    assert cli(*words, "runner=careful", "runner.lr=0.5").json["runner"]["lr"] == 0.5


def test_why_names_the_layer_that_set_each_value(cli):
    write("mine.yaml", "runner.epochs: 9")
    words = "train", "env=cartpole", "--config", "mine.yaml", "seed=3", "--why"
    origins = cli(*words, "--json").json["origins"]
    expected = {
        "seed": "typed",
        "runner.epochs": "--config mine.yaml",
        "env.id": "env=cartpole",
        "steps": "tuned/ppo.yaml: env CartPole-v1",
        "runner.lr": "tuned/ppo.yaml: vectors",
        "network.hidden": "network/mlp.yaml",
        "runner.clip": "default",
        "score.temp": "follows from other keys, or from this machine",
    }
    assert {key: origins[key] for key in expected} == expected
    assert re.search(r"(?m)^runner.lr=0.003 +# tuned/ppo.yaml: vectors$", cli(*words).out)


def test_why_tells_an_experiment_from_the_options_beside_it(cli):
    words = "train", "experiment=atari100k", "env=boxing", "network=nature", "wrapper=rnd", "--why"
    origins = cli(*words, "--json").json["origins"]
    expected = {
        "runner.atoms": "experiment=atari100k",
        "env.protocol": "experiment=atari100k",
        "env.game": "env=boxing",
        "network.hidden": "network=nature",
        "wrapper._target_": "wrapper=rnd",
        "agent._target_": "the default options",
    }
    assert {key: origins[key] for key in expected} == expected
    assert (
        cli("train", "env=take_cover", "--why", "--json").json["origins"]["score.metric"] == "env=take_cover"
    )


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ("experiment=atari100k env=CartPole-v1", "It is set by experiment=atari100k."),
        ("env=cartpole --config mine.yaml", "It is set by --config mine.yaml."),
        ("env=cartpole --config mine.yaml score.aim=2", "target, window."),
        ("env=cartpole score.aim={}", "target, window."),
    ],
)
def test_an_unknown_key_that_was_not_typed_is_traced_to_its_file(cli, words, ending):
    write("mine.yaml", "record.aim: 1")
    assert cli("train", *words.split(), "--cfg", status=2).err.strip().endswith(ending)


@pytest.mark.parametrize(
    ("section", "warns"),
    [("{atoms: 51}", True), ("{_target_: dqn, atoms: 51}", True), ("{_target_: ppo, epochs: 2}", False)],
)
def test_a_typed_runner_does_not_silently_replace_settings_that_were_meant_for_it(cli, section, warns):
    write("mine.yaml", f"env: cartpole\nrunner: {section}\n")
    result = cli("train", "--config", "mine.yaml", "runner=dqn", "--cfg", "--json")
    assert result.json["runner"]["atoms"] is None
    assert ("replaces the runner settings in mine.yaml" in result.err) == warns


@pytest.mark.parametrize(
    ("words", "cure", "warning"),
    [
        ("experiment=atari100k env=ALE/Pong-v5", "env.protocol=sticky", "replaces the experiment's nature"),
        ("experiment=cartpole_world_model steps=2k", "runner.rounds=2", "rounds=10 is set for 10,000 steps"),
        (
            "env=cartpole runner=dqn runner.largest_return=5",
            "runner.atoms=11",
            "no effect without runner.atoms",
        ),
        (
            "env=pong runner=world_model runner.policy=dqn runner.policy.reset_keep=1",
            "runner.policy.resets=1",
            "runner.policy.reset_keep has no effect without runner.policy.resets",
        ),
        (
            "env=cartpole runner=dqn runner.resets=1 runner.reset_keep=1",
            "env=pong",
            "no effect on dense layers",
        ),
    ],
)
def test_words_that_do_not_do_what_they_seem_to_get_a_warning(cli, words, cure, warning):
    assert warning in cli("train", *words.split(), "--cfg").err
    assert not cli("train", *words.split(), cure, "--cfg").err


def test_a_sweep_gives_a_warning_once(cli):
    words = "env=cartpole", "runner=dqn", "runner.reset_keep=1", "seed=0,1,2"
    assert cli("train", "-m", *words, "--cfg").err.count("has no effect") == 1
