"""Synthetic ambient sound, for the demo and the tests."""

from collections.abc import Sequence

import numpy as np

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Floats

_FADE_SAMPLES = RATE // 2


def synthesize_place(kind: int, seconds: float, rng: np.random.Generator) -> Floats:
    """Return amplitude-modulated coloured noise plus a tone.

    `kind` seeds the spectrum, the modulation and the tone. `rng` draws the noise.
    """
    parameter_rng = np.random.default_rng(kind)
    time = np.arange(round(seconds * RATE)) / RATE
    knots_hz = np.geomspace(50, RATE / 2, 14)
    gains_db = parameter_rng.uniform(-12, 12, len(knots_hz)) - np.linspace(0, 18, len(knots_hz))
    response = 10 ** (np.interp(np.fft.rfftfreq(len(time), 1 / RATE), knots_hz, gains_db) / 20)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(time))) * response, len(time))
    modulation_depth, modulation_hz = parameter_rng.uniform(0, 0.4), parameter_rng.uniform(0.2, 4)
    envelope = 1 + modulation_depth * np.sin(2 * np.pi * modulation_hz * time)
    tone = 0.3 * np.sin(2 * np.pi * parameter_rng.uniform(80, 1500) * time)
    samples: Floats = ((noise / noise.std() * envelope + tone) * 0.03).astype(np.float32)
    return samples


def synthesize_walk(kinds: Sequence[int], seconds_each: float, seed: int = 0) -> Floats:
    """Return `seconds_each` of `synthesize_place` for each of `kinds`, joined by cross-fades."""
    rng, length = np.random.default_rng(seed), round(seconds_each * RATE)
    fade_in = np.sin(np.linspace(0, np.pi / 2, _FADE_SAMPLES))
    samples = np.zeros(len(kinds) * length + _FADE_SAMPLES, np.float32)
    for index, kind in enumerate(kinds):
        visit = synthesize_place(kind, (length + _FADE_SAMPLES) / RATE, rng)
        if index:
            visit[:_FADE_SAMPLES] *= fade_in
        visit[-_FADE_SAMPLES:] *= fade_in[::-1]
        samples[index * length :][: len(visit)] += visit
    return samples[:-_FADE_SAMPLES]
