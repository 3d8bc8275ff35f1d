"""The training recordings, and their division into cross-validation folds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from acoustic_regions.common.arrays import Floats

FOLD_COUNT = 4


class Role(Enum):
    """How a recording is used. The values are the options of `train-footsteps`."""

    WALKING = "walking"
    OTHER = "other"
    NOISE = "noise"
    IMPULSE_RESPONSE = "impulse-responses"


@dataclass(frozen=True)
class Source:
    """A training recording."""

    samples: Floats
    role: Role
    group: str
    """Shared by the recordings of one recordist, room or walker."""
    fold: int | None = None
    """The only fold whose clips use this recording, or None if every fold's may."""


def assign_folds(groups_by_role: Iterable[Sequence[str]]) -> dict[str, int]:
    """Return each group's fold, balanced within each sequence of the recordings' groups.

    A sequence with fewer than `FOLD_COUNT` groups cannot be divided and gets no folds.
    """
    folds: dict[str, int] = {}
    for groups in groups_by_role:
        sizes, loads = Counter(groups), np.zeros(FOLD_COUNT)
        if len(sizes) >= FOLD_COUNT:
            for group in sorted(sizes, key=lambda group: (group not in folds, -sizes[group])):
                loads[folds.setdefault(group, int(loads.argmin()))] += np.sqrt(sizes[group])
    return folds


def select_sources(sources: Sequence[Source], role: Role, fold: int) -> list[Source]:
    """Return the sources of `role` that `fold` may use, or all of that role if there are none."""
    candidates = [source for source in sources if source.role is role]
    return [source for source in candidates if source.fold in (fold, None)] or candidates
