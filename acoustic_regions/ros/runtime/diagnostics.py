"""Publish one message per second on `/diagnostics`, with a status for each part of the process."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import QoSProfile
from rclpy.time import Time

from acoustic_regions.common.text import escape_control_characters
from acoustic_regions.ros.runtime.endpoints import Endpoints

# A transient fault stays in the diagnostics for this long, so that an operator can see it.
_FAULT_LATCH_SECONDS = 5.0


class Level(IntEnum):
    """The severity of a status. The values are those of `DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Health:
    """One status. Measurements go in `values`, because each new fault `message` is logged."""

    level: Level
    message: str
    values: Mapping[str, object] = field(default_factory=dict)


class FaultLatch:
    """Latches each increase of a fault counter for `_FAULT_LATCH_SECONDS`."""

    def __init__(self) -> None:
        self._count, self._increase_time = 0, -math.inf

    def has_recent_increase(self, count: int) -> bool:
        """Record `count`, and return whether it has increased within the latch time."""
        if count > self._count:
            self._count, self._increase_time = count, time.monotonic()
        return time.monotonic() - self._increase_time < _FAULT_LATCH_SECONDS


class Diagnostics:
    """Polls each part's health, logs its changes, and adds the CPU load of the process."""

    def __init__(self, endpoints: Endpoints, get_time_ns: Callable[[], int]) -> None:
        self._endpoints, self._node, self._get_time_ns = endpoints, endpoints.node, get_time_ns
        self._publisher = endpoints.create_publisher(
            DiagnosticArray, "/diagnostics", QoSProfile(depth=10)
        )
        self._health_checks: dict[str, Callable[[], Health]] = {}
        self._logged_faults: dict[str, str] = {}
        self._wall_time, self._cpu_time = time.monotonic(), time.process_time()

    def add_status(self, part: str, check_health: Callable[[], Health]) -> None:
        """Report `check_health()` under the name `<node>: <part>`."""
        self._health_checks[part] = check_health

    def publish_statuses(self) -> None:
        """Poll every part, and publish the results if `/diagnostics` has a subscriber."""
        healths = {part: check_health() for part, check_health in self._health_checks.items()}
        for part, health in healths.items():
            self._log_change(part, health)
        load = {"load_percent": self._measure_load_percent()}
        if not self._publisher.get_subscription_count():
            return
        node_name = self._node.get_fully_qualified_name().lstrip("/")
        message = DiagnosticArray()
        message.header.stamp = Time(nanoseconds=self._get_time_ns()).to_msg()
        message.status = [
            DiagnosticStatus(
                level=bytes([health.level]),
                name=f"{node_name}: {part}",
                message=escape_control_characters(health.message),
                hardware_id=self._node.get_namespace(),
                values=[_build_key_value(*item) for item in {**health.values, **load}.items()],
            )
            for part, health in healths.items()
        ]
        self._publisher.publish(message)

    def _measure_load_percent(self) -> float:
        """Return the CPU load of the process since the previous call, as a percentage of a core."""
        previous_wall_time, previous_cpu_time = self._wall_time, self._cpu_time
        self._wall_time, self._cpu_time = time.monotonic(), time.process_time()
        return 100 * (self._cpu_time - previous_cpu_time) / (self._wall_time - previous_wall_time)

    def _log_change(self, part: str, health: Health) -> None:
        fault = health.message if health.level else ""
        if fault != self._logged_faults.get(part, ""):
            self._logged_faults[part] = fault
            log = {
                Level.OK: self._endpoints.log_info,
                Level.WARN: self._endpoints.log_warning,
                Level.ERROR: self._endpoints.log_error,
            }[health.level]
            log(f"{part}: {health.message}")


def _build_key_value(key: str, value: object) -> KeyValue:
    text = f"{value:.2f}" if isinstance(value, float) else str(value)
    return KeyValue(key=key, value=escape_control_characters(text))
