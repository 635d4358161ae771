"""What `rlrun.load` returns."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rlrun.core.records import Decision, Observation
from rlrun.core.seeding import derive_rng
from rlrun.envs.actions import action_codec
from rlrun.envs.config import AnyEnv
from rlrun.envs.masks import with_mask_in_info
from rlrun.envs.spaces import codec_for
from rlrun.experiment.stored import build_policy, config_for_playing
from rlrun.experiment.trees import Changes
from rlrun.runs.finding import open_checkpoints


class LoadedAgent:
    """A trained agent on the CPU, for one env at a time. Its default temperature is its score's."""

    def __init__(self, path: str | os.PathLike[str], checkpoint: str, trust: bool) -> None:
        source = Path(path).expanduser()
        if checkpoint == "all":
            raise ValueError('rlrun.load opens one checkpoint: "last", "best" or a step.')
        (saved,) = open_checkpoints(source, checkpoint)
        self.step = saved.step
        self.config = config_for_playing(saved, source, Changes(), trust)
        self._policy = build_policy(self.config, "cpu", saved)
        with self.make_env() as env:
            self._codec = codec_for(env)
            self._observation_space = env.observation_space
            self._actions = action_codec(env.action_space)
        self.reset(seed=0)

    def make_env(self, render_mode: Literal["rgb_array"] | None = None) -> AnyEnv:
        """A Gymnasium env, preprocessed as in training. Its rewards are the task's own.

        Any action mask is in `info["action_mask"]`.
        """
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f'render_mode is None or "rgb_array", not {render_mode!r}.')
        return with_mask_in_info(self.config.played_env.make(render=bool(render_mode)))

    def reset(self, seed: int | None = None) -> None:
        """Call between episodes, to clear the memory. A seed restarts the sampling's random numbers."""
        spec = self.config.played_env.spec
        size = self.config.agent.build(spec, self._policy, 1.0).memory_size
        self._memory = np.zeros((1, spec.num_agents, size), np.float32)
        if seed is not None:
            self._rng = derive_rng(seed, "actions")

    def act(self, obs: Any, temp: float | None = None, action_mask: Any = None) -> Any:
        """An action for the env; the memory moves on. Pass the env's action mask along, if it has one."""
        decision = self._decide(obs, temp, action_mask, self._rng)
        self._memory = decision.memory
        return self._actions.for_env(decision.action[0, 0])

    def probabilities(
        self, obs: Any, temp: float | None = None, action_mask: Any = None
    ) -> np.ndarray[Any, Any]:
        """Of each action. With several choices at once, their options stand in a row."""
        if self._actions.spec.continuous:
            raise ValueError("Box actions have no probabilities. act(obs, temp=0) gives the mean.")
        return self._decide(obs, temp, action_mask, derive_rng(0)).distribution[0, 0]

    def value(self, obs: Any, action_mask: Any = None) -> float:
        """The discounted task return that the critic expects. For DQN, the largest legal Q-value."""
        return float(self._decide(obs, 0, action_mask, derive_rng(0)).value[0, 0, 0])

    def _decide(self, obs: Any, temp: float | None, action_mask: Any, rng: np.random.Generator) -> Decision:
        spec = self.config.played_env.spec
        temp = (self.config.score.temp or 0.0) if temp is None else temp
        if not temp >= 0:
            raise ValueError(f"temp must be 0 or more, not {temp}.")
        try:
            arrays = {key: array[None, None] for key, array in self._codec.read(obs).items()}
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"obs must be one observation from {self._observation_space}.") from error
        legal = np.ones((1, 1, spec.num_actions), bool)
        if action_mask is not None:
            legal[:] = self._actions.read_mask(action_mask)
        if not self._actions.leaves_a_move(legal[0, 0]):
            raise ValueError("The action mask allows no action.")
        agent = self.config.agent.build(spec, self._policy, temp)
        return agent.act(Observation(arrays, legal), self._memory, [rng])
