"""The output of the word stage, and the input of the region model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.audio.chunk import RATE

BLOCKS_PER_DOCUMENT = 2


@dataclass(frozen=True)
class Document:
    """The words of about one second of audio, from sample `start` up to `end`."""

    start: int
    end: int
    stamp_ns: int
    """When the audio ended."""
    words: NDArray[np.uint16]
    """(blocks, codes per block), each below the vocabulary's size. Silence has no rows."""
    vocabulary: str
    """The fingerprint of the vocabulary that the words come from."""
    speed: float | None = None
    """The robot's mean speed in m/s, if odometry gave it."""

    @property
    def seconds(self) -> float:
        """The duration of the audio."""
        return (self.end - self.start) / RATE
