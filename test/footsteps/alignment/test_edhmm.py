from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from acoustic_regions.footsteps.alignment import edhmm
from acoustic_regions.footsteps.alignment.mixture import Mixture
from acoustic_regions.footsteps.training.fit_gait import create_uniform_durations, fit_gait


@st.composite
def draw_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    durations = create_uniform_durations((1, draw(st.integers(1, 3))), (draw(st.integers(1, 3)), 4))
    durations *= rng.uniform(0.2, 1, durations.shape)
    emissions = rng.normal(0, 1.5, (draw(st.integers(1, 9)), 2)).astype(np.float32)
    return emissions, durations / durations.sum(axis=1, keepdims=True)


def enumerate_paths(emissions, durations):
    """Yield each possible sequence of states, its runs, and its log likelihood."""
    for path in product((edhmm.PEAK, edhmm.GAP), repeat=len(emissions)):
        runs = [(state, len(list(run))) for state, run in groupby(path)]
        probability = np.prod(
            [
                durations[state, length - 1 : None if n in (0, len(runs) - 1) else length].sum()
                for n, (state, length) in enumerate(runs)
            ]
        )
        if probability:
            yield (
                np.array(path),
                runs,
                np.log(probability) + emissions[range(len(path)), path].sum(),
            )


@given(draw_problems())
def test_viterbi_finds_the_best_of_all_paths(problem):
    emissions, durations = problem
    best, _, likelihood = max(enumerate_paths(emissions, durations), key=lambda each: each[2])
    peaks = np.zeros((edhmm.MAX_PEAKS, 2), np.int64)
    score, count = edhmm.run_viterbi(emissions, edhmm.compute_log_durations(durations), peaks)
    path = np.full(len(emissions), edhmm.GAP)
    for start, end in peaks[:count]:
        path[start:end] = edhmm.PEAK
    assert score == pytest.approx(likelihood, abs=1e-4)
    assert list(path) == list(best)


@given(draw_problems())
def test_forward_backward_sums_over_all_paths(problem):
    emissions, durations = problem
    paths = list(enumerate_paths(emissions, durations))
    total = logsumexp([likelihood for _, _, likelihood in paths])
    posteriors, counts = np.zeros(len(emissions)), np.zeros(durations.shape)
    for path, runs, likelihood in paths:
        posteriors += np.exp(likelihood - total) * (path == edhmm.PEAK)
        for state, length in runs[1:-1]:
            counts[state, length - 1] += np.exp(likelihood - total)
    actual = edhmm.run_forward_backward(emissions, edhmm.compute_log_durations(durations))
    for value, expected in zip(actual, (total, posteriors, counts), strict=True):
        assert value == pytest.approx(expected, abs=1e-4)


def test_mixture_density_matches_scipy():
    rng = np.random.default_rng(0)
    mixture = Mixture(np.array([0.3, 0.7]), rng.normal(size=(2, 5)), rng.uniform(1, 2, (2, 5)))
    rows = rng.normal(size=(50, 5)).astype(np.float32)
    parts = zip(mixture.weights, mixture.means, mixture.variances, strict=True)
    density = sum(weight * multivariate_normal(m, v).pdf(rows) for weight, m, v in parts)
    assert mixture.compute_log_density(rows) == pytest.approx(np.log(density), abs=2e-3)


def test_fit_recovers_state_means_and_durations():
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(6, 400, 3)).astype(np.float32)
    walks[:, np.arange(400) % 70 < 14] += np.float32([8, -5, 0])
    other = rng.normal(0, 3, (1000, 3)).astype(np.float32)
    model = fit_gait(list(walks), other, create_uniform_durations((1, 20), (40, 90)), rng)
    assert model.peak.weights @ model.peak.means == pytest.approx([8, -5, 0], abs=0.3)
    assert model.gap.weights @ model.gap.means == pytest.approx([0, 0, 0], abs=0.3)
    assert list(model.durations.argmax(axis=1) + 1) == pytest.approx([14, 56], abs=1)
    assert not model.durations[edhmm.GAP, :39].any()
