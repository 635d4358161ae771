"""configs/tuned/: a file for each part, with a block for `all` envs, for each family, and for single envs."""

from rlrun.config.dicts import Tree
from rlrun.config.layers.catalog import BUILT_IN
from rlrun.config.parsing.yaml_files import read_yaml
from rlrun.config.parts import DEFAULT_LEARNER, LEARNER, TARGET, lineage, targets_in
from rlrun.envs.config import EnvConfig


def tuned_blocks(part: str) -> dict[str, Tree]:
    paths = (path for path in BUILT_IN.glob("tuned/*.yaml") if path.stem == part)
    return next(map(read_yaml, paths), {})


def tuned_layers(env: EnvConfig, chosen: Tree) -> dict[str, Tree]:
    """By file and block. Later ones win: the narrower block, and then the more particular part."""
    parts = ["all_parts"]
    for group in ("runner", "wrapper", "agent"):
        parts += lineage(group, chosen[group][TARGET])
    learners = []
    if "world_model" in parts:
        learners = lineage(LEARNER, targets_in(chosen).get(LEARNER, DEFAULT_LEARNER))
        parts += [f"world_model_{name}" for name in learners]
    files = {part: tuned_blocks(part) for part in learners + parts}
    if chosen["wrapper"].get("mode") == "replace":  # a weight would then look like the user's mistake
        for block in (block for blocks in files.values() for block in blocks.values()):
            block["wrapper"] = {
                key: each for key, each in block.get("wrapper", {}).items() if "coef" not in key
            }
    return {
        f"tuned/{part}.yaml: {scope}": _inside_a_world_model(blocks[scope])
        if part in learners
        else blocks[scope]
        for scope in ("all", env.family, env.subfamily or "", f"env {env.label}")
        for part, blocks in files.items()
        if scope in blocks
    }


def _inside_a_world_model(block: Tree) -> Tree:
    """A learner's tuned defaults, apart from those that count real steps and envs."""
    return {"runner": {"policy": block.get("runner", {})}, "eval": block.get("eval", {})}
