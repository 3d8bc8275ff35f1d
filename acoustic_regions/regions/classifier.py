"""The small neural networks that score births, merges and confidence.

`benchmarks/fit_classifiers.py` fits them on simulated drives. They do not change on the robot.
"""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

from acoustic_regions.common import storage
from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.jit import kernel

SHIPPED_PATH = Path(__file__).parent.parent / "data" / "classifiers.npz"
_KIND = "region classifiers"


@dataclass(frozen=True)
class Classifier:
    """A perceptron with one hidden layer of rectified units. Each last row holds the biases."""

    hidden: Floats
    """(features + 1, units)."""
    output: Floats
    """(units + 1,)."""

    def predict(self, features: Doubles) -> Doubles:
        """Return the log odds for each row of (rows, features)."""
        if features.shape[1] + 1 != len(self.hidden):
            raise ValueError(f"expected {len(self.hidden) - 1} features, got {features.shape[1]}")
        return _predict(features, self.hidden, self.output)


@dataclass(frozen=True)
class Classifiers:
    """Each gives the log odds of one statement."""

    boundary: Classifier
    """The place changed just before the newest blocks."""
    birth: Classifier
    """The newest blocks are from a place that has no topic."""
    merge: Classifier
    """Two topics are of one place."""
    confidence: Classifier
    """The live label is the id of the place that the robot is in."""

    @staticmethod
    @cache
    def load(path: Path = SHIPPED_PATH) -> "Classifiers":
        """Read what `save` wrote."""
        with storage.load_snapshot(path, _KIND) as snapshot:
            networks = []
            for field in fields(Classifiers):
                hidden = snapshot.get_array(f"{field.name}_hidden", np.float32, None, None)
                output = snapshot.get_array(f"{field.name}_output", np.float32, hidden.shape[1] + 1)
                networks.append(Classifier(hidden, output))
            return Classifiers(*networks)

    def save(self, path: Path) -> None:
        """Write all the networks to one file."""
        arrays = {
            f"{name}_{layer}": weights
            for name, network in vars(self).items()
            for layer, weights in vars(network).items()
        }
        storage.save_snapshot(path, _KIND, storage.Snapshot({}, arrays))


def to_probabilities(log_odds: Doubles) -> Doubles:
    """Return the logistic function of `log_odds`, in a form that cannot overflow."""
    probabilities: Doubles = (1 + np.tanh(log_odds / 2)) / 2
    return probabilities


@kernel
def _predict(features: Doubles, hidden: Floats, output: Floats) -> Doubles:
    log_odds, activations = np.empty(len(features)), np.empty(hidden.shape[1], np.float32)
    for row in range(len(features)):
        for unit in range(len(activations)):
            activations[unit] = hidden[-1, unit]
        for column in range(features.shape[1]):
            value = np.float32(features[row, column])
            for unit in range(len(activations)):
                activations[unit] += value * hidden[column, unit]
        total = output[-1]
        for unit in range(len(activations)):
            total += max(activations[unit], np.float32(0)) * output[unit]
        log_odds[row] = total
    return log_odds
