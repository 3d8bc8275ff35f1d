"""The launch files, run by the real `ros2 launch`."""

from pathlib import Path

import psutil
import pytest

pytest.importorskip("ros2launch", reason="needs the `ros2 launch` command")

from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.msg import AcousticRegion
from support.command import read_rows, run_successfully, write_wav
from support.microphone import DEVICE, VirtualMicrophone
from support.ros import write_params_file

LAUNCH_DIRECTORY = Path(__file__).parents[2] / "launch"
PARENT_FILE = f"""
from launch import LaunchDescription
from launch.actions import ExecuteProcess, IncludeLaunchDescription

def generate_launch_description():
    ours = IncludeLaunchDescription({str(LAUNCH_DIRECTORY / "robot.launch.py")!r})
    return LaunchDescription([ours, ExecuteProcess(cmd=["sleep", "infinity"])])
"""


def start_launch(graph, file, env=None, **arguments):
    assignments = [f"{name}:={value}" for name, value in arguments.items()]
    return graph.run(["ros2", "launch", LAUNCH_DIRECTORY / file, *assignments], env)


def has_region(label):
    return label.status == AcousticRegion.OK


def test_killed_node_is_respawned_and_keeps_its_model(graph, tmp_path):
    params_file = write_params_file(tmp_path / "params.yaml", {"/**": {"device": DEVICE}})
    labels = graph.record_topic(AcousticRegion, "/acoustic_region")
    with VirtualMicrophone() as microphone:
        microphone.play(synthesize_walk([0], 240))
        robot = start_launch(graph, "robot.launch.py", microphone.env, params_file=params_file)
        region = graph.wait_for_message(labels, has_region).region
        (pipeline,) = psutil.Process(robot.popen.pid).children()
        pipeline.kill()
        graph.wait_until(lambda: robot.output.count("process started") == 2, "a respawn")
        assert graph.wait_for_message(labels, has_region).region == region
        assert robot.stop() == 0
    assert "finished cleanly" in robot.output
    assert "Traceback" not in robot.output


def test_device_argument_outranks_node_section_and_stays_text(graph, tmp_path):
    params_file = write_params_file(tmp_path / "params.yaml", {"microphone": {"device": "other"}})
    device = 'USB "Mikrofön": - (hw:9,0) #1'
    start_launch(
        graph, "robot.launch.py", device=device, audio_topic="driver", params_file=params_file
    )
    assert graph.get_parameter("/pipeline", "device") == device


def test_bad_setting_ends_top_level_launch_with_error(graph, tmp_path):
    params_file = write_params_file(tmp_path / "params.yaml", {"/**": {"region_seconds": 1}})
    robot = start_launch(graph, "robot.launch.py", params_file=params_file)
    assert robot.wait() == 1
    assert robot.output.count("region_seconds must be from 5") == 1


@pytest.mark.parametrize("params_text", ["/**: {ros__parameters: {region_second: 20}}", "/**: {"])
def test_bad_setting_in_included_file_leaves_governor_at_deaf(graph, tmp_path, params_text):
    speed_limit = pytest.importorskip("nav2_msgs.msg", reason="needs nav2_msgs").SpeedLimit
    (tmp_path / "parent.launch.py").write_text(PARENT_FILE)
    (tmp_path / "policy.yaml").write_text("deaf: 35%\n")
    (tmp_path / "params.yaml").write_text(params_text)
    limits = graph.record_topic(speed_limit, "/speed_limit")
    robot = start_launch(
        graph,
        tmp_path / "parent.launch.py",
        acoustic_params_file=tmp_path / "params.yaml",
        speed_policy=tmp_path / "policy.yaml",
    )
    graph.wait_until(lambda: "pipeline: error" in robot.output, "the pipeline to fail")
    for _ in range(7):  # one a second: past the respawn delay and launch's SIGTERM timeout
        graph.wait_for_status("/speed_governor")
    assert graph.wait_until(lambda: limits)[-1].speed_limit == 35
    assert robot.output.count("process started") == 3
    assert len(psutil.Process(robot.popen.pid).children()) == 2
    assert "failed to terminate" not in robot.output
    assert robot.stop() == 0


def test_replay_matches_label_command_and_exits(graph, tmp_path):
    recording = write_wav(tmp_path / "a walk.wav", synthesize_walk([0, 1], 20))
    run_successfully("label", recording, "--out", tmp_path)
    labels = graph.record_topic(AcousticRegion, "/acoustic_region")
    replay = start_launch(
        graph, "replay.launch.py", input=recording, speed=0, wait_for_subscribers=1
    )
    assert replay.wait() == 0
    expected = [int(row["live_region"]) for row in read_rows(tmp_path / "a walk.regions.csv")]
    graph.wait_until(lambda: len(labels) >= len(expected), "every label")
    assert [label.region for label in labels] == expected
    assert not (graph.ros_home / "acoustic_regions").exists()


def test_failed_replay_ends_launch_with_error(graph, tmp_path):
    replay = start_launch(graph, "replay.launch.py", input=tmp_path / "absent.wav")
    assert replay.wait() == 1
    assert "absent.wav" in replay.output
