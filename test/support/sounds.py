"""Synthetic footsteps for tests. The shipped model was not trained on this synthesiser."""

import numpy as np
from scipy import signal

from acoustic_regions.audio.chunk import RATE


def draw_step_times(seconds, rng, interval=0.55, jitter=0.045):
    """Return heel strike times from 0.2 s. `jitter` is the intervals' relative deviation."""
    times = 0.2 + np.cumsum(rng.normal(interval, jitter * interval, int(seconds / interval) + 4))
    times -= times[0] - 0.2
    return times[times < seconds - 0.05]


def synthesize_steps(times, seconds, rng):
    """Return heel and toe strikes at `times`, as float32 with peaks near 0.5, over faint noise."""
    out = rng.normal(0, 2e-4, round(seconds * RATE) + RATE)
    for time in times:
        force = rng.uniform(0.7, 1.1)
        for delay, gain in ((0, 1), (rng.uniform(0.07, 0.12), rng.uniform(0.4, 0.8))):
            strike = force * gain * _synthesize_strike(rng)
            out[round((time + delay) * RATE) :][: len(strike)] += strike
    return out[:-RATE].astype(np.float32)


def synthesize_footsteps(seconds, rng, interval=0.55):
    """Return continuous walking, which is detected over a background of about 0.02 RMS."""
    return synthesize_steps(draw_step_times(seconds, rng, interval), seconds, rng)


def _synthesize_strike(rng):
    time = np.arange(RATE // 3) / RATE
    low, high, scuff = rng.standard_normal((3, len(time)))
    low = signal.lfilter(*signal.butter(2, rng.uniform(150, 400), fs=RATE), low)
    high = signal.lfilter(*signal.butter(1, rng.uniform(800, 3000), fs=RATE), high)
    scuff *= np.repeat(rng.lognormal(0, 0.6, len(time) // 80 + 1), 80)[: len(time)]
    return (
        0.6 * low * np.exp(-time / rng.uniform(0.015, 0.035))
        + 0.35 * high * np.exp(-time / rng.uniform(0.008, 0.02))
        + 0.04 * scuff * np.exp(-time / 0.06)
    )
