from dataclasses import replace

import numpy as np
import pytest

from acoustic_regions.audio.mfcc import MfccSpec
from acoustic_regions.common.errors import ModelError
from acoustic_regions.words.vocabulary import Vocabulary
from support.documents import VOCABULARY


def test_each_word_is_the_nearest_centroid_of_its_codebook():
    rng = np.random.default_rng(0)
    timbre = (VOCABULARY.origin + rng.normal(0, 0.3, (20, len(VOCABULARY.origin)))).astype("f4")
    words = VOCABULARY.encode_blocks(timbre, np.zeros((20, 16), "f4"), np.ones((20, 1)))
    values = (timbre - VOCABULARY.origin) @ VOCABULARY.projection
    min_errors = np.abs(values[:, :, None] - VOCABULARY.centroids).min(axis=2)
    chosen = VOCABULARY.centroids.ravel()[words[:, : len(VOCABULARY.centroids)]]
    assert np.abs(values - chosen) == pytest.approx(min_errors, abs=1e-3)


@pytest.mark.parametrize("extreme", [-1e6, 1e6])
def test_extreme_features_give_valid_codes(extreme):
    timbre = np.full((1, len(VOCABULARY.origin)), extreme, "f4")
    words = VOCABULARY.encode_blocks(
        timbre, np.full((1, 16), extreme, "f4"), np.full((1, 1), extreme)
    )
    assert words.max() < VOCABULARY.size
    assert (np.diff(words.astype(int)) > 0).all()


def test_fingerprint_survives_saving_and_differs_between_vocabularies(tmp_path):
    VOCABULARY.save(tmp_path / "words.npz")
    assert Vocabulary.load(tmp_path / "words.npz").fingerprint == VOCABULARY.fingerprint
    moved = replace(VOCABULARY, centroids=VOCABULARY.centroids + 1)
    slower = replace(VOCABULARY, spec=replace(VOCABULARY.spec, hop_samples=1472))
    assert len({VOCABULARY.fingerprint, moved.fingerprint, slower.fingerprint}) == 3


@pytest.mark.parametrize(
    "change",
    [
        {"centroids": VOCABULARY.centroids[:5]},
        {"centroids": VOCABULARY.centroids * np.float32("nan")},
        {"place_variance": -VOCABULARY.place_variance},
        {"filters": VOCABULARY.filters[:, 1:]},
        {"spec": MfccSpec()},
        {"spec": MfccSpec(bands=100, coefficients=96)},
    ],
)
def test_inconsistent_vocabulary_is_refused(tmp_path, change):
    replace(VOCABULARY, **change).save(tmp_path / "words.npz")
    with pytest.raises(ModelError, match=r"words\.npz: damaged"):
        Vocabulary.load(tmp_path / "words.npz")
