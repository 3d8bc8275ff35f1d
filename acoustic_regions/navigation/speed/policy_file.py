"""Read and validate a speed policy file."""

import difflib
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.navigation.speed.policy import FULL_SPEED, Policy, normalize_name
from acoustic_regions.settings.yaml_file import read_yaml

_CONDITION_KEYS = ("footsteps", "speech", "surprise", "unnamed", "unknown", "deaf")
_KEYS = ("regions", *_CONDITION_KEYS, "max_speed", "hold_seconds")
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+))\s*(%|percent|m/s|s|)")


class _NodeError(Exception):
    """An invalid YAML node. The message starts with its line number."""

    def __init__(self, node: yaml.Node, cause: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {cause}")


def read_policy(path: Path) -> Policy:
    """Read the policy at `path`, or raise a `SettingsError` with the line number and the cause."""
    # Nodes are not converted to values, so region names such as `no` and `1.10` remain text.
    root = read_yaml(path)
    if root is None:
        raise SettingsError(f"{path}: the policy is empty")
    try:
        return _parse_policy(root)
    except _NodeError as error:
        raise SettingsError(f"{path}: {error}") from error


def _parse_policy(root: yaml.Node) -> Policy:
    nodes = _parse_top_level(root)
    max_speed = _parse_number(nodes, "max_speed", "m/s", 0.01, 50)
    entries = _parse_mapping(nodes["regions"], "regions", "ward: 30%") if "regions" in nodes else ()
    regions = {name: _parse_limit(name, node, max_speed) for name, _, node in entries}
    limits = {
        key: _parse_limit(key, nodes[key], max_speed) for key in _CONDITION_KEYS if key in nodes
    }
    if not regions and not limits:
        raise _NodeError(root, "the policy has no limits")
    # An unknown region may be any region, and while the robot is deaf any condition may hold.
    limits.setdefault("unknown", min([limits.get("unnamed", FULL_SPEED), *regions.values()]))
    limits.setdefault("deaf", min([*limits.values(), *regions.values()]))
    hold_seconds = _parse_number(nodes, "hold_seconds", "s", 0.5, 600) or Policy.hold_seconds
    return Policy(regions, max_speed=max_speed, hold_seconds=hold_seconds, **limits)


def _parse_top_level(root: yaml.Node) -> dict[str, yaml.Node]:
    """Return the value nodes by key. A space or a hyphen in a key stands for an underscore."""
    nodes: dict[str, yaml.Node] = {}
    for name, key_node, value_node in _parse_mapping(root, "a policy", "footsteps: 30%"):
        key = re.sub("[ -]", "_", name)
        if key not in _KEYS:
            matches = difflib.get_close_matches(key, _KEYS, 1)
            hint = f"did you mean {matches[0]}?" if matches else "indent a region under `regions:`"
            raise _NodeError(key_node, f"{name!r} is not one of {', '.join(_KEYS)}; {hint}")
        if nodes.setdefault(key, value_node) is not value_node:
            raise _NodeError(key_node, f"{key} is given twice")
    return nodes


def _parse_mapping(
    node: yaml.Node, description: str, example: str
) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    """Yield the normalised key, the key node and the value node of each entry."""
    if isinstance(node, yaml.ScalarNode) and not node.value:
        return
    if not isinstance(node, yaml.MappingNode):
        kind = "a list" if isinstance(node, yaml.SequenceNode) else "a single value"
        raise _NodeError(node, f"{description} must be lines such as `{example}`, got {kind}")
    keys = set()
    for key_node, value_node in node.value:
        key = _get_text(key_node)
        if not key or key in keys:
            raise _NodeError(key_node, f"{key!r} is given twice" if key else "a name is missing")
        keys.add(key)
        yield key, key_node, value_node


def _get_text(node: yaml.Node) -> str:
    return normalize_name(node.value) if isinstance(node, yaml.ScalarNode) else ""


def _parse_quantity(node: yaml.Node) -> tuple[float, str]:
    """Return the number and its unit, or NaN and no unit."""
    match = _QUANTITY.fullmatch(_get_text(node))
    return (float(match[1].replace(",", ".")), match[2]) if match else (math.nan, "")


def _parse_number(
    nodes: Mapping[str, yaml.Node], key: str, unit: str, low: float, high: float
) -> float | None:
    if (node := nodes.get(key)) is None:
        return None
    value, actual_unit = _parse_quantity(node)
    if actual_unit not in ("", unit) or not low <= value <= high:
        raise _NodeError(
            node, f"{key} must be from {low:g} to {high:g} {unit}, got {_get_text(node)!r}"
        )
    return value


def _parse_limit(name: str, node: yaml.Node, max_speed: float | None) -> float:
    """Return the limit in percent."""
    if _get_text(node) == "none":
        return FULL_SPEED
    value, unit = _parse_quantity(node)
    entry = f"{name!r} is {_get_text(node)!r}"
    if value == 0:
        raise _NodeError(
            node, f"{entry}, which Nav2 takes for no limit, not for stop; give a speed, or `none`"
        )
    if unit in ("", "s"):
        raise _NodeError(node, f"{entry}, but a limit is written `30%`, `0.3 m/s` or `none`")
    if unit == "m/s":
        if max_speed is None:
            raise _NodeError(
                node,
                f"{entry}, so the policy needs `max_speed`, the robot's top speed in m/s: "
                "Nav2 speeds up to a limit that is above it",
            )
        value = round(FULL_SPEED * value / max_speed, 9)
    if not 1 <= value <= FULL_SPEED:
        raise _NodeError(node, f"{entry}, but a limit is from 1% to 100% of the top speed")
    return value
