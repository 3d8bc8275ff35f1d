"""A multilayer perceptron that scores each aligned step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.jit import kernel


@dataclass(frozen=True)
class StepNetwork:
    """One hidden layer. Each row of `hidden` and `output` is a unit's weights, then its bias."""

    hidden: Floats
    output: Floats

    def compute_log_odds(self, descriptions: Floats) -> Floats:
        """Return (steps, 2): the log odds of a footstep against other sounds and machines."""
        activations = np.maximum(apply_affine(descriptions, self.hidden), 0)
        return apply_affine(activations, self.output)

    @classmethod
    def average_members(cls, members: Sequence["StepNetwork"]) -> "StepNetwork":
        """Return one network whose output is the mean of the outputs of `members`."""
        weights = [member.output[:, :-1] for member in members]
        bias = sum(member.output[:, -1:] for member in members)
        output = np.hstack([*weights, bias]) / len(members)
        return cls(np.vstack([member.hidden for member in members]), output.astype(np.float32))


@kernel
def apply_affine(rows: Floats, units: Floats) -> Floats:
    """Return (rows, units). BLAS would round differently for different row counts."""
    out = np.empty((len(rows), len(units)), np.float32)
    for row in range(len(rows)):
        for unit in range(len(units)):
            total = units[unit, -1]
            for n in range(rows.shape[1]):
                total += rows[row, n] * units[unit, n]
            out[row, unit] = total
    return out
