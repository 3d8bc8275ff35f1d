"""Compare the last three documents with the recent sound, the region, and earlier loud sounds."""

import math
from collections import deque

import numpy as np

from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.jit import kernel
from acoustic_regions.regions.anomalies.network import NetworkInput
from acoustic_regions.regions.anomalies.observation import PARKED_SPEED, Observation
from acoustic_regions.regions.anomalies.profiles import (
    BLOCK_COUNT,
    MEAN,
    PROFILE_SHAPE,
    RECENT_MEMORY,
    RegionProfiles,
    update_profile,
)
from acoustic_regions.words.event_features import BAND_COUNT, ONSET

WINDOW_DOCUMENTS = 3
# A region learns a document this late, by when a persistent change would have been detected.
_REGION_DELAY_DOCUMENTS = 14
_LABEL_LAG_DOCUMENTS = 3
_EXEMPLAR_COUNT = 256
# A band is in the foreground when it is this far above the recent mean.
_FOREGROUND_MARGIN_DB = 3.0
# A document becomes an exemplar when the norm of its foreground exceeds this.
_EXEMPLAR_FOREGROUND_DB = 12.0
_NEIGHBOR_COUNT = 4
_CHANNEL_COUNT = 34
_CONTEXT_SIZE = 27


class TransientModel:
    """Keeps the expected sound, and describes how each document departs from it.

    `recent` is the profile of the seconds before the window. `closest` is the region profile that
    fits the latest document best, so a known room is expected before its label arrives. Exemplars
    are the loud sounds of the last minutes, events included, so a sound that recurs is familiar.
    """

    def __init__(self, profiles: RegionProfiles) -> None:
        self.is_learning = True
        self.history: deque[Observation] = deque(maxlen=_REGION_DELAY_DOCUMENTS)
        self.recent = self.closest = np.zeros(PROFILE_SHAPE)
        self._profiles = profiles
        self._exemplars = np.zeros((_EXEMPLAR_COUNT, 4, BAND_COUNT), np.float32)
        self._exemplar_count = 0
        self._mean_onset = 0.0

    def push(self, observation: Observation) -> NetworkInput | None:
        """Return the features of `observation`, or None until there is a `recent` profile."""
        history = self.history
        if len(history) == history.maxlen:
            self._learn_oldest()
        history.append(observation)
        if len(history) <= WINDOW_DOCUMENTS:
            return None
        leaving, *window = (history[index] for index in range(-WINDOW_DOCUMENTS - 1, 0))
        self._learn_recent(leaving)

        region = self._profiles.get_profile(observation.region)
        closest = self._profiles.find_closest_profile(observation.bands)
        region = self.recent if region is None else region
        self.closest = self.recent if closest is None else closest
        features = NetworkInput(
            np.empty((BAND_COUNT, _CHANNEL_COUNT), np.float32), np.empty(_CONTEXT_SIZE, np.float32)
        )
        blocks = np.concatenate([each.bands for each in window])
        exemplars = self._exemplars[: self._exemplar_count]
        _compare_window(blocks, self.recent, region, self.closest, exemplars, *features)
        onsets = [value for each in window for value in each.features[:, ONSET].tolist()]
        speeds = [each.speed or 0.0 for each in (leaving, *window)]
        features.context[-12:] = (
            *(4 * onset for onset in (*onsets, self._mean_onset)),
            math.log(region[BLOCK_COUNT, 0, 0]),
            len(exemplars) / 64,
            4 * (observation.speed is not None),
            4 * (observation.speed is not None and max(speeds) < PARKED_SPEED),
            4 * (max(speeds[2:]) - min(speeds[:2])) / (max(speeds) + 0.1),
        )
        return features

    def end_stream(self) -> None:
        """Learn the pending documents and discard `recent`, at a gap in the audio."""
        while self.history:
            self._learn_oldest()
        self.recent = self.closest = np.zeros(PROFILE_SHAPE)

    def restart_recent(self) -> None:
        """Make the window the recent sound, after an anomaly during which `recent` went stale."""
        blocks = np.concatenate([each.bands for each in list(self.history)[-WINDOW_DOCUMENTS:]])
        self.recent[MEAN] = blocks.mean(axis=0)
        update_profile(self.recent, blocks, *RECENT_MEMORY)

    def _learn_oldest(self) -> None:
        region = self.history[min(_LABEL_LAG_DOCUMENTS, len(self.history) - 1)].region
        oldest = self.history.popleft()
        if self.is_learning and not oldest.is_anomalous:
            self._profiles.learn_blocks(region, oldest.bands)

    def _learn_recent(self, observation: Observation) -> None:
        is_first = not self.recent[BLOCK_COUNT, 0, 0]
        is_long_anomaly = self.history[0].is_anomalous and observation.is_anomalous
        if not (is_first or is_long_anomaly):
            exemplar = _create_exemplar(observation.bands, self.recent[MEAN])
            if np.vdot(exemplar[1], exemplar[1]) > _EXEMPLAR_FOREGROUND_DB**2:
                self._exemplars[self._exemplar_count % _EXEMPLAR_COUNT] = exemplar
                self._exemplar_count += 1
        if is_first or not observation.is_anomalous:
            update_profile(self.recent, observation.bands, *RECENT_MEMORY)
            rate = 2 / self.recent[BLOCK_COUNT, 0, 0]
            self._mean_onset += rate * (observation.features[-1, ONSET] - self._mean_onset)


@kernel
def _create_exemplar(blocks: Doubles, mean: Doubles) -> Floats:
    """Return the maximum of two `blocks`, with the foreground over `mean` in place of the floor."""
    exemplar = np.empty(mean.shape, np.float32)
    for band in range(mean.shape[1]):
        for kind in range(mean.shape[0]):
            exemplar[kind, band] = max(blocks[0, kind, band], blocks[1, kind, band])
        exemplar[1, band] = max(exemplar[0, band] - mean[0, band] - _FOREGROUND_MARGIN_DB, 0.0)
    return exemplar


@kernel
def _compare_exemplars(query: Floats, exemplars: Floats, distances: Floats) -> Floats:
    """Return (2, bands): the levels of `query` above its nearest exemplar, and the next three.

    `distances` receives those of the nearest, relative to the foregrounds: 1 is no resemblance.
    """
    indices = np.zeros(_NEIGHBOR_COUNT, np.int64)
    for rank in range(_NEIGHBOR_COUNT):
        distances[rank] = 1.0
    for index in range(len(exemplars)):
        other, error, scale = exemplars[index], np.float32(4), np.float32(4)
        for band in range(query.shape[1]):
            foreground = max(query[1, band], other[1, band])
            short, long = query[2, band] - other[2, band], query[3, band] - other[3, band]
            difference = min(abs(query[0, band] - other[0, band]), foreground)
            error += difference * difference + np.float32(0.4) * (short * short + long * long)
            scale += foreground * foreground
        distance, candidate = np.sqrt(error / scale), index
        for rank in range(_NEIGHBOR_COUNT):  # insertion sort
            if distance < distances[rank]:
                distances[rank], distance = distance, distances[rank]
                indices[rank], candidate = candidate, indices[rank]
    excess = np.zeros((2, query.shape[1]), np.float32)
    for rank in range(_NEIGHBOR_COUNT):
        for band in range(query.shape[1]):
            value = query[1, band]
            if distances[rank] < 1:
                value = query[0, band] - exemplars[indices[rank], 0, band]
            excess[min(rank, 1), band] += value / (_NEIGHBOR_COUNT - 1 if rank else 1)
    return excess


@kernel
def sum_levels(levels_db: Doubles) -> float:
    """Return the level of the summed power of `levels_db`."""
    power = 0.0
    for level in levels_db:
        power += np.exp(level * np.log(10) / 10)
    return float(10 * np.log10(power))


@kernel
def _compare_window(
    blocks: Doubles,
    recent: Doubles,
    region: Doubles,
    closest: Doubles,
    exemplars: Floats,
    channels: Floats,
    context: Floats,
) -> None:
    """Fill `channels` and the first 15 values of `context`, from six `blocks`."""
    mean = recent[0]
    previous, latest = _create_exemplar(blocks[2:], mean), _create_exemplar(blocks[4:], mean)
    previous_excess = _compare_exemplars(previous, exemplars, context[:4])
    latest_excess = _compare_exemplars(latest, exemplars, context[4:])
    for index in range(8):
        context[index] = 10 * context[index] - 6
    total = sum_levels(mean[0])
    for block in range(6):
        context[8 + block] = sum_levels(blocks[block, 0]) - total
    context[14] = total - sum_levels(region[0, 0])

    last_band = len(channels) - 1
    for band in range(last_band + 1):
        row, level = channels[band], mean[0, band]
        peak = max(previous[0, band], latest[0, band])
        for block in range(6):
            row[block] = blocks[block, 0, band] - level
        for block in range(4):
            row[6 + block] = blocks[2 + block, 1, band] - mean[1, band]
        for kind in range(2):
            row[10 + kind] = 2 * mean[2 + kind, band] - 4
            row[12 + kind] = 2 * previous[2 + kind, band] - 4
            row[14 + kind] = 2 * latest[2 + kind, band] - 4
            row[16 + kind] = previous_excess[kind, band]
            row[18 + kind] = latest_excess[kind, band]
            neighbor = min(max(band + 2 * kind - 1, 0), last_band)
            row[20 + kind] = max(previous[0, neighbor], latest[0, neighbor]) - mean[0, neighbor]
        for index, profile in enumerate((recent, region, closest)):
            row[22 + index] = latest[0, band] - profile[0, 0, band]
            row[25 + index] = 2 * np.sqrt(profile[1, 0, band])
            row[28 + index] = peak - profile[2, 0, band]
        row[31] = 2 * (max(previous[3, band], latest[3, band]) - closest[2, 3, band])
        row[32] = peak - total + 10
        row[33] = level - total + 18
