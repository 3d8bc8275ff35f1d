"""Augmentations of a clip's environment: the microphone, the room and the background noise."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.footsteps.training import synthesis
from acoustic_regions.footsteps.training.sources import Role, Source, select_sources
from acoustic_regions.footsteps.training.synthesis import draw_log_uniform, normalize_rms
from acoustic_regions.footsteps.training.timing import CLIP_SAMPLES, change_speed, draw_excerpt

_FFT_SAMPLES = 102_400
_RESPONSE_SAMPLES = _FFT_SAMPLES - CLIP_SAMPLES
_ROOM_PROBABILITY = 0.65
_REVERBERATION_RANGE_SECONDS = (0.2, 2.2)
# The minimum, mode and maximum of a triangular distribution.
_SNR_DB = (-2, 5, 28)
_QUIET_SNR_RANGE_DB = (15, 40)


class Environment:
    """Simulates random recording conditions from the sources of one fold."""

    def __init__(self, sources: Sequence[Source], fold: int, rng: Generator) -> None:
        self._rng = rng
        self._responses = select_sources(sources, Role.IMPULSE_RESPONSE, fold)
        self._noises = select_sources(sources, Role.NOISE, fold)
        others = select_sources(sources, Role.OTHER, fold)
        self._backgrounds = sorted(others, key=_measure_dynamic_range)[: len(others) // 4]

    def simulate_recording(self, samples: Array, has_silence: bool) -> Floats:
        """Return a clip filtered, reverberated and mixed with noise.

        With `has_silence`, noise is always added, so that edits are not identifiable.
        """
        rng = self._rng
        in_room = rng.random() < _ROOM_PROBABILITY
        microphone = synthesis.draw_frequency_response(rng, _FFT_SAMPLES, 3, rng.normal(0, 1.2))
        spectrum = fft.rfft(samples.astype(np.float32), _FFT_SAMPLES)
        spectrum *= microphone.astype(np.float32)
        if in_room:
            spectrum *= fft.rfft(self._draw_impulse_response(), _FFT_SAMPLES)
        samples = normalize_rms(fft.irfft(spectrum)[:CLIP_SAMPLES])
        if rng.random() < (0.9 if in_room else 0.4):
            samples += self.draw_noise() * 10 ** (-rng.triangular(*_SNR_DB) / 20)
        elif has_silence:
            samples += self.draw_noise() * 10 ** (-rng.uniform(*_QUIET_SNR_RANGE_DB) / 20)
        return np.asarray(samples * 0.02, np.float32)

    def draw_noise(self) -> Array:
        """Return a clip of one to three noises, with a root mean square of 1."""
        total = np.zeros(CLIP_SAMPLES, np.float32)
        for _ in range(self._rng.integers(1, 4)):
            total += normalize_rms(self._draw_one_noise()) * draw_log_uniform(self._rng, 0.5, 1)
        return normalize_rms(total)

    def _draw_one_noise(self) -> Array:
        rng = self._rng
        choice = rng.random()
        if choice < 0.06:
            return synthesis.synthesize_motor(CLIP_SAMPLES, rng)
        pool = self._noises if choice < 0.45 and self._noises else self._backgrounds
        if choice < 0.16 or not pool:
            return synthesis.synthesize_noise(CLIP_SAMPLES, rng)
        return draw_excerpt(pool[int(rng.integers(len(pool)))].samples, rng)

    def _draw_impulse_response(self) -> Floats:
        rng = self._rng
        if self._responses and rng.random() < 0.5:
            measured = self._responses[int(rng.integers(len(self._responses)))].samples
            start = max(0, int(np.abs(measured).argmax()) - RATE // 20)
            measured = np.pad(measured[start : start + 2 * _RESPONSE_SAMPLES], (0, 16))
            response = change_speed(measured, draw_log_uniform(rng, 0.7, 1.4))[:_RESPONSE_SAMPLES]
            if rng.random() < 0.5:  # a nearer source has more direct sound
                direct = np.linalg.norm(response) * draw_log_uniform(rng, 0.3, 2)
                response[np.abs(response).argmax()] += direct
            return response
        decay_samples = int(draw_log_uniform(rng, *_REVERBERATION_RANGE_SECONDS) * RATE)
        envelope = np.logspace(0, -3, decay_samples, dtype=np.float32)[:_RESPONSE_SAMPLES]
        response = rng.standard_normal(len(envelope), np.float32) * envelope
        response *= 10 ** (rng.uniform(-8, 6) / 20) / np.linalg.norm(response)
        response[0] = 1
        return response


def _measure_dynamic_range(source: Source) -> float:
    """Return the ratio of loud to quiet 50 ms blocks, or infinity if `source` is under a clip."""
    if len(source.samples) < CLIP_SAMPLES:
        return np.inf
    blocks = source.samples[: len(source.samples) // 800 * 800].reshape(-1, 800)
    quiet, loud = np.quantile(blocks.std(axis=1), [0.05, 0.98])
    return float((loud + 1e-4) / (quiet + 1e-9))
