"""Mixes spectrograms into labelled training scenes, with no further Fourier transform."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import MfccSpec, compute_band_edges_hz
from acoustic_regions.common.arrays import Floats, Integers
from acoustic_regions.common.jit import kernel
from acoustic_regions.speech.training.augmentation import Spectrograms

SCENE_FRAMES = 256
# A frame is speech if a voice was active for _MIN_ACTIVE_FRAMES of the last _ACTIVITY_FRAMES, and
# is not if there was no voice in the last _RELEASE_FRAMES. Other frames are not trained on.
_MIN_ACTIVE_FRAMES, _ACTIVITY_FRAMES, _RELEASE_FRAMES = 7, 28, 54
_VOICE_PROBABILITY = 0.6
_VOICE_LEVELS_DB, _NEAR_VOICE_LEVELS_DB = (-8, 12), (10, 45)
_MEAN_EVENT_COUNT = 1.3
_INPUT_FAULTS = ("gain_step", "mute", "noise_gate", *["low_pass"] * 5, *["none"] * 32)
_EQUALIZER_COUNT, _CROSS_TERM_FRAMES = 1024, 8192


@dataclass(frozen=True)
class Scene:
    """(frames, bands) of mel `power`, with each frame's label and whether to train on it."""

    power: Floats
    is_speech: NDArray[np.bool_]
    is_labelled: NDArray[np.bool_]


class SceneMixer:
    """Draws scenes of a room, machines, passing sounds and possibly a voice.

    Levels are in dB above 100 Hz, relative to the room. Each source gets a random equalizer.
    """

    def __init__(
        self, spectrograms: Spectrograms, spec: MfccSpec, rng: np.random.Generator
    ) -> None:
        self._spectrograms, self._rng = spectrograms, rng
        edges_hz = compute_band_edges_hz(spec)
        widths_hz = (edges_hz[2:] - edges_hz[:-2]) / 2
        self._level_weights = (widths_hz * (edges_hz[1:-1] > 100)).astype(np.float32)
        # Powers a and b sum to a + b + 2 sqrt(ab) cos(phase), averaged over a band's bins.
        independent_bin_counts = np.maximum(1.15, 0.6 + widths_hz * spec.window_samples / RATE)
        cosines = np.cos(rng.uniform(0, np.pi, (_CROSS_TERM_FRAMES, spec.bands)))
        self._cross_terms = (2 * cosines / np.sqrt(independent_bin_counts)).astype(np.float32)
        self._equalizers = [_draw_equalizer(spec.bands, rng) for _ in range(_EQUALIZER_COUNT)]

    def draw_scene(self) -> Scene:
        """Return a new scene of `SCENE_FRAMES` frames."""
        rng = self._rng
        power = np.zeros((SCENE_FRAMES, len(self._level_weights)), np.float32)
        self._add_background(power)
        for _ in range(rng.poisson(_MEAN_EVENT_COUNT)):
            event, start = self._draw_excerpt(self._spectrograms.events), rng.integers(len(power))
            self._add_source(power[start:], event, rng.uniform(0, 30), by_peak=True)
        is_present, is_active = np.zeros((2, SCENE_FRAMES), np.bool_)
        if rng.random() < _VOICE_PROBABILITY:
            self._add_voice(power, is_present, is_active)
        is_active &= self._apply_input_faults(power)
        is_speech = _count_recent(is_active, _ACTIVITY_FRAMES) >= _MIN_ACTIVE_FRAMES
        is_released = _count_recent(is_present, _RELEASE_FRAMES) == 0
        return Scene(power, is_speech, is_speech | is_released)

    def _add_background(self, power: Floats) -> None:
        """Add one room or a doorway between two, and up to two machines."""
        rng, fades = self._rng, [np.ones((SCENE_FRAMES, 1), np.float32)]
        if rng.random() < 0.3:
            ramp = (np.arange(SCENE_FRAMES) - rng.integers(SCENE_FRAMES)) / rng.uniform(1, 60)
            fade = np.clip(ramp, 0, 1).astype(np.float32)[:, None]
            fades = [fade, 1 - fade]
        for fade in fades:
            room = self._draw_excerpt(self._spectrograms.ambiences)
            self._add_source(power, room * fade[: len(room)], rng.uniform(-6, 4))
        for _ in range(rng.integers(3)):
            machine = self._draw_excerpt(self._spectrograms.machines)
            self._add_source(power, machine, rng.uniform(-15, 2))

    def _add_voice(
        self, power: Floats, is_present: NDArray[np.bool_], is_active: NDArray[np.bool_]
    ) -> None:
        """Add an excerpt of a voice, unless it is mostly pause, and mark its frames."""
        rng = self._rng
        voice = self._spectrograms.voices[rng.integers(len(self._spectrograms.voices))]
        start = max(0, rng.integers(-20, SCENE_FRAMES - 60))
        length = min(rng.integers(30, SCENE_FRAMES), SCENE_FRAMES - start, len(voice.power))
        offset = rng.integers(len(voice.power) - length + 1)
        source, target = slice(offset, offset + length), slice(start, start + length)
        if voice.is_active[source].mean() > 0.3:
            levels_db = _VOICE_LEVELS_DB if rng.random() < 0.8 else _NEAR_VOICE_LEVELS_DB
            self._add_source(power[target], voice.power[source], rng.uniform(*levels_db))
            is_present[target], is_active[target] = True, voice.is_active[source]

    def _apply_input_faults(self, power: Floats) -> NDArray[np.bool_]:
        """Sometimes apply a gain step, a mute, a noise gate or a low-pass filter to `power`.

        Return the frames that are still audible.
        """
        rng, gains = self._rng, np.ones(SCENE_FRAMES, np.float32)
        start, end = np.sort(rng.integers(-40, SCENE_FRAMES + 40, 2).clip(0))
        fault = _INPUT_FAULTS[rng.integers(len(_INPUT_FAULTS))]
        if fault == "gain_step":
            gains[start:] = 10 ** rng.uniform(-2, 2)
        elif fault == "mute":
            gains[start:end] = 0
        elif fault == "noise_gate":
            levels = power @ self._level_weights
            gains[levels < np.quantile(levels, rng.uniform(0.1, 0.6))] = 0
        elif fault == "low_pass":
            power[:, rng.integers(power.shape[1] * 7 // 10, power.shape[1] * 9 // 10) :] = 0
        power *= gains[:, None]
        return gains > 0

    def _draw_excerpt(self, spectrograms: list[Floats]) -> Floats:
        power = spectrograms[self._rng.integers(len(spectrograms))]
        return power[self._rng.integers(max(1, len(power) - SCENE_FRAMES)) :][:SCENE_FRAMES]

    def _add_source(
        self, mixture: Floats, source: Floats, level_db: float, by_peak: bool = False
    ) -> None:
        """Add `source` so that its mean frame, or its loudest if `by_peak`, is at `level_db`."""
        equalizer = self._equalizers[self._rng.integers(_EQUALIZER_COUNT)]
        levels = source @ (self._level_weights * equalizer)
        gain = 10 ** (level_db / 10) / max(levels.max() if by_peak else levels.mean(), 1e-12)
        cross_terms = self._cross_terms[self._rng.integers(_CROSS_TERM_FRAMES - SCENE_FRAMES) :]
        _add_power(mixture, source, equalizer * np.float32(gain), cross_terms)


def _draw_equalizer(band_count: int, rng: np.random.Generator) -> Floats:
    """Return a power gain for each band: a tilt, with smooth ripple."""
    knots = np.linspace(-1, 1, 7)
    knots_db = rng.normal(0, 4, len(knots)) + knots * rng.normal(0, 5)
    gains_db = np.interp(np.linspace(-1, 1, band_count), knots, knots_db)
    return np.asarray(10 ** (gains_db / 10), np.float32)


def _count_recent(flags: NDArray[np.bool_], frame_count: int) -> Integers:
    """Return, for each frame, how many of the last `frame_count` of `flags` are set."""
    counts: Integers = np.cumsum(flags, dtype=np.int64)
    counts[frame_count:] = counts[frame_count:] - counts[:-frame_count]
    return counts


@kernel
def _add_power(mixture: Floats, source: Floats, gains: Floats, cross_terms: Floats) -> None:
    for frame in range(min(len(mixture), len(source))):
        target, row, cross_term = mixture[frame], source[frame], cross_terms[frame]
        for band in range(len(gains)):
            power = row[band] * gains[band]
            target[band] += power + np.sqrt(power * target[band]) * cross_term[band]
