"""Harmonic sounds that are not voices. They stand in for music, buzzers, beepers and sirens."""

import numpy as np

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array, Doubles, Floats

_TIMES = np.arange(5 * RATE) / RATE
_WAVETABLE_SIZE = 2048


def synthesize_melody(rng: np.random.Generator) -> Floats:
    """Return 5 s of one to three parts, whose notes have a steady pitch or a slight vibrato."""
    wavetable, lowest_hz = _draw_timbre(rng)
    beat_seconds, decay_rate = rng.uniform(0.12, 0.7), rng.uniform(0, 8)
    vibrato = rng.choice([0, 0, 0.01]) / 35 * np.sin(35 * _TIMES)
    samples = np.zeros(len(_TIMES), np.float32)
    for _ in range(rng.integers(1, 4)):
        note_ends = (rng.choice([1, 1, 2, 3], 50).cumsum() * beat_seconds * RATE).astype(int)
        for note in np.split(samples, note_ends[note_ends < len(samples)]):
            if rng.random() < 0.8:
                times, pitch_hz = _TIMES[: len(note)], lowest_hz * 2 ** (rng.integers(18) / 12)
                waveform = _read_wavetable(wavetable, pitch_hz * (times + vibrato[: len(note)]))
                fade = np.minimum(1, 100 * np.minimum(times, times[::-1]))
                note += waveform * fade * np.exp(-decay_rate * times)
    return samples


def synthesize_signal(rng: np.random.Generator) -> Floats:
    """Return 5 s of a tone whose pitch is steady, drifts or wails, and which may be pulsed."""
    wavetable, pitch_hz = _draw_timbre(rng)
    wail = np.sin(2 * np.pi * np.exp(rng.uniform(-2, 1.5)) * _TIMES)
    log_pitches = (
        rng.uniform(0, 0.3) * (0 * wail, _TIMES - 2.5, 2.5 - _TIMES, wail)[rng.integers(4)]
    )
    period_seconds, duty_cycle = rng.uniform(0.15, 2), min(1, rng.uniform(0.2, 1.8))
    waveform = _read_wavetable(wavetable, np.cumsum(pitch_hz / RATE * np.exp(log_pitches)))
    return np.asarray(waveform * (_TIMES / period_seconds % 1 < duty_cycle), np.float32)


def _draw_timbre(rng: np.random.Generator) -> tuple[Doubles, float]:
    """Return one period of a waveform, and a pitch in Hz at which its harmonics are below 4 kHz."""
    pitch_hz = np.exp(rng.uniform(np.log(60), np.log(1500)))
    orders = np.arange(1, 1 + np.ceil(rng.uniform(0.2, 1) * 4000 / pitch_hz))
    amplitudes = np.exp(rng.normal(0, rng.random(), len(orders))) / orders ** rng.uniform(0, 2)
    return np.fft.irfft(1j * np.r_[0, amplitudes], _WAVETABLE_SIZE) * _WAVETABLE_SIZE, pitch_hz


def _read_wavetable(wavetable: Doubles, cycles: Array) -> Doubles:
    return np.asarray(wavetable[(cycles * _WAVETABLE_SIZE).astype(int) % _WAVETABLE_SIZE])
