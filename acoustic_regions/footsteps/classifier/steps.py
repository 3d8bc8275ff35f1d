"""Select the aligned peaks that rise above the background, and describe each as a step."""

import numpy as np

from acoustic_regions.common.arrays import Floats, Integers
from acoustic_regions.common.jit import kernel

# The layout of `Frames.descriptors`. A kernel may read constants from its own file only.
_WIDE_BAND_COUNT, _DESCRIPTOR_SIZE = 8, 12

# A step is described in time cells around its loudest frame, with these edges in frames.
_CELL_EDGES = (-22, -13, -8, -5, -3, -1, 1, 3, 5, 8, 12, 17, 23)
_CELL_COUNT, _PEAK_CELL = len(_CELL_EDGES) - 1, _CELL_EDGES.index(-1)
AFTER_FRAMES = _CELL_EDGES[-1]
"""A step is reported no earlier than this many frames after its loudest frame."""
BEFORE_FRAMES = -_CELL_EDGES[0]
_SHAPE_SIZE = _CELL_COUNT * _DESCRIPTOR_SIZE + _WIDE_BAND_COUNT
DESCRIPTION_SIZE = _SHAPE_SIZE + _WIDE_BAND_COUNT
"""The combined length of a step's shape and spectrum."""
_RESONANCE_FRAMES = 6

# The EDHMM assigns peaks even in silence. A step must rise by `_MIN_RISE_DB`, and by
# `_MIN_RISE_FRACTION` of the second highest rise in its window.
_MIN_RISE_DB = 4.0
_MIN_RISE_FRACTION = 0.35
_MAX_DEPTH_DB = 40.0


@kernel
def find_audible_steps(
    descriptors: Floats, peaks: Integers, ends: Integers
) -> tuple[Integers, Integers]:
    """Return each window's steps as indices, and the loudest frame for each index.

    A window's indices are latest first and padded with -1. Overlapping windows share indices.
    """
    indices, step_frames = np.full(peaks.shape[:2], -1), np.empty(len(descriptors), np.int64)
    index_by_frame, rises = np.full(len(descriptors), -1), np.full(len(descriptors), -1.0)
    candidates, step_count = np.empty(peaks.shape[1], np.int64), 0
    for window in range(len(peaks)):
        candidate_count, kept_count, highest, second = 0, 0, 0.0, 0.0
        for n in range(peaks.shape[1]):
            start, end = peaks[window, n, 0], peaks[window, n, 1]
            frame = _find_loudest_frame(descriptors, start, end)
            if end > 0 and frame + AFTER_FRAMES <= ends[window]:
                if rises[frame] < 0:
                    rises[frame] = _measure_rise_db(descriptors, frame)
                candidates[candidate_count] = frame
                candidate_count += 1
                rise = rises[frame]
                highest, second = max(highest, rise), max(second, min(highest, rise))
        for frame in candidates[:candidate_count]:
            if rises[frame] >= max(_MIN_RISE_DB, _MIN_RISE_FRACTION * second):
                if index_by_frame[frame] < 0:
                    index_by_frame[frame], step_frames[step_count] = step_count, frame
                    step_count += 1
                indices[window, kept_count] = index_by_frame[frame]
                kept_count += 1
    return indices, step_frames[:step_count]


@kernel
def _find_loudest_frame(descriptors: Floats, start: int, end: int) -> int:
    best, best_frame = -np.inf, start
    for frame in range(start, end):
        level = 0.0
        for band in range(_WIDE_BAND_COUNT):
            level += descriptors[frame, band]
        if level > best:
            best, best_frame = level, frame
    return best_frame


@kernel
def _measure_rise_db(descriptors: Floats, frame: int) -> float:
    """Return the level of `frame` over the quieter adjacent gap, in the two best bands."""
    highest = second = 0.0
    for band in range(_WIDE_BAND_COUNT):
        before = after = 0.0
        for n in range(8):
            before += descriptors[max(0, frame - BEFORE_FRAMES + n), band]
            after += descriptors[frame + AFTER_FRAMES - 1 - n, band]
        rise = descriptors[frame, band] - min(before, after) / 8
        highest, second = max(highest, rise), max(second, min(highest, rise))
    return (highest + second) / 2


@kernel
def describe_steps(
    descriptors: Floats, fine_structure: Floats, frames: Integers
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the measures, temporal shape, spectrum and resonances of the step at each frame.

    The measures are the onset time, the impulsiveness, and the depth just before and shortly
    after the peak. The resonances are a unit vector.
    """
    measures = np.zeros((len(frames), 4), np.float32)
    shapes = np.zeros((len(frames), _SHAPE_SIZE), np.float32)
    spectra = np.zeros((len(frames), _WIDE_BAND_COUNT), np.float32)
    resonances = np.zeros((len(frames), fine_structure.shape[1]), np.float32)
    for n in range(len(frames)):
        _describe_shape(descriptors, frames[n], shapes[n], spectra[n])
        measures[n, 0] = _measure_onset(descriptors, frames[n])
        measures[n, 1] = shapes[n, _PEAK_CELL * _DESCRIPTOR_SIZE + _WIDE_BAND_COUNT]
        for band in range(_WIDE_BAND_COUNT):
            measures[n, 2] += shapes[n, (_PEAK_CELL - 1) * _DESCRIPTOR_SIZE + band]
            measures[n, 3] += shapes[n, (_PEAK_CELL + 2) * _DESCRIPTOR_SIZE + band]
        resonance, squared_norm = resonances[n], 1e-6
        for offset in range(_RESONANCE_FRAMES):
            decay = fine_structure[frames[n] + offset]
            background = fine_structure[max(0, frames[n] - BEFORE_FRAMES + offset)]
            for band in range(len(resonance)):
                resonance[band] += decay[band] - background[band] / 2
        for band in range(len(resonance)):
            squared_norm += resonance[band] ** 2
        for band in range(len(resonance)):
            resonance[band] /= np.sqrt(squared_norm)
    return measures, shapes, spectra, resonances


@kernel
def _measure_onset(descriptors: Floats, frame: int) -> float:
    """Return the centroid of the rise relative to `frame`, at sub-frame resolution for jitter."""
    moment, total = 0.0, 1e-6
    for offset in range(-_RESONANCE_FRAMES, 1):
        current, previous = max(0, frame + offset), max(0, frame + offset - 2)
        for band in range(_WIDE_BAND_COUNT):
            weight = max(0.0, descriptors[current, band] - descriptors[previous, band]) ** 4
            moment += weight * offset
            total += weight
    return moment / total


@kernel
def _describe_shape(descriptors: Floats, frame: int, shape: Floats, spectrum: Floats) -> None:
    """Write each cell's mean descriptors, and then each band's roughness, to `shape`.

    Levels become compressed depths below the band's maximum, which is written to `spectrum`.
    Roughness is the sum of the level's increases during the decay.
    """
    for cell in range(_CELL_COUNT):
        weight = np.float32(1 / (_CELL_EDGES[cell + 1] - _CELL_EDGES[cell]))
        target = shape[cell * _DESCRIPTOR_SIZE :]
        for offset in range(_CELL_EDGES[cell], _CELL_EDGES[cell + 1]):
            row = max(0, frame + offset)
            for column in range(_DESCRIPTOR_SIZE):
                target[column] += weight * descriptors[row, column]
    mean = 0.0
    for band in range(_WIDE_BAND_COUNT):
        levels, maximum, roughness = shape[band::_DESCRIPTOR_SIZE], shape[band], 0.0
        for cell in range(_CELL_COUNT):
            maximum = max(maximum, levels[cell])
        for cell in range(_CELL_COUNT):
            levels[cell] = np.sqrt(1 + min(maximum - levels[cell], _MAX_DEPTH_DB))
        for row in range(frame + 2, frame + AFTER_FRAMES):
            roughness += max(0, descriptors[row, band] - descriptors[row - 1, band])
        levels[_CELL_COUNT], spectrum[band] = np.log(1 + roughness), maximum
        mean += maximum / _WIDE_BAND_COUNT
    for band in range(_WIDE_BAND_COUNT):
        spectrum[band] -= mean
