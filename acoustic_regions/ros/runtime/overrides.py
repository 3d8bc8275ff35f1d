"""Resolve the parameter files and `-p` rules of a command line to one value per parameter.

rcl merges `-p` into a file's `/**` section, where any node's section outranks it, and it resolves
only for nodes that exist. So the sources are resolved here, after rcl has checked their syntax.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import yaml

from acoustic_regions.settings.params_file import (
    Section,
    find_similar_setting,
    is_ros_parameter,
    read_sections,
)
from acoustic_regions.settings.registry import PIPELINE_NODES, get_declarations

_RULE = re.compile(r"(?:(?P<node>\w+):(?!=))?(?P<name>.+?):=(?P<value>.*)", re.DOTALL)


def read_sources(arguments: Sequence[str]) -> Iterator[list[Section]]:
    """Yield the sections of each `--params-file` and `-p` in `arguments`, in order."""
    for option, argument in pairwise(arguments):
        if option == "--params-file":
            yield read_sections(Path(argument))
        elif option in ("-p", "--param") and (rule := _RULE.fullmatch(argument)):
            node_pattern = f"/**/{rule['node']}" if rule["node"] else "/**"
            if value := yaml.compose(rule["value"], yaml.SafeLoader):
                source = f"{option} {argument.splitlines()[0]}"
                yield [Section(source, node_pattern, ((rule["name"], value),))]


def get_section_names(executable: str, full_name: str) -> list[str]:
    """Return the node names whose sections apply to the process, in increasing precedence.

    `pipeline` also obeys the sections of the nodes that it composes, so one file serves both
    values of `use_composition`.
    """
    namespace = full_name.rpartition("/")[0]
    composed_nodes = PIPELINE_NODES if executable == "pipeline" else ()
    return [full_name, *(f"{namespace}/{node}" for node in composed_nodes)]


def resolve_overrides(
    sources: Sequence[Sequence[Section]], executable: str, full_name: str
) -> dict[str, object]:
    """Return the values that `sources` give to `executable`, running as the node `full_name`.

    A later source outranks an earlier one. Within a source, a node's section outranks a wildcard's.
    """
    overrides: dict[str, object] = {}
    for sections in sources:
        for section in sections:
            if section.is_wildcard and section.matches_node(full_name):
                overrides |= _parse_own_values(section, executable)
        for node_name in get_section_names(executable, full_name):
            for section in sections:
                if not section.is_wildcard and section.matches_node(node_name):
                    values = _parse_own_values(section, executable)
                    if node_name != full_name:  # `player:` must not turn a robot into a replay
                        values.pop("input", None)
                    overrides |= values
    return overrides


def _parse_own_values(section: Section, executable: str) -> dict[str, object]:
    """Parse `section` without the other nodes' settings, whose errors those nodes report."""
    own_names = get_declarations(executable).keys()
    foreign_names = get_declarations().keys() - own_names
    if executable == "speed_governor" and section.is_wildcard:
        # A misspelt name stops the other nodes, and the governor must then hold the `deaf` limit.
        foreign_names |= {
            name
            for name, _ in section.entries
            if not is_ros_parameter(name) and find_similar_setting(name) not in own_names
        }
    own_entries = tuple(entry for entry in section.entries if entry[0] not in foreign_names)
    return replace(section, entries=own_entries).parse_values()
