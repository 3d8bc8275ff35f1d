"""Teager-Kaiser energy and its self-similarity (Altaf et al., Eq. 2 and 3, and section 4.1)."""

import numpy as np

from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.jit import kernel

HOP_SAMPLES = 160
"""The frame period: 10 ms."""
BLOCK_FRAMES = 25
"""Audio is analysed in blocks of this many frames. Each block yields one detection."""
SPAN_FRAMES = 80
"""The correlation length, L in Eq. 2."""
SHORT_LAG, MIDDLE_LAG, LONG_LAG = 20, 40, 90
"""F1 covers the lags from `SHORT_LAG` to `MIDDLE_LAG` frames, and F2 from there to `LONG_LAG`."""
HISTORY_FRAMES = SPAN_FRAMES + LONG_LAG

# A low-pass filter with a cutoff of about 20 Hz, at 100 frames per second.
_SMOOTHING_TAPS = (0.25, 0.5, 0.25)
# The floor of a span's standard deviation, as a fraction of its mean. A flat span correlates at 0.
_RIPPLE_FLOOR = 0.05
_EPSILON = 1e-20


@kernel
def compute_teager_kaiser(samples: Floats) -> Floats:
    """Return x[n]^2 - x[n-1] x[n+1] (Eq. 3) for every sample but the first and the last."""
    energy = np.empty(len(samples) - 2, np.float32)
    for n in range(len(energy)):
        energy[n] = samples[n + 1] * samples[n + 1] - samples[n] * samples[n + 2]
    return energy


@kernel
def compute_frame_energy(samples: Floats) -> Doubles:
    """Return (2, frames): the mean magnitude of the energy, and its impulsiveness.

    Impulsiveness is the log ratio of the mean square to the squared mean: 0 for a sinusoid.
    `samples` holds two samples of history, followed by whole hops.
    """
    out = np.empty((2, len(samples) // HOP_SAMPLES))
    for frame in range(out.shape[1]):
        energy = compute_teager_kaiser(samples[frame * HOP_SAMPLES :][: HOP_SAMPLES + 2])
        total = squares = np.float64(0)
        for n in range(HOP_SAMPLES):
            value = np.float64(energy[n])
            total += abs(value)
            squares += value * value
        out[0, frame] = total / HOP_SAMPLES
        out[1, frame] = np.log(
            (squares * HOP_SAMPLES + _EPSILON**2) / (total * total + _EPSILON**2)
        )
    return out


@kernel
def compute_envelope(energy: Doubles) -> Doubles:
    """Return the smoothed amplitude for every frame of `energy` but the first two.

    Without the square root, the loudest step would dominate the correlation.
    """
    envelope = np.empty(len(energy) - 2)
    early, middle, late = _SMOOTHING_TAPS
    for n in range(len(envelope)):
        envelope[n] = np.sqrt(early * energy[n] + middle * energy[n + 1] + late * energy[n + 2])
    return envelope


@kernel
def compute_self_similarity(envelope: Doubles) -> Floats:
    """Return (frames, 2) of F1 and F2 for the whole blocks after the first `HISTORY_FRAMES`.

    This is a causal Eq. 2 with the means removed, because otherwise any two spans of noise
    correlate highly. The running sums restart at each block, so rounding errors do not accumulate.
    """
    out = np.empty((len(envelope) - HISTORY_FRAMES, 2), np.float32)
    lag_count = LONG_LAG - SHORT_LAG + 1
    products, correlations = np.empty(lag_count), np.empty(lag_count)
    for first in range(0, len(out), BLOCK_FRAMES):
        recent = envelope[first : first + HISTORY_FRAMES + BLOCK_FRAMES]
        sums, scales = _compute_span_statistics(recent)
        products[:] = 0  # index 0 is the longest lag, so that memory is read in ascending order
        for n in range(SPAN_FRAMES):
            value, earlier = recent[LONG_LAG + n], recent[n:]
            for lag in range(lag_count):
                products[lag] += value * earlier[lag]
        for n in range(BLOCK_FRAMES):
            newest, oldest = recent[HISTORY_FRAMES + n], recent[LONG_LAG + n]
            ends, starts = recent[SPAN_FRAMES + n :], recent[n:]
            lagged_sums, lagged_scales = sums[n:], scales[n:]
            mean = sums[LONG_LAG + n] / SPAN_FRAMES
            for lag in range(lag_count):
                products[lag] += newest * ends[lag] - oldest * starts[lag]
                correlations[lag] = (products[lag] - mean * lagged_sums[lag]) * lagged_scales[lag]
            f1 = f2 = 0.0
            for lag in range(LONG_LAG - MIDDLE_LAG + 1):
                f2 = max(f2, correlations[lag])
            for lag in range(LONG_LAG - MIDDLE_LAG, lag_count):
                f1 = max(f1, correlations[lag])
            out[first + n, 0] = min(1.0, f1 * scales[LONG_LAG + n])
            out[first + n, 1] = min(1.0, f2 * scales[LONG_LAG + n])
    return out


@kernel
def _compute_span_statistics(envelope: Doubles) -> tuple[Doubles, Doubles]:
    """Return the sum and the inverse of the floored, centred norm of each span but the first."""
    sums, scales = np.empty(len(envelope) - SPAN_FRAMES), np.empty(len(envelope) - SPAN_FRAMES)
    total = squares = 0.0
    for n in range(SPAN_FRAMES):
        total += envelope[n]
        squares += envelope[n] ** 2
    for n in range(len(sums)):
        total += envelope[SPAN_FRAMES + n] - envelope[n]
        squares += envelope[SPAN_FRAMES + n] ** 2 - envelope[n] ** 2
        sums[n] = total
        scales[n] = squares - (1 - _RIPPLE_FLOOR**2) * total * total / SPAN_FRAMES
    for n in range(len(sums)):
        scales[n] = 1 / np.sqrt(max(scales[n], _EPSILON))
    return sums, scales
