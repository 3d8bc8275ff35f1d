"""What the transport classes require of a node. `NodeContext` implements it."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from rclpy.node import Node
from rclpy.qos import QoSProfile


class Scheduler(Protocol):
    """The event loop of the process."""

    def add_timer(self, seconds: float, action: Callable[[], None], /) -> None:
        """Call `action` every `seconds` on the loop's thread."""

    def wait_until(self, condition: Callable[[], bool], /) -> None:
        """Block the calling thread until `condition` holds or the loop stops."""

    def wake(self) -> None:
        """Make the loop run its tasks."""


class NodeInterface(Protocol):
    """Endpoints, time and logging."""

    node: Node
    delivery_waiters: list[Callable[[], None]]

    @property
    def loop(self) -> Scheduler:
        """The event loop."""

    def resolve_topic(self, topic: str) -> str:
        """Return the fully qualified name of `topic`."""

    def create_publisher(self, message_type: Any, topic: str, qos: QoSProfile) -> Any:
        """Return an rclpy publisher."""

    def create_subscription(
        self,
        message_type: Any,
        topic: str,
        callback: Callable[[Any], None],
        qos: QoSProfile,
        *,
        locked: bool = True,
    ) -> Any:
        """Return an rclpy subscription. If `locked`, `callback` holds the loop's lock."""

    def create_polled_subscription(
        self, message_type: Any, topic: str, qos: QoSProfile
    ) -> Callable[[], Iterator[Any]]:
        """Return a function that yields the queued messages."""

    def get_time_ns(self) -> int:
        """Return ROS time."""

    def log_error(self, text: str, throttle_seconds: float = 0.0) -> None:
        """Log `text`, at most once in `throttle_seconds`."""
