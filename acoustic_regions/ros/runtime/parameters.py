"""Expose an executable's settings as ROS parameters, and apply changes at run time."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter

from acoustic_regions.common.errors import AcousticRegionsError, SettingsError
from acoustic_regions.common.text import escape_control_characters
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.runtime.overrides import (
    get_section_names,
    read_sources,
    resolve_overrides,
)
from acoustic_regions.settings.declare import Setting
from acoustic_regions.settings.params_file import Section
from acoustic_regions.settings.registry import get_declarations

# Time for the other nodes of a launch to start and be discovered.
_DISCOVERY_SECONDS = 5.0


class NodeParameters:
    """The values of a node's parameters. A setting is read-only unless it has a handler."""

    def __init__(self, node: Node, executable: str, lock: AbstractContextManager[Any]) -> None:
        """Resolve the overrides in `sys.argv`. Handlers will run while `lock` is held."""
        self._node, self._lock = node, lock
        self._declarations = get_declarations(executable)
        self._handlers: dict[str, Callable[[Any], object]] = {}
        self._is_reporting = False
        self._start_time = time.monotonic()
        sources = list(read_sources(sys.argv))
        full_name = node.get_fully_qualified_name()
        self.values = resolve_overrides(sources, executable, full_name)
        """The parameters that have been set, by name. Other settings have their defaults."""
        self.unused_sections = _select_unmatched_sections(
            (each for sections in sources for each in sections if each.has_our_settings()),
            get_section_names(executable, full_name),
        )
        """The sections that hold this package's settings and do not apply to this process."""

    def register_handler(self, name: str, handler: Callable[[Any], object]) -> None:
        """Make the setting `name` writable. Call this before `declare_settings`."""
        self._handlers[name] = handler

    def declare_settings(self) -> None:
        """Declare every setting of the executable on the node, and start accepting changes."""
        for name, setting in self._declarations.items():
            descriptor = _build_descriptor(setting, writable=name in self._handlers)
            self._node.declare_parameter(
                name, self._get_value(name), descriptor, ignore_override=True
            )
        self._node.add_on_set_parameters_callback(self._apply_changes)

    def report_value(self, name: str, value: object) -> None:
        """Set the writable parameter `name` to `value` without calling its handler."""
        with self._lock:
            self.values[name], self._is_reporting = value, True
            try:
                if self._node.has_parameter(name):
                    self._node.set_parameters([Parameter(name, value=value)])
            finally:
                self._is_reporting = False

    def check_sections(self, *, wait_for_discovery: bool) -> Health:
        """Warn of each section in `unused_sections` that matches no other running node either."""
        if wait_for_discovery and time.monotonic() - self._start_time < _DISCOVERY_SECONDS:
            return Health(Level.OK, "discovering nodes")
        node_names = [
            section_name
            for name, namespace in self._node.get_node_names_and_namespaces()
            for section_name in get_section_names(name, f"{namespace.rstrip('/')}/{name}")
        ]
        warnings = [
            f"{section.source}: the section `{section.node_pattern}` matches no running node, "
            f"so its settings are ignored (this node is {self._node.get_fully_qualified_name()})"
            for section in _select_unmatched_sections(self.unused_sections, node_names)
        ]
        if warnings:
            return Health(Level.WARN, "; ".join(warnings))
        return Health(Level.OK, "every section matches a node")

    def _get_value(self, name: str) -> object:
        return self.values.get(name, self._declarations[name].default)

    def _apply_changes(self, parameters: list[Parameter]) -> SetParametersResult:
        """Apply all of `parameters`, or none of them."""
        with self._lock, ExitStack() as rollback:
            if self._is_reporting:
                return SetParametersResult(successful=True)
            try:
                for name, value in self._validate_changes(parameters).items():
                    previous = self._get_value(name)
                    self._handlers[name](value)
                    self.values[name] = value
                    rollback.callback(self._restore_value, name, previous)
            except AcousticRegionsError as error:
                reason = escape_control_characters(str(error))
                return SetParametersResult(successful=False, reason=reason)
            rollback.pop_all()
        return SetParametersResult(successful=True)

    def _validate_changes(self, parameters: list[Parameter]) -> dict[str, object]:
        changes = {}
        for parameter in parameters:
            name = parameter.name
            if name in self._handlers:
                changes[name] = self._declarations[name].validate_value(name, parameter.value)
            elif self._node.has_parameter(name):  # otherwise a new endpoint is declaring its QoS
                raise SettingsError(f"{name} is read-only: it is read once, at start-up")
        return changes

    def _restore_value(self, name: str, value: object) -> None:
        self.values[name] = value
        with suppress(AcousticRegionsError):
            self._handlers[name](value)


def _select_unmatched_sections(sections: Iterable[Section], node_names: list[str]) -> list[Section]:
    return [each for each in sections if not any(map(each.matches_node, node_names))]


def _build_descriptor(setting: Setting, *, writable: bool) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=setting.description,
        read_only=not writable,
        # `ros2 param set` sends `5` as an integer. `Setting.validate_value` checks the type.
        dynamic_typing=setting.default is None or (writable and setting.value_type is float),
    )
    if setting.limits:
        low, high = map(setting.value_type, setting.limits)
        if setting.value_type is float:
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    return descriptor
