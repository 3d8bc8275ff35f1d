"""Conversion of nanosecond times to ROS stamps."""

from builtin_interfaces.msg import Time
from std_msgs.msg import Header


def ns_to_stamp(stamp_ns: int) -> Time:
    """Convert `stamp_ns` to a `builtin_interfaces/Time`."""
    seconds, nanoseconds = divmod(int(stamp_ns), 1_000_000_000)
    return Time(sec=seconds, nanosec=nanoseconds)


def build_header(stamp_ns: int) -> Header:
    """Return a header with the stamp `stamp_ns` and no frame."""
    return Header(stamp=ns_to_stamp(stamp_ns))
