"""A microphone that reports its faults and reconnects automatically."""

import json
import os
import select
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acoustic_regions.audio import capture
from acoustic_regions.audio.chunk import MAX_GAP_NS, RATE, Pcm, frames_to_ns
from acoustic_regions.audio.clock import ARRIVAL_JITTER_NS, SampleClock
from acoustic_regions.audio.pcm import EncodedPcm, Encoding, decode_packets, get_encoding
from acoustic_regions.common.errors import DeviceError, InputError
from acoustic_regions.settings.audio import AudioSettings, DeviceSettings

_FAULT_REPORT_SECONDS = 1.0
_READ_TIMEOUT_SECONDS = 3.0
_OPEN_TIMEOUT_SECONDS = 15.0
_RETRY_SECONDS = 1.0
# After a suspend, some devices deliver only zeros until they are reopened. So does a device that
# is switched off, so the timeout doubles each time that reopening has no effect.
_SILENCE_TIMEOUT_SECONDS = 10.0
_MAX_SILENCE_TIMEOUT_SECONDS = 80.0
_POLL_MS = 250
_MIN_CLOCK_JUMP_NS = 50_000_000
_MAX_CLOCK_READ_NS = 5_000_000


class Microphone:
    """Captures blocks of 0.1 s. No method blocks on the device or raises for its faults.

    `now_ns` returns ROS time, and is called only from `read`. `on_audio` is called from the capture
    thread when audio is available. Audio that is unread after `backlog_seconds` is shed. Lost or
    shed audio, and a jump of ROS time, leave a gap in the index.
    """

    def __init__(
        self,
        device: DeviceSettings,
        audio: AudioSettings,
        now_ns: Callable[[], int],
        on_audio: Callable[[], None] | None = None,
        backlog_seconds: float = 5.0,
    ) -> None:
        self.problem: str | None = "opening the device"
        self.device = ""
        self.shed_chunks = 0
        self.reopen_count = 0
        self._device_query = device.device
        self._min_channel_count = max(audio.channel_indices, default=0) + 1
        self._time_converter = _RosTimeConverter(now_ns)
        self._on_audio = on_audio
        self._backlog_ns = round(backlog_seconds * 1e9)
        self._clock = SampleClock()
        self._silence_timeout_seconds = _SILENCE_TIMEOUT_SECONDS
        self._queue: deque[EncodedPcm] = deque()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run_capture, name="microphone", daemon=True)

    @property
    def lost_chunks(self) -> int:
        """Number of blocks that the device did not deliver."""
        return self._clock.lost_chunks

    def start(self) -> None:
        """Open the device in the background. `problem` reports the progress."""
        self._thread.start()

    def close(self) -> None:
        """Release the device."""
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_READ_TIMEOUT_SECONDS)

    def read(self) -> list[Pcm]:
        """Return the audio since the last call, stamped in ROS time."""
        with self._lock:
            packets, self._queue = self._queue, deque()
        return [decode_packets([self._time_converter.convert_stamp(packet)]) for packet in packets]

    def _run_capture(self) -> None:
        while not self._closing.is_set():
            try:
                with _spawn_capture(self._device_query, self._min_channel_count) as pipe:
                    self._receive_audio(pipe)
            except (DeviceError, InputError, OSError, ValueError) as error:
                self.problem = str(error)
                self._enqueue_packets(self._clock.flush())
                self._closing.wait(_RETRY_SECONDS)
            self._clock.mark_interruption()

    def _receive_audio(self, pipe: int) -> None:
        """Queue the audio of one capture process, until it fails or must be restarted."""
        encoding, silent_seconds = None, 0.0
        for kind, time_ns, data in self._read_records(pipe):
            if kind == capture.FAILED:
                raise DeviceError(data.decode())
            if encoding is None:
                encoding = self._register_device(*json.loads(data))
                continue
            if kind == capture.AUDIO_AFTER_LOSS:
                self._clock.mark_interruption()
            duration_ns = frames_to_ns(len(data) // encoding.frame_bytes, encoding.rate)
            packet = EncodedPcm(data, encoding, 0, time_ns - duration_ns)
            if data.lstrip(b"\0"):
                silent_seconds, self.problem = 0.0, None
                self._silence_timeout_seconds = _SILENCE_TIMEOUT_SECONDS
            else:
                silent_seconds += duration_ns / 1e9
                if self.problem or silent_seconds >= _FAULT_REPORT_SECONDS:
                    self.problem = f"{self._device_query!r} gives digital silence"
            self._enqueue_packets(self._clock.push(packet, ARRIVAL_JITTER_NS))
            if silent_seconds >= self._silence_timeout_seconds:
                self._silence_timeout_seconds = min(
                    2 * silent_seconds, _MAX_SILENCE_TIMEOUT_SECONDS
                )
                return

    def _register_device(self, name: str, rate: int, channel_count: int) -> Encoding:
        self.reopen_count += bool(self.device)
        self._device_query = name  # only this device is reopened from now on
        self.device = f"{name}, {rate} Hz, {channel_count} channels"
        return get_encoding("F32LE", rate, channel_count)

    def _read_records(self, pipe: int) -> Iterator[tuple[bytes, int, bytes]]:
        """Yield the records from `pipe`, and raise `DeviceError` on a timeout."""
        poller, header = select.poll(), capture.RECORD_HEADER
        poller.register(pipe, select.POLLIN)
        buffer, idle_seconds, is_open = b"", 0.0, False
        while not self._closing.is_set():
            if not poller.poll(_POLL_MS):
                idle_seconds += _POLL_MS / 1000
                if is_open and idle_seconds >= _FAULT_REPORT_SECONDS:
                    self.problem = f"{self._device_query!r} is frozen: it delivers no audio"
                if idle_seconds >= (_READ_TIMEOUT_SECONDS if is_open else _OPEN_TIMEOUT_SECONDS):
                    raise DeviceError(self.problem if is_open else "the sound system is frozen")
                continue
            if not (data := os.read(pipe, 1 << 16)):
                raise DeviceError("the capture process ended unexpectedly")
            buffer, idle_seconds, is_open = buffer + data, 0.0, True
            while len(buffer) >= header.size:
                kind, time_ns, length = header.unpack_from(buffer)
                end = header.size + length
                if len(buffer) < end:
                    break
                yield kind, time_ns, buffer[header.size : end]
                buffer = buffer[end:]

    def _enqueue_packets(self, packets: list[EncodedPcm]) -> None:
        with self._lock:
            self._queue.extend(packets)
            while packets and packets[-1].stamp_ns - self._queue[0].stamp_ns > self._backlog_ns:
                self._queue.popleft()
                self.shed_chunks += 1
        if packets and self._on_audio and not self._closing.is_set():
            self._on_audio()


@contextmanager
def _spawn_capture(device_query: str, min_channel_count: int) -> Iterator[int]:
    """Run a capture process, and yield the file descriptor of its output."""
    import_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    process = subprocess.Popen(
        [sys.executable, "-m", capture.__name__, device_query, str(RATE), str(min_channel_count)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={**os.environ, "PYTHONPATH": import_path},
        start_new_session=True,  # Ctrl-C goes to the parent only, whose exit ends the child
    )
    assert process.stdin is not None
    assert process.stdout is not None
    with process.stdin, process.stdout:
        try:
            yield process.stdout.fileno()
        finally:
            process.kill()
            with suppress(subprocess.TimeoutExpired):  # blocked in a driver; Popen reaps it later
                process.wait(_RETRY_SECONDS)


class _RosTimeConverter:
    """Converts stamps from the monotonic clock to ROS time, with a gap wherever that jumps."""

    def __init__(self, now_ns: Callable[[], int]) -> None:
        self._now_ns = now_ns
        self._offset_ns: int | None = None
        self._skipped_frames = 0

    def convert_stamp(self, packet: EncodedPcm) -> EncodedPcm:
        before_ns = time.monotonic_ns()
        offset_ns = self._now_ns() - before_ns
        # Preemption between the two clock readings would resemble a jump.
        is_accurate = time.monotonic_ns() - before_ns < _MAX_CLOCK_READ_NS
        if self._offset_ns is None:
            self._offset_ns = offset_ns
        elif is_accurate:
            jump_ns, self._offset_ns = offset_ns - self._offset_ns, offset_ns
            if _MIN_CLOCK_JUMP_NS < jump_ns < MAX_GAP_NS:
                self._skipped_frames += jump_ns * packet.encoding.rate // 1_000_000_000
            elif abs(jump_ns) > _MIN_CLOCK_JUMP_NS:
                self._skipped_frames += 1
        first_frame = packet.first_frame + self._skipped_frames
        return packet._replace(first_frame=first_frame, stamp_ns=packet.stamp_ns + self._offset_ns)
