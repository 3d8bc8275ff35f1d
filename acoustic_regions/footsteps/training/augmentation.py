"""Generate many training clips from a few recordings."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial

import numpy as np
from numpy.random import Generator

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.footsteps.training import synthesis, timing
from acoustic_regions.footsteps.training.environment import Environment
from acoustic_regions.footsteps.training.sources import FOLD_COUNT, Role, Source, select_sources
from acoustic_regions.footsteps.training.timing import CLIP_SAMPLES


class Label(IntEnum):
    """The class of a clip."""

    WALKING = 0
    OTHER = 1
    MACHINE = 2


_MAX_CLIP_COUNTS = {Role.WALKING: 3200, Role.OTHER: 4800}
# More clips per second of audio add no information.
_CLIPS_PER_SECOND = 8
# Clips of other sounds with no augmentation, as a fraction of the augmented ones.
_UNMODIFIED_FRACTION = 0.35
# Other sounds that contain a series of impacts cause most errors, and are drawn this much more.
_IMPACT_OVERSAMPLING = 2.5
# Other sounds are edited too, so that an edit is not evidence of walking.
_CADENCE_PROBABILITY = {Label.WALKING: 0.3, Label.OTHER: 0.08, Label.MACHINE: 0.0}
_DELAY_PROBABILITY = {Label.WALKING: 0.2, Label.OTHER: 0.08, Label.MACHINE: 0.2}


@dataclass(frozen=True)
class ClipInfo:
    """What training needs to know about a clip, apart from its audio."""

    label: Label
    fold: int
    calibration_weight: float
    """The inverse of the clip's oversampling factor, or 0 if it is synthetic or edited in time."""
    is_unmodified: bool = False
    is_delayed: bool = False


Clip = tuple[Floats, ClipInfo]


def generate_clips(sources: Sequence[Source], rng: Generator) -> Iterator[Clip]:
    """Yield augmented, unmodified and synthetic clips of all folds, in random order."""
    counts = {}
    for role, max_count in _MAX_CLIP_COUNTS.items():
        seconds = sum(len(source.samples) for source in sources if source.role is role) / RATE
        counts[role] = round(min(max_count, _CLIPS_PER_SECOND * seconds) / FOLD_COUNT)
    tasks = [
        task
        for fold in range(FOLD_COUNT)
        for task in _FoldAugmenter(sources, fold, rng).plan_clips(*counts.values())
    ]
    for index in rng.permutation(len(tasks)):
        yield tasks[index]()


class _FoldAugmenter:
    def __init__(self, sources: Sequence[Source], fold: int, rng: Generator) -> None:
        self._fold, self._rng = fold, rng
        self._walking = select_sources(sources, Role.WALKING, fold)
        self._other = select_sources(sources, Role.OTHER, fold)
        self._environment = Environment(sources, fold, rng)

    def plan_clips(self, walking_count: int, other_count: int) -> Iterator[Callable[[], Clip]]:
        """Yield one function per clip, so that only one clip's audio is in memory at a time."""
        for index in self._draw_sources(self._walking, walking_count):
            yield partial(self._augment_source, self._walking[index], Label.WALKING, 1)
        factors = np.array([_get_oversampling(source) for source in self._other])
        for index in self._draw_sources(self._other, other_count, factors):
            yield partial(self._augment_source, self._other[index], Label.OTHER, 1 / factors[index])
        for index in self._draw_sources(self._other, round(other_count * _UNMODIFIED_FRACTION)):
            yield partial(self._copy_source, self._other[index])
        for label, synthesize, count in (
            (Label.WALKING, synthesis.synthesize_walker, 0.1 * walking_count),
            (Label.OTHER, synthesis.synthesize_random_impacts, 0.04 * other_count),
            (Label.OTHER, lambda *_: self._environment.draw_noise(), 0.06 * other_count),
            (Label.MACHINE, synthesis.synthesize_machine, max(0.24 * other_count, 10)),
        ):
            yield from [partial(self._synthesize_clip, synthesize, label)] * round(count)

    def _draw_sources(self, pool: Sequence[Source], count: int, factors: Array | int = 1) -> Array:
        """Sample indices systematically. A group's weight is the square root of its duration."""
        totals: Counter[str] = Counter()
        for source in pool:
            totals[source.group] += len(source.samples)
        weights = np.array([len(source.samples) / totals[source.group] ** 0.5 for source in pool])
        edges = np.cumsum(weights * factors)
        positions = (np.arange(count) + self._rng.random()) / count * edges[-1]
        return np.asarray(np.searchsorted(edges, positions))

    def _copy_source(self, source: Source) -> Clip:
        samples = timing.draw_excerpt(source.samples, self._rng, vary_speed=False)
        return samples, ClipInfo(Label.OTHER, self._fold, 1, is_unmodified=True)

    def _augment_source(self, source: Source, label: Label, weight: float) -> Clip:
        samples = timing.draw_excerpt(source.samples, self._rng)
        is_retimed = self._rng.random() < _CADENCE_PROBABILITY[label]
        if is_retimed:
            samples = timing.change_cadence(samples, self._rng)
        return self._finish_clip(samples, label, weight, is_retimed)

    def _synthesize_clip(self, synthesize: Callable[[int, Generator], Array], label: Label) -> Clip:
        return self._finish_clip(synthesize(CLIP_SAMPLES, self._rng), label, 0, False)

    def _finish_clip(self, samples: Array, label: Label, weight: float, is_retimed: bool) -> Clip:
        is_delayed = self._rng.random() < _DELAY_PROBABILITY[label]
        if is_delayed:
            samples = timing.delay_start(samples, self._rng)
        is_edited = is_retimed or is_delayed
        info = ClipInfo(label, self._fold, 0 if is_edited else weight, is_delayed=is_delayed)
        return self._environment.simulate_recording(samples, is_edited), info


def _get_oversampling(source: Source) -> float:
    peaks, _ = timing.find_impacts(source.samples[:CLIP_SAMPLES])
    return _IMPACT_OVERSAMPLING if len(peaks) >= timing.MIN_IMPACT_COUNT else 1
