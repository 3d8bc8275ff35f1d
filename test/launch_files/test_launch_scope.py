"""The commands that `robot.launch.py` yields alone and inside a parent launch file."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("launch_ros", reason="needs ROS 2's launch_ros")

from launch import LaunchDescription, LaunchService
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteLocal,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch_ros.actions import PushRosNamespace, SetRemap

from acoustic_regions.settings.registry import PIPELINE_NODES

LAUNCH_FILE = str(Path(__file__).parents[2] / "launch" / "robot.launch.py")
PARENT_ARGUMENTS = {
    "namespace": "parent",
    "params_file": "nav2.yaml",
    "use_composition": "False",
    "model": "robot.urdf",
    "use_sim_time": "false",
}


@pytest.fixture
def get_commands(monkeypatch, tmp_path):
    """Return a function that launches actions, and returns each process's command unstarted."""
    commands = []

    def record_command(action, context):
        action.prepare(context)
        commands.append(" ".join(action.process_details["cmd"]).replace("\n...\n", ""))

    def launch_actions(*actions):
        commands.clear()
        service = LaunchService(noninteractive=True)
        service.include_launch_description(LaunchDescription(actions))
        assert service.run() == 0
        return list(commands)

    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    monkeypatch.setattr(ExecuteLocal, "execute", record_command)
    return launch_actions


def include_robot(**arguments):
    return IncludeLaunchDescription(LAUNCH_FILE, launch_arguments=arguments.items())


def declare_parent_arguments():
    return [DeclareLaunchArgument(k, default_value=v) for k, v in PARENT_ARGUMENTS.items()]


def test_included_file_ignores_parent_arguments(get_commands):
    expected = get_commands(include_robot())
    assert get_commands(*declare_parent_arguments(), include_robot()) == expected


def test_included_file_sets_no_parent_argument(get_commands):
    configurations = {}
    record = OpaqueFunction(function=lambda c: configurations.update(c.launch_configurations))
    get_commands(include_robot(), *declare_parent_arguments(), record)
    assert configurations == PARENT_ARGUMENTS


def test_prefixed_arguments_in_parent_equal_bare_arguments_at_top_level(get_commands):
    arguments = {
        "namespace": "ears",
        "params_file": "ours.yaml",
        "use_composition": "false",
        "model": "site",
        "device": "hw:1",
    }
    expected = get_commands(include_robot(**arguments))
    prefixed = {f"acoustic_{name}": value for name, value in arguments.items()}
    assert get_commands(*declare_parent_arguments(), include_robot(**prefixed)) == expected
    assert [Path(each.split()[0]).name for each in expected] == [
        node for node in PIPELINE_NODES if node != "player"
    ]
    for fragment in ("__ns:=/ears", "--params-file ours.yaml", "model:=site", "device:=hw:1"):
        assert fragment in expected[0]


def test_simulated_time_namespace_and_remappings_are_inherited(get_commands):
    parent = [
        DeclareLaunchArgument("use_sim_time", default_value="True"),
        PushRosNamespace("robot1"),
        SetRemap("odom", "wheel/odom"),
        include_robot(tf_topic="/tf", odom_topic="odometry/filtered", region_map="true"),
    ]
    pipeline, region_map = get_commands(GroupAction(parent))
    for command in (pipeline, region_map):
        assert {
            "use_sim_time:=true",
            "__ns:=/robot1",
            "odom:=wheel/odom",
            "tf:=/tf",
            "odom_topic:=odometry/filtered",
        } <= set(command.split())


def test_launch_file_imports_no_library_from_the_venv():
    script = f"import runpy, sys; runpy.run_path({LAUNCH_FILE!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"av", "numba", "scipy", "soundfile", "soxr"} & set(modules)
