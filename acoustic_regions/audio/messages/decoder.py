"""Conversion of one audio topic's messages to PCM, with gaps where messages were lost."""

from typing import Any

from acoustic_regions.audio.chunk import MAX_GAP_NS, Pcm, frames_to_ns
from acoustic_regions.audio.clock import ARRIVAL_JITTER_NS, SampleClock
from acoustic_regions.audio.messages.audio_info import is_audio_info
from acoustic_regions.audio.messages.duplicates import DuplicateDetector
from acoustic_regions.audio.messages.format_resolver import FormatResolver
from acoustic_regions.audio.messages.payload import AudioPayload, extract_payload
from acoustic_regions.audio.pcm import EncodedPcm, decode_packets
from acoustic_regions.common.errors import InputError

# A block has one stamp, so it ends where the stamps of contiguous packets jump by more than this.
_MAX_STAMP_JUMP_NS = 1_000_000_000


class AudioDecoder:
    """Decodes any of `AUDIO_TYPES`, and the topic's `AudioInfo`, in order of arrival.

    An `AudioChunk` keeps its index and stamp. Other types get theirs from a `SampleClock`.
    Contiguous messages are concatenated until they last `block_seconds`. `audio_format` is the
    setting of that name. Every `InputError` names `topic`, and later messages are still decoded.
    """

    def __init__(self, topic: str, block_seconds: float = 0.0, audio_format: str = "") -> None:
        self.muted = False
        self.duplicate_count = 0
        self._topic = topic
        self._block_seconds = block_seconds
        self.duplicate_detector = DuplicateDetector()
        self._resolver = FormatResolver(topic, audio_format)
        self._clock = SampleClock()
        self._tolerance_ns = 0
        self._block: list[EncodedPcm] = []
        self._next_index: int | None = None
        self._skipped_chunks = 0

    @property
    def lost_chunks(self) -> int:
        """Number of messages that never arrived, or timed out waiting for their format."""
        return self._skipped_chunks + self._clock.lost_chunks + self._resolver.dropped_count

    @property
    def problem(self) -> str | None:
        """Why arriving messages yield no audio."""
        problem = self._resolver.problem
        return problem and f"{self._topic}: {problem}"

    @property
    def warning(self) -> str:
        """Why `audio_format` is not applied. Empty if it is applied, or unset."""
        return self._resolver.warning and f"{self._topic}: {self._resolver.warning}"

    def push(self, message: Any, received_ns: int) -> list[Pcm]:
        """Return the blocks that `message` completes. A `received_ns` of 0 counts as unset."""
        try:
            if is_audio_info(message):
                return self._index_payloads(self._resolver.push_info(message))
            payload = extract_payload(message)
        except InputError as error:
            raise self._add_topic(error) from error
        if self.reject_duplicate(payload, received_ns):
            return []
        return self.push_payload(payload, received_ns)

    def reject_duplicate(self, payload: AudioPayload, received_ns: int) -> bool:
        """Return whether `payload` is a copy of a recent one, and count it if so."""
        is_duplicate = bool(payload.data) and self.duplicate_detector.detect_duplicate(
            payload, received_ns, self.compute_duration_ns(payload)
        )
        self.duplicate_count += is_duplicate
        return is_duplicate

    def push_payload(self, payload: AudioPayload, received_ns: int) -> list[Pcm]:
        """Return the blocks that `payload` completes, with no check for duplicates."""
        try:
            if payload.first_frame is not None:
                return self._push_indexed_payload(payload, payload.first_frame)
            if not payload.data:
                return []
            self._tolerance_ns = 0 if payload.stamp_ns else ARRIVAL_JITTER_NS
            if not payload.stamp_ns:
                payload = payload._replace(stamp_ns=received_ns, is_stamped_at_end=True)
            payloads = [payload] if payload.encoding else self._resolver.push(payload)
            return self._index_payloads(payloads)
        except InputError as error:
            raise self._add_topic(error) from error

    def compute_duration_ns(self, payload: AudioPayload) -> int:
        """Return the duration of `payload`, or 0 unless it is known to be whole frames of PCM."""
        encoding = payload.encoding or self._resolver.pcm_encoding
        if not encoding or len(payload.data) % encoding.frame_bytes:
            return 0
        return frames_to_ns(len(payload.data) // encoding.frame_bytes, encoding.rate)

    def close_block(self) -> list[Pcm]:
        """Return the incomplete block, if there is one."""
        block, self._block = self._block, []
        return [decode_packets(block)] if block else []

    def flush(self) -> list[Pcm]:
        """Return all buffered audio, when the input has ended or timed out."""
        try:
            blocks = self._index_payloads(self._resolver.flush())
        except InputError as error:
            raise self._add_topic(error) from error
        return blocks + self._append_packets(self._clock.flush()) + self.close_block()

    def _add_topic(self, error: InputError) -> InputError:
        return InputError(f"{self._topic}: {error}")

    def _push_indexed_payload(self, payload: AudioPayload, index: int) -> list[Pcm]:
        was_muted, self.muted = self.muted, payload.muted
        if payload.muted or not payload.data:
            return self.close_block()
        packet = _create_packet(payload, index)
        skipped_frames = 0 if self._next_index is None or was_muted else index - self._next_index
        if 0 < frames_to_ns(skipped_frames, packet.encoding.rate) < MAX_GAP_NS:
            chunk_frames = packet.frame_count // payload.message_count
            self._skipped_chunks += max(1, round(skipped_frames / chunk_frames))
        return self._append_packets([packet])

    def _index_payloads(self, payloads: list[AudioPayload]) -> list[Pcm]:
        packets: list[EncodedPcm] = []
        for payload in payloads:
            packet = _create_packet(payload, 0)
            if payload.stamp_ns:
                packets += self._clock.push(packet, self._tolerance_ns, payload.message_count)
            else:
                packets += self._clock.push_untimed(packet)
        return self._append_packets(packets)

    def _append_packets(self, packets: list[EncodedPcm]) -> list[Pcm]:
        blocks: list[Pcm] = []
        for packet in packets:
            if self._block and not self._continues_block(packet):
                blocks += self.close_block()
            self._block.append(packet)
            self._next_index = packet.first_frame + packet.frame_count
            frame_count = self._next_index - self._block[0].first_frame
            if frame_count >= self._block_seconds * packet.encoding.rate:
                blocks += self.close_block()
        return blocks

    def _continues_block(self, packet: EncodedPcm) -> bool:
        previous = self._block[-1]
        if packet.first_frame != self._next_index or packet.encoding != previous.encoding:
            return False
        end_ns = previous.stamp_ns + frames_to_ns(previous.frame_count, previous.encoding.rate)
        return abs(packet.stamp_ns - end_ns) <= _MAX_STAMP_JUMP_NS


def _create_packet(payload: AudioPayload, index: int) -> EncodedPcm:
    data, encoding, stamp_ns = payload[:3]
    assert encoding is not None
    frame_count, remainder = divmod(len(data), encoding.frame_bytes)
    if remainder:
        raise InputError(
            f"a message must hold whole frames of {encoding.frame_bytes} bytes ({encoding}), "
            f"got {len(data)} bytes"
        )
    if payload.is_stamped_at_end:
        stamp_ns -= frames_to_ns(frame_count, encoding.rate)
    return EncodedPcm(data, encoding, index, stamp_ns)
