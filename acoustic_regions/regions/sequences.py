"""Propose merges of sounds that repeatedly follow one another, well within `region_seconds`."""

from collections import deque

import numpy as np

from acoustic_regions.common.arrays import Array
from acoustic_regions.common.storage import Snapshot

MIN_REGION_SECONDS = 60.0
"""Below this `region_seconds`, sounds in sequence are rooms along a route, and never merge."""
# As fractions of `region_seconds`: the longest visit to a part, and to all the parts together.
_PART_FRACTION = 0.5
_WHOLE_FRACTION = 1.3
# A shorter visit is more often an error of the labels than a part.
_MIN_VISIT_SECONDS = 8.0
_MAX_VISITS = 256
_MAX_PARTS = 8


class VisitHistory:
    """The region and duration of the latest settled visits, in order."""

    def __init__(self, region_seconds: float) -> None:
        self._region_seconds = region_seconds
        self._visits: deque[tuple[int, float]] = deque(maxlen=_MAX_VISITS)

    def add_visit(self, region: int, seconds: float) -> list[int]:
        """Record a visit. If it ends a short sequence that occurred before, return both's regions.

        The two sequences need agree only at their ends: a part between may have been mislabelled.
        """
        if seconds < _MIN_VISIT_SECONDS:
            return []
        self._visits.append((region, seconds))
        if self._region_seconds < MIN_REGION_SECONDS:
            return []
        regions, durations = self._join_repeats()
        runs = [
            range(first, last + 1)
            for last in range(len(regions))
            if regions[last] == region
            for first in range(max(0, last + 1 - _MAX_PARTS), last)
            if regions[first] != region and self._is_short(durations[first : last + 1])
        ]
        parts = {
            regions[index]
            for latest in runs
            if latest.stop == len(regions)
            for earlier in runs
            if earlier.stop <= latest.start and regions[earlier.start] == regions[latest.start]
            for index in (*earlier, *latest)
        }
        return sorted(parts)

    def replace_region(self, source: int, target: int) -> None:
        """Count the visits to `source` as visits to `target`."""
        visits = [(target if region == source else region, time) for region, time in self._visits]
        self._visits = deque(visits, maxlen=_MAX_VISITS)

    def to_arrays(self) -> dict[str, Array]:
        """Return the array that `restore_arrays` reads."""
        return {"stays": np.array(self._visits, float).reshape(-1, 2)}

    def restore_arrays(self, snapshot: Snapshot) -> None:
        """Read what `to_arrays` returned, or raise a `ValueError`."""
        visits = snapshot.get_array("stays", np.float64, None, 2).tolist()
        self._visits.extend((int(region), seconds) for region, seconds in visits)

    def _join_repeats(self) -> tuple[list[int], list[float]]:
        """Return the regions and durations, with consecutive visits to one region joined."""
        regions: list[int] = []
        durations: list[float] = []
        for region, seconds in self._visits:
            if regions and regions[-1] == region:
                durations[-1] += seconds
            else:
                regions.append(region)
                durations.append(seconds)
        return regions, durations

    def _is_short(self, durations: list[float]) -> bool:
        fractions = [seconds / self._region_seconds for seconds in durations]
        return min(fractions) < _PART_FRACTION and sum(fractions) < _WHOLE_FRACTION
