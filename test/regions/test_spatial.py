"""How the pose changes the labels. Room n spans x from 10 n to 10 n + 10 m, on a loop."""

from dataclasses import replace

import numpy as np

from acoustic_regions.common.transform import Position
from acoustic_regions.regions import spatial
from acoustic_regions.regions.parameters import DEFAULT_PARAMETERS
from support.documents import create_model, get_visit_regions, get_walk, run_model


def drive_lap(model, kinds, seed, offset_metres=0.0):
    """Return the live region in each room. The rooms sound like the synthetic places `kinds`."""
    documents = [replace(each, speed=0.4) for each in get_walk(*kinds, seed=seed)]
    distances = np.linspace(0, 10 * len(kinds), len(documents))
    positions = [Position("map", (x + offset_metres * (x > 10)) % 30, 0.0) for x in distances]
    return get_visit_regions(run_model(model, documents, True, positions).live, len(kinds))


def test_known_position_keeps_its_region_when_the_sound_matches_none():
    model = create_model()
    regions = drive_lap(model, (0, 1, 2), 0)
    assert drive_lap(create_model(model.create_snapshot()), (0, 9, 2), 1) == regions


def test_sound_of_another_known_region_overrules_the_pose():
    model = create_model()
    first, second, third = drive_lap(model, (0, 1, 2), 0)
    assert drive_lap(model, (0, 2, 1), 1) == [first, third, second]


def test_pose_is_ignored_after_a_jump():
    model = create_model()
    regions = drive_lap(model, (0, 1, 2), 0)
    assert drive_lap(model, (0, 9, 2), 1, offset_metres=10)[1] not in regions


def test_memory_is_bounded_and_drops_the_oldest_cell(monkeypatch):
    monkeypatch.setattr(spatial, "MAX_CELLS", 3)
    memory = spatial.SpatialMemory(DEFAULT_PARAMETERS)
    for region in range(4):
        memory.add_document(Position("map", 5.0 * region, 0), region)
    priors = [memory.compute_prior(Position("map", 5.0 * index, 0)) for index in range(4)]
    assert [[region for region, _ in prior] for prior in priors] == [[], [1], [2], [3]]
