"""Detect a change in the motor's overall level, as when the microphone's gain is changed.

Each band's Kalman filter would need minutes to follow it. All bands together show it at once.
"""

from collections import deque

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles

# The gain has fallen if most bands hold less than this fraction of the predicted motor power.
_MIN_POWER_RATIO = 0.7
# The gain has risen if this many changes of speed in a row raise the power by over this ratio of
# the prediction. A louder room does not follow the speed.
_SPEED_CHANGE_COUNT = 3
_MAX_RISE_RATIO = 2.0
_SPEED_CHANGE_BLOCKS = 6


class GainChangeDetector:
    """Compares each block's power with the motor's predicted contribution."""

    def __init__(self) -> None:
        self._recent: deque[tuple[Doubles, Doubles, float]] = deque(maxlen=_SPEED_CHANGE_BLOCKS)
        self._ratios: deque[float] = deque([1.0], maxlen=_SPEED_CHANGE_COUNT)

    def reset(self) -> None:
        """Discard the recent blocks, after a gap."""
        self._recent.clear()

    def detect_change(
        self, observed: Doubles, motor: Doubles, squared_speed: float, *, is_steady: bool
    ) -> float | None:
        """Return the factor by which the predicted `motor` power is wrong, if it clearly is."""
        if is_steady and _is_majority(observed < _MIN_POWER_RATIO * motor):
            return self._accept_factor(1 / float(np.median(motor / observed)))
        self._recent.append((observed, motor, squared_speed))
        slow, fast = sorted((self._recent[0], self._recent[-1]), key=lambda block: block[2])
        if slow[2] < fast[2] / 2:
            self._recent.clear()
            self._record_rise(fast[0], rise=fast[0] - slow[0], expected=fast[1] - slow[1])
        ratio = min(self._ratios)
        return self._accept_factor(ratio) if ratio > _MAX_RISE_RATIO else None

    def _record_rise(self, observed: Doubles, rise: Doubles, expected: Doubles) -> None:
        follows_speed = (rise > observed / 3) & (expected > 0)
        if _is_majority(follows_speed):
            self._ratios.append(float(np.median(rise[follows_speed] / expected[follows_speed])))
        elif _is_majority(self._ratios[-1] * expected > observed / 2):  # the last ratio is refuted
            self._ratios.append(1.0)

    def _accept_factor(self, factor: float) -> float:
        self._recent.clear()
        self._ratios.append(1.0)
        return factor


def _is_majority(flags: Array) -> bool:
    return 2 * int(np.count_nonzero(flags)) > len(flags)
