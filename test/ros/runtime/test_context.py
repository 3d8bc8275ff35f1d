"""Parameters, QoS overrides, diagnostics and simulated time, on a minimal node."""

import sys
from pathlib import Path

import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import DescribeParameters, ListParameters
from rclpy.qos import ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from acoustic_regions.ros.main import EXIT_USER_ERROR
from acoustic_regions.settings.registry import get_declarations
from support.ros import get_values, write_params_file

ROBOT_YAML = Path(__file__).parents[3] / "config" / "robot.yaml"
NODE_SCRIPT = """
import sys, types
from std_msgs.msg import Empty
from std_srvs.srv import Trigger
from acoustic_regions.common.errors import SettingsError
from acoustic_regions.ros.main import main
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.transport import qos

def start(context):
    state = {"escaped": "\\x1b[2J"}

    def set_model(model):
        raise SettingsError(f"no model in {model}")

    def freeze_model(request):
        context.report_parameter("frozen", True)
        return "frozen"

    context.register_parameter_handler("event_threshold", lambda v: state.update(threshold=v))
    context.register_parameter_handler("frozen", lambda v: state.update(frozen=v))
    context.register_parameter_handler("model", set_model)
    context.create_service(Trigger, "freeze", freeze_model)
    for topic in ("first", "second"):
        context.create_publisher(Empty, topic, qos.RELIABLE)
    context.create_polled_subscription(Empty, "first", qos.RELIABLE)
    context.diagnostics.add_status("state", lambda: Health(Level.OK, "", state))

sys.modules["acoustic_regions.ros.nodes.topic_model"] = types.SimpleNamespace(start=start)
sys.exit(main("topic_model"))
"""


def start_node(graph, *ros_args):
    return graph.run([sys.executable, "-c", NODE_SCRIPT, "--ros-args", *ros_args])


def start_with_sections(graph, tmp_path, sections):
    params_file = write_params_file(tmp_path / "params.yaml", sections)
    return start_node(graph, "-r", "__ns:=/robot", "--params-file", params_file)


def test_parameters_are_own_settings_with_descriptors(graph):
    start_node(graph, "--params-file", ROBOT_YAML, "-p", "region_seconds:=60")
    names = graph.call_service(ListParameters, "topic_model/list_parameters").result.names
    assert set(names) & set(get_declarations()) == set(get_declarations("topic_model"))
    assert graph.get_parameter("topic_model", "region_seconds") == 60.0
    (descriptor,) = graph.call_service(
        DescribeParameters, "topic_model/describe_parameters", names=["region_seconds"]
    ).descriptors
    declaration, (limits,) = get_declarations()["region_seconds"], descriptor.floating_point_range
    assert descriptor.description == declaration.description
    assert (limits.from_value, limits.to_value) == declaration.limits


def test_change_is_applied_whole_or_rejected(graph):
    start_node(graph)
    assert graph.set_parameters("topic_model", event_threshold=7).successful
    for changes, reason in [
        ({"event_threshold": -1}, "must be from"),
        ({"event_threshold": float("nan")}, "event_threshold"),
        ({"event_threshold": "high"}, "must be a number"),
        ({"event_threshold": 9.0, "model": "absent"}, "no model in absent"),
        ({"region_seconds": 90.0}, "read-only"),
        ({"use_sim_time": True}, "read-only"),
    ]:
        result = graph.set_parameters("topic_model", **changes)
        assert not result.successful
        assert reason in result.reason
    assert graph.get_parameter("topic_model", "event_threshold") == 7

    graph.call_service(Trigger, "freeze")
    assert graph.get_parameter("topic_model", "frozen") is True
    values = get_values(graph.wait_for_status("/state"))
    assert values["threshold"] == "7.00"
    assert "frozen" not in values


def test_qos_override_changes_only_its_endpoint(graph, tmp_path):
    overrides = {"/robot/first": {"publisher": {"reliability": "best_effort"}}}
    start_with_sections(graph, tmp_path, {"/**": {"qos_overrides": overrides}})

    def get_reliability(get_endpoints, topic):
        return graph.wait_until(lambda: get_endpoints(topic))[0].qos_profile.reliability

    assert [
        get_reliability(graph.node.get_publishers_info_by_topic, "/robot/first"),
        get_reliability(graph.node.get_publishers_info_by_topic, "/robot/second"),
        get_reliability(graph.node.get_subscriptions_info_by_topic, "/robot/first"),
    ] == [ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE, ReliabilityPolicy.RELIABLE]


def test_bad_qos_override_is_user_error(graph, tmp_path):
    overrides = {"qos_overrides./robot/first.publisher.reliability": "sometimes"}
    process = start_with_sections(graph, tmp_path, {"/**": overrides})
    assert process.wait() == EXIT_USER_ERROR
    assert "sometimes" in process.output.splitlines()[-1]


def test_section_that_matches_no_running_node_is_reported(graph, tmp_path):
    sections = {
        "topic_model": {"seed": 1},
        "/robot/topic_modle": {"seed": 2},
        "/test": {"seed": 3},
        "controller_server": {"odom_topic": "odom", "controller_frequency": 20.0},
    }
    process = start_with_sections(graph, tmp_path, sections)
    status = graph.wait_for_status("/robot/parameters", lambda s: s.level == DiagnosticStatus.WARN)
    assert status.name == "robot/topic_model: parameters"
    assert status.message.split("`")[1::2] == ["/topic_model", "/robot/topic_modle"]
    assert status.message in process.output


def test_diagnostics_follow_simulated_time_and_escape_text(graph):
    start_node(graph, "-p", "use_sim_time:=true")
    assert graph.get_parameter("topic_model", "use_sim_time") is True
    messages = graph.record_topic(DiagnosticArray, "/diagnostics")
    publisher, clock = graph.create_publisher(Clock, "/clock", subscribers=1), Clock()
    for clock.clock.sec in (500, 20):
        graph.wait_until(
            lambda: (
                publisher.publish(clock)
                or (messages and messages[-1].header.stamp.sec == clock.clock.sec)
            )
        )
    assert publisher.get_subscription_count() == 1
    assert get_values(messages[-1].status[0])["escaped"] == r"\x1b[2J"
