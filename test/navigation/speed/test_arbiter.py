import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acoustic_regions.navigation.speed.arbiter import Arbiter
from acoustic_regions.navigation.speed.limit import Limit

NO_LIMIT = Limit()
TOP_SPEED = 0.8
PERCENTS = st.sampled_from([0.0, 10.0, 35.0, 60.0, 99.0]).map(Limit)
LIMITS = PERCENTS | st.sampled_from([0.0, 0.1, 0.3, 0.7]).map(lambda speed: Limit(speed, False))


def compute_speed(limit):
    """Return the top speed in m/s that MPPI and Regulated Pure Pursuit use under `limit`."""
    if limit.value == 0:
        return TOP_SPEED
    return TOP_SPEED * limit.value / 100 if limit.percentage else limit.value


def make_sole_arbiter(max_speed=None, upstream=NO_LIMIT):
    arbiter = Arbiter(max_speed, upstream)
    arbiter.set_other_publisher_count(0, is_discovery_complete=True)
    return arbiter


@pytest.mark.parametrize(
    ("policy_limit", "upstream", "expected"),
    [
        (NO_LIMIT, NO_LIMIT, NO_LIMIT),
        (Limit(30), NO_LIMIT, Limit(30)),
        (NO_LIMIT, Limit(0.2, False), Limit(0.2, False)),
        (Limit(30), Limit(20), Limit(20)),
        (Limit(30), Limit(100), Limit(30)),
        (Limit(50), Limit(0.6, False), Limit(0.4, False)),
        (Limit(50), Limit(0.3, False), Limit(0.3, False)),
    ],
)
def test_lower_of_the_policy_and_upstream_limits_is_selected(policy_limit, upstream, expected):
    assert make_sole_arbiter(TOP_SPEED, upstream).select_limit(policy_limit) == expected


def test_unit_mismatch_is_reported_and_the_upstream_limit_applies():
    arbiter = make_sole_arbiter(upstream=Limit(0.3, False))
    assert arbiter.has_unit_mismatch
    assert arbiter.select_limit(Limit(50)) == Limit(0.3, False)
    assert not make_sole_arbiter(upstream=Limit(0.0, False)).has_unit_mismatch


@given(PERCENTS, LIMITS, st.sampled_from([None, 0.1, TOP_SPEED, 5.0]))
@settings(max_examples=200)
def test_wrong_max_speed_never_exceeds_the_upstream_limit(policy_limit, upstream, max_speed):
    assert compute_speed(
        make_sole_arbiter(max_speed, upstream).select_limit(policy_limit)
    ) <= compute_speed(upstream)


def test_only_new_upstream_limits_are_sent_during_discovery():
    arbiter = Arbiter(None, Limit(20))
    arbiter.set_other_publisher_count(0, is_discovery_complete=False)
    assert arbiter.select_limit(Limit(30)) is None
    arbiter.update_upstream(Limit(10))
    assert [arbiter.select_limit(Limit(30)) for _ in range(2)] == [Limit(10), None]


def test_earlier_publisher_is_not_overridden_until_its_limit_is_known():
    arbiter = Arbiter(None, NO_LIMIT)
    arbiter.set_other_publisher_count(1, is_discovery_complete=True)
    assert arbiter.select_limit(Limit(30)) is None
    arbiter.update_other_limit(Limit(50))
    assert arbiter.select_limit(Limit(30)) == Limit(30)


def test_limits_only_decrease_while_another_publisher_exists():
    arbiter = make_sole_arbiter()
    arbiter.set_other_publisher_count(1, is_discovery_complete=True)
    sent = [arbiter.select_limit(Limit(percent)) for percent in (0, 50, 0, 30, 80)]
    assert sent == [None, Limit(50), Limit(50), Limit(30), Limit(30)]
    arbiter.set_other_publisher_count(0, is_discovery_complete=True)
    assert arbiter.select_limit(NO_LIMIT) == NO_LIMIT


@given(
    st.lists(st.tuples(st.sampled_from(["other", "upstream", "tick"]), LIMITS, PERCENTS)),
    st.sampled_from([None, TOP_SPEED]),
    LIMITS,
)
@settings(max_examples=300)
def test_speed_with_another_publisher_never_exceeds_that_without_the_governor(
    steps, max_speed, initial_limit
):
    arbiter = Arbiter(max_speed, NO_LIMIT)
    with_governor = without_governor = initial_limit
    for source, limit, policy_limit in steps:
        arbiter.set_other_publisher_count(1, is_discovery_complete=True)
        if source == "other":
            arbiter.update_other_limit(limit)
            with_governor = without_governor = limit
        elif source == "upstream":
            arbiter.update_upstream(limit)
            without_governor = limit
        sent = arbiter.select_limit(policy_limit)
        assert sent is None or sent.value > 0
        with_governor = sent or with_governor
        assert compute_speed(with_governor) <= compute_speed(without_governor) + 1e-12


def test_nothing_is_sent_while_the_upstream_limit_is_unknown():
    arbiter = make_sole_arbiter(upstream=None)
    assert arbiter.select_limit(Limit(30)) is None
    arbiter.update_upstream(NO_LIMIT)
    assert arbiter.select_limit(Limit(30)) == Limit(30)
