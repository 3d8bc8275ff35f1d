"""The level, clipping and losses of an audio source, for the diagnostics."""

import math
import time
from collections.abc import Sequence

import numpy as np

from acoustic_regions.audio.microphone.source import Microphone
from acoustic_regions.common.arrays import Floats
from acoustic_regions.ros.runtime.diagnostics import FaultLatch, Health, Level
from acoustic_regions.ros.runtime.watchdog import STARTUP_TIMEOUT_SECONDS
from acoustic_regions.ros.transport.topic_source import TopicSource

# Just under the largest 8-bit sample.
_CLIPPING_AMPLITUDE = 0.99
_MAX_CLIPPED_PERCENT = 1.0


class CaptureMonitor:
    """Measures the audio of `source` between two calls of `check_health`."""

    def __init__(self, source: Microphone | TopicSource) -> None:
        self._source = source
        self._unmeasured_blocks: list[Floats] = []
        self._loss_latch = FaultLatch()
        self._startup_deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        self._error = ""

    def record_samples(self, samples: Floats) -> None:
        """Add `samples` to the next measurement."""
        self._unmeasured_blocks.append(samples)
        self._startup_deadline, self._error = -math.inf, ""

    def record_error(self, error: str) -> None:
        """Report `error` until the next `record_samples`."""
        self._startup_deadline, self._error = -math.inf, error

    def check_health(self, is_muted: bool, bad_sample_count: int) -> Health:
        """Return the health of the source, and start the next measurement."""
        source = self._source
        level_dbfs, clipped_percent = _measure_level(self._unmeasured_blocks)
        self._unmeasured_blocks.clear()
        values = {
            "source": source.device,
            "level_dbfs": level_dbfs,
            "clipped_percent": clipped_percent,
            "lost_chunks": source.lost_chunks,
            "shed_chunks": source.shed_chunks,
            "bad_samples": bad_sample_count,
        }
        warning = ""
        if isinstance(source, TopicSource):
            values["duplicate_chunks"], warning = source.duplicate_count, source.warning
        has_losses = self._loss_latch.has_recent_increase(source.lost_chunks + source.shed_chunks)
        silence = "the audio is digital silence" if level_dbfs == -math.inf else None
        problem = self._error or source.problem or silence
        if is_muted:
            return Health(Level.WARN, "muted", values)
        if problem and time.monotonic() < self._startup_deadline:
            return Health(Level.OK, f"starting: {problem}", values)
        if problem:
            return Health(Level.ERROR, f"deaf: {problem}", values)
        if has_losses:
            return Health(Level.WARN, "audio was lost or shed", values)
        if clipped_percent > _MAX_CLIPPED_PERCENT:
            return Health(Level.WARN, "clipping: reduce the gain", values)
        return Health(Level.WARN if warning else Level.OK, warning or "capturing", values)


def _measure_level(blocks: Sequence[Floats]) -> tuple[float, float]:
    """Return the RMS level of `blocks` in dBFS (NaN if empty), and the percentage clipped."""
    if not blocks:
        return math.nan, 0.0
    power = np.square(np.concatenate(blocks))
    mean_power = float(power.mean())
    clipped_percent = 100 * int(np.count_nonzero(power >= _CLIPPING_AMPLITUDE**2)) / len(power)
    return 10 * math.log10(mean_power) if mean_power else -math.inf, clipped_percent
