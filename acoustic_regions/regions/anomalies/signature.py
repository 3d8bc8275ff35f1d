"""Follow a detected sound until it stops."""

import numpy as np

from acoustic_regions.common.arrays import Doubles
from acoustic_regions.regions.anomalies.profiles import MEAN, VARIANCE

# The level and the short tonality of each band, and the weight of a dB of each.
_KINDS = slice(0, 3, 2)
_KIND_WEIGHTS = np.c_[[1.0, 2.0]]
# A band that differs from the background by less than this is unchanged.
_CHANGE_DB = 3.0
# A sound is present while its strength exceeds both this and a fraction of its recent maximum.
_MIN_STRENGTH_DB = 1.5
_MIN_STRENGTH_FRACTION = 0.25
_MAX_STRENGTH_DECAY = 0.97
# A sound whose tonality rises by this much in any band is not the noise of a room.
_TONAL_RISE_DB = 2.5


class Signature:
    """The bands in which a sound exceeds the `background` profile from before its onset."""

    def __init__(self, background: Doubles) -> None:
        self._mean = background[MEAN, _KINDS].copy()
        self._limit = self._mean + 2 * np.sqrt(background[VARIANCE, _KINDS])
        self._excess = np.zeros_like(self._mean)
        self._max_strength = 0.0

    def add_blocks(self, blocks: Doubles) -> None:
        """Add the bands that stand out in `blocks`, as a siren sweeps through them."""
        excess = (blocks[:, _KINDS].max(axis=0) - self._limit) * _KIND_WEIGHTS
        self._excess = np.maximum(self._excess, excess)

    def match_blocks(self, blocks: Doubles, region_profile: Doubles) -> list[bool]:
        """Return whether each block holds the sound, beyond what `region_profile` explains."""
        values, limit = blocks[:, _KINDS], self._limit.copy()
        # The other bands show how much louder the background has become, as in the next room.
        is_outside = self._excess[0] < _CHANGE_DB
        if np.count_nonzero(is_outside) >= len(is_outside) // 4:
            limit[0] += max(np.median((values[:, 0] - self._mean[0])[:, is_outside]), 0.0)
        region_limit = region_profile[MEAN, _KINDS] + np.sqrt(region_profile[VARIANCE, _KINDS])
        excess = np.maximum(values - np.maximum(limit, region_limit), 0) * _KIND_WEIGHTS
        weights = self._excess**2
        strengths = (excess * weights).sum(axis=(1, 2)) / (weights.sum() + 1e-9)
        self._max_strength = max(self._max_strength * _MAX_STRENGTH_DECAY, strengths.max())
        threshold = max(_MIN_STRENGTH_DB, _MIN_STRENGTH_FRACTION * self._max_strength)
        return [strength >= threshold for strength in strengths.tolist()]

    def resembles_room(self, blocks: Doubles) -> bool:
        """Whether `blocks` differ from the background in most bands, with no added tone."""
        change = np.abs(blocks[:, 0] - self._mean[0]).min(axis=0)
        tonality_rise = blocks[:, 2].mean(axis=0) - self._limit[1]
        return bool(np.median(change) > _CHANGE_DB and tonality_rise.max() < _TONAL_RISE_DB)
