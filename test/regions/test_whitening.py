import numpy as np
import pytest

from acoustic_regions.regions.parameters import DEFAULT_PARAMETERS
from acoustic_regions.regions.topics import TopicStore
from acoustic_regions.regions.whitening import Whitening, build_block_vectors, count_columns
from acoustic_regions.words.vocabulary import DecodedDocument
from support.documents import VOCABULARY

SIZE = VOCABULARY.direction_count


def fit_whitening(timbres, speeds):
    """Return the whitening of one topic, and its blocks' timbre after it."""
    documents = [
        DecodedDocument(t[None], np.zeros((1, 16)), None, s)
        for t, s in zip(timbres, speeds, strict=True)
    ]
    vectors = np.concatenate(list(map(build_block_vectors, documents)))
    topics = TopicStore(count_columns(VOCABULARY))
    weights = np.zeros((len(vectors), 3), np.float32)
    weights[:, topics.add_topic(0)] = 1
    topics.add_blocks(vectors, weights, np.inf)
    whitening = Whitening.fit(topics, VOCABULARY, DEFAULT_PARAMETERS)
    return whitening, (vectors @ whitening.matrix)[:, :SIZE]


def test_effect_of_speed_is_removed():
    rng = np.random.default_rng(0)
    speeds = rng.choice([0, 0.3, 0.6], 900)
    _, values = fit_whitening(rng.standard_normal((900, SIZE)) + 5 * speeds[:, None] ** 2, speeds)
    assert abs(values[speeds == 0.6].mean(axis=0) - values[speeds == 0].mean(axis=0)).mean() < 0.15


def test_steadier_audio_is_scaled_up_to_unit_variance():
    timbres = 0.5 * np.random.default_rng(0).standard_normal((2000, SIZE))
    whitening, values = fit_whitening(timbres, [None] * 2000)
    assert values.var(axis=0).mean() == pytest.approx(1, abs=0.1)
    assert whitening.log_variance == pytest.approx(np.log(0.25), abs=0.1)
