"""Compare labels with the truth, second by second (Kalmbach et al., Section IV-C)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.common.errors import InputError
from acoustic_regions.evaluation.track import Track
from acoustic_regions.evaluation.truth import Span
from acoustic_regions.regions.labels import UNKNOWN

MAX_HOURS = 1000
_DELAY_STEP_SECONDS = 0.25
# A live label is stable once it has lasted this many steps.
_STABLE_STEP_COUNT = 12


@dataclass(frozen=True)
class Agreement:
    """Pair-counting scores, which do not depend on the ids. A rate with no pairs is NaN."""

    ari: float
    """Adjusted Rand index: 1 is perfect, and random labels score 0."""
    tpr: float
    """Of the pairs of seconds that are in one region, the fraction with equal labels."""
    fpr: float
    """Of the pairs of seconds that are in different regions, the fraction with equal labels."""


@dataclass(frozen=True)
class Scores:
    """The output of `evaluate`. The field names are its JSON keys."""

    live: Agreement
    settled: Agreement
    delay_seconds: float
    """Median time from entering a region to a stable live label. NaN with one region."""
    regions: int
    true_regions: int
    seconds: int
    """The number of scored seconds."""


def score_track(track: Track, truth: Sequence[Span], margin_seconds: float = 0.0) -> Scores:
    """Score the seconds in both `track` and `truth`, less `margin_seconds` at each span's ends."""
    truth = _clip_spans(truth, track)
    times, spans = select_scored_seconds(truth, margin_seconds)
    if not len(times):
        raise InputError(
            f"the truth leaves no second to score between 0 and {track.end[-1]:g} s, "
            "where the labels end: its times must be seconds from the start of the recording"
        )
    regions = get_region_numbers(truth)[spans]
    settled = track.get_settled_labels(times)
    return Scores(
        live=compute_agreement(regions, track.get_live_labels(times)),
        settled=compute_agreement(regions, settled),
        delay_seconds=_compute_median_delay(track, truth),
        regions=len(np.unique(settled[settled != UNKNOWN])),
        true_regions=len(np.unique(regions)),
        seconds=len(times),
    )


def select_scored_seconds(truth: Sequence[Span], margin_seconds: float) -> tuple[Doubles, Integers]:
    """Return one time for each second of `truth`, and the index of the span of each time."""
    if sum(span.end - span.start for span in truth) > MAX_HOURS * 3600:
        raise InputError(f"the truth covers more than the limit of {MAX_HOURS} hours")
    times = [np.arange(s.start + max(margin_seconds, 0.5), s.end - margin_seconds) for s in truth]
    spans = np.repeat(np.arange(len(truth)), np.array([len(each) for each in times], np.int64))
    return np.concatenate([np.empty(0), *times]), spans


def get_region_numbers(truth: Sequence[Span]) -> Integers:
    """Return a number for each span's label, counting from 0 in order of appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(span.label, len(numbers)) for span in truth], np.int64)


def compute_agreement(truth: Integers, labels: Integers) -> Agreement:
    """Count pairs from the contingency table of `truth` and `labels`, in O(n log n) time.

    The rates are over every cell of the paper's similarity matrix, the diagonal included.
    An unknown second matches only itself.
    """
    count = len(truth)
    labels = np.where(labels == UNKNOWN, -1 - np.arange(count), labels)
    rows, columns = (np.unique(each, return_inverse=True)[1] for each in (truth, labels))
    same, matched, both = (_count_pairs(each) for each in (rows, columns, rows * count + columns))
    different = count**2 - same
    # The index counts pairs of distinct seconds. Python's integers keep its products exact.
    expected_index, distinct = (same - count) * (matched - count), count**2 - count
    max_index = distinct * (same + matched - 2 * count) - 2 * expected_index
    return Agreement(
        ari=2 * (distinct * (both - count) - expected_index) / max_index if max_index else 1.0,
        tpr=both / same,
        fpr=(matched - both) / different if different else math.nan,
    )


def _compute_median_delay(track: Track, truth: Sequence[Span]) -> float:
    """Return the median detection delay of a region change. A missed change counts its whole span.

    A span's label is the mode of the live labels in its second half. The change is detected when
    that label becomes stable, unless it is `UNKNOWN` or the previous span's label.
    """
    delays, previous = [], UNKNOWN
    for index, span in enumerate(truth):
        live = track.get_live_labels(np.arange(span.start, span.end, _DELAY_STEP_SECONDS))
        mode = find_mode(live[len(live) // 2 :])
        if index and span.label != truth[index - 1].label:
            steps = min(_STABLE_STEP_COUNT, (len(live) + 1) // 2)
            is_stable = np.convolve(live == mode, np.ones(steps, np.int8), "valid") == steps
            is_detected = mode not in (previous, UNKNOWN) and is_stable.any()
            delays.append(
                is_stable.argmax() * _DELAY_STEP_SECONDS if is_detected else span.end - span.start
            )
        previous = mode
    return float(np.median(delays)) if delays else math.nan


def find_mode(labels: Integers) -> int:
    """Return the most frequent of `labels`, or the lowest in a tie."""
    values, counts = np.unique(labels, return_counts=True)
    return int(values[counts.argmax()])


def _count_pairs(groups: Integers) -> int:
    return int(np.square(np.unique(groups, return_counts=True)[1]).sum())


def _clip_spans(truth: Sequence[Span], track: Track) -> list[Span]:
    """Clip `truth` to the recording, which may end up to a second after the last row."""
    last = float(track.end[-1]) + 1
    spans = (Span(max(span.start, 0.0), min(span.end, last), span.label) for span in truth)
    return [span for span in spans if span.start < span.end]
