"""Settings of the map and the speed governor."""

from dataclasses import dataclass

from acoustic_regions.settings.declare import Settings, declare_setting


@dataclass(frozen=True)
class MapSettings(Settings):
    """The frames and the resolution of the map."""

    map_frame: str = declare_setting("map", "The frame whose origin is the same in every run.")
    base_frame: str = declare_setting("base_link", "The robot's frame in TF.")
    cell_metres: float = declare_setting(0.5, "Side of a cell of a new map.", (0.1, 100))
    radius_metres: float = declare_setting(1.0, "Radius within which a label counts.", (0, 5))


@dataclass(frozen=True)
class GovernorSettings(Settings):
    """Settings of the speed governor. The limits are in the policy file."""

    policy: str = declare_setting("", "Path of the speed policy, a YAML file.")
    stale_seconds: float = declare_setting(2.5, "Input older than this counts as deaf.", (0.5, 60))
    simulator: bool = declare_setting(
        False, "Simulated time comes from a simulator, not from a replay."
    )
