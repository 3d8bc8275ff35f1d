"""Pair each label with the robot's position at the label's stamp."""

from collections import deque

from acoustic_regions.common.pose_buffer import MAX_GAP_NS, PoseBuffer
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.labels import Label
from acoustic_regions.settings.navigation import MapSettings

_MAX_PENDING_LABELS = 64


class PoseSynchronizer:
    """Queues a label until `poses` covers its stamp. Either input may arrive first."""

    def __init__(self, settings: MapSettings) -> None:
        self.poses = PoseBuffer(settings.map_frame, settings.base_frame)
        self._pending: deque[Label] = deque(maxlen=_MAX_PENDING_LABELS)

    def push_label(self, label: Label) -> None:
        """Queue `label`, and discard labels that are later than it or over `MAX_GAP_NS` earlier."""
        while self._pending and not 0 <= label.stamp_ns - self._pending[0].stamp_ns <= MAX_GAP_NS:
            self._pending.popleft()
        self._pending.append(label)

    def clear_labels(self) -> None:
        """Discard the queued labels."""
        self._pending.clear()

    def pop_located_labels(self) -> list[tuple[Label, Position]]:
        """Remove and return the queued labels that now have a position."""
        pairs = [(label, self.poses.get_position(label.stamp_ns)) for label in self._pending]
        self._pending.clear()
        self._pending.extend(label for label, position in pairs if position is None)
        return [(label, position) for label, position in pairs if position]
