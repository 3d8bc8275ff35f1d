from dataclasses import replace

import numpy as np
import pytest

from acoustic_regions.audio import mfcc
from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.mel_cache import share_mel_frames
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.speech.detector import SpeechDetector
from acoustic_regions.speech.model import load_shipped_model
from acoustic_regions.words.extractor import WordExtractor
from acoustic_regions.words.vocabulary import Vocabulary

SAMPLES = synthesize_walk([0, 1], 4.7)
CHUNKS = [
    Chunk(SAMPLES[start : start + RATE // 10], start, 0)
    for start in range(0, len(SAMPLES), RATE // 10)
]


@pytest.fixture
def fft_frame_counts(monkeypatch):
    counts, rfft = [], mfcc.rfft
    monkeypatch.setattr(mfcc, "rfft", lambda block: counts.append(len(block)) or rfft(block))
    return counts


def run_stages(is_shared, dropped_index=None):
    """Return both stages' output. The detector does not receive the chunk at `dropped_index`."""
    extractor, detector = WordExtractor(Vocabulary.load_shipped()), SpeechDetector()
    if is_shared:
        share_mel_frames(extractor, detector)
    words, detections = [], []
    for index, chunk in enumerate(CHUNKS):
        words += [document.words.tolist() for document in extractor.push(chunk)]
        detections += detector.push(chunk) if index != dropped_index else []
    return words, detections


def test_shipped_models_transform_each_frame_once(fft_frame_counts):
    run_stages(is_shared=False)
    unshared_count = sum(fft_frame_counts)
    fft_frame_counts.clear()
    run_stages(is_shared=True)
    assert sum(fft_frame_counts) == unshared_count / 2 > 0


@pytest.mark.parametrize("dropped_index", [None, 30])
def test_sharing_does_not_change_the_output(dropped_index):
    assert run_stages(True, dropped_index) == run_stages(False, dropped_index)


def test_different_filterbanks_are_not_shared():
    model = load_shipped_model()
    other = SpeechDetector(model=replace(model, filters=np.roll(model.filters, 1, axis=0)))
    share_mel_frames(SpeechDetector(), other)
    assert other.mel_cache is None
