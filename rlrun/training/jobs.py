"""Starting and resuming a run: which folder, which config, and what may change."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

from rlrun.agents.player import Player
from rlrun.agents.random import RandomAgent
from rlrun.config.building import build_policy
from rlrun.config.checks import check_memory, completed, warn_about_training
from rlrun.config.devices import check_device
from rlrun.config.dicts import flattened
from rlrun.config.evaluated import evaluated, own_env_keys, with_eval_env_read
from rlrun.config.layers.catalog import Catalog
from rlrun.config.layers.composing import Composition, compose, compose_changes
from rlrun.config.layers.overrides import GROUPS, Overrides, key_of
from rlrun.config.parts import agent_name, target_of
from rlrun.config.roles import is_among
from rlrun.config.schema import Config
from rlrun.config.stored import (
    RESUMABLE_KEYS,
    check_spaces,
    listed,
    refused_changes,
    spaces_of,
    with_typed_switches,
)
from rlrun.config.structuring import Changes, read_config, to_tree, with_changes
from rlrun.config.trust import Trust, remember
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.core.records import EpisodeStart
from rlrun.core.seeding import derive_rng
from rlrun.core.traits import Traits
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.envs.state.trial import find_traits
from rlrun.evaluation.planning import model_for
from rlrun.evaluation.recording import check_imagined_video
from rlrun.runners.config import RunnerConfig
from rlrun.runs.folder import RECORD, RunFolder
from rlrun.runs.wandb_mirror import check_wandb
from rlrun.training.loop import Outcome, TrainingLoop
from rlrun.training.warm_start import open_source, with_env_keys_of_source

logger = logging.getLogger(__name__)

# While these are None or auto, they are filled in when the run starts, and a resume keeps the run's values.
_FILLED_IN_KEYS = "threads", "overlap", "replicas", "precision", "schedule_steps", "score.temp", "score.noops"


def composed(
    overrides: Overrides, trust: Trust, config_dir: Path | None, saved: Path | None, resume: bool
) -> Composition:
    """The config for `train`. With `resume` and a run in `run_dir`, it goes on from that run's config."""
    overrides.refuse_sweep_options()
    catalog = Catalog(config_dir)
    composition = compose(overrides, catalog, saved, trust)
    if resume and (folder := composition.config.run_dir) and RunFolder(folder).has_begun():
        run = RunFolder.open(folder)
        repeated = _repeats(run.read_record().get("command", []), overrides, saved)
        config = _config_of_same_run(run, composition, repeated, trust)
        values = flattened(to_tree(config))
        kept = {key: values[key] for key in values if not is_among(key, composition.given_keys)}
        return replace(composition, config=config, layers=lambda: composition.layers() | {"the run": kept})
    if adjusted := with_env_keys_of_source(overrides, composition):
        return compose(adjusted, catalog, saved, trust)
    return composition


def _config_of_same_run(run: RunFolder, composition: Composition, repeated: bool, trust: Trust) -> Config:
    """The run's config with the command's changes. Refuses a command that describes another run.

    Defaults change between versions, so for a `repeated` command only the keys that it sets are compared.
    """
    trust.accept_typed(to_tree(composition.config))
    stored, wanted = read_config(trust.open(run.read_config())), composition.config
    wanted = _with_traits(wanted, _stored_traits(run))
    old, new = flattened(to_tree(stored)), flattened(to_tree(wanted))
    unset = [key for key in _FILLED_IN_KEYS if new[key] in (None, "auto")]
    given = [key for key in new if is_among(key, composition.given_keys) and key not in (*unset, "run_dir")]
    ignored = new.keys() - given if repeated else unset
    _check_changes(stored, wanted, f"{run.path} holds a different run", *ignored)
    changes = {key: new[key] for key in given if new[key] != old.get(key) or key == "max_minutes"}
    return replace(config_to_resume(run, Changes(values=changes), trust), run_dir=wanted.run_dir)


def _repeats(command: list[str], overrides: Overrides, saved: Path | None) -> bool:
    """Whether all that the run's first `command` set is set again, apart from keys that may change."""
    before = {key_of(word): word for word in command if "=" in word and not word.startswith("-")}
    now = {key_of(word): word for word in overrides.typed}
    had_a_file = any(word.partition("=")[0] == "--config" for word in command)
    return had_a_file == bool(saved) and all(
        now.get(key) == word if key in GROUPS else key in now or is_among(key, RESUMABLE_KEYS)
        for key, word in before.items()
    )


def train(config: Config, context: Context, resume: bool, overwrite: bool = False) -> Outcome:
    """Start a run, or with `resume` go on with the one in `run_dir`. `config` is from `composed`."""
    if resume and overwrite:
        raise UsageError("--resume keeps the run, and --overwrite replaces it. Give one of them.")
    if (resume or overwrite) and config.run_dir is None:
        raise UsageError(
            f"--{'resume' if resume else 'overwrite'} needs run_dir=FOLDER, to know where the run is."
        )
    ready = ready_to_train(config)
    if resume and config.run_dir and RunFolder(config.run_dir).has_begun():
        run = RunFolder.open(config.run_dir)
        with run.locked():
            return _run_training(ready, run, context)
    if ready.init_from:
        open_source(ready)  # refused before there is a folder
    if overwrite and config.run_dir and RunFolder(config.run_dir).has_begun():
        _delete_run(config.run_dir, ready)
    with RunFolder.created(
        config.run_dir, _folder_name(ready), to_tree(ready), context.command, "train"
    ) as run:
        remember(run.read_config(), own=True)
        return _run_training(ready, run, context)


def _delete_run(path: Path, config: Config) -> None:
    if (init_from := config.init_from) and init_from.resolve().is_relative_to(path.resolve()):
        raise UsageError(f"--overwrite would delete init_from={init_from}. Give another run_dir.")
    # Some faults of an env show only once it is played, and must not cost the old run.
    with SimulatorBatch(config.played_env, 1, workers=config.workers, timeout=config.env_timeout) as envs:
        envs.start({0: EpisodeStart(config.seed)})
        Player(envs, RandomAgent(envs.spec.actions), [derive_rng(config.seed)]).step()
    RunFolder(path).delete()
    logger.info(f"Replacing the run in {RunFolder(path)}.")


def resume(path: Path, overrides: Overrides, context: Context) -> Outcome:
    overrides.refuse_sweep_options()
    changes, run = compose_changes(overrides, Catalog()), RunFolder.open(path)
    with run.locked():
        return _run_training(ready_to_train(config_to_resume(run, changes, context.trust)), run, context)


def config_to_resume(run: RunFolder, changes: Changes, trust: Trust) -> Config:
    if run.read_record().get("kind") != "train":
        raise UsageError(f"{run.path} holds only evaluations or videos, so there is nothing to resume.")
    if "run_dir" in changes.values:
        raise UsageError("run_dir cannot be changed on resume. Move or copy the folder, and resume it there.")
    tree = trust.open(run.read_config())
    stored = read_config(tree)
    # A time limit belongs to the command that it was typed on.
    values = {"max_minutes": None, "schedule_steps": stored.schedule_steps} | changes.values
    wanted = with_eval_env_read(
        read_config(with_changes(tree, with_typed_switches(tree, replace(changes, values=values))))
    )
    _check_changes(stored, wanted, "These would make the checkpoint meaningless")
    return _continued(stored, wanted)


def _check_changes(stored: Config, wanted: Config, problem: str, *ignored: str) -> None:
    if refused := refused_changes(stored, wanted, (*RESUMABLE_KEYS, *ignored)):
        raise UsageError(
            f"{problem}: {'; '.join(refused)}.\nOn resume you can change {listed(RESUMABLE_KEYS)}."
        )


def _continued(stored: Config, wanted: Config) -> Config:
    """Says what the changes mean, and keeps the schedules' length when `steps` changes."""
    if wanted.threads != stored.threads:
        logger.warning(
            f"threads was {stored.threads}. Another number can round differently, and end elsewhere."
        )
    if wanted.env.pickled != stored.env.pickled:
        logger.warning(
            f"{wanted.env.label} has been defined anew, and rlrun cannot tell whether it is the same env."
        )
    if wanted.eval != stored.eval:
        logger.info("The new eval settings hold for evaluations still to come. `rlrun eval` makes one now.")
    if wanted.steps == stored.steps:
        return wanted
    schedule_steps = stored.schedule_steps or stored.steps
    if wanted.steps > schedule_steps:
        logger.info(
            f"With {wanted.steps:,} steps, schedules hold their last value from step {schedule_steps:,}."
        )
    return replace(wanted, schedule_steps=schedule_steps)


def ready_to_train(config: Config, this_machine: bool = True) -> Config:
    """The completed config, unless it cannot work. A cluster's node has other memory and GPUs."""
    if config.env.simulated:
        raise UsageError(
            "env.simulated=true is for eval and record. To train in a model, use runner=world_model."
        )
    config = completed(config)
    if this_machine:
        check_memory(config, training=True)
        check_device(config.device)
        check_wandb(config.wandb.project)
    if config.network.encoder:
        build_policy(config, "cpu")  # its faults are named before there is a folder
    scored = evaluated(config)
    if not config.is_baseline:
        check_spaces(
            scored,
            spaces_of(config.played_env.spec),
            [f"eval.{key}" for key in own_env_keys(to_tree(config))],
        )
    check_imagined_video(config)
    if (
        config.plans
        and not config.plans_in_learned_model
        and (config.eval.episodes or config.record.episodes)
    ):
        # An env that cannot be copied is refused now, not after training.
        with model_for(scored.with_traits(find_traits(scored.env, config.env_timeout))):
            pass
    return config


def _run_training(config: Config, run: RunFolder, context: Context) -> Outcome:
    warn_about_training(config)
    logger.info(f"Run folder: {run}")
    traits = _stored_traits(run) if run.checkpoints.steps() else _new_traits(config)
    for sentence in traits.in_words(config.env.label):
        logger.info(sentence)
    config = scored = _with_traits(config, traits)
    if config.eval.env:  # before training's envs are open, since only one copy may be
        scored = evaluated(config)
        scored = scored.with_traits(find_traits(scored.env, config.env_timeout))
    return TrainingLoop(config, scored, run, context).run()


def _new_traits(config: Config) -> Traits:
    traits = find_traits(config.env, config.env_timeout)
    if not (config.init_from and config.agent.uses_policy):
        return traits
    # The source's weights expect observations on the source's scales.
    return replace(traits, scales=Traits.from_data(open_source(config).traits).scales)


def _stored_traits(run: RunFolder) -> Traits:
    try:
        return Traits.from_data(run.read_record().get("traits", {}))
    except (TypeError, AttributeError) as error:
        raise UsageError(f"The traits in {run}'s {RECORD} cannot be read ({error}).") from error


def _with_traits(config: Config, traits: Traits) -> Config:
    """An env that allows only one copy collects longer rollouts, so that each update keeps its size."""
    if traits.copies == "one" and config.num_envs > 1:
        runner = config.runner
        if isinstance(runner, RunnerConfig):
            runner = replace(runner, rollout_steps=config.steps_per_update)
        config = replace(config, num_envs=1, runner=runner, replicas=1)
    return config.with_traits(traits)


def _folder_name(config: Config) -> str:
    learner = target_of("runner", config.runner) if config.agent.uses_policy else agent_name(config.agent)
    parts = [config.env.label, learner, target_of("wrapper", config.wrapper)]
    return config.name or "-".join([*(part for part in parts if part != "none"), f"seed{config.seed}"])
