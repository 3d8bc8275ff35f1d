import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.common.errors import SettingsError
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.settings.footsteps import FootstepSettings
from benchmarks.footsteps_sounds import (
    MACHINES,
    add_background,
    add_reverberation,
    synthesize_motor,
)
from support.sounds import draw_step_times, synthesize_footsteps, synthesize_steps

TIME = np.arange(8 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(size=len(TIME))
WALK = synthesize_footsteps(8, np.random.default_rng(0))


def create_chunk(samples, index=0):
    return Chunk(samples.astype(np.float32), index, index * NS_PER_SAMPLE)


def detect_footsteps(samples, **settings):
    return FootstepDetector(FootstepSettings(**settings)).push(create_chunk(samples))


def get_step_times(detections):
    return np.array([step for each in detections for step in each.steps]) / RATE


@pytest.mark.parametrize("seed", range(4))
def test_detection_starts_within_three_steps_and_ends_after_the_last(seed):
    rng = np.random.default_rng(seed)
    times = 3 + draw_step_times(6, rng, 0.6)
    detections = detect_footsteps(synthesize_steps(times, 13, rng))
    ends = [each.end / RATE for each in detections if each.detected]
    assert times[1] < ends[0] < times[3]
    assert times[-1] < ends[-1] < times[-1] + 1.5
    assert set(np.diff(ends)) == {0.25}


@pytest.mark.parametrize("interval", [0.32, 0.55, 0.85, 1.25])
def test_each_step_is_reported_once_with_the_cadence(interval):
    rng = np.random.default_rng(1)
    times = 1 + draw_step_times(7, rng, interval)
    detections = detect_footsteps(synthesize_steps(times, 11, rng))
    assert get_step_times(detections) == pytest.approx(times + 0.06, abs=0.09)  # heel or toe
    cadences = [each.cadence_hz for each in detections if each.detected]
    assert np.median(cadences) == pytest.approx(1 / interval, rel=0.07)
    assert not any(each.cadence_hz or each.steps for each in detections if not each.detected)


@pytest.mark.parametrize(
    ("jitter", "reverberation_seconds", "motor_snr_db"),
    [
        pytest.param(0.025, 0.4, 30, id="regular"),
        pytest.param(0.2, 0.4, 30, id="uneven"),
        pytest.param(0.045, 1.8, 30, id="long reverberation"),
        pytest.param(0.045, 0.4, 0, id="as loud as a motor"),
    ],
)
def test_difficult_walks_are_detected(jitter, reverberation_seconds, motor_snr_db):
    rng, detected = np.random.default_rng(0), []
    for _ in range(8):
        walk = synthesize_steps(draw_step_times(6, rng, 0.6, jitter), 6, rng)
        walk = add_reverberation(walk, rng, reverberation_seconds)
        walk = add_background(walk, synthesize_motor(np.ones(len(walk)), rng), motor_snr_db, rng)
        detected.append(any(each.detected for each in detect_footsteps(0.02 * walk)))
    assert sum(detected) >= 6


@given(st.lists(st.integers(0, len(WALK)), max_size=40))
def test_detections_are_independent_of_chunking(boundaries):
    detector, edges = FootstepDetector(), [0, *sorted(boundaries), len(WALK)]
    chunks = [create_chunk(WALK[start:end], start) for start, end in pairwise(edges)]
    assert [each for chunk in chunks for each in detector.push(chunk)] == detect_footsteps(WALK)


def test_detections_are_causal():
    assert detect_footsteps(WALK[: 3 * RATE]) == detect_footsteps(WALK)[:12]


@pytest.mark.parametrize(("gain", "offset"), [(0.003, 0), (2, 0), (0.1, 0.4)])
def test_scores_are_independent_of_gain_and_offset(gain, offset):
    actual = [each.score for each in detect_footsteps(gain * WALK + offset)]
    assert actual == pytest.approx([each.score for each in detect_footsteps(WALK)], abs=0.02)


def test_walk_is_detected_over_a_background_and_when_clipped():
    background = synthetic.synthesize_place(1, 8, np.random.default_rng(0))
    assert detect_footsteps(WALK + background)[-1].detected
    assert detect_footsteps(np.clip(8 * WALK, -1, 1))[-1].detected


@pytest.mark.parametrize(
    "samples",
    [
        pytest.param(0 * TIME, id="silence"),
        pytest.param(0 * TIME + 0.7, id="offset"),
        pytest.param(np.sign(TIME - 4), id="offset step"),
        pytest.param(np.clip(50 * NOISE, -1, 1), id="clipped noise"),
        pytest.param(np.sign(np.sin(700 * TIME)), id="clipped tone"),
        pytest.param(np.round(0.2 * NOISE) / 32768, id="least significant bit"),
        pytest.param(1e-40 * NOISE, id="denormals"),
        pytest.param(NOISE * (abs(TIME - 3) < 0.05), id="impulse in silence"),
    ],
)
def test_degenerate_audio_gives_finite_scores_and_no_detection(samples):
    detections = detect_footsteps(samples)
    assert len(detections) == 32
    assert all(0 <= each.score < 0.5 and not each.detected for each in detections)


@pytest.mark.parametrize("name", MACHINES)
def test_machine_is_not_detected(name):
    rng = np.random.default_rng(0)
    for _ in range(4):
        dry = MACHINES[name](10, rng)
        for samples in (dry, add_background(add_reverberation(dry, rng), NOISE, 20, rng)):
            assert not any(each.detected for each in detect_footsteps(0.05 * samples))


def test_index_discontinuity_resets_the_stream():
    detector, index = FootstepDetector(), 10**12 + 7
    assert detector.push(create_chunk(WALK[:70_001]))[-1].detected
    detections = detector.push(create_chunk(WALK, index))
    assert detections == FootstepDetector().push(create_chunk(WALK, index))
    assert (detections[0].start, detections[0].detected) == (index, False)
    expected = get_step_times(detect_footsteps(WALK))
    assert get_step_times(detections) - index / RATE == pytest.approx(expected, abs=1e-6)


def test_stamp_comes_from_the_chunk_that_completes_the_block():
    detector = FootstepDetector()
    assert detector.push(create_chunk(WALK[:3000])) == []
    (detection,) = detector.push(replace(create_chunk(WALK[3000:5000], 3000), stamp_ns=10**18))
    assert (detection.start, detection.end) == (0, 4000)
    assert detection.stamp_ns == 10**18 + 1000 * NS_PER_SAMPLE


@pytest.mark.parametrize("threshold", [0.05, 0.5, 0.999])
def test_detection_starts_at_the_first_score_over_the_threshold(threshold):
    detections = detect_footsteps(WALK + 0.02 * NOISE, footstep_threshold=threshold)
    expected = next((n for n, each in enumerate(detections) if each.score >= threshold), None)
    assert next((n for n, each in enumerate(detections) if each.detected), None) == expected


def test_setting_the_threshold_validates_it_and_keeps_the_stream():
    samples, detector = WALK + 0.005 * NOISE, FootstepDetector()
    detector.threshold = 0.999
    assert not any(each.detected for each in detector.push(create_chunk(samples[: 2 * RATE])))
    detector.threshold = 0.001
    with pytest.raises(SettingsError, match="footstep_threshold"):
        detector.threshold = 1.0
    (detection,) = detector.push(create_chunk(samples[2 * RATE :][:4000], 2 * RATE))
    assert detection.detected
    assert detection.score == detect_footsteps(samples)[8].score


def test_state_size_is_bounded():
    detector, sizes = FootstepDetector(), []
    for repeat in range(8):
        detector.push(create_chunk(WALK, repeat * len(WALK)))
        sizes.append(len(pickle.dumps(detector)))
    assert sizes[-1] < sizes[0] + 100
