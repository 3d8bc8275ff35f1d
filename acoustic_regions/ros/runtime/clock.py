"""Simulated ROS time, read from `/clock` on demand."""

import threading

from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock

from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.ros.runtime.endpoints import Endpoints

_LATEST_ONLY = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class SimulatedClock:
    """Replaces rclpy's time source, which runs a Python callback for every `/clock` message.

    The node's own `get_clock()` then stays at zero.
    """

    def __init__(self, endpoints: Endpoints) -> None:
        node = endpoints.node
        node.set_parameters([Parameter("use_sim_time", value=True)])
        for subscription in list(node.subscriptions):
            if subscription.msg_type is Clock:
                node.destroy_subscription(subscription)
        self._take_messages = endpoints.create_polled_subscription(Clock, "/clock", _LATEST_ONLY)
        self._time_ns = 0
        self._lock = threading.Lock()

    def get_time_ns(self) -> int:
        """Return the time of the latest message, or 0 before the first. Safe in any thread."""
        with self._lock:
            for message in self._take_messages():
                self._time_ns = stamp_to_ns(message.clock)
            return self._time_ns
