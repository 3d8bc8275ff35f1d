"""The child process that owns the PortAudio stream. `Microphone` starts it and reads its output.

PortAudio enumerates devices only at initialisation, and can block indefinitely on a frozen one.
A separate process can always be killed and restarted, and a pause in the parent, such as JIT
compilation, cannot make it miss a deadline. It does not import NumPy, to save memory.

It writes records to its standard output, and exits when its standard input closes.
"""

import json
import os
import queue
import struct
import sys
import threading
import time
from typing import Any, BinaryIO

from acoustic_regions.audio.microphone import devices
from acoustic_regions.common.errors import DeviceError

RECORD_HEADER = struct.Struct("<cqI")
"""The record's kind, the monotonic time in ns, and the number of bytes that follow."""
OPENED, AUDIO, AUDIO_AFTER_LOSS, FAILED = b"O", b"A", b"L", b"F"

_BLOCKS_PER_SECOND = 10
_MAX_QUEUED_BLOCKS = 60 * _BLOCKS_PER_SECOND

_RecordQueue = queue.SimpleQueue[tuple[bytes, int, bytes]]


def _open_stream(
    records: _RecordQueue, device_query: str, preferred_rate: int, min_channel_count: int
) -> Any:
    sounddevice, input_devices = devices.import_sounddevice(), devices.list_input_devices()
    device = devices.find_device(device_query, input_devices)

    def is_supported(rate: int, channel_count: int) -> bool:
        try:
            sounddevice.check_input_settings(
                device.number, channel_count, "float32", samplerate=rate
            )
        except sounddevice.PortAudioError:
            return False
        return True

    def enqueue_block(data: Any, _frame_count: int, _times: Any, status: Any) -> None:
        if records.qsize() < _MAX_QUEUED_BLOCKS:  # the parent's clock detects a dropped block
            kind = AUDIO_AFTER_LOSS if status.input_overflow else AUDIO
            records.put((kind, time.monotonic_ns(), bytes(data)))

    rate, channel_count = devices.choose_stream_format(
        device, preferred_rate, min_channel_count, is_supported
    )
    name = devices.get_stable_name(device, input_devices)
    stop_reason = f"{device.name!r} stopped: unplugged, or its sound server quit"
    try:
        stream = sounddevice.RawInputStream(
            rate,
            rate // _BLOCKS_PER_SECOND,
            device.number,
            channel_count,
            "float32",
            callback=enqueue_block,
            finished_callback=lambda: records.put((FAILED, 0, stop_reason.encode())),
        )
        records.put((OPENED, 0, json.dumps([name, rate, channel_count]).encode()))
        stream.start()
    except sounddevice.PortAudioError as error:
        raise DeviceError(f"{device.name!r} failed to open: {error}") from error
    return stream


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _write_records(records: _RecordQueue, output: BinaryIO) -> None:
    kind = OPENED
    while kind != FAILED:
        kind, time_ns, data = records.get()
        output.write(RECORD_HEADER.pack(kind, time_ns, len(data)) + data)
        output.flush()


def main(device_query: str, preferred_rate: str, min_channel_count: str) -> None:
    """Capture until the device fails or the parent exits."""
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # sound libraries print to stdout
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    records: _RecordQueue = queue.SimpleQueue()
    try:
        _stream = _open_stream(records, device_query, int(preferred_rate), int(min_channel_count))
    except DeviceError as error:
        records.put((FAILED, 0, str(error).encode()))
    try:
        _write_records(records, output)
    finally:
        os._exit(0)  # a normal exit would close the stream, which can block


if __name__ == "__main__":
    main(*sys.argv[1:])
