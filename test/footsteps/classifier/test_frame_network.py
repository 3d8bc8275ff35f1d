import numpy as np
import pytest

from acoustic_regions.footsteps.classifier.frame_network import FrameNetwork, FrameScorer
from acoustic_regions.footsteps.classifier.noise_floor import CHANNEL_COUNT
from acoustic_regions.footsteps.training.fit_frame_network import ForwardPass, create_random_layers


def draw_layers(rng):
    """Return one member's layers with non-zero biases."""
    return [layer + rng.normal(0, 0.02, layer.shape) for layer in create_random_layers(rng)]


def test_streaming_ensemble_equals_the_mean_of_the_training_passes():
    rng = np.random.default_rng(0)
    members = [draw_layers(rng) for _ in range(2)]
    inputs = rng.standard_normal((500, CHANNEL_COUNT), np.float32)
    log_odds = np.mean([ForwardPass(each, inputs[None]).log_odds[0] for each in members], axis=0)
    spans = ((0, 80), (0, 40), (0, 25), (1, 80), (1, 40))
    expected = [
        [log_odds[max(0, end - span) : end, output].mean() for output, span in spans]
        for end in range(5, 101, 5)
    ]
    layers = (np.array(each, np.float32) for each in zip(*members, strict=True))
    scorer = FrameScorer(FrameNetwork(*layers))
    actual = np.concatenate([scorer.push(part) for part in np.split(inputs, [25, 100, 450])])
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("layer_index", range(4))
def test_gradient_matches_finite_differences(layer_index):
    rng = np.random.default_rng(layer_index)
    layers, inputs = draw_layers(rng), rng.standard_normal((2, 150, CHANNEL_COUNT))
    output_weights = rng.standard_normal((2, 30, 2))
    forward = ForwardPass(layers, inputs)
    gradient = forward.compute_gradients(output_weights)[layer_index]
    step = rng.normal(0, 1e-8, gradient.shape)
    layers[layer_index] += step
    change = (ForwardPass(layers, inputs).log_odds - forward.log_odds) * output_weights
    assert change.sum() == pytest.approx((gradient * step).sum(), rel=1e-3)
