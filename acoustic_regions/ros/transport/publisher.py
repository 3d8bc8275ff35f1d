"""A publisher that never blocks a live robot, and never loses a replay's messages."""

from collections.abc import Callable
from typing import Any

from rclpy.duration import Duration

from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface

_ACKNOWLEDGEMENT_TIMEOUT = Duration(seconds=0.1)


class ReliablePublisher:
    """One reliable, volatile output topic."""

    def __init__(self, context: NodeInterface, message_type: Any, topic: str) -> None:
        self._loop = context.loop
        self._publisher = context.create_publisher(message_type, topic, qos.STREAM)
        # A QoS override may lower the depth, and the middleware may ignore one that raises it. With
        # a smaller window than the history, Fast DDS takes up to 3 s to request acknowledgements.
        self._window_size = min(self._publisher.qos_profile.depth, qos.STREAM.depth)
        self._unacknowledged_count = 0
        context.delivery_waiters.append(self.wait_until_delivered)

    @property
    def subscriber_count(self) -> int:
        """The number of matched subscriptions."""
        return int(self._publisher.get_subscription_count())

    def publish(self, build_message: Callable[[], Any], replayed: bool = False) -> None:
        """Publish `build_message()` if there is a subscriber.

        If `replayed`, block before the writer's history could overwrite an unacknowledged message.
        """
        if not self.subscriber_count:
            return
        self._publisher.publish(build_message())
        self._unacknowledged_count += replayed
        if self._unacknowledged_count >= self._window_size:
            self.wait_until_delivered()

    def wait_until_delivered(self) -> None:
        """Block until each reliable subscriber has acknowledged every message, or is unmatched."""
        self._loop.wait_until(lambda: self._publisher.wait_for_all_acked(_ACKNOWLEDGEMENT_TIMEOUT))
        self._unacknowledged_count = 0
