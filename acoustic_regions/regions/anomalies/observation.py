"""One document, as the anomaly models read it."""

from dataclasses import dataclass, field

from acoustic_regions.common.arrays import Doubles
from acoustic_regions.common.transform import Position
from acoustic_regions.words.event_features import BAND_COLUMNS

PARKED_SPEED = 0.03
"""In m/s. A slower robot is not moving."""


@dataclass(eq=False)
class Observation:
    """The models learn an observation several documents later, unless `is_anomalous` by then."""

    features: Doubles
    """(blocks, columns), in the layout of `words.event_features`."""
    speed: float | None
    position: Position | None
    region: int
    """The latest live label, which lags the sound by two or three documents."""
    is_anomalous: bool = False
    bands: Doubles = field(init=False)
    """(blocks, 4, bands): the level, floor, short tonality and long tonality of each band."""

    def __post_init__(self) -> None:
        self.bands = self.features.take(BAND_COLUMNS, axis=1)

    @property
    def is_parked(self) -> bool:
        """Whether odometry says that the robot stood still."""
        return self.speed is not None and self.speed < PARKED_SPEED
