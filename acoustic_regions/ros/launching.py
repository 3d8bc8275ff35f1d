"""Argument scoping and process supervision for the launch files.

`ros2 launch` imports this with the system's Python, so it may import only what ROS itself installs.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
)
from launch.conditions import IfCondition
from launch.events import matches_action
from launch.events.process import ProcessExited, ShutdownProcess
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import Parameter

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.ros.main import EXIT_USER_ERROR
from acoustic_regions.settings.params_file import read_sections

PACKAGE = "acoustic_regions"
PREFIX = "acoustic_"
# Nav2 and robot descriptions use these names too, so an included file reads them only with PREFIX.
_PREFIX_REQUIRED = ("namespace", "params_file", "use_composition", "model")


@dataclass(frozen=True)
class Argument:
    """A launch argument. It can also be given with `PREFIX`, which takes precedence."""

    name: str
    description: str
    default: str | None = None
    """The text that replaces a missing or empty argument."""
    value_type: type = str
    parameter: str = ""
    """The parameter that the argument or its default overrides, if any."""


COMMON_ARGUMENTS = (
    Argument("namespace", "Namespace of the nodes, their topics and the saved model."),
    Argument(
        "params_file", "Parameter file. Other arguments outrank it. Empty: config/robot.yaml."
    ),
)


class LaunchScope:
    """The arguments of one launch file, which neither inherits nor changes another file's."""

    def __init__(self, context: LaunchContext, arguments: Sequence[Argument]) -> None:
        self._context, self._arguments = context, arguments
        self.is_top_level = _is_top_level(context)
        self.values = {argument.name: self._read_argument(argument) for argument in arguments}
        """Each argument in its `value_type`, or None if it is empty and has no default."""

    def create_node(
        self,
        executable: str,
        *,
        respawn_seconds: float | None = None,
        remappings: Mapping[str, str | None] | None = None,
    ) -> Node:
        """Return the action that runs `executable`, and restarts it after `respawn_seconds`.

        A remapping to None is skipped.
        """
        return Node(
            package=PACKAGE,
            executable=executable,
            namespace=self.values["namespace"],
            # In `parameters`, a missing file would be skipped with only a warning.
            ros_arguments=["--params-file", str(self._select_params_file(executable))],
            parameters=[
                Parameter(each.parameter, self.values[each.name], value_type=each.value_type)
                for each in self._arguments
                if each.parameter and self.values[each.name] is not None
            ],
            remappings=[rule for rule in (remappings or {}).items() if rule[1]],
            output="screen",
            respawn=respawn_seconds is not None,
            respawn_delay=respawn_seconds,
            on_exit=lambda event, _: self._handle_exit(event, respawn_seconds is not None),
        )

    def _select_params_file(self, executable: str) -> Path:
        default_path = Path(get_package_share_directory(PACKAGE), "config", "robot.yaml")
        path = Path(self.values["params_file"] or default_path).expanduser()
        if executable == "speed_governor":
            try:
                read_sections(path)
            except SettingsError:  # this stops the other nodes, and the `deaf` limit must apply
                return default_path
        return path

    def _read_argument(self, argument: Argument) -> Any:
        configurations, name = self._context.launch_configurations, argument.name
        is_prefixed = PREFIX + name in configurations
        if is_prefixed:
            text = configurations[PREFIX + name]
        else:
            is_visible = self.is_top_level or name not in _PREFIX_REQUIRED
            text = configurations.get(name, "") if is_visible else ""
        if (text := text or argument.default) is None:
            return None
        try:
            if argument.value_type is not bool:
                return argument.value_type(text)
            value = IfCondition(text).evaluate(self._context)
        except Exception as error:  # launch raises a type of its own for a malformed condition
            expected = argument.value_type.__name__
            raise RuntimeError(f"{name} must be of type {expected}, not {text!r}") from error
        # A parent's `use_sim_time` is inherited, but Nav2 declares `false` as a mere default.
        is_inherited = name == "use_sim_time" and not (self.is_top_level or is_prefixed)
        return None if is_inherited and not value else value

    def _handle_exit(self, event: ProcessExited, respawns: bool) -> Action | None:
        """End a top-level launch if a node has failed for good. Otherwise cancel its respawn."""
        is_final = event.returncode == EXIT_USER_ERROR if respawns else event.returncode != 0
        if self._context.is_shutdown or not is_final:
            return None
        if self.is_top_level:
            # A `Shutdown` action would give `ros2 launch` the exit code 0.
            raise RuntimeError(f"{event.process_name} failed: its error is printed above")
        return EmitEvent(event=ShutdownProcess(process_matcher=matches_action(event.action)))


def build_description(
    arguments: Sequence[Argument], create_nodes: Callable[[LaunchScope], list[Node]]
) -> LaunchDescription:
    """Return a description that runs `create_nodes`, with `COMMON_ARGUMENTS` and `arguments`."""
    arguments = (*COMMON_ARGUMENTS, *arguments)
    # These serve `--show-args`. They come last, so that a default is not taken for a given value.
    declarations = [
        DeclareLaunchArgument(name, default_value=each.default or "", description=description)
        for each in arguments
        for name, description in (
            (each.name, each.description),
            (PREFIX + each.name, f"`{each.name}`, for a launch file that includes this one."),
        )
        if name == each.name or each.name in _PREFIX_REQUIRED
    ]
    nodes = OpaqueFunction(function=lambda context: create_nodes(LaunchScope(context, arguments)))
    return LaunchDescription([GroupAction([nodes, *declarations])])


def _is_top_level(context: LaunchContext) -> bool:
    """Return whether the current file is all that is launched.

    `ros2 launch` starts from a root description whose only entity includes the user's file.
    """
    local_values = context.get_locals_as_dict()
    root = getattr(local_values.get("event"), "launch_description", None)
    if root is None or len(root.entities) != 1:
        return False
    (entity,), current_file = root.entities, local_values.get("current_launch_file_path")
    if current_file is None:  # the description was given to a `LaunchService` directly
        return True
    return (
        isinstance(entity, IncludeLaunchDescription)
        and Path(entity.launch_description_source.location).resolve()
        == Path(current_file).resolve()
    )
