"""Decoding of a bag's audio topic."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from acoustic_regions.audio.bags.bag import Bag
from acoustic_regions.audio.bags.motion_queue import AudioPosition
from acoustic_regions.audio.bags.series import MessageSeries
from acoustic_regions.audio.bags.storage import MessageBatch, unpack_messages
from acoustic_regions.audio.bags.topics import TopicSelection
from acoustic_regions.audio.bags.types import Deserializer
from acoustic_regions.audio.chunk import Pcm, frames_to_ns
from acoustic_regions.audio.messages import AudioDecoder
from acoustic_regions.audio.messages.payload import extract_payload
from acoustic_regions.common.errors import InputError

# Longer blocks cost the stages less CPU time, and require more odometry to be retained.
_BLOCK_SECONDS = 5.0
# A longer step in record time ends a block, so that motion is not released far ahead of it.
_MAX_TIME_STEP_NS = 1_000_000_000
_RECENT_SERIES_COUNT = 8
# Reading stops if this many messages are unusable before any yields audio.
_MAX_INITIAL_DECODE_ERRORS = 5000


class AudioStream:
    """Decodes audio and `AudioInfo` messages. An invalid one is counted, and leaves a gap."""

    def __init__(self, bag: Bag, topics: TopicSelection, audio_format: str) -> None:
        self.has_audio = False
        self._topic = topics.audio
        self._decoder = AudioDecoder(topics.audio, _BLOCK_SECONDS, audio_format)
        self._audio_deserializer = Deserializer(bag.topics[topics.audio])
        self._info_deserializer = Deserializer(bag.topics[topics.info]) if topics.info else None
        self._last_info = b""
        self._series: MessageSeries | None = None
        self._recent_series: deque[MessageSeries] = deque(maxlen=_RECENT_SERIES_COUNT)
        self._blocks: list[tuple[AudioPosition, Pcm]] = []
        self._epoch = self._time_ns = 0
        self._epoch_start_ns: int | None = None
        self._epoch_audio_ns = 0
        self._error_count = 0
        self._first_error = ""
        # The first `AudioInfo` applies from the start, however late it was recorded.
        if topics.info and (batch := bag.read_first_batch(topics.info)):
            with suppress(InputError):  # it is counted when it is read again
                self._push_info(unpack_messages(batch)[0])

    def decode_batches(
        self, batches: Iterable[MessageBatch]
    ) -> Iterator[tuple[AudioPosition, Pcm]]:
        """Yield blocks and where they end. In `batches`, topic 0 is audio and 1 is `AudioInfo`."""
        for data, table, epoch in batches:
            if epoch != self._epoch:
                self._close_block()
                self._epoch, self._epoch_start_ns, self._epoch_audio_ns = epoch, None, 0
            for topic_index, time_ns, offset, size in table.tolist():
                message = data[offset : offset + size]
                if not topic_index and self._series and self._series.try_append(message, time_ns):
                    continue
                try:
                    if topic_index:
                        self._push_info(message)
                    else:
                        self._push_audio(message, time_ns)
                except InputError as error:
                    self._count_error(error)
                yield from self._take_blocks()
            unusable_count = self._error_count + self._decoder.lost_chunks
            if not self.has_audio and unusable_count > _MAX_INITIAL_DECODE_ERRORS:
                break
        self._end_series()
        try:
            self._add_blocks(self._decoder.flush())
        except InputError as error:
            self._count_error(error)
        yield from self._take_blocks()

    def describe_failure(self) -> str:
        """Return why the topic yielded no audio."""
        return self._decoder.problem or self._first_error or f"{self._topic} holds no audio"

    def list_warnings(self) -> list[str]:
        """Return descriptions of the messages that were unusable, missing or duplicated."""
        decoder = self._decoder
        warnings = [text for text in (decoder.problem, decoder.warning) if text]
        if self._error_count:
            warnings.append(
                f"unreadable messages: {self._error_count}; the first: {self._first_error}"
            )
        if decoder.lost_chunks:
            warnings.append(f"messages missing from {self._topic}: about {decoder.lost_chunks}")
        if decoder.duplicate_count:
            warnings.append(
                f"duplicate messages dropped from {self._topic}: {decoder.duplicate_count}"
            )
        if self._epoch:
            warnings.append(
                f"backward steps of the record time: {self._epoch}; the audio is in stored order"
            )
        return warnings

    def _push_info(self, data: bytes) -> None:
        if data != self._last_info and self._info_deserializer:
            self._end_series()
            info = self._info_deserializer.deserialize_message(data)
            self._last_info = data
            self._add_blocks(self._decoder.push(info, self._time_ns))

    def _push_audio(self, data: bytes, time_ns: int) -> None:
        self._end_series()
        if time_ns - self._time_ns > _MAX_TIME_STEP_NS:
            self._close_block()
        if self._epoch_start_ns is None:
            self._epoch_start_ns = time_ns
        message = self._audio_deserializer.deserialize_message(data)
        try:
            payload = extract_payload(message)
        except InputError as error:
            raise InputError(f"{self._topic}: {error}") from error
        for series in self._recent_series:  # the detector has seen only their first messages
            if (
                series.has_appended(payload)
                and 0 <= time_ns - series.last_time_ns < _MAX_TIME_STEP_NS
            ):
                self._decoder.duplicate_detector.record_payload(payload, series.last_time_ns)
        if not self._decoder.reject_duplicate(payload, time_ns):
            duration_ns = self._decoder.compute_duration_ns(payload)
            self._series = MessageSeries(data, time_ns, payload, duration_ns)

    def _end_series(self) -> None:
        series, self._series = self._series, None
        if not series:
            return
        self._recent_series.append(series)
        payload, self._time_ns = series.concatenate_payloads()
        try:
            self._add_blocks(self._decoder.push_payload(payload, self._time_ns))
        except InputError as error:
            self._count_error(error)

    def _close_block(self) -> None:
        self._end_series()
        self._add_blocks(self._decoder.close_block())

    def _add_blocks(self, blocks: list[Pcm]) -> None:
        for pcm in blocks:
            self.has_audio = True
            duration_ns = frames_to_ns(len(pcm.samples), pcm.rate)
            self._epoch_audio_ns += duration_ns
            elapsed_ns = self._time_ns - (self._epoch_start_ns or 0)
            time_ns = self._time_ns if 2 * elapsed_ns >= self._epoch_audio_ns else None
            position = AudioPosition(self._epoch, pcm.stamp_ns + duration_ns, time_ns)
            self._blocks.append((position, pcm))

    def _take_blocks(self) -> list[tuple[AudioPosition, Pcm]]:
        blocks, self._blocks = self._blocks, []
        return blocks

    def _count_error(self, error: InputError) -> None:
        self._error_count += 1
        self._first_error = self._first_error or str(error)
