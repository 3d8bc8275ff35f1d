import pytest

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.ros.runtime.overrides import (
    read_sources,
    resolve_overrides,
)

PARAMS_FILE = """
/**/topic_model:
  ros__parameters: {sweeps: 3}
/**:
  ros__parameters: {sweeps: 1, seed: 1, neighborhood: 1}
/*/microphone:
  ros__parameters: {publish_audio: true, device: from_file}
robot:
  pipeline:
    ros__parameters: {seed: 2}
  player:
    ros__parameters: {input: walk.wav}
topic_model:
  ros__parameters: {neighborhood: 9}
amcl:
  ros__parameters: {alpha1: 0.2, alpha1: 0.3}
"""


@pytest.fixture
def resolve_arguments(tmp_path):
    (tmp_path / "params.yaml").write_text(PARAMS_FILE)

    def resolve_for_node(executable, *rules):
        arguments = ["--ros-args", "--params-file", str(tmp_path / "params.yaml")]
        arguments += [token for rule in rules for token in ("-p", rule)]
        return resolve_overrides(list(read_sources(arguments)), executable, f"/robot/{executable}")

    return resolve_for_node


def test_pipeline_obeys_sections_of_composed_nodes_except_input(resolve_arguments):
    assert resolve_arguments("pipeline") == {
        "sweeps": 3,
        "seed": 2,
        "neighborhood": 1,
        "publish_audio": True,
        "device": "from_file",
    }


@pytest.mark.parametrize("executable", ["pipeline", "microphone"])
def test_rule_outranks_node_section(resolve_arguments, executable):
    values = resolve_arguments(executable, "publish_audio:=false", "device:='hw:1,0'")
    assert (values["publish_audio"], values["device"]) == (False, "hw:1,0")


def test_rule_with_node_prefix_applies_to_that_node_only(resolve_arguments):
    values = resolve_arguments("topic_model", "topic_model:seed:=7", "features:sweeps:=8")
    assert (values["seed"], values["sweeps"]) == (7, 3)


@pytest.mark.parametrize("rule", ["region_seconds:=1", "region_second:=20", "xyzzy:=1"])
def test_governor_survives_error_that_stops_pipeline(resolve_arguments, rule):
    with pytest.raises(SettingsError):
        resolve_arguments("pipeline", rule)
    assert resolve_arguments("speed_governor", rule, "stale_seconds:=3") == {"stale_seconds": 3.0}


@pytest.mark.parametrize("rule", ["stale_second:=3", "speed_governor:xyzzy:=1"])
def test_governor_rejects_own_misspelt_setting(resolve_arguments, rule):
    with pytest.raises(SettingsError, match="there is no setting"):
        resolve_arguments("speed_governor", rule)
