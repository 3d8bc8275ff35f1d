"""Transforms and positions, read from TF and odometry messages with no ROS import."""

import math
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from acoustic_regions.common.motion import stamp_to_ns

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


class Source(Enum):
    """The kind of topic that a transform was read from."""

    TF = "tf"
    TF_STATIC = "tf_static"
    ODOMETRY = "odometry"


@dataclass(frozen=True, slots=True)
class Transform:
    """The pose of the frame `child` in the frame `parent`."""

    stamp_ns: int
    parent: str
    child: str
    translation: Vector
    rotation: Quaternion = (0.0, 0.0, 0.0, 1.0)
    """x, y, z, w, of unit length."""
    source: Source = Source.TF

    def convert_point(self, point: Vector) -> Vector:
        """Convert `point` from the frame `child` to the frame `parent`."""
        (x, y, z), (tx, ty, tz) = _rotate_point(point, self.rotation), self.translation
        return tx + x, ty + y, tz + z

    def compute_inverse(self) -> "Transform":
        """Return the pose of `parent` in `child`."""
        x, y, z, w = self.rotation
        rotation = -x, -y, -z, w
        x, y, z = _rotate_point(self.translation, rotation)
        return Transform(
            self.stamp_ns, self.child, self.parent, (-x, -y, -z), rotation, self.source
        )

    def interpolate_to(self, later: "Transform", stamp_ns: int) -> "Transform":
        """Interpolate linearly between this transform and `later`, by the shorter rotation."""
        fraction = (stamp_ns - self.stamp_ns) / (later.stamp_ns - self.stamp_ns)
        offsets = zip(self.translation, later.translation, strict=True)
        tx, ty, tz = (start + fraction * (end - start) for start, end in offsets)
        components = list(zip(self.rotation, later.rotation, strict=True))
        sign = math.copysign(1.0, sum(start * end for start, end in components))
        x, y, z, w = (start + fraction * (sign * end - start) for start, end in components)
        norm = math.hypot(x, y, z, w)
        rotation = x / norm, y / norm, z / norm, w / norm
        return replace(self, stamp_ns=stamp_ns, translation=(tx, ty, tz), rotation=rotation)


@dataclass(frozen=True)
class Position:
    """A point in the xy plane of `frame`, in metres."""

    frame: str
    x: float
    y: float


def read_transforms(message: Any, static: bool = False) -> list[Transform]:
    """Read a `tf2_msgs/TFMessage` or a `nav_msgs/Odometry`, from rclpy or from a bag.

    Transforms with a non-finite value or a zero quaternion are omitted.
    """
    if hasattr(message, "transforms"):
        source = Source.TF_STATIC if static else Source.TF
        transforms = [
            _read_transform(each, each.transform.translation, each.transform.rotation, source)
            for each in message.transforms
        ]
    else:
        pose = message.pose.pose
        transforms = [_read_transform(message, pose.position, pose.orientation, Source.ODOMETRY)]
    return [each for each in transforms if each is not None]


def _read_transform(
    stamped: Any, translation: Any, rotation: Any, source: Source
) -> Transform | None:
    norm = math.hypot(rotation.x, rotation.y, rotation.z, rotation.w)
    if not (norm > 0 and math.isfinite(norm + translation.x + translation.y + translation.z)):
        return None
    return Transform(
        stamp_to_ns(stamped.header.stamp),
        stamped.header.frame_id.lstrip("/"),  # ROS 1 frame ids may have a leading slash
        stamped.child_frame_id.lstrip("/"),
        (translation.x, translation.y, translation.z),
        (rotation.x / norm, rotation.y / norm, rotation.z / norm, rotation.w / norm),
        source,
    )


def _rotate_point(point: Vector, rotation: Quaternion) -> Vector:
    (x, y, z, w), (px, py, pz) = rotation, point
    ux, uy, uz = 2 * (y * pz - z * py), 2 * (z * px - x * pz), 2 * (x * py - y * px)
    return (
        px + w * ux + y * uz - z * uy,
        py + w * uy + z * ux - x * uz,
        pz + w * uz + x * uy - y * ux,
    )
