"""Settings of the footstep detector."""

from dataclasses import dataclass

from acoustic_regions.settings.declare import Settings, declare_setting


@dataclass(frozen=True)
class FootstepSettings(Settings):
    """The footstep detector's threshold and model."""

    footstep_threshold: float = declare_setting(
        0.5,
        "Score at which a detection starts. Lower values raise recall and false alarms.",
        (0.001, 0.999),
    )
    footstep_model: str = declare_setting(
        "", "A file from `train-footsteps`. Empty: the shipped model."
    )
