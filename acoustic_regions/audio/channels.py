"""Reduction of several channels to one."""

import numpy as np

from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.errors import InputError

# An unconnected input still varies by a few steps of 16 bits, and so does a quiet room. A channel
# below this peak-to-peak amplitude is therefore replaced only by one that is much louder.
_MIN_ACTIVE_AMPLITUDE = 16 / 32768
_MIN_AMPLITUDE_RATIO = 30.0
_PRECHECK_STRIDE = 16


def average_channels(samples: Floats, channel_indices: list[int]) -> Floats:
    """Return the mean of the sorted `channel_indices` of `samples`, (frames, channels)."""
    if channel_indices[-1] >= samples.shape[1]:
        raise InputError(
            f"channels must be 0 to {samples.shape[1] - 1} for this audio, "
            f"got {channel_indices[-1]}"
        )
    total = samples[:, channel_indices[0]].copy()
    for index in channel_indices[1:]:
        total += samples[:, index]
    total /= np.float32(len(channel_indices))
    return total


class ChannelSelector:
    """Selects the first active channel, and retains it for as long as it is active.

    A mean would cancel a channel against an inverted one and include an array's playback channel,
    which is also often the loudest. Activity is tested in blocks of 0.1 s counted from the start,
    so the selection does not depend on chunking.
    """

    def __init__(self, rate: int, channel_count: int, channel_index: int) -> None:
        self.channel_index = channel_index if channel_index < channel_count else 0
        self._block_frames = rate // 10
        self._remainder: Floats = np.empty((0, channel_count), np.float32)

    def push(self, samples: Floats) -> Floats:
        """Add (frames, channels), and return the mono audio of the completed blocks."""
        head = samples[: -len(self._remainder) % self._block_frames]
        first_block, samples = np.concatenate([self._remainder, head]), samples[len(head) :]
        if 0 < len(first_block) < self._block_frames:
            self._remainder = first_block
            return np.empty(0, np.float32)
        frame_count = len(samples) - len(samples) % self._block_frames
        self._remainder = samples[frame_count:].copy()
        mono = np.empty(len(first_block) + frame_count, np.float32)
        self._copy_blocks(first_block, mono[: len(first_block)])
        self._copy_blocks(samples[:frame_count], mono[len(first_block) :])
        return mono

    def flush(self) -> Floats:
        """Return the mono audio of the incomplete last block."""
        block, self._remainder = self._remainder, self._remainder[:0]
        return block[:, self._select_channel(block) if len(block) else 0].copy()

    def _copy_blocks(self, samples: Floats, mono: Floats) -> None:
        if not len(mono):
            return
        mono[:] = samples[:, self.channel_index]
        subsampled = mono.reshape(-1, self._block_frames)[:, ::_PRECHECK_STRIDE]
        if np.ptp(subsampled, axis=1).min() >= _MIN_ACTIVE_AMPLITUDE:
            return
        for start in range(0, len(mono), self._block_frames):
            block = samples[start : start + self._block_frames]
            mono[start : start + self._block_frames] = block[:, self._select_channel(block)]

    def _select_channel(self, block: Floats) -> int:
        if np.ptp(block[:, self.channel_index]) < _MIN_ACTIVE_AMPLITUDE:
            amplitudes = np.ptp(np.ascontiguousarray(block.T), axis=1)
            nonzero = np.sort(amplitudes[amplitudes > 0])
            if len(nonzero):
                median = nonzero[len(nonzero) // 2]  # in an array, a microphone and not playback
                is_active = amplitudes >= min(_MIN_ACTIVE_AMPLITUDE, median / _MIN_AMPLITUDE_RATIO)
                if not is_active[self.channel_index]:
                    self.channel_index = int(is_active.argmax())
        return self.channel_index
