"""Release of a bag's speeds and transforms just ahead of the audio that they cover."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from acoustic_regions.audio.bags.motion import MotionItems, MotionParser
from acoustic_regions.audio.bags.storage import MessageBatch
from acoustic_regions.common.motion import MAX_CLOCK_OFFSET_NS, Speed
from acoustic_regions.common.transform import Source, Transform

# Items are released this far ahead, so that those recorded slightly late precede their audio.
_LEAD_NS = 500_000_000


class AudioPosition(NamedTuple):
    """The end of a block of audio."""

    epoch: int
    stamp_ns: int
    time_ns: int | None
    """The record time, or None if it does not follow real time, as in some converted bags."""


class MotionQueue:
    """Parses a topic's batches on demand. Items stamped on another clock are discarded."""

    def __init__(self, parser: MotionParser, read_batch: Callable[[], MessageBatch | None]) -> None:
        self.parser = parser
        self.clock_offset_ns = 0
        """How far the stamps of the last discarded items were ahead of the audio's."""
        self._read_batch = read_batch
        self._is_dynamic = parser.source is not Source.TF_STATIC  # a static stamp is arbitrary
        self._epoch = 0
        self._motion = MotionItems([], np.empty(0, np.int64), np.empty(0, np.int64))
        self._start = 0

    def pop_until(self, position: AudioPosition) -> Iterator[list[Speed | Transform]]:
        """Yield the items up to `position`, in lists."""
        while self._refill_items() and self._epoch <= position.epoch:
            items, stamps_ns, times_ns = self._motion
            start, end = self._start, len(items)
            if self._epoch == position.epoch:
                if position.time_ns is not None:
                    is_late = times_ns[start:] > position.time_ns + _LEAD_NS
                else:
                    is_late = (stamps_ns[start:] > position.stamp_ns + _LEAD_NS) & self._is_dynamic
                end = start + int(is_late.argmax()) if is_late.any() else end
            self._start = end
            if end > start and not self._detect_clock_offset(start, end, position):
                yield items[start:end]
            if end < len(items):
                return

    def _refill_items(self) -> bool:
        """Parse batches until an item is queued. Return False if none is available."""
        while self._start == len(self._motion.items):
            if not (batch := self._read_batch()):
                return False
            self._epoch, self._motion, self._start = batch.epoch, self.parser.parse_batch(batch), 0
        return True

    def _detect_clock_offset(self, start: int, end: int, position: AudioPosition) -> bool:
        """Compare stamp minus record time between the audio and the items `start` to `end`."""
        if position.time_ns is None or self._epoch != position.epoch or not self._is_dynamic:
            return False
        _, stamps_ns, times_ns = self._motion
        offsets_ns = np.sort(stamps_ns[start:end] - times_ns[start:end])
        offset_ns = int(offsets_ns[len(offsets_ns) // 2]) - (position.stamp_ns - position.time_ns)
        if abs(offset_ns) <= MAX_CLOCK_OFFSET_NS or not times_ns[start]:
            return False
        self.clock_offset_ns = offset_ns
        return True
