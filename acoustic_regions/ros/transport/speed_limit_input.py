"""Receive Nav2's own speed limits, and bound those that it sent while the governor was down."""

from collections.abc import Callable

from nav2_msgs.msg import CostmapFilterInfo, SpeedLimit
from nav_msgs.msg import OccupancyGrid

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.speed.limit import Limit
from acoustic_regions.navigation.speed.zones import SpeedZones
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface
from acoustic_regions.ros.transport.map_messages import parse_grid
from acoustic_regions.ros.transport.speed_limit_output import parse_limit

INPUT_TOPIC = "speed_limit_in"
# Nav2's stock name, and the default of its `costmap_filter_info_server`.
_FILTER_INFO_TOPICS = "speed_costmap_filter_info", "costmap_filter_info"
_PERCENT_FILTER, _ABSOLUTE_FILTER = 1, 2
# A publisher that is discovered within this time may have been running before this node.
_STARTUP_SECONDS = 10.0


class SpeedLimitInput:
    """Calls `callback` with each limit on `INPUT_TOPIC`, and reads the speed filter's mask."""

    def __init__(self, context: NodeInterface, callback: Callable[[Limit], None]) -> None:
        self._context = context
        subscription = context.create_subscription(
            SpeedLimit, INPUT_TOPIC, lambda message: callback(parse_limit(message)), qos.RELIABLE
        )
        self.topic: str = subscription.topic_name
        self.has_earlier_publisher = False
        """Whether Nav2 may have published before this node subscribed."""
        self.zones: SpeedZones | None = None
        self._filter_info = CostmapFilterInfo()
        self._masks: dict[str, OccupancyGrid | None] = {}  # by topic
        for topic in _FILTER_INFO_TOPICS:
            context.create_subscription(CostmapFilterInfo, topic, self._on_info, qos.LATCHED)

    def get_missed_limit(
        self, uptime_seconds: float, position: Position | None, lowest_limit: Limit
    ) -> Limit:
        """Return a lower bound of any limit that Nav2 sent before this node subscribed.

        That is the mask's limit at `position`. Without a mask it is `lowest_limit`, the lowest
        that Nav2 has ever sent.
        """
        if uptime_seconds < _STARTUP_SECONDS:
            self.has_earlier_publisher |= self._context.node.count_publishers(self.topic) > 0
        elif not self.has_earlier_publisher:
            return Limit()
        return self.zones.get_limit(position) if self.zones else lowest_limit

    def _on_info(self, message: CostmapFilterInfo) -> None:
        if message.type not in (_PERCENT_FILTER, _ABSOLUTE_FILTER):
            return
        self._filter_info, topic = message, message.filter_mask_topic
        if topic not in self._masks:
            self._masks[topic] = None
            try:
                self._context.create_subscription(
                    OccupancyGrid, topic, lambda mask: self._on_mask(topic, mask), qos.LATCHED
                )
            except SettingsError as error:
                self._context.log_error(f"filter_mask_topic: {error}")
        self._update_zones()

    def _on_mask(self, topic: str, message: OccupancyGrid) -> None:
        self._masks[topic] = message
        self._update_zones()

    def _update_zones(self) -> None:
        info, self.zones = self._filter_info, None
        mask = self._masks[info.filter_mask_topic]
        if mask is not None and (raster := parse_grid(mask)):
            frame = mask.header.frame_id.lstrip("/")
            percentage = info.type == _PERCENT_FILTER
            self.zones = SpeedZones(raster, frame, info.base, info.multiplier, percentage)
