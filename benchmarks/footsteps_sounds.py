"""Synthetic rooms and machines for evaluation. Training shares no code with this module."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array
from benchmarks.corpus import compute_rms


def add_reverberation(samples: Array, rng: Generator, seconds: float | None = None) -> Array:
    """Apply a decay of `seconds` (default 0.3 to 0.9) at a direct-to-reverberant ratio of 0 dB."""
    length = int((seconds or rng.uniform(0.3, 0.9)) * RATE)
    response = rng.standard_normal(length) * np.logspace(0, -3, length, endpoint=False)
    response /= np.linalg.norm(response)
    response[0] = 1
    return apply_impulse_response(samples, response)


def apply_impulse_response(samples: Array, response: Array) -> Array:
    convolved = signal.fftconvolve(samples.astype(np.float32), response.astype(np.float32))
    return convolved[: len(samples)]


def add_background(samples: Array, background: Array, snr_db: float, rng: Generator) -> Array:
    """Return `samples` at a root mean square of 1, `snr_db` above an excerpt of `background`."""
    start = rng.integers(max(1, len(background) - len(samples)))
    excerpt = np.resize(background[start : start + len(samples)], len(samples))
    return samples / compute_rms(samples) + excerpt / compute_rms(excerpt) * 10 ** (-snr_db / 20)


def synthesize_clock(seconds: int, rng: Generator) -> Array:
    """Return one tick, or two alternating ticks, at 1 to 2.5 Hz."""
    ticks = [
        _synthesize_impact(rng.uniform(900, 4500, 3), rng.uniform(0.002, 0.02), rng)
        for _ in range(2)
    ]
    times = np.arange(0.1, seconds, rng.choice([0.4, 0.5, 0.6, 0.75, 1.0]))
    tick_count = rng.integers(1, 3)
    sounds = [ticks[n % tick_count] * rng.uniform(0.9, 1.1) for n in range(len(times))]
    return _overlay_sounds(sounds, times, seconds)


def synthesize_drive(seconds: int, rng: Generator) -> Array:
    """Return a motor that changes speed every few seconds, and sometimes stops."""
    speeds = np.repeat(rng.choice([0, 0.5, 1], seconds), rng.integers(3, 9, seconds))[:seconds]
    speed = np.interp(np.arange(seconds * RATE) / RATE, np.arange(seconds), speeds)
    return synthesize_motor(speed, rng)


def synthesize_motor(speed: Array, rng: Generator) -> Array:
    """Return gear harmonics and noise of equal power, given each sample's `speed` from 0 to 1."""
    angle = 2 * np.pi * (np.cumsum(speed) * rng.uniform(240, 540) / RATE % 1).astype(np.float32)
    harmonics = sum(np.sin(n * angle) * (rng.uniform(0.2, 1) / n) for n in range(1, 8))
    noise = _synthesize_low_noise(len(speed), rng.uniform(200, 800), 1, rng)
    return (harmonics / compute_rms(harmonics) + noise) * speed


def synthesize_beeper(seconds: int, rng: Generator) -> Array:
    """Return a reversing alarm: a gated sine or square wave."""
    time, period = np.arange(seconds * RATE) / RATE, rng.uniform(0.45, 1.1)
    wave = np.sin(2 * np.pi * rng.uniform(800, 3000) * time)
    wave = np.sign(wave) if rng.random() < 0.5 else wave
    return wave * (time % period < rng.uniform(0.15, 0.5) * period)


def synthesize_wheels(seconds: int, rng: Generator) -> Array:
    """Return one or two axles crossing evenly spaced joints at a drifting speed."""
    period, decay = rng.uniform(0.45, 1.0), rng.uniform(0.015, 0.06)
    drift = 1 + 0.03 * np.sin(np.arange(seconds / period) / 5 + rng.uniform(0, 7))
    times = np.cumsum(period * drift)
    if rng.random() < 0.5:
        times = np.concatenate([times, times + rng.uniform(0.08, 0.25)])
    times = np.sort(times + rng.normal(0, 0.002, len(times)))
    modes_hz, cutoff_hz, is_modal = (
        rng.uniform(60, 300, 2),
        rng.uniform(150, 900),
        rng.random() < 0.5,
    )
    envelope = np.exp(-np.arange(RATE // 3) / RATE / decay)

    def synthesize_joint() -> Array:
        if is_modal:
            return _synthesize_impact(modes_hz, decay, rng)
        return _synthesize_low_noise(len(envelope), cutoff_hz, 2, rng) * envelope

    impacts = [rng.uniform(0.7, 1.3) * synthesize_joint() for _ in times]
    rolling_noise = 0.02 * _synthesize_low_noise(seconds * RATE, 400, 1, rng)
    return _overlay_sounds(impacts, times, seconds) + rolling_noise


MACHINES = {
    "clock": synthesize_clock,
    "motor": synthesize_drive,
    "beeper": synthesize_beeper,
    "wheels": synthesize_wheels,
}


def _synthesize_impact(modes_hz: Array, decay_seconds: float, rng: Generator) -> Array:
    time = np.arange(RATE // 3) / RATE
    modes = np.sin(2 * np.pi * np.outer(modes_hz, time)).sum(axis=0) * np.exp(-time / decay_seconds)
    return modes + 0.5 * rng.standard_normal(len(time)) * np.exp(-time / 0.003)


def _synthesize_low_noise(sample_count: int, cutoff_hz: float, order: int, rng: Generator) -> Array:
    low_pass = signal.butter(order, cutoff_hz, fs=RATE)
    noise = signal.lfilter(*low_pass, rng.standard_normal(sample_count))
    return noise / compute_rms(noise)


def _overlay_sounds(sounds: list[Array], times: Array, seconds: int) -> Array:
    out = np.zeros(seconds * RATE)
    for sound, time in zip(sounds, times, strict=True):
        target = out[int(time * RATE) :][: len(sound)]
        target += sound[: len(target)]
    return out
