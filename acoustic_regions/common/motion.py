"""The robot's speed, computed from odometry messages with no ROS import."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

SPEED_PERIOD_NS = 50_000_000
"""Of odometry whose `stamp_ns // SPEED_PERIOD_NS` repeats, only the first gives a `Speed`."""
POSE_PERIOD_NS = 200_000_000
"""Of a frame's transforms whose `stamp_ns // POSE_PERIOD_NS` repeats, only the first is used."""
MAX_CLOCK_OFFSET_NS = 5_000_000_000
"""Odometry or TF whose stamps are further from the audio's is on another clock."""

# Half the wheel track of a typical indoor base. Converts angular velocity to wheel speed.
_HALF_TRACK_METRES = 0.2
# Baseline of the pose difference. A longer one suppresses more pose noise and adds more delay.
_DIFFERENTIATION_NS = 300_000_000


@dataclass(frozen=True, slots=True)
class Speed:
    """Ground speed of the faster wheel in m/s: non-negative, or NaN if the odometry was NaN."""

    stamp_ns: int
    speed: float


class OdometryReader:
    """Converts one topic's odometry to speeds, at most one per `SPEED_PERIOD_NS`.

    While the twist is zero the pose is differentiated, because some sources publish no twist.
    """

    def __init__(self) -> None:
        self._period_index: int | None = None
        self._poses: deque[tuple[int, Sequence[float]]] = deque()

    def read(self, message: Any, received_ns: int = 0) -> Speed | None:
        """Convert a `nav_msgs/Odometry`. `received_ns` replaces a header stamp of zero."""
        twist, pose = message.twist.twist, message.pose.pose
        position, rotation = pose.position, pose.orientation
        return self.compute_speed(
            stamp_to_ns(message.header.stamp) or received_ns,
            (twist.linear.x, twist.linear.y, twist.angular.z),
            (position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w),
        )

    def compute_speed(
        self, stamp_ns: int, twist: Sequence[float], pose: Sequence[float]
    ) -> Speed | None:
        """Return the speed at `stamp_ns`, or None if its period already has one.

        `twist` is linear x, linear y and angular z. `pose` is x, y, z and an xyzw quaternion.
        """
        period_index = stamp_ns // SPEED_PERIOD_NS
        if period_index == self._period_index:
            return None
        self._period_index = period_index
        speed = _compute_wheel_speed(*twist)
        if speed == 0:
            return Speed(stamp_ns, self._differentiate_pose(stamp_ns, pose))
        self._poses.clear()
        return Speed(stamp_ns, speed)

    def _differentiate_pose(self, stamp_ns: int, pose: Sequence[float]) -> float:
        poses = self._poses
        if poses and stamp_ns < poses[-1][0]:
            poses.clear()
        poses.append((stamp_ns, pose))
        while len(poses) > 1 and stamp_ns - poses[1][0] >= _DIFFERENTIATION_NS:
            poses.popleft()
        start_ns, start_pose = poses[0]
        if pose == start_pose:
            return 0.0
        rotation = (_compute_yaw(pose) - _compute_yaw(start_pose) + math.pi) % math.tau - math.pi
        distance = _compute_wheel_speed(pose[0] - start_pose[0], pose[1] - start_pose[1], rotation)
        return distance * 1e9 / max(stamp_ns - start_ns, _DIFFERENTIATION_NS)


def _compute_wheel_speed(linear_x: float, linear_y: float, angular_z: float) -> float:
    return math.hypot(linear_x, linear_y) + abs(angular_z) * _HALF_TRACK_METRES


def _compute_yaw(pose: Sequence[float]) -> float:
    x, y, z, w = pose[3:]
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def stamp_to_ns(stamp: Any) -> int:
    """Convert a `builtin_interfaces/Time`, from rclpy or from a bag, to nanoseconds."""
    return int(stamp.sec) * 1_000_000_000 + int(stamp.nanosec)
