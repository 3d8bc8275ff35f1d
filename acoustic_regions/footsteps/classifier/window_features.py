"""Summarise each window's alignment and steps as features of the logistic scores."""

import numpy as np

from acoustic_regions.common.arrays import Floats, Integers
from acoustic_regions.common.jit import kernel

FEATURE_NAMES = (
    "likelihood ratio",
    "F1",
    "F2",
    "F2, expanded near 1",
    "log step count",
    "step log odds, mean",
    "step log odds, mean of the last three",
    "step log odds, sum",
    "step log odds against machines, mean",
    "log interval",
    "jitter",
    "jitter, expanded near 0",
    "onset periodicity",
    "low-frequency fraction of onsets",
    "shape distance",
    "shape distance, same foot",
    "spectrum distance",
    "spectrum distance, same foot",
    "resonance distance",
    "resonance distance, same foot",
    "impulsiveness",
    "attack",
    "decay",
    "two steps only",
    "log contrast",
    "masking",
)
"""The order is that of the stored weights. With two steps, jitters and distances are 0."""
MIN_STEP_COUNT = 2

_FEATURE_COUNT = len(FEATURE_NAMES)
_RHYTHM_STEP_COUNT = 3
# A walk ends when no step follows for this long, or for longer if its steps are slow.
_TIMEOUT_FRAMES, _TIMEOUT_INTERVALS, _TIMEOUT_MARGIN_FRAMES = 140, 1.15, 40
_SIMILARITY_FRAMES = 150
_MIN_JITTER, _HUMAN_JITTER, _MAX_JITTER = 0.004, 0.04, 0.5
_MIN_PERIOD_FRAMES, _MAX_PERIOD_FRAMES, _MIN_OVERLAP_FRAMES = 28, 125, 40
# Stationary noise fluctuates by about this much between frames.
_MIN_ONSET_DB = 2.0
_WIDE_BAND_COUNT, _LOW_BAND_COUNT = 8, 3
# Masking goes from 0 to 1 between these log contrasts: sounds about 10 and 5 dB above the noise.
_UNMASKED_CONTRAST, _MASKED_CONTRAST = -0.85, -1.25


@kernel
def count_steps(
    indices: Integers, frames: Integers, ends: Integers, max_gap_frames: int
) -> Integers:
    """Return the number of steps in each window, or 0 if they are too few or the walk has ended."""
    counts = np.zeros(len(ends), np.int64)
    for window in range(len(ends)):
        count = 0
        while count < indices.shape[1] and indices[window, count] >= 0:
            count += 1
        if count >= MIN_STEP_COUNT:
            latest, earliest = frames[indices[window, 0]], frames[indices[window, count - 1]]
            expected_gap = min(
                _TIMEOUT_INTERVALS * (latest - earliest) / (count - 1), max_gap_frames
            )
            if ends[window] - latest <= max(_TIMEOUT_FRAMES, expected_gap + _TIMEOUT_MARGIN_FRAMES):
                counts[window] = count
    return counts


@kernel
def compute_features(
    window_frames: int,
    ends: Integers,
    step_counts: Integers,
    step_indices: Integers,
    log_ratios: Floats,
    similarity: Floats,
    onsets: Floats,
    contrast: Floats,
    step_frames: Integers,
    measures: Floats,
    shapes: Floats,
    spectra: Floats,
    resonances: Floats,
    step_log_odds: Floats,
) -> Floats:
    """Return (windows, FEATURE_NAMES), with zeros where `step_counts` is 0. See `Windows`."""
    features = np.zeros((len(ends), _FEATURE_COUNT), np.float32)
    for window in range(len(ends)):
        count, end = step_counts[window], ends[window]
        if count == 0:
            continue
        out, steps, start = (
            features[window],
            step_indices[window, :count],
            max(0, end - window_frames),
        )
        out[0], out[4] = log_ratios[window], np.log(count)
        out[1] = _average_range(similarity, max(0, end - _SIMILARITY_FRAMES), end, 0)
        out[2] = _average_range(similarity, max(0, end - _SIMILARITY_FRAMES), end, 1)
        out[3] = -np.log(1.01 - out[2])
        out[5] = _average_rows(step_log_odds, steps, 0)
        out[6] = _average_rows(step_log_odds, steps[:_RHYTHM_STEP_COUNT], 0)
        out[7], out[8] = out[5] * count, _average_rows(step_log_odds, steps, 1)
        interval = (step_frames[steps[0]] - step_frames[steps[-1]]) / (count - 1)
        out[9] = np.log(interval)
        out[12] = _measure_periodicity(onsets, start, end)
        all_onsets = _average_range(onsets, start, end, 2)
        out[13] = _average_range(onsets, start, end, 1) / (all_onsets + 1e-5)
        for measure in range(1, 4):
            out[19 + measure] = _average_rows(measures, steps, measure)
        if count >= _RHYTHM_STEP_COUNT:
            out[10], out[11] = _measure_jitter(steps, step_frames, measures, interval)
            out[14], out[15] = _measure_distances(steps, shapes)
            out[16], out[17] = _measure_distances(steps, spectra)
            out[18], out[19] = _measure_distances(steps, resonances)
        else:
            out[23] = 1
        out[24] = np.log(_measure_deviation(contrast[start:end]) + 0.02)
        masking = (out[24] - _UNMASKED_CONTRAST) / (_MASKED_CONTRAST - _UNMASKED_CONTRAST)
        out[25] = min(max(masking, 0.0), 1.0)
    return features


@kernel
def _average_range(values: Floats, start: int, end: int, column: int) -> float:
    total = 0.0
    for row in range(start, end):
        total += values[row, column]
    return total / (end - start)


@kernel
def _average_rows(values: Floats, rows: Integers, column: int) -> float:
    total = 0.0
    for row in rows:
        total += values[row, column]
    return total / len(rows)


@kernel
def _measure_deviation(values: Floats) -> float:
    total = squares = 0.0
    for n in range(len(values)):
        total += values[n]
        squares += values[n] * values[n]
    return float(np.sqrt(max(0.0, squares / len(values) - (total / len(values)) ** 2)))


@kernel
def compute_onsets(descriptors: Floats, first_frame: int) -> Floats:
    """Return (frames, 3) from `first_frame` on: the norm, low-band sum and sum of level rises."""
    out = np.zeros((len(descriptors) - first_frame, 3), np.float32)
    for frame in range(max(5, first_frame), len(descriptors)):
        low = total = squares = np.float32(0)
        for band in range(_WIDE_BAND_COUNT):
            previous = max(
                descriptors[frame - 2, band],
                descriptors[frame - 3, band],
                descriptors[frame - 5, band],
            )
            rise = descriptors[frame, band] - previous - np.float32(_MIN_ONSET_DB)
            rise = max(np.float32(0), rise)
            low += rise if band < _LOW_BAND_COUNT else np.float32(0)
            total += rise
            squares += rise * rise
        row = out[frame - first_frame]
        row[0], row[1], row[2] = np.sqrt(squares), low, total
    return out


@kernel
def _measure_periodicity(onsets: Floats, start: int, end: int) -> float:
    """Return the maximum autocorrelation of the onset strength, expanded near 1.

    A machine repeats to the frame and a person does not. This feature is independent of the
    alignment, so a second axle or a missed tick does not affect it.
    """
    frame_count, best = end - start, 0.0
    mean = _average_range(onsets, start, end, 0)
    centred, squares = np.empty(frame_count, np.float32), np.zeros(frame_count + 1)
    for n in range(frame_count):
        centred[n] = onsets[start + n, 0] - mean
        squares[n + 1] = squares[n] + centred[n] ** 2
    max_lag = min(_MAX_PERIOD_FRAMES, frame_count - _MIN_OVERLAP_FRAMES)
    for lag in range(_MIN_PERIOD_FRAMES, max_lag + 1):
        later, product = centred[lag:], np.float32(0)
        for n in range(len(later)):
            product += centred[n] * later[n]
        norms = squares[frame_count - lag] * (squares[frame_count] - squares[lag])
        best = max(best, product / np.sqrt(norms + 1e-3))
    return float(-np.log(1.03 - best))


@kernel
def _measure_jitter(
    steps: Integers, frames: Integers, measures: Floats, mean_interval: float
) -> tuple[float, float]:
    """Return the mean relative change between intervals, on a linear and a logarithmic scale."""
    intervals = np.empty(len(steps) - 1)
    for n in range(len(intervals)):
        later, step = steps[n], steps[n + 1]
        intervals[n] = (frames[later] - frames[step]) + (measures[later, 0] - measures[step, 0])
    linear = logarithmic = 0.0
    for n in range(1, len(intervals)):
        change = min(abs(intervals[n] - intervals[n - 1]) / mean_interval, _MAX_JITTER)
        linear += change
        if n > 1:  # a clock with two alternating sounds has a period of two intervals
            change = min(change, abs(intervals[n] - intervals[n - 2]) / mean_interval)
        logarithmic += np.log(min(change, _HUMAN_JITTER) + _MIN_JITTER)
    return linear / (len(intervals) - 1), logarithmic / (len(intervals) - 1)


@kernel
def _measure_distances(steps: Integers, values: Floats) -> tuple[float, float]:
    """Return the mean log squared distance to the next step, and to the nearer of the next two.

    It is lowest for a machine, intermediate for a walker, and highest for unrelated impacts.
    """
    to_next = to_nearer = 0.0
    for n in range(1, len(steps)):
        current, following = values[steps[n]], values[steps[n - 1]]
        same_foot = values[steps[n - 2] if n > 1 else steps[2]]
        next_distance = same_foot_distance = np.float32(0.01)
        for i in range(len(current)):
            next_distance += (current[i] - following[i]) * (current[i] - following[i])
            same_foot_distance += (current[i] - same_foot[i]) * (current[i] - same_foot[i])
        to_next += np.log(next_distance)
        to_nearer += np.log(min(next_distance, same_foot_distance))
    return to_next / (len(steps) - 1), to_nearer / (len(steps) - 1)
