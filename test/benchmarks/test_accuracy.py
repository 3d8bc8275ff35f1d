from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.synthetic import synthesize_place
from acoustic_regions.common.errors import InputError
from acoustic_regions.regions.classifier import Classifiers
from acoustic_regions.words.vocabulary import Vocabulary
from benchmarks import fit_models, paper, regions
from benchmarks.corpus import Corpus
from benchmarks.fit_vocabulary import fit_vocabulary_on_drives
from benchmarks.scoring import match_labels
from benchmarks.simulation.drives import Scenario, simulate_drive
from benchmarks.training_set import extract_features

SMALL_DRIVE = Scenario(
    room_count=4,
    lap_count=2,
    visit_seconds=(13, 15),
    fan_db=-6,
    motor_db=-6,
    speech_probability=0.5,
)


@pytest.fixture(scope="module")
def corpus_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus")
    seconds = {f"city/{label}/{index}": 70 for label in ("park", "shop") for index in range(4)}
    seconds |= {"long/0": 70, "fan/0": 5, "motor/0": 5, "speech/0": 8, "impulse_response/0": 0.01}
    for kind, (name, length) in enumerate(seconds.items()):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        samples = synthesize_place(kind, length, np.random.default_rng(kind))
        soundfile.write(path / f"{name}.wav", samples, RATE)
    return path


def test_benchmark_scores_any_directory_of_recordings(corpus_path, capsys):
    regions.main(["open_plan", "--corpus", str(corpus_path), "--drives", "1"])
    row = capsys.readouterr().out.split()
    assert float(row[row.index("settled") + 1]) > 0.7


def test_paper_benchmark_ranks_smoothed_lda_first(corpus_path, tmp_path, capsys):
    paper.main(
        ["--corpus", str(corpus_path), "--walks", "1", "--figure", str(tmp_path / "roc.svg")]
    )
    lines = capsys.readouterr().out.splitlines()[-4:-1]
    words, plain, smoothed = (float(line.split("TPR")[1].split()[0]) for line in lines)
    assert smoothed >= plain > 0
    assert smoothed > words
    assert len(ElementTree.parse(tmp_path / "roc.svg").findall("{*}circle")) == 22


def test_visits_tile_the_audio_and_odometry(corpus_path):
    drive = simulate_drive(SMALL_DRIVE, Corpus(corpus_path), np.random.default_rng(0))
    assert drive.visits[-1].end == len(drive.samples) / RATE == len(drive.speeds) / 10
    assert all(a.end == b.start and a.label != b.label for a, b in pairwise(drive.visits))


def test_splits_are_disjoint_and_complete(corpus_path):
    tuning, held_out = (Corpus(corpus_path, s).list_clips("city") for s in ("tuning", "held-out"))
    assert (len(tuning), len(held_out)) == (6, 2)
    assert set(tuning) | set(held_out) == set(Corpus(corpus_path).list_clips("city"))


def test_fitted_models_have_the_shipped_shapes(corpus_path):
    rng = np.random.default_rng(0)
    drives = [extract_features(simulate_drive(SMALL_DRIVE, Corpus(corpus_path), rng)) for _ in "ab"]
    vocabulary, _ = fit_vocabulary_on_drives(drives)
    assert vocabulary.projection.shape == Vocabulary.load_shipped().projection.shape
    pool = {"boundary": [], "birth": [], "merge": []}
    classifiers = None
    for _ in range(2):
        classifiers = fit_models.refit_proposals(drives, vocabulary, classifiers, pool, rng)
    classifiers = fit_models.refit_confidence(drives, vocabulary, classifiers, rng)
    for name, shipped in vars(Classifiers.load()).items():
        assert getattr(classifiers, name).hidden.shape == shipped.hidden.shape
        assert np.isfinite(getattr(classifiers, name).hidden).all()


def test_too_few_recordings_raise_input_error(corpus_path):
    with pytest.raises(InputError, match="too few places"):
        simulate_drive(Scenario(room_count=20), Corpus(corpus_path), np.random.default_rng(0))


def test_only_one_id_matches_each_room():
    is_right = match_labels(np.array([0, 1, 0, 1, 1, 2]), np.array([5, 6, 5, 7, 6, -1]))
    assert is_right.tolist() == [True, True, True, False, True, False]
