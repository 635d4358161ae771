"""Left to itself, MuJoCo writes its warnings into MUJOCO_LOG.TXT in the user's folder."""

import functools
import logging
import sys

logger = logging.getLogger(__name__)


def log_mujoco_warnings() -> None:
    """Call once the env's module is imported. A handler that the user has set stands."""
    if (mujoco := sys.modules.get("mujoco")) and not mujoco.get_mju_user_warning():
        mujoco.set_mju_user_warning(_warn_once)


@functools.cache
def _warn_once(message: str) -> None:
    logger.warning(f"MuJoCo: {message}")
