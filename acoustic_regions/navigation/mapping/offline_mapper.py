"""Build the map of a recording from its settled labels."""

from dataclasses import dataclass
from pathlib import Path

from acoustic_regions.common.transform import Position, Transform
from acoustic_regions.navigation.mapping.pose_synchronizer import PoseSynchronizer
from acoustic_regions.navigation.mapping.region_map import RegionMap
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labels import Update
from acoustic_regions.settings.navigation import MapSettings


@dataclass(frozen=True)
class Waypoint:
    """The robot's position at the end of the document that began at sample `start`."""

    start: int
    x: float
    y: float


class OfflineMapper:
    """Builds `map` from one or more recordings and, with `keep_path`, records the robot's path."""

    def __init__(
        self,
        settings: MapSettings,
        catalog: Catalog,
        map_path: Path | None = None,
        keep_path: bool = False,
    ) -> None:
        """Track the model's own `catalog`, and extend the map at `map_path` if there is one."""
        self.map = RegionMap.load_or_create(map_path, settings, catalog)
        self.path: list[Waypoint] = []
        self._path_frame = ""
        self._settings = settings
        self._catalog = catalog
        self._keep_path = keep_path
        self._synchronizer = PoseSynchronizer(settings)
        self._unsettled: dict[int, Position | None] = {}  # by the document's first sample

    def start_recording(self) -> None:
        """Discard the previous recording's poses and path, and start a new survey of `map`."""
        if not self.map.anchored:
            self.map = RegionMap.load_or_create(None, self._settings, self._catalog)
        self.map.start_survey()
        self.path, self._path_frame = [], ""
        self._synchronizer = PoseSynchronizer(self._settings)
        self._unsettled.clear()

    def push_transform(self, transform: Transform) -> None:
        """Add `transform` to the pose buffer."""
        self._synchronizer.poses.add(transform)

    def push_update(self, update: Update) -> None:
        """Look up the positions of the live labels of `update`, and map its settled labels."""
        self.map.apply_catalog(self._catalog)
        for label in update.live:
            self._unsettled[label.start] = None
            self._synchronizer.push_label(label)
        for label, located in self._synchronizer.pop_located_labels():
            if label.start in self._unsettled:
                self._unsettled[label.start] = located
        for settled in update.settled:
            if position := self._unsettled.pop(settled.start, None):
                region = self._catalog.resolve_id(settled.region)
                self.map.add_label(position, region, settled.confidence)
                self._extend_path(position, settled.start)

    def finish(self) -> None:
        """Apply every merge to `map`. Call it after a recording's last update."""
        self.map.apply_catalog(self._catalog)

    def _extend_path(self, position: Position, start: int) -> None:
        if self._path_frame not in (position.frame, self._settings.map_frame.lstrip("/")):
            self.path, self._path_frame = [], position.frame
        if self._keep_path and position.frame == self._path_frame:
            self.path.append(Waypoint(start, position.x, position.y))
