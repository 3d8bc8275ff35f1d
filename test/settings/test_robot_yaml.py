from acoustic_regions.settings.params_file import read_params
from acoustic_regions.settings.registry import get_declarations
from scripts.write_robot_yaml import ROBOT_YAML, format_robot_yaml


def test_shipped_file_matches_declarations():
    assert ROBOT_YAML.read_text() == format_robot_yaml(), "run scripts/write_robot_yaml.py"
    assert read_params(ROBOT_YAML) == {
        name: setting.default
        for name, setting in get_declarations().items()
        if setting.default is not None
    }
