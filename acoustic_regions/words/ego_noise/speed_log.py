"""Recent odometry speeds, looked up by audio timestamp."""

from bisect import bisect_left, bisect_right

import numpy as np

from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.common.motion import MAX_CLOCK_OFFSET_NS, Speed

LAG_NS = 100_000_000
"""A lookup uses only readings at least this much older, so that live and replay agree."""
STALE_NS = 1_000_000_000
MAX_SPEED = 40.0
"""In m/s. A faster reading is invalid."""

_MIN_RETAINED_COUNT = 8192
# A backlog of audio also puts the odometry ahead, but by a varying amount. A clock offset varies
# by less than this over `MAX_CLOCK_OFFSET_NS` of audio.
_OFFSET_TOLERANCE_NS = 2_000_000_000

_INVALID_WARNING = f"odometry is unused: its speed is NaN or above {MAX_SPEED:g} m/s"
_STALE_WARNING = f"odometry is unused: it is stale, with no reading for {STALE_NS / 1e9:g} s"
_CLOCK_WARNING = (
    "odometry is unused: it is on another clock, with stamps more than "
    f"{MAX_CLOCK_OFFSET_NS / 1e9:g} s from the audio's"
)


class SpeedLog:
    """Retains at least the last 8,192 readings, which may be ahead of the audio."""

    def __init__(self) -> None:
        self.warning = ""
        """Why the last lookup left odometry unused. Empty if it was used, or there is none."""
        self._stamps_ns: list[int] = []
        self._speeds: list[float] = []
        self._invalid_stamp_ns: int | None = None
        self._has_new_readings = False
        self._lead_start: tuple[int, int] | None = None  # audio stamp, and odometry lead at it

    def push(self, reading: Speed) -> None:
        """Store a valid reading. It replaces any with a later stamp: the clock was set back."""
        stamp_ns, stamps_ns = reading.stamp_ns, self._stamps_ns
        if not 0 <= reading.speed <= MAX_SPEED:
            self._invalid_stamp_ns = stamp_ns
            return
        if stamps_ns and stamp_ns <= stamps_ns[-1]:
            index = bisect_left(stamps_ns, stamp_ns)
            del stamps_ns[index:], self._speeds[index:]
        elif len(stamps_ns) >= 2 * _MIN_RETAINED_COUNT:
            del stamps_ns[:_MIN_RETAINED_COUNT], self._speeds[:_MIN_RETAINED_COUNT]
        stamps_ns.append(stamp_ns)
        self._speeds.append(reading.speed)
        self._has_new_readings = True

    def get_speeds(self, stamps_ns: Integers) -> Doubles:
        """Return the speed at each of the ascending `stamps_ns`, or NaN, and update `warning`."""
        speeds = np.full(len(stamps_ns), np.nan)
        if not self._stamps_ns or not len(stamps_ns):
            self.warning = self.warning if self._invalid_stamp_ns is None else _INVALID_WARNING
            return speeds
        lookups_ns = stamps_ns - LAG_NS
        first_ns, last_ns = int(lookups_ns[0]), int(lookups_ns[-1])
        if self._detect_clock_offset(first_ns, last_ns):
            self.warning = _CLOCK_WARNING
            return speeds
        start = max(0, bisect_right(self._stamps_ns, first_ns) - 1)
        end = max(start + 1, bisect_right(self._stamps_ns, last_ns))
        readings_ns = np.array(self._stamps_ns[start:end])
        indices = readings_ns.searchsorted(lookups_ns, "right") - 1
        is_stale = (indices >= 0) & (lookups_ns - readings_ns[indices] >= STALE_NS)
        is_usable = (indices >= 0) & ~is_stale
        speeds[is_usable] = np.array(self._speeds[start:end])[indices[is_usable]]
        self.warning = ""
        if is_stale.any():
            last_valid_ns = readings_ns[indices[is_stale.argmax()]]
            is_invalid = (self._invalid_stamp_ns or 0) > last_valid_ns
            self.warning = _INVALID_WARNING if is_invalid else _STALE_WARNING
        return speeds

    def _detect_clock_offset(self, first_ns: int, last_ns: int) -> bool:
        """Return whether readings keep arriving far from the audio in `first_ns` to `last_ns`."""
        has_new_readings, self._has_new_readings = self._has_new_readings, False
        lead_ns = self._stamps_ns[-1] - last_ns
        if lead_ns <= MAX_CLOCK_OFFSET_NS:
            self._lead_start = None
            is_behind = first_ns - self._stamps_ns[-1] > MAX_CLOCK_OFFSET_NS
            return is_behind and (has_new_readings or self.warning == _CLOCK_WARNING)
        if self.warning == _CLOCK_WARNING:
            return True
        if not self._lead_start or abs(lead_ns - self._lead_start[1]) > _OFFSET_TOLERANCE_NS:
            self._lead_start = last_ns, lead_ns
        return last_ns - self._lead_start[0] >= MAX_CLOCK_OFFSET_NS
