"""Records episodes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from rlrun.config.schema import Config
from rlrun.core.errors import UsageError
from rlrun.core.planning import Model
from rlrun.core.protocols import PlayedEnvs, Progress, Wrapper
from rlrun.core.records import Episode
from rlrun.envs.batch.simulators import SimulatorBatch
from rlrun.evaluation.imagined_video import ImaginedVideo
from rlrun.evaluation.planning import PlanningPlayer, player_for
from rlrun.evaluation.playing import EpisodePlayer
from rlrun.evaluation.watched_bonus import WatchedBonus
from rlrun.video.encoder import FrameSink
from rlrun.video.overlay import Overlay, Tally, Thoughts, seen_frames

if TYPE_CHECKING:
    from rlrun.networks.policy import Policy


def check_can_record(config: Config) -> None:
    if not (config.env.simulated or config.env.spec.can_render or config.env.spec.image_keys):
        raise UsageError(
            f"{config.env.label} cannot be recorded: it has no rgb_array render mode in "
            'metadata["render_modes"], and shows no image.'
        )


def shows_imagination(config: Config) -> bool:
    """Whether the planner's copies must be able to draw themselves."""
    return config.record.imagined and config.env.spec.can_render


def check_recordable(config: Config) -> None:
    check_can_record(config)
    if not config.record.episodes:
        raise UsageError("record.episodes=0 leaves nothing to record. Give 1 or more.")
    check_imagined_video(config)


def check_imagined_video(config: Config) -> None:
    if config.record.imagined and not config.plans:
        raise UsageError(
            "record.imagined=true records a planner's rollouts. It needs agent=planner or agent=mcts."
        )


def recording_env(config: Config) -> SimulatorBatch:
    return SimulatorBatch(
        config.played_env,
        1,
        workers=int(not config.played_env.spec.sturdy if config.workers is None else config.workers > 0),
        timeout=config.env_timeout,
        max_steps=config.record.max_steps,
        render=config.played_env.spec.can_render,
    )


def record(
    config: Config,
    envs: PlayedEnvs,
    model: Model | None,
    policy: Policy | None,
    wrapper: Wrapper | None,
    numbers: Iterable[int],
    open_sink: Callable[[int, str], AbstractContextManager[FrameSink]],
    progress: Progress,
) -> list[dict[str, Any]]:
    """Record each of the numbered episodes. `open_sink` takes the number, and a second video's kind or ""."""
    spec, options = envs.spec, config.record
    temp = config.score.temp if options.temp is None else options.temp
    noops = config.score.noops if options.noops is None else options.noops
    agent = config.agent.build(spec, policy, temp or 0.0)
    videos = []
    for number in numbers:
        progress.begin(f"Recording episode {number + 1} of {options.episodes}", 0)
        player = player_for(config, envs, agent, model, noops if spec.has_noop else None)
        player.start({0: number})
        with contextlib.ExitStack() as stack:
            # The second video is finished first: a resume takes the main one as the sign that both are.
            sink, imagined = stack.enter_context(open_sink(number, "")), None
            if options.imagined and model:
                second = stack.enter_context(open_sink(number, "imagined"))
                imagined = ImaginedVideo(model, second, options.imagined_every)
            bonus = WatchedBonus(wrapper) if wrapper and options.bonus else None
            episode = _write_video(envs, player, options.details, bonus, sink, imagined, progress)
        videos.append(
            {
                "path": sink.path and str(sink.path),
                "return": episode.total_return,
                "length": episode.length,
                "capped": episode.capped,
                "seed": episode.seed,
                "info": episode.info,
                "protocol": spec.protocol,
                "simulated": config.env.simulated,
                "foresight": model and model.foresight,
                "imagined": imagined and str(imagined.sink.path),
            }
        )
    return videos


def _write_video(
    envs: PlayedEnvs,
    player: EpisodePlayer,
    details: bool,
    bonus: WatchedBonus | None,
    sink: FrameSink,
    imagined: ImaginedVideo | None,
    progress: Progress,
) -> Episode:
    """A frame for the start and one after each step."""
    spec = envs.spec
    overlay = Overlay(spec.actions)
    tally, episode = Tally(), None
    while True:
        decision = player.decision()
        planner = player.planner if isinstance(player, PlanningPlayer) else None
        plan = planner.plan if planner and not episode else None
        agent = int(envs.observation.present[0].argmax())  # of a team, the first that is there
        shows_its_view = details or planner or not spec.can_render
        seen = seen_frames(spec, envs.observation, agent) if shows_its_view else []
        picture = envs.render(0) if spec.can_render else seen[-1]
        thoughts = None
        if details or planner:
            arrays = envs.observation.arrays
            thoughts = Thoughts(
                frames=seen,
                vectors=[arrays[key][0, agent] for key in spec.own_keys if key not in spec.image_keys],
                distribution=decision.distribution[0, agent],
                action=None if episode else decision.action[0, agent],
                value=float(plan.values[plan.chosen] if plan else decision.value[0, agent, 0]),
                plan=plan,
                who=spec.team[agent] if spec.team else Thoughts.who,
            )
        frame = overlay.draw(picture, tally, thoughts)
        sink.write(bonus.under(frame) if bonus else frame)
        if imagined:
            imagined.add(picture, tally, plan if planner and planner.steps_held == 1 else None)
        if episode:
            return episode
        before, step = envs.observation, player.step()
        if bonus:
            bonus.add(agent, before, decision.action, step)
        episode = next(iter(step.episodes), None)
        if step.ended and not episode:  # a fault lost it, and it has begun again
            tally = Tally()
            if bonus:
                bonus.restart()
        else:
            tally = Tally(envs.return_so_far(0), float(step.reward[0].mean()), tally.steps + 1)
        progress.advance(sink.frames_written, player.status())
