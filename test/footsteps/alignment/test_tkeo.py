import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.footsteps.alignment import tkeo


@given(st.floats(0.01, 1), st.floats(0.05, 3), st.floats(0, 6))
def test_sinusoid_energy_matches_closed_form(amplitude, omega, phase):
    samples = (amplitude * np.cos(omega * np.arange(322) + phase)).astype(np.float32)
    expected = (amplitude * np.sin(omega)) ** 2
    assert tkeo.compute_teager_kaiser(samples) == pytest.approx(expected, rel=1e-3)
    energy, impulsiveness = tkeo.compute_frame_energy(samples)
    assert energy == pytest.approx([expected] * 2, rel=1e-3)
    assert impulsiveness == pytest.approx(0, abs=1e-3)


def compute_correlation(envelope, frame, lag):
    spans = [envelope[end - tkeo.SPAN_FRAMES + 1 : end + 1] for end in (frame, frame - lag)]
    norms = [np.sqrt(span.var() + (0.05 * span.mean()) ** 2) for span in spans]
    return np.cov(spans, bias=True)[0, 1] / np.prod(norms)


def test_running_sums_equal_maximum_correlation_per_lag_range():
    envelope = np.random.default_rng(0).exponential(size=tkeo.HISTORY_FRAMES + 50)
    expected = [
        [
            max(0, *(compute_correlation(envelope, frame, lag) for lag in lags))
            for lags in (range(20, 41), range(40, 91))
        ]
        for frame in range(tkeo.HISTORY_FRAMES, len(envelope))
    ]
    assert tkeo.compute_self_similarity(envelope) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize(("period", "expected"), [(60, [False, True]), (30, [True, True])])
def test_step_period_raises_f2_only_and_applause_period_raises_both(period, expected):
    envelope = np.exp(-(np.arange(tkeo.HISTORY_FRAMES + 100) % period) / 4)
    assert list(tkeo.compute_self_similarity(envelope).mean(axis=0) > 0.8) == expected


def test_noise_has_low_self_similarity():
    noise = np.random.default_rng(0).normal(size=422 * 160 + 2).astype(np.float32)
    envelope = tkeo.compute_envelope(tkeo.compute_frame_energy(noise)[0])
    assert tkeo.compute_self_similarity(envelope).mean() < 0.3


def test_impulse_leaves_no_rounding_error_in_later_blocks():
    quiet = 1e-6 * np.random.default_rng(0).exponential(size=tkeo.HISTORY_FRAMES + 500)
    with_impulse = quiet.copy()
    with_impulse[200] = 1
    similarity = tkeo.compute_self_similarity(with_impulse)
    assert ((similarity >= 0) & (similarity <= 1)).all()
    assert np.array_equal(similarity[250:], tkeo.compute_self_similarity(quiet)[250:])
