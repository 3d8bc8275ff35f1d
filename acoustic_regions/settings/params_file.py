"""Read ROS parameter files without ROS, so that the command line and the nodes agree on them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import yaml

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.settings.declare import Setting
from acoustic_regions.settings.registry import NODE_SETTINGS, get_declarations
from acoustic_regions.settings.yaml_file import read_yaml

_SECTION_KEY = "ros__parameters"
_ROS_PARAMETERS = ("use_sim_time", "qos_overrides", "start_type_description_service")
_USE_SIM_TIME = Setting(bool, False, "Follow /clock.")
_WILDCARD_PATTERNS = {"*": r"/\w+", "**": r"(/\w+)*"}
# `ros2 param dump` writes an unset parameter as null.
_KEYWORDS = {"y": True, "n": False, "null": None, **yaml.SafeLoader.bool_values}


@dataclass(frozen=True)
class Section:
    """The parameters of one node name or wildcard pattern."""

    source: str
    """The file's path, or the command-line rule, for error messages."""
    node_pattern: str
    """A fully qualified node name, in which `*` matches one token and `**` any number."""
    entries: tuple[tuple[str, yaml.Node], ...]
    """Parameter names and unparsed values. The names of nested mappings are joined by dots."""

    @property
    def node_name(self) -> str:
        """The last token of `node_pattern`."""
        return self.node_pattern.rpartition("/")[2]

    @property
    def is_wildcard(self) -> bool:
        """Whether the section applies to nodes of any name."""
        return self.node_name in _WILDCARD_PATTERNS

    def matches_node(self, full_name: str) -> bool:
        """Return whether the section applies to the node `full_name`, by rcl's wildcard rules."""
        tokens = self.node_pattern.split("/")[1:]
        pattern = "".join(_WILDCARD_PATTERNS.get(each, f"/{re.escape(each)}") for each in tokens)
        return re.fullmatch(pattern, full_name) is not None

    def has_our_settings(self) -> bool:
        """Return whether the section is meant for this package, and not for another node.

        Nav2's nodes share a few names with ours, such as `odom_topic`, among many of their own.
        """
        names = {name for name, _ in self.entries if not is_ros_parameter(name)}
        return 2 * len(names & get_declarations().keys()) > len(names)

    def parse_values(self) -> dict[str, object]:
        """Return the validated values by name, with ROS's own parameters among them."""
        declarations = get_declarations() | {"use_sim_time": _USE_SIM_TIME}
        values: dict[str, object] = {}
        try:
            for name, node in self.entries:
                if name in values:
                    raise SettingsError(f"line {node.start_mark.line + 1}: {name} is given twice")
                if setting := declarations.get(name):
                    is_text = setting.value_type is str and isinstance(node, yaml.ScalarNode)
                    value = node.value if is_text else _parse_value(node)
                    values[name] = setting.validate_value(name, value)
                elif is_ros_parameter(name):
                    values[name] = _parse_value(node)
                else:
                    similar_name = find_similar_setting(name)
                    hint = f" (did you mean {similar_name}?)" if similar_name else ""
                    raise SettingsError(f"there is no setting {name!r}{hint}")
        except SettingsError as error:
            raise SettingsError(f"{self.source}: {error}") from error
        return values


def read_sections(path: Path) -> list[Section]:
    """Return every section of the parameter file `path`, in file order."""
    return list(_find_sections(path, read_yaml(path), ""))


def read_params(path: Path) -> dict[str, object]:
    """Return the validated settings of this package's nodes, in any namespace, from `path`.

    Other nodes' sections are ignored. A node's own section outranks a wildcard's.
    """
    sections = read_sections(path)
    wildcard = [each for each in sections if each.is_wildcard]
    named = [each for each in sections if each.node_name in {*NODE_SETTINGS, "pipeline"}]
    if not wildcard and not named:
        raise SettingsError(f"{path}: has no `{_SECTION_KEY}` for `/**` or for one of our nodes")
    return _merge_sections(wildcard) | _merge_sections(named)


def find_similar_setting(name: str) -> str | None:
    """Return the setting that `name` is, or is most likely a misspelling of."""
    return next(iter(get_close_matches(name.lower(), get_declarations(), n=1)), None)


def _merge_sections(sections: Iterable[Section]) -> dict[str, object]:
    """Return the settings of `sections`, which must agree on each value."""
    merged: dict[str, object] = {}
    for section in sections:
        for name, value in section.parse_values().items():
            if not is_ros_parameter(name) and merged.setdefault(name, value) != value:
                raise SettingsError(
                    f"{section.source}: {name} is given as both {merged[name]!r} and {value!r}"
                )
    return merged


def is_ros_parameter(name: str) -> bool:
    """Return whether rclpy itself defines the parameter `name`."""
    return name.partition(".")[0] in _ROS_PARAMETERS


def _find_sections(path: Path, tree: yaml.Node | None, node_pattern: str) -> Iterator[Section]:
    if not isinstance(tree, yaml.MappingNode):
        location = f"`{node_pattern}`" if node_pattern else "the file"
        raise SettingsError(f"{path}: {location} must lead to a `{_SECTION_KEY}:` section")
    for key, child in tree.value:
        if key.value != _SECTION_KEY:
            yield from _find_sections(path, child, f"{node_pattern}/{str(key.value).strip('/')}")
        elif isinstance(child, yaml.MappingNode):
            yield Section(str(path), node_pattern, tuple(_flatten_mapping(child, "")))
        else:
            raise SettingsError(f"{path}: `{_SECTION_KEY}` must hold lines of `name: value`")


def _flatten_mapping(mapping: yaml.MappingNode, prefix: str) -> Iterator[tuple[str, yaml.Node]]:
    for key, child in mapping.value:
        if isinstance(child, yaml.MappingNode):
            yield from _flatten_mapping(child, f"{prefix}{key.value}.")
        else:
            yield f"{prefix}{key.value}", child


def _parse_value(node: yaml.Node) -> object:
    """Infer the type as rcl does. PyYAML would read `1e-3` as text and `1:30` as 90."""
    if isinstance(node, yaml.SequenceNode):
        return [_parse_value(child) for child in node.value]
    if not isinstance(node, yaml.ScalarNode) or node.style:
        return node.value
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(node.value)
    return _KEYWORDS.get(node.value.lower(), node.value)
