"""The labels of a model that starts empty."""

from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_place, synthesize_walk
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.status import Status
from acoustic_regions.regions import gibbs
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.regions.monitor import MASKED_WARNING, MAX_CONFIDENCE
from support.documents import (
    concatenate_runs,
    create_model,
    extract_documents,
    get_visit_regions,
    get_walk,
    renumber_regions,
    run_model,
    sample_visits,
)

ROUTE = [0, 1, 2, 0, 3, 1, 0]


def label_visits(documents, visit_count, **settings):
    results = run_model(create_model(**settings), documents, settle=True)
    return renumber_regions(sample_visits(results.get_final_regions(), visit_count))


@pytest.mark.parametrize("seconds", [8, 25])
@pytest.mark.parametrize("settings", [{}, {"neighborhood": 1}])
def test_places_are_discovered_and_recognised(seconds, settings):
    results = run_model(create_model(**settings), get_walk(*ROUTE, seconds=seconds), settle=True)
    live = sample_visits(results.live, len(ROUTE))
    assert renumber_regions([label.region for label in live]) == ROUTE
    assert [label.visit for label in live] == [1, 1, 1, 2, 1, 2, 3]
    assert sample_visits(results.get_final_regions(), len(ROUTE)) == [each.region for each in live]


def test_revisits_are_not_recognised_if_the_sweep_does_nothing(monkeypatch):
    documents = get_walk(*ROUTE * 2, seconds=8)
    assert label_visits(documents, 14) == ROUTE * 2
    monkeypatch.setattr(gibbs, "sweep_blocks", lambda *_: None)
    assert label_visits(documents, 14) != ROUTE * 2


def test_each_label_is_the_top_region_of_its_topic_weights():
    results = run_model(create_model(), get_walk(*ROUTE), settle=True)
    for label in [*results.live[1:], *results.settled]:
        weights = [each.weight for each in label.topic_weights]
        assert weights == sorted(weights, reverse=True)
        assert sum(weights) == pytest.approx(1)
        assert label.region == next(e.region for e in label.topic_weights if e.region >= 0)


def test_settled_boundaries_are_at_the_doorways():
    results = run_model(create_model(), get_walk(*ROUTE), settle=True)
    assert [(s.start, s.end) for s in results.settled] == [(s.start, s.end) for s in results.live]
    changes = np.flatnonzero(np.diff(results.get_final_regions()))
    times = [results.settled[change].end / RATE for change in changes]
    assert times == pytest.approx(25 * np.arange(1, len(ROUTE)), abs=1.5)


def test_candidates_start_with_the_label_and_sum_to_at_most_one():
    live = run_model(create_model(), get_walk(*ROUTE)).live
    assert [label.status for label in live[:2]] == [Status.STARTING, Status.OK]
    for label in live[1:]:
        probabilities = [each.probability for each in label.candidates]
        assert (label.candidates[0].region, probabilities[0]) == (label.region, label.confidence)
        assert probabilities == sorted(probabilities, reverse=True)
        assert 0 < sum(probabilities) <= 1 + 1e-9
    assert all(label.confidence > 0.9 for label in sample_visits(live, len(ROUTE))[-2:])


def test_gain_change_creates_no_region():
    samples = synthesize_walk([0, 1, 0, 1], 25)
    samples[35 * RATE :] *= 4
    regions = run_model(create_model(), extract_documents(samples), settle=True).get_final_regions()
    assert renumber_regions(sample_visits(regions, 4)) == [0, 1, 0, 1]
    assert len(set(regions)) == 2


def add_hum(samples):
    phase = 2 * np.pi / RATE * np.arange(len(samples))
    return samples + sum(0.02 * np.sin(hertz * phase) for hertz in (120, 360, 1900))


@pytest.mark.parametrize(
    "degrade",
    [
        add_hum,
        lambda samples: samples + 0.3,
        lambda samples: soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE),
    ],
    ids=["hum", "offset", "8 kHz"],
)
def test_degraded_audio_gives_the_same_regions(degrade):
    samples = degrade(synthesize_walk(ROUTE, 15)).astype(np.float32)
    assert label_visits(extract_documents(samples), len(ROUTE)) == ROUTE


def test_fan_that_hides_the_rooms_limits_confidence_with_a_warning():
    samples = synthesize_walk(ROUTE, 20)
    for gain, expected in (0, []), (30, [MASKED_WARNING]):
        fan = gain * synthesize_place(50, 140, np.random.default_rng(0))
        documents = [replace(each, speed=0.5) for each in extract_documents(samples + fan)]
        model = create_model()
        label = run_model(model, documents).live[-1]
        assert model.warnings == expected
        assert (label.confidence <= MAX_CONFIDENCE) == bool(expected)


@pytest.mark.parametrize("gain", [0.01, 1.0])
def test_beep_emits_one_event_and_creates_no_region(gain):
    samples = synthesize_walk([0], 60)
    samples[40 * RATE :][: 2 * RATE] += 0.2 * np.sin(2 * np.pi * 2000 / RATE * np.arange(2 * RATE))
    model = create_model()
    results = run_model(model, extract_documents(samples * np.float32(gain)), settle=True)
    (event,) = results.events
    assert 40 < event.end / RATE < 42.5
    assert event.surprise >= model.settings.event_threshold
    assert set(results.get_final_regions()) == set(model.catalog.regions) == {0}
    assert model.catalog[0].visits == 1


def test_sustained_change_overrules_odometry_that_is_frozen_at_zero():
    driving = [replace(each, speed=0.5) for each in get_walk(0)]
    frozen = [replace(each, speed=0.0) for each in get_walk(1, 2, 0, 1, seed=1)]
    assert label_visits(concatenate_runs(driving, frozen), 5) == [0, 1, 2, 0, 1]


def test_slow_drift_between_two_places_ends_in_the_second():
    model, rng = create_model(), np.random.default_rng(1)
    regions = get_visit_regions(run_model(model, get_walk(0, 1, 2)).live, 3)
    fractions = np.linspace(0, 1, 150 * RATE, dtype=np.float32)
    first, second = (synthesize_place(kind, 150, rng) for kind in (0, 1))
    drift = np.sqrt(1 - fractions) * first + np.sqrt(fractions) * second
    samples = np.concatenate((synthesize_place(0, 30, rng), drift, synthesize_place(1, 90, rng)))
    assert run_model(model, extract_documents(samples)).live[-1].region == regions[1]
    assert set(regions) <= set(model.catalog.regions)


@pytest.mark.parametrize("route", [[0, 1] * 5, [0, 1, 0, 2, 0, 3] * 3])
def test_short_visits_in_a_repeated_order_remain_separate_regions(route):
    assert label_visits(get_walk(*route, seconds=10), len(route)) == route


def test_sounds_in_sequence_merge_at_a_large_region_seconds():
    route = (0, 1, 2, 3, 4, 5, 6, 7, 8, 3, 4, 5, 0, 1, 2, 6, 7, 8)
    regions = label_visits(get_walk(*route), len(route), region_seconds=75)
    assert regions == [kind // 3 for kind in route]


def test_silence_is_deaf_and_is_not_learned():
    model = create_model()
    results = run_model(model, extract_documents(np.zeros(70 * RATE, np.float32)), settle=True)
    assert {(label.status, label.region) for label in results.live} == {(Status.DEAF, UNKNOWN)}
    assert set(results.get_final_regions()) == {UNKNOWN}
    assert not model.catalog.regions


def test_short_gap_continues_the_visit_and_long_gap_restarts():
    model = create_model()
    run_model(model, get_walk(0))
    after_short = run_model(model, extract_documents(synthesize_walk([0], 10, 1), 26 * RATE)).live
    assert {(label.region, label.visit) for label in after_short} == {(0, 1)}
    after_long = run_model(model, extract_documents(synthesize_walk([1], 10), 100 * RATE)).live
    assert after_long[0].status == Status.STARTING
    assert 0 not in [label.region for label in after_long]
    rewound = run_model(model, get_walk(0, seed=2)).live
    assert (rewound[-1].region, rewound[-1].visit) == (0, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: replace(d, vocabulary="another"), "come from vocabulary another"),
        (lambda d: replace(d, words=d.words[:, 1:]), "do not fit"),
        (lambda d: replace(d, words=d.words.ravel()), "do not fit"),
        (lambda d: replace(d, words=d.words[:, ::-1]), "do not fit"),
        (lambda d: replace(d, words=d.words.repeat(50, axis=0)), "do not fit"),
        (lambda d: replace(d, words=np.full_like(d.words, 65535)), "do not fit"),
    ],
)
def test_invalid_words_are_refused_and_change_nothing(change, cause):
    documents, model = get_walk(0, 1), create_model()
    before = run_model(model, documents[:30]).live
    with pytest.raises(ModelError, match=cause):
        model.step(change(documents[30]))
    after = run_model(model, documents[30:]).live
    assert before + after == run_model(create_model(), documents).live


@given(st.integers(1, 100))
def test_live_label_depends_on_no_later_audio(third_seconds):
    samples = synthesize_walk([0, 1, 0], 12)[: third_seconds * RATE // 3]
    whole = run_model(create_model(), get_walk(0, 1, 0, seconds=12)).live
    truncated = run_model(create_model(), extract_documents(samples), settle=True).live
    assert truncated == whole[: len(truncated)]


def test_pure_tone_is_one_region_with_finite_scores():
    tone = np.sin(2 * np.pi / 16 * np.arange(120 * RATE)).astype(np.float32)
    live = run_model(create_model(), extract_documents(tone)).live[1:]
    assert {label.region for label in live} == {0}
    assert np.isfinite([(label.confidence, label.surprise) for label in live]).all()
