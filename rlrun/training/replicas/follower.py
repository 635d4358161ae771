"""A follower's main program. It plays its share of the envs, and does what the leader does."""

import contextlib
import gc
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from rlrun.config.devices import set_up_torch
from rlrun.config.schema import Config
from rlrun.core.errors import ReplicaLost, RlrunError
from rlrun.core.reducer import REDUCER
from rlrun.system.children import serve_parent
from rlrun.system.progress import PlainDisplay
from rlrun.system.torch_setup import prepare_process
from rlrun.training.replicas.local import Follower
from rlrun.training.replicas.shares import own_envs


def follow(when_ready: Callable[[], None] = lambda: None) -> None:
    """The leader announces a run's config, then each of its calls, then None. Another None ends it all."""
    while config := REDUCER.group.announce(None):
        _follow_one_run(config, when_ready)


def _follow_one_run(config: Config, when_ready: Callable[[], None]) -> None:
    with own_envs(config) as envs, PlainDisplay(quiet=True).shown() as display:
        # Imported only now, so that the simulators start while torch loads.
        from rlrun.training.state import TrainingState

        device = set_up_torch(config)
        when_ready()
        state = TrainingState(config, envs, device, True, display)
        while call := REDUCER.group.announce(None):
            name, given, named = call
            getattr(state, name)(*given, **named)


def _serve(connection: Connection, _folder: Path) -> None:
    prepare_process()
    gc.set_threshold(10_000)
    with REDUCER.over(group := Follower(connection)):
        try:
            follow(group.start_heartbeat)
        except (EOFError, ConnectionError):
            pass  # the leader has hung up
        except Exception as error:
            told = (
                error
                if isinstance(error, RlrunError)
                else ReplicaLost(f"Replica {group.rank} failed:\n{traceback.format_exc()}")
            )
            with contextlib.suppress(EOFError, ConnectionError):
                group.exchange(told)
    gc.freeze()  # the interpreter would search all of torch for garbage on its way out


if __name__ == "__main__":
    serve_parent(_serve)
