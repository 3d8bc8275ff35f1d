"""Lay out the robot's path in a square of 100 by 100 units, with y downwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.export.timeline import EventRecord, Timeline
from acoustic_regions.navigation.mapping.offline_mapper import Waypoint
from acoustic_regions.regions.labels import UNKNOWN

_MAX_POINT_COUNT = 20_000
_MARGIN_FACTOR = 1.2
_MARKER_SPACING = 6.0


@dataclass(frozen=True)
class PathFigure:
    """The shapes that the template draws."""

    polylines: list[tuple[int, str]]
    """The region and the SVG `points` of each visit."""
    region_markers: dict[int, list[float]]
    """The position of each region's id and name."""
    event_markers: list[tuple[EventRecord, list[float]]]
    scale_metres: float
    scale_units: float


def build_path_figure(
    waypoints: Sequence[Waypoint], timeline: Timeline, events: Sequence[EventRecord]
) -> PathFigure:
    """Colour `waypoints` by the settled labels, and mark those of `events` that have a pose."""
    points = np.array([(waypoint.x, -waypoint.y) for waypoint in waypoints])
    side_metres = _MARGIN_FACTOR * max(float(np.ptp(points, axis=0).max()), 1.0)
    points = 50 + 100 * (points - (points.min(axis=0) + points.max(axis=0)) / 2) / side_metres
    points = points.round(2)
    indices = {waypoint.start: index for index, waypoint in enumerate(waypoints)}
    event_markers = [
        (event, points[indices[event.onset.start]].tolist())
        for event in events
        if event.onset.start in indices
    ]

    regions = timeline.regions[np.searchsorted(timeline.starts, [each.start for each in waypoints])]
    stride = -(-len(points) // _MAX_POINT_COUNT)
    points, regions = points[::stride], regions[::stride]
    run_starts = np.flatnonzero(np.diff(regions, prepend=UNKNOWN - 1)).tolist()
    runs = list(pairwise([*run_starts, len(regions)]))
    polylines = [
        (int(regions[first]), " ".join(f"{x},{y}" for x, y in points[max(first - 1, 0) : stop]))
        for first, stop in runs
    ]
    region_markers = _position_region_markers(
        points, regions, runs, [xy for _, xy in event_markers]
    )
    scale_metres = 10.0 ** np.floor(np.log10(side_metres / 2.5))
    return PathFigure(
        polylines, region_markers, event_markers, scale_metres, 100 * scale_metres / side_metres
    )


def _position_region_markers(
    points: Doubles, regions: Integers, runs: list[tuple[int, int]], occupied: list[list[float]]
) -> dict[int, list[float]]:
    """Return each region's point nearest the middle of its longest run that hides no marker."""
    is_covered = np.zeros(len(points), bool)
    for point in occupied:
        is_covered |= np.linalg.norm(points - point, axis=1) < _MARKER_SPACING
    markers: dict[int, list[float]] = {}
    for first, stop in sorted(runs, key=lambda run: run[0] - run[1]):
        region = int(regions[first])
        if region != UNKNOWN and region not in markers:
            distances = np.linalg.norm(points - points[(first + stop) // 2], axis=1)
            point = points[np.lexsort((distances, is_covered, regions != region))[0]]
            is_covered |= np.linalg.norm(points - point, axis=1) < _MARKER_SPACING
            markers[region] = point.tolist()
    return markers
