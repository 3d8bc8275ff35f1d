"""The network's input: each mel band's level relative to its own background level."""

import numpy as np

from acoustic_regions.audio.mfcc import power_to_decibels
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.jit import kernel

# A frame whose strongest band is below this level is digital silence.
_SILENCE_DB = -135.0
# Bands are floored this far below the frame's strongest band, which hides what a codec removed.
_DYNAMIC_RANGE_DB = 70.0
# Time constant of the background level, in frames.
_BACKGROUND_FRAMES = 24
# A level further above the background than this moves it no faster, so speech hardly raises it.
_MAX_RISE_DB = 6.0
_MIN_LEVEL_DB, _MAX_LEVEL_DB = -15.0, 45.0
_SCALE_DB = 8.0


class BackgroundNormalizer:
    """Removes gain and the microphone's frequency response from one stream of mel frames."""

    def __init__(self, band_count: int) -> None:
        self._background = np.zeros(band_count, np.float32)
        self._frame_count = 0

    def reset(self) -> None:
        """Start a new stream."""
        self._frame_count = 0

    def push(self, power: Floats) -> Floats:
        """Return the (frames, band_count) features of the lowest bands of mel `power`."""
        levels = power_to_decibels(power[:, : len(self._background)])
        self._frame_count = _subtract_background(levels, self._background, self._frame_count)
        return levels


@kernel
def _subtract_background(levels: Floats, background: Floats, frame_count: int) -> int:
    """Convert `levels` to features in place, update `background`, and return the new frame count.

    Frames of digital silence become zeros, and update neither `background` nor `frame_count`.
    """
    for frame in range(len(levels)):
        row = levels[frame]
        peak = row[0]
        for band in range(len(row)):
            peak = max(peak, row[band])
        if peak < _SILENCE_DB:
            row[:] = 0
            continue
        floor = peak - np.float32(_DYNAMIC_RANGE_DB)
        if frame_count == 0:
            for band in range(len(row)):
                background[band] = max(row[band], floor)
        frame_count = min(frame_count + 1, _BACKGROUND_FRAMES)
        rate = np.float32(1 / frame_count)
        max_rise = np.float32(_MAX_RISE_DB if frame_count == _BACKGROUND_FRAMES else np.inf)
        for band in range(len(row)):
            level = max(row[band], floor) - background[band]
            background[band] += rate * min(level, max_rise)
            level = min(max(level, np.float32(_MIN_LEVEL_DB)), np.float32(_MAX_LEVEL_DB))
            row[band] = level / np.float32(_SCALE_DB)
    return frame_count
