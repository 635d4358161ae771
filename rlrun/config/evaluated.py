"""`eval.env`: the keys in which the env of evaluations and videos differs from that of training."""

from dataclasses import replace

from rlrun.config.dicts import Tree, flattened, with_values
from rlrun.config.parts import TARGET
from rlrun.config.schema import Config
from rlrun.config.structuring import Changes, read_env, to_tree, with_changes
from rlrun.core.errors import UnknownKeyError, UsageError
from rlrun.envs.config import EnvConfig


def own_env_keys(tree: Tree) -> dict[str, object]:
    """Those that `eval.env` sets, by the dotted names that they have under `env`."""
    own = section.get("env") if isinstance(section := tree.get("eval"), dict) else None
    return flattened(own, "env.") if isinstance(own, dict) else {}


def evaluated_tree(tree: Tree) -> Tree:
    if f"env.{TARGET}" in (values := own_env_keys(tree)):
        raise UsageError(f"eval.env.{TARGET} cannot be set. Evaluation plays an env of the same kind.")
    return with_changes(tree, Changes(values=values)) if values else tree


def evaluated_env(tree: Tree) -> EnvConfig:
    try:
        return read_env(evaluated_tree(tree))
    except UnknownKeyError as error:
        raise UsageError(f"eval.{error}") from None


def evaluated(config: Config) -> Config:
    """As evaluations and videos play it."""
    return replace(config, env=evaluated_env(to_tree(config))) if config.eval.env else config


def with_eval_env_read(config: Config) -> Config:
    """So that `eval.env` holds values as `env` does, and not the text that was typed."""
    if not (keys := own_env_keys(to_tree(config))):
        return config
    env = evaluated(config).env
    read = flattened(to_tree(env) | env.pinned_values(), "env.")
    own = with_values({}, {key: read.get(key, value) for key, value in keys.items()})
    return replace(config, eval=replace(config.eval, env=own["env"]))
