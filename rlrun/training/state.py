"""Everything that changes during training, built from a config, and one turn of the loop.

Each replica has one. They make their calls together, and each gets the results of all.
"""

import logging
from dataclasses import replace
from typing import Any

from rlrun.agents.collector import Collector
from rlrun.config.building import build_models, build_policy, build_wrapper
from rlrun.config.schema import Config
from rlrun.core.metrics import mean_of_each
from rlrun.core.protocols import KeepsRings, Progress, Runner, Stateful
from rlrun.core.records import Episode, LazyMetrics, Metrics, State
from rlrun.core.reducer import REDUCER
from rlrun.core.rollout import Rollout
from rlrun.core.traits import Traits
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.batch.vector import VectorBatch
from rlrun.envs.state.normalizing import pooled
from rlrun.envs.state.trial import has_come_to_remember
from rlrun.networks.precision import learning_in
from rlrun.runners.config import RunnerParts
from rlrun.runners.idle import IdleRunner
from rlrun.runs.checkpoints import as_plain_data
from rlrun.system.affinity import pinned
from rlrun.training.exploration import Exploration
from rlrun.training.outliers import RewardOutliers
from rlrun.training.overlap import Overlap
from rlrun.training.replicas.shares import own_core
from rlrun.training.warm_start import start_from_source
from rlrun.wrappers.bonus import Bonus
from rlrun.wrappers.episodic import episodic_part

logger = logging.getLogger(__name__)


class TrainingState:
    def __init__(
        self,
        config: Config,
        envs: SimulatorBatch | VectorBatch,
        device: str,
        resuming: bool,
        display: Progress,
    ) -> None:
        """`display` is for the phases of a runner whose update is long, and for a resume's replay."""
        self._config, self._envs, self._display, self._core = config, envs, display, own_core()
        self.policy = policy = build_policy(config, device)
        self.models = build_models(config, device)
        self.wrapper = wrapper = build_wrapper(config, device)
        if policy and config.init_from and not resuming:
            start_from_source(policy, self.models, config)
        if policy and REDUCER.group.size > 1:
            policy.load_weights(REDUCER.group.exchange(as_plain_data(policy.state_dict()))[0])
        self._runner: Runner
        if policy or self.models:
            given = RunnerParts(
                policy, self.models, wrapper, envs.num_envs, config.seed, display, config.played_env
            )
            self._runner = config.runner.build_runner(given)
        else:
            self._runner = IdleRunner(config.agent.build(envs.spec, None, 1.0), wrapper)
        self._collector = collector = Collector(envs, self._runner.agent, config.seed, display)
        self._overlap = None
        if config.overlap and policy:
            self._overlap = Overlap(collector, self._runner, self._learn, config.rollout_steps)
        self._outliers = RewardOutliers(envs.num_envs)
        self.step = 0  # those learned from
        self.exploration: Exploration | None = Exploration(envs.spec.position, config.num_envs)
        parts: dict[str, Any] = {
            "policy": policy,
            **self.models,
            "wrapper": wrapper,
            "runner": self._runner,
            "collector": self._overlap or collector,
            "outliers": self._outliers,
        }
        self._parts: dict[str, Stateful] = {name: part for name, part in parts.items() if part is not None}
        self.rings = {
            f"{owner}/{name}": ring
            for owner, part in parts.items()
            if isinstance(part, KeepsRings)
            for name, ring in part.rings.items()
        }

    @property
    def steps_played(self) -> int:
        return self._collector.steps * REDUCER.group.size

    def close(self) -> None:
        if self._overlap:
            self._overlap.close()

    def advance(self, time_used: float = 0.0) -> tuple[Metrics, list[tuple[int, Episode]]]:
        """Collect and learn until a log row is due. Returns metrics, and each episode with its last step.

        `time_used` is the share of `minutes` that has passed.
        """
        with pinned(self._core):
            metrics, episodes = self._advance(time_used)
        own_metrics, own_episodes = zip(*REDUCER.group.exchange((metrics, episodes)), strict=True)
        episodes = [
            (step, each._replace(env_index=each.env_index + rank * self._envs.num_envs) if rank else each)
            for rank, own in enumerate(own_episodes)
            for step, each in own
        ]
        episodes.sort(key=lambda pair: pair[0])
        of_episodes = mean_of_each(_metrics_of(episode) for _, episode in episodes)
        explored = self.exploration.log_row() if self.exploration else {}
        return mean_of_each(own_metrics) | of_episodes | explored, episodes

    def _advance(self, time_used: float) -> tuple[Metrics, list[tuple[int, Episode]]]:
        config, first_step = self._config, self.step
        due = min((first_step // config.steps_per_log + 1) * config.steps_per_log, config.final_step)
        updates: list[LazyMetrics] = []
        episodes: list[tuple[int, Episode]] = []
        stopwatch = self._collector.stopwatch
        stopwatch.restart()
        while (start := self.step) < due:
            rollout = self._overlap.next_rollout() if self._overlap else self._collect()
            self.step += config.steps_per_update
            if self.exploration:
                self.exploration.add(rollout)
            progress = min(max(self.step / (config.schedule_steps or config.steps), time_used), 1.0)
            if self.wrapper and (coef := config.wrapper.coef_at(progress)) is not None:
                self.wrapper.bonus_weight = coef
                updates.append({"wrapper/coef": coef})
            if self._overlap:
                may_save, is_last = self.step >= due, self.step >= config.final_step
                updates.append(self._overlap.update(rollout, progress, may_save=may_save, is_last=is_last))
            else:
                updates.append(self._learn(rollout, progress))
            stopwatch.lap("learning")
            episodes += [
                (start + (time + 1) * config.num_envs, episode) for time, episode in rollout.episodes
            ]
        if first_step == 0 and isinstance(self.wrapper, Bonus) and not self.wrapper.was_asked:
            logger.warning("The runner has not asked the wrapper for its bonus, so it learns without it.")
        total = sum(stopwatch.seconds.values())
        return {
            "steps_per_second": (self.step - first_step) / total,
            **{f"time/{activity}": spent / total for activity, spent in stopwatch.seconds.items()},
            **mean_of_each(updates),
        }, episodes

    def _collect(self) -> Rollout:
        config, self._collector.agent = self._config, self._runner.agent
        if in_rounds := config.runner.IN_ROUNDS:
            task = f"Round {self.step // config.steps_per_log + 1}: real play"
            self._display.begin(task, config.final_step, self.step)
        return self._collector.collect(config.rollout_steps, self._display.advance if in_rounds else None)

    def _learn(self, rollout: Rollout, progress: float) -> LazyMetrics:
        metrics: Metrics = {}
        with learning_in(self._config.precision):
            rollout = self._outliers.capped(rollout)
            if episodic := episodic_part(self.wrapper):
                rollout, metrics = episodic.marked(rollout)
            of_the_runner = self._runner.update(rollout, progress)
        if self.policy and self.policy.encoder.own:
            encoders = filter(None, (self.policy.encoder, self.policy.critic_encoder))
            REDUCER.follow_the_leader([each for encoder in encoders for each in encoder.buffers()])
        return {**metrics, **of_the_runner}

    def traits_now(self) -> tuple[Traits, bool]:
        """And whether all envs are still exact. A curriculum shows only late that it remembers."""
        config, envs, traits = self._config, self._envs, self._config.env.spec.traits
        if traits.tried and isinstance(envs, SimulatorBatch):
            if not envs.remembers and REDUCER.max(
                has_come_to_remember(envs, config.played_env, config.env_timeout)
            ):
                envs.remembers = True
                logger.info(replace(traits, remembers=True).in_words(envs.label)[-1])
            statistics = pooled(REDUCER.group.exchange(envs.statistics()))
            traits = replace(traits, remembers=envs.remembers, statistics=statistics)
        return traits, all(REDUCER.group.exchange(envs.exact))

    def ask_ring(self, rank: int, name: str, attribute: str, *arguments: Any) -> Any:
        """Read an attribute of one replica's ring, or call it with the arguments."""
        answer = None
        if rank == REDUCER.group.rank:
            answer = getattr(self.rings[name], attribute)
            answer = list(answer(*arguments) or ()) if arguments else answer
        return REDUCER.group.exchange(answer)[rank]

    def state_dict(self) -> State:
        """The leader's, with the others' under "followers"."""
        state: State = {name: part.state_dict() for name, part in self._parts.items()}
        own = {name: each for name, each in state.items() if REDUCER.group.rank and name != "policy"}
        if followers := REDUCER.group.exchange(as_plain_data(own))[1:]:
            state["followers"] = followers
        return state | ({"exploration": self.exploration.state_dict()} if self.exploration else {})

    def load_results(self, state: State) -> None:
        """All that is needed once training is over."""
        if self.policy:
            self.policy.load_weights(state["policy"])
        for name, model in self.models.items():
            model.load_state_dict(state[name])
        if self.wrapper:
            self.wrapper.load_state_dict(state["wrapper"])
        if self.exploration and "exploration" in state:
            self.exploration.load_state_dict(state["exploration"])
        else:
            self.exploration = None  # an older run has not counted from its start

    def load_state_dict(self, state: State) -> None:
        if rank := REDUCER.group.rank:
            state = state | state["followers"][rank - 1]
        self.load_results(state)
        for name, part in self._parts.items():
            if name not in ("policy", "wrapper", *self.models):
                part.load_state_dict(state[name])
        self.step = self.steps_played


def _metrics_of(episode: Episode) -> Metrics:
    info = {f"episode/info/{name}": value for name, value in episode.info.items() if value is not None}
    agents = {f"episode/agent_return/{name}": value for name, value in episode.agent_returns.items()}
    return {"episode/return": episode.total_return, "episode/length": episode.length, **agents, **info}
