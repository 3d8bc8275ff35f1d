"""A causal convolutional network over (time, frequency), evaluated one frame at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acoustic_regions.common.arrays import Floats, Integers
from acoustic_regions.common.jit import kernel


class Layer(NamedTuple):
    """The geometry of one convolution. A frame is a flat row of (position, channel) values.

    Each output position reads a patch: `patch_size` consecutive input values, `patch_stride` after
    the previous position's, from `tap_count` frames that are `dilation` frames apart. Every layer
    but the last is rectified. A layer whose output has the size of its input is added to it.
    """

    input_size: int
    tap_count: int
    dilation: int
    patch_size: int
    patch_stride: int
    position_count: int
    channel_count: int

    @property
    def output_size(self) -> int:
        """The number of values in an output frame."""
        return self.position_count * self.channel_count

    @property
    def weight_shape(self) -> tuple[int, int]:
        """A row for each channel: the weights of the newest tap first, and the bias last."""
        return self.channel_count, self.tap_count * self.patch_size + 1


class StreamingNetwork:
    """Evaluates `layers` with `weights` on one stream, bit-identically for any chunking."""

    def __init__(self, layers: Sequence[Layer], weights: Sequence[Floats]) -> None:
        self._layers = np.array(layers, np.int64)
        self._weights = np.concatenate([matrix.ravel() for matrix in weights])
        row_count = max((layer.tap_count - 1) * layer.dilation for layer in layers) + 1
        column_count = sum(layer.input_size for layer in layers) + 1
        self._activations = np.zeros((row_count, column_count), np.float32)
        self._frame_count = 0

    def reset(self) -> None:
        """Start a new stream, whose past is all zeros."""
        self._activations[:] = 0
        self._frame_count = 0

    def push(self, features: Floats) -> Floats:
        """Return the log odds of each row of (frames, input size or more) `features`."""
        log_odds = _evaluate_frames(
            features, self._layers, self._weights, self._activations, self._frame_count
        )
        self._frame_count += len(features)
        return log_odds


@kernel
def _evaluate_frames(
    features: Floats, layers: Integers, weights: Floats, activations: Floats, frame_count: int
) -> Floats:
    """`activations` is a ring buffer of frames. A row holds each layer's input, then the output.

    The inner loops use unsigned indices and no slices, which lets them vectorise.
    """
    log_odds = np.empty(len(features), np.float32)
    patches = np.empty((layers[:, 1] * layers[:, 3] * layers[:, 5]).max(), np.float32)
    for frame in range(len(features)):
        row_index = (frame_count + frame) % len(activations)
        row = activations[row_index]
        for band in range(layers[0, 0]):
            row[band] = features[frame, band]
        input_start = weight_start = 0
        for layer_index in range(len(layers)):
            input_size, tap_count, dilation, size, stride, position_count, channel_count = layers[
                layer_index
            ]
            for tap in range(tap_count):
                source_index = np.uint64((row_index - tap * dilation) % len(activations))
                for position in range(position_count):
                    source = np.uint64(input_start + position * stride)
                    target = np.uint64((position * tap_count + tap) * size)
                    for i in range(np.uint64(size)):
                        patches[target + i] = activations[source_index, source + i]
            output = row[input_start + input_size :][: position_count * channel_count]
            _apply_weights(weights[weight_start:], patches, tap_count * size, channel_count, output)
            if layer_index < len(layers) - 1:
                _apply_activation(output, row[input_start:][:input_size])
            input_start += input_size
            weight_start += channel_count * (tap_count * size + 1)
        log_odds[frame] = row[-1]
    return log_odds


@kernel
def _apply_weights(
    weights: Floats, patches: Floats, size: int, channel_count: int, output: Floats
) -> None:
    """Compute four channels per pass over each patch of `size` values, which shares its loads."""
    last, bias = channel_count - 1, np.uint64(size)
    for c0 in range(0, channel_count, 4):
        c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
        w0, w1 = np.uint64(c0 * (size + 1)), np.uint64(c1 * (size + 1))
        w2, w3 = np.uint64(c2 * (size + 1)), np.uint64(c3 * (size + 1))
        for position in range(len(output) // channel_count):
            sum0, sum1 = weights[w0 + bias], weights[w1 + bias]
            sum2, sum3 = weights[w2 + bias], weights[w3 + bias]
            patch_start, start = np.uint64(position * size), position * channel_count
            for i in range(np.uint64(size)):
                value = patches[patch_start + i]
                sum0 += weights[w0 + i] * value
                sum1 += weights[w1 + i] * value
                sum2 += weights[w2 + i] * value
                sum3 += weights[w3 + i] * value
            output[start + c0], output[start + c1] = sum0, sum1
            output[start + c2], output[start + c3] = sum2, sum3


@kernel
def _apply_activation(output: Floats, layer_input: Floats) -> None:
    """Clip `output` at zero, then add `layer_input` if it has the same size."""
    for i in range(len(output)):
        output[i] = max(output[i], np.float32(0))
    if len(output) == len(layer_input):
        for i in range(len(output)):
            output[i] += layer_input[i]
