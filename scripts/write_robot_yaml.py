"""Write config/robot.yaml from the declarations of the settings."""

import json
from pathlib import Path

from acoustic_regions.settings.registry import NODE_SETTINGS

ROBOT_YAML = Path(__file__).parents[1] / "config" / "robot.yaml"
HEADER = """\
# Every setting at its default. Each node takes its own from here, and a misspelt name is an error.
# `acoustic-regions label --params-file` reads the same file.
/**:
  ros__parameters:
"""


def format_robot_yaml() -> str:
    """Return the file's text, with one block for each group of settings."""
    blocks = []
    for group in dict.fromkeys(group for groups in NODE_SETTINGS.values() for group in groups):
        lines = [f"## {group.__doc__.splitlines()[0]}"]
        for name, setting in group.get_declarations().items():
            lines.append(f"# {setting.description}")
            if setting.default is None:
                lines.append(f"# {name}: {json.dumps(setting.value_type())}")
            else:
                lines.append(f"{name}: {json.dumps(setting.default)}")
        blocks.append("".join(f"    {line}\n" for line in lines))
    return HEADER + "\n".join(blocks)


if __name__ == "__main__":
    ROBOT_YAML.write_text(format_robot_yaml())
