from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common.motion import Speed
from acoustic_regions.words.extractor import WordExtractor
from support.documents import VOCABULARY, extract_documents

SAMPLES = synthesize_walk([0, 1], 4)


def to_tuples(documents):
    return [(d.start, d.end, d.stamp_ns, d.words.tolist(), d.speed) for d in documents]


@given(st.lists(st.integers(0, len(SAMPLES)), max_size=40))
def test_any_chunking_gives_the_same_documents(cuts):
    extractor = WordExtractor(VOCABULARY)
    documents = [
        document
        for start, end in pairwise([0, *sorted(cuts), len(SAMPLES)])
        for document in extractor.push(Chunk(SAMPLES[start:end], start, start * NS_PER_SAMPLE))
    ]
    assert to_tuples(documents) == to_tuples(extract_documents(SAMPLES))


def test_document_is_emitted_with_its_last_sample():
    documents = extract_documents(SAMPLES)
    assert to_tuples(extract_documents(SAMPLES[: documents[4].end])) == to_tuples(documents[:5])


def test_documents_are_contiguous_and_just_under_a_second():
    documents = extract_documents(SAMPLES, index=500)
    assert [each.start for each in documents] == [500, *(each.end for each in documents[:-1])]
    assert all(0.9 * RATE < each.end - each.start < RATE for each in documents)
    assert all(each.stamp_ns == (each.end - 500) * NS_PER_SAMPLE for each in documents)


def test_nothing_is_spliced_across_a_gap():
    extractor = WordExtractor(VOCABULARY)
    extractor.push(Chunk(synthesize_walk([5], 2.5), 0, 0))
    after = extractor.push(Chunk(SAMPLES, 10 * RATE, 0))
    assert to_tuples(after) == to_tuples(extract_documents(SAMPLES, index=10 * RATE))


def test_gain_moves_the_floors_and_leaves_the_timbre_words():
    loud, quiet = (
        VOCABULARY.decode_document(extract_documents(SAMPLES * gain)[2]) for gain in (1, 0.25)
    )
    assert np.array_equal(loud.timbre, quiet.timbre)
    assert loud.floors_db - quiet.floors_db == pytest.approx(12, abs=1)


@pytest.mark.parametrize("value", [0.0, 0.3])
@pytest.mark.parametrize("start", [2.0, 2.3, 2.7])
def test_constant_signal_gives_no_words_within_two_seconds(value, start):
    samples = SAMPLES.copy()
    samples[int(start * RATE) :] = value
    documents = extract_documents(samples)
    silent = [each for each in documents if not each.words.size]
    assert start < silent[0].end / RATE < start + 2
    assert silent[-1] is documents[-1]


def test_document_has_the_odometry_speed():
    extractor = WordExtractor(VOCABULARY)
    for tick in range(30):
        extractor.push_speed(Speed(tick * 100_000_000, 0.5))
    documents = extractor.push(Chunk(SAMPLES, 0, 0))
    assert documents[1].speed == pytest.approx(0.5)
    assert documents[-1].speed is None


def test_offset_leaves_the_timbre_unchanged():
    clean, offset = (
        VOCABULARY.decode_document(extract_documents(SAMPLES + x)[2]) for x in (0, 0.3)
    )
    assert clean.timbre == pytest.approx(offset.timbre, abs=0.25)
