"""Past moves, to be drawn in stretches of up to n. A lane is one agent in one env; R is a batch's size."""

import bisect
from dataclasses import dataclass

import numpy as np

from rlrun.core.moves import Moves, Reader
from rlrun.core.records import Array, Arrays, ArraySpec, EnvSpec, Rollout
from rlrun.core.rings import Ring
from rlrun.runners.frames import FrameStore


@dataclass(frozen=True)
class Stretches:
    """R runs of up to n moves, each within one episode."""

    before: Arrays  # each [R, ...]: where the first move was made
    action: Array  # [R, ...]: the first move's
    taken: Array  # [R, n] bool: which of the n moves belong to the stretch
    moves: Moves  # those moves, stretch by stretch
    after: Arrays  # each [R, ...]: where the last move led
    legal_after: Array  # [R, A]
    over: Array  # [R] bool: the last move terminated, or lost a life

    def returns(self, reward: Array, gamma: float) -> tuple[Array, Array]:
        """From a reward for each of `moves`, [R] Σ γᵏ rₖ, and the [R] weight of the value of `after`."""
        rewards = np.zeros(self.taken.shape)
        rewards[self.taken] = reward
        return rewards @ gamma ** np.arange(self.taken.shape[1]), gamma ** self.taken.sum(1) * ~self.over


class Replay:
    """All of its state is in `rings`, a row of which holds one step of every lane."""

    def __init__(
        self, spec: EnvSpec, size: int, num_envs: int, rollout_steps: int, kind: type[Ring] = Ring
    ) -> None:
        self._lanes = lanes = num_envs * spec.num_agents
        steps = max(-(-size // num_envs), rollout_steps)
        self._stores = {
            key: FrameStore(part, _frames_for(part, steps, rollout_steps) * lanes, kind)
            for key, part in spec.observation.items()
        }
        self.rings = {
            "action": kind(steps, (lanes, *spec.actions.shape), spec.actions.dtype),
            "legal_after": kind(steps, (lanes, spec.num_actions), bool),
            **{name: kind(steps, (lanes,), np.float32) for name in ("reward", "env_bonus")},
            **{name: kind(steps, (lanes,), bool) for name in ("over", "ended", "follows")},
        }
        if spec.team:
            self.rings["acted"] = kind(steps, (lanes,), bool)
        for key, part in spec.observation.items():
            self.rings[f"frames/{key}"] = self._stores[key].ring
            for side in ("before", "after"):
                self.rings[f"{side}/{key}"] = kind(steps, (lanes, part.frames), np.int64)

    @staticmethod
    def bytes_per_move(spec: EnvSpec) -> int:
        parts = spec.observation.values()
        steps = 10**6  # so many that the spare frames do not count
        frames = sum(_frames_for(part, steps, 0) * part.nbytes // part.frames // steps for part in parts)
        return frames + 16 * sum(part.frames for part in parts) + spec.num_actions + 20

    @property
    def steps(self) -> int:
        """How many steps of each lane have ever been added."""
        return self.rings["action"].count

    def add(self, rollout: Rollout) -> None:
        def by_lane(array: Array) -> Array:
            return array.reshape(len(array), self._lanes, *array.shape[3:])

        endings, rings = rollout.endings, self.rings
        ended = np.zeros(rollout.reward.shape, bool)
        if (present := rollout.observation.present) is not None:
            rings["acted"].append(by_lane(present[:-1]))
            ended |= ~present[1:] | rollout.truncated
        ended[endings.time, endings.env] = True
        ended = by_lane(ended)
        seen = {key: by_lane(array) for key, array in rollout.observation.arrays.items()}
        reached = {key: by_lane(rollout.next_observation(key)) for key in seen}
        follows = np.concatenate([self._carried_on(seen)[None], ~ended[:-1]])
        for key, store in self._stores.items():
            before, after = rings[f"before/{key}"], rings[f"after/{key}"]
            # Vectors are small. Two for each move keep their ring in step with the moves.
            for time, following in enumerate(follows & store.holds_images):
                numbers = after.at(after.count - 1).copy()
                if not following.all():
                    numbers[~following] = store.add(seen[key][time, ~following])
                before.append(numbers[None])
                after.append(store.add_following(reached[key][time], seen[key][time], numbers)[None])

        legal_after = rollout.observation.action_mask[1:].copy()
        legal_after[endings.time, endings.env] = endings.observation.action_mask
        rings["legal_after"].append(by_lane(legal_after))
        rings["action"].append(by_lane(rollout.action))
        rings["reward"].append(by_lane(rollout.reward))
        rings["env_bonus"].append(by_lane(rollout.env_bonus))
        rings["over"].append(by_lane(rollout.terminated | rollout.life_lost))
        rings["ended"].append(ended)
        rings["follows"].append(follows)

    def _carried_on(self, seen: Arrays) -> Array:
        """[lanes]: whether a rollout opens where the last one stopped. An inexact resume may not."""
        if not self.steps:
            return np.zeros(self._lanes, bool)
        carried = ~self.rings["ended"].at(self.steps - 1)
        for key, store in self._stores.items():
            last = store.read(self.rings[f"after/{key}"].at(self.steps - 1))
            carried &= (last == seen[key][0]).reshape(self._lanes, -1).all(1)
        return carried

    def draw(self, count: int, n_step: int, rng: np.random.Generator) -> Stretches:
        """Stretches that start evenly over all stored moves. They are shorter where they meet an end."""
        rings = self.rings
        start, lane = self._draw_moves(count, rng)
        times, lanes = np.broadcast_arrays(start[:, None] + np.arange(n_step), lane[:, None])
        taken = (times < self.steps) & rings["follows"].at(times, lanes) & ~rings["over"].at(times - 1, lanes)
        taken[:, 0] = True
        taken = np.logical_and.accumulate(taken, axis=1)
        last = start + taken.sum(1) - 1
        each = times[taken], lanes[taken]
        return Stretches(
            before={key: self._reader("before", start, lane)(key, 0) for key in self._stores},
            action=rings["action"].at(start, lane),
            taken=taken,
            moves=Moves(
                action=rings["action"].at(*each),
                reward=rings["reward"].at(*each),
                env_bonus=rings["env_bonus"].at(*each),
                read_before=self._reader("before", *each),
                read_after=self._reader("after", *each),
            ),
            after={key: self._reader("after", last, lane)(key, 0) for key in self._stores},
            legal_after=rings["legal_after"].at(last, lane),
            over=rings["over"].at(last, lane),
        )

    def _draw_moves(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """[R] steps and lanes. Where the agent was absent, it draws again."""
        steps, lanes = np.zeros((2, count), np.int64)
        oldest, due = self._oldest_whole_step(), np.arange(count)
        while len(due):
            steps[due] = rng.integers(oldest, self.steps, len(due))
            lanes[due] = rng.integers(self._lanes, size=len(due))
            due = due[~self.rings["acted"].at(steps[due], lanes[due])] if "acted" in self.rings else due[:0]
        return steps, lanes

    def _reader(self, side: str, times: Array, lanes: Array) -> Reader:
        return lambda key, channels: self._stores[key].read(
            self.rings[f"{side}/{key}"].at(times, lanes), channels
        )

    def _oldest_whole_step(self) -> int:
        """With very short episodes, frames are overwritten a little before the moves that use them."""

        def is_whole(step: int) -> bool:
            stores = self._stores.items()
            return all(
                self.rings[f"before/{key}"].at(step).min() >= store.ring.first for key, store in stores
            )

        first = self.rings["action"].first
        return first if is_whole(first) else bisect.bisect_left(range(self.steps), True, first, key=is_whole)


def _frames_for(part: ArraySpec, steps: int, rollout_steps: int) -> int:
    """A lane's frames, with room for episodes' first images, and for the most that a rollout can need."""
    usual = steps + steps // 50 if part.is_image else 2 * steps
    return usual + 2 * part.frames * (rollout_steps + part.frames)
