"""The real region model and governor, on a synthesised site."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from acoustic_regions.audio.synthetic import synthesize_place
from acoustic_regions.navigation.speed.policy_file import read_policy
from benchmarks import governor as benchmark
from support.speech import synthesize_speech

POLICIES = list(benchmark.POLICIES.values())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    rng = np.random.default_rng(0)
    rooms = [0.3 * synthesize_place(kind, benchmark.ROOM_SECONDS, rng) for kind in range(4)]
    return benchmark.survey_site(rooms, tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def noises():
    rng = np.random.default_rng(1)
    voices = [synthesize_speech(10, seed) for seed in range(4)]
    return benchmark.Noises(voices, synthesize_place(20, 20, rng), synthesize_place(21, 10, rng))


@pytest.mark.parametrize("condition", ["babble", "ward_babble", "fan", "unplugged"])
def test_ward_limit_applies_under_a_fault(site, noises, condition):
    samples = benchmark.apply_condition(site.lap, condition, noises, np.random.default_rng(2))
    limits = benchmark.drive_lap(site, samples, POLICIES)
    for ward_fraction, _ in map(benchmark.score_limits, limits, POLICIES):
        assert ward_fraction >= benchmark.WARD_GOAL


def test_passing_sound_does_not_lift_the_ward_limit_under_unlimited_fallbacks(site, noises):
    policy = replace(benchmark.POLICIES["tutorial"], unknown=100)
    samples = benchmark.apply_condition(site.lap, "passing", noises, np.random.default_rng(2))
    (limits,) = benchmark.drive_lap(site, samples, [policy])
    ward_limits = limits.reshape(len(benchmark.ROOM_NAMES), -1)[benchmark.WARD]
    assert set(ward_limits[50:]) == {40}


def test_clean_revisit_gives_each_room_its_own_limit(site):
    limits = benchmark.drive_lap(site, site.lap, POLICIES)
    for _, others_fraction in map(benchmark.score_limits, limits, POLICIES):
        assert others_fraction >= benchmark.OTHERS_GOAL


def test_benchmark_uses_the_tutorial_policy(tmp_path):
    tutorial = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text()
    (tmp_path / "policy.yaml").write_text(re.search("```yaml\n(regions:.*?)```", tutorial, re.S)[1])
    assert read_policy(tmp_path / "policy.yaml") == benchmark.POLICIES["tutorial"]
