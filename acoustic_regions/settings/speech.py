"""Settings of the speech detector."""

from dataclasses import dataclass

from acoustic_regions.settings.declare import Settings, declare_setting


@dataclass(frozen=True)
class SpeechSettings(Settings):
    """How readily speech is reported."""

    speech_threshold: float = declare_setting(
        0.5,
        "Score at which someone is talking. Lower values miss less and raise more false alarms.",
        (0.001, 0.999),
    )
