import numpy as np
import pytest
from scipy.signal import correlate

from acoustic_regions.speech.network import Layer, StreamingNetwork
from acoustic_regions.speech.training.backpropagation import BatchNetwork

LAYERS = (
    Layer(12, 2, 1, 4, 2, 5, 3),
    Layer(15, 2, 3, 6, 3, 4, 5),
    Layer(20, 1, 1, 20, 1, 1, 6),
    Layer(6, 3, 4, 6, 1, 1, 6),
    Layer(6, 1, 1, 6, 1, 1, 1),
)


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    network = BatchNetwork(LAYERS, rng)
    for weights in network.weights:
        weights[:] = rng.normal(0, 0.4, weights.shape)
    return network


@pytest.fixture
def features():
    return np.random.default_rng(1).standard_normal((2, 30, 12)).astype(np.float32)


def compute_expected_log_odds(all_weights, frames):
    """Evaluate `LAYERS` on one sequence with SciPy's correlation, in double precision."""
    for layer, weights in zip(LAYERS, all_weights, strict=True):
        history = (layer.tap_count - 1) * layer.dilation
        padded, channels = np.pad(frames, ((history, 0), (0, 0))).astype(float), []
        for row in weights:
            kernel = np.zeros((history + 1, layer.patch_size))
            kernel[:: -layer.dilation] = row[:-1].reshape(layer.tap_count, -1)
            channels.append(correlate(padded, kernel, "valid")[:, :: layer.patch_stride] + row[-1])
        output = np.stack(channels, axis=-1).reshape(len(frames), -1)
        frames = np.maximum(output, 0) + (frames if output.shape == frames.shape else 0)
    return output[:, 0]


def test_streaming_and_batch_networks_match_scipy(network, features):
    expected = np.array([compute_expected_log_odds(network.weights, each) for each in features])
    assert network.compute_log_odds(features) == pytest.approx(expected, abs=1e-4)
    streaming = StreamingNetwork(LAYERS, network.weights)
    for frames, log_odds in zip(features, expected, strict=True):
        streaming.reset()
        actual = np.concatenate([streaming.push(frames[:7]), streaming.push(frames[7:])])
        assert actual == pytest.approx(log_odds, abs=1e-4)


def test_gradients_match_finite_differences(network, features):
    rng = np.random.default_rng(2)
    loss_weights = rng.standard_normal(features.shape[:2]).astype(np.float32)
    network.compute_log_odds(features)
    gradients = network.compute_gradients(loss_weights.copy())

    def compute_loss(weights):
        return np.sum(
            [compute_expected_log_odds(weights, each) for each in features] * loss_weights
        )

    for index, gradient in enumerate(gradients):
        step = 1e-7 * rng.standard_normal(gradient.shape)
        shifted = list(network.weights)
        shifted[index] = shifted[index] + step
        expected = compute_loss(shifted) - compute_loss(network.weights)
        assert np.sum(gradient * step) == pytest.approx(expected, rel=1e-3)
