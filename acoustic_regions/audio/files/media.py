"""Compressed sound and video files, decoded by PyAV."""

from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path
from typing import Any, cast

import av
from av.container import InputContainer

from acoustic_regions.audio.av_frames import convert_frame
from acoustic_regions.audio.chunk import Pcm, frames_to_ns
from acoustic_regions.common.errors import InputError

# Large enough to amortise the calls from Python, and small enough for the processor's cache.
_BLOCK_FRAMES = 1 << 17
# Containers round their timestamps, and some muxers stamp audio with the wall clock.
_MIN_GAP_SECONDS = 0.05


class MediaReader:
    """Reads the first audio stream of a file, and appends any damage to `warnings`."""

    def __init__(self, path: Path, warnings: list[str], ignore_length: bool) -> None:
        """Open `path`. With `ignore_length`, a WAV is read past the size in its header."""
        self._warnings = warnings
        try:
            self._container = _open_container(path, {"ignore_length": "1"} if ignore_length else {})
        except av.FFmpegError as error:
            raise InputError(f"is not audio, video or a bag ({error.strerror})") from error
        streams = [stream for stream in self._container.streams.audio if stream.codec_context]
        if not streams:
            self.close()
            raise InputError("has no audio stream that can be decoded")
        self._stream = streams[0]
        duration = self._container.duration
        self.seconds = duration / av.time_base if duration and duration > 0 else None

    def close(self) -> None:
        """Close the file."""
        self._container.close()

    def read(self) -> Generator[Pcm, None, None]:
        """Yield the audio, stamped from the start of the file."""
        index, rate, missing_seconds = 0, 0, 0.0
        for gap_seconds, block in self._read_blocks():
            samples = convert_frame(block)
            if rate and block.sample_rate != rate:
                index = index * block.sample_rate // rate
            rate = block.sample_rate
            index += round(gap_seconds * rate)
            missing_seconds += gap_seconds
            yield Pcm(samples, rate, index, frames_to_ns(index, rate))
            index += len(samples)
        if missing_seconds:
            self._warnings.append(f"{missing_seconds:.1f} s of audio are missing")

    def _read_blocks(self) -> Iterator[tuple[float, av.AudioFrame]]:
        """Concatenate the codec's frames. Yield each block with the gap before it, in seconds."""
        fifo, block_format, block_frames = av.AudioFifo(), None, 0
        gap_seconds, expected_time = 0.0, None
        for frame in self._decode_frames():
            time, frame_count, rate = frame.time, frame.samples, frame.sample_rate
            if not frame_count or not rate:
                continue
            lateness = 0.0 if time is None or expected_time is None else time - expected_time
            if (start_time := expected_time if time is None else time) is not None:
                expected_time = start_time + frame_count / rate
            frame_format = rate, frame.format.name, frame.layout.nb_channels
            is_gap = lateness > _MIN_GAP_SECONDS
            if is_gap or frame_format != block_format or block_frames >= _BLOCK_FRAMES:
                if block := fifo.read():
                    yield gap_seconds, block
                if frame_format != block_format:
                    fifo = av.AudioFifo()
                block_format, block_frames = frame_format, 0
                gap_seconds = lateness if is_gap else 0.0
            frame.pts = None  # otherwise the FIFO requires timestamps that count from zero
            fifo.write(frame)
            block_frames += frame_count
        if block := fifo.read():
            yield gap_seconds, block

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        codec, skipped_count, packet = self._stream.codec_context, 0, None
        try:
            for packet in self._container.demux(self._stream):
                try:
                    yield from codec.decode(packet)
                except av.FFmpegError:
                    frames = _decode_truncated_pcm(codec, packet)
                    skipped_count += not frames
                    yield from frames
        except (av.FFmpegError, IndexError) as error:  # IndexError: a stream starts in mid-file
            seconds = packet.pts * packet.time_base if packet and packet.pts else 0
            self._warnings.append(f"unreadable after {float(seconds):.1f} s of audio ({error})")
        if skipped_count:
            self._warnings.append(f"damaged or cut off: {skipped_count} packets were skipped")


def _decode_truncated_pcm(codec: Any, packet: Any) -> list[av.AudioFrame]:
    """Decode the whole frames of a PCM packet, which some PyAV versions reject if it is cut."""
    frame_bytes = (codec.bit_rate or 0) // (8 * max(codec.sample_rate, 1))
    if not (codec.name.startswith("pcm_") and 0 < frame_bytes < packet.size):
        return []
    size = packet.size - packet.size % frame_bytes
    return list(codec.decode(av.Packet(bytes(packet)[:size])))


def _open_container(path: Path, options: dict[str, str]) -> InputContainer:
    open_file: Any = partial(av.open, f"file:{path}", options=options)
    try:
        return cast(InputContainer, open_file())
    except UnicodeDecodeError:  # some PyAV versions reject a tag that is not UTF-8
        return cast(InputContainer, open_file(metadata_errors="ignore"))
