"""A speed limit in Nav2's representation."""

import math
from dataclasses import dataclass

from acoustic_regions.navigation.speed.policy import FULL_SPEED


@dataclass(frozen=True)
class Limit:
    """The fields of `nav2_msgs/SpeedLimit`: percent of top speed, or m/s. 0 is no limit."""

    value: float = 0.0
    percentage: bool = True

    def __bool__(self) -> bool:
        return self.value != 0

    def __str__(self) -> str:
        return f"{self.value:g}{'%' if self.percentage else ' m/s'}" if self else "none"

    @property
    def is_valid(self) -> bool:
        """Whether `value` is finite and non-negative."""
        return 0 <= self.value < math.inf

    @classmethod
    def from_percent(cls, percent: float) -> "Limit":
        """Convert a policy's limit, for which `FULL_SPEED` is no limit."""
        return cls(percent) if percent < FULL_SPEED else cls()

    def is_comparable(self, other: "Limit", max_speed: float | None) -> bool:
        """Return whether the two can be ordered. Different units need `max_speed`, in m/s."""
        return not (self and other and self.percentage != other.percentage and max_speed is None)

    def clamp_to(self, ceiling: "Limit", max_speed: float | None) -> "Limit":
        """Return the lower of this limit and `ceiling`, or `ceiling` if they are not comparable.

        The result has the unit of `ceiling`, so a wrong `max_speed` cannot make it higher.
        """
        if not ceiling:
            return self
        if not self or not self.is_comparable(ceiling, max_speed):
            return ceiling
        value = self.value
        if max_speed and self.percentage != ceiling.percentage:
            value *= max_speed / FULL_SPEED if self.percentage else FULL_SPEED / max_speed
        return Limit(min(value, ceiling.value), ceiling.percentage)
