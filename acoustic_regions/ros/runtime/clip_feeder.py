"""Feed the event clip recorder with audio in step with the region model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, Chunk
from acoustic_regions.common.errors import OutputError
from acoustic_regions.common.status import Status
from acoustic_regions.export.event_clips import EventClipRecorder
from acoustic_regions.regions.labels import Event
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.settings.events import EventClipSettings

AudioTaker = Callable[[], Sequence[Packet[Chunk]]]
"""Returns the next queued packets, and an empty sequence if there are none."""

# Audio is taken until it ends this soon after the document. A larger lead is a jump in time.
_MAX_LEAD_NS = 5_000_000_000


class ClipFeeder:
    """Takes audio only as documents are labelled, since a replay can be any distance ahead."""

    def __init__(self, settings: EventClipSettings, take_packets: AudioTaker) -> None:
        self.error = ""
        """Why the latest clip could not be written. Empty if it was."""
        self._recorder, self._take_packets = EventClipRecorder(settings), take_packets
        self._latest_chunk: Chunk | None = None
        self._is_replay = False

    def record_events(self, events: Sequence[Event], stamp_ns: int) -> None:
        """Record the audio up to a document's `stamp_ns`, and schedule a clip for its `events`."""
        while not self._has_reached(stamp_ns) and self._push_chunks():
            pass
        if chunk := self._latest_chunk:
            # After a restart, the indices of `features` differ from ours. The stamps do not.
            end = chunk.index + (stamp_ns - chunk.stamp_ns) // NS_PER_SAMPLE
            for event in events:
                self._call_recorder(self._recorder.record_event, replace(event, end=end))

    def drain_audio(self, status: Status) -> None:
        """Empty the queue while there are no documents. Unless `status` is OK, also flush.

        A replay's audio stays queued: its documents are still to come.
        """
        while status is Status.MUTED and self._take_packets():
            pass
        while not self._is_replay and self._push_chunks():
            pass
        if status is not Status.OK:
            self._call_recorder(self._recorder.flush)

    def close(self) -> None:
        """Write the scheduled clips, at the end of the input."""
        while self._push_chunks():
            pass
        self._call_recorder(self._recorder.flush)

    def _has_reached(self, stamp_ns: int) -> bool:
        chunk = self._latest_chunk
        return chunk is not None and 0 <= chunk.get_stamp_ns(chunk.end) - stamp_ns < _MAX_LEAD_NS

    def _push_chunks(self) -> bool:
        """Pass the next queued audio to the recorder, and return whether a packet was queued."""
        packets = self._take_packets()
        for packet in packets:
            self._is_replay = packet.replayed
            if packet.content:
                self._latest_chunk = packet.content
                self._call_recorder(self._recorder.push, packet.content)
        return bool(packets)

    def _call_recorder(self, method: Callable[..., list[Path]], *arguments: object) -> None:
        """Call `method`, which returns the paths that it wrote, and update `error`."""
        try:
            if method(*arguments):
                self.error = ""
        except OutputError as error:
            self.error = f"an event clip was dropped: {error}"
