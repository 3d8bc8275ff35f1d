"""Write a timeline as CSV files. Times are seconds from the start of the input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from acoustic_regions.export.tables import (
    escape_text,
    format_seconds,
    format_stamp,
    open_csv_writer,
)
from acoustic_regions.export.timeline import EventRecord, Timeline
from acoustic_regions.regions.labels import UNKNOWN

NameLookup = Callable[[int], str]
"""Returns the name of a region id, which may be empty."""

# Topic weights are written as multiples of 1 / _WEIGHT_UNITS.
_WEIGHT_UNITS = 10_000


def write_regions(path: Path, timeline: Timeline, *, stamped: bool) -> None:
    """Write a row for each document. `stamped` adds the ROS time of `end` as the last column."""
    columns = {
        "start": map(format_seconds, timeline.starts.tolist()),
        "end": map(format_seconds, timeline.ends.tolist()),
        "live_region": timeline.live_regions.tolist(),
        "region": timeline.regions.tolist(),
        "confidence": map(_format_score, timeline.live_confidences.tolist()),
        "surprise": map(_format_score, timeline.surprises.tolist()),
    }
    rows = zip(*columns.values(), timeline.stamps_ns.tolist(), strict=True)
    _write_table(path, list(columns), rows, stamped)


def write_visits(path: Path, timeline: Timeline, get_name: NameLookup, *, stamped: bool) -> None:
    """Write a row for each visit."""
    rows = (
        (
            format_seconds(visit.start),
            format_seconds(visit.end),
            visit.region,
            escape_text(get_name(visit.region)),
            visit.number,
            _format_score(visit.confidence),
            visit.stamp_ns,
        )
        for visit in timeline.list_visits()
    )
    _write_table(path, ["start", "end", "region", "name", "visit", "confidence"], rows, stamped)


def write_events(path: Path, timeline: Timeline, *, stamped: bool) -> None:
    """Write a row for each event. `x` and `y` are empty without a pose in the map frame."""
    columns = ["start", "end", "region", "surprise", "kind", "duration", "level_dbfs", "x", "y"]
    _write_table(path, columns, map(_format_event, timeline.events), stamped)


def write_topic_weights(path: Path, timeline: Timeline, *, stamped: bool) -> None:
    """Write a row for each topic of each document, in order of descending weight."""
    _write_table(path, ["start", "end", "region", "weight"], _format_topics(timeline), stamped)


def _format_event(event: EventRecord) -> Sequence[object]:
    onset, anomaly, position = event.onset, event.anomaly, event.anomaly.position
    return (
        format_seconds(onset.start),
        format_seconds(onset.end),
        onset.region,
        _format_score(onset.surprise),
        anomaly.kind.name.lower(),
        format_seconds(anomaly.end - anomaly.start),
        f"{anomaly.level_dbfs:.1f}",
        *((f"{position.x:.2f}", f"{position.y:.2f}") if position else ("", "")),
        onset.stamp_ns,
    )


def _format_topics(timeline: Timeline) -> Iterator[Sequence[object]]:
    topics = timeline.topics
    bounds = np.searchsorted(topics.documents, np.arange(len(timeline.regions) + 1))
    for document, (first, stop) in enumerate(pairwise(bounds.tolist())):
        start, end = (format_seconds(each[document]) for each in (timeline.starts, timeline.ends))
        weights = zip(topics.regions[first:stop].tolist(), topics.weights[first:stop], strict=True)
        for region, units in _round_weights(dict(weights), int(timeline.regions[document])):
            weight = f"{units / _WEIGHT_UNITS:.4f}"
            yield start, end, region, weight, int(timeline.stamps_ns[document])


def _round_weights(weights: dict[int, float], label: int) -> list[tuple[int, int]]:
    """Return (region, units) pairs that sum to `_WEIGHT_UNITS`, in descending order.

    `label` gets strictly more units than any other region, which breaks a tie as Eq. 7 did.
    """
    units = {region: round(weight * _WEIGHT_UNITS) for region, weight in weights.items()}
    excess = max(sum(units.values()) - _WEIGHT_UNITS, 0)
    units[max(units, key=units.__getitem__)] -= excess
    if label != UNKNOWN:
        units[label] = max(units.get(label, 0), 1)
        for region in units.keys() - {label}:
            if region >= 0:
                units[region] = min(units[region], units[label] - 1)
    units[max(units, key=units.__getitem__)] += _WEIGHT_UNITS - sum(units.values())
    return sorted((pair for pair in units.items() if pair[1] > 0), key=lambda pair: -pair[1])


def _format_score(value: float) -> str:
    return f"{value:.3f}"


def _write_table(
    path: Path, columns: list[str], rows: Iterable[Sequence[Any]], stamped: bool
) -> None:
    """Each of `rows` ends with a stamp in nanoseconds, which is written only if `stamped`."""
    with open_csv_writer(path, [*columns, "stamp"] if stamped else columns) as write_row:
        for *values, stamp_ns in rows:
            write_row([*values, format_stamp(stamp_ns)] if stamped else values)
