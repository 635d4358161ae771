"""Tiny teams whose right answers are known: `env.id=tests.team_envs env.kwargs.game=NAME`."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Team(ParallelEnv):
    """Each agent plays from the first step of its shift until the second."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    shifts = {"a": (0, 1), "b": (0, 1)}  # noqa: RUF012
    timed_out = ()

    def __init__(self, render_mode=None):
        self.possible_agents = list(self.shifts)

    def observation_space(self, agent):
        return spaces.Box(0, 1, (1,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return np.zeros(1, np.float32)

    def info(self, agent):
        return {}

    def deal(self):
        self.agents = [name for name, (first, last) in self.shifts.items() if first <= self.time < last]

    def reset(self, seed=None, options=None):
        self.rng, self.time = np.random.default_rng(seed), 0
        self.deal()
        return {name: self.observe(name) for name in self.agents}, {
            name: self.info(name) for name in self.agents
        }

    def step(self, actions):
        assert list(actions) == self.agents
        for name, action in actions.items():
            assert self.action_space(name).contains(action), (name, action)
        rewards = {name: self.pay(name, action) for name, action in actions.items()}
        self.time += 1
        self.deal()
        names = list(dict.fromkeys([*actions, *self.agents]))
        return (
            {name: self.observe(name) for name in names},
            rewards,
            {name: name not in self.agents and name not in self.timed_out for name in names},
            {name: name not in self.agents and name in self.timed_out for name in names},
            {name: self.info(name) for name in names},
        )

    def render(self):
        return np.full((20, 30, 3), 20 * self.time, np.uint8)


class Strict(Team):
    """Agents of different sizes come and go. Each earns 1 for the action it is shown, and an illegal one
    raises. Perfect play has returns of 8, 3 and 4, and the fourth agent never comes.
    """

    shifts = {"stays": (0, 8), "leaves": (0, 3), "joins": (2, 6), "never": (9, 9)}  # noqa: RUF012
    sizes = {"stays": 3, "leaves": 5, "joins": 4, "never": 2}  # noqa: RUF012

    def __init__(self, mask_in="observation", render_mode=None):
        super().__init__()
        self.mask_in = mask_in

    def observation_space(self, agent):
        shown = spaces.Discrete(self.sizes[agent])
        if self.mask_in != "observation":
            return shown
        return spaces.Dict({"observation": shown, "action_mask": spaces.MultiBinary(self.sizes[agent])})

    def action_space(self, agent):
        return spaces.Discrete(self.sizes[agent])

    def deal(self):
        super().deal()
        if not self.time:
            self.misses = 0
        self.wanted, self.masks = {}, {}
        for name, size in self.sizes.items():
            self.wanted[name], banned = self.rng.permutation(size)[:2]
            self.masks[name] = np.int8(np.arange(size) != banned) * (name in self.agents)

    def observe(self, agent):
        if self.mask_in == "info":
            return self.wanted[agent]
        return {"observation": self.wanted[agent], "action_mask": self.masks[agent]}

    def info(self, agent):
        mask = {"action_mask": self.masks[agent]} if self.mask_in == "info" else {}
        return mask | {"left_at": self.time} | ({"won": not self.misses} if self.time == 8 else {})

    def pay(self, agent, action):
        if not self.masks[agent][action]:
            raise RuntimeError(f"{agent} made the illegal move {action}")
        self.misses += action != self.wanted[agent]
        return float(action == self.wanted[agent])


class Secret(Team):
    """Both earn a coin's 0 or 1, which only `state()` shows, or only agent b."""

    def __init__(self, known_to="state", render_mode=None):
        super().__init__()
        self.known_to = known_to

    def deal(self):
        super().deal()
        self.coin = self.rng.integers(2)

    def observe(self, agent):
        return np.float32([self.coin * (agent == self.known_to)])

    def state(self):
        return np.float32([self.coin]) if self.known_to == "state" else super().state()

    def pay(self, agent, action):
        return self.coin


class Shifts(Team):
    """1 for each step. One agent's end is a time-out and the other's a death, while a third plays on."""

    shifts = {"timed_out": (0, 4), "dies": (0, 4), "last": (1, 6)}  # noqa: RUF012
    timed_out = ("timed_out", "last")

    def pay(self, agent, action):
        return 1


class Gift(Team):
    """Action 1 costs an agent 1 and gives the other 3."""

    def step(self, actions):
        self.actions = actions
        return super().step(actions)

    def pay(self, agent, action):
        return 3 * (sum(self.actions.values()) - action) - action


class Sacrifice(Team):
    """After a has left, b earns 10 if a gave up its own 1."""

    shifts = {"a": (0, 1), "b": (0, 2)}  # noqa: RUF012

    def observe(self, agent):
        return np.float32([self.time and self.gave])

    def pay(self, agent, action):
        if agent == "a":
            self.gave = action
            return 1 - action
        return 10 * (self.time and self.gave)


class Pilots(Team):
    def action_space(self, agent):
        return spaces.Dict(gear=spaces.Discrete(3), aim=spaces.Box(0, 1, (2,)))

    def pay(self, agent, action):
        return action["gear"] + action["aim"].sum()


class Uneven(Team):
    """Each earns 1 for raising all of its own amounts or choices."""

    def __init__(self, actions, images=False, render_mode=None):
        super().__init__()
        self.images = images
        self.spaces = {
            "box": {"a": spaces.Box(0, 1, (1,)), "b": spaces.Box(-3, 1, (3,))},
            "choices": {"a": spaces.Discrete(2), "b": spaces.MultiDiscrete([2, 2])},
            "mixed": {"a": spaces.Discrete(2), "b": spaces.Box(0, 1, (1,))},
        }[actions]

    def observation_space(self, agent):
        side = {"a": 20, "b": 24}[agent]
        return spaces.Box(0, 255, (side, side, 3), np.uint8) if self.images else spaces.Box(0, 1, (side,))

    def observe(self, agent):
        return self.observation_space(agent).high

    def action_space(self, agent):
        return self.spaces[agent]

    def pay(self, agent, action):
        return float(np.mean(np.asarray(action) > 0.5))


def parallel_env(game, **options):
    return globals()[game](**options)
