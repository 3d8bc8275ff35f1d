"""The robot's map position for each document: from TF live, and from the player in a replay."""

import math
import time
from collections import deque

from acoustic_regions.common.pose_buffer import PoseBuffer
from acoustic_regions.common.transform import Position
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.watchdog import REPLAY_TIMEOUT_SECONDS
from acoustic_regions.ros.transport.motion_topics import POLL_PERIOD_SECONDS, MotionTopics
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.ros.transport.replay_transforms import (
    ReplayTransformSubscription,
    TransformBatch,
)
from acoustic_regions.settings.navigation import MapSettings
from acoustic_regions.words.document import Document

# More than the audio and words queues of all nodes hold. Reached only if no words arrive.
_MAX_BATCH_COUNT = 50_000


class PositionSource:
    """Gives a replayed document exactly the transforms that `Labeller` would have read by then."""

    def __init__(self, context: NodeContext, motion: MotionTopics) -> None:
        self._motion, self._settings = motion, context.get_settings(MapSettings)
        self._live_poses, self._replay_poses = self._create_buffer(), self._create_buffer()
        self._subscription = ReplayTransformSubscription(context)
        self._has_local_player = context.replaying
        self._batches: deque[TransformBatch] = deque(maxlen=_MAX_BATCH_COUNT)
        self._received_end_index = self._applied_end_index = 0
        self._wait_deadline = math.inf
        context.loop.add_timer(POLL_PERIOD_SECONDS, self._poll_topics)

    def add_batch(self, batch: TransformBatch) -> None:
        """Queue a player's `batch`. The caller holds the loop's lock."""
        if batch.end_index < self._received_end_index:  # another replay has started
            self._batches.clear()
            self._replay_poses, self._applied_end_index = self._create_buffer(), 0
        self._batches.append(batch)
        self._received_end_index = batch.end_index

    def has_transforms(self, packet: Packet[Document]) -> bool:
        """Return False while a player's transforms for `packet` are still in transit."""
        if not packet.replayed or packet.content is None or self._has_local_player:
            return True
        self._poll_topics()
        if packet.content.end <= self._received_end_index:
            self._wait_deadline = math.inf
            return True
        if not self._subscription.has_publisher():
            return True
        self._wait_deadline = min(self._wait_deadline, time.monotonic() + REPLAY_TIMEOUT_SECONDS)
        return time.monotonic() > self._wait_deadline

    def get_position(self, document: Document, replayed: bool) -> Position | None:
        """Return the position in the map frame at the end of `document`, if it is known."""
        if not replayed:
            self._poll_topics()
            return self._live_poses.get_map_position(document.stamp_ns)
        while self._batches and self._applied_end_index < document.end:
            self._applied_end_index, transforms = self._batches.popleft()
            for transform in transforms:
                self._replay_poses.add(transform)
        return self._replay_poses.get_map_position(document.stamp_ns)

    def _poll_topics(self) -> None:
        if self._has_local_player:
            return
        for transform in self._motion.take_transforms():
            self._live_poses.add(transform)
        for batch in self._subscription.take_batches():
            self.add_batch(batch)

    def _create_buffer(self) -> PoseBuffer:
        return PoseBuffer(self._settings.map_frame, self._settings.base_frame)
