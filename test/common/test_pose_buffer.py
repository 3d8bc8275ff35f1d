import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from acoustic_regions.common.pose_buffer import MAX_FRAME_COUNT, POSE_LAG_NS, PoseBuffer
from acoustic_regions.common.transform import Position, Source, Transform

SECOND = 10**9


def make_transform(seconds, parent, child, x=0.0, y=0.0, yaw=0.0, source=Source.TF):
    rotation = (0.0, 0.0, math.sin(yaw / 2), math.cos(yaw / 2))
    return Transform(round(seconds * SECOND), parent, child, (x, y, 0.0), rotation, source)


def make_buffer(*transforms):
    buffer = PoseBuffer()
    for transform in transforms:
        buffer.add(transform)
    return buffer


def test_position_is_interpolated_at_the_stamp():
    buffer = make_buffer(*(make_transform(t / 50, "map", "base_link", t / 50) for t in range(500)))
    assert buffer.get_position(round(3.33 * SECOND)) == Position("map", pytest.approx(3.33), 0.0)


def test_rotation_is_interpolated_along_the_shorter_arc():
    buffer = make_buffer(
        make_transform(0, "axle", "base_link", x=1, source=Source.TF_STATIC),
        make_transform(1, "map", "axle", yaw=3.0),
        make_transform(3, "map", "axle", yaw=-3.0),
    )
    position = buffer.get_position(2 * SECOND)
    assert (position.x, position.y) == pytest.approx((-1, 0))


@given(st.integers(0, 2**32), st.integers(0, 3), st.integers(0, 3))
def test_path_through_a_common_ancestor_matches_scipy(seed, base_depth, map_depth):
    rng = np.random.default_rng(seed)
    ancestor = "map" if not map_depth else "world" if base_depth else "base_link"
    buffer, matrices = PoseBuffer(), {}
    for leaf, depth in (("base_link", base_depth or int(not map_depth)), ("map", map_depth)):
        matrices[leaf] = np.eye(4)
        frames = [leaf, *(f"{leaf}{index}" for index in range(depth - 1)), ancestor][: depth + 1]
        for child, parent in pairwise(frames):
            rotation, matrix = Rotation.from_quat(rng.normal(size=4)), np.eye(4)
            matrix[:3] = np.column_stack([rotation.as_matrix(), rng.normal(size=3)])
            buffer.add(Transform(0, parent, child, tuple(matrix[:3, 3]), tuple(rotation.as_quat())))
            matrices[leaf] = matrix @ matrices[leaf]
    expected = np.linalg.solve(matrices["map"], matrices["base_link"])[:2, 3]
    for position in (buffer.get_position(0), buffer.get_map_position(POSE_LAG_NS)):
        assert position == Position("map", *map(pytest.approx, expected))


def test_static_transforms_apply_at_any_stamp_and_frames_above_the_map_are_ignored():
    buffer = make_buffer(
        make_transform(0, "earth", "map", x=1000),
        make_transform(0, "map", "odom", x=10, yaw=math.pi / 2, source=Source.TF_STATIC),
        make_transform(0, "base_footprint", "base_link", source=Source.TF_STATIC),
        make_transform(500, "odom", "base_footprint", x=2),
    )
    assert buffer.get_position(500 * SECOND) == Position("map", pytest.approx(10), pytest.approx(2))


def test_odometry_is_used_only_where_tf_does_not_connect():
    buffer = make_buffer(
        make_transform(0, "base_footprint", "base_link", source=Source.TF_STATIC),
        make_transform(1, "odom", "base_link", x=1, source=Source.ODOMETRY),
    )
    assert buffer.get_position(SECOND) == Position("odom", 1, 0)
    assert buffer.get_map_position(2 * SECOND) is None
    buffer.add(make_transform(1, "map", "odom", y=5))
    assert buffer.get_position(SECOND) == buffer.get_map_position(2 * SECOND)
    assert buffer.get_position(SECOND) == Position("map", 1, 5)
    buffer.add(make_transform(1, "odom", "base_footprint", x=2))
    assert buffer.get_position(SECOND) == Position("map", 2, 5)


@given(st.integers(0, 2**32))
def test_map_position_does_not_depend_on_later_transforms(seed):
    rng = np.random.default_rng(seed)
    links = [
        ("map", "odom", Source.TF),
        ("odom", "base_link", Source.TF),
        ("odom", "base_link", Source.ODOMETRY),
        ("other_map", "odom", Source.TF),
    ]
    transforms = [
        make_transform(seconds, *links[index][:2], *rng.normal(size=3), links[index][2])
        for seconds, index in zip(np.sort(rng.uniform(0, 6, 60)), rng.choice(4, 60), strict=True)
    ]
    complete = make_buffer(*transforms)
    for stamp_ns in range(0, 7 * SECOND, SECOND):
        earlier = make_buffer(*(t for t in transforms if t.stamp_ns <= stamp_ns - POSE_LAG_NS))
        assert earlier.get_map_position(stamp_ns) == complete.get_map_position(stamp_ns)


@pytest.mark.parametrize(
    ("localiser_seconds", "motion_seconds", "expected"),
    [(6, 9.7, Position("map", 3, 0)), (4, 9.7, None), (9.7, 8, None)],
)
def test_map_position_holds_the_localiser_longer_than_the_motion(
    localiser_seconds, motion_seconds, expected
):
    buffer = make_buffer(
        make_transform(localiser_seconds, "map", "odom", x=1),
        make_transform(motion_seconds, "odom", "base_link", x=2),
    )
    assert buffer.get_map_position(10 * SECOND) == expected


def test_no_position_before_after_or_inside_a_long_gap():
    buffer = make_buffer(*(make_transform(t, "map", "base_link", x=t) for t in (10, 11, 30, 31)))
    assert [buffer.get_position(t * SECOND) for t in (9, 20, 32)] == [None] * 3


def test_stale_localiser_does_not_fall_back_to_odom():
    buffer = make_buffer(make_transform(1, "map", "odom"), make_transform(9, "odom", "base_link"))
    assert buffer.get_position(9 * SECOND) is None


def test_clock_reset_clears_the_history():
    samples = [(8, 0), (9, 0), (1, 7)]
    buffer = make_buffer(*(make_transform(t, "map", "base_link", x) for t, x in samples))
    assert buffer.get_position(SECOND).x == 7
    assert buffer.get_position(9 * SECOND) is None


def test_cycle_gives_no_position():
    buffer = make_buffer(
        make_transform(1, "odom", "base_link"), make_transform(1, "base_link", "odom")
    )
    assert buffer.get_position(SECOND) is None


def test_history_of_a_50_hz_topic_is_two_minutes():
    buffer = make_buffer(
        *(make_transform(t / 50, "map", "base_link", x=t / 50) for t in range(50 * 160))
    )
    assert buffer.get_position(41 * SECOND).x == pytest.approx(41)
    assert buffer.get_position(39 * SECOND) is None


def test_new_frames_evict_stale_frames_but_no_static_frame():
    buffer = make_buffer(
        make_transform(0, "map", "odom", x=3, source=Source.TF_STATIC),
        make_transform(1, "odom", "base_link"),
    )
    for index in range(MAX_FRAME_COUNT):
        buffer.add(make_transform(1, "map", f"person{index}"))
    assert buffer.get_position(SECOND) is None
    buffer.add(make_transform(2, "odom", "base_link"))
    assert buffer.get_position(2 * SECOND).x == 3
