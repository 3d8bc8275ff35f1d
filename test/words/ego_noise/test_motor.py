from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE
from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, power_to_decibels
from acoustic_regions.audio.synthetic import synthesize_place
from acoustic_regions.common import storage
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.motion import Speed
from acoustic_regions.words.ego_noise.motor import MotorNoise
from acoustic_regions.words.ego_noise.speed_log import LAG_NS

SPEC = MfccSpec()
SECONDS = 100
SECOND_NS = 10**9


def get_stop_and_go_speed(time):
    return np.interp(time % 20, [0, 6, 7, 12, 13, 19, 20], [0, 0, 0.25, 0.25, 0.5, 0.5, 0])


def get_varying_speed(time):
    return 0.35 + 0.15 * np.sin(time * 0.8)


@cache
def synthesize_power(get_speed=get_stop_and_go_speed, exponent=1.0):
    """Return the mel power of a place alone, and under a motor that is mostly louder."""
    rng, time = np.random.default_rng(0), np.arange(SECONDS * RATE) / RATE
    room, speeds = synthesize_place(1, SECONDS, rng), get_speed(time)
    whine = 0.03 * np.sin(2 * np.pi * np.cumsum(speeds * 1500) / RATE)
    rumble = np.convolve(synthesize_place(1, SECONDS, rng), [1.5, -0.5], "same")
    mixed = room + (whine + rumble) * (speeds / 0.5) ** exponent
    return tuple(Mfcc(SPEC).compute_mel_power(each.astype(np.float32)) for each in (room, mixed))


def compute_stamps(power):
    return (np.arange(len(power)) * SPEC.hop_samples + SPEC.window_samples) * NS_PER_SAMPLE


def create_readings(get_speed=get_stop_and_go_speed, hertz=20):
    return [Speed(n * SECOND_NS // hertz, get_speed(n / hertz)) for n in range(SECONDS * hertz)]


def create_motor(odometry, snapshot=None):
    motor = MotorNoise(SPEC, snapshot)
    for reading in odometry:
        motor.speed_log.push(reading)
    return motor


def remove_motor(power, odometry, snapshot=None):
    return create_motor(odometry, snapshot).remove_noise(power, compute_stamps(power))[0]


def measure_error_db(power, room, first=95, last=99):
    """How far the mean spectrum is from the place's, by default at full speed near the end."""
    frames = slice(first * RATE // SPEC.hop_samples, last * RATE // SPEC.hop_samples)
    return np.abs(
        power_to_decibels(power[frames].mean(axis=0)) - power_to_decibels(room[frames].mean(axis=0))
    ).mean()


@pytest.mark.parametrize(
    ("get_speed", "exponent", "hertz"),
    [
        (get_stop_and_go_speed, 1.0, 10),
        (get_stop_and_go_speed, 0.5, 100),
        (get_varying_speed, 1.0, 50),
    ],
)
def test_motor_removal_restores_the_room_spectrum(get_speed, exponent, hertz):
    room, mixed = synthesize_power(get_speed, exponent)
    before = measure_error_db(mixed, room)
    assert before > 3
    assert (
        measure_error_db(remove_motor(mixed, create_readings(get_speed, hertz)), room) < before / 3
    )


def test_without_odometry_or_at_rest_nothing_changes():
    _, mixed = synthesize_power()
    power, speeds = MotorNoise(SPEC).remove_noise(mixed, compute_stamps(mixed))
    assert np.array_equal(power, mixed)
    assert np.isnan(speeds).all()
    assert np.array_equal(remove_motor(mixed, create_readings(lambda time: 0.004)), mixed)


def test_silent_motor_leaves_the_spectrum_unchanged():
    room, _ = synthesize_power()
    assert (
        np.abs(
            power_to_decibels(remove_motor(room, create_readings())) - power_to_decibels(room)
        ).mean()
        < 0.1
    )


@pytest.mark.parametrize("gain", [1 / 16, 16])
def test_gain_change_is_learned(gain):
    room, mixed = synthesize_power()
    earlier = create_motor(create_readings())
    earlier.remove_noise(mixed, compute_stamps(mixed))
    power = remove_motor(mixed * np.float32(gain), create_readings(), earlier.create_snapshot())
    assert measure_error_db(power, room * gain) < measure_error_db(mixed, room) / 2


def test_digital_silence_does_not_unlearn_the_motor():
    room, mixed = synthesize_power()
    broken = mixed.copy()
    broken[1500:2050] = 0
    power = remove_motor(broken, create_readings())
    assert not power[1500:2050].any()
    assert measure_error_db(power, room) < measure_error_db(mixed, room) / 3


@given(st.lists(st.integers(0, 900), max_size=12))
def test_live_equals_replay_for_any_chunking(cuts):
    """Live, odometry arrives only just in time, and no later audio is available."""
    mixed = synthesize_power()[1]
    odometry = [each for each in create_readings() if not 20 < each.stamp_ns / SECOND_NS < 23]
    replayed = remove_motor(mixed[:1000], odometry)[:900]
    motor, pieces = MotorNoise(SPEC), []
    for frames in np.split(np.arange(900), sorted(cuts)):
        stamps = compute_stamps(mixed)[frames]
        while len(frames) and odometry[0].stamp_ns <= stamps[-1] - LAG_NS:
            motor.speed_log.push(odometry.pop(0))
        pieces.append(motor.remove_noise(mixed[frames], stamps)[0])
    assert np.array_equal(np.concatenate(pieces), replayed)


@given(st.lists(st.tuples(st.floats() | st.floats(0, 2), st.integers(-6, 4)), min_size=1))
def test_any_odometry_and_level_leave_finite_power(stretches):
    motor, block = MotorNoise(SPEC), synthesize_power()[1][:20]
    for second, (speed, exponent) in enumerate(stretches * 3):
        motor.speed_log.push(Speed(second * SECOND_NS - LAG_NS, speed))
        loud = block * np.float32(10.0**exponent)
        power, _ = motor.remove_noise(loud, second * SECOND_NS + compute_stamps(block))
        assert np.isfinite(power).all()
        assert (power > 0).all()


def test_saved_motor_applies_from_the_first_movement(tmp_path):
    room, mixed = synthesize_power()
    motor, path = create_motor(create_readings()), tmp_path / "motor.npz"
    motor.remove_noise(mixed, compute_stamps(mixed))
    storage.save_snapshot(path, "motor noise", motor.create_snapshot())
    room, mixed, steady = room[290:400], mixed[290:400], create_readings(lambda time: 0.5)
    with storage.load_snapshot(path, "motor noise") as snapshot:
        known = remove_motor(mixed, steady, snapshot)
    assert (
        measure_error_db(known, room, 1, 4)
        < measure_error_db(remove_motor(mixed, steady), room, 1, 4) / 2
    )
    with (
        pytest.raises(ModelError, match="damaged"),
        storage.load_snapshot(path, "motor noise") as snapshot,
    ):
        MotorNoise(MfccSpec(bands=48), snapshot)
