"""How an env is read and played, beyond what its spaces say."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

# Of the rules by which envs are read and played. Runs of formats 1 to 3 keep revision 1.
REVISION = 2
HUGE = 1e9  # of an observation


@dataclass(frozen=True)
class Scale:
    """Brings a Box into float32's comfortable range: (x − origin) × factor.

    A `HUGE` x is capped at `limit` first. Each list has an entry for each component of a vector,
    or one for a whole image.
    """

    origin: list[float]
    factor: list[float]
    limit: list[float]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How spaces become arrays."""

    revision: int = REVISION
    uint8_images_only: bool = False  # float images and grids of categories are read as flat vectors
    scales: dict[str, Scale] = field(default_factory=dict)  # by the observation's part


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a short trial found out about an env. The defaults describe one that needs no trial."""

    tried: bool = False
    copies: Literal["any", "one_per_process", "one"] = "any"  # how many may be open at once
    repeats: bool = True  # new copies play alike, given the same seeds and actions
    remembers: bool = False  # an episode depends on the earlier episodes of its copy
    seed_once: bool = False  # a seed rewinds it, so only a copy's first reset gets one
    global_generators: list[str] = field(default_factory=list)  # "random" and "torch", if it uses them
    own_generators: bool = False  # its spaces' or its module's generators need a seed for each episode too
    unsteady: list[str] = field(default_factory=list)  # attributes that never repeat, such as clock times
    scales: dict[str, Scale] = field(default_factory=dict)
    # The mean and variance of each of its own normalisers, as training left them. Empty during training.
    statistics: dict[str, list[Any]] = field(default_factory=dict)

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Traits:
        scales = {key: Scale(**each) for key, each in data.get("scales", {}).items()}
        return replace(cls(**data), scales=scales)

    def in_words(self, label: str) -> list[str]:
        """A sentence for each trait that changes how the env is played."""
        sentences = {
            "Copies of {} disturb one another, so each gets a process of its own.": (
                self.copies == "one_per_process"
            ),
            "Only one copy of {} can be open on this machine, so one plays at a time.": self.copies == "one",
            "The same seed and actions do not repeat an episode of {}, so no run on it repeats or resumes "
            "exactly. Draw its random numbers from self.np_random.": not self.repeats,
            "A seed rewinds {}, so each copy is seeded once.": self.repeats and self.seed_once,
            "{} keeps state from one episode to the next, so a resume replays them all.": self.repeats
            and self.remembers,
        }
        return [sentence.format(label) for sentence, applies in sentences.items() if applies]
