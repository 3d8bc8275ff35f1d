"""Learn the noise floor of the robot and the room, and express each frame relative to it."""

import numpy as np

from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.jit import kernel

_BAND_COUNT = 16
CHANNEL_COUNT = 2 * _BAND_COUNT + 8
SIMILARITY_CHANNELS = (2 * _BAND_COUNT + 4, 2 * _BAND_COUNT + 5)
"""The channels that hold F1 and F2."""

# Per frame, the floor follows the smoothed level quickly downwards and slowly upwards. It adapts
# to a motor that starts in about two seconds, and one step raises it by 2 dB at most.
_SMOOTHING_RATE, _FALL_RATE, _RISE_RATE, _MAX_RISE_DB = 0.3, 0.1, 0.01, 0.1
_PEAK_DECAY_DB = 0.04
# The level above the floor is compressed logarithmically, with this knee.
_KNEE_DB = 4.0
_MAX_DEPTH_DB = 50.0
_C0, _C0_DELTA = 0, 13


class NoiseFloorTracker:
    """Tracks the stationary noise of one contiguous stream in 16 bands."""

    def __init__(self) -> None:
        self._state = np.full((3, _BAND_COUNT), -np.inf, np.float32)

    def push(
        self, levels: Floats, descriptors: Floats, observations: Floats
    ) -> tuple[Floats, Floats]:
        """Return `Frames.network_inputs` and `Frames.contrast`, given mel `levels` in decibels.

        The channels are each band's level above its floor, each band's level relative to the
        recent peak, four `descriptors`, F1, F2, c0 and its difference. All have a scale near 1.
        """
        return _compute_channels(levels, descriptors, observations, self._state)


@kernel
def _compute_channels(
    levels: Floats, descriptors: Floats, observations: Floats, state: Floats
) -> tuple[Floats, Floats]:
    """`state` holds the smoothed levels, the floors, and the peak level in its last row."""
    out = np.empty((len(levels), CHANNEL_COUNT), np.float32)
    contrast = np.zeros(len(levels), np.float32)
    bands, smoothed, floors = np.empty(_BAND_COUNT, np.float32), state[0], state[1]
    for frame in range(len(levels)):
        row, mean = out[frame], np.float32(0)
        for pair in range(_BAND_COUNT // 2):  # every five mel bands are pooled as two and three
            mel = levels[frame, 5 * pair :]
            bands[2 * pair] = (mel[0] + mel[1]) / np.float32(2)
            bands[2 * pair + 1] = (mel[2] + mel[3] + mel[4]) / np.float32(3)
        for band in range(_BAND_COUNT):
            mean += bands[band] / np.float32(_BAND_COUNT)
            if floors[band] == -np.inf:
                smoothed[band] = floors[band] = bands[band]
        state[2, 0] = peak = max(state[2, 0] - np.float32(_PEAK_DECAY_DB), mean)
        for band in range(_BAND_COUNT):
            smoothed[band] += _SMOOTHING_RATE * (bands[band] - smoothed[band])
            excess = smoothed[band] - floors[band]
            floors[band] += min(_FALL_RATE * excess, _RISE_RATE * excess, _MAX_RISE_DB)
            ratio = max(1.0, 2 + (bands[band] - floors[band]) / _KNEE_DB)
            row[band] = np.log(np.float32(ratio)) - 1
            row[_BAND_COUNT + band] = max(bands[band] - peak, -_MAX_DEPTH_DB) / 15 + 0.7
            contrast[frame] += row[band] / np.float32(_BAND_COUNT)
        _scale_features(descriptors[frame], observations[frame], row[2 * _BAND_COUNT :])
    return out, contrast


@kernel
def _scale_features(descriptors: Floats, observations: Floats, out: Floats) -> None:
    out[0] = descriptors[-4] - 1
    out[1], out[2] = descriptors[-3] / 2, descriptors[-2] / 2
    out[3] = descriptors[-1] - 2.5
    out[4], out[5] = 3 * observations[-2] - 1, 3 * observations[-1] - 1
    out[6], out[7] = observations[_C0] / 40, observations[_C0_DELTA] / 30
