"""`rlrun eval-model`: scores a world model on held-out stretches, and films it beside the real game."""

from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.parts import target_of
from rlrun.config.stored import check_spaces
from rlrun.context import Context
from rlrun.core.errors import UsageError
from rlrun.core.protocols import Progress
from rlrun.core.records import Array
from rlrun.core.seeding import derive_rng
from rlrun.core.torch_setup import check_device
from rlrun.evaluation.agent_source import Subject
from rlrun.runners.world.pictures import picture_of
from rlrun.runners.world.scoring import FIGURES, retrace, score_stretches
from rlrun.runs.folder import RunFolder
from rlrun.video.comparison import FRAMES_PER_SECOND, Comparison
from rlrun.video.encoder import open_video, with_kind
from rlrun.video.overlay import Tally

_BLACK_FRAMES = 2


def evaluate_model(subject: Subject, overrides: list[str], context: Context) -> dict[str, Any]:
    lengths = _checked_lengths(subject, overrides)
    stretches = {length: _held_out(subject, length) for length in lengths}
    if not len(stretches[lengths[0]]):
        raise UsageError(f"{_too_short(subject, lengths[0])}\nLower eval.ratios, or train for more steps.")
    with subject.results_folder(context, "eval") as folder:
        return _score_and_film(subject, folder, stretches, overrides, context)


def _score_and_film(
    subject: Subject, folder: RunFolder, stretches: dict[int, Array], overrides: list[str], context: Context
) -> dict[str, Any]:
    config, options, lengths = subject.config, subject.config.eval, list(stretches)
    notes = subject.warn_of_changed_code()
    metrics: dict[str, float | None] = {}
    context.progress.begin("Scoring the model", len(lengths))
    for done, (length, first_moves) in enumerate(stretches.items(), 1):
        figures: dict[str, float | None] = {
            prefix + name: None for prefix in ("", "baseline/") for name in FIGURES
        }
        if len(first_moves):
            figures = score_stretches(
                subject.world_model, subject.experience, first_moves, length, options.reward_tolerance
            )
        metrics |= {f"{name}/at_{length}": value for name, value in figures.items()}
        context.progress.advance(done)
    result = {
        "step": subject.step,
        "env": config.env.label,
        "protocol": config.env.spec.protocol,
        "overrides": overrides,
        "stretches": {f"at_{length}": len(first_moves) for length, first_moves in stretches.items()},
        "metrics": metrics,
        "notes": notes + [_too_short(subject, length) for length in lengths if not len(stretches[length])],
    }
    file = folder.evaluations.save(result, kind="model")
    longest = max(length for length in lengths if len(stretches[length]))
    filmed = stretches[longest][: config.record.stretches]
    video = str(_film(subject, folder, filmed, longest, context.progress)) if len(filmed) else None
    return {"run": str((subject.run or folder).path), "file": str(file), **result, "video": video}


def _checked_lengths(subject: Subject, overrides: list[str]) -> list[int]:
    config = subject.config
    if not config.world or not subject.checkpoint:
        raise UsageError(
            f"This run was trained with runner={target_of('runner', config.runner)}, which learns no model. "
            "eval-model needs a run of runner=world_model."
        )
    if not config.eval.ratios:
        raise UsageError("eval.ratios is empty. Give at least one value.")
    check_device(config.device)
    check_spaces(config, subject.checkpoint, overrides)
    # The small addition keeps 0.58 × 50 from falling just short of 29.
    return sorted({max(int(ratio * config.world.rollout_length + 1e-9), 1) for ratio in config.eval.ratios})


def _held_out(subject: Subject, length: int) -> Array:
    """The first moves of stretches, drawn evenly and in a random order."""
    options, windows = subject.config.eval, subject.experience.windows(length, held_out=True)
    return derive_rng(options.seed, "stretches", length).permutation(windows)[: options.stretches]


def _too_short(subject: Subject, length: int) -> str:
    experience = subject.experience
    longest = experience.moves_left(experience.windows(1, held_out=True)).max(initial=0)
    found = f"the longest has {longest}" if longest else "the run has not begun its second episode"
    return f"No held-out episode is long enough for {length} steps: {found}."


def _film(subject: Subject, folder: RunFolder, first_moves: Array, length: int, progress: Progress) -> Path:
    model, comparison = subject.world_model, Comparison()
    names = [
        with_kind(name, "model") for name in folder.video_names(subject.step, subject.config.record.format)
    ]
    progress.begin("Filming the model", len(first_moves))
    with open_video(names, FRAMES_PER_SECOND) as sink:
        for done, first in enumerate(first_moves, 1):
            simulated = real = Tally(steps=-1)
            for moment in retrace(model, subject.experience, first[None], length):
                simulated = simulated.after(float(moment.simulated_reward[0]))
                real = real.after(float(moment.real_reward[0]))
                pictures = picture_of(model, moment.simulated, 0), picture_of(model, moment.real, 0)
                sink.write(frame := comparison.draw(*pictures, simulated, real))
            for _ in range(_BLACK_FRAMES * (done < len(first_moves))):
                sink.write(np.zeros_like(frame))
            progress.advance(done)
    assert sink.path is not None
    return sink.path
