"""A sparse grid that holds the region of each cell."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from acoustic_regions.common import storage
from acoustic_regions.common.arrays import Array
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.evidence import MIN_CONFIDENCE, list_reviewed_regions
from acoustic_regions.navigation.mapping.cells import Cells
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.settings.navigation import MapSettings

MAX_CELL_COUNT = 100_000
# Eviction sorts all cells, so it frees this fraction of `MAX_CELL_COUNT` at once.
_EVICTED_FRACTION = 0.01
# The largest vote margin, in labels of confidence 1. It bounds the labels needed to change a cell,
# however long the robot was parked there.
_MAX_MARGIN = 8.0
# A position further from the origin is a localisation fault. UTM coordinates stay below this.
_MAX_METRES = 1e8
# Every point is within 0.71 cells of its own cell's centre.
_MIN_RADIUS_CELLS = 0.75
_SNAPSHOT_KIND = "a map"

_Cell = tuple[int, int]


def get_map_path(model_directory: Path) -> Path:
    """Return the path of the map file in `model_directory`."""
    return model_directory / "map.npz"


class RegionMap:
    """A weighted Boyer-Moore majority vote in each cell, for one model.

    Named regions carry speed limits, so their cells have two protections. Only confident labels
    of reviewed regions vote against them. And a survey, such as one recording, can reduce the
    margin that they had at its start to zero, but only a later survey can then reassign them.
    """

    def __init__(self, settings: MapSettings, model_uuid: str) -> None:
        self.model_uuid = model_uuid
        self.cell_metres = settings.cell_metres
        self.frame = ""
        """Empty until the first position."""
        self.anchored = False
        """Whether `frame` is the map frame. Any other frame has a new origin after a restart."""
        self.revision = 0
        """Incremented whenever a cell changes its region."""
        self._settings = settings
        # The leading region and its margin, least recently updated first.
        self._votes: dict[_Cell, tuple[int, float]] = {}
        self._protected_cells: set[_Cell] = set()
        self._mapped_regions: set[int] = set()
        self._named_regions: set[int] = set()
        self._reviewed_regions: set[int] = set()

    def __len__(self) -> int:
        return len(self._votes)

    def add_label(self, position: Position, region: int, confidence: float) -> None:
        """Vote for `region` in the cells around `position`, by `confidence` and proximity."""
        if position.frame != self.frame and not self.anchored:
            self._reset_frame(position.frame)
        if position.frame != self.frame or math.hypot(position.x, position.y) > _MAX_METRES:
            return
        if region == UNKNOWN or not confidence > 0:
            return
        self._mapped_regions.add(region)
        is_evidence = confidence >= MIN_CONFIDENCE and region in self._reviewed_regions
        for cell, proximity in self._find_nearby_cells(position):
            self._add_vote(cell, region, proximity * min(confidence, 1.0), is_evidence)
        if len(self._votes) > MAX_CELL_COUNT:
            self._evict_cells()

    def apply_catalog(self, catalog: Catalog) -> None:
        """Apply the merges, removals, names and review flags of `catalog`."""
        if not self._mapped_regions <= catalog.regions.keys():
            survivors = {region: catalog.resolve_id(region) for region in self._mapped_regions}
            self._votes = {
                cell: (survivors[region], margin)
                for cell, (region, margin) in self._votes.items()
                if survivors[region] != UNKNOWN
            }
            self._protected_cells &= self._votes.keys()
            self._mapped_regions = set(survivors.values()) - {UNKNOWN}
            self.revision += 1
        named_regions = {region.id for region in catalog.regions.values() if region.name}
        if newly_named := named_regions - self._named_regions:
            self._protected_cells |= self._find_supported_cells(newly_named)
        self._named_regions = named_regions
        self._reviewed_regions = list_reviewed_regions(catalog)

    def start_survey(self) -> None:
        """Protect, until the next call, the cells of named regions that have a positive margin."""
        self._protected_cells = self._find_supported_cells(self._named_regions)

    def get_cells(self) -> Cells:
        """Return every mapped cell."""
        column, row = np.array(list(self._votes), np.int64).reshape(-1, 2).T
        region = np.array([region for region, _ in self._votes.values()], np.int64)
        return Cells(self.cell_metres, column, row, region)

    def _reset_frame(self, frame: str) -> None:
        self.frame, self.anchored = frame, frame == self._settings.map_frame.lstrip("/")
        self._votes.clear()
        self._protected_cells.clear()
        self.revision += 1

    def _find_nearby_cells(self, position: Position) -> Iterator[tuple[_Cell, float]]:
        """Yield each cell with its proximity: 1 at `position`, and 0 at `radius_metres`."""
        x, y = position.x / self.cell_metres, position.y / self.cell_metres
        radius = max(self._settings.radius_metres / self.cell_metres, _MIN_RADIUS_CELLS)
        for column in range(math.floor(x - radius), math.ceil(x + radius)):
            for row in range(math.floor(y - radius), math.ceil(y + radius)):
                proximity = 1 - math.hypot(column + 0.5 - x, row + 0.5 - y) / radius
                if proximity > 0:
                    yield (column, row), proximity

    def _add_vote(self, cell: _Cell, region: int, weight: float, is_evidence: bool) -> None:
        leader, margin = self._votes.pop(cell, (UNKNOWN, 0.0))
        is_named = leader in self._named_regions
        if leader == region:
            margin = min(margin + weight, _MAX_MARGIN)
        elif is_evidence or not is_named:
            margin -= weight
        if margin < 0 and is_named and cell in self._protected_cells:
            margin = 0.0
        elif margin < 0:
            leader, margin = region, -margin
            self.revision += 1
        self._votes[cell] = leader, margin

    def _find_supported_cells(self, regions: set[int]) -> set[_Cell]:
        votes = self._votes.items()
        return {cell for cell, (region, margin) in votes if region in regions and margin > 0}

    def _evict_cells(self) -> None:
        """Evict the least recently updated cells, and those of named regions last."""
        cells = sorted(self._votes, key=lambda cell: self._votes[cell][0] in self._named_regions)
        for cell in cells[: len(cells) - round(MAX_CELL_COUNT * (1 - _EVICTED_FRACTION))]:
            del self._votes[cell]
            self._protected_cells.discard(cell)

    def save(self, path: Path) -> None:
        """Write the map to `path` atomically."""
        cells = self.get_cells()
        fields = {
            "model_uuid": self.model_uuid,
            "frame": self.frame,
            "anchored": self.anchored,
            "cell_metres": self.cell_metres,
        }
        arrays: dict[str, Array] = {
            "cells": np.column_stack([cells.column, cells.row, cells.region]).astype(np.int32),
            "leads": np.array([margin for _, margin in self._votes.values()], np.float64),
        }
        storage.save_snapshot(path, _SNAPSHOT_KIND, storage.Snapshot(fields, arrays))

    @classmethod
    def load(cls, path: Path, settings: MapSettings) -> "RegionMap":
        """Read the result of `save`. The stored `cell_metres` overrides that of `settings`."""
        with storage.load_snapshot(path, _SNAPSHOT_KIND) as snapshot:
            loaded = cls(settings, str(snapshot.fields["model_uuid"]))
            loaded.frame = str(snapshot.fields["frame"])
            loaded.anchored = bool(snapshot.fields["anchored"])
            loaded.cell_metres = float(snapshot.fields["cell_metres"])
            cells = snapshot.get_array("cells", np.int32, None, 3)
            margins = snapshot.get_array("leads", np.float64, len(cells))
            low, high = MapSettings.get_declarations()["cell_metres"].limits or (0, 0)
            if not low <= loaded.cell_metres <= high:
                raise ValueError(
                    f"cell_metres must be from {low:g} to {high:g}, got {loaded.cell_metres:g}"
                )
            if len(cells) > MAX_CELL_COUNT:
                raise ValueError(f"expected at most {MAX_CELL_COUNT} cells, got {len(cells)}")
        for (column, row, region), margin in zip(cells.tolist(), margins.tolist(), strict=True):
            loaded._votes[column, row] = region, margin
            loaded._mapped_regions.add(region)
        return loaded

    @classmethod
    def load_or_create(
        cls, path: Path | None, settings: MapSettings, catalog: Catalog
    ) -> "RegionMap":
        """Load the map at `path` if it is anchored and belongs to `catalog`, or else create one."""
        region_map = cls(settings, catalog.uuid)
        if path and path.exists():
            stored = cls.load(path, settings)
            if stored.anchored and stored.model_uuid == catalog.uuid:
                stored.require_map_frame(path)
                region_map = stored
        region_map.apply_catalog(catalog)
        return region_map

    def require_map_frame(self, path: Path) -> None:
        """Raise a `ModelError` that names `path` unless `frame` is the settings' `map_frame`."""
        if self.frame != self._settings.map_frame.lstrip("/"):
            raise ModelError(
                f"{path}: drawn in the frame {self.frame!r}, but map_frame is "
                f"{self._settings.map_frame!r}; set map_frame to it only if its origin never moves"
            )
