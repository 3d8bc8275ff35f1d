import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.common.errors import SettingsError
from acoustic_regions.navigation.speed.policy_file import read_policy


@pytest.fixture(scope="module")
def parse_policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.yaml"

    def parse_policy(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_policy(path)

    return parse_policy


def test_shipped_policy_passes_the_stock_progress_checker():
    """Humble's stock DWB (0.26 m/s, 1 rad/s) must make a half turn and drive 0.5 m in 10 s."""
    policy = read_policy(Path(__file__).parents[3] / "config/policy.yaml")
    conditions = "footsteps", "speech", "surprise", "unnamed", "unknown", "deaf"
    limits = [policy.regions["ward"], *(getattr(policy, key) for key in conditions)]
    assert max(limits) < 100
    assert (math.pi / 1.0 + 0.5 / 0.26) / (min(limits) / 100) < 10


def test_speeds_are_converted_to_percentages(parse_policy):
    policy = parse_policy("max_speed: 0.7\nregions: {ward: 0.21 m/s}\nfootsteps: 20%")
    assert (policy.get_region_limit("ward"), policy.footsteps) == (30, 20)


def test_unknown_defaults_to_the_slowest_region_and_deaf_to_the_lowest_limit(parse_policy):
    policy = parse_policy("regions: {ward: 40%, hall: 70%}\nspeech: 20%")
    assert (policy.unnamed, policy.unknown, policy.deaf) == (100, 40, 20)


def test_unlisted_name_takes_the_unnamed_limit(parse_policy):
    policy = parse_policy("regions: {hall: none}\nunnamed: 60%")
    assert [policy.get_region_limit(name) for name in ("", "lobby", "hall")] == [60, 60, 100]


@pytest.mark.parametrize("name", ["no", "007", "1.10", "null", "12:30", "=1+1", "Caf\u00e9  B"])
def test_region_name_remains_text(parse_policy, name):
    policy = parse_policy(f"regions:\n  {name}: 30%")
    assert policy.get_region_limit(name.upper().replace("\u00c9", "E\u0301")) == 30
    assert policy.find_missing_names([name]) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "Regions:\r\n\r\n    Ward: 30 %\r\nMAX_SPEED: 1 M/S\r\n",
        "---\nregions: {'ward': \"0,3m/s\"}\nmax_speed: '1.0'  # measured",
        "max speed: 1\nregions:\n  ward: 30\u00a0percent",
    ],
)
def test_spelling_and_encoding_variants_give_the_same_policy(parse_policy, text, encoding):
    assert parse_policy(text, encoding) == parse_policy("regions: {ward: 30%}\nmax_speed: 1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("regions:", "has no limits"),
        ("\ndeaf: 0", "line 2: .*no limit, not for stop"),
        ("deaf: 0%", "no limit, not for stop"),
        ("deaf: 0.0 m/s\nmax_speed: 1", "no limit, not for stop"),
        ("deaf: 30", "is written `30%`"),
        ("deaf: .nan", "is written `30%`"),
        ("deaf: 2 km/h", "is written `30%`"),
        ("deaf:", "is written `30%`"),
        ("deaf: -5%", "from 1% to 100%"),
        ("deaf: 120%", "from 1% to 100%"),
        ("deaf: 0.3 m/s", "needs `max_speed`"),
        ("deaf: 0.6 m/s\nmax_speed: 0.5", "from 1% to 100% of the top speed"),
        ("deaf: 30%\nmax_speed: 0", "max_speed must be"),
        ("deaf: 30%\nhold_seconds: 3%", "hold_seconds must be"),
        ("footstep: 30%", "did you mean footsteps"),
        ("regions:\nward: 30%", "indent a region"),
        ("regions: [ward]", "regions must be lines such as"),
        ("regions:\n  ward: 30%\n  Ward: 90%", "line 3: 'ward' is given twice"),
        ("regions:\n  ward: 30%\n  deaf: 10%\n  unknown: [", "not valid YAML"),
    ],
)
def test_error_gives_the_file_and_the_cause(parse_policy, text, cause):
    with pytest.raises(SettingsError, match=rf"policy\.yaml.*{cause}"):
        parse_policy(text)


@given(
    st.lists(
        st.sampled_from(
            [*"\n\n :-[]{}&*!?%0.,1", "regions: ", "deaf: ", "max_speed: ", "30%", "m/s", "1e999"]
        )
    )
)
def test_any_text_gives_valid_limits_or_a_settings_error(parse_policy, tokens):
    try:
        policy = parse_policy("".join(tokens))
    except SettingsError:
        return
    assert all(1 <= limit <= 100 for limit in (policy.deaf, *policy.regions.values()))
