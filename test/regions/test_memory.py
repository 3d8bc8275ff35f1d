"""What the model keeps: across restarts, under requests, and at its limits."""

from contextlib import suppress
from dataclasses import replace
from statistics import mode

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.status import Status
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.labels import UNKNOWN, Merge
from acoustic_regions.regions.monitor import MAX_CONFIDENCE, MISFIT_WARNING
from acoustic_regions.regions.parameters import DEFAULT_PARAMETERS
from benchmarks.endurance import run_hours
from support.documents import (
    concatenate_runs,
    create_model,
    get_visit_regions,
    get_walk,
    run_model,
    sample_visits,
)


def train_model(**settings):
    """Return a model that is in place 2, and the ids that it has for places 0, 1 and 2."""
    model = create_model(**settings)
    return model, get_visit_regions(run_model(model, get_walk(0, 1, 2)).live, 3)


def visit_places(model, *kinds):
    return get_visit_regions(run_model(model, get_walk(*kinds, seed=1)).live, len(kinds))


def test_restored_model_has_the_same_ids_and_names():
    model, (first, second, third) = train_model()
    model.catalog.set_name(second, "kitchen")
    restored = create_model(model.create_snapshot())
    regions = visit_places(restored, 2, 1, 5, 0)
    assert regions.pop(2) >= model.catalog.next_id
    assert regions == [third, second, first]
    assert restored.catalog.get_name(second) == "kitchen"
    assert restored.catalog.uuid == model.catalog.uuid


@pytest.mark.parametrize("kind", range(4))
def test_place_learned_for_three_seconds_is_recognised_after_a_restart(kind):
    model = create_model()
    run_model(model, get_walk(kind)[:3])
    live = run_model(create_model(model.create_snapshot()), get_walk(kind)[5:]).live
    assert {label.region for label in live[1:]} == {0}


def test_snapshot_shares_no_state_with_the_model():
    model, live = create_model(), []
    for document in get_walk(0, 1, 0):
        live += model.step(document).live
        for array in model.create_snapshot().arrays.values():
            if array.flags.writeable:
                array[...] = 0
    assert live == run_model(create_model(), get_walk(0, 1, 0)).live


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("regions", lambda array: array + 50, "must be in the catalog"),
        ("means", lambda array: array[:, 1:], "means"),
        ("means", lambda array: array * 1e200, "must be at most"),
        ("scatters", lambda array: -array, "positive semidefinite"),
        ("blocks", lambda array: array * 0, "must be positive"),
    ],
)
def test_invalid_topics_are_not_restored(name, damage, cause):
    snapshot = train_model()[0].create_snapshot()
    arrays = {**snapshot.arrays, name: damage(snapshot.arrays[name])}
    with pytest.raises(ValueError, match=cause):
        create_model(Snapshot(snapshot.fields, arrays))


def test_frozen_model_recognises_known_places_and_learns_nothing():
    trained, (first, second, _) = train_model()
    model = create_model(trained.create_snapshot(), frozen=True)
    before = model.create_snapshot().arrays
    results = run_model(model, get_walk(1, 9, 0, 8, seed=1), settle=True)
    live = sample_visits(results.live, 4)
    assert [label.status for label in live] == [Status.OK, Status.UNRECOGNISED] * 2
    assert [label.region for label in live] == [second, UNKNOWN, first, UNKNOWN]
    assert sample_visits(results.get_final_regions(), 4) == [second, UNKNOWN, first, UNKNOWN]
    np.testing.assert_equal(model.create_snapshot().arrays, before)


def test_freezing_keeps_the_window_and_unfreezing_learns_the_current_place():
    model, (first, _, third) = train_model()
    model.frozen = True
    assert visit_places(model, 0, 2, 9) == [first, third, UNKNOWN]
    model.frozen = False
    assert visit_places(model, 9)[0] > third


def test_saved_model_that_matches_nothing_limits_confidence_until_it_does():
    model = create_model(train_model()[0].create_snapshot())
    assert run_model(model, get_walk(4, 5, 6, 4)).live[-1].confidence <= MAX_CONFIDENCE
    assert model.warnings == [MISFIT_WARNING]
    assert run_model(model, get_walk(0, seed=1)).live[-1].confidence > MAX_CONFIDENCE
    assert not model.warnings


def test_merged_regions_have_one_id_however_different_they_sound():
    model, (first, second, third) = train_model()
    assert model.merge_regions(third, first) == Merge(third, first)
    assert visit_places(model, 2, 1, 0) == [first, second, first]


def test_forgotten_place_is_learned_under_a_new_id():
    model, (first, second, third) = train_model()
    model.forget_region(third)
    model.forget_region(first)
    new_third, retained, new_first = visit_places(model, 2, 1, 0)
    assert retained == second
    assert third < new_third < new_first
    with pytest.raises(ModelError, match=f"no region {first}"):
        model.forget_region(first)


def test_regions_with_different_names_never_merge_automatically():
    model = create_model(region_seconds=75)
    for name, kind in ("hall", 0), ("ward", 1), ("annex", 1):
        model.start_region(name, document_count=20)
        run_model(model, get_walk(kind))
    run_model(model, get_walk(0, 1, 0, 1, seed=1), settle=True)
    assert {"hall", "ward", "annex"} <= {region.name for region in model.catalog.regions.values()}


@pytest.mark.parametrize("seed", range(4))
def test_start_region_separates_two_places_that_share_a_region(seed):
    model = create_model(seed=seed)
    hall = model.start_region("hall", document_count=100)
    run_model(model, get_walk(0, 1), settle=True)
    ward = model.start_region("ward")
    regions = [label.region for label in run_model(model, get_walk(1, 0, 1, seed=1)).live]
    # The mode, because a short-lived topic can take a few of a visit's live labels.
    assert [mode(visit) for visit in np.array_split(regions, 3)] == [ward, hall, ward]
    assert model.start_region("ward") == ward
    assert model.catalog[ward].reviewed


def test_least_recent_unnamed_region_is_evicted_at_the_limit():
    model, (first, second, third) = train_model(max_regions=4)
    model.catalog.set_name(first, "dock")
    assert {first, third, *visit_places(model, 3, 4)} == set(model.catalog.regions)
    assert second not in model.catalog.regions


def test_new_place_is_unrecognised_when_every_region_is_named():
    model, regions = train_model(max_regions=3)
    for region in regions:
        model.catalog.set_name(region, f"room {region}")
    assert visit_places(model, 9, 1) == [UNKNOWN, regions[1]]


def test_long_visit_keeps_its_topic_weight_bounded():
    model = create_model()
    results = run_model(model, concatenate_runs(*[get_walk(0)] * 30), settle=True)
    assert set(results.get_final_regions()) == {0}
    assert model.create_snapshot().arrays["blocks"].tolist() == [
        DEFAULT_PARAMETERS.max_topic_blocks
    ]


def test_named_region_outlasts_many_more_places_than_the_limit():
    hours = list(run_hours(hours=3, hour_seconds=400, max_regions=6))
    assert hours[-1].ids > 12
    assert all(hour.regions <= 6 and hour.recognised for hour in hours)


REQUESTS = (*["audio"] * 4, "silence", "merge", "forget", "name", "start", "freeze", "settle")
STEPS = st.tuples(st.sampled_from(REQUESTS), st.integers(0, 5), st.integers(1, 27))


def apply_request(model, request, kind, count):
    """Return the documents that the request settles."""
    ids = [*model.catalog.regions, 999]
    first, second = ids[kind % len(ids)], ids[count % len(ids)]
    with suppress(ModelError):
        match request:
            case "merge":
                model.merge_regions(first, second)
            case "forget":
                model.forget_region(first)
            case "name":
                model.catalog.set_name(first, str(count))
            case "start":
                model.start_region(str(kind))
            case "freeze":
                model.frozen = not model.frozen
            case "settle":
                return model.settle_all().settled
    return ()


@settings(max_examples=30, phases=[Phase.generate])
@given(st.lists(STEPS, min_size=8, max_size=25), st.integers(2, 5), st.sampled_from([5, 30, 200]))
def test_any_request_sequence_gives_labels_of_existing_regions(steps, limit, region_seconds):
    model, clock = create_model(max_regions=limit, region_seconds=region_seconds), 0
    starts, settled = [], []
    for request, kind, count in steps:
        settled += apply_request(model, request, kind, count)
        for index, document in enumerate(
            get_walk(kind)[: count * (request in ("audio", "silence"))]
        ):
            words = document.words[: 2 * (request == "audio")]
            position = Position("map", index / 2, kind) if count % 2 else None
            update = model.step(
                replace(document, start=clock, end=clock + 14720, words=words), position
            )
            starts.append(clock)
            clock += 14720
            settled += update.settled
            (label,) = update.live
            resolved = model.catalog.resolve_id(label.region)
            assert (label.status == Status.OK) == (resolved in model.catalog.regions)
            assert all(model.catalog.resolve_id(c.region) != UNKNOWN for c in label.candidates)
            assert len(model.catalog.regions) <= limit
        create_model(model.create_snapshot())
    assert [each.start for each in (*settled, *model.settle_all().settled)] == starts
