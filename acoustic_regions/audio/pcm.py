"""Conversion of uncompressed audio from bytes to floats."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from acoustic_regions.audio.chunk import Pcm
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.errors import InputError
from acoustic_regions.settings.audio import CHANNEL_COUNTS, SAMPLE_FORMAT_PATTERN, SAMPLE_RATES


@dataclass(frozen=True)
class Encoding:
    """The memory layout of interleaved samples. `get_encoding` validates and creates one."""

    sample_format: str
    """GStreamer's name: S16LE, U8, F32BE, or S24_32LE for 24 bits padded to 32."""
    rate: int
    channel_count: int
    sample_bits: int
    frame_bytes: int

    def __str__(self) -> str:
        return f"{self.sample_format.lower()}:{self.rate}:{self.channel_count}"

    def decode(self, data: bytes | memoryview) -> Floats:
        """Return (frames, channels), with full scale at 1."""
        kind, size = self.sample_format[0], self.frame_bytes // self.channel_count
        byte_order = ">" if self.sample_format.endswith("BE") else "<"
        if kind == "F":
            with np.errstate(over="ignore", invalid="ignore"):
                floats = np.frombuffer(data, f"{byte_order}f{size}").astype(np.float32)
            return floats.reshape(-1, self.channel_count)
        if size == 3:
            padded = np.zeros((len(data) // 3, 4), np.uint8)
            low_bytes = padded[:, :3] if byte_order == "<" else padded[:, 1:]
            low_bytes[:] = np.frombuffer(data, np.uint8).reshape(-1, 3)
            data, size = padded.tobytes(), 4
        integers = np.frombuffer(data, f"{byte_order}{'i' if kind == 'S' else 'u'}{size}")
        if self.sample_bits == 24:
            integers = integers << 8  # the padding byte is unspecified
        if kind == "U":
            integers = (integers ^ integers.dtype.type(1 << 8 * size - 1)).view(f"i{size}")
        samples = integers.astype(np.float32)
        samples *= np.float32(2.0 ** (1 - 8 * size))
        return samples.reshape(-1, self.channel_count)


@lru_cache(maxsize=64)
def get_encoding(sample_format: str, rate: int, channel_count: int) -> Encoding:
    """Return the encoding that a source declares, or raise `InputError` if it is unsupported."""
    if not re.fullmatch(SAMPLE_FORMAT_PATTERN, sample_format):
        raise InputError(f"sample format must be PCM, such as S16LE, got {sample_format!r}")
    rate, channel_count = int(rate), int(channel_count)
    if rate not in SAMPLE_RATES:
        raise InputError(
            f"sample rate must be {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz, got {rate} Hz"
        )
    if channel_count not in CHANNEL_COUNTS:
        raise InputError(
            f"channel count must be {CHANNEL_COUNTS[0]} to {CHANNEL_COUNTS[-1]}, "
            f"got {channel_count}"
        )
    bits = [int(digits) for digits in re.findall(r"\d+", sample_format)]
    return Encoding(sample_format, rate, channel_count, bits[0], bits[-1] // 8 * channel_count)


class EncodedPcm(NamedTuple):
    """A `Pcm` whose samples are still bytes. It is a tuple, to be cheap to create."""

    data: bytes
    encoding: Encoding
    first_frame: int
    stamp_ns: int

    @property
    def frame_count(self) -> int:
        """The number of frames in `data`."""
        return len(self.data) // self.encoding.frame_bytes


def decode_packets(packets: list[EncodedPcm]) -> Pcm:
    """Decode contiguous `packets` of one encoding into one block."""
    _, encoding, index, stamp_ns = packets[0]
    samples = encoding.decode(b"".join([packet.data for packet in packets]))
    return Pcm(samples, encoding.rate, index, stamp_ns)
