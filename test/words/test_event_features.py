import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, compute_mel_filters
from acoustic_regions.words.event_features import (
    FLOORS,
    LEVELS,
    TONALITY,
    EventFeatureExtractor,
)
from acoustic_regions.words.features import FRAMES_PER_BLOCK

FORMAT_1_SPEC = MfccSpec(bands=128)
SPEC = MfccSpec(bands=128, low_hz=60.0, high_hz=7000.0)
TIMES = np.arange(5 * RATE) / RATE
NOISE = np.random.default_rng(0).normal(0, 0.001, len(TIMES))


def extract_features(samples, spec=SPEC, blocks_per_push=100):
    power = Mfcc(spec).compute_mel_power(samples)
    extractor = EventFeatureExtractor(compute_mel_filters(spec), spec.window_samples)
    step = blocks_per_push * FRAMES_PER_BLOCK
    parts = [power[start : start + step] for start in range(0, len(power) - 9, step)]
    return np.concatenate(
        [extractor.push(part, np.ones(len(part) // FRAMES_PER_BLOCK, bool)) for part in parts]
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(150, 6000), st.floats(-45, 0), st.sampled_from([SPEC, FORMAT_1_SPEC]))
def test_band_levels_sum_to_the_rms_level_in_dbfs(frequency_hz, level_dbfs, spec):
    tone = np.sqrt(2) * 10 ** (level_dbfs / 20) * np.sin(2 * np.pi * frequency_hz * TIMES)
    levels = extract_features(tone, spec)[:, LEVELS]
    assert 10 * np.log10((10 ** (levels / 10)).sum(axis=1)) == pytest.approx(level_dbfs, abs=0.5)


def test_levels_do_not_depend_on_the_filterbank():
    first, second = (extract_features(NOISE, spec)[:, LEVELS] for spec in (SPEC, FORMAT_1_SPEC))
    assert first.mean(axis=0)[1:-1] == pytest.approx(second.mean(axis=0)[1:-1], abs=0.5)


def test_click_raises_levels_but_not_floors():
    with_click = NOISE.copy()
    with_click[round(1.15 * RATE)] = 1
    change = (extract_features(with_click) - extract_features(NOISE))[2]
    assert change[LEVELS].min() > 10
    assert change[FLOORS].max() < 3


def test_tone_raises_the_tonality_of_its_frequency_range_only():
    features = extract_features(NOISE + 0.01 * np.sin(2 * np.pi * 2000 * TIMES))
    is_tonal = features[:, TONALITY].mean(axis=0).reshape(2, -1) > 2
    assert is_tonal.tolist() == [[False, False, False, True, False, False]] * 2


def test_features_are_bit_identical_for_any_chunking():
    np.testing.assert_array_equal(
        extract_features(NOISE, blocks_per_push=2), extract_features(NOISE)
    )
