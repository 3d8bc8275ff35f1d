"""Extraction of the audio bytes, encoding and stamp from each supported message type."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from acoustic_regions.audio.pcm import Encoding, get_encoding
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import stamp_to_ns

CHUNK_TYPE = "acoustic_regions/msg/AudioChunk"
DATA_TYPE = "audio_common_msgs/msg/AudioData"
STAMPED_DATA_TYPE = "audio_common_msgs/msg/AudioDataStamped"
AUDIO_STAMPED_TYPE = "audio_common_msgs/msg/AudioStamped"
AUDIO_TYPES = (
    CHUNK_TYPE,
    STAMPED_DATA_TYPE,
    DATA_TYPE,
    AUDIO_STAMPED_TYPE,
    "audio_utils_msgs/msg/AudioFrame",
    "audio_utils/msg/AudioFrame",  # the package's name in ROS 1
    "foxglove_msgs/msg/RawAudio",
    "naoqi_bridge_msgs/msg/AudioBuffer",
)

# PortAudio's format codes, as mgonzs13's audio_common sends them: field type and sample format.
_PORTAUDIO_FORMATS = {
    1: ("float32", "F32LE"),
    2: ("int32", "S32LE"),
    8: ("int16", "S16LE"),
    16: ("int8", "S8"),
    32: ("uint8", "U8"),
}
_AUDIO_UTILS_FORMATS = {"float": "F32LE", "double": "F64LE"} | {
    f"{sign}_{name}": sign[0].upper() + bits
    for sign in ("signed", "unsigned")
    for name, bits in [
        ("8", "8"),
        ("16", "16LE"),
        ("24", "24LE"),
        ("padded_24", "24_32LE"),
        ("32", "32LE"),
    ]
}
_FOXGLOVE_FORMATS = {"pcm-s16": "S16LE"}

Format = TypeVar("Format")


class AudioPayload(NamedTuple):
    """The audio and the metadata of one message."""

    data: bytes
    encoding: Encoding | None
    """None if the message does not declare it."""
    stamp_ns: int
    """0 if the message has no stamp, or its publisher did not set it."""
    is_stamped_at_end: bool = False
    first_frame: int | None = None
    """The frame index, which only `AudioChunk` carries."""
    muted: bool = False
    message_count: int = 1
    """Number of consecutive messages of equal length that were concatenated into `data`."""


def extract_payload(message: Any) -> AudioPayload:
    """Read a message of one of `AUDIO_TYPES`, identified by its fields since names are reused."""
    try:
        if hasattr(message, "audio"):
            if hasattr(message.audio, "audio_data"):
                return _extract_audio_stamped(message)
            stamp_ns = stamp_to_ns(message.header.stamp)
            return AudioPayload(_convert_to_bytes(message.audio.data), None, stamp_ns)
        if hasattr(message, "samples"):
            return _extract_audio_chunk(message)
        if hasattr(message, "sampling_frequency"):
            return _extract_audio_frame(message)
        if hasattr(message, "number_of_channels"):
            return _extract_raw_audio(message)
        if hasattr(message, "frequency"):
            return _extract_audio_buffer(message)
        return AudioPayload(_convert_to_bytes(message.data), None, 0)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"the message's fields match no supported type ({error})") from error


def _extract_audio_chunk(message: Any) -> AudioPayload:
    data = np.asarray(message.samples, "<f4").tobytes()
    encoding = get_encoding("F32LE", message.sample_rate, message.channels) if data else None
    stamp_ns = stamp_to_ns(message.header.stamp)
    return AudioPayload(
        data, encoding, stamp_ns, first_frame=int(message.index), muted=bool(message.muted)
    )


def _extract_audio_stamped(message: Any) -> AudioPayload:
    info = message.audio.info
    field_type, sample_format = _look_up_format(_PORTAUDIO_FORMATS, info.format)
    values = getattr(message.audio.audio_data, f"{field_type}_data")
    encoding = get_encoding(sample_format, info.rate, info.channels)
    data = np.asarray(values, field_type).tobytes()
    return AudioPayload(data, encoding, stamp_to_ns(message.header.stamp))


def _extract_audio_frame(message: Any) -> AudioPayload:
    sample_format = _look_up_format(_AUDIO_UTILS_FORMATS, message.format)
    encoding = get_encoding(sample_format, message.sampling_frequency, message.channel_count)
    stamp_ns = stamp_to_ns(message.header.stamp)
    return AudioPayload(_convert_to_bytes(message.data), encoding, stamp_ns, is_stamped_at_end=True)


def _extract_raw_audio(message: Any) -> AudioPayload:
    sample_format = _look_up_format(_FOXGLOVE_FORMATS, message.format)
    encoding = get_encoding(sample_format, message.sample_rate, message.number_of_channels)
    return AudioPayload(_convert_to_bytes(message.data), encoding, stamp_to_ns(message.timestamp))


def _extract_audio_buffer(message: Any) -> AudioPayload:
    """Read naoqi's `AudioBuffer`, which its driver stamps on receiving the completed buffer."""
    channel_map = message.channelMap if hasattr(message, "channelMap") else message.channel_map
    encoding = get_encoding("S16LE", message.frequency, len(channel_map))
    data = np.asarray(message.data, "<i2").tobytes()
    return AudioPayload(data, encoding, stamp_to_ns(message.header.stamp), is_stamped_at_end=True)


def _convert_to_bytes(values: Any) -> bytes:
    return bytes(values) if isinstance(values, list) else memoryview(values).tobytes()


def _look_up_format(formats: dict[Any, Format], name: object) -> Format:
    if name not in formats:
        raise InputError(f"format must be one of {', '.join(map(str, formats))}, got {name!r}")
    return formats[name]
