"""Settings of the audio sources."""

import re
from dataclasses import dataclass

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.settings.declare import Settings, declare_setting

SAMPLE_RATES = range(1_000, 768_001)
CHANNEL_COUNTS = range(1, 257)
SAMPLE_FORMAT_PATTERN = r"[SU]8|(?:[SU](?:16|24|24_32|32|64)|F32|F64)[LB]E"
"""GStreamer's names of PCM formats, such as S16LE, U8, F32BE and S24_32LE."""


@dataclass(frozen=True)
class AudioSettings(Settings):
    """Settings that apply to every source."""

    channels: str = declare_setting(
        "", "Channels to average, counted from 0, as in '0' or '1,2'. Empty: the first active one."
    )
    audio_format: str = declare_setting(
        "",
        "Encoding, sample rate and channel count of a topic that does not announce them, "
        "as in 's16le:16000:1'.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\s*(\d{1,3}\s*(,\s*\d{1,3}\s*)*)?", self.channels):
            raise SettingsError(
                f"channels must be indices from 0, as in '0' or '1,2', got {self.channels!r}"
            )
        parse_audio_format(self.audio_format)

    @property
    def channel_indices(self) -> list[int]:
        """The sorted indices in `channels`."""
        return sorted({int(index) for index in re.findall(r"\d+", self.channels)})


def parse_audio_format(audio_format: str) -> tuple[str, int, int] | None:
    """Return the sample format, sample rate and channel count, or None for an empty string."""
    text = "".join(audio_format.split()).upper()
    if not text:
        return None
    match = re.fullmatch(rf"({SAMPLE_FORMAT_PATTERN}):(\d{{1,9}}):(\d{{1,9}})", text)
    if not match or int(match[2]) not in SAMPLE_RATES or int(match[3]) not in CHANNEL_COUNTS:
        raise SettingsError(
            "audio_format must be ENCODING:RATE:CHANNELS, as in 's16le:16000:1', with an encoding "
            f"such as u8, s16le, s24le, s32le or f32le, {SAMPLE_RATES[0]} to {SAMPLE_RATES[-1]} Hz "
            f"and {CHANNEL_COUNTS[0]} to {CHANNEL_COUNTS[-1]} channels, got {audio_format!r}"
        )
    return match[1], int(match[2]), int(match[3])


@dataclass(frozen=True)
class DeviceSettings(Settings):
    """Selection of the microphone."""

    device: str = declare_setting(
        "", "The sound device's name, a part of it, or its number. Empty: the system's default."
    )


@dataclass(frozen=True)
class BagSettings(Settings):
    """Selection of a bag's topics."""

    topic: str = declare_setting("", "A bag's audio topic. Empty: the only one.")
    odom_topic: str = declare_setting(
        "", "The odometry topic. Empty: `odom`, or a bag's only odometry topic."
    )
