"""Augmentations of a recording's timing: speed, cadence, regularity and start."""

import numpy as np
import soxr
from numpy.random import Generator
from scipy import ndimage, signal

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array, Floats, Integers
from acoustic_regions.footsteps.alignment.tkeo import HOP_SAMPLES
from acoustic_regions.footsteps.training.synthesis import draw_log_uniform

CLIP_SAMPLES = 5 * RATE
MIN_IMPACT_COUNT = 3

_SPEED_RANGE = (0.78, 1.3)
_INTERVAL_RANGE_SECONDS = (0.28, 1.45)
# The standard deviation of the log interval, from very regular to uneven walking.
_JITTER_RANGE = (0.012, 0.2)
_MAX_ATTACK_FRAMES = 20


def draw_excerpt(samples: Floats, rng: Generator, *, vary_speed: bool = True) -> Floats:
    """Return `CLIP_SAMPLES` from a random offset in `samples`, padded if there are too few."""
    speed = draw_log_uniform(rng, *_SPEED_RANGE) if vary_speed else 1
    length = int(CLIP_SAMPLES * speed)
    excerpt = samples[rng.integers(max(1, len(samples) - length)) :][:length]
    if vary_speed:
        excerpt = change_speed(excerpt, speed)[:CLIP_SAMPLES]
    padding = 0, CLIP_SAMPLES - len(excerpt)
    if len(excerpt) > 3 * RATE:
        return np.pad(excerpt, padding, "symmetric")
    return np.pad(excerpt, padding)


def change_speed(samples: Floats, speed: float) -> Floats:
    """Return `samples` played `speed` times as fast, which also scales the pitch."""
    resampled: Floats = soxr.resample(samples, RATE * speed, RATE, "QQ")
    return resampled


def find_impacts(samples: Array) -> tuple[Integers, Integers]:
    """Return the frames at which isolated impacts peak, and the frames at which they start."""
    if len(samples) < RATE or not np.ptp(samples):
        return np.empty(0, int), np.empty(0, int)
    power = np.square(np.diff(samples))
    power = power[: len(power) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES).mean(axis=1)
    power = ndimage.uniform_filter1d(power, 5, output=float)
    levels = 10 * np.log10(np.maximum(power, power.max() * 1e-6 + 1e-20))
    peaks = signal.find_peaks(levels, levels.max() - 18, distance=35, prominence=8)[0]
    earliest = np.maximum(peaks - _MAX_ATTACK_FRAMES, 0)
    starts = [
        first + levels[first:peak].argmin() for first, peak in zip(earliest, peaks, strict=True)
    ]
    return peaks, np.array(starts, int)


def change_cadence(samples: Floats, rng: Generator) -> Floats:
    """Return a clip with its impacts in order at a random cadence and jitter, if it has enough."""
    peaks, starts = (frames * HOP_SAMPLES for frames in find_impacts(samples))
    if len(peaks) < MIN_IMPACT_COUNT:
        return samples
    impacts = np.split(samples, starts)[1:]
    interval = draw_log_uniform(rng, *_INTERVAL_RANGE_SECONDS)
    jitter = draw_log_uniform(rng, *_JITTER_RANGE)
    out = np.zeros(CLIP_SAMPLES + 2 * RATE, np.float32)
    time, index = rng.uniform(0, min(interval, 0.8)), int(rng.integers(len(peaks)))
    while time * RATE < CLIP_SAMPLES:
        index = (index + 1) % len(peaks)
        impact = impacts[index][:RATE]
        position = np.arange(len(impact))
        fades = np.minimum(position / HOP_SAMPLES, 3 * position[::-1] / len(impact)).clip(max=1)
        offset = RATE + int(time * RATE) - (peaks[index] - starts[index])
        out[offset : offset + len(impact)] += impact * fades * rng.lognormal(0, 0.15)
        time += interval * rng.lognormal(0, jitter)
    return out[RATE:-RATE]


def delay_start(samples: Array, rng: Generator) -> Array:
    """Return a clip that is silent until its last three or four steps, which must suffice."""
    length = int(rng.uniform(1.7, 2.5) * RATE)
    out = np.zeros_like(samples)
    out[-length:] = samples[:length] * np.minimum(1, np.arange(length) / 800)
    return out
