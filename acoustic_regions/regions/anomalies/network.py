"""The small neural network that converts band features to surprise."""

import math
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acoustic_regions.common import storage
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.jit import kernel

BAND_GROUP_COUNT = 4
_KIND = "an anomaly network"
_DATA_DIRECTORY = Path(__file__).parents[2] / "data"


class NetworkInput(NamedTuple):
    """The features of one document, each scaled to the range of a level difference in dB."""

    bands: Floats
    """(bands, channels)."""
    context: Floats
    """(values,), which belong to no band."""


@dataclass(frozen=True, eq=False)
class BandNetwork:
    """One layer shared by all bands, pooled over frequency, then one dense layer."""

    band_weights: Floats
    """(band units, channels)."""
    band_biases: Floats
    """(bands, band units): the only parameters of the first layer that depend on frequency."""
    hidden_weights: Floats
    """(hidden units, pooled units)."""
    hidden_biases: Floats
    """(1, hidden units)."""
    output_weights: Floats
    output_bias: Floats

    def compute_surprise(self, features: NetworkInput) -> float:
        """Return the surprise of one document. The network's output is its logarithm."""
        return math.exp(self.compute_activations(features)[-1])

    def compute_activations(
        self, features: NetworkInput
    ) -> tuple[Floats, Floats, Floats, Floats, float]:
        """Return the compressed band inputs, band units, pooled units, hidden units and output."""
        return _run_forward_pass(*features, *vars(self).values())

    def save(self, path: Path) -> None:
        """Write the parameters to `path`."""
        storage.save_snapshot(path, _KIND, storage.Snapshot({}, vars(self)))


@cache
def load_network(name: str) -> BandNetwork:
    """Return the shipped network `name`: "transient" or "persistent"."""
    with storage.load_snapshot(_DATA_DIRECTORY / f"{name}_anomalies.npz", _KIND) as stored:
        return BandNetwork(*(stored.arrays[each.name] for each in fields(BandNetwork)))


@kernel
def _compress_range(decibels: Floats, out: Floats) -> None:
    """Keep small differences, and saturate large ones so that no input is out of range."""
    for index in range(len(decibels)):
        out[index] = np.float32(4) * decibels[index] / (abs(decibels[index]) + np.float32(14))


@kernel
def _apply_layer(inputs: Floats, weights: Floats, biases: Floats, out: Floats) -> None:
    """`inputs` is (rows, size), `weights` (units, size), and `biases` and `out` (rows, units)."""
    for row in range(len(inputs)):
        for unit in range(len(weights)):
            total = biases[row, unit]
            for index in range(inputs.shape[1]):
                total += weights[unit, index] * inputs[row, index]
            out[row, unit] = max(total, np.float32(0))


@kernel
def _run_forward_pass(
    bands: Floats,
    context: Floats,
    band_weights: Floats,
    band_biases: Floats,
    hidden_weights: Floats,
    hidden_biases: Floats,
    output_weights: Floats,
    output_bias: Floats,
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """The pooled units are each band group's means, the maxima over all bands, then the context."""
    band_count, unit_count = band_biases.shape
    inputs, units = np.empty(bands.shape, np.float32), np.empty(band_biases.shape, np.float32)
    _compress_range(bands.ravel(), inputs.ravel())
    _apply_layer(inputs, band_weights, band_biases, units)

    pooled = np.zeros((1, hidden_weights.shape[1]), np.float32)
    group_size, maxima = band_count // BAND_GROUP_COUNT, pooled[0, BAND_GROUP_COUNT * unit_count :]
    for band in range(band_count):
        means = pooled[0, band // group_size * unit_count :]
        for unit in range(unit_count):
            means[unit] += units[band, unit] / np.float32(group_size)
            maxima[unit] = max(maxima[unit], units[band, unit])
    _compress_range(context, maxima[unit_count:])

    hidden = np.empty(hidden_biases.shape, np.float32)
    _apply_layer(pooled, hidden_weights, hidden_biases, hidden)
    output = output_bias[0]
    for unit in range(len(output_weights)):
        output += output_weights[unit] * hidden[0, unit]
    return inputs, units, pooled[0], hidden[0], output
