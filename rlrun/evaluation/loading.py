"""The body of `rlrun.load`."""

import warnings
from pathlib import Path

from rlrun.config.provenance import changes_since, code_of
from rlrun.config.stored import config_for_playing
from rlrun.config.structuring import Changes
from rlrun.config.trust import Trust
from rlrun.evaluation.loaded import LoadedAgent
from rlrun.evaluation.loaded_team import LoadedTeam
from rlrun.runs.finding import open_checkpoints


def load_agent(path: Path, checkpoint: str, trust: bool) -> LoadedAgent:
    if checkpoint == "all":
        raise ValueError('rlrun.load opens one checkpoint: "last", "best" or a step.')
    (saved,) = open_checkpoints(path, checkpoint)
    config = config_for_playing(saved, path, Changes(), Trust(trust))
    if changes := changes_since(saved.code, code_of(config)):
        warnings.warn(changes, stacklevel=3)
    return (LoadedTeam if config.env.spec.team else LoadedAgent)(config, saved)
