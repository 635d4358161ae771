"""What `rlrun.load` returns."""

from contextlib import closing
from typing import Any, Literal

import numpy as np

from rlrun.config.building import build_policy
from rlrun.config.schema import Config
from rlrun.core.records import Array, Decision, Observation
from rlrun.core.seeding import derive_rng
from rlrun.envs.rendering import choose_mujoco_back_end
from rlrun.envs.spaces.actions import action_codec
from rlrun.envs.spaces.masks import observed_mask, with_mask_in_info
from rlrun.envs.spaces.observations import codec_for
from rlrun.envs.state.normalizing import freeze
from rlrun.runs.checkpoints import Checkpoint
from rlrun.system.surroundings import Surroundings


class LoadedAgent:
    """A trained agent on the CPU, for one env at a time. Its default temperature is its score's."""

    def __init__(self, config: Config, saved: Checkpoint) -> None:
        self.step = saved.step
        self.config = config
        self.policy = build_policy(config, "cpu", saved)
        with Surroundings(), closing(self.make_env()) as env:
            self._read_spaces(env)
        self.reset(seed=0)

    def _read_spaces(self, env: Any) -> None:
        self._codec = codec_for(env, self.config.env.spec.reading)
        self._observation_space = env.observation_space
        self._actions = action_codec(env.action_space, self.config.env.revision)

    def make_env(self, render_mode: Literal["rgb_array"] | None = None) -> Any:
        """The env, preprocessed as in training. Its rewards are the task's own.

        It is a Gymnasium env, with any action mask in `info["action_mask"]`, or a team's PettingZoo env.
        """
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f'render_mode is None or "rgb_array", not {render_mode!r}.')
        if render_mode and self.config.env.spec.physics == "mujoco":
            choose_mujoco_back_end()
        env = self.config.played_env.make(render=bool(render_mode))
        freeze(env, self.config.env.spec.traits.statistics)
        return env if self.config.env.spec.team else with_mask_in_info(env)

    def reset(self, seed: int | None = None) -> None:
        """Call between episodes, to clear the memory. A seed restarts the sampling's random numbers."""
        spec = self.config.played_env.spec
        size = self.config.agent.build(spec, self.policy, 1.0).memory_size
        self._memory = np.zeros((1, spec.num_agents, size), np.float32)
        if seed is not None:
            self._rng = derive_rng(seed, "actions")

    def act(self, obs: Any, temp: float | None = None, action_mask: Any = None) -> Any:
        """An action for the env; the memory moves on. Pass the env's action mask along, if it has one."""
        return self._actions.for_env(self._move(self._read(obs, action_mask), temp)[0])

    def probabilities(self, obs: Any, temp: float | None = None, action_mask: Any = None) -> Any:
        """Of each action. With several choices at once, their options stand in a row."""
        return self._probabilities(self._read(obs, action_mask), temp)[0]

    def value(self, obs: Any, action_mask: Any = None) -> Any:
        """The discounted task return that the critic expects. For DQN, the largest legal Q-value.

        DQN's and SAC's include a bonus, and SAC's the entropy to come.
        """
        return self._values(self._read(obs, action_mask))[0]

    def _read(self, obs: Any, action_mask: Any) -> Observation:
        try:
            arrays = {key: array[None, None] for key, array in self._codec.read(obs).items()}
        except (ValueError, TypeError, LookupError) as error:
            raise ValueError(f"obs must be one observation from {self._observation_space}.") from error
        legal = np.ones((1, 1, self.config.env.spec.num_actions), bool)
        if action_mask is None and self.config.env.spec.mask_in_observation:
            action_mask = observed_mask(obs, self._observation_space)
        if action_mask is not None:
            legal[:] = self._actions.read_mask(action_mask)
        if not self._actions.leaves_a_move(legal[0, 0]):
            raise ValueError("The action mask allows no action.")
        return Observation(arrays, legal, np.ones((1, 1), bool))

    def _move(self, observation: Observation, temp: float | None) -> Array:
        """[N, ...]"""
        decision = self._decide(observation, temp, self._rng)
        self._memory = decision.memory * observation.present[..., None]  # whoever joins starts from zeros
        return decision.action[0]

    def _probabilities(self, observation: Observation, temp: float | None) -> Array:
        """[N, A]"""
        if not (options := self.config.env.spec.actions.num_options):
            raise ValueError("Box actions have no probabilities. act(obs, temp=0) gives the mean.")
        return self._decide(observation, temp, derive_rng(0)).distribution[0, :, :options]

    def _values(self, observation: Observation) -> list[float]:
        return self._decide(observation, 0, derive_rng(0)).value[0, :, 0].tolist()

    def _decide(self, observation: Observation, temp: float | None, rng: np.random.Generator) -> Decision:
        temp = (self.config.score.temp or 0.0) if temp is None else temp
        if not temp >= 0:
            raise ValueError(f"temp must be 0 or more, not {temp}.")
        agent = self.config.agent.build(self.config.played_env.spec, self.policy, temp)
        return agent.act(observation, self._memory, [rng])
