import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.synthetic import synthesize_place
from acoustic_regions.speech.detector import SpeechDetector
from acoustic_regions.speech.model import SpeechModel, load_shipped_model
from acoustic_regions.speech.training.augmentation import Recordings
from acoustic_regions.speech.training.trainer import train_model
from support.speech import synthesize_speech


def test_trained_model_detects_a_new_voice_in_a_new_room(tmp_path):
    rng, shipped = np.random.default_rng(0), load_shipped_model()
    noise = rng.standard_normal(RATE, np.float32)
    burst = noise * np.geomspace(1, 1e-9, RATE, dtype=np.float32)
    recordings = Recordings(
        voices=[synthesize_speech(6, seed) for seed in range(3)],
        ambiences=[synthesize_place(kind, 16, rng) for kind in range(3)],
        machines=[noise],
        events=[burst] * 6,
        impulse_responses=[burst],
    )
    model = train_model(recordings, shipped.spec, shipped.filters, 60, voice_variant_count=2)
    model.save(tmp_path / "speech.npz")

    samples = synthesize_place(7, 12, rng)
    samples[6 * RATE :] += synthesize_speech(6, seed=7)
    detector = SpeechDetector(model=SpeechModel.load(tmp_path / "speech.npz"))
    detections = detector.push(Chunk(samples, 0, 0))
    assert not any(each.detected for each in detections if 2 * RATE < each.end < 6 * RATE)
    assert all(each.detected for each in detections if each.end > 8 * RATE)
