"""`robot.launch.py` under launch_testing, with and without composition."""

import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="needs ROS 2's launch_testing")

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription, SetEnvironmentVariable
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing.actions import ReadyToTest
from launch_testing.asserts import assertExitCodes

from acoustic_regions.msg import AcousticRegion, AudioChunk, Footsteps
from acoustic_regions.settings.registry import PIPELINE_NODES
from support.ros import create_graph
from support.ros_audio import create_sender, is_ok, run_driver

LAUNCH_FILE = Path(__file__).parents[2] / "launch" / "robot.launch.py"


@pytest.mark.launch_test
@launch_testing.parametrize(
    "use_composition, process_count", [("true", 1), ("false", len(PIPELINE_NODES) - 1)]
)
def generate_test_description(use_composition, process_count):
    exit_stack = ExitStack()
    graph = exit_stack.enter_context(
        create_graph(Path(exit_stack.enter_context(tempfile.TemporaryDirectory())))
    )
    arguments = {
        "acoustic_namespace": "robot",
        "acoustic_use_composition": use_composition,
        "audio_topic": "driver",
    }
    actions = [
        *(SetEnvironmentVariable(name, graph.env[name]) for name in ("ROS_DOMAIN_ID", "ROS_HOME")),
        IncludeLaunchDescription(
            PythonLaunchDescriptionSource(str(LAUNCH_FILE)), launch_arguments=arguments.items()
        ),
        ReadyToTest(),
    ]
    return LaunchDescription(actions), {"graph": graph, "exit_stack": exit_stack}


class TestRunning(unittest.TestCase):
    def test_publishes_region_and_no_footsteps(self, graph):
        labels = graph.record_topic(AcousticRegion, "/robot/acoustic_region")
        footsteps = graph.record_topic(Footsteps, "/robot/footsteps")
        with run_driver(create_sender(graph.create_publisher(AudioChunk, "/robot/driver"))):
            assert graph.wait_for_message(labels, is_ok).region >= 0
            assert not graph.wait_for_message(footsteps, lambda message: message.hearing).detected


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_nodes_exit_cleanly_and_save_model(self, proc_info, graph, exit_stack, process_count):
        with exit_stack:
            assertExitCodes(proc_info)
            assert len(proc_info.process_names()) == process_count
            assert (graph.ros_home / "acoustic_regions/robot/model/regions.npz").exists()
