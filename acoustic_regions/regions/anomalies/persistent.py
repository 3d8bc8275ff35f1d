"""Compare the last ten seconds with earlier visits to the same positions."""

import math
import zlib
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.anomalies.network import NetworkInput
from acoustic_regions.regions.anomalies.observation import Observation
from acoustic_regions.regions.anomalies.profiles import MEAN, VARIANCE
from acoustic_regions.words.event_features import BAND_COLUMNS, LEVELS

WINDOW_DOCUMENTS = 11
# A position learns a document this late, so that a visit is not compared with itself.
_DELAY_DOCUMENTS = 32
_MAX_CELLS = 2048
_SAMPLES_PER_CELL = 12
_SAMPLE_SPACING_METRES = 0.2
# The documents between the samples of a parked robot, before and after its cell is full.
_PARKED_INTERVALS = 30, 2000
_REFERENCE_RADIUS_METRES = 0.8
_MIN_REFERENCE_SAMPLES = 5
# Reports at one cell count as separate visits if they end this many documents apart.
_VISIT_GAP_DOCUMENTS = 64

# The stored layout of a sample: one document's mean event features, its speed and its position.
# These are literals because numba's cache does not notice changes to another file's constants.
_ONSET, _LEVELS, _SPEED, _X, _Y, _SAMPLE_SIZE = 0, 1, 61, 62, 63, 64
_BAND_COUNT = 32
# A row of the window continues with its levels minus the closest region's and nearest sample's.
_REGION_EXCESS, _RESIDUALS, _ROW_SIZE = 64, 96, 128

_CellKey = tuple[int, int, int]
"""The checksum of the frame's name, then x and y in whole metres."""


@dataclass
class _Cell:
    samples: Doubles
    report_count: int = 0
    """Consecutive visits on which a change was reported here."""
    report_index: float = -math.inf
    """The document count at the latest report."""


class PersistentModel:
    """Keeps samples of the normal sound on a one-metre grid, and describes departures from it."""

    def __init__(self, stored: Snapshot | None = None) -> None:
        self.is_learning = True
        self._cells: OrderedDict[_CellKey, _Cell] = OrderedDict()
        self._pending: deque[Observation] = deque()
        self._window = np.zeros((WINDOW_DOCUMENTS, _ROW_SIZE))
        self._window_keys: deque[_CellKey] = deque(maxlen=WINDOW_DOCUMENTS)
        self._document_count = self._documents_since_sample = 0
        self._sample_position = math.inf, math.inf
        if stored is not None and "anomaly_cells" in stored.arrays:
            self._restore_cells(stored)

    def export_arrays(self) -> dict[str, Array]:
        """Return a copy of the grid, under the keys that `__init__` reads."""
        cells = [(*key, len(cell.samples), cell.report_count) for key, cell in self._cells.items()]
        samples = [np.empty((0, _SAMPLE_SIZE)), *(cell.samples for cell in self._cells.values())]
        return {
            "anomaly_cells": np.array(cells, np.int64).reshape(-1, 5),
            "anomaly_samples": np.concatenate(samples),
        }

    def push(self, observation: Observation, closest_profile: Doubles) -> None:
        """Add `observation` to the window, and learn the document that is old enough."""
        self._document_count += 1
        self._pending.append(observation)
        if len(self._pending) > _DELAY_DOCUMENTS:
            self._learn_oldest()
        if observation.position is None:
            self.clear_window()
            return
        self._window_keys.append(_get_cell_key(observation.position))
        self._window[:-1] = self._window[1:]
        row = self._window[-1]
        row[:_SAMPLE_SIZE] = _create_sample(observation, observation.position)
        expected = closest_profile[MEAN, 0] + np.sqrt(closest_profile[VARIANCE, 0])
        row[_REGION_EXCESS:_RESIDUALS] = row[LEVELS] - expected

    def end_stream(self) -> None:
        """Learn the pending documents and clear the window, at a gap in the audio."""
        while self._pending:
            self._learn_oldest()
        self.clear_window()

    def clear_window(self) -> None:
        """Exclude the documents so far from `compute_features`."""
        self._window_keys.clear()

    def compute_features(self) -> NetworkInput | None:
        """Return the features of the window, or None unless its positions were visited before."""
        if len(self._window_keys) < WINDOW_DOCUMENTS:
            return None
        keys = sorted(_find_adjacent_keys(self._window_keys) & self._cells.keys())
        if not keys:
            return None
        samples = np.concatenate([self._cells[key].samples for key in keys])
        is_reference, known_count = _select_reference(self._window, samples)
        reference = samples[is_reference]
        count = len(reference)
        if known_count < WINDOW_DOCUMENTS - 1 or count < _MIN_REFERENCE_SAMPLES:
            return None
        _subtract_nearest_sample(self._window, samples)
        reference.sort(axis=0)
        # A steady added sound raises the low quantiles, which speech and clatter do not.
        return NetworkInput(
            *_compare_quantiles(
                np.sort(self._window, axis=0)[[1, WINDOW_DOCUMENTS // 2, -2]],
                reference[[count // 6, count // 2, -1 - count // 6, -1]],
                count,
                self._window,
                BAND_COLUMNS,
            )
        )

    def count_report(self, observations: Iterable[Observation]) -> float:
        """Count a report at these positions, and return the median of their consecutive counts."""
        cells = [self._cells[key] for key in _get_cell_keys(observations) & self._cells.keys()]
        for cell in cells:
            cell.report_count += self._document_count - cell.report_index > _VISIT_GAP_DOCUMENTS
            cell.report_index = self._document_count
        return float(np.median([cell.report_count for cell in cells] or [0]))

    def replace_samples(self, observations: list[Observation]) -> None:
        """Make `observations` the normal sound at their positions."""
        for key in _find_adjacent_keys(_get_cell_keys(observations)):
            self._cells.pop(key, None)
        for each in observations:
            if each.position is not None:
                self._add_sample(each, each.position)

    def _learn_oldest(self) -> None:
        observation = self._pending.popleft()
        position = observation.position
        self._documents_since_sample += 1
        if position is None or observation.is_anomalous or not self.is_learning:
            return
        cell = self._cells.get(_get_cell_key(position))
        is_full = cell is not None and len(cell.samples) == _SAMPLES_PER_CELL
        if (
            math.dist((position.x, position.y), self._sample_position) >= _SAMPLE_SPACING_METRES
            or self._documents_since_sample >= _PARKED_INTERVALS[is_full]
        ):
            self._add_sample(observation, position)

    def _add_sample(self, observation: Observation, position: Position) -> None:
        key = _get_cell_key(position)
        samples = _create_sample(observation, position)[None]
        if (cell := self._cells.pop(key, None)) is not None:
            samples = np.concatenate((cell.samples[1 - _SAMPLES_PER_CELL :], samples))
        self._cells[key] = _Cell(samples)
        if len(self._cells) > _MAX_CELLS:
            self._cells.popitem(last=False)
        self._sample_position, self._documents_since_sample = (position.x, position.y), 0

    def _restore_cells(self, stored: Snapshot) -> None:
        cells = stored.get_array("anomaly_cells", np.int64, None, 5)
        if (minimum := cells[:, 3].min(initial=1)) < 1:
            raise ValueError(f"anomaly_cells: expected sample counts >= 1, got {minimum}")
        samples = stored.get_array("anomaly_samples", np.float64, cells[:, 3].sum(), _SAMPLE_SIZE)
        start = 0
        for frame, x, y, sample_count, report_count in cells.tolist():
            self._cells[frame, x, y] = _Cell(samples[start : start + sample_count], report_count)
            start += sample_count


def _get_cell_key(position: Position) -> _CellKey:
    return zlib.crc32(position.frame.encode()), math.floor(position.x), math.floor(position.y)


def _get_cell_keys(observations: Iterable[Observation]) -> set[_CellKey]:
    return {_get_cell_key(each.position) for each in observations if each.position is not None}


def _find_adjacent_keys(keys: Iterable[_CellKey]) -> set[_CellKey]:
    steps = -1, 0, 1
    return {(frame, x + i, y + j) for frame, x, y in set(keys) for i in steps for j in steps}


def _create_sample(observation: Observation, position: Position) -> Doubles:
    mean = (observation.features[0] + observation.features[-1]) / 2
    return np.concatenate((mean, (observation.speed or 0.0, position.x, position.y)))


@kernel
def _select_reference(window: Doubles, samples: Doubles) -> tuple[Array, int]:
    """Return a mask of the `samples` near any row of `window`, and how many rows have one."""
    is_reference, known_count = np.zeros(len(samples), np.bool_), 0
    for row in window:
        is_known = False
        for index, sample in enumerate(samples):
            squared_distance = (row[_X] - sample[_X]) ** 2 + (row[_Y] - sample[_Y]) ** 2
            if squared_distance < _REFERENCE_RADIUS_METRES**2:
                is_reference[index] = is_known = True
        known_count += is_known
    return is_reference, known_count


@kernel
def _subtract_nearest_sample(window: Doubles, samples: Doubles) -> None:
    """Fill the `_RESIDUALS` columns. At a doorway, the samples of either side may match."""
    for row in window:
        best_index, best_error = 0, np.inf
        for index in range(len(samples)):
            error = 0.0
            for column in range(_LEVELS, _LEVELS + _BAND_COUNT):
                error += (row[column] - samples[index, column]) ** 2
            if error < best_error:
                best_index, best_error = index, error
        for band in range(_BAND_COUNT):
            row[_RESIDUALS + band] = row[_LEVELS + band] - samples[best_index, _LEVELS + band]


@kernel
def _compare_quantiles(
    current: Doubles, earlier: Doubles, sample_count: int, window: Doubles, band_columns: Integers
) -> tuple[Floats, Floats]:
    """Return the arrays of a `NetworkInput`.

    The rows of `current` are the low quantile, median and high quantile of `window`. `earlier` has
    those of the `sample_count` reference samples, then their maximum.
    """
    median = earlier[1]
    channels, context = np.empty((_BAND_COUNT, 27), np.float32), np.empty(7, np.float32)
    mean_excess = power = 0.0
    for level in band_columns[0]:
        mean_excess += (current[1, level] - median[level]) / _BAND_COUNT
        power += 10 ** (median[level] / 10)
    for band, row in enumerate(channels):
        level, floor, short, long = band_columns[:, band]
        for quantile in range(3):
            other = quantile + (quantile > 0)
            for kind, column in enumerate((level, floor)):
                row[6 * kind + quantile] = current[quantile, column] - median[column]
                row[6 * kind + 3 + quantile] = earlier[other, column] - median[column]
        for index, column in enumerate((short, long)):
            row[12 + index] = 3 * (current[1, column] - median[column])
            row[14 + index] = 3 * (earlier[2, column] - median[column])
            row[16 + index] = current[index, _REGION_EXCESS + band]
            row[18 + index] = current[index, _RESIDUALS + band]
            neighbor = band_columns[0, min(max(band + 2 * index - 1, 0), _BAND_COUNT - 1)]
            row[20 + index] = current[1, neighbor] - median[neighbor]
        row[22] = 3 * (current[0, long] - median[long])
        row[23] = row[1] - mean_excess
        row[24] = median[level] - median[floor]
        row[25] = median[level] - 10 * np.log10(power) + 15
        row[26] = 0
        for index in range(1, len(window)):
            row[26] += abs(window[index, level] - window[index - 1, level]) / 5
        for index in range(len(row)):
            row[index] *= 1.5
    for quantile in range(3):
        current_power = earlier_power = 0.0
        for level in band_columns[0]:
            current_power += 10 ** (current[quantile, level] / 10)
            earlier_power += 10 ** (earlier[quantile, level] / 10)
        context[quantile] = 20 * np.log10(current_power / earlier_power)
    context[3], context[4] = 8 * current[1, _ONSET], 8 * median[_ONSET]
    context[5] = 10 * (current[1, _SPEED] - median[_SPEED])
    context[6] = np.log(sample_count)
    return channels, context
