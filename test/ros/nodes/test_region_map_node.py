import time

import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from nav_msgs.msg import OccupancyGrid, Odometry
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from acoustic_regions.msg import AcousticAnomaly, AcousticRegion, RegionCatalog, RegionInfo
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.stamps import ns_to_stamp
from support.map_messages import TFMessage, list_mapped_cells, make_tf_message
from support.ros import get_values

SECOND = 10**9
THREE_ROOMS = [RegionInfo(id=0), RegionInfo(id=1, name="ward"), RegionInfo(id=2)]
MAP_OFFSET_METRES = 100


class Harness:
    """Replaces the topic model and the base of a namespaced robot that has a global TF."""

    def __init__(self, graph):
        self.graph = graph
        self.map_path = graph.ros_home / "acoustic_regions/robot/model/map.npz"
        self.grids = graph.record_topic(OccupancyGrid, "robot/acoustic_map", qos.LATCHED)
        self._markers = graph.record_topic(MarkerArray, "robot/acoustic_map_markers", qos.LATCHED)
        self.static_tf = graph.create_publisher(TFMessage, "tf_static", qos.LATCHED)
        self.anomalies = graph.create_publisher(AcousticAnomaly, "robot/acoustic_anomaly")
        self._tf = graph.create_publisher(TFMessage, "tf")
        self._odometry = graph.create_publisher(Odometry, "robot/wheels/odom", qos.ANY_PUBLISHER)
        self._labels = graph.create_publisher(AcousticRegion, "robot/acoustic_region")
        self._catalog = graph.create_publisher(
            RegionCatalog, "robot/acoustic_region_catalog", qos.LATCHED
        )
        self.publish_catalog(THREE_ROOMS)

    def start(self, **parameters):
        remappings = "-r", "tf:=/tf", "-r", "tf_static:=/tf_static"
        node = self.graph.start(
            "region_map", *remappings, namespace="robot", odom_topic="wheels/odom", **parameters
        )
        self.wait_for_health("mapping")
        for publisher in (self._tf, self._odometry, self._labels, self.anomalies):
            self.graph.wait_until(publisher.get_subscription_count)
        return node

    def publish_catalog(self, regions, uuid="first"):
        self._catalog.publish(RegionCatalog(model_uuid=uuid, regions=regions))

    def publish_drive(self, pose_source="tf", seconds_ago=6):
        """Cross three rooms of 5 m, publish the labels after all poses, and return the stamps."""
        start_ns = time.time_ns() - seconds_ago * SECOND
        samples = [(start_ns + index * SECOND // 5, 0.3 + index * 0.6) for index in range(25)]
        for stamp_ns, x in samples:
            if pose_source == "tf":
                self._tf.publish(make_tf_message(stamp_ns, "odom", "base_link", x))
            elif pose_source == "odometry":
                odometry = Odometry(header=Header(stamp=ns_to_stamp(stamp_ns), frame_id="odom"))
                odometry.pose.pose.position.x = x
                self._odometry.publish(odometry)
        for stamp_ns, x in samples:
            label = AcousticRegion(status=AcousticRegion.OK, region=int(x // 5), confidence=0.95)
            label.header.stamp = ns_to_stamp(stamp_ns)
            self._labels.publish(label)
        return [stamp_ns for stamp_ns, _ in samples]

    def wait_for_health(self, text):
        return self.graph.wait_for_status("/robot/region_map", lambda s: text in s.message)

    def wait_for_grid(self, regions, offset=MAP_OFFSET_METRES):
        """Wait for a grid that has `regions` in the centres of the rooms. None is unmapped."""

        def list_central_values():
            x, _, values = list_mapped_cells(self.grids[-1])
            return [set(values[abs(x - offset - centre) < 1.5]) for centre in (2.5, 7.5, 12.5)]

        expected = [{region} - {None} for region in regions]
        self.graph.wait_until(lambda: self.grids and list_central_values() == expected, regions)

    def get_markers(self, namespace):
        markers = self._markers[-1].markers if self._markers else []
        return [marker for marker in markers if marker.ns == namespace]

    def wait_for_captions(self, namespace, expected):
        self.graph.wait_until(lambda: [m.text for m in self.get_markers(namespace)] == expected)


@pytest.fixture
def harness(graph):
    harness = Harness(graph)
    harness.static_tf.publish(make_tf_message(0, "map", "odom", MAP_OFFSET_METRES))
    return harness


def test_map_shows_labels_and_events_and_follows_the_catalog(harness):
    harness.start()
    stamps_ns = harness.publish_drive()
    harness.wait_for_grid([0, 1, 2])
    assert harness.grids[-1].header.frame_id == "map"
    for anomaly in [
        AcousticAnomaly(id=0, duration=1.0, frame_id="map", x=3.0),
        AcousticAnomaly(id=0, duration=9.0, level_dbfs=-20.0, frame_id="map", x=3.0, ended=True),
        AcousticAnomaly(id=1, kind=AcousticAnomaly.PERSISTENT, start=ns_to_stamp(stamps_ns[10])),
    ]:
        harness.anomalies.publish(anomaly)
    harness.wait_for_captions(
        "event_captions", ["transient, 9 s, -20 dBFS", "persistent, 0 s, 0 dBFS"]
    )
    assert [marker.pose.position.x for marker in harness.get_markers("events")] == [
        3,
        pytest.approx(106.3),
    ]
    harness.wait_for_captions("names", ["0", "1 ward", "2"])

    harness.publish_catalog([RegionInfo(id=0, name="hall", absorbed=[2]), RegionInfo(id=100)])
    harness.wait_for_grid([0, None, 0])
    harness.wait_for_captions("names", ["0 hall"])
    harness.wait_for_health("regions 0 and 100 share the grid value 0")
    assert harness.map_path.exists()
    harness.publish_catalog(THREE_ROOMS, uuid="second")
    harness.wait_for_grid([None, None, None])


def test_map_survives_a_restart_and_a_damaged_map_is_refused_unchanged(harness):
    node = harness.start()
    harness.publish_drive()
    harness.wait_for_grid([0, 1, 2])
    assert node.stop() == 0
    harness.grids.clear()
    node = harness.start()
    harness.wait_for_grid([0, 1, 2])
    assert node.stop() == 0

    damaged = harness.map_path.read_bytes()[:-30]
    harness.map_path.write_bytes(damaged)
    node = harness.graph.start("region_map", namespace="robot")
    assert node.wait() == 1
    assert "map.npz: damaged" in node.output
    assert harness.map_path.read_bytes() == damaged


@pytest.mark.parametrize(("use_sim_time", "seconds_ago"), [(True, 6), (False, 86_400)])
def test_replay_is_mapped_but_not_saved(harness, use_sim_time, seconds_ago):
    node = harness.start(use_sim_time=use_sim_time, save_seconds=1.0)
    harness.publish_drive(seconds_ago=seconds_ago)
    harness.wait_for_grid([0, 1, 2])
    assert node.stop() == 0
    assert not harness.map_path.exists()


def test_missing_poses_are_reported_and_odom_topic_is_the_fallback(graph):
    harness = Harness(graph)
    harness.start()
    harness.publish_drive(pose_source=None, seconds_ago=30)
    harness.wait_for_health("no pose at the labels' stamps")
    harness.publish_drive(pose_source="odometry")
    harness.wait_for_grid([0, 1, 2], offset=0)
    assert get_values(harness.wait_for_health("lasts until a restart"))["frame"] == "odom"
