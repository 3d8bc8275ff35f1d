import numpy as np
import pytest

from acoustic_regions.regions.anomalies.network import NetworkInput
from benchmarks.events.train import compute_gradients, initialize_network, run_batch


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    bands, contexts = rng.normal(0, 8, (6, 32, 5)), rng.normal(0, 8, (6, 3)).astype(np.float32)
    targets, weights = np.arange(6) % 2, rng.uniform(0.5, 2, 6)
    network = initialize_network(NetworkInput(bands[0], contexts[0]), rng)

    def compute_loss():
        outputs = run_batch(network, bands, contexts)[-1].astype(float)
        return np.mean(weights * (np.logaddexp(0, outputs) - targets * outputs))

    gradients = compute_gradients(network, bands, contexts, targets, weights)
    for parameter, gradient in zip(vars(network).values(), gradients, strict=True):
        step = 1e-3 * gradient / np.linalg.norm(gradient)
        before = compute_loss()
        parameter += step
        assert compute_loss() - before == pytest.approx(np.vdot(step, gradient), rel=0.05)
        parameter -= step
