"""Save the audio around each event as a WAV file, within a disk quota."""

import io
import re
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.errors import OutputError
from acoustic_regions.common.storage import write_atomically
from acoustic_regions.regions.labels import Event
from acoustic_regions.settings.events import EventClipSettings

# Audio retained before the latest chunk. It covers half a clip and the region model's lag.
_HISTORY_SAMPLES = 60 * RATE
# Only files that match are counted and deleted. The group is the sequence number, which orders
# the clips even if the robot's clock is set back.
_CLIP_NAME = re.compile(r"(?:.*\.)?event-(\d{6,})-at--?\d+\.\d{3}\.wav")


class EventClipRecorder:
    """Buffers recent audio and writes a clip for each event. It is not thread-safe.

    With an empty `event_clip_directory`, it buffers and writes nothing. A file is named
    `[prefix.]event-<sequence number>-at-<stamp in seconds>.wav`. Each method returns the paths
    that it wrote. On `OutputError`, that clip is dropped and the recorder remains usable.
    """

    def __init__(self, settings: EventClipSettings, prefix: str = "") -> None:
        self.is_enabled = bool(settings.event_clip_directory)
        self._directory = Path(settings.event_clip_directory).expanduser()
        self._prefix = f"{prefix}." if prefix else ""
        self._half_clip_samples = round(settings.event_clip_seconds * RATE / 2)
        self._quota_bytes = round(settings.event_clip_megabytes * 1e6)
        self._chunks: deque[Chunk] = deque()
        self._buffered_samples = 0
        self._pending_events: deque[Event] = deque()

    def push(self, chunk: Chunk) -> list[Path]:
        """Buffer `chunk`, and write the clips that it completes."""
        if not self.is_enabled:
            return []
        paths = []
        if self._chunks and chunk.index < self._chunks[-1].end:  # a new stream reuses indices
            try:
                paths = self.flush()
            finally:
                self._pending_events.clear()
                self._chunks.clear()
                self._buffered_samples = 0
        while self._chunks and (
            self._buffered_samples - len(self._chunks[0].samples) >= _HISTORY_SAMPLES
        ):
            self._buffered_samples -= len(self._chunks.popleft().samples)
        self._chunks.append(chunk)
        self._buffered_samples += len(chunk.samples)
        return paths + self._write_clips_until(chunk.end)

    def record_event(self, event: Event) -> list[Path]:
        """Schedule a clip around `event.end`. It is written once its audio has been pushed."""
        if not self._chunks:
            return []
        self._pending_events.append(event)
        return self._write_clips_until(self._chunks[-1].end)

    def flush(self) -> list[Path]:
        """Write the scheduled clips from the audio so far: at end of input, mute or shutdown."""
        return self._write_clips_until(np.inf)

    def _write_clips_until(self, end_index: float) -> list[Path]:
        paths = []
        pending = self._pending_events
        while pending and pending[0].end + self._half_clip_samples <= end_index:
            event = pending.popleft()
            samples = self._read_samples(
                event.end - self._half_clip_samples, event.end + self._half_clip_samples
            )
            if len(samples):
                paths.append(self._write_clip(samples, event.stamp_ns))
        return paths

    def _read_samples(self, start: int, end: int) -> Floats:
        """Return the buffered part of samples `start` up to `end`, with zeros for lost audio."""
        chunks = [chunk for chunk in self._chunks if chunk.index < end and chunk.end > start]
        if not chunks:
            return np.empty(0, np.float32)
        start, end = max(start, chunks[0].index), min(end, chunks[-1].end)
        samples = np.zeros(end - start, np.float32)
        for chunk in chunks:
            overlap = chunk.samples[max(start - chunk.index, 0) : end - chunk.index]
            samples[max(chunk.index - start, 0) :][: len(overlap)] = overlap
        return samples

    def _write_clip(self, samples: Floats, stamp_ns: int) -> Path:
        content = io.BytesIO()
        soundfile.write(content, np.clip(samples, -1, 1), RATE, "PCM_16", format="WAV")
        clips = self._list_clips()
        sequence_number = clips[-1][0] + 1 if clips else 0
        name = f"{self._prefix}event-{sequence_number:06}-at-{stamp_ns / 1e9:.3f}.wav"
        with write_atomically(self._directory / name) as partial:
            self._delete_oldest([path for _, path in clips], content.getbuffer().nbytes)
            partial.write_bytes(content.getbuffer())
        return self._directory / name

    def _list_clips(self) -> list[tuple[int, Path]]:
        """Return the sequence number and path of each clip in the directory, oldest first."""
        try:
            paths = list(self._directory.glob("*.wav"))
        except OSError as error:
            raise OutputError(f"{self._directory}: cannot be read: {error.strerror}") from error
        return sorted(
            (int(match[1]), path) for path in paths if (match := _CLIP_NAME.fullmatch(path.name))
        )

    def _delete_oldest(self, paths: list[Path], reserved_bytes: int) -> None:
        """Delete from the start of `paths` until the rest and `reserved_bytes` fit the quota."""
        total_bytes = reserved_bytes
        for path in reversed(paths):
            with suppress(FileNotFoundError):  # deleted by another process that shares the quota
                total_bytes += path.stat().st_size
                if total_bytes > self._quota_bytes:
                    path.unlink()
