"""Tiny envs whose right answers are known. Their ids are `tests.tiny_envs:NAME-v0`."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces
from threadpoolctl import threadpool_info


class Scripted(gymnasium.Env):
    """Pays `rewards` in turn whatever is done, then ends. It observes how far it is."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Box(0, np.inf, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, rewards=(1, 1, 1, 1, 1), ending="terminated", render_mode=None):
        self.rewards, self.ending, self.render_mode = rewards, ending, render_mode
        self.buffer = np.zeros(1, np.float32)  # reused on purpose

    def observe(self):
        self.buffer[0] = self.time
        return self.buffer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.time += 1
        over = self.time == len(self.rewards)
        flags = over and self.ending == "terminated", over and self.ending == "truncated"
        return self.observe(), self.rewards[self.time - 1], *flags, {"time": self.time}

    def render(self):
        return np.full((21, 31, 3), 40 * self.time % 256, np.uint8)


class Constant(Scripted):
    """Always looks the same, so its end cannot be seen coming."""

    def observe(self):
        return np.zeros(1, np.float32)


class BlasThreads(Scripted):
    """Ends at once, and pays the number of threads that NumPy multiplies with."""

    def step(self, action):
        threads = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return self.observe(), threads, True, False, {}


class Walk(gymnasium.Env):
    """A noisy walk of random length. Its fault options strike at step `at` of an episode."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, fault=None, at=3, once=None, after=0, seeded=True, chatty=False):
        self.fault, self.at, self.once, self.after = fault, at, once, after
        self.seeded, self.chatty, self.steps_ever = seeded, chatty, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.seeded else None)
        self.time, self.length = 0, self.np_random.integers(5, 30)
        self.place = self.np_random.normal()
        return np.array([self.place, 0], np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        if self.chatty:
            print("a line from the env")
            os.write(1, b"a line from its C library\n")
        self.time += 1
        self.steps_ever += 1
        self.place += action + self.np_random.normal()
        observation, reward = np.array([self.place, self.time], np.float32), -abs(self.place)
        if self.fault and self.time == self.at and self.steps_ever > self.after and self.first_strike():
            match self.fault:
                case "die" | "kill_the_run":
                    os.kill(os.getpid(), signal.SIGKILL)
                case "hang":
                    time.sleep(600)
                case "raise":
                    raise KeyError("the walk tripped")
                case "observation":
                    observation[0] = np.nan
                case "reward":
                    reward = np.inf
                case "loss":
                    reward = 1e38
        over = self.time == self.length
        return observation, reward, over and self.place > 0, over and self.place <= 0, {"place": self.place}

    def first_strike(self):
        if self.fault == "kill_the_run" and "RLRUN_WORKER" in os.environ:  # in its trial
            return False
        try:
            return not self.once or Path(self.once).touch(exist_ok=False) is None
        except FileExistsError:
            return False


class Masked(gymnasium.Env):
    """Raises on an illegal action. The best legal action pays 1, and the observation shows which."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Dict(
        {"best": spaces.Discrete(4), "more": spaces.Tuple([spaces.MultiBinary(2)])}
    )
    action_space = spaces.Discrete(4)

    def __init__(self, by_method=False, render_mode=None):
        self.render_mode = render_mode
        if by_method:
            self.action_masks = lambda: self.legal

    def deal(self):
        self.best, illegal = self.np_random.permutation(4)[:2]
        self.legal = np.arange(4) != illegal
        info = {} if hasattr(self, "action_masks") else {"action_mask": self.legal}
        return {"best": self.best, "more": (np.zeros(2, np.int8),)}, info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.deal()

    def step(self, action):
        assert self.legal[action], "illegal action"
        reward, self.time = float(action == self.best), self.time + 1
        observation, info = self.deal()
        return observation, reward, self.time == 10, False, info

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


class Lamp(gymnasium.Env):
    """A colour image whose left or right half is lit. Naming the half pays 1. It cannot render."""

    observation_space = spaces.Box(0, 255, (20, 24, 3), np.uint8)
    action_space = spaces.Discrete(2)

    def deal(self):
        self.side = self.np_random.integers(2)
        image = np.zeros((20, 24, 3), np.uint8)
        image[:, 12 * self.side : 12 * self.side + 12, 0] = 200
        return image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.deal(), {}

    def step(self, action):
        reward, self.time = float(action == self.side), self.time + 1
        return self.deal(), reward, self.time == 10, False, {}


ACTION_SPACES = {
    "box": spaces.Box(np.float32([0, -30]), np.float32([4, -10])),
    "multi_discrete": spaces.MultiDiscrete([3, 2], start=[-1, 5]),
    "multi_binary": spaces.MultiBinary(2),
    "discrete": spaces.Discrete(3, start=-1),
    "text": spaces.Text(2),
}
WANTED_ACTIONS = {
    "box": ([1, -15], [3, -25]),
    "multi_discrete": ([-1, 6], [1, 5]),
    "multi_binary": ([0, 1], [1, 0]),
    "discrete": (-1, 1),
}


class Mimic(gymnasium.Env):
    """Shows which of two actions it wants, and pays 1 less the distance from it. Raises outside its space."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Discrete(2)

    def __init__(self, actions, masked=False, render_mode=None):
        self.action_space, self.kind = ACTION_SPACES[actions], actions
        self.masked, self.render_mode = masked, render_mode

    def deal(self):
        self.shown = int(self.np_random.integers(2))
        # The middle of the first choice is never wanted.
        mask = np.int8([1, 0, 1]), np.int8([1, 1])
        return self.shown, {"action_mask": mask} if self.masked else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.deal()

    def step(self, action):
        assert self.action_space.contains(action), action
        assert not (self.masked and action[0] == 0), "illegal action"
        miss = np.abs(np.array(WANTED_ACTIONS[self.kind][self.shown]) - action)
        reward = 1 - float(np.mean(miss / [2, 10] if self.kind == "box" else miss > 0))
        self.time += 1
        observation, info = self.deal()
        return observation, reward, self.time == 10, False, info

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


class Reel(gymnasium.Env):
    """Shows a new picture of noise at each step, in episodes of random length that end in either way."""

    action_space = spaces.Discrete(3)

    def __init__(self, shape=(16, 16), longest=12):
        self.observation_space, self.longest = spaces.Box(0, 255, tuple(shape), np.uint8), longest

    def deal(self):
        mask = np.arange(3) != self.np_random.integers(3)
        return self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8), {
            "action_mask": mask
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.integers(self.longest) + 1
        return self.deal()

    def step(self, action):
        self.left -= 1
        (picture, info), luck = self.deal(), self.np_random.random()
        info["life_lost"] = luck < 0.1
        return picture, luck, not self.left and luck < 0.5, not self.left and luck >= 0.5, info


def stacked_reel(frames=4, padding="reset", **options):
    return gymnasium.wrappers.FrameStackObservation(Reel(**options), frames, padding_type=padding)


class Room(gymnasium.Env):
    """A light that action 1 switches and action 0 leaves alone, beside noise that no action affects."""

    observation_space = spaces.Dict({"light": spaces.MultiBinary(1), "noise": spaces.Box(-9, 9, (3,))})
    action_space = spaces.Discrete(2)

    def observe(self):
        return {"light": np.int8([self.on]), "noise": self.np_random.uniform(-1, 1, 3).astype(np.float32)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.on, self.time, self.switches = 0, 0, 0
        return self.observe(), {}

    def step(self, action):
        self.on, self.time, self.switches = self.on ^ action, self.time + 1, self.switches + action
        return self.observe(), 0, False, self.time == 20, {"switches": self.switches}


class Chain(gymnasium.Env):
    """A row of cells. Action 1 moves on, 0 back, and the others stay. Only the last cell pays."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    action_space = spaces.Discrete(4)

    def __init__(self, cells=16, limit=24, render_mode=None):
        self.observation_space, self.limit, self.render_mode = spaces.Discrete(cells), limit, render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.time = 0
        return 0, {}

    def step(self, action):
        self.cell, self.time = max(self.cell + (-1, 1, 0, 0)[action], 0), self.time + 1
        arrived = self.cell == self.observation_space.n - 1
        info = {"cell": self.cell, "at": {"xyz": np.array([self.cell, self.time, 7])}, "name": "chain"}
        return self.cell, float(arrived), arrived, self.time == self.limit, info

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


class Bits(gymnasium.Env):
    """Each action flips a bit, and every step costs 1 until all match the goal's. That ends the episode."""

    def __init__(self, count=8):
        keys = "achieved_goal", "desired_goal"
        self.observation_space = spaces.Dict(dict.fromkeys(keys, spaces.MultiBinary(count)))
        self.action_space, self.count = spaces.Discrete(count), count

    def observe(self):
        return {"achieved_goal": self.bits, "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.bits, self.goal), self.time = self.np_random.integers(2, size=(2, self.count), dtype=np.int8), 0
        return self.observe(), {}

    def step(self, action):
        self.bits[action] ^= 1
        self.time, goals = self.time + 1, (self.bits, self.goal, {})
        done = self.compute_terminated(*goals)
        return (
            self.observe(),
            self.compute_reward(*goals),
            done,
            self.time == self.count,
            {"is_success": done},
        )

    def compute_reward(self, achieved, desired, info):
        return -1.0 * (achieved != desired).any(-1)

    def compute_terminated(self, achieved, desired, info):
        return np.array_equal(achieved, desired)


class Reach(gymnasium.Env):
    """A point that is pushed about for ten steps. Each costs 1, unless it ends very near the goal."""

    observation_space = spaces.Dict(
        dict.fromkeys(("achieved_goal", "desired_goal"), spaces.Box(-9, 9, (3,), float))
    )
    action_space = spaces.Box(-0.3, 0.3, (3,))

    def __init__(self, batched=True):
        self.axis = -1 if batched else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.place, self.goal), self.time = self.np_random.uniform(-1, 1, (2, 3)), 0
        return {"achieved_goal": self.place, "desired_goal": self.goal}, {}

    def step(self, action):
        self.place, self.time = self.place + action, self.time + 1
        reward = self.compute_reward(self.place, self.goal, {})
        observation = {"achieved_goal": self.place, "desired_goal": self.goal}
        return observation, reward, False, self.time == 10, {"is_success": reward == 0}

    def compute_reward(self, achieved, desired, info):
        return -1.0 * (np.linalg.norm(achieved - desired, axis=self.axis) > 0.2)


def continuous(env):
    """Its two actions are the halves of a Box."""
    return gymnasium.wrappers.TransformAction(env, lambda action: int(action[0] > 0), spaces.Box(-1, 1, (1,)))


def scaled(env, factor):
    return gymnasium.wrappers.TransformReward(env, lambda reward: factor * reward)


gymnasium.register("StackedReel-v0", stacked_reel)
for env in (Scripted, Constant, BlasThreads, Walk, Masked, Lamp, Mimic, Reel, Room, Chain, Bits, Reach):
    gymnasium.register(f"{env.__name__}-v0", env)
