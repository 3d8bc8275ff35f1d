import math
import signal
import time

import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")
pytest.importorskip("nav2_msgs.msg", reason="needs nav2_msgs: build test/interfaces/nav2_msgs")

from nav2_msgs.msg import CostmapFilterInfo, SpeedLimit
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import Empty

from acoustic_regions import msg
from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.mapping.region_map import RegionMap
from acoustic_regions.ros.transport import qos
from acoustic_regions.settings.navigation import MapSettings
from support.map_messages import make_tf_message
from support.ros import get_values

POLICY = """
regions: {ward: 40%, hall: none}
footsteps: 30%
speech: 35%
surprise: 50%
unknown: 60%
deaf: 25%
hold_seconds: 0.5
"""
HALL, WARD, UNNAMED = range(3)
NAMES = "hall", "ward", ""
WARN, ERROR = b"\x01", b"\x02"


class Harness:
    """Replaces the other nodes and Nav2. It publishes its public attributes five times a second."""

    def __init__(self, graph, policy=POLICY):
        self.graph, self.policy_path = graph, graph.ros_home.with_name("policy.yaml")
        self.policy_path.write_text(policy)
        self.region, self.confidence, self.age_seconds, self.x = HALL, 0.95, 0, 0.5
        self.footsteps = self.speech = self.anomaly = self.is_silent = False
        self.limits = graph.record_topic(SpeedLimit, "speed_limit")
        self._publishers = {}
        self.publish_catalog(NAMES)
        graph.node.create_timer(0.2, self._publish_state)

    def start(self, *ros_args, **parameters):
        return self.graph.start("speed_governor", *ros_args, policy=self.policy_path, **parameters)

    def publish(self, topic, message, profile=qos.LATCHED):
        if topic not in self._publishers:
            self._publishers[topic] = self.graph.node.create_publisher(
                type(message), topic, profile
            )
        if profile is not qos.LATCHED:
            self.graph.wait_until(self._publishers[topic].get_subscription_count)
        self._publishers[topic].publish(message)

    def publish_catalog(self, names):
        regions = [msg.RegionInfo(id=region, name=name) for region, name in enumerate(names)]
        self.publish("acoustic_region_catalog", msg.RegionCatalog(model_uuid="a", regions=regions))

    def publish_grid(self, topic, values):
        """Publish one row of 1 m cells that starts at x = 0."""
        grid = OccupancyGrid(data=values)
        grid.header.frame_id, grid.info.resolution = "map", 1.0
        grid.info.width, grid.info.height = len(values), 1
        self.publish(topic, grid)

    def publish_nav2_limit(self, value, percentage=True):
        message = SpeedLimit(percentage=percentage, speed_limit=float(value))
        self.publish("speed_limit_in", message, qos.RELIABLE)

    def _publish_state(self):
        self.publish("tf", make_tf_message(time.time_ns(), "map", "base_link", self.x, 0.5))
        if self.is_silent:
            return
        label = msg.AcousticRegion(status=msg.AcousticRegion.OK, confidence=self.confidence)
        label.region = self.region
        label.name = NAMES[label.region]
        header = label.header
        header.stamp = self.graph.node.get_clock().now().to_msg()
        header.stamp.sec -= self.age_seconds
        self.publish("acoustic_region", label)
        self.publish(
            "footsteps", msg.Footsteps(header=header, hearing=True, detected=self.footsteps)
        )
        self.publish("speech", msg.Speech(header=header, hearing=True, detected=self.speech))
        if self.anomaly:
            self.publish("acoustic_anomaly", msg.AcousticAnomaly(header=header))

    def wait_for_limit(self, value):
        self.graph.wait_until(
            lambda: self.limits and self.limits[-1].speed_limit == value, f"a limit of {value}"
        )

    def wait_for_fault(self, text, level=ERROR):
        self.graph.wait_for_status(
            "/speed_governor", lambda status: status.level == level and text in status.message
        )

    def wait_for_values(self, **expected):
        self.graph.wait_for_status(
            "/speed_governor", lambda status: get_values(status).items() >= expected.items()
        )

    def collect_limits(self, report_count=2):
        """Return the limits that are published during `report_count` diagnostic reports."""
        start = len(self.limits)
        for _ in range(report_count):
            self.graph.wait_for_status("/speed_governor")
        return [message.speed_limit for message in self.limits[start:]]

    def set_parameter(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        response = self.graph.call_service(
            SetParameters, "speed_governor/set_parameters", parameters=parameters
        )
        return response.results[0]


@pytest.fixture
def harness(graph):
    return Harness(graph)


def test_each_cause_lowers_the_limit_and_releases_it(harness):
    harness.publish_grid("acoustic_map", [HALL, WARD])
    harness.start()
    harness.wait_for_limit(0)
    for attribute, value, expected_limit in [
        ("region", WARD, 40),
        ("confidence", 0.5, 60),
        ("x", 1.5, 40),
        ("footsteps", True, 30),
        ("speech", True, 35),
        ("anomaly", True, 50),  # released without an `ended` message
        ("is_silent", True, 25),
        ("age_seconds", 60, 25),
    ]:
        previous_value = getattr(harness, attribute)
        setattr(harness, attribute, value)
        harness.wait_for_limit(expected_limit)
        setattr(harness, attribute, previous_value)
        harness.wait_for_limit(0)
    start = len(harness.limits)
    harness.publish("acoustic_event", msg.AcousticEvent())
    harness.graph.wait_until(lambda: 50 in [each.speed_limit for each in harness.limits[start:]])
    harness.wait_for_limit(0)


def test_stored_map_limits_the_speed_without_region_map(harness, tmp_path):
    region_map = RegionMap(MapSettings(), model_uuid="a")
    region_map.add_label(Position("map", 0.5, 0.5), WARD, 1.0)
    region_map.save(tmp_path / "site" / "map.npz")
    harness.start(model=tmp_path / "site")
    harness.wait_for_values(limit="40%", cause="in ward on the map")
    harness.x = 5.0
    harness.wait_for_limit(0)


def test_unreviewed_region_keeps_the_ward_limit_across_a_restart_until_it_is_reviewed(harness):
    harness.region = WARD
    governor = harness.start()
    harness.wait_for_values(limit="40%", cause="in ward")
    harness.region = UNNAMED
    harness.publish("acoustic_region_review", msg.RegionReview(model_uuid="b", reviewed=[UNNAMED]))
    harness.wait_for_fault("slow because region 2 is not reviewed", WARN)
    governor.kill()
    harness.start()
    harness.wait_for_values(limit="not sent")
    harness.wait_for_values(limit="40%", cause="in ward")
    assert max(each.speed_limit for each in harness.limits) == 40
    harness.publish("acoustic_region_review", msg.RegionReview(model_uuid="a", reviewed=[UNNAMED]))
    harness.wait_for_limit(0)


def test_limit_is_repeated_only_for_a_controller_that_needs_it(harness):
    harness.start(env={"ROS_DISTRO": "humble"})
    harness.wait_for_limit(0)
    late_limits = harness.graph.record_topic(SpeedLimit, "speed_limit")
    harness.graph.wait_until(lambda: late_limits)
    harness.collect_limits(report_count=1)
    assert harness.collect_limits() == []
    harness.region = WARD
    harness.wait_for_limit(40)
    assert len(harness.collect_limits()) >= 5
    harness.publish("evaluation", Empty())  # DWB is loaded
    harness.graph.wait_until(lambda: not harness.collect_limits())


def test_policy_changes_at_run_time_and_a_bad_one_is_rejected(harness):
    harness.region = WARD
    harness.start()
    harness.wait_for_limit(40)
    harness.policy_path.write_text(POLICY.replace("40%", "0%"))
    result = harness.set_parameter("policy", str(harness.policy_path))
    assert not result.successful
    assert "line 2: 'ward' is '0%'" in result.reason
    assert not harness.set_parameter("policy", "").successful
    harness.wait_for_values(policy_limit="40%")
    harness.policy_path.write_text(POLICY.replace("40%", "0.1 m/s") + "max_speed: 0.5")
    assert harness.set_parameter("policy", str(harness.policy_path)).successful
    harness.wait_for_limit(20)
    harness.publish_nav2_limit(0.25, percentage=False)
    harness.wait_for_limit(0.1)
    assert harness.set_parameter("stale_seconds", 30.0).successful
    harness.region, harness.age_seconds = HALL, 10
    harness.wait_for_values(policy_limit="none")


@pytest.mark.parametrize(
    ("signal_number", "last_limit"), [(signal.SIGKILL, 0), (signal.SIGINT, 20)]
)
def test_restart_holds_the_lowest_nav2_limit_until_the_next(harness, signal_number, last_limit):
    governor = harness.start()
    for value in (20, last_limit):
        harness.publish_nav2_limit(value)
        harness.wait_for_limit(value)
    assert governor.stop(signal_number) == (0 if signal_number == signal.SIGINT else -signal_number)
    start = len(harness.limits)
    harness.start()
    harness.wait_for_values(limit="20%", policy_limit="none")
    harness.wait_for_fault("its lowest known limit applies", WARN)
    assert {each.speed_limit for each in harness.limits[start:]} == {20}
    harness.publish_nav2_limit(0)
    harness.wait_for_limit(0)


def test_zone_entered_before_the_start_is_read_from_the_latched_mask(harness):
    harness.graph.create_publisher(SpeedLimit, "speed_limit_in", 10)
    info = CostmapFilterInfo(type=1, filter_mask_topic="zones", base=100.0, multiplier=-1.0)
    harness.publish("speed_costmap_filter_info", info)
    harness.publish_grid("zones", [85, 0, 90])
    harness.start()
    harness.wait_for_values(limit="15%", policy_limit="none")
    harness.x = 1.5
    harness.wait_for_limit(0)


def test_invalid_or_incomparable_nav2_limit_is_an_error_and_lifts_nothing(harness):
    harness.start()
    harness.publish_nav2_limit(0.1, percentage=False)
    harness.wait_for_fault("max_speed")
    for value in (math.nan, -1, math.inf):
        harness.publish_nav2_limit(value)
    harness.wait_for_fault("ignored a limit of inf")
    harness.collect_limits()
    assert {each.speed_limit for each in harness.limits} - {25} == {0.1}


def test_later_publisher_on_the_output_is_an_error_and_nothing_is_released(harness):
    harness.region = WARD
    harness.start()
    harness.wait_for_limit(40)
    publisher = harness.graph.create_publisher(SpeedLimit, "speed_limit", 10, subscribers=2)
    harness.wait_for_fault("another node publishes on /speed_limit")
    harness.region = HALL
    assert max(harness.collect_limits(), default=40) <= 40
    publisher.publish(SpeedLimit(percentage=True, speed_limit=10.0))
    harness.wait_for_values(limit="10%")
    assert set(harness.collect_limits()) <= {10}
    harness.graph.node.destroy_publisher(publisher)
    harness.wait_for_limit(0)


def test_earlier_publisher_on_the_output_is_not_overridden(harness):
    harness.graph.create_publisher(SpeedLimit, "speed_limit", 10)
    harness.region = WARD
    harness.start()
    harness.wait_for_fault("another node publishes")
    harness.collect_limits(report_count=4)
    assert harness.limits == []


def test_name_missing_from_the_catalog_is_an_error_until_it_is_given(harness):
    harness.publish_catalog(["hall", "wrad"])
    governor = harness.start()
    harness.wait_for_fault("no region is named 'ward' (the model's names: 'hall', 'wrad')")
    harness.wait_for_limit(40)
    assert "no region is named 'ward'" in governor.output
    harness.publish_catalog(NAMES)
    harness.wait_for_limit(0)


def test_damaged_record_sends_nothing_until_the_next_nav2_limit(harness):
    record_path = harness.graph.ros_home / "acoustic_regions/speed_limit.npz"
    record_path.parent.mkdir(parents=True)
    record_path.write_bytes(b"PK")
    harness.start()
    harness.wait_for_fault("speed_limit.npz: damaged")
    harness.collect_limits(report_count=4)
    assert harness.limits == []
    harness.publish_nav2_limit(60)
    harness.wait_for_limit(60)


def test_paused_simulator_gets_repeated_limits_and_a_separate_record(harness):
    harness.start(use_sim_time=True, simulator=True)
    harness.publish_nav2_limit(20)
    harness.wait_for_limit(20)
    harness.graph.wait_for_message(harness.limits)
    record_names = [path.name for path in harness.graph.ros_home.rglob("*.npz")]
    assert record_names == ["speed_limit.simulated.npz"]


@pytest.mark.parametrize(
    ("policy", "ros_args", "cause"),
    [
        (POLICY, ["-p", "use_sim_time:=true"], "a replay must not govern"),
        (POLICY, ["-r", "speed_limit_in:=speed_limit"], "are both /speed_limit"),
        ("deaf: 0", [], "policy.yaml: line 1: 'deaf' is '0'"),
    ],
    ids=["replay", "loop", "policy"],
)
def test_bad_configuration_exits_with_one_error(graph, policy, ros_args, cause):
    harness = Harness(graph, policy)
    governor = harness.start(*ros_args)
    assert governor.wait() == 1
    assert cause in governor.output
    assert "Traceback" not in governor.output
    assert harness.limits == []
