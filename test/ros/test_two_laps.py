"""Every real node over DDS, in real time, with a virtual microphone and synthesised audio."""

import math
import time

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")
pytest.importorskip("nav2_msgs.msg", reason="needs nav2_msgs: build test/interfaces/nav2_msgs")

from nav2_msgs.msg import SpeedLimit
from nav_msgs.msg import OccupancyGrid
from std_srvs.srv import Trigger

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.msg import AcousticRegion
from acoustic_regions.ros.transport import qos
from acoustic_regions.srv import NameRegion
from support.command import run_successfully
from support.map_messages import TFMessage, list_mapped_cells, make_tf_message
from support.microphone import DEVICE, VirtualMicrophone
from support.ros import get_values
from support.sounds import synthesize_footsteps
from support.speech import synthesize_speech

HALL, WARD, OFFICE = ROOMS = range(3)
ROOM_SECONDS = 14
LAP_SECONDS = len(ROOMS) * ROOM_SECONDS
RADIUS_METRES = 5.0
NO_LIMIT = 0


class Robot:
    """Starts `pipeline` and `speed_governor`, while parked in the hall."""

    def __init__(self, graph, microphone, policy_path):
        self._graph, self._microphone = graph, microphone
        self._labels = graph.record_topic(AcousticRegion, "acoustic_region")
        self.limits = graph.record_topic(SpeedLimit, "speed_limit")
        self.pipeline = graph.start("pipeline", device=DEVICE, env=microphone.env)
        self.governor = graph.start("speed_governor", policy=policy_path)
        microphone.play(np.tile(synthetic.synthesize_walk([HALL], 20, seed=1), 10))
        graph.wait_for_message(self._labels, lambda label: label.status == AcousticRegion.OK)
        graph.wait_for_status("/speed_governor", lambda status: "deaf" not in status.message)
        graph.wait_until(lambda: self.limits)

    def play_samples(self, samples):
        """Play `samples`, whose start is second 0 for the other methods."""
        self._microphone.stop_playing()
        self._microphone.play(samples)
        self.start_ns = time.time_ns()

    def wait_for_second(self, second):
        """Wait until the audio up to `second` has been labelled."""
        self._graph.wait_until(lambda: self._get_second(self._labels[-1]) > second)

    def sample_limits(self, start, end):
        """Return the controller's limit at each half second from `start` to `end`."""
        self.wait_for_second(end)
        return [
            [each.speed_limit for each in self.limits if self._get_second(each) <= second][-1]
            for second in np.arange(start, end, 0.5)
        ]

    def _get_second(self, message):
        return (stamp_to_ns(message.header.stamp) - self.start_ns) / 1e9


def publish_pose(publisher, start_ns):
    """Publish the pose on a ring that takes `LAP_SECONDS`. The robot parks after two laps."""
    now_ns = time.time_ns()
    angle = math.tau * min((now_ns - start_ns) / 1e9 / LAP_SECONDS, 2.15)
    x, y = RADIUS_METRES * math.cos(angle), RADIUS_METRES * math.sin(angle)
    publisher.publish(make_tf_message(now_ns, "map", "odom", -3, 2))
    publisher.publish(make_tf_message(now_ns, "odom", "base_link", x + 3, y - 2))


def test_two_laps_map_the_rooms_and_limit_the_speed(graph, tmp_path):
    policy_path = tmp_path / "policy.yaml"
    policy_path.write_text("regions: {ward: 40%}\nfootsteps: 30%\ndeaf: 25%\nhold_seconds: 1")
    samples = synthetic.synthesize_walk([*ROOMS, *ROOMS, *[HALL] * 8], ROOM_SECONDS)
    footsteps = synthesize_footsteps(9, np.random.default_rng(1))
    samples[(LAP_SECONDS + OFFICE * ROOM_SECONDS + 3) * RATE :][: len(footsteps)] += footsteps
    grids = graph.record_topic(OccupancyGrid, "acoustic_map", qos.LATCHED)
    speed_filter = graph.create_publisher(SpeedLimit, "speed_limit_in", 10)
    tf = graph.create_publisher(TFMessage, "tf", 100)
    mapper = graph.start("region_map")

    with VirtualMicrophone() as microphone:
        robot = Robot(graph, microphone, policy_path)
        robot.play_samples(samples)
        graph.node.create_timer(0.1, lambda: publish_pose(tf, robot.start_ns))
        robot.wait_for_second(WARD * ROOM_SECONDS + 11)
        assert graph.call_service(NameRegion, "name_region", name="ward").success
        assert set(robot.sample_limits(LAP_SECONDS - 4, LAP_SECONDS - 1)) == {40}  # not reviewed
        assert graph.call_service(Trigger, "review_regions").success
        for room, expected_limit in enumerate([NO_LIMIT, 40, 30, NO_LIMIT]):
            start = LAP_SECONDS + room * ROOM_SECONDS
            assert np.median(robot.sample_limits(start + 7, start + 11.5)) == expected_limit

        x, y, regions = list_mapped_cells(grids[-1])
        rooms = (np.arctan2(y, x) % math.tau / math.tau * len(ROOMS)).astype(int)
        modes = np.array([np.bincount(regions[rooms == room]).argmax() for room in ROOMS])
        assert len(set(modes)) == len(ROOMS)
        assert np.mean(regions == modes[rooms]) > 0.75
        assert np.all(abs(np.hypot(x, y) - RADIUS_METRES) < 1.1)

        speed_filter.publish(SpeedLimit(percentage=True, speed_limit=15.0))
        graph.wait_until(lambda: robot.limits[-1].speed_limit == 15)
        zone_index = len(robot.limits) - 1
        robot.governor.kill()
        graph.start("speed_governor", policy=policy_path)
        graph.wait_for_status("/speed_governor", lambda s: "running first" in s.message)
        expected = {("limit", "15%"), ("policy_limit", "none")}
        graph.wait_for_status("/speed_governor", lambda s: get_values(s).items() >= expected)
        assert {each.speed_limit for each in robot.limits[zone_index:]} == {15}
        speed_filter.publish(SpeedLimit(percentage=True, speed_limit=0.0))
        graph.wait_until(lambda: robot.limits[-1].speed_limit == NO_LIMIT)

        microphone.unplug()
        graph.wait_until(lambda: robot.limits[-1].speed_limit == 25)
        assert (robot.pipeline.stop(), mapper.stop()) == (0, 0)

    model_path = graph.ros_home / "acoustic_regions/model"
    run_successfully("mask", model_path, policy_path, "--out", tmp_path)
    mask = np.asarray(Image.open(tmp_path / "speed_filter_mask.pgm"))
    assert set(mask.ravel()) == {0, 60}
    assert np.sum(mask == 60) == pytest.approx(np.sum(rooms == WARD), rel=0.3)


def test_limit_drops_during_speech_and_for_the_whole_of_an_alarm(graph, tmp_path):
    policy_path = tmp_path / "policy.yaml"
    policy_path.write_text("speech: 60%\nsurprise: 30%\ndeaf: 10%\nhold_seconds: 1")
    samples = synthetic.synthesize_walk([HALL], 70)
    samples[8 * RATE : 14 * RATE] += synthesize_speech(6)
    seconds = np.arange(15 * RATE) / RATE
    samples[21 * RATE : 36 * RATE] += 0.3 * np.sin(math.tau * 3100 * seconds) * (seconds % 1 < 0.6)

    with VirtualMicrophone() as microphone:
        robot = Robot(graph, microphone, policy_path)
        graph.wait_until(lambda: robot.limits[-1].speed_limit == NO_LIMIT)
        robot.play_samples(samples)
        assert set(robot.sample_limits(11, 14)) == {60}
        assert NO_LIMIT in robot.sample_limits(16, 21)
        assert set(robot.sample_limits(24, 36)) == {30}
        graph.wait_until(lambda: robot.limits[-1].speed_limit == NO_LIMIT)
