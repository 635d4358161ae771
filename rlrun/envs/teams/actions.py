"""One action space that holds those of all of a team's agents. What an agent lacks is masked."""

import itertools
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.core.errors import UsageError
from rlrun.core.records import ActionSpec, Array
from rlrun.envs.spaces.actions import action_codec


class TeamActions:
    def __init__(self, own_spaces: list[spaces.Space[Any]], revision: int) -> None:
        self._codecs = [action_codec(space, revision) for space in own_spaces]
        own = [codec.spec for codec in self._codecs]
        self.spec = _holding_all(own)
        # Where each agent's own options or dimensions stand among the A.
        self.places = [
            np.arange(len(each.names))
            if each.mixed
            else np.concatenate([whole.start + np.arange(size) for whole, size in _paired(self.spec, each)])
            for each in own
        ]
        self.usable = np.zeros((len(own), len(self.spec.names)), bool)  # [N, A]
        for usable, places, each in zip(self.usable, self.places, own, strict=True):
            usable[places] = True
            # A choice that the agent does not have always falls on its first option.
            usable[[group.start for group in self.spec.groups[len(each.groups) :]]] = True

    def for_env(self, agent: int, action: Any) -> Any:
        codec = self._codecs[agent]
        if self.spec.shape:
            action = action[: codec.spec.shape[0]] if codec.spec.shape else action[0]
        return codec.for_env(action)

    def legal(self, agent: int, mask: Any) -> Array | None:
        """[A] bool, from a mask in the agent's own terms. None if it leaves no move."""
        codec, legal = self._codecs[agent], self.usable[agent].copy()
        legal[self.places[agent]] = own = codec.read_mask(mask)
        return legal if codec.leaves_a_move(own) else None


def _sizes(spec: ActionSpec) -> list[int]:
    return [group.stop - group.start for group in spec.groups]


def _paired(whole: ActionSpec, own: ActionSpec) -> list[tuple[slice, int]]:
    return list(zip(whole.groups, _sizes(own), strict=False))


def _holding_all(own: list[ActionSpec]) -> ActionSpec:
    if any(each.mixed for each in own):
        if len(set(own)) > 1:
            raise UsageError(
                "This env's actions mix discrete and continuous parts, and differ between its agents. "
                "They share one actor, so such actions must be the same for all."
            )
        return own[0]
    if len({each.continuous for each in own}) > 1:
        raise UsageError(
            "Some of this env's agents have Box actions and others have discrete ones. "
            "They share one actor, so all must be of one kind."
        )
    if not any(each.choices for each in own):
        names = max((each.names for each in own), key=len)
        return ActionSpec(names, continuous=own[0].continuous, bounded=all(each.bounded for each in own))
    choices = tuple(map(max, itertools.zip_longest(*map(_sizes, own), fillvalue=0)))
    names = tuple(f"[{place}] {option}" for place, count in enumerate(choices) for option in range(count))
    return ActionSpec(names, choices)
