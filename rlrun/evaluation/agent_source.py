"""Who is evaluated or recorded: a checkpoint with its networks, or an agent that needs no run."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.agents.config import PlanningConfig
from rlrun.config.building import build_models, build_policy, build_wrapper
from rlrun.config.checks import completed
from rlrun.config.devices import set_up_torch
from rlrun.config.evaluated import evaluated, own_env_keys
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import compose, compose_changes
from rlrun.config.layers.overrides import Overrides
from rlrun.config.parsing.values import read_value
from rlrun.config.parts import agent_name, target_of
from rlrun.config.provenance import changes_since, code_of
from rlrun.config.schema import Config
from rlrun.config.stored import check_spaces, config_for_playing, spaces_of
from rlrun.config.structuring import Changes, to_tree
from rlrun.config.trust import Trust
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.core.planning import Model
from rlrun.core.protocols import PlayedEnvs, Wrapper
from rlrun.envs.state.trial import as_the_policy_knows_it, find_traits
from rlrun.evaluation.planning import model_for
from rlrun.runners.world.config import WORLD_MODEL, WorldModelConfig
from rlrun.runners.world.experience import Experience
from rlrun.runs.checkpoints import Checkpoint
from rlrun.runs.finding import newest_path, open_checkpoints, run_holding
from rlrun.runs.folder import RunFolder
from rlrun.runs.locks import claimed

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy
    from rlrun.networks.world.model import WorldModel


logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AgentSource:
    config: Config
    checkpoint: Checkpoint | None = None
    run: RunFolder | None = None
    notes: list[str] = field(default_factory=list)

    def in_its_eval_env(self) -> AgentSource:
        """With `eval.env` applied. An env that is not the checkpoint's own is tried first."""
        config, checkpoint, trained = evaluated(self.config), self.checkpoint, self.config.env.spec.traits
        if checkpoint and not config.is_baseline:
            check_spaces(config, checkpoint.spaces, [f"eval.{key}" for key in own_env_keys(to_tree(config))])
        is_known = (
            checkpoint
            and to_tree(config.env) == checkpoint.config.unchecked["env"]
            and not changes_since(checkpoint.code, code_of(config))
        )
        if is_known:
            return replace(self, config=config.with_traits(trained))
        found = find_traits(config.env, config.env_timeout)
        return replace(
            self, config=config.with_traits(as_the_policy_knows_it(found, trained) if checkpoint else found)
        )

    @property
    def step(self) -> int | None:
        return self.checkpoint.step if self.checkpoint else None

    @cached_property
    def policy(self) -> Policy | None:
        if not self.config.agent.uses_policy:
            return None  # and torch is not imported
        return build_policy(self.config, self._device, self.checkpoint)

    @cached_property
    def wrapper(self) -> Wrapper | None:
        """The run's, where the env is real and like the one that it has learned from."""
        config, checkpoint = self.config, self.checkpoint
        if not (checkpoint and "wrapper" in checkpoint.state and config.record.bonus) or config.env.simulated:
            return None
        if checkpoint.spaces != spaces_of(config.played_env.spec):
            return None
        wrapper = build_wrapper(config, self._device)
        assert wrapper is not None
        wrapper.load_state_dict(checkpoint.state["wrapper"])
        return wrapper

    @cached_property
    def world_model(self) -> WorldModel:
        return build_models(self.config, self._device, self.checkpoint)[WORLD_MODEL]

    @property
    def world_config(self) -> WorldModelConfig:
        assert isinstance(self.config.runner, WorldModelConfig)
        return self.config.runner

    @cached_property
    def experience(self) -> Experience:
        """The real episodes up to the checkpoint."""
        config, run = self.config, self.run
        assert self.checkpoint
        if not (run and run.replay.is_whole(self.checkpoint.replay)):
            raise UsageError(
                "This needs the run's real episodes, which a checkpoint does not hold. "
                "Name a run folder whose replay/ is whole."
            )
        experience = Experience(config.played_env.spec, config.num_envs, self.world_config.hold_out_every)
        run.replay.load(
            self.checkpoint.replay, {f"runner/{name}": ring for name, ring in experience.rings.items()}
        )
        return experience

    def planners_model(self, pictures: bool = False) -> AbstractContextManager[Model | None]:
        return model_for(
            self.config, self.world_model if self.config.plans_in_learned_model else None, pictures
        )

    def simulated_envs(self, count: int, max_steps: int) -> PlayedEnvs:
        from rlrun.runners.world.simulated import SimulatedEnvs
        from rlrun.runners.world.starts import RealStarts

        world, label = self.world_config, f"{self.config.env.label} (simulated)"
        starts, length = RealStarts(world, self.experience), min(world.rollout_length, max_steps)
        return SimulatedEnvs(self.world_model, count, starts, length, label)

    def warn_of_changed_code(self) -> list[str]:
        """Returns the warning, if there is one, for the result's notes."""
        changes = self.checkpoint and changes_since(self.checkpoint.code, code_of(self.config))
        if changes:
            logger.warning(changes)
        return [changes] if changes else []

    @contextlib.contextmanager
    def results_folder(self, context: Context, kind: str) -> Iterator[RunFolder]:
        """The source's run, unless there is none or `run_dir` names another place."""
        config = self.config
        if config.run_dir and RunFolder(config.run_dir).has_begun():
            folder = RunFolder.open(config.run_dir)
        elif self.run and not config.run_dir:
            folder = self.run
        else:
            name = config.name or f"{config.env.label}-{agent_name(config.agent)}-{kind}"
            with RunFolder.created(config.run_dir, name, to_tree(config), context.command, kind) as folder:
                folder.update_record(status="finished")
        folder.check_writable()
        with claimed(folder.path):
            yield folder

    @cached_property
    def _device(self) -> str:
        return set_up_torch(self.config)


def sources_named(
    overrides: Overrides, trust: Trust, config_dir: Path | None = None
) -> Iterator[AgentSource]:
    """A run's checkpoints, the newest run's, or an agent in an env that needs no run."""
    overrides.refuse_sweep_options()
    values = dict(overrides.values)
    which = values.pop("checkpoint", None)
    if "seed" in values:  # nothing is trained here, so it can only mean the episodes' seed
        values.setdefault("eval.seed", values.pop("seed"))
    overrides, catalog = replace(overrides, values=values), Catalog(config_dir)
    if overrides.run is None and overrides.choices.keys() & {"env", "experiment"}:
        if which:
            raise UsageError(f"checkpoint={which} needs a run, and env=... without a RUN uses none.")
        return iter([_source_without_run(compose(overrides, catalog).config, values)])
    changes = compose_changes(overrides, catalog)
    which = str(read_value(int | str, which or "last", "checkpoint")).lower()
    return _sources_in(overrides.run or newest_path(), which, changes, trust)


def _sources_in(path: Path, which: str, changes: Changes, trust: Trust) -> Iterator[AgentSource]:
    for checkpoint in open_checkpoints(path, which):
        config = config_for_playing(checkpoint, path, changes, trust)
        _refuse_training_keys(config, changes.values)
        run, notes = run_holding(path), []
        if which == "best" and "eval.seed" not in changes.values:
            config = replace(config, eval=replace(config.eval, seed=config.eval.seed + 1))
            notes.append(f"These are not the episodes that it was chosen on: eval.seed={config.eval.seed}.")
        yield AgentSource(config, checkpoint, run, notes)


def _source_without_run(config: Config, typed_keys: Container[str]) -> AgentSource:
    _refuse_training_keys(config, typed_keys)
    if isinstance(config.agent, PlanningConfig) and "agent.base" not in typed_keys:
        config = replace(config, agent=replace(config.agent, base="random"))
    if config.plans_in_learned_model or config.env.simulated:
        raise UsageError(
            "A learned model needs a trained run, and env=... without a RUN uses none. Name the run."
        )
    if config.agent.uses_policy:
        raise UsageError(
            f"agent={target_of('agent', config.agent)} needs a trained run, and env=... "
            "without a RUN uses none.\n"
            "Name a run folder, or use agent=random, agent=planner, agent=mcts "
            "or agent=my_file.py:my_function."
        )
    return AgentSource(completed(config))


def _refuse_training_keys(config: Config, typed_keys: Container[str]) -> None:
    for name, instead in config.env.TRAINING_ONLY.items():
        if f"env.{name}" in typed_keys:
            raise UsageError(f"env.{name} applies only to training. Here, set {instead}.")
