"""The features of each block, about half a second of audio, before they are quantised to words."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, power_to_decibels
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.jit import kernel

# The band limits exclude a DC offset and the top of the spectrum, which codecs remove.
SPEC = MfccSpec(bands=128, coefficients=96, low_hz=60.0, high_hz=7000.0)
FRAMES_PER_BLOCK = 10
BROAD_BANDS = 16
_TEXTURE_SIZE = 4 * BROAD_BANDS
# The noise floor is relative to the lowest broad bands, which even 8 kHz audio fills.
_REFERENCE_BANDS = 12
# Added before each logarithm, so that a steady tone gives finite features.
_FLUX_OFFSET_DB = 0.05
_SPREAD_OFFSET_DB = 0.2


@dataclass(frozen=True)
class FeatureSettings:
    """How block features are computed. Each vocabulary stores its own, under these field names."""

    remove_offset: bool = True
    """Subtract each frame's mean."""
    floor_ratio: float = 1e-4
    """Power added to every band, relative to the block's level. It hides what codecs remove."""
    motor_exponent: float = 0.4
    """The fraction of the estimated motor attenuation, in dB, that is applied."""
    texture: bool = True
    """Weight quiet frames higher in the spectrum, and add the features of `_measure_texture`."""

    def __post_init__(self) -> None:
        if not (0 <= self.floor_ratio <= 1 and 0 <= self.motor_exponent <= 1):
            raise ValueError(f"floor_ratio and motor_exponent must be from 0 to 1, got {self}")


def count_features(spec: MfccSpec, settings: FeatureSettings) -> int:
    """Return the number of timbre features that `compute_block_features` gives."""
    if spec.bands % BROAD_BANDS or spec.keep_c0:
        raise ValueError(f"expected a multiple of {BROAD_BANDS} bands and no c0, got {spec}")
    return spec.coefficients - 1 + 2 * BROAD_BANDS + _TEXTURE_SIZE * settings.texture


def compute_block_features(
    power: Floats, mfcc: Mfcc, settings: FeatureSettings
) -> tuple[Floats, Floats]:
    """Return (blocks, features) of timbre and (blocks, broad bands) of floors in dB.

    `power` is (frames, bands) of mel power, and an incomplete last block is dropped. The timbre
    does not depend on gain: it is the MFCCs, the frame-to-frame flux of each broad band and of its
    fine bands, and the texture. A floor is the level of the block's quietest frame.
    """
    power = power[: len(power) // FRAMES_PER_BLOCK * FRAMES_PER_BLOCK]
    if settings.floor_ratio:
        power = _add_noise_floor(power, _average_bands(power), settings.floor_ratio)
    broad_power = _average_bands(power)
    levels_db = power_to_decibels(power)
    spectra_db, _, _, fine_flux = _summarize_blocks(levels_db)
    means_db, floors_db, peaks_db, broad_flux = _summarize_blocks(power_to_decibels(broad_power))
    parts = [np.log(flux + _FLUX_OFFSET_DB) for flux in (broad_flux, _average_bands(fine_flux))]
    if settings.texture:
        variances, correlations = _measure_texture(levels_db, spectra_db)
        spreads = means_db - floors_db, peaks_db - means_db, variances
        parts += [*(np.log(spread + _SPREAD_OFFSET_DB) for spread in spreads), correlations]
        spectra_db = power_to_decibels(_average_quiet_frames(power, broad_power))
    return np.concatenate((mfcc.compute_cepstra(spectra_db), *parts), axis=1), floors_db


def find_audible_blocks(samples: Floats, spec: MfccSpec) -> NDArray[np.bool_]:
    """Return whether each block is free of digital silence: a hop of one repeated value."""
    frame_count = (len(samples) - spec.window_samples) // spec.hop_samples + 1
    is_audible = np.ones(max(0, frame_count) // FRAMES_PER_BLOCK, np.bool_)
    hop_count = FRAMES_PER_BLOCK - 1 + spec.window_samples // spec.hop_samples
    _clear_silent_blocks(samples, spec.hop_samples, hop_count, is_audible)
    return is_audible


@kernel
def _clear_silent_blocks(
    samples: Floats, hop: int, hop_count: int, is_audible: NDArray[np.bool_]
) -> None:
    for block in range(len(is_audible)):
        for index in range(block * FRAMES_PER_BLOCK, block * FRAMES_PER_BLOCK + hop_count):
            run_length = 1
            while run_length < hop and samples[index * hop + run_length] == samples[index * hop]:
                run_length += 1
            is_audible[block] &= run_length < hop


@kernel
def _average_bands(fine: Floats) -> Floats:
    """Return (rows, broad bands): the means of adjacent columns of `fine`."""
    width = fine.shape[1] // BROAD_BANDS
    broad = np.zeros((len(fine), BROAD_BANDS), np.float32)
    for row in range(len(fine)):
        for offset in range(np.uint64(width)):
            for band in range(np.uint64(BROAD_BANDS)):
                broad[row, band] += fine[row, band * np.uint64(width) + offset] / np.float32(width)
    return broad


@kernel
def _add_noise_floor(power: Floats, broad_power: Floats, ratio: float) -> Floats:
    """Return `power` plus `ratio` times the geometric mean of each block's reference bands."""
    out = np.empty(power.shape, np.float32)
    for first in range(0, len(power), FRAMES_PER_BLOCK):
        product = 1.0
        for band in range(_REFERENCE_BANDS):
            total = 1e-20
            for frame in range(first, first + FRAMES_PER_BLOCK):
                total += broad_power[frame, band] / FRAMES_PER_BLOCK
            product *= total
        floor = np.float32(ratio * product ** (1 / _REFERENCE_BANDS))
        for frame in range(first, first + FRAMES_PER_BLOCK):
            for band in range(power.shape[1]):
                out[frame, band] = power[frame, band] + floor
    return out


@kernel
def _summarize_blocks(levels: Floats) -> Floats:
    """Return (4, blocks, bands): the frames' mean, minimum, maximum and mean absolute change."""
    out = np.zeros((4, len(levels) // FRAMES_PER_BLOCK, levels.shape[1]), np.float32)
    for block in range(out.shape[1]):
        frames = levels[block * FRAMES_PER_BLOCK :]
        for band in range(levels.shape[1]):
            total = minimum = maximum = frames[0, band]
            change = np.float32(0)
            for frame in range(1, FRAMES_PER_BLOCK):
                level = frames[frame, band]
                total, change = total + level, change + abs(level - frames[frame - 1, band])
                minimum, maximum = min(minimum, level), max(maximum, level)
            out[0, block, band], out[1, block, band] = total / FRAMES_PER_BLOCK, minimum
            out[2, block, band], out[3, block, band] = maximum, change / (FRAMES_PER_BLOCK - 1)
    return out


@kernel
def _average_quiet_frames(power: Floats, broad_power: Floats) -> Floats:
    """Return (blocks, bands) of power: the squared mean amplitude over each block's frames.

    A frame's weight is the reciprocal of its broad band's power, so that speech and clatter
    contribute less than the room between them.
    """
    width = np.uint64(power.shape[1] // BROAD_BANDS)
    out = np.zeros((len(power) // FRAMES_PER_BLOCK, power.shape[1]), np.float32)
    for block in range(len(out)):
        for broad in range(np.uint64(BROAD_BANDS)):
            total = np.float32(0)
            for frame in range(block * FRAMES_PER_BLOCK, (block + 1) * FRAMES_PER_BLOCK):
                weight = np.float32(1) / (broad_power[frame, broad] + np.float32(1e-20))
                total += weight
                for band in range(broad * width, broad * width + width):
                    out[block, band] += weight * np.sqrt(power[frame, band])
            for band in range(broad * width, broad * width + width):
                out[block, band] = (out[block, band] / total) ** 2
    return out


@kernel
def _measure_texture(levels_db: Floats, means_db: Floats) -> Floats:
    """Return (2, blocks, broad bands): the variance and the lag-1 autocorrelation of the ripple.

    The ripple is a fine band's deviation from its block mean, less that of its broad band. It is
    small for hums, uncorrelated for noise, and correlated for voices and music.
    """
    width = np.uint64(levels_db.shape[1] // BROAD_BANDS)
    out = np.zeros((2, len(means_db), BROAD_BANDS), np.float32)
    previous = np.empty(width, np.float32)
    for block in range(len(means_db)):
        for broad in range(np.uint64(BROAD_BANDS)):
            first, squares, products = broad * width, np.float32(0), np.float32(0)
            for band in range(width):
                previous[band] = 0
            for frame in range(block * FRAMES_PER_BLOCK, (block + 1) * FRAMES_PER_BLOCK):
                common = np.float32(0)
                for band in range(first, first + width):
                    common += levels_db[frame, band] - means_db[block, band]
                common /= np.float32(width)
                for band in range(first, first + width):
                    ripple = levels_db[frame, band] - means_db[block, band] - common
                    squares += ripple * ripple
                    products += ripple * previous[band - first]
                    previous[band - first] = ripple
            out[0, block, broad] = squares / (FRAMES_PER_BLOCK * width)
            out[1, block, broad] = 4 * products / (squares + 0.1 * FRAMES_PER_BLOCK * width)
    return out
