"""Checkpoints, and the replays beside them."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlrun.core.records import State
from rlrun.core.ring_buffers import RingBuffer


def migrate(content: dict[str, Any]) -> None:
    state = content.get("state", {})
    if content["format"] < 2:
        content["replay"] = []
        if "novelty" in (wrapper := state.get("wrapper", {})):
            wrapper["model"] = wrapper.pop("novelty")
    if content["format"] < 3:
        content["code"] = {}
        if "log_deviation" in (policy := state.get("policy", {})):
            policy["log_std"] = policy.pop("log_deviation")
    if content["format"] < 4:
        content["traits"] = {}
        _to_format_4(state)


def _to_format_4(state: dict[str, Any]) -> None:
    for part in list(_dicts_in(state)):
        if (
            centring := part.pop("centring", None)
        ) is not None:  # DQN's [A, A] matrix, with a block for each choice
            first = (centring != 0).fill_diagonal_(True).byte().argmax(1)
            part["choice_of"] = (first[:, None] == first.unique()).float()
        if (mean := part.get("value_head.moments.mean")) is not None:
            part["value_head._extra_state"] = mean.new_ones(())
        if {"rng", "epsilon"} <= part.keys() or "log_alpha" in part:  # DQN's or SAC's
            part["goals"] = None
        if {"rng", "epsilon"} <= part.keys():
            part |= {"resets": part.get("resets", 0), "copy": part.pop("online", None) or part.pop("target")}
        if "imagined_steps" in part:  # a world model's
            part["optimizer"].setdefault("losses", np.zeros(0, np.float32))
        if {"history", "digests"} <= part.keys():
            part["history"]["pasts"], part["attributes"] = [], [None] * len(part["digests"])
    state.setdefault("recent_scores", [])
    if "collector" in state:
        collector = state["collector"]
        played = collector["envs"].get("history", {}).get("actions", [()] * len(collector["rngs"]))
        collector["rngs"] = json.dumps(collector["rngs"])
        collector["first"] = [[not len(actions)] for actions in played]
        state["outliers"] = {"largest": 0.0, "has_had_one": [False] * len(played)}


def optimizer_state(stored: State, optimizer: Any) -> State:
    """Formats 1 and 2 hold each moment in one tensor, with each weight's part padded to 16 numbers.

    Only the optimiser knows its weights' layout, so this waits until it loads the state.
    """
    if "mean" not in stored:
        return stored
    saved, offset = optimizer.state_dict(), 0
    for group, numbered in zip(optimizer.param_groups, saved["param_groups"], strict=True):
        for weight, number in zip(group["params"], numbered["params"], strict=True):
            layout = weight.shape, weight.stride(), offset
            state = saved["state"][number] = {"exp_avg": stored["mean"].as_strided(*layout)}
            if not group["muon"]:
                state |= {"exp_avg_sq": stored["square"].as_strided(*layout), "step": stored["steps"]}
            offset += math.ceil(weight.numel() / 16) * 16
    return saved


def add_missing_rings(rings: dict[str, RingBuffer]) -> None:
    """Before format 4, most replays kept only the next observation's action mask, and never read this one."""
    for name, ring in rings.items():
        if name.endswith("/legal_before") and not ring.count:
            for start, masks in rings[name.replace("before", "after")].pieces_from(0):
                ring.put_back(start, masks)


def _dicts_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        for item in value.values():
            yield from _dicts_in(item)
