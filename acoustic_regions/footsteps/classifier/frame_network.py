"""An ensemble of small causal convolutional networks that score every 50 ms of audio.

A member has one convolution over 30 ms, mean pooling to 50 ms, a linear projection, and four
residual convolutions with dilations of 1 to 8, for a receptive field of 1.6 s. It does not use
the alignment, so it still scores steps that are too near the noise floor to be aligned exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.jit import kernel
from acoustic_regions.footsteps.classifier.noise_floor import CHANNEL_COUNT

TAP_COUNT, POOL_FRAMES = 3, 5
DILATIONS = (1, 2, 4, 8)
_INPUT_UNITS, _RESIDUAL_UNITS = 32, 48
LAYER_SHAPES = {
    "input": (_INPUT_UNITS, TAP_COUNT * CHANNEL_COUNT + 1),
    "projection": (_RESIDUAL_UNITS, _INPUT_UNITS + 1),
    "residual": (len(DILATIONS), _RESIDUAL_UNITS, TAP_COUNT * _RESIDUAL_UNITS + 1),
    "output": (2, _RESIDUAL_UNITS + 1),
}
"""One member's layers. A row holds a unit's weights, oldest tap first, and then its bias."""

# Each window feature is the mean of one output over this many pooled frames.
_FEATURE_OUTPUTS, _FEATURE_SPANS = (0, 0, 0, 1, 1), (80, 40, 25, 80, 40)
FEATURE_NAMES = tuple(
    f"frame log odds against {('other sounds', 'machines')[output]}, {span / 20} s"
    for output, span in zip(_FEATURE_OUTPUTS, _FEATURE_SPANS, strict=True)
)
_MAX_SPAN = max(_FEATURE_SPANS)
_BLOCK_ROWS = 5
_HISTORY_ROWS = (TAP_COUNT - 1) * max(DILATIONS)


@dataclass(frozen=True)
class FrameNetwork:
    """The layers of `LAYER_SHAPES`, each with a leading axis for the ensemble's members.

    The outputs are the log odds of walking against other sounds and against machines, averaged
    over the members. They are 0 if there are no members.
    """

    input: Floats
    projection: Floats
    residual: Floats
    output: Floats

    @property
    def layers(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The arrays, in the order of `LAYER_SHAPES`."""
        return self.input, self.projection, self.residual, self.output

    @classmethod
    def create_empty(cls) -> "FrameNetwork":
        """Return an ensemble with no members."""
        return cls(*(np.zeros((0, *shape), np.float32) for shape in LAYER_SHAPES.values()))

    @classmethod
    def join_members(cls, networks: Sequence["FrameNetwork"]) -> "FrameNetwork":
        """Return one ensemble with the members of all `networks`."""
        return cls(*map(np.concatenate, zip(*(each.layers for each in networks), strict=True)))


class FrameScorer:
    """Runs a `FrameNetwork` on one contiguous stream, bit-identically for any chunking."""

    def __init__(self, network: FrameNetwork) -> None:
        self._layers = network.layers
        self._inputs = np.zeros((TAP_COUNT - 1, CHANNEL_COUNT), np.float32)
        state_shape = len(network.input), len(DILATIONS), _HISTORY_ROWS + _BLOCK_ROWS
        self._state = np.zeros((*state_shape, _RESIDUAL_UNITS), np.float32)
        self._log_odds = np.zeros((0, 2), np.float32)

    def push(self, inputs: Floats) -> Floats:
        """Return (blocks, FEATURE_NAMES), given whole blocks of `Frames.network_inputs`."""
        inputs = np.concatenate((self._inputs, inputs))
        recent = _run_ensemble(inputs, *self._layers, self._state)
        log_odds = np.concatenate((self._log_odds, recent))
        self._inputs, self._log_odds = inputs[1 - TAP_COUNT :], log_odds[-_MAX_SPAN:]
        return _average_spans(log_odds, len(recent) // _BLOCK_ROWS)


@kernel
def _run_ensemble(
    inputs: Floats,
    input_layers: Floats,
    projections: Floats,
    residual_layers: Floats,
    output_layers: Floats,
    state: Floats,
) -> Floats:
    """Return (pooled frames, 2) for the rows of `inputs` after the first `TAP_COUNT` - 1.

    `state` holds the recent input rows of each member's residual layers.
    """
    out = np.zeros((len(inputs) // POOL_FRAMES, 2), np.float32)
    pooled = np.empty((_BLOCK_ROWS, _INPUT_UNITS), np.float32)
    hidden = np.empty((_BLOCK_ROWS, _RESIDUAL_UNITS), np.float32)
    taps = np.empty((_BLOCK_ROWS, TAP_COUNT * _RESIDUAL_UNITS), np.float32)
    sums = np.empty((_BLOCK_ROWS, _RESIDUAL_UNITS), np.float32)
    for member in range(len(state)):
        for first in range(0, len(out), _BLOCK_ROWS):
            for row in range(_BLOCK_ROWS):
                frames = inputs[(first + row) * POOL_FRAMES :]
                _apply_layer(frames, input_layers[member], sums)
                _pool_activations(sums, pooled[row])
            _apply_layer(pooled, projections[member], hidden)
            for layer in range(len(DILATIONS)):
                _gather_taps(hidden, DILATIONS[layer], state[member, layer], taps)
                _apply_layer(taps, residual_layers[member, layer], sums)
                for row in range(_BLOCK_ROWS):
                    for unit in range(_RESIDUAL_UNITS):
                        hidden[row, unit] += max(sums[row, unit], np.float32(0))
            _apply_layer(hidden, output_layers[member], sums)
            for row in range(_BLOCK_ROWS):
                out[first + row, 0] += sums[row, 0] / len(state)
                out[first + row, 1] += sums[row, 1] / len(state)
    return out


@kernel
def _apply_layer(rows: Floats, units: Floats, out: Floats) -> None:
    """Write the affine map of the first five `rows` to the first `len(units)` columns of `out`.

    A unit that is wider than a row reads on into the following rows, which is a convolution.
    Five rows and two units share each load. BLAS would round differently for different shapes.
    """
    flat, stride, width = rows.reshape(-1), rows.shape[1], units.shape[1] - 1
    x0, x1, x2 = flat, flat[stride:], flat[2 * stride :]
    x3, x4 = flat[3 * stride :], flat[4 * stride :]
    for unit in range(0, len(units), 2):
        a0 = a1 = a2 = a3 = a4 = units[unit, width]
        b0 = b1 = b2 = b3 = b4 = units[unit + 1, width]
        for n in range(width):
            a, b = units[unit, n], units[unit + 1, n]
            a0, b0 = a0 + a * x0[n], b0 + b * x0[n]
            a1, b1 = a1 + a * x1[n], b1 + b * x1[n]
            a2, b2 = a2 + a * x2[n], b2 + b * x2[n]
            a3, b3 = a3 + a * x3[n], b3 + b * x3[n]
            a4, b4 = a4 + a * x4[n], b4 + b * x4[n]
        out[0, unit], out[0, unit + 1] = a0, b0
        out[1, unit], out[1, unit + 1] = a1, b1
        out[2, unit], out[2, unit + 1] = a2, b2
        out[3, unit], out[3, unit + 1] = a3, b3
        out[4, unit], out[4, unit + 1] = a4, b4


@kernel
def _pool_activations(sums: Floats, out: Floats) -> None:
    for unit in range(len(out)):
        total = np.float32(0)
        for frame in range(POOL_FRAMES):
            total += max(sums[frame, unit], np.float32(0))
        out[unit] = total / np.float32(POOL_FRAMES)


@kernel
def _gather_taps(hidden: Floats, dilation: int, history: Floats, out: Floats) -> None:
    """Append `hidden` to `history`, and write each new row's dilated taps to `out`."""
    for row in range(_HISTORY_ROWS - (TAP_COUNT - 1) * dilation, _HISTORY_ROWS):
        for unit in range(_RESIDUAL_UNITS):
            history[row, unit] = history[row + _BLOCK_ROWS, unit]
    for row in range(_BLOCK_ROWS):
        for unit in range(_RESIDUAL_UNITS):
            history[_HISTORY_ROWS + row, unit] = hidden[row, unit]
        for tap in range(TAP_COUNT):
            source = history[_HISTORY_ROWS + row - (TAP_COUNT - 1 - tap) * dilation]
            target = out[row, tap * _RESIDUAL_UNITS :]
            for unit in range(_RESIDUAL_UNITS):
                target[unit] = source[unit]


@kernel
def _average_spans(log_odds: Floats, block_count: int) -> Floats:
    """Return the features at the end of each of the last `block_count` blocks of `log_odds`."""
    out = np.empty((block_count, len(_FEATURE_SPANS)), np.float32)
    for block in range(block_count):
        end = len(log_odds) - (block_count - 1 - block) * _BLOCK_ROWS
        for feature in range(len(_FEATURE_SPANS)):
            start, total = max(0, end - _FEATURE_SPANS[feature]), 0.0
            for row in range(start, end):
                total += log_odds[row, _FEATURE_OUTPUTS[feature]]
            out[block, feature] = total / (end - start)
    return out
