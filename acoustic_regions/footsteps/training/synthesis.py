"""Synthesise training audio: walkers, noise, and machines that resemble walkers."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
from numpy.random import Generator
from scipy import fft

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array, Doubles

_IMPACT_SAMPLES = 6000


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Return a number between `low` and `high` whose logarithm is uniformly distributed."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def normalize_rms(samples: Array) -> Array:
    """Return `samples` scaled to a root mean square of 1."""
    scaled: Array = samples / (float(np.sqrt(samples @ samples / len(samples))) + 1e-12)
    return scaled


def draw_frequency_response(
    rng: Generator, fft_samples: int, deviation_db: float, tilt_db: float = 0.0
) -> Doubles:
    """Return a random smooth gain for each `rfft` bin, with a slope of `tilt_db` per octave."""
    knots_hz = 62.5 * 2.0 ** np.arange(8)
    gains_db = rng.normal(0, deviation_db, 8) + tilt_db * np.arange(8)
    gains: Doubles = np.interp(fft.rfftfreq(fft_samples, 1 / RATE), knots_hz, 10 ** (gains_db / 20))
    return gains


def synthesize_noise(sample_count: int, rng: Generator) -> Array:
    """Return stationary noise with a random spectrum."""
    return _shape_noise(rng, draw_frequency_response(rng, sample_count, 3, rng.uniform(-6, 0)))


def synthesize_walker(sample_count: int, rng: Generator) -> Array:
    """Return heel and toe strikes with scuffing, varying in timing, level and spectrum."""
    out = np.zeros(sample_count + 2 * RATE)
    period, asymmetry = draw_log_uniform(rng, 0.3, 1.3), rng.normal(0, 0.015)
    floor = draw_frequency_response(rng, _IMPACT_SAMPLES, 3, rng.uniform(-7, -1))
    sole = draw_frequency_response(rng, _IMPACT_SAMPLES, 3, rng.uniform(-3, 1))
    decay, toe_delay = draw_log_uniform(rng, 0.006, 0.04), rng.uniform(0.04, 0.14)
    toe_gain, scuff_gain = draw_log_uniform(rng, 0.15, 0.9), draw_log_uniform(rng, 0.01, 0.25)
    scuff_envelope = scuff_gain * (_compute_decay(0.07) - _compute_decay(0.03))
    time, foot = rng.uniform(0, period), 1
    while time * RATE < sample_count:
        force = rng.lognormal(0, 0.25)
        for delay, gain in ((0, 1), (toe_delay * rng.lognormal(0, 0.2), toe_gain)):
            strike = _shape_noise(rng, floor * draw_frequency_response(rng, _IMPACT_SAMPLES, 3))
            strike *= _compute_decay(decay * rng.lognormal(0, 0.25)) * rng.lognormal(0, 0.25)
            _add_sound(out, time + delay, force * gain * strike)
        roughness = np.repeat(rng.lognormal(0, 0.7, _IMPACT_SAMPLES // 60), 60)
        scuff = _shape_noise(rng, sole) * roughness * scuff_envelope
        _add_sound(out, time + rng.uniform(0, 0.1), scuff)
        time, foot = time + period * (1 + foot * asymmetry + rng.normal(0, 0.03)), -foot
    return out[:sample_count]


def synthesize_machine(sample_count: int, rng: Generator) -> Array:
    """Return a clock, a beeper or wheels on floor joints: one or two periodic sounds."""
    period, jitter = draw_log_uniform(rng, 0.3, 1.4), draw_log_uniform(rng, 0.0003, 0.008)
    kind = rng.choice(["beeper", "clock", "wheel", "axles"], p=[0.1, 0.15, 0.4, 0.35])
    if kind == "beeper":
        generators = [_create_beep_generator(rng, period)]
    else:
        count = rng.choice([1, 1, 2])
        generators = [_create_impact_generator(rng, kind != "clock") for _ in range(count)]
    delays = [0, rng.uniform(0.05, 0.45 * period)] if kind == "axles" else [0]
    level_deviation, drift = draw_log_uniform(rng, 0.02, 0.3), rng.normal(0, 0.005)
    out, time = np.zeros(sample_count + 3 * RATE), rng.uniform(0, period)
    for generate in cycle(generators):
        for delay in delays:
            onset = time + delay + abs(rng.normal(0, jitter))
            _add_sound(out, onset, generate() * rng.lognormal(0, level_deviation))
        period *= 1 + drift
        time += period
        if time * RATE > sample_count:
            break
    out = out[:sample_count]
    if kind in ("wheel", "axles") and rng.random() < 0.6:
        rolling_noise = synthesize_noise(sample_count, rng) * draw_log_uniform(rng, 0.01, 0.5)
        return np.asarray(normalize_rms(out) + rolling_noise)
    return out


def synthesize_random_impacts(sample_count: int, rng: Generator) -> Array:
    """Return drips, crackles or bumps at uniformly random times, over noise."""
    out, level_deviation = np.zeros(sample_count + RATE), rng.uniform(0.3, 1.2)
    generators = [_create_impact_generator(rng, rng.random() < 0.3) for _ in range(3)]
    seconds = sample_count / RATE
    for time in rng.uniform(0, seconds, round(draw_log_uniform(rng, 1, 8) * seconds)):
        _add_sound(out, time, generators[rng.integers(3)]() * rng.lognormal(0, level_deviation))
    noise = synthesize_noise(sample_count, rng) * draw_log_uniform(rng, 0.03, 2)
    return np.asarray(normalize_rms(out[:sample_count]) + noise)


def synthesize_motor(sample_count: int, rng: Generator) -> Array:
    """Return the harmonics and noise of a drive train whose speed varies."""
    speed = np.interp(np.linspace(0, 3, sample_count), range(4), rng.lognormal(0, 0.2, 4))
    turns = np.cumsum(speed) * (draw_log_uniform(rng, 80, 700) / RATE) % 1
    phase = (2 * np.pi * turns).astype(np.float32)
    harmonics = np.asarray(sum(rng.uniform(0.1, 1) / n * np.sin(n * phase) for n in range(1, 7)))
    harmonics = normalize_rms(harmonics) * draw_log_uniform(rng, 0.3, 2)
    return np.asarray((harmonics + synthesize_noise(sample_count, rng)) * speed)


def _create_impact_generator(rng: Generator, is_low_pitched: bool) -> Callable[[], Array]:
    """Return a function that synthesises one object's impact: fixed modes and a noise burst."""
    decay = draw_log_uniform(rng, *((0.008, 0.09) if is_low_pitched else (0.002, 0.02)))
    low_hz, high_hz = (45, 600) if is_low_pitched else (800, 6000)
    time, bins_hz = np.arange(_IMPACT_SAMPLES) / RATE, fft.rfftfreq(_IMPACT_SAMPLES, 1 / RATE)
    modes_hz = [draw_log_uniform(rng, low_hz, high_hz) for _ in range(rng.integers(1, 4))]
    modes = normalize_rms(np.sin(2 * np.pi * np.outer(modes_hz, time)).sum(axis=0))
    modes *= _compute_decay(decay) * rng.choice([0, 0, 1, 3, 10])
    cutoff_hz, order = draw_log_uniform(rng, 2 * low_hz, 4 * high_hz), rng.choice([1, 2, 2, 4])
    response = draw_frequency_response(rng, _IMPACT_SAMPLES, 2)
    response /= np.hypot(1, (bins_hz / cutoff_hz) ** order)
    fixed_noise = _shape_noise(rng, response) * rng.choice([0, 0, 1, 10])
    envelope = _compute_decay(decay * (draw_log_uniform(rng, 0.1, 1) if modes.any() else 1))
    return lambda: modes + normalize_rms(fixed_noise + _shape_noise(rng, response)) * envelope


def _create_beep_generator(rng: Generator, period: float) -> Callable[[], Array]:
    time = np.arange(int(period * rng.uniform(0.08, 0.6) * RATE)) / RATE
    sine = np.sin(2 * np.pi * draw_log_uniform(rng, 400, 3500) * time)
    wave = np.tanh(sine * rng.uniform(0.1, 4))
    if rng.random() < 0.25:  # a broadband reversing alarm
        wave = synthesize_noise(2 * len(time), rng)[: len(time)]
    envelope = np.minimum(1, np.minimum(time, time[::-1]) / draw_log_uniform(rng, 0.0005, 0.02))
    return lambda: wave * envelope


def _shape_noise(rng: Generator, response: Doubles) -> Array:
    spectrum = rng.standard_normal(2 * len(response), np.float32).view(np.complex64)
    return normalize_rms(fft.irfft(spectrum * response.astype(np.float32)))


def _compute_decay(time_constant: float) -> Doubles:
    return np.exp(np.arange(_IMPACT_SAMPLES) / (-time_constant * RATE))


def _add_sound(out: Doubles, seconds: float, sound: Array) -> None:
    out[int(seconds * RATE) :][: len(sound)] += sound
