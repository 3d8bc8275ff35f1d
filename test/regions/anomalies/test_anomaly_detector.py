from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE
from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, compute_mel_filters
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.anomalies import persistent
from acoustic_regions.regions.anomalies.detector import AnomalyDetector
from acoustic_regions.regions.anomalies.profiles import MEAN, PEAK, VARIANCE, RegionProfiles
from acoustic_regions.regions.labels import AnomalyKind
from acoustic_regions.words.document import Document
from acoustic_regions.words.event_features import COLUMN_COUNT, EventFeatureExtractor

SPEC = MfccSpec(bands=128, low_hz=60.0, high_hz=7000.0)
DOCUMENT_SAMPLES = 20 * SPEC.hop_samples
THRESHOLD = 4.0
ROOM_SECONDS, SPEED = 23, 0.4
ROOMS = (1, 2, 3)
LAP_SECONDS = ROOM_SECONDS * len(ROOMS)


@cache
def synthesize_laps(lap_count, seed=0):
    return synthesize_walk(ROOMS * lap_count, ROOM_SECONDS, seed)


def add_sound(samples, sound, start_seconds):
    mixed = samples.copy()
    mixed[round(start_seconds * RATE) :][: len(sound)] += sound
    return mixed


def synthesize_alarm(seconds):
    """Return a smoke alarm's pattern at -23 dBFS: three half-second beeps in every four seconds."""
    times = np.arange(seconds * RATE) / RATE
    return 0.1 * np.sin(2 * np.pi * 3100 * times) * (times % 1 < 0.5) * (times % 4 < 3)


def synthesize_lap_with_leak(seed):
    """Return a lap whose second room hisses from before the robot enters."""
    hiss = np.diff(np.random.default_rng(seed).normal(0, 0.02, ROOM_SECONDS * RATE + 1))
    distance_seconds = np.minimum(np.arange(len(hiss)), np.arange(len(hiss))[::-1]) / RATE
    return add_sound(
        synthesize_laps(1, seed), hiss * (distance_seconds / 3).clip(0, 1), ROOM_SECONDS
    )


@dataclass
class Patrol:
    """Feeds audio to a detector, with the true room as a label that is two seconds late."""

    detector: AnomalyDetector = field(default_factory=lambda: AnomalyDetector(THRESHOLD))
    speed: float | None = SPEED
    has_pose: bool = False
    document_count: int = 0

    def run_audio(self, samples):
        power = Mfcc(SPEC).compute_mel_power(np.r_[samples, samples[-SPEC.hop_samples :]])
        extractor = EventFeatureExtractor(compute_mel_filters(SPEC), SPEC.window_samples)
        features = extractor.push(power, np.ones(len(power) // 20 * 2, bool))
        return [self.step(blocks) for blocks in features.reshape(-1, 2, COLUMN_COUNT)]

    def step(self, features):
        start = self.document_count * DOCUMENT_SAMPLES
        end = start + DOCUMENT_SAMPLES
        self.document_count += 1
        document = Document(start, end, end * NS_PER_SAMPLE, np.empty(0), "", self.speed)
        seconds = end / RATE if self.speed != 0 else 2
        region = int(max(seconds - 2, 0) // ROOM_SECONDS) % len(ROOMS)
        position = Position("map", seconds % LAP_SECONDS * SPEED, 0.5) if self.has_pose else None
        return self.detector.step(document, features, region, position)


def list_final_reports(results):
    return [report for result in results for report in result.anomalies if report.ended]


def create_surveyed_patrol():
    patrol = Patrol(has_pose=True)
    patrol.run_audio(synthesize_laps(2))
    return patrol


def count_changes(results):
    return sum(report.kind == AnomalyKind.PERSISTENT for report in list_final_reports(results))


@pytest.mark.parametrize("speed", [None, SPEED])
def test_doorways_are_not_events_and_median_surprise_is_about_one(speed):
    results = Patrol(speed=speed, has_pose=speed is not None).run_audio(synthesize_laps(3))
    assert not any(result.events or result.anomalies for result in results)
    assert 0.5 < np.median([result.surprise for result in results]) < 1.5


@pytest.mark.parametrize(("speed", "has_pose"), [(None, False), (0.0, True), (SPEED, True)])
def test_alarm_of_90_seconds_is_one_anomaly_of_90_seconds(speed, has_pose):
    rooms = synthesize_walk([1], 3 * LAP_SECONDS) if speed == 0 else synthesize_laps(3)
    results = Patrol(speed=speed, has_pose=has_pose).run_audio(
        add_sound(rooms, synthesize_alarm(91), 80)
    )
    (event,) = (event for result in results for event in result.events)
    (report,) = list_final_reports(results)
    assert event.end / RATE < 82
    assert (report.start / RATE, report.end / RATE) == pytest.approx((80, 170.5), abs=1)
    assert report.start_stamp_ns == report.start * NS_PER_SAMPLE
    assert report.level_dbfs == pytest.approx(-22, abs=1.5)
    assert (report.position is not None) == has_pose
    during = results[event.end // DOCUMENT_SAMPLES : report.end // DOCUMENT_SAMPLES]
    assert all(len(result.anomalies) == 1 for result in during)
    assert np.median([result.surprise for result in during]) >= THRESHOLD
    assert speed != 0 or report.kind == AnomalyKind.TRANSIENT


def test_alarm_at_a_doorway_is_an_event_each_time():
    samples, starts = synthesize_laps(3), LAP_SECONDS + ROOM_SECONDS * np.arange(5)
    for start in starts:
        samples = add_sound(samples, 2 * synthesize_alarm(3), start)
    reports = list_final_reports(Patrol().run_audio(samples))
    assert [report.start / RATE for report in reports] == pytest.approx(starts, abs=1.1)
    assert all(report.end - report.start < 4 * RATE for report in reports)


def test_leak_is_a_persistent_change_until_its_third_visit():
    patrol = create_surveyed_patrol()
    laps = [patrol.run_audio(synthesize_lap_with_leak(seed)) for seed in range(1, 6)]
    assert [count_changes(lap) for lap in laps] == [1, 1, 1, 0, 0]
    (report,) = list_final_reports(laps[0])
    span_seconds = np.array([report.start, report.end]) / RATE - 2 * LAP_SECONDS
    assert span_seconds == pytest.approx([ROOM_SECONDS, 2 * ROOM_SECONDS], abs=4)
    assert report.position.x == pytest.approx(ROOM_SECONDS * SPEED, abs=2)


def test_leak_without_a_pose_is_not_a_persistent_change():
    patrol = Patrol()
    patrol.run_audio(synthesize_laps(2))
    assert count_changes(patrol.run_audio(synthesize_lap_with_leak(1))) == 0


@pytest.mark.parametrize("accept_seconds", [36.8, LAP_SECONDS], ids=["during", "afterwards"])
def test_accepted_change_is_not_reported_again(accept_seconds):
    patrol = create_surveyed_patrol()
    with pytest.raises(ModelError, match="no change to accept"):
        patrol.detector.accept_change()
    before, after = np.split(synthesize_lap_with_leak(1), [round(accept_seconds * RATE)])
    results = patrol.run_audio(before)
    patrol.detector.accept_change()
    results += patrol.run_audio(np.r_[after, synthesize_lap_with_leak(2)])
    assert [report.id for report in list_final_reports(results)] == [0]


def test_restored_frozen_detector_reports_the_change_on_every_visit_and_learns_nothing():
    surveyed = create_surveyed_patrol().detector
    surveyed.interrupt()
    arrays = surveyed.export_arrays()
    patrol = Patrol(AnomalyDetector(THRESHOLD, Snapshot({}, arrays)), has_pose=True)
    patrol.detector.frozen = True
    laps = [patrol.run_audio(synthesize_lap_with_leak(seed)) for seed in range(1, 5)]
    assert [count_changes(lap) for lap in laps] == [1] * 4
    with pytest.raises(ModelError, match="frozen"):
        patrol.detector.accept_change()
    np.testing.assert_equal(patrol.detector.export_arrays(), arrays)


@pytest.mark.parametrize("name", ["anomaly_profiles", "anomaly_cells", "anomaly_samples"])
def test_damaged_arrays_are_rejected(name):
    arrays = create_surveyed_patrol().detector.export_arrays()
    arrays[name] = arrays[name][1:] if name == "anomaly_samples" else -arrays[name]
    with pytest.raises(ValueError, match=name):
        AnomalyDetector(THRESHOLD, Snapshot({}, arrays))


@pytest.mark.parametrize(("speed", "is_marginal"), [(0.0, True), (SPEED, False), (SPEED, True)])
def test_sound_that_resembles_a_room_suspends_learning_for_a_bounded_time(speed, is_marginal):
    noise = np.random.default_rng(0).normal(0, 0.2, 30 * RATE)
    samples = add_sound(synthesize_walk([1], 70), synthesize_alarm(1), 39)
    patrol = Patrol(speed=speed)
    samples = add_sound(samples, noise, 40)
    patrol.run_audio(samples[: 50 * DOCUMENT_SAMPLES])
    assert patrol.detector.suspends_learning
    patrol.detector.threshold = 1000 if is_marginal else THRESHOLD
    results = patrol.run_audio(samples[50 * DOCUMENT_SAMPLES :])
    assert not patrol.detector.suspends_learning
    assert bool(results[-1].anomalies) == (speed == 0 or not is_marginal)


def test_gap_ends_the_active_anomaly():
    patrol = Patrol()
    patrol.run_audio(add_sound(synthesize_walk([1], 20), synthesize_alarm(5), 15))
    patrol.document_count += 1
    (report,) = patrol.run_audio(synthesize_walk([1], 1))[0].anomalies
    assert report.ended
    assert patrol.detector.interrupt() == ()


def test_format_1_documents_get_a_surprise_and_no_event():
    result = Patrol().step(np.log([[2.0], [12.0]]))
    assert (result.surprise, result.events) == (pytest.approx(6), ())


def test_grid_size_is_bounded(monkeypatch):
    monkeypatch.setattr(persistent, "_MAX_CELLS", 10)
    arrays = create_surveyed_patrol().detector.export_arrays()
    assert len(arrays["anomaly_cells"]) == 10


def test_merged_profile_has_the_moments_of_all_blocks():
    blocks = np.random.default_rng(0).normal(-50, 5, (30, 4, 32))
    blocks[10:] += 8
    profiles = RegionProfiles()
    profiles.learn_blocks(7, blocks[:10])
    profiles.learn_blocks(3, blocks[10:])
    profiles.merge_regions(7, 3)
    profile = profiles.get_profile(3)
    np.testing.assert_allclose(profile[[MEAN, VARIANCE]], [blocks.mean(0), blocks.var(0)])
    np.testing.assert_allclose(profile[PEAK], blocks.max(0), atol=2)
    assert profiles.get_profile(7) is None


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([0, 1, 2, 4]), st.booleans())
def test_reports_are_consistent_for_arbitrary_features(seed, threshold, has_pose):
    rng = np.random.default_rng(seed)
    patrol = Patrol(AnomalyDetector(threshold), has_pose=has_pose)
    results = []
    for _ in range(12):
        mean = np.r_[1, rng.uniform(-120, -20) + rng.normal(0, 6, 48), rng.exponential(2, 12)]
        features = mean + rng.normal(0, rng.choice([0, 1]), (rng.integers(1, 30), 2, COLUMN_COUNT))
        results += map(patrol.step, features)
        patrol.document_count += rng.random() < 0.1
    reports = [*list_final_reports(results), *patrol.detector.interrupt()]
    event_count = sum(len(result.events) for result in results)
    assert [report.id for report in reports] == list(range(event_count))
    assert np.isfinite([result.surprise for result in results]).all()
    assert all(report.start < report.end and np.isfinite(report.level_dbfs) for report in reports)
    assert all(first.end <= second.start for first, second in pairwise(reports))
