"""Conversion of PyAV's audio frames to floats."""

import av
import numpy as np

from acoustic_regions.audio.pcm import get_encoding
from acoustic_regions.common.arrays import Floats

_SAMPLE_FORMATS = {
    "u8": "U8",
    "s16": "S16LE",
    "s32": "S32LE",
    "s64": "S64LE",
    "flt": "F32LE",
    "dbl": "F64LE",
}


def convert_frame(frame: av.AudioFrame) -> Floats:
    """Return (frames, channels), with full scale at 1."""
    channel_count = frame.layout.nb_channels
    encoding = get_encoding(
        _SAMPLE_FORMATS[frame.format.packed.name],
        frame.sample_rate,
        1 if frame.format.is_planar else channel_count,
    )
    size = frame.samples * encoding.frame_bytes
    planes = [encoding.decode(memoryview(plane)[:size]) for plane in frame.planes[:channel_count]]
    if len(planes) == 1:
        return planes[0]
    # A transposed view keeps each channel contiguous, which is cheaper than interleaving.
    return np.concatenate(planes).reshape(channel_count, -1).T
