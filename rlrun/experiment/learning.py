"""Everything that changes during training, built from a config, and one turn of the loop."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import torch

from rlrun.core.collector import Collector
from rlrun.core.protocols import EnvBatch, KeepsRings, Stateful
from rlrun.core.records import Episode, Metrics, State
from rlrun.experiment.schema import Config
from rlrun.experiment.stored import build_policy
from rlrun.experiment.warm_start import start_from_source
from rlrun.runners.idle import IdleRunner


class Learning:
    def __init__(self, config: Config, envs: EnvBatch, device: str, resuming: bool) -> None:
        self._config = config
        self.policy = build_policy(config, device)
        wrapper = config.wrapper.build(envs.spec, config.num_envs, config.seed, torch.device(device))
        if self.policy is None:
            self._runner: Any = IdleRunner(config.agent.build(envs.spec, None, 1.0), wrapper)
        else:
            if config.init_from and not resuming:
                start_from_source(self.policy, config)
            self._runner = config.runner.build(self.policy, wrapper, config.num_envs, config.seed)
        self._collector = Collector(envs, self._runner.agent, config.seed)
        parts = {
            "policy": self.policy,
            "wrapper": wrapper,
            "runner": self._runner,
            "collector": self._collector,
        }
        self._parts: dict[str, Stateful] = {name: part for name, part in parts.items() if part is not None}
        self.rings = {
            f"{owner}/{name}": ring
            for owner, part in parts.items()
            if isinstance(part, KeepsRings)
            for name, ring in part.rings.items()
        }

    @property
    def step(self) -> int:
        return self._collector.steps

    def advance(self) -> tuple[Metrics, list[tuple[int, Episode]]]:
        """Collect and learn until a log row is due. Returns figures, and each episode with its last step."""
        config, first_step = self._config, self.step
        due = min((first_step // config.steps_per_log + 1) * config.steps_per_log, config.final_step)
        updates: list[Metrics] = []
        episodes: list[tuple[int, Episode]] = []
        seconds: defaultdict[str, float] = defaultdict(float)
        while (start := self.step) < due:
            rollout = self._collector.collect(config.runner.rollout_steps)
            progress = min(self.step / (config.schedule_steps or config.steps), 1.0)
            updates.append(self._runner.update(rollout, progress))
            self._collector.stopwatch.lap("learning")
            for activity, spent in self._collector.stopwatch.seconds().items():
                seconds[activity] += spent
            episodes += [
                (start + (time + 1) * config.num_envs, episode) for time, episode in rollout.episodes
            ]
        total = sum(seconds.values())
        return {
            "steps_per_second": (self.step - first_step) / total,
            **{f"time/{activity}": spent / total for activity, spent in seconds.items()},
            **_means(_figures_of(episode) for _, episode in episodes),
            **_means(updates),
        }, episodes

    def state_dict(self) -> State:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state_dict(self, state: State) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])


def _figures_of(episode: Episode) -> Metrics:
    info = {f"episode/info/{name}": value for name, value in episode.info.items() if value is not None}
    return {"episode/return": episode.total_return, "episode/length": episode.length, **info}


def _means(rows: Iterable[Metrics]) -> Metrics:
    """Each figure's mean over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {name: fmean(values) for name, values in columns.items()}
