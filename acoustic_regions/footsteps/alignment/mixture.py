"""Gaussian mixtures with diagonal covariance: the emission densities of the EDHMM."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles, Floats
from acoustic_regions.common.jit import kernel

# A fraction of the data's variance. Without it, a component collapses onto digital silence.
_VARIANCE_FLOOR = 0.05
# A component this many nats below the best one is omitted from the sum.
_PRUNING_NATS = 7.0


@dataclass(frozen=True)
class Mixture:
    """`weights` is (components,). `means` and `variances` are (components, observations)."""

    weights: Doubles
    means: Doubles
    variances: Doubles

    @classmethod
    def create_random(
        cls, rows: Floats, component_count: int, rng: np.random.Generator
    ) -> "Mixture":
        """Return an initial mixture for `reestimate_parameters`, centred near random `rows`."""
        means = (rows[rng.integers(len(rows), size=component_count)] + rows.mean(axis=0)) / 2
        variances = np.tile(_compute_variance(rows), (component_count, 1))
        weights = np.full(component_count, 1 / component_count)
        return cls(weights, means.astype(np.float64), variances)

    def compute_log_density(self, rows: Floats) -> Floats:
        """Return the log density of each of `rows`, which is (frames, observations)."""
        return _compute_log_density(rows, *self._terms)

    def reestimate_parameters(self, rows: Floats, row_weights: Array) -> "Mixture":
        """Return the mixture after one EM iteration on `rows`, weighted by `row_weights`."""
        centres, precisions, offsets = self._terms
        squares = rows * rows
        logs = rows @ (2 * centres * precisions).T - squares @ precisions.T
        logs += offsets - (centres * centres * precisions).sum(axis=1)
        counts = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -20))
        counts *= ((row_weights + 1e-6) / counts.sum(axis=1))[:, None]
        totals = counts.sum(axis=0, dtype=np.float64)[:, None]
        means = counts.T @ rows / totals
        variances = np.maximum(
            counts.T @ squares / totals - means**2, _VARIANCE_FLOOR * _compute_variance(rows)
        )
        return Mixture(totals[:, 0] / totals.sum(), means, variances)

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        offsets = np.log(self.weights) - np.log(2 * np.pi * self.variances).sum(axis=1) / 2
        return (
            self.means.astype(np.float32),
            (0.5 / self.variances).astype(np.float32),
            offsets.astype(np.float32),
        )


def _compute_variance(rows: Floats) -> Doubles:
    variance: Doubles = rows.var(axis=0).astype(np.float64) + 1e-4
    return variance


@kernel
def _compute_log_density(
    rows: Floats, means: Floats, precisions: Floats, offsets: Floats
) -> Floats:
    out, logs = np.empty(len(rows), np.float32), np.empty(len(means), np.float32)
    for frame in range(len(rows)):
        best = np.float32(-np.inf)
        for component in range(len(means)):
            distance = np.float32(0)
            for n in range(rows.shape[1]):
                difference = rows[frame, n] - means[component, n]
                distance += difference * difference * precisions[component, n]
            logs[component] = offsets[component] - distance
            best = max(best, logs[component])
        total = np.float32(0)
        for component in range(len(means)):
            if logs[component] == best:
                total += 1
            elif logs[component] > best - _PRUNING_NATS:
                total += np.exp(logs[component] - best)
        out[frame] = best + np.log(total)
    return out
