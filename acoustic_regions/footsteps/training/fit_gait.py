"""Fit the EDHMM's emissions and durations by expectation maximisation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from acoustic_regions.common.arrays import Array, Doubles, Floats
from acoustic_regions.footsteps.alignment import edhmm
from acoustic_regions.footsteps.alignment.gait import Gait
from acoustic_regions.footsteps.alignment.mixture import Mixture

PEAK_FRAMES = (1, 20)
GAP_FRAMES = (16, 140)
"""The paper's 40 to 90 frames exclude running and slow walking."""
ITERATION_COUNT = 6

_STATE_COMPONENTS, _OTHER_COMPONENTS = 4, 8
_DURATION_SMOOTHING_FRAMES = 6


def create_uniform_durations(peak_frames: tuple[int, int], gap_frames: tuple[int, int]) -> Doubles:
    """Return `Gait.durations`, uniform within each state's inclusive bounds."""
    lengths = np.arange(1, max(peak_frames[1], gap_frames[1]) + 1)
    allowed = np.array(
        [(low <= lengths) & (lengths <= high) for low, high in (peak_frames, gap_frames)]
    )
    durations: Doubles = allowed / allowed.sum(axis=1, keepdims=True)
    return durations


def create_initial_gait(walking: Floats, other: Floats, durations: Doubles, rng: Generator) -> Gait:
    """Return a model whose peak state is fitted to the fifth of `walking` with the highest c0."""
    is_peak = walking[:, 0] >= np.quantile(walking[:, 0], 0.8)
    return Gait(
        _fit_mixture(walking, is_peak, _STATE_COMPONENTS, rng),
        _fit_mixture(walking, ~is_peak, _STATE_COMPONENTS, rng),
        _fit_mixture(other, np.ones(len(other), bool), _OTHER_COMPONENTS, rng),
        durations,
    )


def reestimate_emissions(gait: Gait, walks: Sequence[Floats]) -> tuple[Gait, Doubles]:
    """Return `gait` after one forward-backward iteration, and the expected duration counts."""
    results = [
        edhmm.run_forward_backward(gait.compute_emissions(walk), gait.log_durations)
        for walk in walks
    ]
    peak_posteriors = np.concatenate([result[1] for result in results]).clip(0, 1)
    rows = np.concatenate(walks)
    peak = gait.peak.reestimate_parameters(rows, peak_posteriors)
    gap = gait.gap.reestimate_parameters(rows, 1 - peak_posteriors)
    return replace(gait, peak=peak, gap=gap), np.sum([result[2] for result in results], axis=0)


def fit_gait(walks: Sequence[Floats], other: Floats, durations: Doubles, rng: Generator) -> Gait:
    """Fit to the observations of `walks` and of `other` sounds. Zeros in `durations` remain."""
    gait = create_initial_gait(np.concatenate(walks), other, durations, rng)
    lengths = np.arange(durations.shape[1])
    smoothing = np.exp(-0.5 * ((lengths[:, None] - lengths) / _DURATION_SMOOTHING_FRAMES) ** 2)
    for _ in range(ITERATION_COUNT):
        gait, counts = reestimate_emissions(gait, walks)
        counts = (counts @ smoothing + 1) * (durations > 0)
        gait = replace(gait, durations=counts / counts.sum(axis=1, keepdims=True))
    return gait


def _fit_mixture(rows: Floats, mask: Array, component_count: int, rng: Generator) -> Mixture:
    rows = rows[mask] if mask.any() else rows
    mixture = Mixture.create_random(rows, component_count, rng)
    for _ in range(ITERATION_COUNT):
        mixture = mixture.reestimate_parameters(rows, np.ones(len(rows)))
    return mixture
