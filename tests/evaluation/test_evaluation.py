import json
import shutil
from pathlib import Path

import pytest

import rlrun
from tests.helpers import NO_EXTRAS, checkpoint_steps, rows, tensorboard_scalars, tiny


def cells(result):
    return result.json["evaluations"][0]["cells"]


def test_1000_steps_of_a_5_step_env_are_200_episodes(cli):
    cli(
        "train",
        *tiny("Scripted"),
        "steps=1000",
        "num_envs=4",
        "runner.rollout_steps=10",
        *NO_EXTRAS,
        "run_dir=run",
    )
    episodes = rows(Path("run/episodes.jsonl"))
    assert len(episodes) == 200
    assert episodes[-1] == {"step": 1000, "env_index": 3, "return": 5, "length": 5, "info": {"time": 5}}


@pytest.mark.parametrize(("rewards", "score", "clipped"), [("[0,0,1]", 1, 1), ("[7,-0.5,-3]", 3.5, -0.5)])
def test_scores_of_known_rewards(cli, rewards, score, clipped):
    result = cli("eval", *tiny("Scripted", rewards=rewards), "agent=random", "eval.episodes=3", "--json")
    assert [(cell["mean"], cell["clipped_mean"], cell["max_noops"]) for cell in cells(result)] == [
        (score, clipped, None)
    ] * 3
    (evaluation,) = result.json["evaluations"]
    assert evaluation["metrics"]["mean_reward/eval/sampling_temp_0.0_max_noops_0_unclipped"] == score
    assert evaluation["metrics"]["mean_reward/eval/sampling_temp_1.0_max_noops_0_clipped"] == clipped
    assert "no no-op" in evaluation["notes"][0]


@pytest.mark.parametrize(
    ("env", "count"),
    [
        ([*tiny("Walk"), "steps=1k"], 21),
        (["env=take_cover", "env.episode_length=150", "steps=1", "threads=1"], 3),
    ],
)
def test_episodes_are_exact_and_do_not_depend_on_the_number_of_envs(cli, env, count):
    cli("train", *env, *NO_EXTRAS)
    words = "eval", "--trust", "--json", f"eval.episodes={count}", "eval.temps=1,0", "eval.noops=8"
    first, *others = (cells(cli(*words, f"eval.num_envs={envs}")) for envs in (1, 2, 40))
    assert others == [first, first]
    seeds = [[episode["seed"] for episode in cell["episodes"]] for cell in first]
    assert seeds[0] == seeds[1]
    assert len(set(seeds[0])) == count


def test_a_greedy_breakout_policy_that_never_fires_is_capped_and_warned_of(cli):
    cli(
        "train", "env=breakout", "steps=1", "num_envs=1", "runner.lr=1e-60", *NO_EXTRAS
    )  # its argmax stays NOOP
    words = "eval", "eval.temps=0", "eval.noops=0", "eval.episodes=2", "eval.max_steps=150"
    (cell,) = cells(cli(*words, "--json"))
    assert [(each["length"], each["capped"], each["info"]) for each in cell["episodes"]] == [
        (150, True, {"lives": 5})
    ] * 2
    assert cell["ci95"] is None
    text = cli(*words).out
    assert "were the same game" in text
    assert "protocol fast" in text


def test_equal_scores_from_different_games_keep_their_interval(cli):
    result = cli("eval", "env=mountain_car", "agent=random", "eval.episodes=3", "--json")
    assert [(cell["temp"], cell["max_noops"]) for cell in cells(result)] == [
        (t, n) for t in (0.5, 0, 1) for n in (8, 0)
    ]
    assert all(cell["ci95"][0] == -200 < cell["ci95"][1] < 0 for cell in cells(result))


def test_a_run_that_skipped_evaluation_and_video_can_have_them_later(cli):
    cli("train", "env=cartpole", "steps=1", *NO_EXTRAS)
    assert [len(cell["episodes"]) for cell in cells(cli("eval", "--json"))] == [16] * 3
    assert len(cli("record", "record.max_steps=2", "--json").json["videos"]) == 1


def test_checkpoints_best_all_and_a_lone_file(cli):
    words = "steps=1024", "num_envs=4", "runner.rollout_steps=32", "eval.every=128", "checkpoint_keep=2"
    cli(
        "train",
        "env=cartpole",
        *words,
        "eval.episodes=3",
        "eval.temps=1",
        "score.goal=min",
        "record.episodes=0",
        "run_dir=run",
    )
    run = Path("run")
    scores = {
        each["step"]: each["score"]["mean"]
        for each in map(json.loads, map(Path.read_text, run.glob("eval/*")))
    }
    best = min(scores, key=lambda step: (scores[step], -step))
    assert sorted(scores) == list(range(128, 1025, 128))
    assert checkpoint_steps(run) == [best, 896, 1024]

    def scored(*words):
        return [
            (each["step"], each["score"]["mean"])
            for each in cli("eval", *words, "--json").json["evaluations"]
        ]

    assert scored(run, "checkpoint=all") == [(step, scores[step]) for step in (best, 896, 1024)]
    assert scored(run, "checkpoint=best") == scored(run, f"checkpoint={best}", "eval.seed=1")
    assert scored(run, "checkpoint=896") == [(896, scores[896])]
    assert len(list(run.glob("eval/*"))) == 8 + 6
    name = "mean_reward/eval/sampling_temp_1.0_max_noops_0_unclipped"
    assert (128, name, pytest.approx(scores[128])) in tensorboard_scalars(run)
    shutil.move(run / "checkpoints/step_1024.pt", "lone.pt")
    shutil.rmtree(run)
    assert scored("lone.pt") == [(1024, scores[1024])]


def test_a_loaded_agent_plays_the_evaluations_game(cli):
    cli("train", "env=cartpole", "steps=1k", *NO_EXTRAS, "run_dir=run")
    (episode,) = cells(cli("eval", "run", "eval.temps=0", "eval.episodes=1", "--json"))[0]["episodes"]
    agent = rlrun.load("run")
    env = agent.make_env()
    (observation, _), length, over = env.reset(seed=episode["seed"]), 0, False
    while not over:
        observation, _, terminated, truncated, _ = env.step(agent.act(observation, temp=0))
        length, over = length + 1, terminated or truncated
    assert length == episode["length"]
    assert agent.make_env(render_mode="rgb_array").render_mode == "rgb_array"
    with pytest.raises(ValueError, match="one observation from Box"):
        agent.act([observation, observation])


def test_the_scores_cell_and_goal_on_a_stored_run(cli):
    cli(
        "train",
        "env=cartpole",
        "steps=1",
        "score.goal=min",
        "eval.episodes=1",
        "record.episodes=0",
        "run_dir=run",
    )

    def evaluation(*words):
        return cli("eval", "run", *words, "--json").json["evaluations"][0]

    elsewhere = evaluation("eval.temps=1")
    assert elsewhere["score"] is None
    assert "taken at temperature 0.5" in " ".join(elsewhere["notes"])
    typed = evaluation("eval.temps=1", "score.temp=0.3")["score"]
    assert (typed["temp"], typed["goal"]) == (0.3, "min")
    assert evaluation("score.metric=return")["score"]["goal"] == "max"
    assert "`rlrun eval` makes one now" in cli("resume", "run", "eval.episodes=2").err
    assert cli("train", "--config", "run", "--cfg", "--json").json["eval"]["episodes"] == 2


def test_a_score_that_the_env_never_gives_is_named_at_the_first_episode(cli):
    said = cli("train", "env=cartpole", "steps=1k", "score.metric=info/foo", *NO_EXTRAS).err
    assert said.count("info/foo is not in an episode's last info, which has no numbers") == 1


def test_without_a_run_the_newest_is_used_and_named(cli):
    for name in ("zebra", "apple"):
        cli("train", "env=cartpole", "steps=1", *NO_EXTRAS, f"run_dir=outputs/{name}")
    cli("eval", "env=cartpole", "agent=random")  # its new folder is no run to go back to
    assert "newest run: outputs/apple" in cli("eval", "eval.episodes=1").err


@pytest.mark.draws_curves
def test_a_random_agent_trains_nothing_and_writes_the_same_files(cli):
    for agent in ("policy", "random"):
        cli("train", *tiny("Scripted"), "steps=1", "eval.episodes=2", f"agent={agent}", f"run_dir={agent}")
    listed = [
        sorted(str(path.relative_to(name)) for path in Path(name).rglob("*")) for name in ("policy", "random")
    ]
    assert listed[0] == listed[1]
    assert {"config.yaml", "run.json", "metrics.jsonl", "episodes.jsonl", "curves.png"} < set(listed[0])
    assert (
        "holds no policy" in cli("eval", "random", "agent=policy", "eval.episodes=1", "--trust", status=2).err
    )


def test_a_runs_env_can_change_only_while_the_policy_fits(cli):
    cli("train", "env=pong", "env.protocol=nature", "steps=1", "num_envs=1", *NO_EXTRAS)
    words = "eval", "eval.episodes=1", "eval.max_steps=2"
    assert cli(*words, "env.protocol=sticky", "--json").json["evaluations"][0]["protocol"] == "sticky"
    assert "is for 'obs' of 84×84×4" in cli(*words, "env.protocol=fast", status=2).err
    assert "runner.lr" in cli(*words, "runner.lr=1", status=2).err
