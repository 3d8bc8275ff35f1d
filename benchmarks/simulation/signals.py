"""Signal processing for the simulated drives. Every level is relative to `ROOM_RMS`."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Doubles, Floats

ROOM_RMS = 0.005
EQUALIZER_HZ = np.array([0, 100, 160, 250, 400, 630, 1000, 1600, 2500, 4000, 6000, RATE / 2])
_HIGH_PASS = signal.butter(2, 100, "high", fs=RATE, output="sos").astype(np.float32)


def to_amplitude(decibels: float) -> np.float32:
    return np.float32(10 ** (decibels / 20))


def set_level(samples: Floats, level_db: float) -> Floats:
    """Scale `samples` so that the median half second, above 100 Hz, is at `level_db`."""
    blocks = signal.sosfilt(_HIGH_PASS, samples)[: len(samples) // 8000 * 8000].reshape(-1, 8000)
    rms = np.sqrt(np.mean(blocks**2, axis=1))
    reference = max(np.median(rms), 0.1 * rms.max(), 1e-9) if len(rms) <= 10 else np.median(rms)
    return samples * np.float32(ROOM_RMS * to_amplitude(level_db) / reference)


def measure_spectrum_db(samples: Floats) -> Doubles:
    """Return the median spectrum at `EQUALIZER_HZ`, with a mean of 0 dB."""
    frames = samples[: len(samples) // 256 * 256].reshape(-1, 256)[::8] * np.hanning(256)
    power = np.convolve(np.median(abs(np.fft.rfft(frames)) ** 2, axis=0), np.ones(3), "same")
    levels_db = np.interp(EQUALIZER_HZ, np.linspace(0, RATE / 2, 129), 10 * np.log10(power + 1e-12))
    return levels_db - levels_db.mean()


def equalize(samples: Floats, gains_db: Doubles) -> Floats:
    """Filter `samples` with these gains at `EQUALIZER_HZ`."""
    taps = signal.firwin2(257, EQUALIZER_HZ, 10 ** (gains_db / 20), fs=RATE)
    return signal.oaconvolve(samples, taps.astype(np.float32), "same")


def draw_tone_db(max_db: float, rng: Generator) -> Doubles:
    """Return smooth random gains for `equalize`, within `max_db` either way."""
    knots = rng.uniform(-max_db, max_db, 6)
    return np.interp(np.linspace(0, 5, len(EQUALIZER_HZ)), np.arange(6), knots)


def extend_stationary(source: Floats, sample_count: int, rng: Generator) -> Floats:
    """Return `sample_count` aperiodic samples, by crossfading random excerpts of `source`."""
    window = np.sin(np.linspace(0, np.pi, 2 * RATE, dtype=np.float32))
    offsets = rng.integers(len(source) - 2 * RATE, size=sample_count // RATE + 2)
    excerpts = np.lib.stride_tricks.sliding_window_view(source, 2 * RATE)[offsets] * window
    return (excerpts[:-1, RATE:] + excerpts[1:, :RATE]).ravel()[:sample_count]


def synthesize_whine(rng: Generator) -> Floats:
    """Return eight seconds of a synthetic drive train: seven harmonics over a rumble."""
    phase = 2 * np.pi * rng.uniform(200, 600) / RATE * np.arange(8 * RATE)
    whine = sum(rng.uniform(0.2, 1) / order * np.sin(order * phase) for order in range(1, 8))
    low_pass = signal.butter(1, rng.uniform(200, 800), fs=RATE, output="sos")
    rumble = signal.sosfilt(low_pass, rng.standard_normal(len(phase)))
    return (whine / whine.std() + rumble / rumble.std()).astype(np.float32)


def modulate_motor(
    source: Floats, speed_ratios: Floats, pitch_exponent: float, rng: Generator
) -> Floats:
    """Return a motor whose amplitude is `speed_ratios` and whose pitch is a power of them."""
    read_positions = np.cumsum(speed_ratios**pitch_exponent, dtype=np.float64)
    steady = extend_stationary(source, int(read_positions[-1]) + 2, rng)
    indices = read_positions.astype(np.int64)
    fractions = (read_positions - indices).astype(np.float32)
    return (steady[indices] * (1 - fractions) + steady[indices + 1] * fractions) * speed_ratios
