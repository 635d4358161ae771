"""The episodes in play, each as its seed and its actions so far. That is all an env's state."""

import numpy as np

from rlrun.core.records import Array, EnvSpec, EpisodeStart, State


class EpisodeHistory:
    def __init__(self, spec: EnvSpec, num_envs: int) -> None:
        self.starts: list[EpisodeStart | None] = [None] * num_envs  # None between episodes
        self.lengths = np.zeros(num_envs, np.int64)  # [B]
        self.returns = np.zeros((num_envs, spec.num_agents))  # [B, N]
        self.clipped_returns = np.zeros((num_envs, spec.num_agents))  # [B, N]
        self.playing = np.zeros(num_envs, bool)  # [B]
        self._rows = np.arange(num_envs)
        dtype = spec.actions.dtype if spec.actions.continuous else np.min_scalar_type(-spec.num_actions)
        self._actions = np.zeros((num_envs, 256, spec.num_agents, *spec.actions.shape), dtype)

    def begin(self, index: int, start: EpisodeStart) -> None:
        self.starts[index] = start
        self.playing[index] = True
        self.lengths[index] = self.returns[index] = self.clipped_returns[index] = 0

    def end(self, index: int) -> None:
        self.starts[index] = None
        self.playing[index] = False

    def append(self, action: Array, reward: Array, moved: Array) -> None:
        """Add a [B, N, ...] move. Envs that are not in [B] `moved` must have a reward of 0."""
        try:
            self._actions[self._rows, self.lengths] = action
        except IndexError:
            self._reserve(2 * self._actions.shape[1])
            self._actions[self._rows, self.lengths] = action
        self.lengths += moved
        self.returns += reward
        self.clipped_returns += np.minimum(np.maximum(reward, -1), 1)

    def actions(self, index: int) -> Array:
        """[steps, N, ...]"""
        return self._actions[index, : self.lengths[index]].copy()

    def _reserve(self, steps: int) -> None:
        missing = max(steps - self._actions.shape[1], 0)
        self._actions = np.pad(self._actions, [(0, 0), (0, missing), *[(0, 0)] * (self._actions.ndim - 2)])

    def state_dict(self) -> State:
        return {
            "starts": [None if start is None else [start.seed, start.max_noops] for start in self.starts],
            "actions": [self.actions(index) for index in range(len(self.starts))],
            "returns": self.returns.copy(),
            "clipped_returns": self.clipped_returns.copy(),
        }

    def load_state_dict(self, state: State) -> None:
        self.starts = [None if start is None else EpisodeStart(*start) for start in state["starts"]]
        self.playing[:] = [start is not None for start in self.starts]
        self.lengths[:] = [len(actions) for actions in state["actions"]]
        self._reserve(int(self.lengths.max()))
        for index, actions in enumerate(state["actions"]):
            self._actions[index, : len(actions)] = np.asarray(actions)
        self.returns[:] = np.asarray(state["returns"])
        self.clipped_returns[:] = np.asarray(state["clipped_returns"])
