import csv

import numpy as np
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.audio.mfcc import Mfcc
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.cli.main import main
from acoustic_regions.common.status import Status
from acoustic_regions.regions.batch import label_batch, sample_topic_counts
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.settings.batch import BatchSettings
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import Document
from acoustic_regions.words.frame_words import FrameVocabulary

SAMPLES = synthesize_walk([0, 1], 3)


def create_chunk(samples, index=0):
    return Chunk(samples, index, index * NS_PER_SAMPLE)


def label_chunks(*chunks):
    updates = label_batch(chunks, BatchSettings(topics=2, document_seconds=2), RegionSettings())
    return [label for update in updates for label in update.live]


def test_command_finds_the_given_number_of_regions(tmp_path):
    soundfile.write(tmp_path / "walk.wav", synthesize_walk([0, 1, 2, 0, 2, 1], 20), RATE)
    options = ["--batch", "--topics", "3", "--document-seconds", "4", "--neighborhood", "1"]
    assert main(["label", str(tmp_path / "walk.wav"), "--out", str(tmp_path), *options]) == 0
    with (tmp_path / "walk.regions.csv").open() as file:
        regions = [row["region"] for row in csv.DictReader(file)]
    a, b, c = regions[:15:5]
    assert len({a, b, c}) == 3
    assert regions == np.repeat([a, b, c, a, c, b], 5).tolist()


def test_neighborhood_joins_alternating_sounds():
    """Each region alternates between two sounds, which only a neighborhood sees together."""
    sounds = [0, 1] * 10 + [2, 3] * 10
    documents = [Document(0, 1, 0, np.full((30, 1), each, np.uint16), "") for each in sounds]

    def is_separated(neighborhood, seed):
        settings = RegionSettings(neighborhood=neighborhood, seed=seed)
        regions = sample_topic_counts(documents, 4, BatchSettings(topics=2), settings).argmax(
            axis=1
        )
        return (regions[:20] == regions[0]).all() and (regions[20:] != regions[0]).all()

    assert sum(is_separated(2, seed) for seed in range(10)) >= 9
    assert sum(is_separated(0, seed) for seed in range(10)) <= 6


@given(st.lists(st.integers(0, len(SAMPLES)), max_size=8))
def test_each_frame_is_its_nearest_word_for_any_chunking(cuts):
    vocabulary, cuts = FrameVocabulary.load(), sorted(cuts)
    cepstra = Mfcc(vocabulary.spec).push(SAMPLES).astype(float)
    nearest = np.square(cepstra[:, :, None] - vocabulary.centroids).sum(axis=1).argmin(axis=1)
    documents = list(
        vocabulary.extract_documents(map(create_chunk, np.split(SAMPLES, cuts), [0, *cuts]), 2.5)
    )
    assert [each.end / RATE for each in documents] == [2.5, 5, 6]
    assert np.array_equal(np.concatenate([each.words[:, 0] for each in documents]), nearest)


def test_no_document_spans_a_gap_and_silence_is_unknown():
    labels = label_chunks(
        create_chunk(SAMPLES[: 3 * RATE]), create_chunk(np.zeros(2 * RATE, np.float32), 10 * RATE)
    )
    assert [(each.start / RATE, each.end / RATE) for each in labels] == [(0, 2), (2, 3), (10, 12)]
    assert [each.status for each in labels] == [Status.OK, Status.OK, Status.DEAF]
    assert (labels[-1].region, labels[-1].stamp_ns) == (UNKNOWN, 12 * 10**9)


def test_no_audio_gives_no_labels():
    assert label_chunks() == []
