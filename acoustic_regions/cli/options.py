"""Generate command-line options from the declarations of settings."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import Any

from acoustic_regions.settings.declare import Group, Setting, Settings


def add_settings(parser: ArgumentParser, *groups: type[Settings]) -> None:
    """Add `--params-file`, and an option for each setting of `groups`. Call it once per parser."""
    options = parser.add_argument_group("settings")
    options.add_argument(
        "--params-file",
        type=Path,
        metavar="YAML",
        help="A ROS parameter file. Options override it.",
    )
    for group in groups:
        for name, setting in group.get_declarations().items():
            options.add_argument(format_option(name), **_build_option_keywords(setting))


def build_settings(args: Namespace, group: type[Group]) -> Group:
    """Build `group` from the options, then the parameter file, then the defaults."""
    file_values: dict[str, object] = {}
    if args.params_file:
        from acoustic_regions.settings.params_file import read_params

        file_values = read_params(args.params_file)
    option_values = {name: value for name, value in vars(args).items() if value is not None}
    return group.from_values(file_values | option_values)


def format_option(name: str) -> str:
    """Return the option for the setting or attribute `name`, such as `--save-model`."""
    return f"--{name.replace('_', '-')}"


def _build_option_keywords(setting: Setting) -> dict[str, Any]:
    description = setting.description.replace("%", "%%")
    if setting.value_type is bool:
        return {"action": BooleanOptionalAction, "help": description}
    if setting.default not in ("", None):
        description += " Default: " + str(setting.default).replace("%", "%%") + "."
    metavar = "TEXT" if setting.value_type is str else "N"
    return {"type": setting.value_type, "metavar": metavar, "help": description}
