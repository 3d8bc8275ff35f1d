"""Label a simulated drive with the library, and score the labels against its truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.common.arrays import Array, Doubles, Integers
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.transform import Transform
from acoustic_regions.evaluation.scores import (
    compute_agreement,
    find_mode,
    get_region_numbers,
    score_track,
    select_scored_seconds,
)
from acoustic_regions.evaluation.track import Track
from acoustic_regions.evaluation.truth import Span
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.labels import UNKNOWN, SeedSpan
from acoustic_regions.regions.merge_history import MergeHistory
from acoustic_regions.settings.regions import RegionSettings
from benchmarks.corpus import to_pcm16
from benchmarks.simulation.drives import Drive
from benchmarks.simulation.routes import TICK_RATE

MARGIN_SECONDS = 1.5
"""Seconds this close to a doorway are in a crossfade, and are not scored."""
CONFIDENT = 0.9
_CHUNK_SECONDS = 10
_START_UP_SECONDS = 10


@dataclass(frozen=True)
class LabelledDrive:
    track: Track
    confidences: Doubles


def label_drive(
    drive: Drive, settings: RegionSettings, seeds: Sequence[Span] = ()
) -> LabelledDrive:
    """Label `drive` from an empty model. `seeds` are given to it as `--seed-labels` would be."""
    spans = [SeedSpan(round(s.start * RATE), round(s.end * RATE), s.label) for s in seeds]
    updates = list(Labeller(settings, seed_spans=spans).label(stream_items(drive)))
    merges = MergeHistory()
    merges.add_merges(merge for update in updates for merge in update.merges)
    live = [
        (each.start, each.end, each.region, each.confidence) for u in updates for each in u.live
    ]
    settled = [merges.resolve_id(each.region) for update in updates for each in update.settled]
    starts, ends, regions, confidences = np.array(live).T
    track = Track(starts / RATE, ends / RATE, regions.astype(int), np.array(settled))
    return LabelledDrive(track, confidences)


def score_drive(truth: Sequence[Span], labelled: LabelledDrive) -> dict[str, float]:
    """Return the figures that `benchmarks.regions` describes. `precision` is not yet a ratio."""
    track = labelled.track
    times, spans = select_scored_seconds(truth, MARGIN_SECONDS)
    rooms, live = get_region_numbers(truth)[spans], track.get_live_labels(times)
    if not rooms.any():
        live = live[times > _START_UP_SECONDS]
        return {"steady": float(np.mean((live == find_mode(live)) & (live != UNKNOWN)))}
    scores = score_track(track, truth, MARGIN_SECONDS)
    is_confident = labelled.confidences[track.find_latest_rows(times)] >= CONFIDENT
    return {
        "live": scores.live.ari,
        "settled": scores.settled.ari,
        "regions": scores.regions / scores.true_regions,
        "delay": scores.delay_seconds,
        "confident": float(is_confident.mean()),
        "precision": float((is_confident & match_labels(rooms, live)).mean()),
    }


def compare_labellings(truth: Sequence[Span], first: LabelledDrive, second: LabelledDrive) -> float:
    """Return the adjusted Rand index between the settled labels of two runs."""
    times, _ = select_scored_seconds(truth, MARGIN_SECONDS)
    return compute_agreement(
        first.track.get_settled_labels(times), second.track.get_settled_labels(times)
    ).ari


def match_labels(rooms: Integers, labels: Integers) -> Array:
    """Return whether each label is right, with ids matched one to one to the true `rooms`."""
    counts = np.zeros((rooms.max() + 1, labels.max() + 2))  # `UNKNOWN` indexes the last column
    np.add.at(counts, (rooms, labels), labels != UNKNOWN)
    is_matched = np.zeros(counts.shape, bool)
    is_matched[linear_sum_assignment(counts, maximize=True)] = True
    return is_matched[rooms, labels] & (labels != UNKNOWN)


def stream_items(drive: Drive) -> Iterator[Chunk | Speed | Transform]:
    """Yield 16-bit audio, each chunk preceded by the odometry and poses that cover it."""
    samples = to_pcm16(drive.samples).astype(np.float32) / 32768
    tick_count = len(samples) * TICK_RATE // RATE
    for first in range(0, len(samples), _CHUNK_SECONDS * RATE):
        first_tick = first * TICK_RATE // RATE
        for tick in range(first_tick, min(first_tick + _CHUNK_SECONDS * TICK_RATE, tick_count)):
            stamp_ns = tick * 10**9 // TICK_RATE
            if drive.speeds is not None:
                yield Speed(stamp_ns, float(drive.speeds[tick]))
            if drive.poses is not None:
                pose = complex(drive.poses[tick])
                yield Transform(stamp_ns, "map", "base_link", (pose.real, pose.imag, 0.0))
        yield Chunk(samples[first:][: _CHUNK_SECONDS * RATE], first, first * NS_PER_SAMPLE)
