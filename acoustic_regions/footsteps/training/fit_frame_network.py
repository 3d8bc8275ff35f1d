"""Fit one member of the frame network by backpropagation, with AdamW.

A label applies to a whole clip, so the loss is on means of the outputs over time: one over a
random span, and one over the span that is most like walking, which is what triggers a detection.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from acoustic_regions.common.arrays import Array, Floats
from acoustic_regions.footsteps.classifier.frame_network import (
    DILATIONS,
    LAYER_SHAPES,
    POOL_FRAMES,
    TAP_COUNT,
    FrameNetwork,
)
from acoustic_regions.footsteps.classifier.windows import WINDOW_FRAMES
from acoustic_regions.footsteps.training.augmentation import ClipInfo, Label

_BATCH_SIZE, _EPOCH_COUNT, _MIN_UPDATE_COUNT = 16, 5, 60
_LEARNING_RATE, _WARM_UP_UPDATES, _WEIGHT_DECAY = 4e-3, 50, 0.1
_LABEL_SMOOTHING = 0.04
_INITIAL_GAINS = (1.4, 1.0, 0.7, 0.3)
# Spans, in pooled frames. A delayed clip has sound in its last `_DELAYED_SPAN` for certain.
_MIN_SPAN, _DELAYED_SPAN = 40, 35
# Fine-tuning uses a lower learning rate, and keeps this fraction of each weight's change.
_FINE_TUNING_RATE, _FINE_TUNING_FRACTION = 1e-3, 0.5


def fit_frame_network(
    inputs: Sequence[Array],
    infos: Sequence[ClipInfo],
    rng: Generator,
    base: FrameNetwork | None = None,
) -> FrameNetwork:
    """Fit a one-member network to the clips' `Frames.network_inputs`, or fine-tune `base`."""
    layers = [layer[0].copy() for layer in base.layers] if base else create_random_layers(rng)
    means, variances = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    update_count = max(_MIN_UPDATE_COUNT, _EPOCH_COUNT * len(inputs) // _BATCH_SIZE)
    epoch_count = update_count * _BATCH_SIZE // len(inputs) + 1
    order = np.concatenate([rng.permutation(len(inputs)) for _ in range(epoch_count)])
    for update in range(update_count):
        batch = order[update * _BATCH_SIZE :][:_BATCH_SIZE]
        crops = np.array([_crop_clip(inputs[n], infos[n], rng) for n in batch], np.float32)
        forward = ForwardPass(layers, crops)
        loss_gradient = _compute_loss_gradient(forward.log_odds, [infos[n] for n in batch], rng)
        rate = _FINE_TUNING_RATE if base else _LEARNING_RATE
        rate *= min((update + 1) / _WARM_UP_UPDATES, 1 - update / update_count)
        gradients = forward.compute_gradients(loss_gradient)
        for layer, gradient, mean, variance in zip(
            layers, gradients, means, variances, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            variance += 0.01 * (gradient * gradient - variance)
            layer -= rate * (mean / (np.sqrt(variance) + 1e-7) + _WEIGHT_DECAY * layer)
    if base:
        for layer, original in zip(layers, base.layers, strict=True):
            layer += (1 - _FINE_TUNING_FRACTION) * (original[0] - layer)
    return FrameNetwork(*(layer[None] for layer in layers))


def create_random_layers(rng: Generator) -> list[Floats]:
    """Return one member's layers, with normal weights scaled by fan-in and zero biases."""
    layers = []
    for shape, gain in zip(LAYER_SHAPES.values(), _INITIAL_GAINS, strict=True):
        layers.append(rng.normal(0, gain / np.sqrt(shape[-1]), shape).astype(np.float32))
        layers[-1][..., -1] = 0
    return layers


class ForwardPass:
    """One member applied to a batch with BLAS, retaining the activations for the gradients."""

    def __init__(self, layers: Sequence[Array], inputs: Array) -> None:
        """`inputs` is (clips, frames, channels), and `log_odds` is (clips, pooled frames, 2)."""
        self._layers, self._clip_count = layers, len(inputs)
        input_layer, projection, residual_layers, output_layer = layers
        self._input_taps = _stack_taps(inputs, 1)
        self._input_activations = np.maximum(_apply_layer(self._input_taps, input_layer), 0)
        groups = self._input_activations.reshape(-1, POOL_FRAMES, len(input_layer))
        self._pooled = np.einsum("rfu->ru", groups) / POOL_FRAMES
        self._hidden = _apply_layer(self._pooled, projection)
        self._residuals = []
        for layer, dilation in zip(residual_layers, DILATIONS, strict=True):
            taps = _stack_taps(self._hidden.reshape(len(inputs), -1, len(layer)), dilation)
            activations = np.maximum(_apply_layer(taps, layer), 0)
            self._residuals.append((layer, dilation, taps, activations))
            self._hidden += activations
        self.log_odds = _apply_layer(self._hidden, output_layer).reshape(len(inputs), -1, 2)

    def compute_gradients(self, output_gradient: Array) -> list[Array]:
        """Return the gradient of each layer, given the gradient of `log_odds`."""
        _, projection, _, output_layer = self._layers
        output_gradient = output_gradient.reshape(-1, 2)
        hidden_gradient = output_gradient @ output_layer[:, :-1]
        residual_gradients: list[Array] = []
        for layer, dilation, taps, activations in reversed(self._residuals):
            gradient = hidden_gradient * (activations > 0)
            residual_gradients.insert(0, _compute_layer_gradient(taps, gradient))
            hidden_gradient += _unstack_taps(gradient @ layer[:, :-1], self._clip_count, dilation)
        pooled_gradient = hidden_gradient @ projection[:, :-1] / POOL_FRAMES
        gradient = np.repeat(pooled_gradient, POOL_FRAMES, axis=0) * (self._input_activations > 0)
        return [
            _compute_layer_gradient(self._input_taps, gradient),
            _compute_layer_gradient(self._pooled, hidden_gradient),
            np.array(residual_gradients),
            _compute_layer_gradient(self._hidden, output_gradient),
        ]


def _crop_clip(inputs: Array, info: ClipInfo, rng: Generator) -> Array:
    max_offset = len(inputs) - WINDOW_FRAMES
    offset = max_offset - rng.integers(POOL_FRAMES if info.is_delayed else max_offset + 1)
    return inputs[offset : offset + WINDOW_FRAMES]


def _compute_loss_gradient(log_odds: Floats, infos: Sequence[ClipInfo], rng: Generator) -> Floats:
    """Return the gradient of the softmax cross-entropy of both spans, with walking's logit at 0."""
    clip_count, row_count, _ = log_odds.shape
    is_delayed = np.array([info.is_delayed for info in infos])
    targets = np.eye(len(Label))[[info.label for info in infos]] * (1 - _LABEL_SMOOTHING)
    targets += _LABEL_SMOOTHING / len(Label)
    starts = rng.integers(row_count - _MIN_SPAN, size=clip_count)
    ends = starts + rng.integers(_MIN_SPAN, row_count, size=clip_count)
    starts[is_delayed], ends[is_delayed] = row_count - _DELAYED_SPAN, row_count
    sums = np.cumsum(log_odds.min(axis=2), axis=1)
    best = (sums[:, _MIN_SPAN:] - sums[:, :-_MIN_SPAN]).argmax(axis=1) + 1
    best[is_delayed] = row_count - _MIN_SPAN
    rows, gradient = np.arange(row_count), np.zeros_like(log_odds)
    for first, end in ((starts, ends), (best, best + _MIN_SPAN)):
        mask = (first[:, None] <= rows) & (rows < end[:, None])
        weights = (mask / mask.sum(axis=1, keepdims=True))[:, :, None]
        logits = np.column_stack([np.zeros(clip_count), -(log_odds * weights).sum(axis=1)])
        gradient += weights * (targets - softmax(logits, axis=1))[:, None, 1:] / clip_count
    return gradient


def _apply_layer(rows: Array, layer: Array) -> Array:
    out: Array = rows @ layer[:, :-1].T
    out += layer[:, -1].copy()
    return out


def _compute_layer_gradient(rows: Array, gradient: Array) -> Array:
    return np.column_stack([gradient.T @ rows, np.einsum("ru->u", gradient)])


def _stack_taps(values: Array, dilation: int) -> Array:
    """Return (clips * frames, taps * channels), oldest tap first, zero before a clip's start."""
    clip_count, frame_count, channel_count = values.shape
    out = np.empty((clip_count, frame_count, TAP_COUNT, channel_count), values.dtype)
    for tap in range(TAP_COUNT):
        delay = (TAP_COUNT - 1 - tap) * dilation
        out[:, :delay, tap] = 0
        out[:, delay:, tap] = values[:, : frame_count - delay]
    return out.reshape(clip_count * frame_count, -1)


def _unstack_taps(gradient: Array, clip_count: int, dilation: int) -> Array:
    """Apply the transpose of `_stack_taps`, returning (clips * frames, channels)."""
    taps = gradient.reshape(clip_count, len(gradient) // clip_count, TAP_COUNT, -1)
    out = taps[:, :, -1].copy()
    for tap in range(TAP_COUNT - 1):
        delay = (TAP_COUNT - 1 - tap) * dilation
        out[:, :-delay] += taps[:, delay:, tap]
    return out.reshape(len(gradient), -1)
