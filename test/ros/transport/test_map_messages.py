import numpy as np
import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from acoustic_regions.common.colours import get_region_colour
from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.mapping.cells import Cells
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.ros.transport import map_messages
from support.map_messages import list_mapped_cells

CELLS = Cells(0.5, np.array([-1, 1]), np.array([2, 3]), np.array([4, 123]))


def test_markers_have_the_colours_of_the_report():
    markers = map_messages.build_markers_message(CELLS, Catalog(), "map").markers
    colours = {each.id: each.color for each in markers if each.type == Marker.CUBE_LIST}
    assert markers[0].action == Marker.DELETEALL
    assert {
        region: tuple(round(255 * component) for component in (colour.r, colour.g, colour.b))
        for region, colour in colours.items()
    } == {4: get_region_colour(4), 123: get_region_colour(123)}


def test_grid_holds_ids_modulo_100_and_a_malformed_grid_is_not_parsed():
    grid = map_messages.build_grid_message(CELLS, Header())
    raster = map_messages.parse_grid(grid)
    positions = [Position("", x, y) for x, y in [(-0.2, 1.2), (0.7, 1.7), (0.7, 1.2), (0.7, 0.9)]]
    assert list(map(raster.get_value, positions)) == [4, 23, -1, None]
    grid.info.width += 1
    assert map_messages.parse_grid(grid) is None


def test_large_map_is_published_whole_at_a_lower_resolution():
    steps = np.arange(30_000)
    cells = Cells(0.5, steps * 3, steps * 2, steps // 10_000)
    grid = map_messages.build_grid_message(cells, Header())
    x, _, values = list_mapped_cells(grid)
    assert max(grid.info.width, grid.info.height) <= map_messages.MAX_GRID_EXTENT
    assert set(values) == {0, 1, 2}
    assert x.max() == pytest.approx(cells.x.max(), abs=grid.info.resolution)
    markers = map_messages.build_markers_message(cells, Catalog(), "map").markers
    assert 0 < sum(len(each.points) for each in markers) <= map_messages.MAX_MARKER_CELLS
