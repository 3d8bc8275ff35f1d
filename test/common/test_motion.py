import math

import numpy as np
import pytest

from acoustic_regions.common.motion import OdometryReader
from support import bags


def read_speeds(odometry):
    reader = OdometryReader()
    speeds = [reader.read(record.message, record.time_ns) for record in odometry]
    return [speed for speed in speeds if speed]


def read_values(odometry):
    return np.array([speed.speed for speed in read_speeds(odometry)])


def test_nonzero_twist_takes_precedence_over_pose():
    odometry = list(bags.stream_odometry(1, speed=lambda t: -0.3, position=lambda t: (5 * t, 0)))
    for record in odometry:
        record.message.twist.twist.linear.y, record.message.twist.twist.angular.z = 0.4, -1.0
    np.testing.assert_allclose(read_values(odometry), 0.5 + 0.2)


@pytest.mark.parametrize("hertz", [2, 10, 50])
def test_zero_twist_with_moving_pose_is_differentiated(hertz):
    odometry = bags.stream_odometry(4, position=lambda t: (0.3 * t, -0.4 * t), hertz=hertz)
    np.testing.assert_allclose(read_values(odometry)[6:], 0.5)


def test_rotation_through_pi_is_differentiated():
    odometry = list(bags.stream_odometry(10))
    for index, record in enumerate(odometry):
        rotation = bags.Fields(x=0.0, y=0.0, z=math.sin(index / 40), w=math.cos(index / 40))
        record.message.pose.pose.orientation = rotation
    np.testing.assert_allclose(read_values(odometry)[6:], 0.2)


def test_speed_is_zero_as_soon_as_twist_and_pose_stop():
    odometry = bags.stream_odometry(2, lambda t: float(t < 1), lambda t: (min(t, 1), 0))
    assert read_values(odometry).tolist() == [1] * 20 + [0] * 20


def test_pose_noise_at_rest_gives_low_speed():
    rng = np.random.default_rng(0)
    odometry = bags.stream_odometry(10, position=lambda t: rng.normal(0, 0.002, 2), hertz=50)
    assert read_values(odometry).max() < 0.04


@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_non_finite_odometry_gives_non_finite_speed(value):
    assert not np.isfinite(read_values(bags.stream_odometry(1, speed=lambda t: value))).any()
    odometry = bags.stream_odometry(1, position=lambda t: (value * (t + 1), t))
    assert not np.isfinite(read_values(odometry)[1:]).any()


def test_zero_stamp_is_replaced_by_reception_time_and_rate_is_limited():
    odometry = list(bags.stream_odometry(1, hertz=100))
    for record in odometry:
        record.message.header = bags.create_header(0)
    stamps_ns = [speed.stamp_ns for speed in read_speeds(odometry)]
    assert stamps_ns == [record.time_ns for record in odometry[::5]]
