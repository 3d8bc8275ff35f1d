import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import RATE, Pcm, frames_to_ns
from acoustic_regions.audio.preprocessor import AudioPreprocessor
from acoustic_regions.common.errors import InputError, SettingsError
from acoustic_regions.settings.audio import AudioSettings
from support.signals import concatenate_samples, create_noise, list_gaps

AMBIENT = create_noise(RATE + 123) / 4
HISS = np.round(create_noise(len(AMBIENT), seed=1) * 20) / np.float32(32768)
PLAYBACK = create_noise(len(AMBIENT), seed=2) * 10


def create_pcm(samples, rate=RATE, index=0, stamp_ns=None):
    stamp_ns = frames_to_ns(index, rate) if stamp_ns is None else stamp_ns
    return Pcm(samples.reshape(len(samples), -1), rate, index, stamp_ns)


def preprocess_blocks(*blocks, channels=""):
    preprocessor = AudioPreprocessor(AudioSettings(channels))
    return [chunk for block in blocks for chunk in preprocessor.push(block)] + preprocessor.flush()


def preprocess_channels(*columns, rate=RATE, channels=""):
    pcm = create_pcm(np.stack(columns, axis=1).astype(np.float32), rate)
    return concatenate_samples(preprocess_blocks(pcm, channels=channels))


def test_16_khz_mono_is_unchanged():
    (chunk,) = preprocess_blocks(create_pcm(AMBIENT, index=12_345, stamp_ns=7))
    assert (chunk.index, chunk.stamp_ns) == (12_345, 7)
    assert chunk.samples.tobytes() == AMBIENT.tobytes()


@pytest.mark.parametrize("rate", [8000, 22_050, 44_100, 48_000, 192_000])
def test_resampling_preserves_frequency_level_and_phase(rate):
    samples = preprocess_channels(np.sin(2 * np.pi * 1000 * np.arange(rate) / rate), rate=rate)
    assert len(samples) == RATE
    expected = np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE)
    np.testing.assert_allclose(samples[500:-500], expected[500:-500], atol=2e-3)


def test_resampling_does_not_alias():
    tone = np.sin(2 * np.pi * 15_000 * np.arange(48_000) / 48_000)
    assert np.abs(preprocess_channels(tone, rate=48_000)[500:-500]).max() < 1e-4


@given(st.sampled_from([16_000, 44_100, 48_000]), st.lists(st.integers(1, 39_999), unique=True))
def test_samples_and_stamps_do_not_depend_on_chunking(rate, boundaries):
    samples = create_noise(40_000, 3)
    samples[17_000:, 0] = 0
    ranges = itertools.pairwise([0, *sorted(boundaries), len(samples)])
    chunks = preprocess_blocks(
        *(create_pcm(samples[start:end], rate, start) for start, end in ranges)
    )
    assert (
        concatenate_samples(chunks).tobytes()
        == preprocess_channels(*samples.T, rate=rate).tobytes()
    )
    assert not list_gaps(chunks)
    assert all(chunk.stamp_ns == frames_to_ns(chunk.index, RATE) for chunk in chunks)


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param([AMBIENT, -AMBIENT], id="inverted"),
        pytest.param([0 * AMBIENT, AMBIENT], id="zero"),
        pytest.param([0 * AMBIENT + 0.25, AMBIENT], id="constant"),
        pytest.param([HISS, AMBIENT], id="unconnected"),
        pytest.param([np.nan * AMBIENT, AMBIENT], id="nan"),
        pytest.param([AMBIENT, PLAYBACK], id="playback"),
        pytest.param([0 * AMBIENT, AMBIENT, -AMBIENT, AMBIENT, AMBIENT, PLAYBACK], id="array"),
    ],
)
def test_default_selects_first_active_channel(columns):
    np.testing.assert_array_equal(preprocess_channels(*columns), AMBIENT)


def test_quiet_array_does_not_switch_to_playback_channel():
    np.testing.assert_array_equal(preprocess_channels(HISS, HISS[::-1], -HISS, PLAYBACK), HISS)


def test_selected_channel_is_retained_across_gap():
    first = create_pcm(np.stack([0 * AMBIENT, AMBIENT], axis=1))
    second = create_pcm(np.stack([PLAYBACK, AMBIENT], axis=1), index=2 * RATE)
    samples = concatenate_samples(preprocess_blocks(first, second))
    np.testing.assert_array_equal(samples, np.tile(AMBIENT, 2))


def test_channels_setting_averages_listed_channels_and_ignores_mono():
    samples = preprocess_channels(PLAYBACK, AMBIENT, HISS, channels="1, 2")
    np.testing.assert_array_equal(samples, (AMBIENT + HISS) / 2)
    np.testing.assert_array_equal(preprocess_channels(AMBIENT, channels="2"), AMBIENT)
    with pytest.raises(InputError, match="channels must be 0 to 2 for this audio, got 3"):
        preprocess_channels(PLAYBACK, AMBIENT, HISS, channels="3")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("channels", text) for text in ("left", "-1", "1,,2", "0.5")),
        *(("audio_format", text) for text in ("s16le", "s17le:16000:1", "u8:16:1", "u8:8000:0")),
    ],
)
def test_invalid_audio_setting_is_rejected(name, value):
    with pytest.raises(SettingsError, match=f"{name} must be .* got '{value}'"):
        AudioSettings(**{name: value})


@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_invalid_samples_are_zeroed_and_counted(rate):
    samples = create_noise(rate)
    samples[[5, 500, 5000]] = np.nan, -np.inf, 1e30
    preprocessor = AudioPreprocessor(AudioSettings())
    assert np.abs(concatenate_samples(preprocessor.push(create_pcm(samples, rate)))).max() < 1
    assert preprocessor.bad_samples == 3


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_gap_keeps_its_duration(rate):
    noise = create_noise(rate)
    chunks = preprocess_blocks(create_pcm(noise, rate), create_pcm(noise, rate, rate + rate // 2))
    assert list_gaps(chunks) == [RATE // 2]
    assert chunks[-1].end == 2.5 * RATE


def test_rate_change_skips_one_sample():
    second = create_pcm(create_noise(8000), 8000, 48_000, stamp_ns=10**9)
    chunks = preprocess_blocks(create_pcm(create_noise(48_000), 48_000), second)
    assert list_gaps(chunks) == [1]
    assert chunks[-1].end == 2 * RATE + 1


@pytest.mark.parametrize(("stamp_seconds", "gap"), [(4, 3 * RATE), (0, 1), (10**9, 1)])
def test_index_increases_across_restart_loop_and_clock_adjustment(stamp_seconds, gap):
    second = create_pcm(create_noise(RATE), stamp_ns=stamp_seconds * 10**9)
    chunks = preprocess_blocks(create_pcm(create_noise(RATE)), second)
    assert list_gaps(chunks) == [gap]
    assert chunks[-1].stamp_ns == second.stamp_ns
