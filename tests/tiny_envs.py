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
                case "die":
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


for env in (Scripted, Constant, BlasThreads, Walk, Masked, Lamp):
    gymnasium.register(f"{env.__name__}-v0", env)
