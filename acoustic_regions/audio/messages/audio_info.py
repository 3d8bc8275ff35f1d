"""Ros-drivers' `AudioInfo`: its fields, and which audio topic it describes."""

import re
from collections.abc import Collection
from posixpath import basename, commonprefix, dirname
from typing import Any

from acoustic_regions.audio.messages.payload import DATA_TYPE, STAMPED_DATA_TYPE
from acoustic_regions.audio.pcm import Encoding, get_encoding
from acoustic_regions.common.errors import InputError

INFO_TYPE = "audio_common_msgs/msg/AudioInfo"

_PCM_CODINGS = ("wave", "wav", "pcm", "raw")
_PCM_FIELDS = ("sample_format", "sample_rate", "channels")
_INFO_WORD = re.compile(r"[_/]info(?=(_[^/]*)?$)")


def needs_info(type_name: str) -> bool:
    """Return whether the format of `type_name` is announced on an `AudioInfo` topic."""
    return type_name in (DATA_TYPE, STAMPED_DATA_TYPE)


def is_audio_info(message: Any) -> bool:
    """Distinguish an `AudioInfo` from an audio message, even if its definition lacks fields."""
    return not (
        hasattr(message, "audio") or hasattr(message, "data") or hasattr(message, "samples")
    )


def parse_audio_info(info: Any) -> Encoding | None:
    """Return the announced PCM encoding, or None for MP3, whose frames declare their own."""
    # The field is optional, since MP3 is also detected from the data.
    coding_format = str(getattr(info, "coding_format", "wave"))
    if coding_format.lower() == "mp3":
        return None
    if coding_format.lower() not in _PCM_CODINGS:
        raise InputError(f"coding_format must be wave or mp3, got {coding_format!r}")
    if missing_fields := [name for name in _PCM_FIELDS if not hasattr(info, name)]:
        raise InputError(f"its definition lacks {' and '.join(missing_fields)}")
    try:
        return get_encoding(str(info.sample_format).upper(), info.sample_rate, info.channels)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"sample_rate and channels must be integers ({error})") from error


def get_info_topic(
    audio_topic: str,
    info_topics: Collection[str],
    audio_topics: Collection[str] = (),
    exact_only: bool = False,
) -> str | None:
    """Return the one of `info_topics` that describes `audio_topic`, or None if that is ambiguous.

    An exact match has the audio's name plus the word `info`: `/audio_info_raw` for `/audio_raw`.
    Unless `exact_only`, the next choice is the closest name in the same namespace, and then the
    only `AudioInfo` topic. Neither may belong to another of `audio_topics`.
    """
    described_topics = {name: _INFO_WORD.sub("", name) for name in sorted(info_topics)}
    for name, described_topic in described_topics.items():
        if described_topic in (audio_topic, audio_topic.removesuffix("_stamped")):
            return name
    if exact_only:
        return None
    # The driver's `audio_stamped` keeps its name when users remap `audio` and `audio_info`.
    is_default_stamped = basename(audio_topic) == "audio_stamped"
    prefix_lengths = {
        name: len(commonprefix([name, audio_topic]))
        for name, described_topic in described_topics.items()
        if dirname(name) == dirname(audio_topic)
        and (is_default_stamped or described_topic not in audio_topics)
    }
    if prefix_lengths:
        max_length = max(prefix_lengths.values())
        closest = [name for name, length in prefix_lengths.items() if length == max_length]
        return closest[0] if len(closest) == 1 else None
    if len(info_topics) != 1:
        return None
    (name,) = info_topics
    return None if dirname(name) in map(dirname, audio_topics) else name
