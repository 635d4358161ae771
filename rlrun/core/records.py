"""What envs, agents and runners hand to one another.

Axes: T time, B envs, N agents (a single agent is a team of one), A an action's options and continuous
dimensions, H value heads, M memory cells. Images are [height, width, channels], in grey levels from 0 to
255; all else that is observed is a flat float32 vector. `rollout.py` has what a runner learns from.
"""

from __future__ import annotations

import hashlib
import itertools
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from rlrun.core.traits import Reading, Traits

Array = NDArray[Any]
Arrays = dict[str, Array]
Info = dict[str, float | None]
Metrics = dict[str, float]
LazyMetrics = Mapping[str, SupportsFloat]  # metrics that may still be tensors on the device
State = dict[str, Any]  # nested dicts and lists of numbers, strings, arrays and tensors
X = TypeVar("X", default=Array)  # the type of a record's arrays

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"  # the parts of a goal env's observation
SCRIPTED = "script/action"  # the part in which a scripted agent's action travels
POSITION = "position"  # the privileged part that says where the agent is


@dataclass(frozen=True)
class ArraySpec:
    """One part of an observation."""

    shape: tuple[int, ...]
    frames: int = 1  # how many frames an image's channels hold, oldest first
    binary: bool = False  # holds nothing but 0 and 1
    critic_only: bool = False  # of a team's global state. Such parts come last, and no actor reads them.
    floats: bool = False  # an image whose grey levels are float32, and not uint8
    one_hot: bool = False  # an image with a channel for each category
    cropped: bool = False  # as in revision 1, convolutions leave out the rows that their strides do not reach

    @property
    def is_image(self) -> bool:
        return len(self.shape) == 3

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.is_image and not self.floats else np.float32)

    @property
    def frame_channels(self) -> int:
        return self.shape[-1] // self.frames

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True)
class ActionSpec:
    """One choice among A options, several choices at once, A continuous dimensions, or a mix.

    A choice is the int64 index of an option, from 0. A continuous dimension is a float32 whose bounds are
    −1 and 1. A mixed action is all float32: its G choices, then its continuous dimensions.
    A distribution is the options' probabilities, then the dimensions' means, then their standard deviations.
    """

    names: tuple[str, ...]  # [A]: the options of each choice in a row, then the continuous dimensions
    choices: tuple[int, ...] = ()  # with several choices or in a mix, how many options each has
    continuous: bool = False
    bounded: bool = True  # otherwise a value beyond ±1 may reach the env as it is

    @cached_property
    def mixed(self) -> bool:
        return self.continuous and bool(self.choices)

    @cached_property
    def num_options(self) -> int:
        return sum(self.choices) if self.continuous else len(self.names)

    @property
    def num_continuous(self) -> int:
        return len(self.names) - self.num_options

    @cached_property
    def halves(self) -> tuple[ActionSpec, ActionSpec]:
        """The discrete and the continuous half of a mixed action."""
        options, continuous = self.names[: self.num_options], self.names[self.num_options :]
        return ActionSpec(options, self.choices), ActionSpec(
            continuous, continuous=True, bounded=self.bounded
        )

    @property
    def shape(self) -> tuple[int, ...]:
        size = len(self.choices) + self.num_continuous
        return (size,) if size else ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32 if self.continuous else np.int64)

    @cached_property
    def groups(self) -> list[slice]:
        """Where the options of each of the G choices stand among the A."""
        edges = itertools.accumulate(self.choices or [len(self.names)], initial=0)
        return [slice(start, stop) for start, stop in itertools.pairwise(edges)]

    def chosen_options(self, action: Array) -> Array:
        """[R, G] places among the A. G is 0 where all is continuous."""
        starts = np.array([group.start for group in self.groups if self.num_options], np.int64)
        return action.reshape(-1, *self.shape or (1,))[:, : len(starts)].astype(np.int64) + starts

    def clipped(self, action: Array) -> Array:
        """With its continuous values as the env gets them."""
        if not (self.continuous and self.bounded):
            return action
        count = len(self.choices)
        return np.concatenate([action[..., :count], action[..., count:].clip(-1, 1)], -1)

    def features(self, action: Array) -> Array:
        """[R, A] float32, for a network to read: each choice one-hot, then the clipped continuous values."""
        chosen = self.chosen_options(action)
        features = np.zeros((len(chosen), len(self.names)), np.float32)
        np.put_along_axis(features, chosen, 1, axis=1)
        if self.continuous:
            features[:, self.num_options :] = self.clipped(action).reshape(-1, *self.shape)[
                :, len(self.choices) :
            ]
        return features


@dataclass(frozen=True)
class PositionSpec:
    """Where the agent is, as x, y and a room. It is for counting and drawing visits, and no agent sees it."""

    axes: tuple[str, str] = ("x", "y")
    cell_size: tuple[float, float] = (1.0, 1.0)
    y_points_down: bool = False
    has_rooms: bool = False
    info_keys: tuple[str, ...] = ()  # the user's; otherwise the simulator is asked


@dataclass(frozen=True, kw_only=True)
class EnvSpec:
    """What is known about an env before it is played."""

    observation: dict[str, ArraySpec]
    actions: ActionSpec
    team: tuple[str, ...] = ()  # the agents' names, if the env is a parallel PettingZoo env
    team_reward: bool = False  # each agent learns from the mean of all rewards
    # The env's methods that give numbers for training alone, each with how many it gives.
    privileged: dict[str, int] = field(default_factory=dict)
    position: PositionSpec | None = None
    has_goals: bool = False  # it can reward a step anew for another goal
    has_noop: bool = False
    clip_rewards: bool = False  # learn from rewards clipped to [-1, 1]; scores stay unclipped
    counters: tuple[str, ...] | None = None  # the keys of an episode's info, where they are known
    summed_counters: tuple[str, ...] = ()  # those that add up over an episode
    reading: Reading = field(default_factory=Reading)
    well_behaved: bool = False  # a known simulator, which needs no trial
    traits: Traits = field(default_factory=Traits)
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)  # known ones, by `score.metric`
    script: Callable[[], Any] | None = None  # makes the `Script` that plays one of its agents
    seeds: range | None = None  # the only ones that its episodes may have
    mask_in_observation: bool = False  # its part `action_mask` says which actions are legal
    protocol: str | None = None
    can_render: bool = True
    physics: str | None = None  # "mujoco" or "box2d"
    steps_per_second: float = 30.0  # the game's real speed
    vectorized: bool = False  # it trains in its own vectorised form
    tensors_on: str | None = None  # the device, if that form gives and takes tensors
    sturdy: bool = False  # its code neither hangs nor crashes, so a run needs no worker to be safe from it
    has_engines: bool = False  # each simulator is a process of its own
    cheap: bool = False  # a step costs less than a message to a worker
    memory_bytes: int = 0  # of one simulator
    warnings: tuple[str, ...] = ()  # about how its spaces are read
    why_no_reseeding: str | None = None  # new seeds in a copy would still leave its future known

    @property
    def num_actions(self) -> int:
        return len(self.actions.names)

    def allowed_seed(self, seed: int) -> int:
        return seed if self.seeds is None or seed in self.seeds else self.seeds[seed % len(self.seeds)]

    @property
    def num_agents(self) -> int:
        return len(self.team) or 1

    @property
    def own_keys(self) -> list[str]:
        """The parts that an agent itself sees."""
        return [key for key, part in self.observation.items() if not part.critic_only]

    @property
    def image_keys(self) -> list[str]:
        return [key for key in self.own_keys if self.observation[key].is_image]


@dataclass(slots=True)
class Observation(Generic[X]):
    arrays: dict[str, X]  # each [B, N, ...]
    action_mask: X  # [B, N, A] bool, true for a legal option, and for a dimension that the agent has
    present: X  # [B, N] bool: who is in an episode
    # Each [B, N, K] float64: what the env tells training and no policy, such as the position or the health.
    privileged: dict[str, X] = field(default_factory=dict)

    def map(self, function: Callable[[X], Any]) -> Observation[Any]:
        return Observation(
            {key: function(array) for key, array in self.arrays.items()},
            function(self.action_mask),
            function(self.present),
            {key: function(array) for key, array in self.privileged.items()},
        )

    def select(self: Observation[Any], rows: Any) -> Observation[Any]:
        return self.map(operator.itemgetter(rows))

    def put(self: Observation[Any], rows: Any, other: Observation[Any]) -> None:
        """Write `other` into those rows."""
        self.action_mask[rows], self.present[rows] = other.action_mask, other.present
        for key, array in self.arrays.items():
            array[rows] = other.arrays[key]
        for key, array in self.privileged.items():
            array[rows] = other.privileged[key]


def observation_digest(observation: Observation, index: int) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for array in (*observation.arrays.values(), observation.action_mask):
        digest.update(array[index].tobytes())
    return digest.hexdigest()


@dataclass(frozen=True, slots=True)
class EpisodeStart:
    seed: int
    max_noops: int | None = None  # None leaves the env's own setting


class Episode(NamedTuple):
    """A whole game. Returns are the task's own, averaged over the agents that took part."""

    env_index: int
    seed: int
    total_return: float
    clipped_return: float
    length: int
    capped: bool  # cut off by the batch's step limit, not by the env
    info: Info
    fingerprint: str  # equal for two episodes that were the same game
    agent_returns: dict[str, float] = {}  # noqa: RUF012  # of those in a team that took part


class EndFlags(Generic[X]):
    """Gymnasium's flags, from the two masks that say how a transition ends."""

    __slots__ = ()
    terminal: X
    last: X

    @property
    def terminated(self: Any) -> X:
        return self.terminal & self.last

    @property
    def truncated(self: Any) -> X:
        return ~self.terminal & self.last


@dataclass(slots=True)
class Step(EndFlags[Array]):
    """The outcome of one joint step. An env that did not move has no reward, and no episode of it ends."""

    next_observation: Observation  # where it led, before any reset
    reward: Array  # [B, N] float64, unclipped
    env_bonus: Array  # [B, N] float32, from a wrapper that sits on the env; otherwise 0
    terminal: Array  # [B, N] bool: no reward follows, as the agent's episode terminated or it lost a life
    last: Array  # [B, N] bool: the agent's episode is over, or it is in none
    ended: list[int]  # the envs whose episode is over for all agents
    episodes: list[Episode]  # of those envs, unless a fault cut them short


@dataclass(slots=True)
class Decision:
    action: Array  # [B, N, ...]
    distribution: Array  # [B, N, A or 2 A]
    value: Array  # [B, N, H]; head 0 is the task's
    memory: Array  # [B, N, M], for the next step
