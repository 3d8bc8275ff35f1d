import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import Mfcc, MfccSpec
from acoustic_regions.audio.synthetic import synthesize_walk

SAMPLES = synthesize_walk([0, 1], 1.5)
SHORT_FRAMES = MfccSpec(400, 160, 512, bands=26, coefficients=13, keep_c0=True, low_hz=50)


@pytest.mark.parametrize("spec", [MfccSpec(), SHORT_FRAMES])
def test_mfcc_matches_librosa(spec):
    # librosa centres a short window in its transform, where ours starts with it.
    padded = np.pad(SAMPLES, (spec.fft_samples - spec.window_samples) // 2)
    power = librosa.feature.melspectrogram(
        y=padded,
        sr=RATE,
        n_fft=spec.fft_samples,
        win_length=spec.window_samples,
        hop_length=spec.hop_samples,
        center=False,
        n_mels=spec.bands,
        fmin=spec.low_hz,
        htk=True,
    )
    expected = librosa.feature.mfcc(
        S=librosa.power_to_db(power, top_db=None), n_mfcc=spec.coefficients
    )
    np.testing.assert_allclose(
        Mfcc(spec).push(SAMPLES), expected.T[:, 0 if spec.keep_c0 else 1 :], atol=2e-3
    )


@given(
    st.lists(st.integers(0, len(SAMPLES)), max_size=40), st.sampled_from([MfccSpec(), SHORT_FRAMES])
)
def test_any_chunking_gives_the_same_bits(cuts, spec):
    mfcc = Mfcc(spec)
    pieces = [mfcc.push(piece) for piece in np.split(SAMPLES, sorted(cuts))]
    assert np.array_equal(np.concatenate(pieces), Mfcc(spec).push(SAMPLES))


def test_gain_changes_nothing_without_c0():
    np.testing.assert_allclose(
        Mfcc(MfccSpec()).push(SAMPLES / 30), Mfcc(MfccSpec()).push(SAMPLES), atol=1e-3
    )


def test_silence_is_finite():
    assert np.isfinite(Mfcc(SHORT_FRAMES).push(np.zeros(RATE, np.float32))).all()
