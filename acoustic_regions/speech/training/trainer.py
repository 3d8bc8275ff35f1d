"""The network's architecture, its loss and its optimizer."""

import numpy as np
from scipy.special import expit
from tqdm import trange

from acoustic_regions.audio.mfcc import MfccSpec
from acoustic_regions.common.arrays import Floats
from acoustic_regions.speech.features import BackgroundNormalizer
from acoustic_regions.speech.model import SpeechModel
from acoustic_regions.speech.network import Layer
from acoustic_regions.speech.training.augmentation import Recordings, augment_recordings
from acoustic_regions.speech.training.backpropagation import BatchNetwork
from acoustic_regions.speech.training.scenes import SceneMixer

_LAYERS = (
    # Harmonics and their movement, with the same weights at every frequency: 8 bands, then 20.
    Layer(128, 4, 1, 8, 4, 31, 8),
    Layer(248, 2, 2, 32, 16, 14, 24),
    # A summary of the frame.
    Layer(336, 1, 1, 336, 1, 1, 32),
    # The last 3 s of those summaries.
    *(Layer(32, 3, dilation, 32, 1, 1, 32) for dilation in (1, 2, 4, 8, 16)),
    Layer(32, 1, 1, 32, 1, 1, 1),
)

_BATCH_SCENES = 8
_LEARNING_RATE, _WEIGHT_DECAY, _MOMENTUM = 0.02, 0.05, 0.9
_WARM_UP_STEPS = 50
# The assumed probability that a label is wrong. Many ambiences hold voices, and this stops the
# clear ones from being learned as non-speech.
_LABEL_NOISE = 0.02
# Speech is rarer on a robot than in the scenes. This puts false alarms under 2% at a score of 0.5.
_OUTPUT_OFFSET_LOG_ODDS = 1.5
# Coefficients of Muon's Newton-Schulz iteration (Jordan et al., 2024).
_NEWTON_SCHULZ_COEFFICIENTS = 3.4445, -4.775, 2.0315


def train_model(
    recordings: Recordings,
    spec: MfccSpec,
    filters: Floats,
    step_count: int,
    voice_variant_count: int,
    seed: int = 0,
) -> SpeechModel:
    """Return a model for the front end `spec` and `filters`, after `step_count` batches."""
    rng = np.random.default_rng(seed)
    spectrograms = augment_recordings(recordings, spec, filters, voice_variant_count, rng)
    mixer, network = SceneMixer(spectrograms, spec, rng), BatchNetwork(_LAYERS, rng)
    momenta = [np.zeros_like(weights) for weights in network.weights]
    for step in trange(step_count, disable=None):
        gradients = _compute_batch_gradients(network, mixer)
        rate = _LEARNING_RATE * min(1, (step + 1) / _WARM_UP_STEPS, 2 * (1 - step / step_count))
        for weights, momentum, gradient in zip(network.weights, momenta, gradients, strict=True):
            momentum += (1 - _MOMENTUM) * (gradient - momentum)
            direction = _orthogonalize_matrix(_MOMENTUM * momentum + (1 - _MOMENTUM) * gradient)
            weights -= rate * (direction + _WEIGHT_DECAY * weights)
    network.weights[-1][0, -1] -= _OUTPUT_OFFSET_LOG_ODDS
    return SpeechModel(spec, filters, network.layers, network.weights)


def _compute_batch_gradients(network: BatchNetwork, mixer: SceneMixer) -> list[Floats]:
    """Return the gradients of the negative log-likelihood of the noisy labels of new scenes."""
    scenes = [mixer.draw_scene() for _ in range(_BATCH_SCENES)]
    band_count = network.layers[0].input_size
    features = np.array([BackgroundNormalizer(band_count).push(scene.power) for scene in scenes])
    signs = np.array([np.where(scene.is_speech, 1, -1) * scene.is_labelled for scene in scenes])
    # Clipping keeps the gradients of confident frames from becoming denormal, which is slow.
    probabilities = expit(signs * network.compute_log_odds(features).clip(-20, 20))
    likelihoods = _LABEL_NOISE + (1 - _LABEL_NOISE) * probabilities
    gradient = -signs * probabilities * (1 - probabilities) / likelihoods
    return network.compute_gradients(gradient.astype(np.float32))


def _orthogonalize_matrix(matrix: Floats) -> Floats:
    """Return `matrix` with all its singular values moved close to 1."""
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / np.float32(np.linalg.norm(matrix) + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
