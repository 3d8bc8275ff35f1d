"""Listen to a microphone or an audio topic, and publish regions, events, footsteps and speech."""

from launch import LaunchDescription
from launch_ros.actions import Node

from acoustic_regions.ros.launching import Argument, LaunchScope, build_description
from acoustic_regions.settings.registry import PIPELINE_NODES

ARGUMENTS = [
    Argument("use_composition", "false: one process for each node.", "true", bool),
    Argument("use_sim_time", "true: follow /clock, and save no model.", None, bool, "use_sim_time"),
    Argument("device", "Microphone, as `acoustic-regions devices` names it.", parameter="device"),
    Argument("audio_topic", "A driver's topic, in place of a device.", parameter="audio_topic"),
    Argument("audio_format", "That topic's format, as s16le:16000:1.", parameter="audio_format"),
    Argument("publish_audio", "true: publish the microphone's audio.", None, bool, "publish_audio"),
    Argument("model", "Model directory, in place of the one in ROS_HOME.", parameter="model"),
    Argument("odom_topic", "Odometry topic, in place of `odom`.", parameter="odom_topic"),
    Argument("tf_topic", "Remaps `tf`. In a namespace, /tf selects the global topic."),
    Argument("tf_static_topic", "Remaps `tf_static`."),
    Argument("region_map", "true: also publish a map of the regions.", "false", bool),
    Argument("speed_policy", "A policy file. Starts the speed governor.", parameter="policy"),
]
SEPARATE_NODES = [node for node in PIPELINE_NODES if node != "player"]
RESPAWN_SECONDS = 2.0
# Nav2's own speed limits reach the controller only while the governor runs.
GOVERNOR_RESPAWN_SECONDS = 0.2


def create_nodes(scope: LaunchScope) -> list[Node]:
    """Return the nodes that the arguments select."""
    values = scope.values
    executables = ["pipeline"] if values["use_composition"] else SEPARATE_NODES
    respawn_seconds = dict.fromkeys(executables, RESPAWN_SECONDS)
    if values["region_map"]:
        respawn_seconds["region_map"] = RESPAWN_SECONDS
    if values["speed_policy"]:
        respawn_seconds["speed_governor"] = GOVERNOR_RESPAWN_SECONDS
    remappings = {"tf": values["tf_topic"], "tf_static": values["tf_static_topic"]}
    return [
        scope.create_node(executable, respawn_seconds=seconds, remappings=remappings)
        for executable, seconds in respawn_seconds.items()
    ]


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments and the nodes."""
    return build_description(ARGUMENTS, create_nodes)
