"""The measurements of each block that anomaly detection uses, and their quantisation scales.

They are defined in Hz and dBFS, so they do not depend on the vocabulary's mel filterbank. One row
covers 0.46 s, which is too coarse to carry intelligible speech.
"""

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import power_to_decibels
from acoustic_regions.common.arrays import Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel
from acoustic_regions.words.features import FRAMES_PER_BLOCK
from acoustic_regions.words.onsets import OnsetMeter

BAND_COUNT = 32
# Column layout. Format-1 documents have only the `ONSET` column.
ONSET = 0
"""The natural logarithm of the onset strength."""
LEVELS = slice(1, 33)
"""The mean power of each band, in dBFS."""
FLOORS = slice(33, 49)
"""The minimum power over the frames of each pair of bands, in dBFS."""
TONALITY = slice(49, 61)
"""In dB, for each frequency range: the spectral ripple that lasts 46 ms, then 184 ms."""
COLUMN_COUNT = 61

EVENT_FEATURE_SCALES: list[Doubles] = [
    np.arange(-64, 192) / 48,
    *[np.arange(-140.0, 4.0)] * (FLOORS.stop - LEVELS.start),
    *[np.arange(64) / 4] * (TONALITY.stop - TONALITY.start),
]
"""The ascending values that the codes of each column stand for."""

# Evenly spaced in mels from 60 to 7,000 Hz.
_BAND_EDGES_HZ = np.geomspace(700 + 60, 700 + 7000, BAND_COUNT + 1) - 700
_TONALITY_EDGES_HZ = (150, 450, 900, 1600, 2600, 4000, 6000)
_TONALITY_LAGS = (1, 4)
# Ripple is a mel band's level minus the mean of the bands within this distance.
_RIPPLE_RADIUS = 3
# Bands this far below a block's total are clamped: a codec may have emptied them.
_DYNAMIC_RANGE_DB = 70.0

_BAND_RANGES = np.digitize((_BAND_EDGES_HZ[1:] + _BAND_EDGES_HZ[:-1]) / 2, _TONALITY_EDGES_HZ[1:-1])
BAND_COLUMNS = np.array(
    [
        LEVELS.start + np.arange(BAND_COUNT),
        FLOORS.start + np.arange(BAND_COUNT) // 2,
        TONALITY.start + _BAND_RANGES,
        TONALITY.start + len(_TONALITY_EDGES_HZ) - 1 + _BAND_RANGES,
    ]
)
"""(4, bands): the columns of each band's level, floor, short tonality and long tonality."""


class EventFeatureExtractor:
    """Converts mel power to one row for each block, with the same result for any chunking.

    `filters` is the (mel bands, FFT bins) filterbank, applied to the power spectrum of a Hann
    window of `window_samples`.
    """

    def __init__(self, filters: Floats, window_samples: int) -> None:
        frequencies_hz = np.linspace(0, RATE / 2, filters.shape[1])
        areas = filters.sum(axis=1, keepdims=True, dtype=np.float64)
        # Interpolate the power of each FFT bin from the mel bands, then sum the bins of each band.
        interpolation = filters / (filters.sum(axis=0) + 1e-30) / areas
        membership = np.digitize(frequencies_hz, _BAND_EDGES_HZ) - 1 == np.c_[:BAND_COUNT]
        full_scale = (filters.shape[1] - 1) * window_samples * 3 / 8
        self._weights = (membership @ interpolation.T / full_scale).astype(np.float32)
        self._first_bands = (self._weights > 0).argmax(axis=1)
        self._end_bands = self._first_bands + (self._weights > 0).sum(axis=1)
        centres_hz = filters / areas @ frequencies_hz
        self._tonality_edges = np.searchsorted(centres_hz, _TONALITY_EDGES_HZ).clip(
            _RIPPLE_RADIUS, len(filters) - _RIPPLE_RADIUS
        )
        self._onsets = OnsetMeter(len(filters))

    def reset(self) -> None:
        """Discard the onset history, after a gap in the audio."""
        self._onsets.reset()

    def push(self, power: Floats, is_audible: NDArray[np.bool_]) -> Doubles:
        """Return (blocks, `COLUMN_COUNT`) for (frames, mel bands) of `power`."""
        shape = len(is_audible), FRAMES_PER_BLOCK, power.shape[1]
        blocks = power[: shape[0] * FRAMES_PER_BLOCK].reshape(shape)
        decibels = power_to_decibels(blocks)
        rows = np.empty((len(blocks), COLUMN_COUNT))
        rows[:, ONSET] = np.log(self._onsets.push(decibels.max(axis=1), is_audible) + 1e-9)
        _compute_levels(blocks, self._weights, self._first_bands, self._end_bands, rows)
        _compute_tonality(decibels, self._tonality_edges, rows)
        return rows


_LEVELS_START, _FLOORS_START, _TONALITY_START = LEVELS.start, FLOORS.start, TONALITY.start


@kernel
def _compute_levels(
    blocks: Floats, weights: Floats, first_bands: Integers, end_bands: Integers, rows: Doubles
) -> None:
    """Fill the `LEVELS` and `FLOORS` columns of `rows`."""
    frame_count = blocks.shape[1]
    for block in range(len(blocks)):
        row = rows[block]
        row[_LEVELS_START:_FLOORS_START] = 0.0
        row[_FLOORS_START:_TONALITY_START] = np.inf
        total = 0.0
        for frame in range(frame_count):
            for pair in range(BAND_COUNT // 2):
                pair_power = 0.0
                for band in range(2 * pair, 2 * pair + 2):
                    power = 0.0
                    for mel in range(np.uint64(first_bands[band]), np.uint64(end_bands[band])):
                        power += weights[band, mel] * blocks[block, frame, mel]
                    row[_LEVELS_START + band] += power / frame_count
                    pair_power += power
                row[_FLOORS_START + pair] = min(row[_FLOORS_START + pair], pair_power)
                total += pair_power / frame_count
        minimum = total * 10 ** (-_DYNAMIC_RANGE_DB / 10) + 1e-30
        for column in range(_LEVELS_START, _TONALITY_START):
            row[column] = 10 * np.log10(max(row[column], minimum))


@kernel
def _compute_tonality(decibels: Floats, edges: Integers, rows: Doubles) -> None:
    """Fill the `TONALITY` columns with the square root of the ripple's autocovariance in time."""
    frame_count, band_count = decibels.shape[1:]
    ripple = np.zeros((frame_count, band_count), np.float32)
    for block in range(len(decibels)):
        for frame in range(frame_count):
            levels = decibels[block, frame]
            for band in range(band_count - 2 * _RIPPLE_RADIUS):
                total = np.float32(0)
                for offset in range(2 * _RIPPLE_RADIUS + 1):
                    total += levels[band + offset]
                centre = band + _RIPPLE_RADIUS
                ripple[frame, centre] = levels[centre] - total / (2 * _RIPPLE_RADIUS + 1)
        column = _TONALITY_START
        for lag in _TONALITY_LAGS:
            for index in range(len(edges) - 1):
                product = 0.0
                for frame in range(frame_count - lag):
                    for mel in range(np.uint64(edges[index]), np.uint64(edges[index + 1])):
                        product += ripple[frame, mel] * ripple[frame + lag, mel]
                count = (frame_count - lag) * max(edges[index + 1] - edges[index], 1)
                rows[block, column] = np.sqrt(max(product / count, 0.0))
                column += 1
