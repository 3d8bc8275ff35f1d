"""Compute the limit of Nav2's speed filter from its latched mask."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.mapping.cells import Raster
from acoustic_regions.navigation.speed.limit import Limit
from acoustic_regions.navigation.speed.policy import FULL_SPEED


@dataclass(frozen=True)
class SpeedZones:
    """A mask, and the fields of the `CostmapFilterInfo` that describes it."""

    mask: Raster
    frame: str
    base: float
    multiplier: float
    percentage: bool

    def get_limit(self, position: Position | None) -> Limit:
        """Return the filter's limit at `position`, or the mask's lowest if that is not known.

        Outside the mask and on an unknown cell, the filter keeps its previous limit.
        """
        value = self.mask.get_value(position) if position and position.frame == self.frame else None
        return self._lowest_limit if value is None or value < 0 else self._convert_value(value)

    @cached_property
    def _lowest_limit(self) -> Limit:
        limits = filter(None, map(self._convert_value, np.unique(self.mask.values).tolist()))
        return min(limits, key=lambda limit: limit.value, default=Limit())

    def _convert_value(self, value: int) -> Limit:
        """Convert a cell as the filter does: 0, and a result out of range, give no limit."""
        limit = Limit(self.base + self.multiplier * value, self.percentage)
        is_in_range = limit.is_valid and not (self.percentage and limit.value > FULL_SPEED)
        return limit if value > 0 and is_in_range else Limit()
