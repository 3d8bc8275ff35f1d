"""Sample indices and smoothed stamps for a stream whose packets have only approximate times."""

from collections import deque
from itertools import pairwise

from acoustic_regions.audio.chunk import MAX_GAP_NS, frames_to_ns
from acoustic_regions.audio.pcm import EncodedPcm

ARRIVAL_JITTER_NS = 50_000_000
"""Lateness tolerance for packets that are stamped on arrival, and not by their source."""

# Late packets wait this long for one that is on time, which would prove jitter and not loss.
# A longer timeout tolerates longer stalls, and delays the audio after a real gap by as much.
_LOSS_TIMEOUT_NS = 500_000_000
_MAX_PENDING_PACKETS = 1000
# Time constant with which stamps follow the packets' times. At 100 ppm of drift, they lag 0.2 ms.
_SMOOTHING_NS = 2_000_000_000
# Limit on the error that a late packet contributes, so that a stall does not bias the stamps.
_MAX_STAMP_ERROR_NS = 10_000_000
# Lateness counts as loss only above this multiple of the median jitter.
_MIN_LOSS_TO_JITTER_RATIO = 3


class SampleClock:
    """Counts frames, and steers the stamps of the count towards the packets' times.

    Persistent lateness means lost audio, and the index skips the lost frames. It skips one frame
    where time steps back or is set. Jitter and a sound card's drift leave no gap.
    """

    def __init__(self) -> None:
        self.lost_chunks = 0
        self._rate = 0
        self._index = 0
        self._origin_ns = 0  # the stamp of frame 0
        self._previous_end_ns: int | None = None  # None until a packet has had a time
        self._jitters_ns: deque[int] = deque(maxlen=32)
        self._pending: deque[EncodedPcm] = deque()
        self._pending_frames = 0
        self._tolerance_ns = 0
        self._chunk_frames = 1
        self._is_interrupted = False

    def push(
        self, packet: EncodedPcm, tolerance_ns: int = 0, chunk_count: int = 1
    ) -> list[EncodedPcm]:
        """Add a packet with an approximate stamp. Return the packets that now have an index.

        Lateness within `tolerance_ns`, or within half a chunk, never counts as loss. `packet` may
        be the concatenation of `chunk_count` evenly spaced chunks of the source.
        """
        frame_count, rate = packet.frame_count, packet.encoding.rate
        duration_ns = frames_to_ns(frame_count, rate)
        if self._previous_end_ns is None:
            self._previous_end_ns = packet.stamp_ns
            self._origin_ns = packet.stamp_ns - frames_to_ns(self._index, self._rate or rate)
        step_ns = packet.stamp_ns - self._previous_end_ns
        self._previous_end_ns = packet.stamp_ns + duration_ns
        self._chunk_frames = frame_count // chunk_count
        ready = []
        clock_was_set = not -_LOSS_TIMEOUT_NS - duration_ns < step_ns < MAX_GAP_NS
        if rate != self._rate or clock_was_set or self._is_interrupted:
            ready = self.flush()
            self._restart_count(packet)
        else:
            self._jitters_ns.extend([0] * (chunk_count - 1) + [abs(step_ns)])
        self._tolerance_ns = max(tolerance_ns, duration_ns // (2 * chunk_count))
        is_on_time = self._compute_lateness_ns(packet, self._pending_frames) <= self._tolerance_ns
        if is_on_time and not self._pending:
            ready.append(self._assign_index(packet))
            return ready
        self._pending.append(packet)
        self._pending_frames += frame_count
        while self._pending and (is_on_time or self._has_timed_out()):
            ready.append(self._release_oldest(may_skip=not is_on_time))
        return ready

    def push_untimed(self, packet: EncodedPcm) -> list[EncodedPcm]:
        """Add a packet that has no time, as before the first `/clock`. No loss is assumed."""
        ready = self.flush()
        if packet.encoding.rate != self._rate:
            self._restart_count(packet._replace(stamp_ns=0))
        self._previous_end_ns = None
        stamp_ns = self._origin_ns + frames_to_ns(self._index, self._rate)
        return [*ready, self._assign_index(packet._replace(stamp_ns=stamp_ns))]

    def mark_interruption(self) -> None:
        """Record that audio was certainly lost before the next packet."""
        self._is_interrupted = True

    def flush(self) -> list[EncodedPcm]:
        """Return the pending packets, indexed on the evidence so far."""
        return [self._release_oldest(may_skip=True) for _ in range(len(self._pending))]

    def _restart_count(self, packet: EncodedPcm) -> None:
        rate = packet.encoding.rate
        if self._rate:
            lateness_ns = self._compute_lateness_ns(packet, 0)
            self._index, self._rate = self._index * rate // self._rate, rate
            if self._is_interrupted and lateness_ns < MAX_GAP_NS:
                self._skip_frames(lateness_ns)
            else:
                self._index += 1
        self._rate, self._is_interrupted = rate, False
        self._origin_ns = packet.stamp_ns - frames_to_ns(self._index, rate)

    def _compute_lateness_ns(self, packet: EncodedPcm, preceding_frames: int) -> int:
        expected_ns = self._origin_ns + frames_to_ns(self._index + preceding_frames, self._rate)
        return packet.stamp_ns - expected_ns

    def _has_timed_out(self) -> bool:
        # Each step is capped, since one long step may be a second stall whose burst is yet to come.
        steps_ns = (after.stamp_ns - before.stamp_ns for before, after in pairwise(self._pending))
        elapsed_ns = sum(min(step_ns, _LOSS_TIMEOUT_NS // 3) for step_ns in steps_ns)
        return elapsed_ns >= _LOSS_TIMEOUT_NS or len(self._pending) > _MAX_PENDING_PACKETS

    def _release_oldest(self, *, may_skip: bool) -> EncodedPcm:
        if may_skip and (lateness_ns := self._compute_min_lateness_ns()) > self._tolerance_ns:
            jitter_ns = sorted(self._jitters_ns)[(len(self._jitters_ns) - 1) // 2]
            if lateness_ns > min(_MIN_LOSS_TO_JITTER_RATIO * jitter_ns, _LOSS_TIMEOUT_NS):
                self._skip_frames(lateness_ns)
        packet = self._pending.popleft()
        self._pending_frames -= packet.frame_count
        return self._assign_index(packet)

    def _compute_min_lateness_ns(self) -> int:
        preceding_frames, min_lateness_ns = 0, MAX_GAP_NS
        for packet in self._pending:
            lateness_ns = self._compute_lateness_ns(packet, preceding_frames)
            min_lateness_ns = min(min_lateness_ns, lateness_ns)
            preceding_frames += packet.frame_count
        return min_lateness_ns

    def _skip_frames(self, lost_ns: int) -> None:
        frame_count = max(1, round(lost_ns * self._rate / 1e9))
        self._index += frame_count
        self.lost_chunks += max(1, round(frame_count / self._chunk_frames))

    def _assign_index(self, packet: EncodedPcm) -> EncodedPcm:
        index, frame_count = self._index, packet.frame_count
        offset_ns = frames_to_ns(index, self._rate)
        error_ns = min(packet.stamp_ns - self._origin_ns - offset_ns, _MAX_STAMP_ERROR_NS)
        if error_ns < -_LOSS_TIMEOUT_NS:  # the audio arrives faster than real time
            self._origin_ns += error_ns + _LOSS_TIMEOUT_NS
        else:
            gain = min(1.0, frame_count * 1e9 / self._rate / _SMOOTHING_NS)
            self._origin_ns += int(error_ns * gain)
        self._index += frame_count
        return EncodedPcm(packet.data, packet.encoding, index, self._origin_ns + offset_ns)
