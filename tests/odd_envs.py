"""Envs with the quirks that users' own have. None is registered: `env=tests.odd_envs:NAME`."""

import atexit
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

from tests.tiny_envs import Lamp, Masked, Scripted


class Drawn(Scripted):
    """Renders in the way that `how` names."""

    def __init__(self, how, render_mode=None):
        super().__init__(render_mode=render_mode)
        self.how = how
        if how == "aborts_when_made" and render_mode:
            os.abort()

    def render(self):
        match self.how:
            case "fractions":
                return np.full((20, 30, 3), 0.6)
            case "levels":
                return np.full((20, 30, 3), 153.0, np.float32)
            case "grey":
                return np.full((20, 30), 153)
            case "channels_first":
                return np.full((3, 20, 30), 153, np.uint8)
            case "raises":
                raise OSError("no window system")
            case "aborts":
                os.abort()
        return None


class TakesNoArguments(Scripted):
    def __init__(self):
        super().__init__()

    def render(self):
        return np.full((20, 30, 3), 153, np.uint8) if self.render_mode == "rgb_array" else None


class FloatLamp(Lamp):
    def __init__(self, high=1.0):
        self.observation_space = spaces.Box(0, high, (3, 20, 24), np.float32)

    def deal(self):
        return super().deal().transpose(2, 0, 1).astype(np.float32) / 255


class ObservedMask(Masked):
    """Its mask is a part of the observation, and nowhere else. With `strict`, an illegal action raises."""

    observation_space = spaces.Dict(action_mask=spaces.MultiBinary(4), best=spaces.Discrete(4))

    def __init__(self, strict=True, render_mode=None):
        super().__init__(render_mode=render_mode)
        self.strict = strict

    def deal(self):
        super().deal()
        mask, self.legal = np.int8(self.legal), self.legal | (not self.strict)
        return {"action_mask": mask, "best": self.best}, {}


class OldRun(gymnasium.Env):
    """A float image and an observed mask, which formats 1 and 2 read in another way. It pays the action."""

    observation_space = spaces.Dict(action_mask=spaces.MultiBinary(3), eye=spaces.Box(0, 1, (16, 16)))
    action_space = spaces.Discrete(3)

    def observe(self):
        return {"action_mask": np.int8([1, 1, 0]), "eye": self.np_random.random((16, 16), np.float32)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        self.time += 1
        return self.observe(), action, self.time == 7, False, {}


class Pilot(gymnasium.Env):
    """Shows one of two orders. Each part of the action earns up to 1 for following it."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space = spaces.Discrete(2)

    def __init__(self, thrust=True, masked=False, render_mode=None):
        parts = {"gear": spaces.Discrete(3, start=1), "lamps": spaces.Tuple([spaces.MultiBinary(1)])}
        self.action_space = spaces.Dict(parts | ({"aim": spaces.Box(0, 10, (1,))} if thrust else {}))
        self.masked = masked

    def deal(self):
        self.order = int(self.np_random.integers(2))
        return self.order, {"action_mask": {"gear": np.int8([1, 0, 1])}} if self.masked else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.deal()

    def step(self, action):
        assert self.action_space.contains(action), action
        assert not (self.masked and action["gear"] == 2), "illegal action"
        reward = float(action["gear"] == 1 + 2 * self.order) + float(action["lamps"][0][0] == self.order)
        if "aim" in action:
            reward += 1 - abs(action["aim"][0] - (3 + 4 * self.order)) / 5
        observation, info = self.deal()
        return observation, reward, True, False, info

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


class Gives(Scripted):
    """Gives results of the form that `form` names."""

    def __init__(self, form, render_mode=None):
        super().__init__(render_mode=render_mode)
        self.form = form
        if form == "no_seed":
            self.reset = lambda: self.buffer

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        return {"bare_reset": result[0], "bare_pair": np.zeros(2), "no_info": (result[0], None)}.get(
            self.form, result
        )

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        match self.form:
            case "arrays":
                return observation, np.array([[2.5]]), np.array([terminated]), np.array([0]), info
            case "four":
                return observation, reward, terminated, info
            case "two_rewards":
                reward = np.ones(2)
            case "long":
                observation = np.zeros(3, np.float32)
            case "dict":
                observation = {"time": observation}
            case "counters":
                info = {"flat": np.array(0.25), "arm": {"hand": {"grip": 3}}, "path": [1, 2], "name": "x"}
                info |= {"odd": True} if self.time % 2 else {}
        return observation, reward, terminated, truncated, info


class Echo(Scripted):
    """Writes what its constructor was given to `given.txt`."""

    def __init__(self, slippery=True, country="se", render_mode=None, **kwargs):
        super().__init__(render_mode=render_mode)
        Path("given.txt").write_text(repr({"slippery": slippery, "country": country, **kwargs}))


class Unruly(Scripted):
    def __init__(self, how, render_mode=None):
        super().__init__(rewards=[1] * 100_000, render_mode=render_mode)
        self.how = how
        if how == "prints_at_exit":
            atexit.register(lambda: (print("bye"), os.write(1, b"bye from C\n")))
        if how == "exits_when_made":
            sys.exit(0)

    def step(self, action):
        if self.how == "exits":
            sys.exit(0)
        if self.how == "slow_once_told" and Path("slow").exists():
            time.sleep(0.05)
        if self.how == "has_children" and not Path("children").exists():
            children = [
                subprocess.Popen(["sleep", "600"], start_new_session=apart) for apart in (False, True)
            ]
            Path("children").write_text(" ".join(str(child.pid) for child in children))
            os.abort()
        return super().step(action)


class Bonus(gymnasium.RewardWrapper):
    def __init__(self, env, amount=1, factor=1):
        super().__init__(env)
        self.amount, self.factor = amount, factor

    def reward(self, reward):
        return self.factor * reward + self.amount


gymnasium.register("OldRun-v0", OldRun)
