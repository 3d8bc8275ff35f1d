"""The map as a raster: from `region_map` while that publishes, and otherwise from its file."""

from pathlib import Path

from nav_msgs.msg import OccupancyGrid
from std_msgs.msg import Header

from acoustic_regions.common.errors import ModelError
from acoustic_regions.navigation.mapping.cells import Raster
from acoustic_regions.navigation.mapping.region_map import RegionMap
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface
from acoustic_regions.ros.transport.map_messages import GRID_TOPIC, build_grid_message, parse_grid
from acoustic_regions.settings.navigation import MapSettings


class MapSubscription:
    """Provides `grid`, from the file at `map_path` until the first message on `GRID_TOPIC`."""

    def __init__(self, context: NodeInterface, settings: MapSettings, map_path: Path) -> None:
        self.grid: Raster | None = None
        """Region ids modulo `GRID_MODULUS`. None if there is no map in `map_frame`."""
        self.error = ""
        """Why the file is not used."""
        self._settings, self._map_path = settings, map_path
        self._has_message = False
        self._stored_map = RegionMap(settings, model_uuid="")
        context.create_subscription(OccupancyGrid, GRID_TOPIC, self._on_grid, qos.LATCHED)

    def apply_catalog(self, catalog: Catalog) -> None:
        """Load the stored map of the model of `catalog`, and apply its merges and removals."""
        if self._has_message:
            return
        previous_state = self._stored_map, self._stored_map.revision
        if catalog.uuid != self._stored_map.model_uuid:
            self._stored_map, self.error = RegionMap(self._settings, catalog.uuid), ""
            try:
                self._stored_map = RegionMap.load_or_create(self._map_path, self._settings, catalog)
            except (ModelError, OSError) as error:
                self.error = f"the map is not used: {error}"
        self._stored_map.apply_catalog(catalog)
        if (self._stored_map, self._stored_map.revision) != previous_state:
            header = Header(frame_id=self._stored_map.frame)
            self._set_grid(build_grid_message(self._stored_map.get_cells(), header))

    def _on_grid(self, message: OccupancyGrid) -> None:
        self._has_message, self.error = True, ""
        self._set_grid(message)

    def _set_grid(self, message: OccupancyGrid) -> None:
        frame = message.header.frame_id.lstrip("/")
        self.grid = parse_grid(message) if frame == self._settings.map_frame.lstrip("/") else None
