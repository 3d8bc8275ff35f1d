"""Estimate the drive train's noise from odometry, and attenuate it in the mel spectrum.

Plain subtraction leaves holes and ripples that follow the speed. Here the room's recent spectrum
is estimated instead: by subtraction in bands where the room dominates, and from adjacent bands
elsewhere. Each frame is then scaled down to that estimate, which keeps its frame-to-frame flux.
"""

from itertools import pairwise

import numpy as np

from acoustic_regions.audio.mfcc import POWER_FLOOR, MfccSpec
from acoustic_regions.common.arrays import Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.words.ego_noise.motor_spectrum import MotorSpectrum
from acoustic_regions.words.ego_noise.speed_log import SpeedLog

_BLOCK_FRAMES = 10
# Time constant of the running means. A longer one is smoother, and follows a new room later.
_MEMORY_FRAMES = 12
_SMOOTHING_WEIGHTS = np.array([1.0, 3.0, 5.0, 6.0, 5.0, 3.0, 1.0]) / 24
# The error of subtraction in one band, as a fraction of the motor's power.
_SUBTRACTION_ERROR = 0.5
# The lowest gain relative to the adjacent bands: about -14 dB.
_MIN_GAIN = 0.04
# Added to the running mean of the power, so that it is never zero.
_MIN_POWER = 1e-14


class MotorNoise:
    """Learns the motor online: causally, and identically for any chunking.

    Frames of unknown speed pass unchanged, and so does everything until a motor is detected.
    """

    def __init__(self, spec: MfccSpec, snapshot: Snapshot | None = None) -> None:
        self.speed_log = SpeedLog()
        self._spectrum = MotorSpectrum(spec.bands, snapshot)
        self._block = np.empty((_BLOCK_FRAMES, spec.bands), np.float32)
        self._block_speeds = np.empty(_BLOCK_FRAMES)
        self._recent_power, self._recent_motor = np.zeros((2, spec.bands))
        self._frame_count = 0

    def reset(self) -> None:
        """Discard the buffered frames and running means, and keep the motor spectrum."""
        self._frame_count = 0
        self._recent_power[:] = self._recent_motor[:] = 0
        self._spectrum.reset_stream()

    def create_snapshot(self) -> Snapshot:
        """Return a copy of the motor spectrum."""
        return self._spectrum.create_snapshot()

    def clear_speeds(self) -> None:
        """Discard the odometry of an earlier recording."""
        self.speed_log = SpeedLog()

    def remove_noise(self, power: Floats, stamps_ns: Integers) -> tuple[Floats, Doubles]:
        """Return (frames, bands) of power without the motor, and each frame's speed or NaN.

        `stamps_ns` holds the end time of each frame.
        """
        speeds = self.speed_log.get_speeds(stamps_ns)
        # Digital silence is a fault of the microphone, and carries no information on the motor.
        usable = ~np.isnan(speeds)
        if usable.any():
            usable &= power.max(axis=1) > POWER_FLOOR
            power = power.copy()
        edges = [0, *(np.flatnonzero(np.diff(usable)) + 1).tolist(), len(usable)]
        for first, end in pairwise(edges):
            if usable[first:end].any():
                self._process_frames(power[first:end], speeds[first:end])
            elif end > first:
                self.reset()
        return power, speeds

    def _process_frames(self, power: Floats, speeds: Doubles) -> None:
        first = 0
        while first < len(power):
            count = min(_BLOCK_FRAMES - self._frame_count, len(power) - first)
            frames, slots = (
                slice(first, first + count),
                slice(self._frame_count, self._frame_count + count),
            )
            self._block[slots], self._block_speeds[slots] = power[frames], speeds[frames]
            motor = self._spectrum.predict_power(speeds[frames])
            _attenuate_motor(power[frames], motor, self._recent_power, self._recent_motor)
            first, self._frame_count = frames.stop, slots.stop % _BLOCK_FRAMES
            if not self._frame_count:
                self._spectrum.update(self._block, self._block_speeds)


@kernel
def _attenuate_motor(power: Floats, motor: Doubles, recent: Doubles, recent_motor: Doubles) -> None:
    """Scale each frame of `power` to the room's spectrum. The running means change in place."""
    bands = len(recent)
    term, nearby, level, weight = np.empty(bands), np.empty(bands), np.empty(bands), np.empty(bands)
    for frame in range(len(power)):
        rate, motor_total = 1 / _MEMORY_FRAMES if recent[0] else 1.0, 0.0
        for band in range(bands):
            recent[band] += rate * (power[frame, band] + _MIN_POWER - recent[band])
            recent_motor[band] += rate * (motor[frame, band] - recent_motor[band])
            term[band] = max(recent[band] - recent_motor[band], _MIN_POWER)
            motor_total += motor[frame, band]
        if not motor_total:
            continue

        # Adjacent bands are weighted by inverse variance, so a band with a whine is ignored.
        _smooth_bands(term, nearby)
        for band in range(bands):
            term[band] = 1 / (nearby[band] + recent_motor[band]) ** 2
        _smooth_bands(term, weight)
        for band in range(bands):
            nearby[band] = term[band] * recent[band]
            term[band] *= recent_motor[band]
        _smooth_bands(nearby, level)
        _smooth_bands(term, nearby)

        for band in range(bands):
            subtracted = max(recent[band] - recent_motor[band], 0.0)
            interpolated = max(level[band] - nearby[band], _MIN_GAIN * level[band]) / weight[band]
            room_squared = max(interpolated, subtracted / 2) ** 2
            own_weight = room_squared / (
                room_squared + (_SUBTRACTION_ERROR * recent_motor[band]) ** 2
            )
            expected = max(
                recent[band] - recent_motor[band] + motor[frame, band], recent[band] / 10
            )
            power[frame, band] *= (
                own_weight * subtracted + (1 - own_weight) * interpolated
            ) / expected


@kernel
def _smooth_bands(values: Doubles, out: Doubles) -> None:
    """Convolve `values` with `_SMOOTHING_WEIGHTS`, into `out`."""
    out[:] = 0
    for position, weight in enumerate(_SMOOTHING_WEIGHTS):
        offset = position - len(_SMOOTHING_WEIGHTS) // 2
        source, target = values[max(offset, 0) :], out[max(-offset, 0) :]
        for band in range(len(values) - abs(offset)):
            target[band] += weight * source[band]
