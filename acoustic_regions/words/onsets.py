"""Onset strength: how far the fine bands have risen, relative to their usual variation."""

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.jit import kernel

# A block is compared with the running level this many blocks earlier, so slow attacks count too.
_LAG_BLOCKS = 4
_LEVEL_TIME_CONSTANT_BLOCKS = 4
_SPREAD_TIME_CONSTANT_BLOCKS = 20
_INITIAL_SPREAD_DB = 6.0
# Added to each band's spread, so that a constant band does not amplify a negligible rise.
_MIN_SPREAD_DB = 0.5


class OnsetMeter:
    """Computes the 8-norm over bands of each block's rise, divided by the band's spread."""

    def __init__(self, band_count: int) -> None:
        self._history = np.zeros((_LAG_BLOCKS, 2, band_count))
        self.reset()

    def reset(self) -> None:
        """Discard the running levels and spreads."""
        self._block_count = 0

    def push(self, peaks_db: Floats, is_audible: NDArray[np.bool_]) -> Doubles:
        """Return (blocks,) for (blocks, bands) of `peaks_db`. An inaudible block is a `reset`."""
        strengths = np.zeros(len(peaks_db))
        self._block_count = _compute_strengths(
            peaks_db, is_audible, self._history, self._block_count, strengths
        )
        return strengths


@kernel
def _compute_strengths(
    peaks_db: Floats, is_audible: NDArray[np.bool_], history: Doubles, count: int, out: Doubles
) -> int:
    """Fill `out` and return the new block `count`. `history` is a ring of levels and spreads."""
    for block in range(len(peaks_db)):
        if not is_audible[block]:
            count = 0
            continue
        oldest, newest = count % _LAG_BLOCKS, (count - 1) % _LAG_BLOCKS
        spread_time_constant = min(count + 2, _SPREAD_TIME_CONSTANT_BLOCKS)
        total = 0.0
        for band in range(peaks_db.shape[1]):
            peak = peaks_db[block, band]
            if count == 0:
                for slot in range(_LAG_BLOCKS):
                    history[slot, 0, band], history[slot, 1, band] = peak, _INITIAL_SPREAD_DB
            rise = peak - history[oldest, 0, band]
            # The high exponent lets a few bands dominate, as for a beep.
            total += (max(rise, 0.0) / (history[oldest, 1, band] + _MIN_SPREAD_DB)) ** 8
            level, spread = history[newest, 0, band], history[newest, 1, band]
            history[oldest, 0, band] = level + (peak - level) / _LEVEL_TIME_CONSTANT_BLOCKS
            history[oldest, 1, band] = spread + (abs(rise) - spread) / spread_time_constant
        out[block] = (total / peaks_db.shape[1]) ** (1 / 8)
        count += 1
    return count
