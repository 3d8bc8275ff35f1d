"""Concatenation of regular audio messages, to avoid deserializing each of them."""

import struct

from acoustic_regions.audio.clock import ARRIVAL_JITTER_NS
from acoustic_regions.audio.messages.payload import AudioPayload

# A stamp follows four bytes: the encapsulation in CDR, or the sequence number in ROS 1.
_STAMP = struct.Struct("<4xiI")
_MAX_SERIES_NS = 1_000_000_000
_FRAME_INDEX_BYTES = 8


class MessageSeries:
    """Audio messages whose bytes differ only in the samples, and in a regular stamp and index."""

    def __init__(self, data: bytes, time_ns: int, payload: AudioPayload, duration_ns: int) -> None:
        """Start from `data`, deserialized as `payload`. A `duration_ns` of 0 admits no more."""
        self._first, self._time_ns, self._duration_ns = payload, time_ns, duration_ns
        self._pieces = [payload.data]
        self._stamps_ns = [payload.stamp_ns]
        self.last_time_ns = time_ns
        self._max_length = _MAX_SERIES_NS // duration_ns if duration_ns else 0
        if self._max_length < 2:
            return
        self._size = len(data)
        self._samples_start = _find_unique(data, payload.data)
        self._samples_end = self._samples_start + len(payload.data)
        self._stamp_end = _STAMP.size if payload.stamp_ns else 0
        self._prefix = data[self._stamp_end : self._samples_start]
        self._suffix = data[self._samples_end :]
        self._expected_ns = (payload.stamp_ns or time_ns) + duration_ns
        self._tolerance_ns = duration_ns // 4 if payload.stamp_ns else ARRIVAL_JITTER_NS // 2
        # An `AudioChunk`'s index is in the prefix, so the prefix as an integer grows by a constant.
        self._prefix_step, index_offset = 0, 0
        if payload.first_frame is not None and payload.encoding:
            index = payload.first_frame.to_bytes(_FRAME_INDEX_BYTES, "little")
            index_offset = _find_unique(self._prefix, index)
            frame_count = len(payload.data) // payload.encoding.frame_bytes
            self._prefix_step = frame_count << 8 * max(index_offset, 0)
        if (
            self._samples_start < self._stamp_end
            or index_offset < 0
            or (
                payload.stamp_ns
                and divmod(payload.stamp_ns, 1_000_000_000) != _STAMP.unpack_from(data)
            )
        ):
            self._max_length = 0

    def try_append(self, data: bytes, time_ns: int) -> bool:
        """Add the next message, and return True, if it continues the series."""
        if len(self._pieces) >= self._max_length or len(data) != self._size:
            return False
        seconds, nanoseconds = _STAMP.unpack_from(data) if self._stamp_end else (0, 0)
        stamp_ns = seconds * 1_000_000_000 + nanoseconds
        samples, prefix = data[self._samples_start : self._samples_end], self._prefix
        if self._prefix_step:
            value = int.from_bytes(prefix, "little") + self._prefix_step
            prefix = value.to_bytes(len(prefix) + _FRAME_INDEX_BYTES, "little")[: len(prefix)]
        if (
            abs((stamp_ns if self._stamp_end else time_ns) - self._expected_ns) > self._tolerance_ns
            or not data.startswith(prefix, self._stamp_end)
            or not data.endswith(self._suffix)
            or (not self._stamp_end and samples == self._pieces[-1])  # possibly a duplicate
        ):
            return False
        self._pieces.append(samples)
        self._prefix = prefix
        self._stamps_ns.append(stamp_ns)
        self.last_time_ns = time_ns
        self._expected_ns += self._duration_ns
        return True

    def has_appended(self, payload: AudioPayload) -> bool:
        """Return whether an appended message, the last one if unstamped, equals `payload`."""
        if payload.stamp_ns > self._stamps_ns[-1] or len(self._pieces) < 2:
            return False
        if not payload.stamp_ns:
            return payload.data == self._pieces[-1]
        return (payload.stamp_ns, payload.data) in zip(self._stamps_ns, self._pieces, strict=True)

    def concatenate_payloads(self) -> tuple[AudioPayload, int]:
        """Return the payload and the record time that one long message would have had."""
        first, count = self._first, len(self._pieces)
        if count == 1:
            return first, self._time_ns
        added_ns = (count - 1) * self._duration_ns
        stamp_ns = first.stamp_ns + (added_ns if first.stamp_ns and first.is_stamped_at_end else 0)
        payload = first._replace(
            data=b"".join(self._pieces), stamp_ns=stamp_ns, message_count=count
        )
        return payload, self._time_ns and self._time_ns + added_ns


def _find_unique(data: bytes, part: bytes) -> int:
    """Return the offset of the only occurrence of `part` in `data`, or -1."""
    offset = data.find(part)
    return offset if data.find(part, offset + 1) < 0 else -1
