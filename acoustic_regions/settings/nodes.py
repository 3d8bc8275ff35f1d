"""Settings that only the nodes have."""

from dataclasses import dataclass

from acoustic_regions.settings.declare import Settings, declare_optional_setting, declare_setting


@dataclass(frozen=True)
class CaptureSettings(Settings):
    """The source of live audio, and whether it is published."""

    audio_topic: str = declare_setting(
        "", "A topic to take audio from, in place of a sound device."
    )
    publish_audio: bool | None = declare_optional_setting(
        bool, "Publish `audio`, including speech. Unset: off in `pipeline`, on in `microphone`."
    )


@dataclass(frozen=True)
class PlayerSettings(Settings):
    """The input and the pacing of a replay."""

    input: str = declare_setting("", "A file or a bag to replay, in place of live audio.")
    speed: float = declare_setting(
        1.0, "Replay speed as a multiple of real time. 0: unlimited.", (0, 10_000)
    )
    wait_for_subscribers: int = declare_setting(
        0, "Subscribers that a replay waits for before it starts.", (0, 100)
    )


@dataclass(frozen=True)
class LagSettings(Settings):
    """The lag at which live audio is shed."""

    max_lag_seconds: float = declare_setting(
        2.0, "Live audio that waits longer is shed.", (0.1, 3600)
    )


@dataclass(frozen=True)
class ModelSettings(Settings):
    """The model's directory, and how often the model is saved."""

    model: str = declare_setting(
        "", "Directory of a saved model, or an empty one. Empty: the robot's own, under ROS_HOME."
    )
    save_seconds: float = declare_setting(
        300.0, "Time between saves. New regions and names are saved at once.", (1, 86_400)
    )
