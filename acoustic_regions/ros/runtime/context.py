"""The rclpy node of a process, shared by one of our nodes or, in `pipeline`, by several."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from rclpy.exceptions import NameValidationException
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.ros.runtime.clock import SimulatedClock
from acoustic_regions.ros.runtime.compiler import Compiler
from acoustic_regions.ros.runtime.diagnostics import Diagnostics
from acoustic_regions.ros.runtime.endpoints import Endpoints
from acoustic_regions.ros.runtime.event_loop import EventLoop
from acoustic_regions.ros.runtime.home import PersistentFlag, get_home_directory
from acoustic_regions.ros.runtime.parameters import NodeParameters
from acoustic_regions.settings.declare import Group
from acoustic_regions.settings.nodes import ModelSettings, PlayerSettings
from acoustic_regions.settings.registry import get_settings_groups


class NodeContext(Endpoints):
    """Gives each node its endpoints, settings, time, diagnostics and state directory."""

    def __init__(self, executable: str, loop: EventLoop, exit_stack: ExitStack) -> None:
        node = _create_node(executable, exit_stack)
        self._parameters = NodeParameters(node, executable, loop.lock)
        super().__init__(node, loop, self._parameters.values)
        self.exit_stack = exit_stack
        """Unwinds when the process ends, after the last callback and while topics still work."""
        self.simulated = bool(self._parameters.values.get("use_sim_time"))
        # Unless simulated, ROS time is the system time, which is far cheaper to read directly.
        self.get_time_ns = SimulatedClock(self).get_time_ns if self.simulated else time.time_ns
        """Returns ROS time, which may pause and jump: it is for stamps, never for watchdogs."""
        self._settings_groups = get_settings_groups(executable)
        has_player = PlayerSettings in self._settings_groups
        self.replaying = has_player and bool(self.get_settings(PlayerSettings).input)
        """Whether this process contains a player."""
        self.live = not (self.simulated or self.replaying)
        """Whether the model and `home` may be written to."""
        self.home = get_home_directory(node.get_namespace())
        self.compiler = Compiler(loop, self.log_info)
        self.diagnostics = Diagnostics(self, self.get_time_ns)
        self.delivery_waiters: list[Callable[[], None]] = []
        """For each output topic, a function that waits until its messages are acknowledged."""

    def get_settings(self, group: type[Group]) -> Group:
        """Return the current values of `group`, which the registry lists for this executable."""
        if group not in self._settings_groups:  # the user's values would be silently ignored
            raise LookupError(f"NODE_SETTINGS does not list {group.__name__} for this executable")
        return group.from_values(self._parameters.values)

    def register_parameter_handler(self, name: str, handler: Callable[[Any], object]) -> None:
        """Let `ros2 param set` change the setting `name`, by calling `handler(value)`.

        `value` has the declared type and range, and the loop's lock is held. To reject it,
        `handler` raises an `AcousticRegionsError` and changes nothing.
        """
        self._parameters.register_handler(name, handler)

    def report_parameter(self, name: str, value: object) -> None:
        """Update the parameter `name`, which has a handler, after a service has changed it."""
        self._parameters.report_value(name, value)

    @property
    def model_path(self) -> Path:
        """The directory that the `model` setting names, or else the one in `home`."""
        model = self.get_settings(ModelSettings).model
        return Path(model).expanduser() if model else self.home / "model"

    def create_persistent_flag(self, name: str) -> PersistentFlag:
        """Return a flag that persists across restarts on a live robot, and not in a replay."""
        return PersistentFlag(self.home / f"{name}.switch" if self.live else None)

    def run(self) -> None:
        """Serve the nodes until the loop stops."""
        self._parameters.declare_settings()
        if self._parameters.unused_sections:
            # A replay may end before discovery does.
            check = partial(self._parameters.check_sections, wait_for_discovery=not self.replaying)
            self.diagnostics.add_status("parameters", check)
        self.loop.add_timer(1.0, self.diagnostics.publish_statuses)
        with self.run_executor():
            self.loop.run()


def _create_node(name: str, exit_stack: ExitStack) -> Node:
    """Initialise rclpy and create the node `name`. `exit_stack` undoes both."""
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        exit_stack.callback(rclpy.shutdown)
        # `use_sim_time` is set once `NodeParameters` has resolved it.
        node = Node(name, parameter_overrides=[Parameter("use_sim_time", value=False)])
    except (RuntimeError, TypeError, ValueError, NameValidationException) as error:
        # rcl's errors about arguments and parameter files span lines and cite its source files.
        raise SettingsError(re.sub(r", at \S+:\d+", "", " ".join(str(error).split()))) from error
    exit_stack.callback(node.destroy_node)
    return node
