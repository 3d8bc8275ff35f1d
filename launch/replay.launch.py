"""Play a file or a bag through the nodes, and exit at its end. No saved model is written."""

from launch import LaunchDescription
from launch_ros.actions import Node

from acoustic_regions.ros.launching import Argument, LaunchScope, build_description

ARGUMENTS = [
    Argument("input", "An audio or video file, or a bag. Required.", parameter="input"),
    Argument("speed", "Times real time. 0: as fast as possible.", "1.0", float, "speed"),
    Argument("model", "Directory of the initial model. Empty: a new one.", "", str, "model"),
    Argument("audio_format", "A bag topic's format, as s16le:16000:1.", parameter="audio_format"),
    Argument(
        "wait_for_subscribers",
        "Subscribers of acoustic_region to wait for.",
        "0",
        int,
        "wait_for_subscribers",
    ),
]


def create_nodes(scope: LaunchScope) -> list[Node]:
    """Return a `pipeline` that replays `input`."""
    if not scope.values["input"]:  # `pipeline` would open the microphone
        raise RuntimeError("the launch argument `input` is required: give a file or a bag")
    return [scope.create_node("pipeline")]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments and the node."""
    return build_description(ARGUMENTS, create_nodes)
