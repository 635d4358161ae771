"""Evaluation scores after training. These rows time nothing, so they may share the cores."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.progress import run_seeds
from benchmarks.scores import ON_ONE_CORE, SEEDS, score, timed_score
from rlrun.system.machine import usable_cores

# Of these, only health_gathering had a part in tuning the defaults, with seeds from 100 up.
DOOM_SEEDS = {"health_gathering": range(8), "defend_the_center": SEEDS}
ATARI_SEEDS = dict.fromkeys(("breakout", "boxing", "qbert", "seaquest"), SEEDS)


def learn_pong() -> dict[str, Any]:
    """The return on Pong."""
    return {"runs": [score("env=pong")]}


def learn_cartpole() -> dict[str, Any]:
    """The return on CartPole."""
    return {"runs": [score("env=cartpole", f"seed={seed}") for seed in SEEDS]}


def _every_seed(row: str, seeds: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """One run to a core. Each is the very run that the defaults give on two cores."""

    def of(game: str, seed: int) -> dict[str, Any]:
        words = f"env={game}", f"seed={seed}", "steps=200k", "overlap=true", "threads=1", "workers=0"
        result = score(*words)
        return result | {"above_random": (result["ci95"] or [result["score"]])[0] > result["random"]}

    return run_seeds(row, seeds, of)


def learn_doom_seeds() -> dict[str, Any]:
    """Whether each seed ends clearly above a random agent, in 200,000 steps on the defaults."""
    return _every_seed("learn_doom_seeds", DOOM_SEEDS)


def learn_atari_seeds() -> dict[str, Any]:
    """The same on four Atari games."""
    return _every_seed("learn_atari_seeds", ATARI_SEEDS)


def learn_atari_dqn_a2c() -> dict[str, Any]:
    """DQN and A2C on Pong and Breakout, on the defaults."""

    def of(name: str, seed: int) -> dict[str, Any]:
        runner, game = name.split()
        return timed_score(f"env={game}", f"runner={runner}", f"seed={seed}")

    names = [f"{runner} {game}" for runner in ("dqn", "a2c") for game in ("pong", "breakout")]
    return {"runs": run_seeds("learn_atari_dqn_a2c", dict.fromkeys(names, SEEDS), of)}


def _presets(*names: str, seeds: tuple[int, ...] = SEEDS) -> dict[str, Any]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        runs = {
            name: [pool.submit(score, f"experiment={name}", f"seed={seed}", *ON_ONE_CORE) for seed in seeds]
            for name in names
        }
    return {name: [run.result() for run in each] for name, each in runs.items()}


def learn_cartpole_a2c() -> dict[str, Any]:
    """CartPole with A2C."""
    return _presets("cartpole_a2c")


def learn_classic_control() -> dict[str, Any]:
    """CartPole with DQN, and Pendulum with PPO."""
    return _presets("cartpole_dqn", "pendulum")


def learn_recall() -> dict[str, Any]:
    """A task that needs memory, with the LSTM and without."""
    return _presets("recall_lstm", "recall")


def learn_mountain_car() -> dict[str, Any]:
    """MountainCar, with RND and without. Finding the flag is luck, so it takes ten seeds."""
    return _presets("mountain_car_rnd", "mountain_car", seeds=tuple(range(10)))


def learn_doom() -> dict[str, Any]:
    """take_cover with DQN and with A2C, and defend_the_line without god mode."""
    return _presets("take_cover_a2c", "defend_the_line", "take_cover_dqn")


def learn_smirl_alone() -> dict[str, Any]:
    """take_cover on SMiRL's bonus alone."""
    return _presets("take_cover_smirl_alone")


def learn_smirl_alone_long() -> dict[str, Any]:
    """The same, for twice the steps."""
    return _presets("take_cover_smirl_alone_long")


def learn_curiosity_alone() -> dict[str, Any]:
    """take_cover on ICM's bonus alone, and on RND's."""
    return _presets("take_cover_icm_alone", "take_cover_rnd_alone")


def learn_simple_spread() -> dict[str, Any]:
    """MAPPO's preset for simple_spread."""
    return _presets("simple_spread")


def learn_mappo() -> dict[str, Any]:
    """MAPPO on simple_spread, on the defaults."""

    def of(env: str, seed: int) -> dict[str, Any]:
        return timed_score(f"env={env}", "runner=mappo", f"seed={seed}", "eval.episodes=200")

    return {"runs": run_seeds("learn_mappo", {"simple_spread": SEEDS}, of)}


def learn_other_teams() -> dict[str, Any]:
    """One seed each of independent PPO on simple_spread, and of MAPPO on a team whose spaces differ."""
    return _presets("speaker_listener", "simple_spread_independent", seeds=(0,))


def learn_precision() -> dict[str, Any]:
    """Scores in bfloat16 beside those in float32, with PPO, SAC and DQN."""
    tasks = {
        "atari100k": (("experiment=atari100k", "env=breakout", "eval.episodes=30"), SEEDS[:1]),
        "humanoid": (("env=Humanoid-v5", "runner=sac", "steps=150k"), SEEDS[:2]),
        "take_cover": (("env=take_cover",), range(8)),
    }

    def of(name: str, seed: int) -> dict[str, Any]:
        task, precision = name.split()
        return timed_score(*tasks[task][0], f"precision={precision}", f"seed={seed}")

    seeds = {f"{task} {each}": own for task, (_, own) in tasks.items() for each in ("float32", "bfloat16")}
    return {"runs": run_seeds("learn_precision", seeds, of)}


ROWS = {name: row for name, row in globals().items() if name.startswith("learn_")}
