import math

import numpy as np
import pytest

from acoustic_regions.common.motion import Speed
from acoustic_regions.words.ego_noise.speed_log import SpeedLog

EPOCH_NS = 1_700_000_000 * 10**9
TICK_NS = 50_000_000


def run_log(get_speed=lambda second: 0.5, offset_seconds=0, get_lead=lambda second: 0):
    """Look up 40 s of audio, second by second. Return the usable fractions and the warnings.

    `get_speed` returns None for no reading. `get_lead` is how far delivery is ahead, in seconds.
    """
    log, tick, fractions, warnings = SpeedLog(), 0, [], []
    for second in range(40):
        while tick < 20 * (second + 1 + get_lead(second)):
            if (speed := get_speed(tick // 20)) is not None:
                log.push(Speed(EPOCH_NS + tick * TICK_NS + offset_seconds * 10**9, speed))
            tick += 1
        speeds = log.get_speeds(EPOCH_NS + (20 * second + np.arange(20)) * TICK_NS)
        fractions.append(np.isfinite(speeds).mean())
        warnings.append(log.warning)
    return fractions, warnings


@pytest.mark.parametrize(
    "get_lead",
    [lambda second: 0, lambda second: 40 - second, lambda second: max(0, 18 - 0.9 * second)],
    ids=["in_step", "all_first", "draining_backlog"],
)
def test_valid_odometry_is_used_without_warning(get_lead):
    fractions, warnings = run_log(get_lead=get_lead)
    assert min(fractions[1:]) == 1
    assert not any(warnings)


@pytest.mark.parametrize("start_second", [10, 100])
def test_absent_or_late_starting_odometry_gives_no_warning(start_second):
    assert not any(run_log(lambda second: 0.5 if second >= start_second else None)[1])


@pytest.mark.parametrize(
    ("value", "cause"), [(None, "stale"), (math.nan, "NaN"), (math.inf, "NaN"), (99.0, "40 m/s")]
)
def test_interrupted_odometry_is_unused_with_warning_until_it_recovers(value, cause):
    fractions, warnings = run_log(lambda second: value if 10 <= second < 30 else 0.5)
    assert max(fractions[12:30]) == 0
    assert all(cause in warning for warning in warnings[12:30])
    assert min(fractions[31:]) == 1
    assert not any(warnings[:10] + warnings[31:])


def test_odometry_that_is_always_nan_gives_warning():
    assert all("NaN" in warning for warning in run_log(lambda second: math.nan)[1])


@pytest.mark.parametrize("offset_seconds", [-1_700_000_000, -20, 8, 20, 10**8])
def test_odometry_on_another_clock_is_unused_with_warning(offset_seconds):
    fractions, warnings = run_log(offset_seconds=offset_seconds)
    assert max(fractions) == 0
    assert all("another clock" in warning for warning in warnings[5:])
