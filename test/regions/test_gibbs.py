import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln

from acoustic_regions.regions import gibbs
from acoustic_regions.regions.gibbs import create_random_state

ALPHA, BETA = 0.7, 0.4


class Corpus:
    def __init__(self, documents, topics, vocabulary_size, topic_count):
        self.words = np.concatenate(documents).astype(np.uint16)
        self.topics = np.array(topics, np.uint16)
        lengths = [len(document) for document in documents]
        self.bounds = np.cumsum([0, *lengths])
        self.word_counts = np.zeros((vocabulary_size, topic_count), np.float32)
        np.add.at(self.word_counts, (self.words, self.topics), 1)
        self.totals = self.word_counts.sum(axis=0, dtype=np.float64)
        self.document_counts = np.zeros((len(documents), topic_count), np.float32)
        np.add.at(
            self.document_counts, (np.repeat(np.arange(len(documents)), lengths), self.topics), 1
        )

    def run_sweep(self, state, neighborhood=0, first=0, last=None):
        last = len(self.document_counts) if last is None else last
        counts = self.word_counts, self.totals, self.document_counts
        gibbs.sweep_documents(
            self.words,
            self.topics,
            self.bounds,
            first,
            last,
            neighborhood,
            *counts,
            ALPHA,
            BETA,
            state,
        )

    def compute_log_joint(self):
        vocabulary_size = len(self.word_counts)
        topics = (
            gammaln(self.word_counts + BETA).sum()
            - gammaln(self.totals + vocabulary_size * BETA).sum()
        )
        return topics + gammaln(self.document_counts + ALPHA).sum()


def test_plain_lda_samples_the_enumerated_posterior():
    documents = [[0, 0, 1], [1, 2]]
    states = list(itertools.product(range(2), repeat=5))
    exact = np.exp([Corpus(documents, topics, 3, 2).compute_log_joint() for topics in states])
    corpus, state, state_counts = (
        Corpus(documents, states[0], 3, 2),
        create_random_state(0),
        Counter(),
    )
    for _ in range(60_000):
        corpus.run_sweep(state)
        state_counts[tuple(corpus.topics.tolist())] += 1
    sampled = np.array([state_counts[topics] for topics in states]) / state_counts.total()
    assert np.abs(sampled - exact / exact.sum()).sum() / 2 < 0.015


@pytest.mark.parametrize("neighborhood", [1, 2])
@pytest.mark.parametrize("start", [0, 2])
def test_batch_draw_follows_equation_4_with_neighborhood_counts(neighborhood, start):
    documents = [[0, 1, 1], [2, 2], [1], [0, 1, 2], [1, 1, 0]]
    topics = [0, 0, 0, 1, 2, start, 1, 1, 1, 0, 2, 0]
    others = Corpus([*documents[:2], [], *documents[3:]], topics[:5] + topics[6:], 3, 3)
    nearby = others.document_counts[2 - neighborhood : 3 + neighborhood].sum(axis=0)
    expected = (others.word_counts[1] + BETA) / (others.totals + 3 * BETA) * (nearby + ALPHA)
    state, draws = create_random_state(1), []
    for _ in range(8000):
        corpus = Corpus(documents, topics, 3, 3)
        corpus.run_sweep(state, neighborhood, first=2, last=3)
        draws.append(corpus.topics[5])
    assert np.bincount(draws) / len(draws) == pytest.approx(expected / expected.sum(), abs=0.02)


@given(
    documents=st.lists(st.lists(st.integers(0, 9), max_size=30), min_size=1, max_size=6),
    topic_count=st.integers(1, 40),
    neighborhood=st.integers(0, 7),
)
def test_batch_counts_match_the_assignments(documents, topic_count, neighborhood):
    corpus = Corpus(documents, np.arange(sum(map(len, documents))) % topic_count, 10, topic_count)
    corpus.run_sweep(create_random_state(2), neighborhood)
    recounted = Corpus(documents, corpus.topics, 10, topic_count)
    assert np.array_equal(corpus.word_counts, recounted.word_counts)
    assert np.array_equal(corpus.totals, recounted.totals)
    assert np.array_equal(corpus.document_counts, recounted.document_counts)


class Blocks:
    """Nine blocks of one word each, in three topics, of which the last two share a region."""

    DEGREES, PRIOR_BLOCKS, RADIUS, FIRST_UNSETTLED = 6.0, 5.0, 2, 1

    def __init__(self, topic):
        rng, size = np.random.default_rng(3), gibbs.WORD_SIZE
        self.values = rng.normal(0, 1, (9, size)).astype(np.float32)
        self.settled = [rng.normal(0.1 * k, 1 + 0.05 * k, (12, size)) for k in range(3)]
        self.assignments = np.array([0, 1, 2, 0, topic, 1, 1, 2, 0], np.int16)[:, None]
        self.counts = np.eye(3, dtype=np.float32)[self.assignments[:, 0]]
        self.links = rng.uniform(0.3, 1, 9).astype(np.float32)
        moments = [[np.full(size, 12.0), x.sum(axis=0), (x**2).sum(axis=0)] for x in self.settled]
        self.table = gibbs.TopicTable(
            np.array([-2, 5, 5]),
            np.array([0.3, 0.6, 0.6]),
            np.array([1, 0.5, 0.5]),
            np.array(moments),
            np.full(size, 0.2),
            np.linspace(0.5, 2, size),
        )

    def run_sweep(self, schedule, state):
        """Region 5 has a spatial count of 1.5. The exponent is that of the exact t density."""
        priors = np.full((9, 1), 5), np.full((9, 1), 1.5, np.float32)
        exponent = int(self.DEGREES + gibbs.WORD_SIZE) // 2
        gibbs.sweep_blocks(
            self.values,
            self.assignments,
            self.counts,
            *priors,
            self.FIRST_UNSETTLED,
            np.array(schedule, np.int64),
            self.links,
            self.RADIUS,
            self.table,
            gibbs.Likelihood(self.DEGREES, exponent, self.PRIOR_BLOCKS),
            state,
        )

    def compute_conditional(self, block):
        """Return Eq. 4 for one block's word, from the other words and SciPy's t density."""
        topics, table = self.assignments[:, 0], self.table
        region_counts = {-2: 0.0, 5: 1.5}
        for other in range(block - self.RADIUS, block + self.RADIUS + 1):
            weight = self.links[min(block, other) + 1 : max(block, other) + 1].prod()
            region_counts[table.regions[topics[other]]] += weight * (other != block)
        weights = []
        for topic, region in enumerate(table.regions):
            rows = [b for b in range(self.FIRST_UNSETTLED, 9) if topics[b] == topic and b != block]
            words = np.concatenate((self.settled[topic], self.values[rows]))
            mean_weights, scatter = (
                len(words) + table.centre_weights,
                len(words) * words.var(axis=0),
            )
            mean = (words.sum(axis=0) + table.centre_weights * table.centre) / mean_weights
            typical = (scatter.mean() + 3) / (len(words) - 1 + 3)
            variance = (scatter + self.PRIOR_BLOCKS * typical) / (
                len(words) - 1 + self.PRIOR_BLOCKS
            )
            density = stats.multivariate_t(
                mean, np.diag(variance * (1 + 1 / mean_weights)), self.DEGREES
            )
            prior = (region_counts[region] + table.alphas[topic]) * table.fractions[topic]
            weights.append(prior * density.pdf(self.values[block]))
        return np.array(weights) / sum(weights)


@pytest.mark.parametrize("start", [0, 2])
def test_online_draw_follows_the_conditional_distribution(start):
    blocks, state, draws = Blocks(start), create_random_state(1), []
    expected = blocks.compute_conditional(4)
    assert expected.min() > 0.01
    for _ in range(20_000):  # the conditional does not depend on the word's own topic
        blocks.run_sweep([4], state)
        draws.append(blocks.assignments[4, 0])
    assert np.bincount(draws) / len(draws) == pytest.approx(expected, abs=0.008)


@given(st.lists(st.integers(Blocks.FIRST_UNSETTLED, 8), max_size=30))
def test_online_counts_match_the_assignments(schedule):
    blocks = Blocks(0)
    blocks.run_sweep(schedule, create_random_state(2))
    assert np.array_equal(blocks.counts, np.eye(3)[blocks.assignments[:, 0]])
