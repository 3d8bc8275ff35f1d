"""Render the report's template."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import compute_band_edges_hz
from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.common.colours import get_region_colour
from acoustic_regions.common.storage import write_atomically
from acoustic_regions.common.text import escape_control_characters
from acoustic_regions.evaluation.scores import Scores, get_region_numbers, score_track
from acoustic_regions.evaluation.track import Track
from acoustic_regions.evaluation.truth import Span
from acoustic_regions.export.report import pictures
from acoustic_regions.export.report.clips import Clips
from acoustic_regions.export.report.path_figure import build_path_figure
from acoustic_regions.export.report.traces import (
    COLUMN_COUNT,
    SPECTROGRAM_SPEC,
    ColumnMaxima,
    Traces,
)
from acoustic_regions.export.timeline import Timeline, Visit
from acoustic_regions.navigation.mapping.offline_mapper import Waypoint
from acoustic_regions.regions.catalog import GRID_MODULUS
from acoustic_regions.regions.labels import UNKNOWN

_MATRIX_PIXELS = 720
_MAX_LISTED_EVENTS = 200
_FREQUENCY_TICKS_HZ = {"250 Hz": 250, "1 kHz": 1000, "4 kHz": 4000}


@dataclass(frozen=True)
class ReportData:
    """The content of one page. `timeline` is not empty, and any `truth` overlaps it."""

    title: str
    timeline: Timeline
    names: Mapping[int, str]
    """All the named regions of the model, including those absent from `timeline`."""
    traces: Traces
    event_threshold: float
    path: Sequence[Waypoint]
    truth: Sequence[Span]
    clips: Clips | None
    warnings: Sequence[str]


def write_page(path: Path, data: ReportData) -> None:
    """Write `data` as one HTML file with no external resources."""
    timeline, end = data.timeline, data.traces.end
    track, visits = _build_track(timeline), timeline.list_visits()
    events = timeline.select_top_events(_MAX_LISTED_EVENTS)
    regions = _build_region_rows(visits)
    matrix_times = _compute_column_times(end, _MATRIX_PIXELS)
    settled = track.get_settled_labels(matrix_times)
    template = _build_environment(data.names, end).get_template("page.html")
    page = template.render(
        data=data,
        rate=RATE,
        visits=visits,
        regions=regions,
        absent_regions=sorted(data.names.keys() - {row["id"] for row in regions}),
        events=events,
        lanes=_build_lanes(data, track),
        matrix=pictures.draw_similarity_matrix(settled, settled),
        truth=_build_truth_view(data, settled, matrix_times) if data.truth else None,
        path=build_path_figure(data.path, timeline, events) if data.path else None,
    )
    with write_atomically(path) as partial:
        partial.write_text(page, "utf-8")


def score_timeline(timeline: Timeline, truth: Sequence[Span]) -> Scores:
    """Score `timeline` as `evaluate` does. Raises `InputError` if `truth` does not overlap it."""
    return score_track(_build_track(timeline), truth)


def _build_track(timeline: Timeline) -> Track:
    starts, ends = timeline.starts / RATE, timeline.ends / RATE
    return Track(starts, ends, timeline.live_regions, timeline.regions)


def _build_environment(names: Mapping[int, str], end: int) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        clock=_format_clock,
        colour=pictures.format_colour,
        text_colour=pictures.format_text_colour,
        name=lambda region: names.get(region, ""),
        printable=escape_control_characters,
        percent=lambda sample_count: f"{100 * sample_count / end:.4f}%",
        audio=lambda clip: pictures.encode_data_uri(clip, "audio/mpeg"),
    )
    return environment


def _format_clock(sample_count: int) -> str:
    minutes, seconds = divmod(round(sample_count / RATE), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _compute_column_times(end: int, column_count: int) -> Doubles:
    """Return the centres, in seconds, of `column_count` equal columns up to sample `end`."""
    return (np.arange(column_count, dtype=np.float64) + 0.5) * (end / RATE / column_count)


def _build_region_rows(visits: list[Visit]) -> list[dict[str, Any]]:
    visits_by_region = defaultdict(list)
    for visit in visits:
        visits_by_region[visit.region].append(visit)
    rows = []
    for region, own_visits in sorted(visits_by_region.items()):
        lengths = [visit.end - visit.start for visit in own_visits]
        confidence = np.average([visit.confidence for visit in own_visits], weights=lengths)
        rows.append(
            {"id": region, "visits": own_visits, "length": sum(lengths), "confidence": confidence}
        )
    return rows


def _build_lanes(data: ReportData, track: Track) -> dict[str, Any]:
    """Render the series that share the time axis."""
    timeline, traces, end = data.timeline, data.traces, data.traces.end
    times = _compute_column_times(end, COLUMN_COUNT)
    surprise = ColumnMaxima(1, int((timeline.ends - timeline.starts).max()))
    surprise.add_values(
        (timeline.starts + timeline.ends) // 2, timeline.surprises[:, None].astype(np.float32)
    )
    surprise_range = 2 * max(data.event_threshold, 1)
    tick_heights = np.interp(
        list(_FREQUENCY_TICKS_HZ.values()),
        compute_band_edges_hz(SPECTROGRAM_SPEC),
        np.linspace(0, 100, SPECTROGRAM_SPEC.bands + 2),
    )
    detectors = {}
    for title, maxima in traces.detections.items():
        scores, detected = maxima.get_columns(end).T
        detectors[title] = {
            "scores": pictures.format_bar_path(scores),
            "detected": pictures.format_bar_path(scores * detected),
            "column_count": end / maxima.column_samples,
        }
    return {
        "live": pictures.draw_label_strip(track.get_live_labels(times)),
        "topics": pictures.draw_topic_proportions(timeline.topics, track.find_covering_rows(times)),
        "spectrogram": pictures.draw_spectrogram(traces.power.get_columns(end)),
        "frequency_ticks": zip(_FREQUENCY_TICKS_HZ, tick_heights, strict=True),
        "surprise": pictures.format_bar_path(surprise.get_columns(end)[:, 0] / surprise_range),
        "surprise_column_count": end / surprise.column_samples,
        "threshold_percent": 100 * data.event_threshold / surprise_range,
        "detectors": detectors,
    }


def _build_truth_view(data: ReportData, settled: Integers, times: Doubles) -> dict[str, Any]:
    """Return the truth's spans, legend, matrix and scores. `settled` is sampled at `times`."""
    seconds = data.traces.end / RATE
    spans = [span for span in data.truth if span.start < seconds and span.end > 0]
    labels = list(dict.fromkeys(span.label for span in spans))
    numbers: Integers = np.full(len(times), UNKNOWN)
    for span, number in zip(spans, get_region_numbers(spans), strict=True):
        numbers[slice(*np.searchsorted(times, [span.start, span.end]))] = number
    colour_ids = _assign_truth_colours(numbers, settled, len(labels))
    return {
        "spans": spans,
        "colour_ids": dict(zip(labels, colour_ids, strict=True)),
        "matrix": pictures.draw_similarity_matrix(
            numbers, np.array([*colour_ids, UNKNOWN])[numbers]
        ),
        "scores": score_timeline(data.timeline, data.truth),
    }


def _assign_truth_colours(numbers: Integers, settled: Integers, label_count: int) -> list[int]:
    """Return a region id for each true label, whose colour it takes.

    Labels and regions are matched by descending overlap. The rest take unused colours, if any.
    """
    matches: dict[int, int] = {}
    used_colours = set()
    overlaps = Counter(zip(numbers.tolist(), settled.tolist(), strict=True))
    for (number, region), _ in overlaps.most_common():
        colour = get_region_colour(region)
        if UNKNOWN not in (number, region) and number not in matches and colour not in used_colours:
            matches[number] = region
            used_colours.add(colour)
    palette = {get_region_colour(region): region for region in range(GRID_MODULUS)}
    spare_ids = cycle(sorted(palette.values(), key=lambda i: get_region_colour(i) in used_colours))
    return [matches[n] if n in matches else next(spare_ids) for n in range(label_count)]
