import numpy as np

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.words.vocabulary import Vocabulary
from support.command import read_rows, run_expecting_error, run_successfully, write_wav
from support.documents import sample_visits


def test_trained_vocabulary_separates_new_places(tmp_path, walk_wav):
    for kind in range(100, 124):
        write_wav(tmp_path / "audio" / f"{kind}.wav", synthesize_walk([kind], 12))
    write_wav(tmp_path / "audio" / "silent.wav", np.zeros(12 * RATE))
    output = run_successfully("train-vocabulary", tmp_path / "audio", "--out", tmp_path / "own")
    fingerprint = Vocabulary.load(tmp_path / "own" / "vocabulary.npz").fingerprint
    assert fingerprint in output
    assert fingerprint != Vocabulary.load_shipped().fingerprint

    run_successfully("label", walk_wav, "--model", tmp_path / "own", "--out", tmp_path)
    regions = sample_visits([row["region"] for row in read_rows(tmp_path / "walk.regions.csv")], 5)
    assert len(set(regions)) == 3
    assert regions[3:] == regions[:2]


def test_too_little_audio_is_one_error_and_writes_nothing(tmp_path, walk_wav):
    line = run_expecting_error("train-vocabulary", walk_wav, "--out", tmp_path / "own")
    assert "at least 8" in line
    assert "there are 3" in line
    assert not (tmp_path / "own" / "vocabulary.npz").exists()


def test_existing_model_is_not_replaced(model, walk_wav):
    before = (model / "vocabulary.npz").read_bytes()
    assert "already holds a model" in run_expecting_error(
        "train-vocabulary", walk_wav, "--out", model
    )
    assert (model / "vocabulary.npz").read_bytes() == before
