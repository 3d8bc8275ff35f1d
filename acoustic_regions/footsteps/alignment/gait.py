"""The paper's likelihood ratio (Eq. 1): an EDHMM of walking against a mixture of other sounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.jit import kernel
from acoustic_regions.footsteps.alignment import edhmm
from acoustic_regions.footsteps.alignment.mixture import Mixture

# Frames overlap and are correlated, so emissions are scaled down relative to the duration terms.
_EMISSION_WEIGHT = 0.2
# The limit of one frame's log ratio, in nats, so that an outlier cannot override the durations.
_EMISSION_LIMIT = 15.0


@dataclass(frozen=True)
class Gait:
    """The emission densities of a peak, a gap and any other sound, and the state durations."""

    peak: Mixture
    gap: Mixture
    other: Mixture
    durations: Doubles
    """Probabilities, indexed by (state, frames - 1)."""

    @cached_property
    def log_durations(self) -> Floats:
        """`durations` in the form that the functions of `edhmm` take."""
        return edhmm.compute_log_durations(self.durations)

    @property
    def max_gap_frames(self) -> int:
        """The upper limit of a gap's duration."""
        return int(self.durations.shape[1])

    def compute_emissions(self, observations: Floats) -> Floats:
        """Return (frames, 2): each state's scaled log likelihood ratio against `other`."""
        return _compute_log_ratios(
            self.peak.compute_log_density(observations),
            self.gap.compute_log_density(observations),
            self.other.compute_log_density(observations),
        )


@kernel
def _compute_log_ratios(peak: Floats, gap: Floats, other: Floats) -> Floats:
    out = np.empty((len(other), 2), np.float32)
    for frame in range(len(out)):
        for state, density in enumerate((peak[frame], gap[frame])):
            ratio = min(max(density - other[frame], -_EMISSION_LIMIT), _EMISSION_LIMIT)
            out[frame, state] = _EMISSION_WEIGHT * ratio
    return out
