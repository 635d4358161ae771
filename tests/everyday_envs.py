"""Envs with the habits of home-made ones. Each is a quiz whose best score is known."""

import fcntl
import os
import random
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers


class Quiz(gymnasium.Env):
    """Ten questions. Each shows a bit, and pays 1 for repeating it."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def coin(self):
        return int(self.np_random.integers(2))

    def question(self):
        return np.float32([self.bit])

    def prize(self, action):
        return float(action == self.bit)

    def report(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.asked = self.right = 0
        self.bit = self.coin()
        return self.question(), {}

    def step(self, action):
        reward = self.prize(action)
        self.asked += 1
        self.right += int(np.all(action == self.bit))
        self.bit = self.coin()
        return self.question(), reward, self.asked == 10, False, {"right": self.right, **self.report()}

    def render(self):
        return np.full((16, 16, 3), 255 * self.bit, np.uint8)


class Careless(Quiz):
    """Tosses its coin with a generator that reset() does not seed."""

    def __init__(self, source):
        self.source, self.dice, self.rng = source, spaces.Discrete(2), np.random.default_rng()
        self.stake = np.random.rand() + random.random() if source == "numpy" else 1  # noqa: NPY002
        if source == "torch":
            import torch  # noqa: F401

    def coin(self):
        if self.source == "torch":
            import torch

            return int(torch.randint(2, ()))
        return {
            "numpy": lambda: int(np.random.normal() > 0),  # noqa: NPY002
            "random": lambda: random.randrange(2),
            "space": lambda: int(self.dice.sample()),
            "attribute": lambda: int(self.rng.integers(2)),
            "clock": lambda: os.urandom(1)[0] % 2,
        }[self.source]()

    def prize(self, action):
        return self.stake * super().prize(action)


class Timed(Quiz):
    """Well behaved, though it reads the clock and has a generator of its own."""

    def reset(self, *, seed=None, options=None):
        self.began = time.time()
        if seed is not None:
            self.rng = random.Random(seed)
        return super().reset(seed=seed)

    def coin(self):
        return self.rng.randrange(2)


_BOARD = {}


class Blackboard(Quiz):
    """All copies in a process write their bit in one place."""

    bit = property(lambda self: _BOARD["bit"], lambda self, bit: _BOARD.update(bit=bit))


class Ledger(Quiz):
    """Its class keeps the answers, and they are paid for at the end."""

    answers = []  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        self.answers.clear()
        return super().reset(seed=seed)

    def prize(self, action):
        self.answers.append(super().prize(action))
        return sum(self.answers) * (self.asked == 9)


WINS = 0
_DICE = np.random.default_rng(42)


class HallOfFame(Quiz):
    """Its module counts the perfect episodes, which a short trial does not bring."""

    def prize(self, action):
        global WINS
        WINS += self.right == 9
        return (1 + WINS // 5) * super().prize(action)


class SharedDice(Quiz):
    def coin(self):
        return int(_DICE.integers(2))


class Loot(Quiz):
    """Draws from an unseeded generator, but only after a run of right answers."""

    def __init__(self):
        self.rng = np.random.default_rng()

    def prize(self, action):
        return super().prize(action) + (self.rng.random() if self.right == 8 else 0)


class Cached(Quiz):
    """Well behaved, though its class counts its copies and keeps what they have loaded."""

    copies, loaded = 0, {}

    def __init__(self):
        Cached.copies += 1

    def reset(self, *, seed=None, options=None):
        self.loaded.setdefault(seed, 1)
        return super().reset(seed=seed)


class Letterbox(Quiz):
    """All copies on the machine write their bit in one file."""

    bit = property(
        lambda self: int(Path("bit").read_text() or 0), lambda self, bit: Path("bit").write_text(str(bit))
    )


class Emulator(Quiz):
    running = False

    def __init__(self):
        if Emulator.running:
            raise RuntimeError("one emulator to a process")
        Emulator.running = True

    def close(self):
        Emulator.running = False


class Licensed(Quiz):
    def __init__(self):
        self.seat = Path("seat").open("w")  # noqa: SIM115
        fcntl.flock(self.seat, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def close(self):
        self.seat.close()


class Calendar(Quiz):
    """Each reset turns to the next of 16 days. A right answer pays the day's number, from 1."""

    day = 0

    def reset(self, *, seed=None, options=None):
        self.day = self.day % 16 + 1
        return super().reset(seed=seed)

    def prize(self, action):
        return self.day * super().prize(action)


class WallCalendar(Calendar):
    """Its copies share the day."""

    day = property(lambda self: _BOARD.get("day", 0), lambda self, day: _BOARD.update(day=day))


class Playlist(Quiz):
    """A seed goes back to track 0, and a reset without one moves on."""

    def reset(self, *, seed=None, options=None):
        self.track = 0 if seed is not None else (self.track + 1) % 8
        return super().reset(seed=seed)

    def report(self):
        return {"track": self.track}


class Curriculum(Quiz):
    """Pays double once it has seen three nearly perfect episodes, which a short trial does not bring."""

    passed = 0

    def prize(self, action):
        if self.asked == 9 and self.right == 9:
            self.passed += 1
        return (1 + (self.passed >= 3)) * super().prize(action)


class Fickle(Quiz):
    """Its rewards follow a file, and its observations do not."""

    def prize(self, action):
        return super().prize(action) + Path("tip").exists()


class Thermostat(Quiz):
    """The bit holds for a whole episode, and shows as 18 or 22 degrees. A right answer pays 20."""

    def coin(self):
        return self.bit if self.asked else super().coin()

    def question(self):
        return np.float32([18 + 4 * self.bit])

    def prize(self, action):
        return 20 * super().prize(action)


def normalized():
    """As CleanRL's scripts for continuous control wrap an env."""
    env = wrappers.NormalizeObservation(wrappers.RecordEpisodeStatistics(Thermostat()))
    env = wrappers.TransformObservation(env, lambda seen: np.clip(seen, -10, 10), env.observation_space)
    return wrappers.TransformReward(wrappers.NormalizeReward(env), lambda paid: np.clip(paid, -10, 10))


class HomeMade(gymnasium.ObservationWrapper):
    """Keeps the moments of the observations itself."""

    def __init__(self, env):
        super().__init__(env)
        self.mean, self.var, self.count = 0.0, 1.0, 1e-4

    def observation(self, seen):
        self.count += 1
        gap = seen - self.mean
        self.mean = self.mean + gap / self.count
        self.var = self.var + (gap * (seen - self.mean) - self.var) / self.count
        return np.float32((seen - self.mean) / np.sqrt(self.var + 1e-8))


class HomeMadeRewards(gymnasium.RewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.ret_rms = wrappers.utils.RunningMeanStd(shape=())

    def reward(self, reward):
        self.ret_rms.update(np.array([reward]))
        return reward / np.sqrt(self.ret_rms.var + 1e-8)


def home_made():
    return HomeMadeRewards(HomeMade(Thermostat()))


class Wanderer(Quiz):
    """Moves into the folder `sim`, and reads its prize from there."""

    def __init__(self):
        os.chdir("sim")

    def prize(self, action):
        return float(Path("prize").read_text())


class Scenarios(Quiz):
    """The seed is a scenario's number."""

    def reset(self, *, seed=None, options=None):
        assert seed is None or seed < 10, f"no scenario {seed}"
        self.scenario, self.level = seed, (options or {}).get("level", 0)
        return super().reset(seed=seed)

    def report(self):
        return {"scenario": self.scenario, "level": self.level}


class Split(Quiz):
    """On the test split, it is the opposite answer that pays."""

    def __init__(self, split="train"):
        self.split = split

    def reset(self, *, seed=None, options=None):
        self.split = (options or {}).get("split", self.split)
        return super().reset(seed=seed)

    def prize(self, action):
        return super().prize(action ^ (self.split == "test"))


class Units(Quiz):
    """The bit shows as `zero` or `one`, and a right answer pays `paid`. The very first pays `glitch`."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def __init__(self, zero=0.0, one=1.0, paid=1.0, glitch=None):
        self.readings, self.paid, self.glitch = (zero, one), paid, glitch

    def question(self):
        return np.float64([self.readings[self.bit]])

    def prize(self, action):
        glitch, self.glitch = self.glitch, None
        return glitch or self.paid * super().prize(action)


class RangeFinder(Quiz):
    """Two rays read 2 or 3 for the bit. One of them meets nothing, and reads `far`."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float32)

    def __init__(self, far):
        self.far = far

    def question(self):
        return np.roll(np.float32([2 + self.bit, self.far]), self.coin())


class SlowSensor(Units):
    """Reads nothing for the first 40 steps of its episode."""

    def question(self):
        return super().question() * (self.asked >= 40)

    def step(self, action):
        seen, reward, *_ = super().step(action)
        return seen, reward, self.asked == 50, False, {}


class Picture(Quiz):
    """The bit adds `step` to the cells `at`."""

    def __init__(self, shape, at=(), low=0, high=1, dtype="float32", base=0, step=1):
        self.observation_space = spaces.Box(low, high, tuple(shape), np.dtype(dtype).type)
        self.at, self.base, self.size = tuple(at), base, step

    def question(self):
        picture = np.full(self.observation_space.shape, self.base, self.observation_space.dtype)
        picture[self.at] += self.size * self.bit
        return picture


class Keyboard(Quiz):
    action_space = spaces.Discrete(10_000)


class Target(gymnasium.Env):
    """A goal env without compute_terminated. With `ends`, reaching the goal ends the episode."""

    action_space = spaces.Box(-1, 1, (2,))
    observation_space = spaces.Dict(achieved_goal=action_space, desired_goal=action_space)

    def __init__(self, ends=True):
        self.ends = ends

    def compute_reward(self, achieved, desired, info):
        return np.float32(np.linalg.norm(achieved - desired, axis=-1) < 0.2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, (self.place, self.goal) = 0, np.float32(self.np_random.uniform(-1, 1, (2, 2)))
        return {"achieved_goal": self.place, "desired_goal": self.goal}, {}

    def step(self, action):
        self.time, self.place = self.time + 1, np.float32(np.clip(self.place + 0.3 * action, -1, 1))
        reward = float(self.compute_reward(self.place, self.goal, {}))
        seen = {"achieved_goal": self.place, "desired_goal": self.goal}
        return seen, reward, self.ends and bool(reward), self.time == 15, {}


class Negated(gymnasium.RewardWrapper):
    def reward(self, reward):
        return -reward


class Shrunk(gymnasium.ObservationWrapper):
    def __init__(self, env, power=1):
        super().__init__(env)
        self.power = power

    def observation(self, seen):
        return {key: 3 + each**self.power / 20 for key, each in seen.items()}


class NegatedInStep(gymnasium.Wrapper):
    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        return seen, -reward, *rest
