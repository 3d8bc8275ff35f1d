import numpy as np
import pytest

from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.mapping.cells import Raster
from acoustic_regions.navigation.speed.limit import Limit
from acoustic_regions.navigation.speed.zones import SpeedZones

MASK = Raster(np.array([[0, 30], [80, -1]], np.int8), 1.0, (10.0, 20.0))


@pytest.mark.parametrize(
    ("base", "multiplier", "percentage", "expected_values"),
    [
        (100, -1, True, [0, 70, 20]),
        (0, 1, True, [0, 30, 80]),
        (0, 2, True, [0, 60, 0]),
        (0, 2, False, [0, 60, 160]),
        (50, -1, False, [0, 20, 0]),
    ],
)
def test_cell_values_convert_as_in_the_speed_filter(base, multiplier, percentage, expected_values):
    zones = SpeedZones(MASK, "map", base, multiplier, percentage)
    points = [(10.5, 20.5), (11.5, 20.5), (10.5, 21.5)]
    limits = [zones.get_limit(Position("map", *point)) for point in points]
    assert limits == [Limit(value, percentage) if value else Limit() for value in expected_values]


@pytest.mark.parametrize(
    "position",
    [None, Position("odom", 10.5, 20.5), Position("map", 9.5, 20.5), Position("map", 11.5, 21.5)],
)
def test_lowest_limit_applies_where_the_filter_state_is_unknown(position):
    assert SpeedZones(MASK, "map", 100, -1, True).get_limit(position) == Limit(20)
