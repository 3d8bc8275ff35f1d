"""The footstep benchmark's data splits, test clips and error measures."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from sklearn.metrics import roc_curve

from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.common.errors import InputError
from acoustic_regions.footsteps.training.sources import FOLD_COUNT, Role, Source, assign_folds
from acoustic_regions.footsteps.training.timing import CLIP_SAMPLES
from benchmarks import footsteps_sounds as sounds
from benchmarks.corpus import Clip, Corpus, compute_rms, to_pcm16

HELD_OUT = FOLD_COUNT
"""The index of the split that no fold's model is trained on."""
BACKGROUND_LABELS = ("nature", "shore", "geothermal")

# Drawn at random from the 21 recordists that version 0.1.0 was neither trained nor tuned on.
_HELD_OUT_RECORDISTS = {
    f"freesound:{name}"
    for name in (
        *("anthousai", "byronabadia", "deleted-user-4401185", "deleted-user-7146007"),
        *("florianreichelt", "greenfiresound", "joozz", "nathanmanaker", "splicesound"),
        "theneedle-tv",
    )
}
_ROLES = {
    "footsteps": Role.WALKING,
    "fan": Role.NOISE,
    "motor": Role.NOISE,
    "impulse_response": Role.IMPULSE_RESPONSE,
    "sounds": Role.OTHER,
    "speech": Role.OTHER,
    "conversation": Role.OTHER,
    "vocabulary": Role.OTHER,
}
_MAX_CLIPS_PER_RECORDING = 4
# Walks are few, so each is simulated in several rooms to reduce the variance of the figures.
_ROOMS_PER_WALK = 4
_BOOTSTRAP_COUNT = 300


@dataclass(frozen=True)
class Trial:
    """A five-second test clip, quantised to 16 bits."""

    pcm: Array
    recording: Clip
    split: int

    @property
    def samples(self) -> Floats:
        return self.pcm / np.float32(32768)

    @property
    def is_walking(self) -> bool:
        return self.recording.kind == "footsteps"


class Splits:
    """Assigns every group of recordings to one of the folds, or to `HELD_OUT`.

    Held out are ten recordists of walking, and a quarter of the groups of every other kind.
    """

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        recordings = [self._list_usable_recordings(kind) for kind in _ROLES]
        walkers = {each.group for each in recordings[0]}
        held_out = _HELD_OUT_RECORDISTS | {
            each.group
            for kind in recordings
            for each in kind
            if each.group not in walkers and zlib.crc32(each.group.encode()) % 4 == 0
        }
        self._splits = dict.fromkeys(held_out, HELD_OUT) | assign_folds(
            [each.group for each in kind if each.group not in held_out] for kind in recordings
        )

    def list_recordings(self, kind: str, split: int) -> list[Clip]:
        recordings = self._list_usable_recordings(kind)
        return [each for each in recordings if self._splits.get(each.group) == split]

    def list_backgrounds(self) -> list[Clip]:
        """Return long recordings with no people in them, which no model is trained on."""
        clips = [clip for clip in self.corpus.list_clips("long") if clip.label in BACKGROUND_LABELS]
        if not clips:
            raise InputError(f"the corpus has no long recordings labelled {BACKGROUND_LABELS}")
        return clips

    def read_sources(self) -> list[Source]:
        return [
            Source(each.read(), _ROLES[each.kind], each.group, self._splits[each.group])
            for each in self.list_fold_recordings()
        ]

    def list_fold_recordings(self) -> list[Clip]:
        """Return the recordings that the ensemble is trained on."""
        return [
            each
            for kind in _ROLES
            for fold in range(FOLD_COUNT)
            for each in self.list_recordings(kind, fold)
        ]

    def create_trials(self, condition: str, split: int, rng: Generator) -> Iterator[Trial]:
        """Yield the split's clips at random levels, as `clean`, in a `room` or on a `robot`."""
        backgrounds = [clip.read() for clip in self.list_backgrounds()]
        pools = [backgrounds]
        for kind in ("fan", "motor", "impulse_response"):
            pools.append([each.read() for each in self.list_recordings(kind, split)])
            if not pools[-1]:
                raise InputError(f"split {split} of the corpus has no recording of kind {kind!r}")
        for kind in ("footsteps", "sounds"):
            repeat_count = _ROOMS_PER_WALK if kind == "footsteps" and condition != "clean" else 1
            for recording, clip in cut_clips(self.list_recordings(kind, split)):
                for _ in range(repeat_count):
                    drawn = (pool[rng.integers(len(pool))] for pool in pools)
                    samples = _simulate_condition(clip, condition, rng, *drawn)
                    gain = 10 ** (rng.uniform(-45, -25) / 20) / compute_rms(samples)
                    yield Trial(to_pcm16(samples * gain), recording, split)

    def _list_usable_recordings(self, kind: str) -> list[Clip]:
        """The ambiences from other sources are mostly public spaces, where people walk."""
        clips = self.corpus.list_clips(kind)
        return [c for c in clips if kind != "vocabulary" or c.group.startswith("freesound-")]


def cut_clips(recordings: list[Clip]) -> Iterator[tuple[Clip, Floats]]:
    """Yield the first few whole clips of each of `recordings`."""
    for recording in recordings:
        samples = recording.read()
        for n in range(min(len(samples) // CLIP_SAMPLES, _MAX_CLIPS_PER_RECORDING)):
            yield recording, samples[n * CLIP_SAMPLES :][:CLIP_SAMPLES]


def _simulate_condition(
    clip: Array,
    condition: str,
    rng: Generator,
    background: Array,
    fan: Array,
    motor: Array,
    impulse_response: Array,
) -> Array:
    if condition == "clean":
        return clip
    if condition == "room":
        return sounds.add_background(sounds.add_reverberation(clip, rng), background, 10, rng)
    silence = np.zeros(CLIP_SAMPLES, np.float32)
    noise = sum(sounds.add_background(silence, each, 0, rng) for each in (background, fan, motor))
    reverberant = sounds.apply_impulse_response(clip, impulse_response)
    return sounds.add_background(reverberant, noise, 6, rng)


def compute_equal_error_rate(is_walking: Array, scores: Array) -> float:
    false_alarm_rates, recalls, _ = roc_curve(is_walking, scores)
    return float(np.interp(0, false_alarm_rates + recalls - 1, false_alarm_rates))


def draw_bootstrap_indices(trials: list[Trial], rng: Generator) -> list[Array]:
    """Resample whole groups of each class, since one recordist's clips are correlated."""
    members: dict[bool, dict[str, list[int]]] = {True: {}, False: {}}
    for index, trial in enumerate(trials):
        members[trial.is_walking].setdefault(trial.recording.group, []).append(index)
    classes = [list(groups.values()) for groups in members.values()]
    return [
        np.concatenate([each[n] for each in classes for n in rng.choice(len(each), len(each))])
        for _ in range(_BOOTSTRAP_COUNT)
    ]


def format_interval(value: float, resampled: Array) -> str:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{value:.3f} ({low:.3f} to {high:.3f})"
