import math
from types import SimpleNamespace

from rosbags.typesys import Stores, get_typestore

from acoustic_regions.common.transform import Source, Transform, read_transforms

STAMP_NS = 2 * 10**9 + 5
TYPES = get_typestore(Stores.ROS2_HUMBLE).types


def make_stamped_transform(x, w):
    return TYPES["geometry_msgs/msg/TransformStamped"](
        TYPES["std_msgs/msg/Header"](TYPES["builtin_interfaces/msg/Time"](2, 5), "/map"),
        "/base_link",
        TYPES["geometry_msgs/msg/Transform"](
            TYPES["geometry_msgs/msg/Vector3"](x, 0.0, 0.0),
            TYPES["geometry_msgs/msg/Quaternion"](0.0, 0.0, 0.0, w),
        ),
    )


def test_tf_message_is_normalised_and_invalid_transforms_are_omitted():
    values = [(1.0, 2.0), (math.nan, 1.0), (math.inf, 1.0), (1.0, 0.0), (1.0, math.nan)]
    message = TYPES["tf2_msgs/msg/TFMessage"]([make_stamped_transform(x, w) for x, w in values])
    assert read_transforms(message, static=True) == [
        Transform(STAMP_NS, "map", "base_link", (1, 0, 0), source=Source.TF_STATIC)
    ]


def test_odometry_is_read_as_a_transform():
    stamped = make_stamped_transform(4.0, 1.0)
    pose = SimpleNamespace(
        position=stamped.transform.translation, orientation=stamped.transform.rotation
    )
    odometry = SimpleNamespace(
        header=stamped.header, child_frame_id="base", pose=SimpleNamespace(pose=pose)
    )
    assert read_transforms(odometry) == [
        Transform(STAMP_NS, "map", "base", (4, 0, 0), source=Source.ODOMETRY)
    ]
