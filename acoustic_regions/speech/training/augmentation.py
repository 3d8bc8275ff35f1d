"""Turns recordings into mel spectrograms of many voices, rooms, machines and other sounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.signal import oaconvolve

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, power_to_decibels
from acoustic_regions.common.arrays import Floats
from acoustic_regions.speech.training.tones import synthesize_melody, synthesize_signal

# A variant's speed is scaled by up to e to this power either way, which moves pitch and formants.
_MAX_LOG_SPEED = 0.27
# Scaling the hop changes a voice's tempo and not its pitch.
_HOP_SCALES = (0.8, 0.9, 1.0, 1.1, 1.25)
_DRY_PROBABILITY = 0.2
_MEASURED_ROOM_PROBABILITY = 0.55
_MACHINE_SECONDS = 16


@dataclass(frozen=True)
class Recordings:
    """Mono recordings at `RATE`, by role. Only `voices` hold foreground speech."""

    voices: Sequence[Floats]
    ambiences: Sequence[Floats]
    machines: Sequence[Floats]
    events: Sequence[Floats]
    impulse_responses: Sequence[Floats]


@dataclass(frozen=True)
class Voice:
    """The (frames, bands) mel `power` of a voice in a room, and the frames in which it talks."""

    power: Floats
    is_active: NDArray[np.bool_]


@dataclass(frozen=True)
class Spectrograms:
    """The (frames, bands) mel power of the variants of `Recordings`."""

    voices: list[Voice]
    ambiences: list[Floats]
    machines: list[Floats]
    events: list[Floats]


def augment_recordings(
    recordings: Recordings,
    spec: MfccSpec,
    filters: Floats,
    voice_variant_count: int,
    rng: np.random.Generator,
) -> Spectrograms:
    """Return `voice_variant_count` variants of each voice, and a few of every other recording."""

    @cache
    def get_mfcc(hop_scale: float) -> Mfcc:
        hop_samples = round(spec.hop_samples * hop_scale)
        return Mfcc(replace(spec, hop_samples=hop_samples), filters, remove_offset=True)

    def compute_power(samples: Floats, hop_scale: float = 1.0) -> Floats:
        get_mfcc(hop_scale).reset()
        return get_mfcc(hop_scale).compute_mel_power(samples)

    def add_reverberation(samples: Floats) -> Floats:
        response = _draw_impulse_response(recordings.impulse_responses, rng)
        return np.asarray(oaconvolve(samples, response / np.linalg.norm(response))[: len(samples)])

    spectrograms = Spectrograms([], [], [], [])
    for samples in [*recordings.voices] * voice_variant_count:
        dry, hop_scale = _change_speed(samples, rng), rng.choice(_HOP_SCALES)
        power = compute_power(dry, hop_scale)
        is_active = _find_active_frames(power)
        if rng.random() > _DRY_PROBABILITY:
            power = compute_power(add_reverberation(dry), hop_scale)
        spectrograms.voices.append(Voice(power, is_active))
    for samples in recordings.ambiences:
        spectrograms.ambiences.extend(map(compute_power, (samples, _change_speed(samples, rng))))
    for samples in [*recordings.machines] * 3:
        spectrograms.machines.append(compute_power(_drive_machine(samples, rng)))
    for samples in recordings.events:
        distant = add_reverberation(_change_speed(samples, rng))
        spectrograms.events.extend(map(compute_power, (samples, distant)))
    for synthesize in [synthesize_melody, synthesize_signal] * (len(recordings.events) // 6):
        samples = synthesize(rng)
        is_dry = rng.random() < _DRY_PROBABILITY
        spectrograms.events.append(compute_power(samples if is_dry else add_reverberation(samples)))
    return spectrograms


def _change_speed(samples: Floats, rng: np.random.Generator) -> Floats:
    speed = np.exp(rng.uniform(-_MAX_LOG_SPEED, _MAX_LOG_SPEED))
    return np.asarray(soxr.resample(samples, RATE * speed, RATE, "LQ"))


def _draw_impulse_response(measured: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """Return up to 1 s of a rescaled measured room, or of a direct path and decaying noise."""
    if rng.random() < _MEASURED_ROOM_PROBABILITY:
        return _change_speed(measured[rng.integers(len(measured))], rng)[:RATE]
    reverberation_seconds = np.exp(rng.uniform(np.log(0.2), np.log(1.8)))
    decay = 10 ** (-3 * np.arange(RATE) / (RATE * reverberation_seconds))
    response: Floats = (rng.standard_normal(RATE) * decay).astype(np.float32)
    response[: rng.integers(30, 300)] = 0
    response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-15, 10) / 20)
    return response


def _find_active_frames(power: Floats) -> NDArray[np.bool_]:
    """Return the frames of a dry voice that are near its loudest and well above its quietest."""
    band_count = power.shape[1]
    levels = power_to_decibels(power[:, band_count // 12 : band_count * 2 // 3].sum(axis=1))
    quiet_db, loud_db = np.percentile(levels, [3, 97])
    return np.asarray(levels > max(loud_db - 22, quiet_db + 12))


def _drive_machine(samples: Floats, rng: np.random.Generator) -> Floats:
    """Return a steady machine at a constant speed, or one that changes speed and stops."""
    speeds = rng.uniform(0.5, 1.5, 12) * (rng.random(12) > 0.2)
    if rng.random() < 1 / 3 or not speeds.any():
        speeds[:] = rng.uniform(0.6, 1.5)
    sample_speeds = np.interp(np.linspace(0, 11, _MACHINE_SECONDS * RATE), np.arange(12), speeds)
    loop = np.resize(np.concatenate((samples, samples[::-1])), 2 * len(sample_speeds))
    output = np.interp(np.sqrt(sample_speeds).cumsum(), np.arange(len(loop)), loop) * sample_speeds
    return np.asarray(output, np.float32)
