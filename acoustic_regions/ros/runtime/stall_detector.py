"""Detect audio that was delayed before it arrived, without synchronised clocks."""

import math

# The backlog of a stalled process or a network partition arrives within this time.
_BURST_SECONDS = 1.0


class StallDetector:
    """Tracks the delay from each packet's stamp to its arrival.

    A stall increases it suddenly by more than `max_lag_seconds`. If the increase lasts beyond
    `_BURST_SECONDS`, the sender only paused, and the new delay becomes the baseline.
    """

    def __init__(self, max_lag_seconds: float) -> None:
        self._max_lag_seconds = max_lag_seconds
        self._previous_stamp_ns = 0
        self._baseline_delay = self._burst_deadline = math.inf

    def detect_stall(self, stamp_ns: int, arrival_time: float) -> bool:
        """Return whether the next packet was delayed. `arrival_time` is on the steady clock."""
        delay = arrival_time - stamp_ns / 1e9
        is_advancing, self._previous_stamp_ns = stamp_ns > self._previous_stamp_ns, stamp_ns
        is_delayed = delay - self._baseline_delay > self._max_lag_seconds
        if is_advancing and is_delayed and arrival_time < self._burst_deadline:
            self._burst_deadline = min(self._burst_deadline, arrival_time + _BURST_SECONDS)
            return True
        self._baseline_delay, self._burst_deadline = delay, math.inf
        return False
