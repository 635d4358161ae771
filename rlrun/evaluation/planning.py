"""Sets a planner up for a job: its model of the game, and the player that asks it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from rlrun.agents.config import PlanningConfig, PolicyAgentConfig
from rlrun.config.schema import Config
from rlrun.core.planning import Model
from rlrun.core.protocols import Agent, PlayedEnvs
from rlrun.core.records import Array, Decision, Step
from rlrun.envs.batch.copies import simulator_model
from rlrun.evaluation.playing import EpisodePlayer

if TYPE_CHECKING:
    from rlrun.agents.policy import PolicyAgent
    from rlrun.networks.world.model import WorldModel


@contextlib.contextmanager
def model_for(
    config: Config, world_model: WorldModel | None = None, pictures: bool = False
) -> Iterator[Model | None]:
    """None if the agent does not plan."""
    agent = config.agent
    if not isinstance(agent, PlanningConfig):
        yield None
        return
    if agent.model == "learned":
        from rlrun.runners.world.copies import LearnedModel

        assert world_model is not None
        yield LearnedModel(world_model, agent.copies)
        return
    with simulator_model(
        config.played_env,
        agent.copies,
        copy_by=agent.copy_by,
        reseed=agent.reseed,
        workers=config.workers,
        timeout=config.env_timeout,
        render=pictures,
    ) as model:
        yield model


class PlanningPlayer(EpisodePlayer):
    """Plays in a batch of one env: the cores go to the copies."""

    def __init__(
        self,
        envs: PlayedEnvs,
        base: Agent,
        seed: int,
        max_noops: int | None,
        config: PlanningConfig,
        model: Model,
    ) -> None:
        super().__init__(envs, base, seed, max_noops)
        self.decisions, self.steps, self.seconds = 0, 0, 0.0
        self._config = config
        self._model = model

    def start(self, numbers: dict[int, int]) -> None:
        super().start(numbers)
        self.planner = self._config.build_planner(self._model, self.agent, self.rngs[0])
        self._steps_before = self.steps

    def status(self) -> str:
        return f"step {self.steps - self._steps_before:,}, {self.decisions / self.seconds:,.1f} decisions/s"

    def _decide(self) -> Decision:
        """Once the episode is over, there is nothing to plan, and the base agent answers."""
        if (position := self.envs.position(0)) is None:
            return super()._decide()
        with self._timed():
            decision = self.planner.decide(position)
        self.decisions += self.planner.steps_held == 1
        return decision

    def step(self, action: Array | None = None, moving: Array | None = None) -> Step:
        self.steps += 1
        self.decision()  # it is timed by itself
        with self._timed():
            return super().step(action, moving)

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began


def player_for(
    config: Config, envs: PlayedEnvs, agent: Agent, model: Model | None, max_noops: int | None
) -> EpisodePlayer:
    if model is None:
        if isinstance(config.agent, PolicyAgentConfig):
            cast("PolicyAgent", agent).epsilon = config.eval.epsilon
        return EpisodePlayer(envs, agent, config.eval.seed, max_noops)
    assert isinstance(config.agent, PlanningConfig)
    return PlanningPlayer(envs, agent, config.eval.seed, max_noops, config.agent, model)


def foresight_note(config: Config) -> str:
    remedy = "" if config.env.spec.why_no_reseeding else " agent.reseed=true gives them their own."
    return f"The planner has foresight: its copies share the game's random numbers, if it has any.{remedy}"
