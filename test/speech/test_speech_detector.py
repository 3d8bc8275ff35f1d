import io
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import oaconvolve, sawtooth

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.audio.synthetic import synthesize_place, synthesize_walk
from acoustic_regions.settings.speech import SpeechSettings
from acoustic_regions.speech.detector import SpeechDetector
from support.speech import synthesize_speech

SPEECH_START, SPEECH_END = 4, 9
TIMES = np.arange(8 * RATE) / RATE


def synthesize_scene(seed=0, rms=0.1):
    """Return 14 s of a room, with reverberant speech from `SPEECH_START` to `SPEECH_END`."""
    rng = np.random.default_rng(seed)
    response = rng.standard_normal(RATE // 2) * np.geomspace(1, 1e-3, RATE // 2)
    voice = synthesize_speech(SPEECH_END - SPEECH_START, seed, rms)
    voice = oaconvolve(voice, response / np.linalg.norm(response))
    samples = synthesize_place(seed, 14, rng)
    samples[SPEECH_START * RATE :][: len(voice)] += voice
    return samples


SCENE = synthesize_scene()


def detect_speech(samples, threshold=0.5):
    detector = SpeechDetector(SpeechSettings(speech_threshold=threshold))
    return detector.push(Chunk(np.asarray(samples, np.float32), 0, 0))


def assert_only_speech_is_detected(detections):
    for detection in detections:
        seconds = detection.end / RATE
        if SPEECH_START + 1 <= seconds <= SPEECH_END:
            assert detection.detected, seconds
        elif not SPEECH_START <= seconds <= SPEECH_END + 3:
            assert not detection.detected, seconds
    assert detections[-1].end > (SPEECH_END + 4) * RATE


def round_trip_mp3(samples):
    file = io.BytesIO()
    soundfile.write(
        file, samples, RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.9
    )
    file.seek(0)
    return soundfile.read(file)[0]


def gate_silence(samples):
    return samples * np.repeat(np.isin(np.arange(14), range(SPEECH_START, SPEECH_END)), RATE)


@pytest.mark.parametrize("seed", range(4))
def test_speech_is_detected_within_one_second_and_released_within_three(seed):
    assert_only_speech_is_detected(detect_speech(synthesize_scene(seed)))


@pytest.mark.parametrize(
    "degrade",
    [
        round_trip_mp3,
        gate_silence,
        pytest.param(lambda x: soxr.resample(soxr.resample(x, RATE, 8000), 8000, RATE), id="8kHz"),
        pytest.param(lambda x: x / 100 + 0.5, id="dc_offset"),
        pytest.param(lambda x: np.clip(x, -0.1, 0.1), id="clipping"),
    ],
)
def test_degraded_source_gives_the_same_decisions(degrade):
    assert_only_speech_is_detected(detect_speech(degrade(synthesize_scene())))


@pytest.mark.parametrize("gain", [1e-3, 32768])
def test_scores_do_not_depend_on_gain(gain):
    samples = synthesize_scene(rms=0.02)
    expected = [detection.score for detection in detect_speech(samples)]
    actual = [detection.score for detection in detect_speech(samples * gain)]
    assert actual == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "sound",
    [
        pytest.param(sawtooth(2 * np.pi * 140 * TIMES), id="buzzer"),
        pytest.param(np.sin(2 * np.pi * 880 * TIMES) * (TIMES % 0.5 < 0.25), id="beeper"),
        pytest.param(sawtooth(2 * np.pi * 700 * TIMES + 300 * np.sin(3 * TIMES)), id="siren"),
        pytest.param(sawtooth(2 * np.pi * (80 + 10 * TIMES) * TIMES), id="accelerating_motor"),
        pytest.param(np.sin(1e5 * TIMES**2) * np.exp(-40 * (TIMES % 0.55)), id="knocking"),
    ],
)
def test_other_sounds_are_not_speech(sound):
    samples = synthesize_walk([1, 2, 3], 4)
    samples[2 * RATE :][: len(sound)] += 0.1 * sound
    assert not any(detection.detected for detection in detect_speech(samples))


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_digital_silence_is_not_speech(value):
    samples = synthesize_place(0, 15, np.random.default_rng(0))
    samples[: 4 * RATE] = samples[8 * RATE : 12 * RATE] = value
    assert not any(detection.detected for detection in detect_speech(samples))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 20 * RATE), max_size=40))
def test_any_chunking_gives_identical_detections(boundaries):
    samples = np.resize(SCENE, 20 * RATE)
    detector, detections = SpeechDetector(), []
    for start, end in pairwise([0, *sorted(boundaries), len(samples)]):
        completed = detector.push(Chunk(samples[start:end], start, start * NS_PER_SAMPLE))
        assert all(start < detection.end <= end for detection in completed)
        detections += completed
    assert detections == detect_speech(samples)


def test_gap_restarts_the_stream():
    detector = SpeechDetector()
    assert detector.push(Chunk(SCENE[: 7 * RATE], 0, 0))[-1].detected
    chunk = Chunk(SCENE, 100 * RATE, 5_000)
    detections = detector.push(chunk)
    assert detections == SpeechDetector().push(chunk)
    assert detections[0].start == chunk.index
    assert all(first.end == second.start for first, second in pairwise(detections))
    assert detections[-1].stamp_ns == 5_000 + (detections[-1].end - chunk.index) * NS_PER_SAMPLE


def test_detection_starts_at_the_threshold_and_ends_below_it():
    samples = synthesize_scene(rms=0.01)
    peak_score = max(detection.score for detection in detect_speech(samples))
    threshold = min(0.99, 0.9 * peak_score)
    detections = detect_speech(samples, threshold)
    assert all(detection.detected for detection in detections if detection.score >= threshold)
    assert next(detection for detection in detections if detection.detected).score >= threshold
    assert not detections[-1].detected


def test_memory_does_not_grow_with_the_stream():
    detector, sizes = SpeechDetector(), []
    detector.push(Chunk(SCENE, 0, 0))
    tracemalloc.start()
    for index in range(1, 21):
        detector.push(Chunk(SCENE, index * len(SCENE), 0))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[1] < 30_000
