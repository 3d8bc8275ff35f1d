"""Settings of the online region model."""

from dataclasses import dataclass

from acoustic_regions.settings.declare import Settings, declare_setting


@dataclass(frozen=True)
class RegionSettings(Settings):
    """How regions are discovered."""

    region_seconds: float = declare_setting(
        30.0, "About how long the robot stays in a region.", (5, 3600)
    )
    neighborhood: int = declare_setting(
        3, "Documents on each side that share a topic mixture (g).", (0, 20)
    )
    sweeps: int = declare_setting(2, "Gibbs sweeps of the window after each document.", (0, 50))
    max_regions: int = declare_setting(
        64, "Regions kept. The least recent unnamed one is evicted.", (2, 1024)
    )
    event_threshold: float = declare_setting(
        4.0, "Surprise at which an event is published.", (0, 1000)
    )
    frozen: bool = declare_setting(False, "Recognise known regions and learn nothing.")
    seed: int = declare_setting(0, "Seed of the sampler.", (0, 2**31 - 1))
