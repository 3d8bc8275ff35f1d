"""The robot's odometry and TF topics, polled outside the executor."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from nav_msgs.msg import Odometry

from acoustic_regions.common.motion import POSE_PERIOD_NS, OdometryReader, Speed
from acoustic_regions.common.transform import Source, Transform, read_transforms
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface

POLL_PERIOD_SECONDS = 0.25
"""Polling at this interval keeps the subscriptions' queues from overflowing."""

_DEFAULT_ODOMETRY_TOPIC = "odom"
# Readings that wait to be taken. At 20 Hz, this covers the longest backlog of audio.
_MAX_READING_COUNT = 4096
_MAX_FRAME_PAIR_COUNT = 4096


class MotionTopics:
    """Subscribes to `odom_topic` (`odom` if empty) and, if `with_tf`, to `tf` and `tf_static`.

    Speeds and transforms are rate-limited as a bag's are, so that live and replay agree. Without
    the `tf2_msgs` package, odometry is the only source of transforms.
    """

    def __init__(self, context: NodeInterface, odom_topic: str, *, with_tf: bool = True) -> None:
        self._get_time_ns, self._with_tf = context.get_time_ns, with_tf
        self._take_odometry = context.create_polled_subscription(
            Odometry, odom_topic or _DEFAULT_ODOMETRY_TOPIC, qos.ANY_PUBLISHER
        )
        self._tf_subscriptions = _subscribe_to_tf(context) if with_tf else []
        self._reader = OdometryReader()
        self._period_indices: dict[tuple[Source, str, str], int] = {}
        self._speeds: deque[Speed] = deque(maxlen=_MAX_READING_COUNT)
        self._odometry_poses: deque[Transform] = deque(maxlen=_MAX_READING_COUNT)

    def poll_odometry(self) -> None:
        """Convert the queued odometry, for the next `take_speeds` and `take_transforms`."""
        for message in self._take_odometry():
            if speed := self._reader.read(message, self._get_time_ns()):
                self._speeds.append(speed)
            if self._with_tf:
                self._odometry_poses.extend(self._select_transforms(message, is_static=False))

    def take_speeds(self) -> list[Speed]:
        """Return the speeds received since the previous call."""
        self.poll_odometry()
        speeds = list(self._speeds)
        self._speeds.clear()
        return speeds

    def take_transforms(self) -> list[Transform]:
        """Return the TF transforms and odometry poses received since the previous call."""
        self.poll_odometry()
        transforms = [
            transform
            for take_messages, is_static in self._tf_subscriptions
            for message in take_messages()
            for transform in self._select_transforms(message, is_static)
        ]
        transforms += self._odometry_poses
        self._odometry_poses.clear()
        return transforms

    def _select_transforms(self, message: Any, is_static: bool) -> Iterator[Transform]:
        """Yield each static transform, and the first of each frame pair in a `POSE_PERIOD_NS`."""
        if len(self._period_indices) > _MAX_FRAME_PAIR_COUNT:
            self._period_indices.clear()
        for transform in read_transforms(message, is_static):
            if not transform.stamp_ns:
                transform = replace(transform, stamp_ns=self._get_time_ns())
            key = transform.source, transform.parent, transform.child
            period_index = transform.stamp_ns // POSE_PERIOD_NS
            if is_static or self._period_indices.get(key) != period_index:
                self._period_indices[key] = period_index
                yield transform


def _subscribe_to_tf(context: NodeInterface) -> list[tuple[Callable[[], Iterator[Any]], bool]]:
    """Return each polled TF subscription, and whether its transforms are static."""
    try:
        from tf2_msgs.msg import TFMessage
    except ImportError:
        return []
    return [
        (context.create_polled_subscription(TFMessage, "tf_static", qos.TF_STATIC), True),
        (context.create_polled_subscription(TFMessage, "tf", qos.TF), False),
    ]
