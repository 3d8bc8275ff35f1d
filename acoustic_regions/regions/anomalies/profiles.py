"""Running statistics of each band: the sound expected of a region, or of the last seconds."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles
from acoustic_regions.common.jit import kernel
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.words.event_features import BAND_COLUMNS

# A profile is an array of these four rows, each in the layout of one block of `Observation.bands`.
MEAN, VARIANCE, PEAK, BLOCK_COUNT = range(4)
PROFILE_SHAPE = (4, *BAND_COLUMNS.shape)

_MAX_PROFILES = 1024
_MIN_BLOCKS = 8


class TimeConstants(NamedTuple):
    """How many blocks a profile remembers."""

    moments: float
    peak: float


RECENT_MEMORY = TimeConstants(12.0, 25.0)
REGION_MEMORY = TimeConstants(200.0, 250.0)


@kernel
def update_profile(profile: Doubles, blocks: Doubles, moments: float, peak: float) -> None:
    """Add `blocks` to `profile`, which starts as zeros. The other two are `TimeConstants`."""
    means, variances, peaks, counts = profile.reshape(len(profile), -1)
    for block in blocks.reshape(len(blocks), -1):
        count = min(counts[0] + 1, moments)
        rate, decay = 1 / count, 1 / peak if count > 1 else 1.0
        for index in range(len(block)):
            error = block[index] - means[index]
            means[index] += rate * error
            variances[index] = (1 - rate) * (variances[index] + rate * error * error)
            peaks[index] = max(block[index], peaks[index] + decay * (means[index] - peaks[index]))
            counts[index] = count


class RegionProfiles:
    """A profile for each region id."""

    def __init__(self, stored: Snapshot | None = None) -> None:
        self._regions: list[int] = []
        self._profiles = np.zeros((0, *PROFILE_SHAPE))
        if stored is not None and "anomaly_regions" in stored.arrays:
            self._regions = stored.get_array("anomaly_regions", np.int64, None).tolist()
            shape = len(self._regions), *PROFILE_SHAPE
            self._profiles = stored.get_array("anomaly_profiles", np.float64, *shape).copy()
            if (minimum := self._profiles[:, [VARIANCE, BLOCK_COUNT]].min(initial=0)) < 0:
                raise ValueError(f"anomaly_profiles: expected variances >= 0, got {minimum}")

    def export_arrays(self) -> dict[str, Array]:
        """Return a copy of the profiles, under the keys that `__init__` reads."""
        return {
            "anomaly_regions": np.array(self._regions, np.int64),
            "anomaly_profiles": self._profiles.copy(),
        }

    def get_profile(self, region: int) -> Doubles | None:
        """Return the profile of `region`, or None if it has too few blocks."""
        if region not in self._regions:
            return None
        profile: Doubles = self._profiles[self._regions.index(region)]
        return profile if profile[BLOCK_COUNT, 0, 0] >= _MIN_BLOCKS else None

    def find_closest_profile(self, blocks: Doubles) -> Doubles | None:
        """Return the profile under which `blocks` are likeliest, whatever the live label is."""
        index = _find_likeliest_profile(self._profiles, blocks)
        return None if index < 0 else self._profiles[index]

    def learn_blocks(self, region: int, blocks: Doubles) -> None:
        """Add `blocks` to the profile of `region`. A negative id is ignored."""
        if region < 0:
            return
        if region not in self._regions:
            self.retain_regions(self._regions[1 - _MAX_PROFILES :])
            self._regions.append(region)
            self._profiles = np.concatenate((self._profiles, np.zeros((1, *PROFILE_SHAPE))))
        update_profile(self._profiles[self._regions.index(region)], blocks, *REGION_MEMORY)

    def merge_regions(self, absorbed: int, survivor: int) -> None:
        """Pool the statistics of `absorbed` into `survivor`."""
        if absorbed not in self._regions:
            return
        if survivor not in self._regions:
            self._regions[self._regions.index(absorbed)] = survivor
            return
        indices = [self._regions.index(survivor), self._regions.index(absorbed)]
        means, variances, peaks, counts = self._profiles[indices].swapaxes(0, 1)
        mean = np.average(means, 0, counts)
        variance = np.average(variances + (means - mean) ** 2, 0, counts)
        count = counts.sum(axis=0).clip(max=REGION_MEMORY.moments)
        self._profiles[indices[0]] = mean, variance, peaks.max(axis=0), count
        self.retain_regions(set(self._regions) - {absorbed})

    def retain_regions(self, regions: Collection[int]) -> None:
        """Delete the profile of every id that is not in `regions`."""
        indices = [index for index, region in enumerate(self._regions) if region in regions]
        if len(indices) < len(self._regions):
            self._regions = [self._regions[index] for index in indices]
            self._profiles = self._profiles[indices]


@kernel
def _find_likeliest_profile(profiles: Doubles, blocks: Doubles) -> int:
    """Return an index or -1. The mean level of each band is Student's t, with 3 degrees."""
    best_index, best_cost = -1, np.inf
    for index in range(len(profiles)):
        profile, cost = profiles[index], 1.0
        for band in range(blocks.shape[2]):
            variance = profile[VARIANCE, 0, band] + 2.0
            error = (blocks[0, 0, band] + blocks[-1, 0, band]) / 2 - profile[MEAN, 0, band]
            cost *= np.sqrt(variance) * (1 + error**2 / (3 * variance)) ** 2
        if cost < best_cost and profile[BLOCK_COUNT, 0, 0] >= _MIN_BLOCKS:
            best_index, best_cost = index, cost
    return best_index
