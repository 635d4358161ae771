"""Everything that changes during training, built from a config, and one turn of the loop."""

from statistics import fmean
from typing import Any

import torch

from rlrun.core.collector import Collector
from rlrun.core.protocols import EnvBatch, Stateful
from rlrun.core.records import Episode, Metrics, State
from rlrun.experiment.schema import Config
from rlrun.experiment.stored import build_policy
from rlrun.runners.idle import IdleRunner


class Learning:
    def __init__(self, config: Config, envs: EnvBatch, device: str) -> None:
        self._config = config
        self.policy = build_policy(config, device)
        wrapper = config.wrapper.build(envs.spec, config.num_envs, config.seed, torch.device(device))
        if self.policy is None:
            self._runner: Any = IdleRunner(config.agent.build(envs.spec, None, 1.0), wrapper)
        else:
            self._runner = config.runner.build(self.policy, wrapper, config.seed)
        self._collector = Collector(envs, self._runner.agent, config.seed)
        parts = {
            "policy": self.policy,
            "wrapper": wrapper,
            "runner": self._runner,
            "collector": self._collector,
        }
        self._parts: dict[str, Stateful] = {name: part for name, part in parts.items() if part is not None}

    @property
    def step(self) -> int:
        return self._collector.steps

    def advance(self) -> tuple[Metrics, list[tuple[int, Episode]]]:
        """Collect a rollout and learn from it. Returns figures, and each episode with its last step."""
        config, first_step = self._config, self.step
        rollout = self._collector.collect(config.runner.rollout_steps)
        metrics = self._runner.update(rollout, min(self.step / (config.schedule_steps or config.steps), 1.0))
        self._collector.stopwatch.lap("learning")
        seconds = self._collector.stopwatch.seconds()
        total = sum(seconds.values())
        episodes = [
            (first_step + (time + 1) * config.num_envs, episode) for time, episode in rollout.episodes
        ]
        return {
            "steps_per_second": config.steps_per_update / total,
            **{f"time/{activity}": spent / total for activity, spent in seconds.items()},
            **_episode_means([episode for _, episode in episodes]),
            **metrics,
        }, episodes

    def state_dict(self) -> State:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state_dict(self, state: State) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])


def _episode_means(episodes: list[Episode]) -> Metrics:
    columns: dict[str, list[float]] = {}
    for episode in episodes:
        info = {f"info/{name}": value for name, value in episode.info.items() if value is not None}
        for name, value in {"return": episode.total_return, "length": episode.length, **info}.items():
            columns.setdefault(f"episode/{name}", []).append(value)
    return {name: fmean(values) for name, values in columns.items()}
