"""The drive train's spectrum at each speed, learned by a Kalman filter in each band.

A band's power is the sum of the room's, which drifts, and the motor's, which follows the speed.
The state is the room's power, then the motor's power per squared speed at each of a row of speeds,
the knots. Every standard deviation is proportional to the observed power, so changes of speed in
quiet rooms have the most weight.
"""

import math

import numpy as np

from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.jit import kernel
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.words.ego_noise.motor_gain import GainChangeDetector

# Knots run from 0.07 to 1.9 m/s. Closer ones would follow a whine better, and cost more.
_FIRST_KNOT_SPEED = 0.07
_KNOT_RATIO = 1.13
_KNOTS = 28
_RESTING_SPEED = 0.02

# Standard deviations in one block, as fractions of the power in question.
_ROOM_NOISE = 0.25
_ROOM_DRIFT = 0.06
_MOTOR_DRIFT = 0.03
_MIN_ERROR = 0.03
_BOUND_ERROR = 0.3
# Standard deviation of one knot from the common square law, as where a whine crosses the band.
_KNOT_DEVIATION = 0.45
# An innovation of this many standard deviations is a jump: a new room, an impulse, another gain.
_JUMP_DEVIATIONS = 4.0
# Just after a change of speed, a jump adds this many times as much variance to the motor.
_MOTOR_JUMP_RATIO = 2.0
# Smoothing factor, per block, of the running mean speed.
_SPEED_SMOOTHING = 0.4
# The prediction fades in from where the motor's power is this many standard deviations above 0.
_AUDIBLE_DEVIATIONS = 0.5


class MotorSpectrum:
    """The filters' state for one robot's drive train. The last axis of each array is the band."""

    def __init__(self, bands: int, snapshot: Snapshot | None = None) -> None:
        size = 1 + _KNOTS
        self._mean, self._own_variance = np.zeros((2, size, bands))
        self._covariance = np.zeros((size, size, bands))
        self._motor_weight = np.zeros(1)
        if snapshot is not None:
            for name, array in self._get_state_arrays().items():
                array[...] = snapshot.get_array(name, np.float64, *array.shape)
        self._recent_speed = math.nan
        self._gain = GainChangeDetector()

    def create_snapshot(self) -> Snapshot:
        """Return a copy of the state."""
        return Snapshot(
            {}, {name: array.copy() for name, array in self._get_state_arrays().items()}
        )

    def reset_stream(self) -> None:
        """Reset the room's variance at the next block, which follows a gap."""
        self._recent_speed = math.nan
        self._gain.reset()

    def predict_power(self, speeds: Doubles) -> Doubles:
        """Return the motor's (frames, bands) of power, which is 0 at rest."""
        power = _multiply_sparse(_compute_knot_weights(speeds), self._mean)
        np.maximum(power, 0, out=power)
        power *= self._motor_weight
        return power

    def update(self, power: Floats, speeds: Doubles) -> None:
        """Update the filters with one block of (frames, bands), and each frame's speed."""
        observed, error = _compute_mean_and_error(power)
        motor_row = _compute_knot_weights(speeds).sum(axis=0, keepdims=True) / len(speeds)
        speed, squared_speed = float(speeds.sum()) / len(speeds), float(motor_row.sum())
        if math.isnan(self._recent_speed):
            self._recent_speed = speed
            self._covariance[0, 0] += (10 * observed) ** 2
        change = speed - self._recent_speed
        unsteadiness = min(1.0, 2 * abs(change) / max(speed, self._recent_speed, _RESTING_SPEED))
        self._recent_speed += _SPEED_SMOOTHING * change

        if squared_speed and not self._covariance[1, 1, 0]:  # the first movement ever
            self._covariance[1:, 1:] = (3 * observed / max(squared_speed, 0.01)) ** 2
        motor = _multiply_sparse(motor_row, self._mean)[0]
        if gain := self._gain.detect_change(
            observed, motor, squared_speed, is_steady=unsteadiness < 0.1
        ):
            self._mean[1:] *= gain
            self._covariance[1:, 1:] *= max(gain, 1.0) ** 2
            self._covariance[0, 0] += observed**2
        state = self._mean, self._covariance, self._own_variance
        audibility = _update_filters(observed, error, motor_row, unsteadiness, *state)
        if squared_speed:
            self._motor_weight[0] = min(1.0, max(0.0, audibility / _AUDIBLE_DEVIATIONS - 1))

    def _get_state_arrays(self) -> dict[str, Doubles]:
        """Return the state under the keys of the stored format."""
        return {
            "mean": self._mean,
            "covariance": self._covariance,
            "own_variance": self._own_variance,
            "belief": self._motor_weight,
        }


@kernel
def _update_filters(
    observed: Doubles,
    error: Doubles,
    motor_row: Doubles,
    unsteadiness: float,
    mean: Doubles,
    covariance: Doubles,
    own_variance: Doubles,
) -> float:
    """One step of each band's filter. Return how many standard deviations the motor is above 0."""
    size, bands = mean.shape
    knot_weights, flat = motor_row[0], covariance.reshape(size, size * bands)
    knots, squared_speed = np.flatnonzero(knot_weights), knot_weights.sum()

    # Predict: the room drifts, and a large innovation is treated as a jump.
    motor, with_motor = (
        _multiply_sparse(motor_row, mean)[0],
        _multiply_sparse(motor_row, flat).reshape(size, bands),
    )
    motor_variance, audibility = _multiply_sparse(motor_row, with_motor)[0], 0.0
    for band in range(bands):
        power, deviation = observed[band], math.sqrt(max(motor_variance[band], 1e-60))
        audibility += min(motor[band] / deviation, 6.0) / bands
        room = max(mean[0, band], power - motor[band], min(deviation, power), _MIN_ERROR * power)
        error[band] += (_ROOM_NOISE * room) ** 2
        covariance[0, 0, band] += (_ROOM_DRIFT * room) ** 2
        innovation_variance = (
            covariance[0, 0, band] + 2 * with_motor[0, band] + deviation**2 + error[band]
        )
        jump = max(
            0.0,
            (power - motor[band] - mean[0, band]) ** 2 - _JUMP_DEVIATIONS**2 * innovation_variance,
        )
        covariance[0, 0, band] += jump
        for knot in knots:
            # A knot's independent variance grows with its estimate, which starts at 0.
            knot_variance = (
                _KNOT_DEVIATION * max(0.0, min(mean[knot, band], power / squared_speed))
            ) ** 2
            increase = max(0.0, knot_variance - own_variance[knot, band])
            own_variance[knot, band] += increase
            # At a steady speed motor and room are not separable, so the motor does not drift.
            drift = (
                _MOTOR_DRIFT * mean[knot, band]
            ) ** 2 + jump * _MOTOR_JUMP_RATIO / squared_speed**2
            covariance[knot, knot, band] += increase + unsteadiness * drift

    # Measurement: the room and the motor sum to `observed`.
    row = motor_row.copy()
    row[0, 0] = 1
    cross, precision = _correct_mean(row, observed, error, -math.inf, mean, flat)
    for i in range(size):
        for j in range(size):
            for band in range(bands):
                covariance[i, j, band] -= cross[i, band] * cross[j, band] * precision[band]

    # Both are non-negative. Applied to `mean` as pseudo-measurements; `covariance` is unchanged.
    if squared_speed:
        slack = (_BOUND_ERROR * observed) ** 2
        _correct_mean(row - motor_row, -np.sqrt(error), slack, 0.0, mean, flat)
        _correct_mean(motor_row, np.zeros(bands), slack, 0.0, mean, flat)
    return audibility


@kernel
def _correct_mean(
    row: Doubles,
    value: Doubles,
    error: Doubles,
    min_innovation: float,
    mean: Doubles,
    flat: Doubles,
) -> tuple[Doubles, Doubles]:
    """Move the mean for a measurement of `row @ state`, which with `min_innovation` 0 is a bound.

    Return the measurement's covariance with the state, and its precision.
    """
    cross = _multiply_sparse(row, flat).reshape(mean.shape)
    precision, step = _multiply_sparse(row, cross)[0], _multiply_sparse(row, mean)[0]
    for band in range(len(value)):
        precision[band] = 1 / (max(precision[band], 0.0) + error[band])
        step[band] = precision[band] * max(value[band] - step[band], min_innovation)
    for i in range(len(mean)):
        for band in range(len(value)):
            mean[i, band] += cross[i, band] * step[band]
    return cross, precision


@kernel
def _compute_knot_weights(speeds: Doubles) -> Doubles:
    """Return (frames, state): the squared speed, split between the knots on either side."""
    weights = np.zeros((len(speeds), 1 + _KNOTS))
    for frame, speed in enumerate(speeds):
        if speed > _RESTING_SPEED:
            position = math.log(speed / _FIRST_KNOT_SPEED) / math.log(_KNOT_RATIO)
            position = 1 + min(max(position, 0.0), _KNOTS - 1.001)
            below = int(position)
            weights[frame, below + 1] = (position - below) * speed**2
            weights[frame, below] = (below + 1 - position) * speed**2
    return weights


@kernel
def _compute_mean_and_error(power: Floats) -> tuple[Doubles, Doubles]:
    """Return each band's mean, and its variance. Frames overlap, so two count as one sample."""
    frames, bands = power.shape
    mean, error = np.zeros(bands), np.zeros(bands)
    for band in range(bands):
        total = squares = 0.0
        for frame in range(frames):
            value = power[frame, band] + 1e-14
            total += value / frames
            squares += value**2 / frames
        mean[band], error[band] = (
            total,
            (squares - total**2) * 2 / frames + (_MIN_ERROR * total) ** 2,
        )
    return mean, error


@kernel
def _multiply_sparse(sparse: Doubles, dense: Doubles) -> Doubles:
    """A matrix product that skips the zeros of its first factor, which are most of it."""
    out = np.zeros((len(sparse), dense.shape[1]))
    for row in range(len(sparse)):
        for inner in range(len(dense)):
            weight = sparse[row, inner]
            if weight:
                for column in range(dense.shape[1]):
                    out[row, column] += weight * dense[inner, column]
    return out
