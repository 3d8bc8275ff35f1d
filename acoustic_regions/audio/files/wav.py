"""Readers of PCM in WAV, RF64 and Wave64 files."""

import io
import os
import re
import struct
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from acoustic_regions.audio.chunk import Pcm, frames_to_ns
from acoustic_regions.audio.pcm import Encoding, get_encoding
from acoustic_regions.common.errors import InputError

# Large enough to amortise the calls from Python, and small enough for the processor's cache.
_BLOCK_SAMPLES = 1 << 18

_CHUNK_HEADER = struct.Struct("<4sI")
# Format tag, channel count, sample rate, bytes per frame, bits per sample, extensible subformat.
_FORMAT_CHUNK = struct.Struct("<HHI4xHH8xH")
_INTEGER_TAG, _FLOAT_TAG, _EXTENSIBLE_TAG = 1, 3, 0xFFFE
_SAMPLE_FORMATS = {
    (_INTEGER_TAG, 1): "U8",
    (_INTEGER_TAG, 2): "S16LE",
    (_INTEGER_TAG, 3): "S24LE",
    (_INTEGER_TAG, 4): "S32LE",
    (_FLOAT_TAG, 4): "F32LE",
    (_FLOAT_TAG, 8): "F64LE",
}
# By libsndfile subtype: the NumPy type to read, and its sample format.
_NATIVE_TYPES = {
    "PCM_16": ("int16", "S16LE"),
    "FLOAT": ("float32", "F32LE"),
    "DOUBLE": ("float64", "F64LE"),
}
_MAX_HEADER_CHUNKS = 1000
_MIN_TRAILING_AUDIO_BYTES = 1024
_TRAILING_METADATA = re.compile(rb"\0?(ID3|APETAGEX|(?P<chunk>[\w ]{4})(?P<size>.{4}))", re.DOTALL)


@dataclass(frozen=True)
class WavHeader:
    """The fields of a RIFF or RF64 header, with the actual extent of the audio."""

    format_tag: int
    channel_count: int
    rate: int
    sample_bytes: int
    sample_bits: int
    data_offset: int
    data_bytes: int
    has_stale_sizes: bool
    """The recorder was killed, or wrote to a pipe, so the declared sizes are wrong."""

    @property
    def sample_format(self) -> str:
        """The format of the samples' containers. Empty if the audio is compressed."""
        return _SAMPLE_FORMATS.get((self.format_tag, self.sample_bytes), "")

    @property
    def has_undeclared_padding(self) -> bool:
        """The container is wider than `sample_bits`, so libsndfile would guess the format."""
        return self.sample_bits + 8 <= 8 * self.sample_bytes


def read_wav_header(path: Path) -> WavHeader | None:
    """Return the header of a little-endian RIFF or RF64 file, or None for any other file."""
    with path.open("rb") as file:
        signature = file.read(12)
        if signature[:4] not in (b"RIFF", b"RF64", b"BW64") or signature[8:] != b"WAVE":
            return None
        chunks = {b"RIFF": signature[4:8]}
        for _ in range(_MAX_HEADER_CHUNKS):
            if len(header := file.read(_CHUNK_HEADER.size)) < _CHUNK_HEADER.size:
                break
            name, size = _CHUNK_HEADER.unpack(header)
            offset = file.tell()
            if name == b"data":
                return _parse_chunks(file, chunks, offset, size) if b"fmt " in chunks else None
            chunks[name] = file.read(min(size, _FORMAT_CHUNK.size)).ljust(_FORMAT_CHUNK.size, b"\0")
            file.seek(offset + size + size % 2)
    return None


def _parse_chunks(
    file: BinaryIO, chunks: dict[bytes, bytes], data_offset: int, declared_bytes: int
) -> WavHeader:
    tag, channel_count, rate, frame_bytes, bits, subformat = _FORMAT_CHUNK.unpack(chunks[b"fmt "])
    riff_bytes = int.from_bytes(chunks[b"RIFF"], "little")
    if b"ds64" in chunks:
        riff_bytes, declared_bytes = struct.unpack_from("<QQ", chunks[b"ds64"])
    file_bytes = file.seek(0, io.SEEK_END)
    data_end = data_offset + declared_bytes
    if data_end > file_bytes or _is_audio_at(file, data_end, file_bytes, declared_bytes):
        data_end = file_bytes
    return WavHeader(
        subformat if tag == _EXTENSIBLE_TAG else tag,
        channel_count,
        rate,
        max(frame_bytes // max(channel_count, 1), (bits + 7) // 8),
        bits,
        data_offset,
        data_end - data_offset,
        has_stale_sizes=data_end != data_offset + declared_bytes or riff_bytes + 8 < data_end,
    )


def _is_audio_at(file: BinaryIO, offset: int, file_bytes: int, declared_bytes: int) -> bool:
    """Return whether the bytes from `offset`, the declared end of the audio, are more audio."""
    if declared_bytes and file_bytes - offset < _MIN_TRAILING_AUDIO_BYTES:
        return False
    file.seek(offset)
    match = _TRAILING_METADATA.match(file.read(16))
    if match and match["chunk"]:
        return int.from_bytes(match["size"], "little") > file_bytes - offset
    return not match


class WavReader:
    """Reads a file whose header is consistent, with libsndfile."""

    def __init__(self, path: Path) -> None:
        """Open `path`. Raise `soundfile.LibsndfileError` if libsndfile rejects it."""
        self._sound = soundfile.SoundFile(os.fsencode(path.absolute()))
        self.seconds: float | None = self._sound.frames / self._sound.samplerate

    def close(self) -> None:
        """Close the file."""
        self._sound.close()

    def read(self) -> Generator[Pcm, None, None]:
        """Yield the audio, stamped from the start of the file."""
        sound = self._sound
        # NumPy scales integers to floats several times faster than libsndfile does.
        dtype, sample_format = _NATIVE_TYPES.get(sound.subtype, ("int32", "S32LE"))
        encoding = get_encoding(sample_format, sound.samplerate, sound.channels)
        buffer = np.empty((_BLOCK_SAMPLES // sound.channels, sound.channels), dtype)
        try:
            yield from _decode_blocks(lambda: sound.read(out=buffer).data, encoding)
        except soundfile.LibsndfileError as error:
            raise InputError(f"cannot be read: {error.error_string}") from error


class RawWavReader:
    """Reads the PCM of a file whose header would mislead libsndfile: see `WavHeader`."""

    def __init__(self, path: Path, header: WavHeader) -> None:
        self._path, self._header = path, header
        sample_format = header.sample_format
        if sample_format == "S32LE" and header.sample_bits == 24 and self._is_right_aligned():
            sample_format = "S24_32LE"
        self._encoding = get_encoding(sample_format, header.rate, header.channel_count)
        self.seconds: float | None = header.data_bytes / self._encoding.frame_bytes / header.rate

    def close(self) -> None:
        """Do nothing: the file is open only during `read`."""

    def read(self) -> Generator[Pcm, None, None]:
        """Yield the audio, stamped from the start of the file."""
        header, frame_bytes = self._header, self._encoding.frame_bytes
        block_bytes = _BLOCK_SAMPLES // header.channel_count * frame_bytes
        with self._path.open("rb") as file:
            end = file.seek(header.data_offset) + header.data_bytes

            def read_block() -> bytes:
                data = file.read(min(block_bytes, end - file.tell()))
                return data[: len(data) - len(data) % frame_bytes]

            yield from _decode_blocks(read_block, self._encoding)

    def _is_right_aligned(self) -> bool:
        """Distinguish `arecord -f S24_LE` from the left-aligned samples that WAV specifies."""
        sample_count = self._header.data_bytes // 4
        offset = self._header.data_offset + sample_count // 2 * 4
        probe = np.fromfile(
            self._path, "<i4", min(_BLOCK_SAMPLES, sample_count // 2), offset=offset
        )
        return bool((probe & 0xFF).any() or (probe << 8 >> 8 == probe).all())


def _decode_blocks(
    read_block: Callable[[], bytes | memoryview], encoding: Encoding
) -> Iterator[Pcm]:
    index = 0
    while len(data := read_block()):
        samples = encoding.decode(data)
        yield Pcm(samples, encoding.rate, index, frames_to_ns(index, encoding.rate))
        index += len(samples)
