"""Loss and latency counters of a node's input, for the diagnostics."""

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.ros.runtime.diagnostics import FaultLatch, Health, Level
from acoustic_regions.ros.transport.packets import Extent


class InputStatistics:
    """Counts the audio that never arrived, and the audio that arrived too late."""

    def __init__(self) -> None:
        self.expected_index: int | None = None
        """The start of the next packet if nothing is lost. None accepts any start."""
        self.shed_sample_count = 0
        self.latency_ns = 0
        self._gap_count = self._lost_sample_count = 0
        self._gap_latch, self._shedding_latch = FaultLatch(), FaultLatch()

    def record_packet(self, extent: Extent) -> None:
        """Count any gap between the previous packet and `extent`."""
        if self.expected_index is not None and extent.start > self.expected_index:
            self._gap_count += 1
            self._lost_sample_count += extent.start - self.expected_index
        self.expected_index = extent.end

    def merge_health(self, health: Health) -> Health:
        """Add the counters to `health`. If its level is OK, a recent loss raises it to WARN."""
        values = {
            **health.values,
            "latency_ms": self.latency_ns / 1e6,
            "gaps": self._gap_count,
            "lost_seconds": self._lost_sample_count / RATE,
            "shed_seconds": self.shed_sample_count / RATE,
        }
        has_shed = self._shedding_latch.has_recent_increase(self.shed_sample_count)
        has_lost = self._gap_latch.has_recent_increase(self._gap_count)
        if health.level is Level.OK and has_shed:
            return Health(Level.WARN, "shed audio that was older than max_lag_seconds", values)
        if health.level is Level.OK and has_lost:
            return Health(Level.WARN, "audio was lost before it reached this node", values)
        return Health(health.level, health.message, values)
