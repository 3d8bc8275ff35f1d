"""Features for the classifiers, which compare recent blocks with topics, and topics in pairs.

A summary is (3, columns) of count, mean and variance. Its columns are those of `Whitening.matrix`.
The order of the features is fixed by the fitted classifiers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.common.arrays import Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel

Flags = NDArray[np.bool_]

_MOTION_COLUMNS = 2
_SEGMENT_CONTEXT, _MERGE_CONTEXT = 13, 16
_PAIR_SIZE = 18
_TOPIC_SIZE = _PAIR_SIZE + 6
YOUNG_FRACTION, START_BOUNDARY = 0, 10
"""Columns of a segment's features: see `describe_segments`."""
SEGMENT_SIZE = _SEGMENT_CONTEXT + 2 * _TOPIC_SIZE + _PAIR_SIZE
MERGE_SIZE = _MERGE_CONTEXT + 2 * (_PAIR_SIZE + 2)
# A segment is compared with this many blocks before it, after a gap for the crossfade.
_LOCAL_BLOCKS, _GAP_BLOCKS = 6, 2
REST_SPEED = 0.04
_LIKELY_BOUNDARY = 0.6
# Counts are clipped to the range of the training drives.
_MAX_BLOCKS, _MAX_TOPICS = 100.0, 4
_LEADING_DIRECTIONS = 16


class SamplerState(NamedTuple):
    """The sampler's arrays, as the kernels of this module read them."""

    values: Floats
    counts: Floats
    speeds: Doubles
    boundaries: Doubles
    first_unsettled: int
    word_count: int
    direction_count: int
    first_topic: int
    """The index of the first topic that is not a background topic."""
    regions: Integers
    moments: Doubles
    """Of the settled words, after whitening."""
    sums: Doubles
    products: Doubles
    matrix: Doubles
    centre: Doubles
    log_variance: float


@kernel
def describe_segments(state: SamplerState, lengths: Integers, label_topic: int) -> Doubles:
    """Return (lengths, `SEGMENT_SIZE`) for the newest blocks, by ascending `lengths`.

    Each segment is compared with a reference topic, with the nearest topic of any other region,
    and with the blocks before it. Topics exclude the segment's own words. The reference is
    `label_topic`, or if that is negative the topic that preceded the segment. `YOUNG_FRACTION` is
    the fraction of the segment in topics with few words outside it, and `START_BOUNDARY` is the
    probability of a boundary near its start.
    """
    end, rows = len(state.values), np.zeros((len(lengths), SEGMENT_SIZE))
    moments, start = _sum_topics(state), end
    inside, is_excluded = np.zeros(len(moments)), np.zeros(len(moments), np.bool_)
    for index, length in enumerate(lengths):
        while start > end - length:
            start -= 1
            _add_block(moments, state, start, -1.0)
            for topic in range(len(moments)):
                inside[topic] += state.counts[start, topic] / (state.word_count * length)
        row, segment = rows[index], _summarize_blocks(state, start, end)
        for topic in range(state.first_topic, len(moments)):
            outside, within = moments[topic, 0, 0], inside[topic] * length
            is_excluded[topic] = outside < max(min(2.0, 0.7 * within) + 0.01, 0.3 * within)
            row[YOUNG_FRACTION] += is_excluded[topic] * inside[topic]
        local_end = start - min(_GAP_BLOCKS, start // 2)
        local_start = max(0, local_end - max(_LOCAL_BLOCKS, length // 2))
        row[1], row[2], row[3] = np.log(length), inside[0], inside[1]
        row[4] = np.log(_average(segment[2], state.direction_count))
        row[5] = np.log(_measure_distance(segment[1], state.centre, state.direction_count))
        row[6] = _measure_rest(state.speeds[local_start:])
        row[7] = np.log1p(min(len(moments) - state.first_topic, _MAX_TOPICS))
        row[8], row[9] = start == 0, state.log_variance
        row[START_BOUNDARY] = _measure_boundary(state.boundaries, start)
        row[11] = _find_strongest_boundary(state.boundaries, start + 4, end)
        row[12] = _find_strongest_boundary(state.boundaries, start - 10, start - 3)

        reference = label_topic
        if reference < 0:
            reference = _find_dominant_topic(state, local_start, local_end, is_excluded)
        if reference < 0:
            reference = _find_nearest_topic(
                state, moments, segment[1], state.regions[0], is_excluded
            )
        if reference >= 0:
            region = state.regions[reference]
            other = _find_nearest_topic(state, moments, segment[1], region, is_excluded)
            for position, topic in enumerate((reference, other)):
                if topic >= 0:
                    out = row[_SEGMENT_CONTEXT + position * _TOPIC_SIZE :]
                    _describe_topic(state, moments, topic, segment, start, is_excluded, out)
                    out[_TOPIC_SIZE - 1] = inside[topic]
        if start:
            local = _summarize_blocks(state, local_start, local_end)
            _compare_summaries(state, segment, local, row[_SEGMENT_CONTEXT + 2 * _TOPIC_SIZE :])
        for topic in range(len(moments)):
            inside[topic] *= length / lengths[min(index + 1, len(lengths) - 1)]
    return rows


@kernel
def describe_merges(state: SamplerState, topic: int, count: int) -> tuple[Doubles, Integers]:
    """Return (pairs, `MERGE_SIZE`) for `topic` and its `count` nearest others, and the pairs.

    A pair is (smaller topic, larger topic), from different regions.
    """
    moments = _sum_topics(state)
    rows, pairs = np.zeros((count, MERGE_SIZE)), np.zeros((count, 2), np.int64)
    is_excluded = np.zeros(len(moments), np.bool_)
    mean = _summarize_moments(state, moments[topic])[1]
    for index in range(count):
        other = _find_nearest_topic(state, moments, mean, state.regions[topic], is_excluded)
        if other < 0:
            return rows[:index], pairs[:index]
        is_excluded[other] = True
        is_smaller = moments[topic, 0, 0] < moments[other, 0, 0]
        pairs[index, 0], pairs[index, 1] = (topic, other) if is_smaller else (other, topic)
        _describe_pair(state, moments, pairs[index, 0], pairs[index, 1], rows[index])
    return rows, pairs


@kernel
def _describe_pair(
    state: SamplerState, moments: Doubles, smaller: int, larger: int, row: Doubles
) -> None:
    end, is_excluded = len(state.values), np.zeros(len(moments), np.bool_)
    is_excluded[smaller] = is_excluded[larger] = True
    for position, (topic, other) in enumerate(((smaller, larger), (larger, smaller))):
        own, out = (
            _summarize_moments(state, moments[topic]),
            row[_MERGE_CONTEXT + position * (_PAIR_SIZE + 2) :],
        )
        summary = _summarize_moments(state, moments[other])
        _compare_summaries(state, own, summary, out)
        out[_PAIR_SIZE] = _measure_variance_along(state, other, summary, own[1], end)
        out[_PAIR_SIZE + 1] = _measure_isolation(state, moments, other, summary[1], is_excluded)
    row[0] = np.log(min(len(moments) - state.first_topic, _MAX_TOPICS + 1))
    row[1] = state.moments[smaller, 0, 0] / (moments[smaller, 0, 0] + 1e-6)
    total = 1e-3
    for block in range(state.first_unsettled, end):
        weight = state.counts[block, smaller] / state.word_count
        if not weight:
            continue
        total += weight
        before, after = max(block - 4, 0), min(block + 4, end - 1)
        row[2] += weight * state.counts[before, larger] / state.word_count
        row[3] += weight * state.counts[after, larger] / state.word_count
        row[4] += weight * state.counts[block, larger] / state.word_count
        row[5] += weight * state.counts[block, 0] / state.word_count
        row[6] += weight * state.counts[block, 1] / state.word_count
        row[7] += weight * _measure_rest(state.speeds[before : block + 1])
        row[8] += weight * weight
    for column in range(2, 9):
        row[column] /= total
    row[9] = state.counts[end - 1, smaller] / state.word_count
    row[10] = state.counts[end - 1, larger] / state.word_count
    row[11] = state.log_variance
    _describe_transitions(state, smaller, larger, row[12:])


@kernel
def _describe_transitions(state: SamplerState, smaller: int, larger: int, out: Doubles) -> None:
    """Fill 4 features: the changes of dominant topic between the two, and from others to `smaller`.

    Topics that alternate without a boundary are more likely states of one place than two rooms.
    """
    is_excluded, previous = np.zeros(len(state.regions), np.bool_), -1
    for block in range(state.first_unsettled, len(state.values) - 1, 2):
        topic = _find_dominant_topic(
            state, max(block - 1, 0), min(block + 3, len(state.values)), is_excluded
        )
        if topic != previous and previous >= 0:
            strength = min(_measure_boundary(state.boundaries, block), 1.0)
            if (topic == smaller and previous == larger) or (
                topic == larger and previous == smaller
            ):
                out[0], out[1] = out[0] + strength, out[1] + 1 - strength
            elif topic == smaller:
                out[2], out[3] = out[2] + strength, out[3] + 1 - strength
        previous = topic
    for column in range(4):
        out[column] = np.log1p(out[column])


@kernel
def find_last_boundary(state: SamplerState, max_blocks: int) -> int:
    """Return the number of blocks since the last likely boundary, or `max_blocks` with none.

    The newest blocks are skipped, because their boundaries are not final.
    """
    end, best, maximum = len(state.values), max_blocks, _LIKELY_BOUNDARY
    for length in range(_LOCAL_BLOCKS, max_blocks):
        strength = _measure_boundary(state.boundaries, end - length)
        if strength > maximum:
            best, maximum = length, strength
        elif length > best + 2:
            break
    return max(best - 1, 0) if best < max_blocks else best  # the first block is a crossfade


@kernel
def find_best_split(state: SamplerState, block_count: int, min_blocks: int) -> int:
    """Return the length, at least `min_blocks`, of the later part of the newest `block_count`.

    The split maximises the scatter between the two parts' means, and favours a likely boundary.
    """
    end, size = len(state.values), state.direction_count
    totals, later = np.zeros(size), np.zeros(size)
    for block in range(end - block_count, end):
        for i in range(size):
            totals[i] += state.values[block, i] / block_count
    best, maximum = 0, 0.0
    for length in range(1, block_count - _LOCAL_BLOCKS + 1):
        scatter = 0.0
        for i in range(size):
            later[i] += state.values[end - length, i] - totals[i]
            scatter += later[i] ** 2 / (length * (block_count - length))
        scatter *= 1 + _measure_boundary(state.boundaries, end - length)
        if length >= min_blocks and scatter > maximum:
            best, maximum = length, scatter
    return best


@kernel
def _measure_boundary(boundaries: Doubles, block: int) -> float:
    """Return the summed probability of a boundary within two blocks of the start of `block`."""
    total = 0.0
    for neighbor in range(max(block - 2, 0), min(block + 3, len(boundaries))):
        total += boundaries[neighbor] * (0.5 if abs(neighbor - block) == 2 else 1.0)
    return total


@kernel
def _find_strongest_boundary(boundaries: Doubles, start: int, end: int) -> float:
    maximum = 0.0
    for block in range(max(start, 0), end):
        maximum = max(maximum, _measure_boundary(boundaries, block))
    return maximum


@kernel
def _describe_topic(
    state: SamplerState,
    moments: Doubles,
    topic: int,
    segment: Doubles,
    start: int,
    is_excluded: Flags,
    out: Doubles,
) -> None:
    """Fill all but the last of `_TOPIC_SIZE` features, for the segment from block `start`."""
    summary, size = _summarize_moments(state, moments[topic]), state.direction_count
    _compare_summaries(state, segment, summary, out)
    out[_PAIR_SIZE] = _measure_variance_along(state, topic, summary, segment[1], start)
    out[_PAIR_SIZE + 1] = _measure_isolation(state, moments, topic, summary[1], is_excluded)
    # A passing sound has gaps, in which single blocks and the floors return to the topic's.
    nearest, latest, end = np.inf, 0.0, len(state.values)
    for block in range(min(start + 1, end - 1), end):
        latest = 0.0
        for i in range(size):
            latest += (state.values[block, i] - summary[1, i]) ** 2 / (summary[2, i] * size)
        nearest = min(nearest, latest)
    excess = 0.0
    for band in range(size + _MOTION_COLUMNS, summary.shape[1]):
        lowest = np.inf
        for block in range(min(start + 1, end - 1), end):
            lowest = min(lowest, state.values[block, band])
        excess += max(lowest - summary[1, band], 0.0) / np.sqrt(summary[2, band])
    out[_PAIR_SIZE + 2], out[_PAIR_SIZE + 3] = np.log(nearest + 1e-2), np.log(latest + 1e-2)
    out[_PAIR_SIZE + 4] = np.log1p(excess / (summary.shape[1] - size - _MOTION_COLUMNS))


@kernel
def _compare_summaries(state: SamplerState, first: Doubles, second: Doubles, out: Doubles) -> None:
    """Fill `_PAIR_SIZE` features that measure `first` against `second`."""
    size, first_band = state.direction_count, state.direction_count + _MOTION_COLUMNS
    bands = first.shape[1] - first_band
    scaled = absolute = dot = ratio = 1e-3
    for i in range(size):
        offset = first[1, i] - second[1, i]
        scaled += offset**2 / (second[2, i] * size)
        absolute += abs(offset) / size
        dot += (first[1, i] - state.centre[i]) * (second[1, i] - state.centre[i]) / size
        ratio += first[2, i] / (second[2, i] * size)
    first_norm = _measure_distance(first[1], state.centre, size)
    second_norm = _measure_distance(second[1], state.centre, size)
    level = squares = ripple = below = above = previous = floor_ratio = 0.0
    for band in range(first_band, first_band + bands):
        offset, deviation = first[1, band] - second[1, band], np.sqrt(second[2, band])
        level += offset / bands
        squares += offset**2 / bands
        ripple += (band > first_band) * (offset - previous) ** 2 / bands
        below += max(-offset - deviation, 0.0) / bands
        above += max(offset, 0.0) / (deviation * bands)
        floor_ratio += first[2, band] / (second[2, band] * bands)
        previous = offset
    out[0] = np.log(_measure_distance(first[1], second[1], size))
    out[1] = np.log(_measure_distance(first[1], second[1], min(size, _LEADING_DIRECTIONS)))
    out[2], out[3], out[4] = np.log(scaled), np.log(absolute), np.log(ratio)
    out[5] = np.log(max(1.02 - dot / np.sqrt(first_norm * second_norm), 0.02))
    out[6], out[7] = np.log(second_norm), np.log(_average(second[2], size))
    out[8] = np.log1p(min(max(second[0, 0], 0.0), _MAX_BLOCKS))
    out[9], out[10] = np.arcsinh(level / 2), np.log1p(np.sqrt(max(squares - level**2, 0.0)))
    out[11], out[12], out[13] = np.log1p(np.sqrt(ripple)), np.log1p(below), np.log1p(above)
    out[14], out[15] = np.log(floor_ratio), abs(first[1, size] - second[1, size])
    out[16] = np.arcsinh(abs(first[1, size + 1] - second[1, size + 1]))
    out[17] = np.arcsinh(max(first[1, size + 1], second[1, size + 1]))


@kernel
def _measure_variance_along(
    state: SamplerState, topic: int, summary: Doubles, target: Doubles, end: int
) -> float:
    """Return the log variance of a topic's blocks before `end`, in the direction of `target`."""
    size, column_count = state.direction_count, len(state.matrix)
    direction, raw = np.empty(size), np.zeros(column_count)
    norm, mean = np.sqrt(size * _measure_distance(target, summary[1], size)), 0.0
    for i in range(size):
        direction[i] = (target[i] - summary[1, i]) / norm
        mean += direction[i] * summary[1, i]
    scatter = state.moments[topic, 0, 0] * mean**2
    if state.moments[topic, 0, 0]:
        for column in range(column_count):
            for i in range(size):
                raw[column] += state.matrix[column, i] * direction[i]
        for column in range(column_count):
            product = -2 * mean * state.sums[topic, column]
            for other in range(column_count):
                product += state.products[topic, column, other] * raw[other]
            scatter += product * raw[column]
    for block in range(state.first_unsettled, end):
        if state.counts[block, topic]:
            offset = -mean
            for i in range(size):
                offset += direction[i] * state.values[block, i]
            scatter += state.counts[block, topic] / state.word_count * offset**2
    return float(np.log((max(scatter, 0.0) + 3) / (max(summary[0, 0], 0.0) + 3)))


@kernel
def _measure_isolation(
    state: SamplerState, moments: Doubles, topic: int, mean: Doubles, is_excluded: Flags
) -> float:
    """Return the log distance from a topic's `mean` to the nearest topic of another region."""
    other = _find_nearest_topic(state, moments, mean, state.regions[topic], is_excluded)
    if other < 0:
        return 2.0
    other_mean = moments[other, 1] / moments[other, 0, 0]
    return min(float(np.log(_measure_distance(mean, other_mean, state.direction_count))), 2.0)


@kernel
def _find_nearest_topic(
    state: SamplerState, moments: Doubles, mean: Doubles, skipped_region: int, is_excluded: Flags
) -> int:
    """Return the topic whose mean is nearest `mean`, allowing for its sampling error, or -1."""
    nearest, minimum = -1, np.inf
    for topic in range(state.first_topic, len(moments)):
        count = moments[topic, 0, 0]
        if count < 0.5 or is_excluded[topic] or state.regions[topic] == skipped_region:
            continue
        distance = 0.0
        for i in range(state.direction_count):
            distance += (mean[i] - moments[topic, 1, i] * (1 / count)) ** 2
        if distance < minimum:
            nearest, minimum = topic, distance
    return nearest


@kernel
def _find_dominant_topic(state: SamplerState, start: int, end: int, is_excluded: Flags) -> int:
    """Return the topic with the most words in blocks `start` up to `end`, or -1."""
    dominant, maximum = -1, 0.0
    for topic in range(state.first_topic, state.counts.shape[1]):
        total = 0.0
        for block in range(start, end):
            total += state.counts[block, topic]
        if total > maximum and not is_excluded[topic]:
            dominant, maximum = topic, total
    return dominant


@kernel
def _sum_topics(state: SamplerState) -> Doubles:
    """Return each topic's moments, with the window's blocks weighted by their words in it."""
    moments = state.moments.copy()
    for block in range(state.first_unsettled, len(state.values)):
        _add_block(moments, state, block, 1.0)
    return moments


@kernel
def _add_block(moments: Doubles, state: SamplerState, block: int, sign: float) -> None:
    for topic in range(state.first_topic, len(moments)):
        if state.counts[block, topic]:
            weight = sign * state.counts[block, topic] / state.word_count
            moments[topic, 0, 0] += weight
            for column in range(moments.shape[2]):
                value = np.float64(state.values[block, column])
                moments[topic, 1, column] += weight * value
                moments[topic, 2, column] += weight * value * value


@kernel
def _summarize_blocks(state: SamplerState, start: int, end: int) -> Doubles:
    moments = np.zeros((3, state.values.shape[1]))
    moments[0, 0] = end - start
    for block in range(start, end):
        for column in range(moments.shape[1]):
            value = np.float64(state.values[block, column])
            moments[1, column] += value
            moments[2, column] += value * value
    return _summarize_moments(state, moments)


@kernel
def _summarize_moments(state: SamplerState, moments: Doubles) -> Doubles:
    """Return the summary of (3, columns) `moments`, with variances shrunk towards their mean."""
    summary, size = np.empty(moments.shape), state.direction_count
    summary[0, 0] = count = max(moments[0, 0], 0.0)
    degrees, inverse = max(count - 1, 0.0), 1 / (count + 0.01)
    for column in range(moments.shape[1]):
        summary[1, column] = mean = (moments[1, column] + 0.01 * state.centre[column]) * inverse
        scatter = moments[2, column] - mean * (2 * moments[1, column] - count * mean)
        summary[2, column] = max(scatter, 0.0)
    typical = (_average(summary[2], size) + 1) / (degrees + 1)
    for column in range(size):
        summary[2, column] = (summary[2, column] + 12 * typical) / (degrees + 12)
    for column in range(size, moments.shape[1]):
        summary[2, column] = 0.25 + (summary[2, column] + 4) / (degrees + 2)
    return summary


@kernel
def _measure_distance(first: Doubles, second: Doubles, size: int) -> float:
    """Return the mean squared difference of the first `size` columns, plus a small constant."""
    total = 0.0
    for i in range(size):
        total += (first[i] - second[i]) ** 2
    return total / size + 1e-2


@kernel
def _average(values: Doubles, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += values[i]
    return total / size


@kernel
def _measure_rest(speeds: Doubles) -> float:
    """Return 1 if the odometry reports rest for all of `speeds`, and otherwise 0."""
    for speed in speeds:
        if not speed <= REST_SPEED:
            return 0.0
    return 1.0
