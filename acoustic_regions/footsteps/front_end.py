"""Convert samples to 10 ms frames: the paper's 41 observations, and the classifiers' inputs.

No result depends on the gain of the audio.
"""

from dataclasses import dataclass

import numpy as np

from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, power_to_decibels
from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.jit import kernel
from acoustic_regions.footsteps.alignment import tkeo
from acoustic_regions.footsteps.classifier.noise_floor import NoiseFloorTracker

BLOCK_SAMPLES = tkeo.BLOCK_FRAMES * tkeo.HOP_SAMPLES
BAND_COUNT, CEPSTRUM_SIZE = 40, 13
SPEC = MfccSpec(400, tkeo.HOP_SAMPLES, 400, BAND_COUNT, CEPSTRUM_SIZE, True, 40.0, 7600.0)
OBSERVATION_SIZE = 3 * CEPSTRUM_SIZE + 2
WIDE_BAND_COUNT = 8
DESCRIPTOR_SIZE = WIDE_BAND_COUNT + 4

_OVERLAP_SAMPLES = SPEC.window_samples - SPEC.hop_samples
_HISTORY_FRAMES = 4
# The smoothing factor per hop of the DC offset estimate, which is interpolated along this ramp.
_OFFSET_RATE = 0.05
_OFFSET_RAMP = (np.arange(tkeo.HOP_SAMPLES) / tkeo.HOP_SAMPLES).astype(np.float32)
# Levels are floored this far below a decaying peak, so that digital silence is not an outlier.
_DYNAMIC_RANGE_DB = 70.0
_PEAK_DECAY_DB = 0.05
# The time constant of cepstral mean normalisation: two or three steps.
_MEAN_FRAMES = 150


@dataclass(frozen=True)
class Frames:
    """Each array has one row per 10 ms."""

    observations: Floats
    """13 cepstra minus their running mean, their first and second differences, F1 and F2."""
    descriptors: Floats
    """The wide-band levels in decibels, impulsiveness, low and high tonality, and flux."""
    fine_structure: Floats
    """Each mel band's level relative to the four adjacent bands: pitch and resonances."""
    network_inputs: Floats
    """The input channels of the frame network."""
    contrast: Floats
    """The compressed level above the noise floor, averaged over the bands."""


class FrontEnd:
    """Computes the frames of one contiguous stream."""

    def __init__(self) -> None:
        self._mfcc = Mfcc(SPEC)
        self.reset()

    def reset(self) -> None:
        """Start a new stream."""
        self._mfcc.reset()
        self._noise_floor = NoiseFloorTracker()
        self._frame_count = 0

    def _initialize_history(self, samples: Floats, energy: float) -> None:
        """Pad the stream with its reflection, because zeros would make its start an onset."""
        self._mfcc.compute_mel_power(samples[_OVERLAP_SAMPLES:0:-1])
        self._energy = np.full(tkeo.HISTORY_FRAMES + 2, energy)
        self._peak_and_mean = np.full(1 + BAND_COUNT, -np.inf, np.float32)
        self._cepstra = np.zeros((_HISTORY_FRAMES, CEPSTRUM_SIZE), np.float32)
        self._fine_structure = np.zeros((_HISTORY_FRAMES, BAND_COUNT), np.float32)

    def push(self, samples: Floats) -> Frames:
        """Return the frames of `samples`, whose length is a multiple of `BLOCK_SAMPLES`."""
        is_first = self._frame_count == 0
        if is_first:
            self._offset = np.array([samples[:BLOCK_SAMPLES].mean(dtype=np.float64), 0.0, 0.0])
        samples = _remove_offset(samples, _OFFSET_RAMP, self._offset)
        energies = tkeo.compute_frame_energy(samples)
        if is_first:
            self._initialize_history(samples, energies.item(0, 1))
        levels = power_to_decibels(self._mfcc.compute_mel_power(samples[2:]))
        energy = np.concatenate((self._energy, energies[0]))
        similarity = tkeo.compute_self_similarity(tkeo.compute_envelope(energy))
        centred = _floor_and_centre(levels, self._peak_and_mean, self._frame_count)
        cepstra = np.concatenate((self._cepstra, self._mfcc.compute_cepstra(centred)))
        observations = _stack_observations(cepstra, similarity)
        descriptors, structure = _compute_descriptors(levels, energies[1], self._fine_structure)
        count = len(levels)
        self._energy, self._cepstra = energy[count:], cepstra[count:]
        self._fine_structure = structure[count:]
        self._frame_count += count
        inputs, contrast = self._noise_floor.push(levels, descriptors, observations)
        return Frames(observations, descriptors, structure[_HISTORY_FRAMES:], inputs, contrast)


@kernel
def _remove_offset(samples: Floats, ramp: Floats, state: Doubles) -> Floats:
    """Return the previous two output samples, followed by `samples` minus their DC offset.

    `state` holds the offset and those two samples. The offset is piecewise linear over hops of
    `len(ramp)` samples, which vectorises, unlike a recursive filter.
    """
    out = np.empty(len(samples) + 2, np.float32)
    offset, out[0], out[1] = state[0], state[1], state[2]
    for first in range(0, len(samples), len(ramp)):
        source, target, total = samples[first:], out[first + 2 :], 0.0
        for n in range(len(ramp)):
            total += source[n]
        change = _OFFSET_RATE * (total / len(ramp) - offset)
        for n in range(len(ramp)):
            target[n] = source[n] - (np.float32(offset) + np.float32(change) * ramp[n])
        # In silence, the offset would decay into denormals, which are slow.
        offset = offset + change if abs(offset + change) > 1e-9 else 0.0
    state[0], state[1], state[2] = offset, out[-2], out[-1]
    return out


@kernel
def _floor_and_centre(levels: Floats, state: Floats, first_frame: int) -> Floats:
    """Floor `levels` in place, and return them minus their running mean.

    `state` holds the peak level, then each band's mean. Cepstra are linear in `levels`, so this
    is cepstral mean normalisation.
    """
    centred, mean = np.empty_like(levels), state[1:]
    for frame in range(len(levels)):
        row, target = levels[frame], centred[frame]
        peak = state[0] - np.float32(_PEAK_DECAY_DB)
        for band in range(BAND_COUNT):
            peak = max(peak, row[band])
        state[0], floor = peak, peak - np.float32(_DYNAMIC_RANGE_DB)
        rate = np.float32(1 / min(first_frame + frame + 1, _MEAN_FRAMES))
        for band in range(len(row)):
            row[band] = max(row[band], floor)
        for band in range(len(row)):
            previous = max(mean[band], floor)
            mean[band] = previous + rate * (row[band] - previous)
            target[band] = row[band] - mean[band]
    return centred


@kernel
def _stack_observations(cepstra: Floats, similarity: Floats) -> Floats:
    out = np.empty((len(similarity), OBSERVATION_SIZE), np.float32)
    for frame in range(len(out)):
        for order in range(CEPSTRUM_SIZE):
            current, previous = cepstra[frame + 4, order], cepstra[frame + 2, order]
            delta = current - previous
            out[frame, order] = current
            out[frame, CEPSTRUM_SIZE + order] = delta
            out[frame, 2 * CEPSTRUM_SIZE + order] = delta - (previous - cepstra[frame, order])
        out[frame, -2], out[frame, -1] = similarity[frame, 0], similarity[frame, 1]
    return out


@kernel
def _compute_descriptors(
    levels: Floats, impulsiveness: Doubles, history: Floats
) -> tuple[Floats, Floats]:
    """Return the descriptors, and the fine structure preceded by the rows of `history`.

    Tonality is the correlation of the fine structure over 30 ms, which exceeds the analysis
    window: it is about 0 for noise, and high for a voice or a bell.
    """
    descriptors = np.empty((len(levels), DESCRIPTOR_SIZE), np.float32)
    structure = np.zeros((_HISTORY_FRAMES + len(levels), BAND_COUNT), np.float32)
    for frame in range(_HISTORY_FRAMES):
        for band in range(BAND_COUNT):
            structure[frame, band] = history[frame, band]
    width, half = BAND_COUNT // WIDE_BAND_COUNT, BAND_COUNT // 2
    for frame in range(len(levels)):
        row, out = levels[frame], descriptors[frame]
        current, previous = structure[_HISTORY_FRAMES + frame], structure[frame + 1]
        for wide_band in range(WIDE_BAND_COUNT):
            total = np.float32(0)
            for band in range(width):
                total += row[wide_band * width + band]
            out[wide_band] = total / width
        for n in range(BAND_COUNT - 4):
            adjacent = row[n] + row[n + 1] + row[n + 3] + row[n + 4]
            current[n + 2] = row[n + 2] - np.float32(0.25) * adjacent
        low = high = flux = np.float32(0)
        for band in range(half):
            low += current[band] * previous[band]
            high += current[half + band] * previous[half + band]
        for band in range(BAND_COUNT):
            flux += abs(current[band] - previous[band])
        out[WIDE_BAND_COUNT] = impulsiveness[frame]
        out[WIDE_BAND_COUNT + 1] = low / np.sqrt(half * (abs(low) + half))
        out[WIDE_BAND_COUNT + 2] = high / np.sqrt(half * (abs(high) + half))
        out[WIDE_BAND_COUNT + 3] = flux / BAND_COUNT
    return descriptors, structure
