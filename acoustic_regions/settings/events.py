"""Settings of the event clip recorder."""

from dataclasses import dataclass

from acoustic_regions.settings.declare import Settings, declare_setting


@dataclass(frozen=True)
class EventClipSettings(Settings):
    """Whether the audio around each event is saved, and how much disk space it may use."""

    event_clip_directory: str = declare_setting(
        "", "Directory for a WAV file of each event, which may hold speech. Empty: save no audio."
    )
    event_clip_seconds: float = declare_setting(
        8.0, "Length of a clip, which is centred on the time of the event's report.", (2, 30)
    )
    event_clip_megabytes: float = declare_setting(
        100.0, "Total size of the clips. The oldest are deleted to stay within it.", (1, 1_000_000)
    )
