"""Warns where layering makes a run differ from what its words and files seem to ask for."""

import logging
from pathlib import Path
from typing import Any

from rlrun.config.dicts import Tree
from rlrun.config.parts import TARGET
from rlrun.config.schema import Config

logger = logging.getLogger(__name__)


def warn_about_replaced_sections(saved: Path, start: Tree, choices: dict[str, str]) -> None:
    """A typed option replaces the file's section. A section that names another part was meant to go."""
    for group, option in choices.items():
        section = start.get(group)
        if (
            group in ("runner", "wrapper", "agent")
            and isinstance(section, dict)
            and section.keys() - {TARGET}
            and section.get(TARGET, option) == option
        ):
            logger.warning(
                f"{group}={option} replaces the {group} settings in {saved}. "
                f"To keep them, leave {group}= out, and let `{TARGET}` in that section name the {group}."
            )
    if "env" in choices and (
        kept := [each for each in ("network", "runner") if each in start.keys() - choices.keys()]
    ):
        logger.warning(
            f"The {' and '.join(kept)} settings in {saved} win over the defaults that are tuned for "
            f"env={choices['env']}."
        )


def warn_about_protocol(files: Tree, config: Config, typed: dict[str, Any]) -> None:
    """An Atari id brings its protocol along, over that of an experiment."""
    planned, used = files["env"].get("protocol"), getattr(config.env, "protocol", None)
    if planned and used and planned != used and "env.protocol" not in typed:
        logger.warning(
            f"This env's id stands for protocol {used}, which replaces the experiment's {planned}. "
            "The game's plain name, as in env=breakout, keeps that."
        )


def warn_about_keys_without_effect(config: Config, typed: dict[str, Any]) -> None:
    for key, reason in config.runner.keys_without_effect(config.network).items():
        if f"runner.{key}" in typed:
            logger.warning(f"runner.{key} has no effect {reason}.")


def warn_about_pinned_counts(files: Tree, config: Config, typed: dict[str, Any]) -> None:
    """Only their defaults shrink with the steps."""
    if "steps" in typed and isinstance(usual := files.get("steps"), int) and config.steps < usual:
        for key in config.runner.SHRINK_WITH_STEPS:
            if key in files["runner"] and f"runner.{key}" not in typed:
                logger.warning(
                    f"runner.{key}={getattr(config.runner, key)} is set for {usual:,} steps, and decides "
                    "how long the run takes. Lower it too, for a shorter run."
                )
