"""The spatial neighborhood of Eq. 5: the regions of earlier documents at the same position."""

import math
from collections import Counter, OrderedDict

import numpy as np

from acoustic_regions.common.arrays import Array
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.regions.parameters import ModelParameters
from acoustic_regions.regions.window import PRIOR_COUNT, Prior

MAX_CELLS = 50_000
# Part of the stored format.
_CELL_METRES = 0.5
# A cell's counts are scaled down to this many documents, so that a long stop can be outvoted.
_MAX_CELL_DOCUMENTS = 8.0
# This many earlier documents give the full `spatial_words`.
_FULL_SUPPORT_DOCUMENTS = 2.0
# A step longer than this, plus twice the odometry's distance, is a jump of the localisation.
_JUMP_METRES = 1.0
_SPEED_WITHOUT_ODOMETRY = 1.0
# After a jump, the pose is trusted again when this many labels in a row agree with it.
_AGREEING_DOCUMENTS = 3
# Beyond this a pose is a fault of the localisation: even UTM coordinates are smaller.
_MAX_METRES = 1e8


class SpatialMemory:
    """Counts the settled documents of each region in a sparse grid of the map frame."""

    def __init__(self, parameters: ModelParameters) -> None:
        self._parameters = parameters
        self._cells: OrderedDict[tuple[int, int], dict[int, float]] = OrderedDict()
        self._frame = ""

    def add_document(self, position: Position, region: int) -> None:
        """Count a settled document. At `MAX_CELLS`, the least recently visited cell is dropped."""
        if position.frame != self._frame:
            self._frame, self._cells = position.frame, OrderedDict()
        cell = math.floor(position.x / _CELL_METRES), math.floor(position.y / _CELL_METRES)
        counts = self._cells.pop(cell, {})
        counts[region] = counts.get(region, 0.0) + 1
        factor = min(1.0, _MAX_CELL_DOCUMENTS / sum(counts.values()))
        self._cells[cell] = {r: count * factor for r, count in counts.items() if count > 0.05}
        if len(self._cells) > MAX_CELLS:
            self._cells.popitem(last=False)

    def compute_prior(self, position: Position) -> Prior:
        """Return the counts to add to Eq. 5 at `position`, largest first. Empty: a new position."""
        if position.frame != self._frame:
            return []
        x, y = position.x / _CELL_METRES - 0.5, position.y / _CELL_METRES - 0.5
        radius, totals = self._parameters.spatial_radius_metres / _CELL_METRES, Counter[int]()
        for column in range(math.ceil(x - radius), math.floor(x + radius) + 1):
            for row in range(math.ceil(y - radius), math.floor(y + radius) + 1):
                if (column, row) in self._cells and math.hypot(column - x, row - y) <= radius:
                    totals.update(self._cells[column, row])
        scale = self._parameters.spatial_words / max(totals.total(), _FULL_SUPPORT_DOCUMENTS)
        return [(region, count * scale) for region, count in totals.most_common(PRIOR_COUNT)]

    def replace_region(self, source: int, target: int) -> None:
        """Give the counts of `source` to `target`, or drop them if that is `UNKNOWN`."""
        for counts in self._cells.values():
            if (count := counts.pop(source, 0.0)) and target != UNKNOWN:
                counts[target] = counts.get(target, 0.0) + count

    def copy(self) -> "SpatialMemory":
        """Return a memory that `add_document` can change without changing this one."""
        other = SpatialMemory(self._parameters)
        other._frame = self._frame
        other._cells = OrderedDict((cell, dict(counts)) for cell, counts in self._cells.items())
        return other

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays that `restore_arrays` reads."""
        rows = [(*cell, *item) for cell, counts in self._cells.items() for item in counts.items()]
        return {
            "spatial_cells": np.array(rows, float).reshape(-1, 4),
            "spatial_frame": np.frombuffer(self._frame.encode(), np.uint8),
        }

    def restore_arrays(self, snapshot: Snapshot) -> None:
        """Read what `to_arrays` returned, or raise a `ValueError`."""
        self._frame = snapshot.get_array("spatial_frame", np.uint8, None).tobytes().decode()
        for column, row, region, count in snapshot.get_array(
            "spatial_cells", np.float64, None, 4
        ).tolist():
            if not 0 < count <= 2 * _MAX_CELL_DOCUMENTS or region < 0:
                raise ValueError(
                    f"a cell needs a region id and a positive count, got {region}, {count}"
                )
            self._cells.setdefault((int(column), int(row)), {})[int(region)] = count


class PoseMonitor:
    """Distrusts the pose after a jump, until the sound agrees with it or a timeout passes."""

    def __init__(self, parameters: ModelParameters) -> None:
        self._timeout_documents = parameters.pose_distrust_documents
        self.reset()

    def reset(self) -> None:
        """Trust the next pose, wherever it is."""
        self._previous: Position | None = None
        self._allowed_metres = _JUMP_METRES
        self._distrusted_documents = self._agreeing_documents = 0

    def filter_position(
        self, position: Position | None, speed: float | None, seconds: float
    ) -> Position | None:
        """Return `position` if it is trusted. The document lasted `seconds`, at `speed` m/s."""
        self._allowed_metres += 2 * seconds * (_SPEED_WITHOUT_ODOMETRY if speed is None else speed)
        self._distrusted_documents = max(0, self._distrusted_documents - 1)
        if position is None or not math.hypot(position.x, position.y) < _MAX_METRES:
            return None
        previous = self._previous or position
        if math.hypot(position.x - previous.x, position.y - previous.y) > self._allowed_metres:
            self._distrusted_documents, self._agreeing_documents = self._timeout_documents, 0
        self._previous, self._allowed_metres = position, _JUMP_METRES
        return None if self._distrusted_documents else position

    def compare_label(self, region: int, memory: SpatialMemory) -> None:
        """Count whether the label `region`, found by sound alone, agrees with a distrusted pose."""
        if self._distrusted_documents and self._previous:
            prior = memory.compute_prior(self._previous)
            agrees = bool(prior) and prior[0][0] == region
            self._agreeing_documents = self._agreeing_documents + 1 if agrees else 0
            if self._agreeing_documents >= _AGREEING_DOCUMENTS:
                self._distrusted_documents = 0
