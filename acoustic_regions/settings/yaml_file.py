"""Read a small, manually edited YAML file."""

from pathlib import Path
from typing import Any

import yaml

from acoustic_regions.common.errors import SettingsError

MAX_YAML_BYTES = 1 << 18


class _StrictLoader(yaml.SafeLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # ROS refuses them too
            raise yaml.MarkedYAMLError(None, None, "aliases are not supported", self.get_mark())
        return super().compose_node(parent, index)


def read_yaml(path: Path) -> yaml.Node | None:
    """Return the root node of `path`, or None if it is empty. Nodes keep their text and line."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_YAML_BYTES + 1)
        if len(content) > MAX_YAML_BYTES:
            raise SettingsError(f"{path}: larger than the limit of {MAX_YAML_BYTES >> 10} KiB")
        return yaml.compose(content, _StrictLoader)
    except OSError as error:
        raise SettingsError(f"{path}: cannot be read: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise SettingsError(f"{path}: {line}not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not YAML in UTF-8: {str(error).splitlines()[0]}") from error
