"""The footstep paper's comparison (Altaf et al., Fig. 8): the likelihood ratio of a whole clip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.footsteps.alignment import edhmm
from acoustic_regions.footsteps.alignment.gait import Gait
from acoustic_regions.footsteps.training import fit_gait

_PEAK_FRAMES, _GAP_FRAMES = (1, 20), (40, 90)
_MAX_GEOMETRIC_FRAMES = 250


@dataclass(frozen=True)
class Method:
    name: str
    observation_size: int
    has_explicit_durations: bool

    def fit(self, walks: Sequence[Floats], other: Floats, rng: Generator) -> Gait:
        walks, other = [self._select_columns(walk) for walk in walks], self._select_columns(other)
        if self.has_explicit_durations:
            durations = fit_gait.create_uniform_durations(_PEAK_FRAMES, _GAP_FRAMES)
            return fit_gait.fit_gait(walks, other, durations, rng)
        durations = _create_geometric_durations(np.array([10, 50]))
        gait = fit_gait.create_initial_gait(np.concatenate(walks), other, durations, rng)
        for _ in range(fit_gait.ITERATION_COUNT):
            gait, counts = fit_gait.reestimate_emissions(gait, walks)
            means = counts @ np.arange(1, counts.shape[1] + 1) / counts.sum(axis=1)
            gait = replace(gait, durations=_create_geometric_durations(means))
        return gait

    def score_clip(self, gait: Gait, observations: Floats) -> float:
        emissions = gait.compute_emissions(self._select_columns(observations))
        ends = np.array([len(emissions)])
        return float(edhmm.align_windows(emissions, gait.log_durations, ends, len(emissions))[0][0])

    def _select_columns(self, observations: Floats) -> Floats:
        return np.ascontiguousarray(observations[:, : self.observation_size])


METHODS = (
    Method("MFCC, ergodic HMM", 39, has_explicit_durations=False),
    Method("MFCC + F1, F2, ergodic HMM", 41, has_explicit_durations=False),
    Method("MFCC, EDHMM", 39, has_explicit_durations=True),
    Method("MFCC + F1, F2, EDHMM", 41, has_explicit_durations=True),
)


def _create_geometric_durations(mean_frames: Array) -> Array:
    """An ordinary HMM is an EDHMM with geometric durations."""
    exit_probabilities = 1 / mean_frames[:, None]
    return exit_probabilities * (1 - exit_probabilities) ** np.arange(_MAX_GEOMETRIC_FRAMES)
