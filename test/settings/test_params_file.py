import pytest

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.settings.params_file import read_params


def read_text(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "robot.yaml"
    path.write_bytes(text.encode(encoding))
    return read_params(path)


def format_wildcard_section(*lines):
    return "/**:\n  ros__parameters:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_accepts_crlf_and_byte_order_marks(tmp_path, encoding):
    text = format_wildcard_section(
        "region_seconds: 60", "", "device: 2", "use_sim_time: true"
    ).replace("\n", "\r\n")
    assert read_text(tmp_path, text, encoding) == {"region_seconds": 60.0, "device": "2"}


def test_node_section_outranks_wildcard_and_foreign_section_is_ignored(tmp_path):
    text = "robot1:\n  topic_model:\n    ros__parameters: {seed: 2}\n" + format_wildcard_section(
        "seed: 1"
    )
    assert read_text(tmp_path, text + "amcl:\n  ros__parameters: {alpha1: 0.2}\n") == {"seed": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (format_wildcard_section("Region_Second: 5"), "did you mean region_seconds"),
        (format_wildcard_section("region_seconds: 1,5"), "must be a number, not '1,5'"),
        (format_wildcard_section("seed: 1.5"), "must be a whole number"),
        (format_wildcard_section("frozen: 1"), "must be true or false"),
        (format_wildcard_section("seed: 1", "seed: 2"), "line 4: .*given twice"),
        (format_wildcard_section("\tseed: 1"), "line 3"),
        ("seed: 1\n", "ros__parameters"),
        ("", "ros__parameters"),
        ("amcl:\n  ros__parameters: {}\n", "one of our nodes"),
        (
            "a/pipeline:\n ros__parameters: {seed: 1}\nb/pipeline:\n ros__parameters: {seed: 2}",
            "both 1 and 2",
        ),
        pytest.param("#" * 300_000, "limit", id="huge"),
    ],
)
def test_error_names_file_and_cause(tmp_path, text, cause):
    with pytest.raises(SettingsError, match=rf"robot\.yaml: .*{cause}"):
        read_text(tmp_path, text)


def test_scalars_are_typed_as_in_ros(tmp_path):
    lines = "footstep_threshold: 1e-2", "model: 2024-05-01", "device: 1:30", "frozen: y"
    assert read_text(tmp_path, format_wildcard_section(*lines, "publish_audio: null")) == {
        "publish_audio": None,
        "footstep_threshold": 0.01,
        "model": "2024-05-01",
        "device": "1:30",
        "frozen": True,
    }
