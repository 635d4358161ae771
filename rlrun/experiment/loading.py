"""The body of `rlrun.load`."""

from pathlib import Path

from rlrun.experiment.loaded import LoadedAgent
from rlrun.experiment.loaded_team import LoadedTeam
from rlrun.experiment.stored import config_for_playing
from rlrun.experiment.trees import Changes
from rlrun.runs.finding import open_checkpoints


def load_agent(path: Path, checkpoint: str, trust: bool) -> LoadedAgent:
    if checkpoint == "all":
        raise ValueError('rlrun.load opens one checkpoint: "last", "best" or a step.')
    (saved,) = open_checkpoints(path, checkpoint)
    config = config_for_playing(saved, path, Changes(), trust)
    return (LoadedTeam if config.env.spec.team else LoadedAgent)(config, saved)
