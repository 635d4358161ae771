"""`rlrun eval-model`: scores a world model on held-out segments, and records it beside the real game."""

from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.devices import check_device
from rlrun.config.parts import target_of
from rlrun.config.stored import check_spaces
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.core.protocols import Progress
from rlrun.core.records import Array
from rlrun.core.seeding import derive_rng
from rlrun.evaluation.agent_source import AgentSource
from rlrun.runners.world.config import WORLD_MODEL
from rlrun.runners.world.pictures import picture_of
from rlrun.runners.world.scoring import METRICS, retrace, score_segments
from rlrun.runs.folder import RunFolder
from rlrun.video.comparison import FRAMES_PER_SECOND, Comparison
from rlrun.video.encoder import open_video, with_kind
from rlrun.video.overlay import Tally

_BLACK_FRAMES = 2


def evaluate_model(source: AgentSource, overrides: list[str], context: Context) -> dict[str, Any]:
    lengths = _checked_lengths(source, overrides)
    segments = {length: _held_out(source, length) for length in lengths}
    if not len(segments[lengths[0]]):
        raise UsageError(f"{_too_short(source, lengths[0])}\nLower eval.ratios, or train for more steps.")
    with source.results_folder(context, "eval") as folder:
        return _score_and_record(source, folder, segments, overrides, context)


def _score_and_record(
    source: AgentSource, folder: RunFolder, segments: dict[int, Array], overrides: list[str], context: Context
) -> dict[str, Any]:
    config, options, lengths = source.config, source.config.eval, list(segments)
    notes = source.warn_of_changed_code()
    metrics: dict[str, float | None] = {}
    context.progress.begin("Scoring the model", len(lengths))
    for done, (length, first_transitions) in enumerate(segments.items(), 1):
        scores: dict[str, float | None] = {
            prefix + name: None for prefix in ("", "baseline/") for name in METRICS
        }
        if len(first_transitions):
            scores = score_segments(
                source.world_model, source.experience, first_transitions, length, options.reward_tolerance
            )
        metrics |= {f"{name}/at_{length}": value for name, value in scores.items()}
        context.progress.advance(done)
    result = {
        "step": source.step,
        "env": config.env.label,
        "protocol": config.env.spec.protocol,
        "overrides": overrides,
        "stretches": {
            f"at_{length}": len(first_transitions) for length, first_transitions in segments.items()
        },
        "metrics": metrics,
        "notes": notes + [_too_short(source, length) for length in lengths if not len(segments[length])],
    }
    file = folder.evaluations.save(result, kind="model")
    longest = max(length for length in lengths if len(segments[length]))
    recorded = segments[longest][: config.record.stretches]
    video = str(_write_video(source, folder, recorded, longest, context.progress)) if len(recorded) else None
    return {"run": str((source.run or folder).path), "file": str(file), **result, "video": video}


def _checked_lengths(source: AgentSource, overrides: list[str]) -> list[int]:
    config = source.config
    if WORLD_MODEL not in config.runner.MODELS or not source.checkpoint:
        raise UsageError(
            f"This run was trained with runner={target_of('runner', config.runner)}, which learns no model. "
            "eval-model needs a run of runner=world_model."
        )
    if not config.eval.ratios:
        raise UsageError("eval.ratios is empty. Give at least one value.")
    check_device(config.device)
    check_spaces(config, source.checkpoint.spaces, overrides)
    # The small addition keeps 0.58 × 50 from falling just short of 29.
    return sorted(
        {max(int(ratio * source.world_config.rollout_length + 1e-9), 1) for ratio in config.eval.ratios}
    )


def _held_out(source: AgentSource, length: int) -> Array:
    """The first transitions of segments, drawn evenly and in a random order."""
    options, windows = source.config.eval, source.experience.windows(length, held_out=True)
    return derive_rng(options.seed, "stretches", length).permutation(windows)[: options.stretches]


def _too_short(source: AgentSource, length: int) -> str:
    experience = source.experience
    longest = experience.transitions_left(experience.windows(1, held_out=True)).max(initial=0)
    found = f"the longest has {longest}" if longest else "the run has not begun its second episode"
    return f"No held-out episode is long enough for {length} steps: {found}."


def _write_video(
    source: AgentSource, folder: RunFolder, first_transitions: Array, length: int, progress: Progress
) -> Path:
    model, comparison = source.world_model, Comparison()
    names = [
        with_kind(name, "model") for name in folder.video_names(source.step, source.config.record.format)
    ]
    progress.begin("Recording the model", len(first_transitions))
    with open_video(names, FRAMES_PER_SECOND) as sink:
        for done, first in enumerate(first_transitions, 1):
            simulated = real = Tally(steps=-1)
            for moment in retrace(model, source.experience, first[None], length):
                simulated = simulated.after(float(moment.simulated_reward[0]))
                real = real.after(float(moment.real_reward[0]))
                pictures = picture_of(model, moment.simulated, 0), picture_of(model, moment.real, 0)
                sink.write(frame := comparison.draw(*pictures, simulated, real))
            for _ in range(_BLACK_FRAMES * (done < len(first_transitions))):
                sink.write(np.zeros_like(frame))
            progress.advance(done)
    assert sink.path is not None
    return sink.path
