"""The network of `speech.network` on whole batches, with the gradients of its weights."""

from collections.abc import Sequence

import numpy as np

from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.jit import kernel
from acoustic_regions.speech.network import Layer

# Residual layers start close to the identity, and the output close to even odds.
_RESIDUAL_INITIAL_SCALE, _OUTPUT_INITIAL_SCALE = 0.4, 0.1


class BatchNetwork:
    """Holds `weights` for `layers`, and the activations of the latest forward pass."""

    def __init__(self, layers: Sequence[Layer], rng: np.random.Generator) -> None:
        self.layers = tuple(layers)
        self.weights = tuple(_initialize_weights(layer, rng) for layer in layers)
        self._activations: list[tuple[Floats, Floats]] = []

    def compute_log_odds(self, features: Floats) -> Floats:
        """Return the (sequences, frames) log odds of (sequences, frames, input size) `features`."""
        self._activations = []
        for index, (layer, weights) in enumerate(zip(self.layers, self.weights, strict=True)):
            patches = _gather_patches(features, *layer[1:-1])
            output = patches @ weights.T
            if index < len(self.layers) - 1:
                np.maximum(output, 0, out=output)
            self._activations.append((patches, output))
            output = output.reshape(*features.shape[:2], layer.output_size)
            features = features + output if layer.output_size == layer.input_size else output
        return features[..., 0]

    def compute_gradients(self, log_odds_gradient: Floats) -> list[Floats]:
        """Return the gradient of each of `weights`, given that of the latest log odds."""
        gradients, gradient = [], log_odds_gradient
        for index, layer in reversed(list(enumerate(self.layers))):
            patches, output = self._activations[index]
            output_gradient = gradient.reshape(output.shape)
            if index < len(self.layers) - 1:
                output_gradient = output_gradient * (output > 0)
            gradients.append(output_gradient.T @ patches)
            if index > 0:
                if layer.output_size != layer.input_size:
                    gradient = np.zeros((*log_odds_gradient.shape, layer.input_size), np.float32)
                patch_gradient = output_gradient @ self.weights[index][:, :-1]
                _scatter_patches(patch_gradient, gradient, *layer[1:-1])
        return gradients[::-1]


def _initialize_weights(layer: Layer, rng: np.random.Generator) -> Floats:
    scale = np.sqrt(2 / layer.weight_shape[1])
    if layer.output_size == layer.input_size:
        scale *= _RESIDUAL_INITIAL_SCALE
    elif layer.output_size == 1:
        scale *= _OUTPUT_INITIAL_SCALE
    weights: Floats = rng.normal(0, scale, layer.weight_shape).astype(np.float32)
    weights[:, -1] = 0
    return weights


@kernel
def _gather_patches(
    inputs: Floats, tap_count: int, dilation: int, size: int, stride: int, position_count: int
) -> Floats:
    """Return a row for each (sequence, frame, position): its patch, then 1 for the bias."""
    sequence_count, frame_count, _ = inputs.shape
    row_count = sequence_count * frame_count * position_count
    patches = np.empty((row_count, tap_count * size + 1), np.float32)
    padded = np.zeros((frame_count + 1, inputs.shape[2]), np.float32)
    row = 0
    for sequence in range(sequence_count):
        padded[1:] = inputs[sequence]
        for frame in range(1, frame_count + 1):
            for position in range(position_count):
                for tap in range(tap_count):
                    source = np.uint64(max(frame - tap * dilation, 0))
                    first, column = np.uint64(position * stride), np.uint64(tap * size)
                    for i in range(np.uint64(size)):
                        patches[row, column + i] = padded[source, first + i]
                patches[row, tap_count * size] = 1
                row += 1
    return patches


@kernel
def _scatter_patches(
    patches: Floats,
    inputs: Floats,
    tap_count: int,
    dilation: int,
    size: int,
    stride: int,
    position_count: int,
) -> None:
    """Add `patches` to the elements of `inputs` that `_gather_patches` reads them from."""
    for row in range(len(patches)):
        sequence, frame = divmod(row // position_count, inputs.shape[1])
        first = np.uint64(row % position_count * stride)
        for tap in range(min(tap_count, frame // dilation + 1)):
            target, column = np.uint64(frame - tap * dilation), np.uint64(tap * size)
            for i in range(np.uint64(size)):
                inputs[sequence, target, first + i] += patches[row, column + i]
