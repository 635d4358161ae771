"""One round: keep the real transitions, fit the model to all of them, and train the policy inside it."""

import logging
import math
from dataclasses import dataclass

from rlrun.agents.collector import Collector
from rlrun.agents.random import RandomAgent
from rlrun.core.metrics import mean_of_each
from rlrun.core.protocols import Agent, Runner, Wrapper
from rlrun.core.records import Array, LazyMetrics, Metrics
from rlrun.core.rollout import Rollout
from rlrun.core.saved import Saved
from rlrun.core.seeding import derive_seed
from rlrun.core.transitions import Transitions
from rlrun.networks.policy import Policy
from rlrun.networks.world.model import WorldModel
from rlrun.runners.advantages import bonus_of
from rlrun.runners.config import RunnerParts
from rlrun.runners.world.config import WORLD_MODEL, WorldModelConfig
from rlrun.runners.world.experience import Experience
from rlrun.runners.world.model_trainer import ModelTrainer
from rlrun.runners.world.simulated import SimulatedEnvs
from rlrun.runners.world.starts import RealStarts

logger = logging.getLogger(__name__)


@dataclass
class _OnlyScoring(Saved):
    """A wrapper that does not learn in the model. What is new is then what real play has not seen."""

    task_weight: float
    bonus_weight: float
    gamma: float
    wrapper: Wrapper

    def score_then_learn(self, transitions: Transitions) -> tuple[Array, Metrics]:
        return self.score(transitions), {}

    def score(self, transitions: Transitions) -> Array:
        return self.wrapper.score(transitions)


class WorldModelRunner(Saved):
    """Without a policy it learns the model alone, from random play."""

    SAVED = "_rounds", "_imagined_steps", "_progress", "optimizer=_trainer", "_learner"

    def __init__(self, config: WorldModelConfig, parts: RunnerParts) -> None:
        self._config, self._policy, self._wrapper = config, parts.policy, parts.wrapper
        self._model: WorldModel = parts.models[WORLD_MODEL]
        self._seed, self._display = parts.seed, parts.display
        self._experience = Experience(self._model.spec, parts.num_envs, config.hold_out_every)
        self.rings = self._experience.rings
        self._trainer = ModelTrainer(self._model, self._experience, parts.seed)
        self._learner = self._new_learner(parts.policy) if parts.policy else None
        self._rounds, self._imagined_steps, self._progress = 0, 0, 0.0
        self.agent: Agent = self._learner.agent if self._learner else RandomAgent(self._model.spec.actions)

    def update(self, rollout: Rollout, progress: float) -> Metrics:
        experience, options = self._experience, self._config.model
        self._rounds += 1
        first_new_transition = experience.steps * experience.stride
        experience.add(rollout)
        metrics = bonus_of(rollout, self._wrapper)[1] if self._wrapper else {}

        updates = options.updates if first_new_transition else options.first_updates or 2 * options.updates
        self._display.begin(f"Round {self._rounds}: training the model", updates)
        metrics |= self._trainer.fit(updates, first_new_transition, self._display.advance)
        if self._policy and self._config.imagined_steps:
            if self._wrapper or self._model.reward.has_seen_any:
                metrics |= self._train_policy(self._policy, progress)
            else:
                logger.warning(
                    "While no training episode has had a reward, the policy has nothing to learn from, "
                    "and is not trained. A bonus, such as wrapper=rnd, would make it explore."
                )
        self._progress = progress
        return metrics | {"round": self._rounds, "imagined/steps": self._imagined_steps}

    def _train_policy(self, policy: Policy, progress: float) -> Metrics:
        config = self._config
        assert self._learner is not None
        # A new learner has an empty replay, if it has one: what an older model imagined is out of date.
        state, self._learner = self._learner.state_dict(), self._new_learner(policy)
        self._learner.load_state_dict(state)
        self.agent = self._learner.agent
        starts = RealStarts(config, self._experience)
        length = max(round(config.rollout_fraction * config.rollout_length), 1)
        envs = SimulatedEnvs(self._model, config.imagined_envs, starts, length)
        collector = Collector(envs, self._learner.agent, derive_seed(self._seed, "imagination", self._rounds))
        rollouts = math.ceil(config.imagined_steps / envs.num_envs / config.policy.rollout_steps)
        total = rollouts * envs.num_envs * config.policy.rollout_steps
        self._display.begin(f"Round {self._rounds}: training the policy in the model", total)
        rows: list[LazyMetrics] = []
        while collector.steps < total:
            rollout = collector.collect(config.policy.rollout_steps)
            schedule = self._progress + (progress - self._progress) * collector.steps / total
            rows.append(self._learner.update(rollout, schedule))
            rows += [
                {"imagined/return": episode.total_return, "imagined/length": episode.length}
                for _, episode in rollout.episodes
            ]
            self._display.advance(collector.steps)
        self._imagined_steps += total
        return mean_of_each(rows)

    def _new_learner(self, policy: Policy) -> Runner:
        real = self._wrapper
        wrapper = real and _OnlyScoring(real.task_weight, real.bonus_weight, real.gamma, real)
        return self._config.policy.build(policy, wrapper, self._config.imagined_envs, self._seed)
