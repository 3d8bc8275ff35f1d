import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acoustic_regions.common.status import Status
from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.mapping.cells import Raster
from acoustic_regions.navigation.speed.governor import DETECTORS, Governor
from acoustic_regions.navigation.speed.policy import Policy
from acoustic_regions.regions.catalog import Catalog, Region
from acoustic_regions.regions.labels import Label

POLICY = Policy(
    {"ward": 40, "hall": 100}, footsteps=30, speech=35, surprise=50, unnamed=80, unknown=60, deaf=20
)
HALL, WARD, REVIEWED, UNREVIEWED = range(4)


def make_catalog(ward_name="Ward", ward_id=WARD):
    regions = [Region(HALL, "hall"), Region(ward_id, ward_name), Region(REVIEWED, reviewed=True)]
    catalog = Catalog()
    catalog.regions = {region.id: region for region in [*regions, Region(UNREVIEWED)]}
    return catalog


class Simulation:
    """Feeds a governor once a second, starting after five seconds in the hall."""

    def __init__(self, policy=POLICY):
        self.governor, self.now = Governor(policy, stale_seconds=2.5), 0
        self.position = self.map_grid = None
        self.governor.set_catalog(make_catalog())
        self.run(5)

    def run(
        self, seconds, region=HALL, confidence=0.95, status=Status.OK, age=0.1, **detector_states
    ):
        """Return each second's limit. A `status` or a detector state of None sends nothing."""
        limits = []
        for _ in range(seconds):
            self.now += 1
            if status is not None:
                label = Label(0, 0, 0, status, region, confidence=confidence)
                self.governor.update_region(self.now, label, make_catalog().get_name(region), age)
            for detector in DETECTORS:
                if state := detector_states.get(detector, "quiet"):
                    self.governor.update_detector(
                        self.now, detector, state != "deaf", state == "detected", age
                    )
            self.decision = self.governor.decide_limit(self.now, self.position, self.map_grid)
            limits.append(self.decision.percent)
        return limits


@pytest.mark.parametrize(
    ("inputs", "expected_limit", "expected_cause"),
    [
        ({"region": WARD}, 40, "in Ward"),
        ({"region": WARD, "confidence": 0.1}, 40, "in Ward"),
        ({"region": REVIEWED}, 80, "unnamed"),
        ({"region": UNREVIEWED}, 60, "region 3 is not reviewed"),
        ({"confidence": 0.5}, 60, "low confidence"),
        ({"confidence": math.nan}, 60, "low confidence"),
        ({"status": Status.UNRECOGNISED}, 60, "unknown"),
        ({"status": Status.STARTING}, 60, "unknown"),
        ({"status": Status.DEAF}, 20, "deaf"),
        ({"status": Status.MUTED}, 20, "deaf"),
        ({"status": 77}, 20, "deaf"),
        ({"region": WARD, "footsteps": "detected"}, 30, "footsteps"),
        ({"speech": "detected"}, 35, "speech"),
        ({"footsteps": "deaf"}, 20, "deaf"),
        ({"speech": "deaf"}, 20, "deaf"),
        ({"age": 10.0}, 20, "deaf"),
        ({"age": math.nan}, 20, "deaf"),
    ],
)
def test_lowest_limit_applies_at_once_and_is_released(inputs, expected_limit, expected_cause):
    simulation = Simulation()
    assert simulation.run(6, **inputs) == [expected_limit] * 6
    assert simulation.decision.causes == (expected_cause,)
    assert simulation.run(4)[-1] == 100


def test_unreviewed_region_takes_unnamed_if_that_is_below_unknown():
    assert Simulation(replace(POLICY, unnamed=45)).run(2, UNREVIEWED) == [45, 45]


@pytest.mark.parametrize(("unknown", "expected"), [(60, True), (100, False)])
def test_missing_review_is_reported_only_if_it_limits_the_speed(unknown, expected):
    simulation = Simulation(Policy(speech=30, unknown=unknown))
    simulation.run(5, UNREVIEWED, speech="detected")
    assert simulation.governor.is_limited_by_review == expected


def test_review_lifts_the_limit_of_an_unreviewed_region():
    simulation, catalog = Simulation(), make_catalog()
    simulation.run(5, UNREVIEWED)
    catalog.review_all()
    simulation.governor.set_catalog(catalog)
    assert simulation.run(1, UNREVIEWED) == [80]


UNSURE_INPUTS = st.sampled_from(
    [
        {"region": UNREVIEWED, "confidence": 1.0},
        {"region": HALL, "confidence": 0.89},
        {"region": REVIEWED, "confidence": 0.89},
        {"status": Status.UNRECOGNISED},
        {"status": Status.DEAF},
        {"status": None},
        {"age": 10.0},
    ]
)


@given(st.lists(st.tuples(st.integers(1, 8), UNSURE_INPUTS), min_size=1))
@settings(max_examples=100)
def test_no_unsure_input_lifts_the_ward_limit_even_if_every_fallback_is_unlimited(steps):
    simulation = Simulation(Policy({"ward": 40}))
    simulation.run(1, WARD)
    for seconds, inputs in steps:
        assert set(simulation.run(seconds, **inputs)) == {40}


def test_alternating_labels_keep_the_lower_limit_until_one_lasts_hold_seconds():
    simulation = Simulation()
    assert [simulation.run(1, region)[0] for region in (WARD, HALL) * 3] == [40] * 6
    assert simulation.run(4) == [40, 40, 100, 100]


def test_confirmed_region_tolerates_moderate_confidence_until_it_is_lost():
    simulation = Simulation()
    confidences = [0.6, 0.89, 0.4, 0.89, 0.9, 0.6]
    limits = [simulation.run(1, confidence=confidence)[0] for confidence in confidences]
    assert limits == [100, 100, 60, 60, 100, 100]


def test_each_condition_has_its_own_hold_time():
    simulation = Simulation()
    simulation.run(1, footsteps="detected")
    simulation.governor.add_event(simulation.now + 2)
    assert simulation.run(5) == [30, 30, 50, 50, 100]


@pytest.mark.parametrize(("is_end_received", "expected_seconds"), [(True, 2), (False, 4)])
def test_surprise_limit_lasts_as_long_as_the_anomaly(is_end_received, expected_seconds):
    simulation = Simulation()
    for second in range(90):
        simulation.governor.update_anomaly(simulation.now, 7, has_ended=False)
        if second == 10:
            simulation.governor.update_anomaly(simulation.now, 8, has_ended=True)
        assert simulation.run(1) == [50]
    simulation.governor.update_anomaly(simulation.now, 7, is_end_received)
    assert simulation.run(6) == [50] * expected_seconds + [100] * (6 - expected_seconds)


@pytest.mark.parametrize("silent_input", ["status", "footsteps", "speech"])
def test_input_that_stops_is_deaf_after_stale_seconds(silent_input):
    assert Simulation().run(4, **{silent_input: None}) == [100, 100, 20, 20]


def test_detector_without_a_limit_is_not_required():
    simulation = Simulation(replace(POLICY, footsteps=100, speech=100))
    assert simulation.run(5, footsteps=None, speech="deaf") == [100] * 5


def test_region_missing_from_the_catalog_is_limited_everywhere():
    simulation = Simulation()
    simulation.governor.set_catalog(make_catalog(ward_name="wrad"))
    assert simulation.run(5) == [40] * 5
    simulation.governor.set_catalog(make_catalog())
    assert simulation.run(3)[-1] == 100


@pytest.mark.parametrize("ward_id", [WARD, 101, 100])
def test_map_lowers_the_limit_and_never_raises_it(ward_id):
    simulation = Simulation()
    simulation.governor.set_catalog(make_catalog(ward_id=ward_id))
    values = np.array([[ward_id % 100, HALL, UNREVIEWED, -1]])
    simulation.map_grid = Raster(values, 2.0, (-2.0, 5.0))
    limits = []
    for x in (-3, -1, 3, 5, 7):
        simulation.position = Position("map", x, 6.0)
        limits += simulation.run(1)
    assert limits == [100, 40, 100, 100, 100]
    simulation.position = Position("map", 1.0, 6.0)
    assert simulation.run(5, WARD) == [40] * 5


def test_new_policy_applies_to_a_region_that_is_only_remembered():
    simulation = Simulation()
    simulation.run(5, WARD)
    simulation.run(5, UNREVIEWED)
    simulation.governor.set_policy(replace(POLICY, regions={"ward": 25}))
    assert simulation.run(1, UNREVIEWED) == [25]
