"""Audio containers: `Pcm` as a source delivers it, and `Chunk` as the stages consume it."""

from dataclasses import dataclass

from acoustic_regions.common.arrays import Floats

RATE = 16_000
NS_PER_SAMPLE = 1_000_000_000 // RATE

MAX_GAP_NS = 24 * 3600 * 1_000_000_000
"""A longer time step is a clock adjustment, as when a robot boots in 1970, and not lost audio."""


def frames_to_ns(frame_count: int, rate: int) -> int:
    """Return the duration of `frame_count` frames at `rate` Hz."""
    return frame_count * 1_000_000_000 // rate


@dataclass(frozen=True)
class Pcm:
    """Audio at the source's sample rate. `samples` is (frames, channels), with full scale at 1."""

    samples: Floats
    rate: int
    index: int
    """Number of frames, lost ones included, between the start of the stream and this block."""
    stamp_ns: int
    """Capture time of the first frame: ROS time, or the offset from the start of a file."""


@dataclass(frozen=True)
class Chunk:
    """Finite, contiguous mono audio at `RATE`, of any length.

    If `index` differs from the previous chunk's `end`, audio was lost or time jumped. Each stage
    then clears its buffers and retains its learned state.
    """

    samples: Floats
    index: int
    stamp_ns: int

    @property
    def end(self) -> int:
        """The index after the last sample."""
        return self.index + len(self.samples)

    def get_stamp_ns(self, index: int) -> int:
        """Return the capture time of sample `index`, which is in or near this chunk."""
        return self.stamp_ns + (index - self.index) * NS_PER_SAMPLE
