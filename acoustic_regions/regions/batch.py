"""The paper's method: smoothed LDA over a whole recording, told how many regions there are."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.status import Status
from acoustic_regions.regions import gibbs
from acoustic_regions.regions.labels import UNKNOWN, Label, Settled, TopicWeight, Update
from acoustic_regions.settings.batch import BatchSettings
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import Document
from acoustic_regions.words.frame_words import FrameVocabulary

# The paper names no priors. These are sparse: few regions to a document, few words to a region.
ALPHA = 0.1
BETA = 0.1


def label_batch(
    items: Iterable[object], batch: BatchSettings, settings: RegionSettings
) -> Iterator[Update]:
    """Read a whole recording, and then yield each document's region by Eq. 7.

    The region is a topic's index, and the confidence is that topic's fraction of the document's
    words. The method has no surprise, and no live answer: the live label repeats the final one.
    """
    vocabulary = FrameVocabulary.load()
    chunks = (item for item in items if isinstance(item, Chunk))
    documents = list(vocabulary.extract_documents(chunks, batch.document_seconds))
    all_counts = sample_topic_counts(documents, vocabulary.size, batch, settings)
    for document, counts in zip(documents, all_counts.tolist(), strict=True):
        ranked = sorted(range(len(counts)), key=lambda topic: -counts[topic])
        weights = tuple(TopicWeight(t, counts[t] / sum(counts)) for t in ranked if counts[t])
        top = weights[0] if weights else TopicWeight(UNKNOWN, 0.0)
        span, status = (document.start, document.end), Status.OK if weights else Status.DEAF
        label = Label(
            *span,
            document.stamp_ns,
            status,
            top.region,
            confidence=top.weight,
            topic_weights=weights,
        )
        yield Update(live=(label,), settled=(Settled(*span, top.region, top.weight, weights),))


def sample_topic_counts(
    documents: Sequence[Document],
    vocabulary_size: int,
    batch: BatchSettings,
    settings: RegionSettings,
) -> Floats:
    """Return (documents, topics): the words of each topic, after sweeps from a random start."""
    words = np.concatenate([np.empty(0, np.uint16), *(each.words.ravel() for each in documents)])
    lengths = np.array([each.words.size for each in documents], np.int64)
    bounds = np.r_[0, lengths.cumsum()]
    topics = np.random.default_rng(settings.seed).integers(0, batch.topics, len(words), np.uint16)

    word_counts = np.zeros((vocabulary_size, batch.topics), np.float32)
    document_counts = np.zeros((len(documents), batch.topics), np.float32)
    np.add.at(word_counts, (words, topics), 1)
    np.add.at(document_counts, (np.repeat(np.arange(len(documents)), lengths), topics), 1)
    totals = word_counts.sum(axis=0, dtype=np.float64)

    state = gibbs.create_random_state(settings.seed)
    window = bounds, 0, len(documents), settings.neighborhood
    for _ in range(batch.batch_sweeps):
        gibbs.sweep_documents(
            words, topics, *window, word_counts, totals, document_counts, ALPHA, BETA, state
        )
    return document_counts
