"""Look up the live and settled labels of a recording by time."""

from array import array
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.common.errors import InputError
from acoustic_regions.evaluation.sheet import read_rows
from acoustic_regions.regions.labels import UNKNOWN

_COLUMNS = ("start", "end", "live_region", "region")
_ROUNDING_SECONDS = 1e-6
# A row also covers this long after its end, since a partial document before a gap has no row.
_MAX_EXTENSION_SECONDS = 1.0


@dataclass(frozen=True)
class Track:
    """The first four columns of a `.regions.csv`: at least one row, in time order."""

    start: Doubles
    end: Doubles
    live: Integers
    settled: Integers

    def find_latest_rows(self, times: Doubles) -> Integers:
        """Return the index of the last row that ended at or before each of `times`, or -1."""
        return np.searchsorted(self.end, times + _ROUNDING_SECONDS) - 1

    def find_covering_rows(self, times: Doubles) -> Integers:
        """Return the index of the row that covers each of `times`, or -1."""
        rows = np.searchsorted(self.start, times, side="right") - 1
        return np.where(times <= self.end[rows] + _MAX_EXTENSION_SECONDS, rows, -1)

    def get_live_labels(self, times: Doubles) -> Integers:
        """Return the most recently published label at each of `times`."""
        rows = self.find_latest_rows(times)
        return np.where(rows >= 0, self.live[rows], UNKNOWN)

    def get_settled_labels(self, times: Doubles) -> Integers:
        """Return the settled label of each of `times`."""
        rows = self.find_covering_rows(times)
        return np.where(rows >= 0, self.settled[rows], UNKNOWN)


def read_track(path: Path) -> Track:
    """Read a `.regions.csv`. Its rows may be in any order, as after sorting in a spreadsheet."""
    values = array("d")
    for row in read_rows(path, _COLUMNS):
        start, end, *regions = (row.parse_number(column) for column in _COLUMNS)
        if end < start:
            raise row.build_error(f"ends at {end:g} s, before it starts at {start:g} s")
        if not all(region.is_integer() and UNKNOWN <= region < 2**31 for region in regions):
            raise row.build_error(f"live_region and region must be region ids or -1, got {regions}")
        values.extend((start, end, *regions))
    if not values:
        raise InputError(f"{path}: holds no labels")
    table = np.unique(np.reshape(values, (-1, len(_COLUMNS))), axis=0)
    starts, ends, live, settled = np.ascontiguousarray(table.T)
    if (overlaps := np.flatnonzero(starts[1:] < ends[:-1] - _MAX_EXTENSION_SECONDS / 2)).size:
        raise InputError(f"{path}: rows overlap at {starts[overlaps[0] + 1]:g} s")
    return Track(starts, ends, live.astype(np.int64), settled.astype(np.int64))
