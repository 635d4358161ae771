"""Films episodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from rlrun.core.errors import UsageError
from rlrun.core.protocols import Progress
from rlrun.core.records import Array, Episode
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.experiment.playing import Player
from rlrun.experiment.schema import Config
from rlrun.runs.overlay import Overlay, Thoughts, unstacked
from rlrun.runs.video import FrameSink

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


def can_record(config: Config) -> bool:
    return config.env.spec.can_render or bool(config.env.spec.image_keys)


def check_recordable(config: Config) -> None:
    if not can_record(config):
        raise UsageError(
            f"{config.env.label} cannot be recorded: it has no rgb_array render mode and shows no image."
        )
    if not config.record.episodes:
        raise UsageError("record.episodes=0 leaves nothing to record. Give 1 or more.")


def record(
    config: Config,
    policy: Policy | None,
    numbers: Iterable[int],
    open_sink: Callable[[int], AbstractContextManager[FrameSink]],
    progress: Progress,
) -> list[dict[str, Any]]:
    """Film each of the numbered episodes into the sink opened for it."""
    spec, options = config.played_env.spec, config.record
    temp = config.score.temp if options.temp is None else options.temp
    noops = config.score.noops if options.noops is None else options.noops
    agent = config.agent.build(spec, policy, temp or 0.0)
    videos = []
    with SimulatorBatch(
        config.played_env,
        1,
        workers=0 if config.workers == 0 else 1,  # keeps an env's pygame apart from --watch's
        timeout=config.env_timeout,
        max_steps=options.max_steps,
        render=spec.can_render,
    ) as envs:
        for number in numbers:
            progress.begin(f"Recording episode {number + 1} of {options.episodes}", 0)
            player = Player(envs, agent, config.eval.seed, noops if spec.has_noop else None)
            player.start({0: number})
            with open_sink(number) as sink:
                for frame, episode in _frames(config, envs, player):
                    sink.write(frame)
                    progress.advance(sink.frames_written)
                    if episode:
                        facts = {
                            "return": episode.total_return,
                            "length": episode.length,
                            "capped": episode.capped,
                        }
                        facts |= {"seed": episode.seed, "info": episode.info, "protocol": spec.protocol}  # type: ignore[dict-item]
            videos.append({"path": None if sink.path is None else str(sink.path), **facts})
    return videos


def _frames(config: Config, envs: SimulatorBatch, player: Player) -> Iterator[tuple[Array, Episode | None]]:
    """A frame for the start and one after each step. The last comes with the finished episode."""
    spec = envs.spec
    overlay = Overlay(spec.actions)
    image_key = next(iter(spec.image_keys), None)
    total = reward = 0.0
    steps, episode = 0, None
    while True:
        decision = player.decide()
        seen = (
            unstacked(envs.observation.arrays[image_key][0, 0], spec.observation[image_key])
            if image_key
            else []
        )
        thoughts = None
        if config.record.details:
            vectors = [
                array[0, 0] for key, array in envs.observation.arrays.items() if key not in spec.image_keys
            ]
            action = None if episode else decision.action[0, 0]
            thoughts = Thoughts(
                seen, vectors, decision.distribution[0, 0], action, float(decision.value[0, 0, 0])
            )
        yield (
            overlay.draw(envs.render(0) if spec.can_render else seen[-1], total, reward, steps, thoughts),
            episode,
        )
        if episode:
            return
        step = player.step(decision)
        episode = next(iter(step.episodes), None)
        if step.ended and not episode:  # lost to a fault, and begun again
            total, reward, steps = 0.0, 0.0, 0
        else:
            reward = float(step.reward[0].mean())
            total, steps = total + reward, steps + 1
