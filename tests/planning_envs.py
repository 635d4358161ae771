"""Tiny envs for planners. Their ids are `tests.planning_envs:NAME-v0`."""

import threading

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle

# A list is a choice among its entries, and a number is a last reward.
TREES = {
    "plain": [[0, 1, 2], [3, [4, 9]], 1],
    # Played at random, the second branch is worth less than the first.
    "trap": [0.5, [[-1, -1, -1], [-1, -1, 1], [-1, -1, -1]]],
    "even": [1, 1, 1],
}


class Branches(gymnasium.Env):
    """Walks down one of the trees. It raises on a branch that does not exist."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = spaces.Box(0, np.inf, (1,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, tree="plain", render_mode=None):
        self.tree, self.render_mode = tree, render_mode

    def action_masks(self):
        return np.arange(3) < (len(self.node) if isinstance(self.node, list) else 0)

    def reset(self, *, seed=None, options=None):
        self.node, self.code = TREES[self.tree], 1
        return np.float32([self.code]), {}

    def step(self, action):
        self.node, self.code = self.node[action], 3 * self.code + action
        over = not isinstance(self.node, list)
        return np.float32([self.code]), self.node if over else 0, over, False, {}

    def render(self):
        return np.full((20, 20, 3), 10 * self.code % 256, np.uint8)


class Coins(gymnasium.Env):
    """Calling a toss pays 1 or −1, and the third action passes for 0.4. Only foresight beats passing."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float32)
    action_space = spaces.Discrete(3)

    def __init__(self, tosses=12, source="own"):
        self.tosses, self.source = tosses, source

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.spare = {"generator": np.random.RandomState(seed)}
        return np.zeros(2, np.float32), {}

    def toss(self):
        if self.source == "unseeded":
            return np.random.default_rng().random()
        return (self.spare["generator"] if self.source == "spare" else self.np_random).random()

    def step(self, action):
        self.time += 1
        side = self.toss() < 0.5
        reward = 0.4 if action == 2 else 1 if action == side else -1
        return np.float32([self.time, side]), reward, self.time == self.tosses, False, {}


class Forgetful(Coins, EzPickle):
    """Pickling it, or a deep copy, gives a new env."""

    def __init__(self):
        Coins.__init__(self)
        EzPickle.__init__(self)


class Locked(Coins):
    """Holds something that cannot be pickled."""

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Counter(EzPickle):
    def __init__(self):
        super().__init__()
        self.count = 0


class SilentlyLosing(Coins):
    """From step `after` on, it shows a count that pickling silently sets back to 0."""

    def __init__(self, after=0):
        super().__init__(tosses=after + 12)
        self.after = after

    def reset(self, *, seed=None, options=None):
        self.counter = Counter()
        return super().reset(seed=seed)

    def step(self, action):
        observation, *rest = super().step(action)
        self.counter.count += self.time > self.after
        return observation + self.counter.count, *rest


for env in (Branches, Coins, Forgetful, Locked, SilentlyLosing):
    gymnasium.register(f"{env.__name__}-v0", env)
