"""Publish `speed_limit` as often as Nav2's controller needs, and detect other publishers on it."""

import math
import os
from collections import deque

from nav2_msgs.msg import SpeedLimit

from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.navigation.speed.limit import Limit
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface
from acoustic_regions.ros.transport.stamps import ns_to_stamp

OUTPUT_TOPIC = "speed_limit"
# Topics that these controller plugins always advertise. The MPPI topic is Humble's.
_DWB_TOPIC, _MPPI_TOPIC = "evaluation", "/trajectories"
_REPEAT_SECONDS = 1.0
_MAX_REMEMBERED_MESSAGES = 100


def parse_limit(message: SpeedLimit) -> Limit:
    """Convert `message`, without validating it."""
    return Limit(message.speed_limit, message.percentage)


class SpeedLimitOutput:
    """Sends a limit when it changes, when a subscriber joins, and after another publisher's."""

    def __init__(self, context: NodeInterface) -> None:
        self._node = context.node
        self._publisher = context.create_publisher(SpeedLimit, OUTPUT_TOPIC, qos.RELIABLE)
        self._take_messages = context.create_polled_subscription(
            SpeedLimit, OUTPUT_TOPIC, qos.RELIABLE
        )
        self.topic: str = self._publisher.topic_name
        self._may_be_humble = os.environ.get("ROS_DISTRO", "") in ("", "humble")
        self._sent_messages: deque[tuple[int, Limit]] = deque(maxlen=_MAX_REMEMBERED_MESSAGES)
        self._sent_time = -math.inf
        self._subscription_count = 0
        self._is_outdated = True

    @property
    def last_limit(self) -> Limit | None:
        """The limit of the last message, or None before the first."""
        return self._sent_messages[-1][1] if self._sent_messages else None

    def count_other_publishers(self) -> int:
        """Return the number of publishers on the topic besides this one."""
        return int(self._node.count_publishers(self.topic)) - 1

    def take_other_limits(self) -> list[Limit]:
        """Return the valid limits that other publishers have sent since the last call."""
        messages = [(stamp_to_ns(m.header.stamp), parse_limit(m)) for m in self._take_messages()]
        limits = [message[1] for message in messages if message not in self._sent_messages]
        self._is_outdated |= bool(limits)
        return [limit for limit in limits if limit.is_valid]

    def publish_if_needed(self, limit: Limit, now: float, stamp_ns: int) -> None:
        """Publish `limit` unless the controller has it. `now` is in seconds on a steady clock."""
        subscription_count = self._publisher.get_subscription_count()
        self._is_outdated |= subscription_count != self._subscription_count
        self._subscription_count = subscription_count
        is_repeat_due = limit and now - self._sent_time >= self._get_repeat_seconds()
        if self._is_outdated or limit != self.last_limit or is_repeat_due:
            self._sent_messages.append((stamp_ns, limit))
            self._sent_time, self._is_outdated = now, False
            message = SpeedLimit(percentage=limit.percentage, speed_limit=limit.value)
            message.header.stamp = ns_to_stamp(stamp_ns)
            self._publisher.publish(message)

    def _get_repeat_seconds(self) -> float:
        """Return the interval at which the controller needs an unchanged limit.

        Humble's MPPI discards its limit when it starts after an idle second, and later versions
        when a parameter changes. DWB keeps it, and reallocates it without a lock on each message.
        """
        has_dwb = self._node.count_publishers(_DWB_TOPIC) > 0
        if self._may_be_humble and (not has_dwb or self._node.count_publishers(_MPPI_TOPIC)):
            return 0.0
        return math.inf if has_dwb else _REPEAT_SECONDS
