"""Detection of messages that are delivered twice, as through two bridges."""

from collections import deque

from acoustic_regions.audio.messages.payload import AudioPayload

# A stamp that is further behind the newest belongs to a restarted replay, and is no duplicate.
_MAX_STAMP_AGE_NS = 1_000_000_000
_HISTORY_LENGTH = 128
# Maximum delay of an unstamped copy, where the duration of a message is not yet known.
_DEFAULT_COPY_DELAY_NS = 5_000_000


class DuplicateDetector:
    """Compares each payload with the recent ones."""

    def __init__(self) -> None:
        self._history: deque[AudioPayload] = deque(maxlen=_HISTORY_LENGTH)
        self._newest_stamp_ns = 0
        self._previous_data = b""
        self._previous_received_ns = 0
        self._repeat_count = 0

    def record_payload(self, payload: AudioPayload, received_ns: int) -> None:
        """Add `payload`, which is known to be no copy, to the recent ones."""
        if payload.stamp_ns:
            self._history.append(payload)
            self._newest_stamp_ns = max(self._newest_stamp_ns, payload.stamp_ns)
        else:
            self._previous_data, self._previous_received_ns = payload.data, received_ns
            self._repeat_count = 0

    def detect_duplicate(self, payload: AudioPayload, received_ns: int, duration_ns: int) -> bool:
        """Record `payload`, which lasts `duration_ns` (0 if unknown). Return if it is a copy."""
        if payload.stamp_ns:
            return self._detect_stamped_copy(payload)
        return self._detect_unstamped_copy(payload.data, received_ns, duration_ns)

    def _detect_stamped_copy(self, payload: AudioPayload) -> bool:
        history = self._history
        age_ns = self._newest_stamp_ns - payload.stamp_ns
        if age_ns > _MAX_STAMP_AGE_NS:
            history.clear()
        elif age_ns >= 0 and payload in history:
            return True
        if age_ns < 0 or not history:
            self._newest_stamp_ns = payload.stamp_ns
        history.append(payload)
        while self._newest_stamp_ns - history[0].stamp_ns > _MAX_STAMP_AGE_NS:
            history.popleft()
        return False

    def _detect_unstamped_copy(self, data: bytes, received_ns: int, duration_ns: int) -> bool:
        """Silence and synthetic tones also repeat, so only an early first repeat is a copy."""
        self._repeat_count = self._repeat_count + 1 if data == self._previous_data else 0
        delay_ns = received_ns - self._previous_received_ns
        self._previous_data, self._previous_received_ns = data, received_ns
        return (
            self._repeat_count == 1
            and 0 <= delay_ns < (duration_ns // 2 or _DEFAULT_COPY_DELAY_NS)
            and data[4:] != data[:-4]
        )
