"""Speech-like audio from a source-filter model: syllables, intonation and moving formants."""

import numpy as np
from scipy.signal import butter, sosfilt

from acoustic_regions.audio.chunk import RATE

# F1, F2 and F3 of seven vowels, in Hz.
_VOWEL_FORMANTS_HZ = np.array(
    [
        (300, 2250, 3000),
        (420, 1950, 2550),
        (550, 1800, 2500),
        (720, 1150, 2450),
        (560, 880, 2400),
        (330, 900, 2250),
        (500, 1450, 2450),
    ]
)
_FORMANT_BANDWIDTHS_HZ = 90, 120, 170
_FRICATIVE_FILTER = butter(2, 2500, "highpass", fs=RATE, output="sos")
_CONTROL_SAMPLES = 80


def synthesize_speech(seconds, seed=0, rms=0.1):
    """Return `seconds` of one voice talking without a long pause, as float32 at `RATE`.

    `seed` selects the speaker and the syllables. The default `rms` is 8 dB above a room from
    `acoustic_regions.audio.synthetic`.
    """
    rng, sample_count = np.random.default_rng(seed), round(seconds * RATE)
    pitch_hz = rng.uniform(100, 220)
    parts, length = [], 0
    while length < sample_count:
        parts += [_synthesize_consonant(rng), _synthesize_vowel(pitch_hz, rng)]
        length += len(parts[-2]) + len(parts[-1])
    samples = np.concatenate(parts)[:sample_count]
    return (samples * rms / samples.std()).astype(np.float32)


def _synthesize_consonant(rng):
    """Return a fricative or a closure."""
    noise = rng.standard_normal(round(rng.uniform(0.03, 0.14) * RATE))
    return sosfilt(_FRICATIVE_FILTER, noise) * np.hanning(len(noise)) * rng.choice([0, 0.05, 0.2])


def _synthesize_vowel(pitch_hz, rng):
    """Return harmonics of a gliding pitch, shaped by formants that move between two vowels."""
    ramp = np.linspace(0, 1, rng.integers(18, 52))
    pitches_hz = pitch_hz * np.exp(rng.normal(0, 0.1) + rng.normal(-0.05, 0.14) * (ramp - 0.5))
    first, last = rng.choice(_VOWEL_FORMANTS_HZ, 2) * (pitch_hz / 110) ** 0.2
    orders = np.arange(1, int(4500 / pitch_hz))[:, None]
    amplitudes = np.hanning(len(ramp)) ** 0.4 / orders
    for start_hz, end_hz, bandwidth_hz in zip(first, last, _FORMANT_BANDWIDTHS_HZ, strict=True):
        formant_hz = start_hz + (end_hz - start_hz) * ramp
        ratio = orders * pitches_hz / formant_hz
        amplitudes /= np.hypot(1 - ratio**2, ratio * bandwidth_hz / formant_hz)
    times = np.linspace(0, 1, len(ramp) * _CONTROL_SAMPLES)
    phase = 2 * np.pi * np.interp(times, ramp, pitches_hz).cumsum() / RATE
    samples = sum(
        np.interp(times, ramp, amplitude) * np.sin(order * phase)
        for order, amplitude in zip(orders, amplitudes, strict=True)
    )
    return samples / samples.std() * np.exp(rng.normal(0, 0.35))
