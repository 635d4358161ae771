"""Tiny envs that a world model can learn exactly. Their ids are `tests.world_envs:NAME-v0`."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Corridor(gymnasium.Env):
    """Left or right, from a place in the middle. The right end pays 1, and both ends terminate."""

    observation_space = spaces.Box(-4, 4, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(-1, 2))
        return np.float32([self.place]), {}

    def step(self, action):
        self.place += 2 * int(action) - 1
        return np.float32([self.place]), float(self.place == 4), abs(self.place) == 4, False, {}


class Ball(gymnasium.Env):
    """One bright pixel on a ring of 16 columns. The action moves it by 1 or 2, and column 0 pays 1."""

    observation_space = spaces.Box(0, 255, (16, 16), np.uint8)
    action_space = spaces.Discrete(2)

    def __init__(self, background=60):
        self.background = background

    def observe(self):
        image = np.full((16, 16), self.background, np.uint8)
        image[5, self.column] = 220
        return image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.column = int(self.np_random.integers(16))
        return self.observe(), {}

    def step(self, action):
        self.column = (self.column + 1 + int(action)) % 16
        return self.observe(), float(self.column == 0), False, False, {}


class Bounce(gymnasium.Env):
    """A red pixel between two walls, before a patterned background. Action 1 turns it, and a wall pays 1.

    A green pixel trails it, and so shows its direction.
    """

    observation_space = spaces.Box(0, 255, (20, 28, 3), np.uint8)
    action_space = spaces.Discrete(2)

    def observe(self):
        image = np.zeros((20, 28, 3), np.uint8)
        image[::2, :, 2] = 90
        image[self.row, self.column, 0] = image[self.row, self.column - self.direction, 1] = 200
        return image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.column = self.np_random.integers((0, 9), (20, 19))
        self.direction = 1
        return self.observe(), {}

    def step(self, action):
        at_a_wall = self.column in (8, 19)
        if at_a_wall:
            self.direction = 1 if self.column == 8 else -1
        elif action:
            self.direction *= -1
        self.column += self.direction
        return self.observe(), float(at_a_wall), False, False, {}


class Lottery(gymnasium.Env):
    """One step in ten pays 1 and flashes, whatever came before."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([0]), {}

    def step(self, action):
        won = self.np_random.random() < 0.1
        return np.float32([won]), float(won), False, False, {}


gymnasium.register("Lottery-v0", Lottery, max_episode_steps=40)
gymnasium.register("BallInTheDark-v0", Ball, max_episode_steps=20, kwargs={"background": 0})
gymnasium.register("Corridor-v0", Corridor, max_episode_steps=40)
gymnasium.register("Ball-v0", Ball, max_episode_steps=20)
gymnasium.register("Bounce-v0", Bounce, max_episode_steps=24)
