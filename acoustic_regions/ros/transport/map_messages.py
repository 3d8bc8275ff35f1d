"""Convert the map to and from `OccupancyGrid`, and to visualization markers."""

from array import array
from collections.abc import Iterable

import numpy as np
from geometry_msgs.msg import Point, Vector3
from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from acoustic_regions.common.colours import get_region_colour
from acoustic_regions.msg import AcousticAnomaly
from acoustic_regions.navigation.mapping.cells import Cells, Raster
from acoustic_regions.regions.catalog import GRID_MODULUS, Catalog
from acoustic_regions.regions.labels import UNKNOWN

GRID_TOPIC = "acoustic_map"
# A larger map is published with larger cells, which bounds each message at about a megabyte.
MAX_GRID_EXTENT = 1024
MAX_MARKER_CELLS = 10_000
_TILE_HEIGHT_METRES = 0.02
_REGION_TEXT_METRES = 0.6
_EVENT_METRES = 0.3


def build_grid_message(cells: Cells, header: Header) -> OccupancyGrid:
    """Return each cell's region id modulo `GRID_MODULUS`, and -1 in unmapped cells."""
    while cells.extent > MAX_GRID_EXTENT:
        cells = cells.halve_resolution()
    raster = cells.to_raster((cells.region % GRID_MODULUS).astype(np.int8), UNKNOWN)
    grid = OccupancyGrid(header=header, data=array("b", raster.values.tobytes()))
    grid.info.resolution = raster.cell_metres
    grid.info.height, grid.info.width = raster.values.shape
    grid.info.origin.position.x, grid.info.origin.position.y = raster.origin
    return grid


def parse_grid(grid: OccupancyGrid) -> Raster | None:
    """Return the values of `grid`, or None if it is malformed. Like Nav2, ignore its rotation."""
    info = grid.info
    if not (info.resolution > 0 and len(grid.data) == info.height * info.width):
        return None
    values = np.frombuffer(grid.data, np.int8).reshape(info.height, info.width)
    return Raster(values, info.resolution, (info.origin.position.x, info.origin.position.y))


def build_markers_message(
    cells: Cells, catalog: Catalog, frame: str, anomalies: Iterable[AcousticAnomaly] = ()
) -> MarkerArray:
    """Return markers for each region and each of `anomalies`. They replace all earlier markers."""
    while len(cells) > MAX_MARKER_CELLS:
        cells = cells.halve_resolution()
    header = Header(frame_id=frame)  # with a zero stamp, a viewer uses its latest transform
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for region in np.unique(cells.region).tolist():
        caption = Marker(header=header, ns="names", id=region)
        text = f"{region} {catalog.get_name(region)}".strip()
        _set_text(caption, text, cells.find_central_point(region), _REGION_TEXT_METRES)
        markers += [_build_tiles(cells, region, header), caption]
    for index, anomaly in enumerate(anomalies):
        markers += _build_event_markers(anomaly, index)
    return MarkerArray(markers=markers)


def _build_tiles(cells: Cells, region: int, header: Header) -> Marker:
    red, green, blue = (component / 255 for component in get_region_colour(region))
    centres = np.column_stack([cells.x, cells.y])[cells.region == region]
    return Marker(
        header=header,
        ns="regions",
        id=region,
        type=Marker.CUBE_LIST,
        scale=Vector3(x=cells.cell_metres, y=cells.cell_metres, z=_TILE_HEIGHT_METRES),
        color=ColorRGBA(r=red, g=green, b=blue, a=0.7),
        points=[Point(x=x, y=y) for x, y in centres.tolist()],
    )


def _build_event_markers(anomaly: AcousticAnomaly, marker_id: int) -> list[Marker]:
    """Return a red shape, which is translucent once `anomaly` has ended, and its caption."""
    header = Header(frame_id=anomaly.frame_id)
    is_persistent = anomaly.kind == AcousticAnomaly.PERSISTENT
    shape = Marker(
        header=header,
        ns="events",
        id=marker_id,
        type=Marker.CUBE if is_persistent else Marker.SPHERE,
        scale=Vector3(x=_EVENT_METRES, y=_EVENT_METRES, z=_EVENT_METRES),
        color=ColorRGBA(r=0.85, a=0.5 if anomaly.ended else 1.0),
    )
    shape.pose.position = Point(x=anomaly.x, y=anomaly.y, z=_EVENT_METRES / 2)
    caption = Marker(header=header, ns="event_captions", id=marker_id)
    kind = "persistent" if is_persistent else "transient"
    text = f"{kind}, {anomaly.duration:.0f} s, {anomaly.level_dbfs:.0f} dBFS"
    _set_text(caption, text, (anomaly.x, anomaly.y + _EVENT_METRES), _EVENT_METRES)
    return [shape, caption]


def _set_text(marker: Marker, text: str, point: tuple[float, float], height_metres: float) -> None:
    marker.type, marker.text = Marker.TEXT_VIEW_FACING, text
    marker.scale.z, marker.color.a = height_metres, 1.0
    marker.pose.position = Point(x=point[0], y=point[1], z=height_metres)
