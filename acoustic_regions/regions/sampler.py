"""The online sampler: the window, the settled topics, and the sweeps that connect them."""

import numpy as np

from acoustic_regions.common.arrays import Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel
from acoustic_regions.regions import gibbs
from acoustic_regions.regions.comparison import SamplerState
from acoustic_regions.regions.labels import UNKNOWN, TopicWeight
from acoustic_regions.regions.parameters import ModelParameters
from acoustic_regions.regions.topics import BACKGROUND_COUNT, TopicStore
from acoustic_regions.regions.whitening import Whitening, build_block_vectors
from acoustic_regions.regions.window import Prior, Window
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import BLOCKS_PER_DOCUMENT
from acoustic_regions.words.features import BROAD_BANDS
from acoustic_regions.words.vocabulary import DecodedDocument, Vocabulary

# The whitening is refitted when the settled weight has grown by this fraction, within the limits.
_REFIT_FRACTION = 0.08
_REFIT_BLOCKS = (32, 256)
# The sweeps are repeated when a link falls below this fraction of its value.
_RESWEEP_RATIO = 0.7
# No link is cut completely, so a document of background words takes its neighbors' region.
_MIN_LINK = 1e-3
_MIN_TOPIC_WEIGHT = 0.002
_TIE_WORDS = 0.05
# The live Eq. 7 looks this far back, which matters only if background topics hold every word.
_LIVE_BLOCKS = 24


class TopicSampler:
    """Assigns the window's words to topics. It knows region ids, but not the catalog."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        topics: TopicStore,
        settings: RegionSettings,
        parameters: ModelParameters,
    ) -> None:
        self.topics = topics
        self.word_count = vocabulary.direction_count // gibbs.WORD_SIZE
        self.is_learning = not settings.frozen
        """Whether the documents that are added from now on will change `topics`."""
        self._vocabulary, self._parameters = vocabulary, parameters
        self._sweep_count = settings.sweeps
        self._state = gibbs.create_random_state(settings.seed)
        self._radius = BLOCKS_PER_DOCUMENT * settings.neighborhood
        self._likelihood = gibbs.Likelihood(
            float(parameters.degrees_of_freedom),
            parameters.tail_exponent,
            float(parameters.variance_prior_blocks),
        )
        self._older_cursor = 0
        self.whitening = Whitening.fit(topics, vocabulary, parameters)
        self.clear_window()

    def clear_window(self) -> None:
        """Start an empty window. Settle the old one first, or its words are lost."""
        column_count, value_count = self.whitening.matrix.shape
        self.window = Window(column_count, value_count, self.word_count, len(self.topics))
        self._refit_whitening()

    def add_document(self, document: DecodedDocument, prior: Prior, is_normal: bool) -> None:
        """Append a document's words, with topics drawn from the neighborhood alone.

        Unless it `is_normal`, the document is labelled but not learned.
        """
        if self._blocks_until_refit <= 0:
            self._refit_whitening()
        window, vectors = self.window, build_block_vectors(document)
        window.append(vectors, vectors @ self.whitening.matrix, document.speed, prior)
        window.links[-len(vectors) :] = self._parameters.initial_link
        window.is_learned[-len(vectors) :] = self.is_learning and is_normal
        self._blocks_until_refit -= len(vectors)
        gibbs.initialize_blocks(
            window.assignments,
            window.counts,
            len(window) - len(vectors),
            window.links,
            self._radius,
            self.table,
            self._state,
        )

    def set_boundaries(self, probabilities: Doubles) -> bool:
        """Weaken the links of Eq. 5 by the `probabilities` of a change 1, 2, ... blocks ago.

        Return whether a link has become so much weaker that the sweeps should be repeated.
        """
        links, parameters = self.window.links[-len(probabilities) :], self._parameters
        updated = (
            parameters.link * (1 - probabilities[::-1]) ** parameters.boundary_exponent + _MIN_LINK
        )
        is_weakened = bool((updated < _RESWEEP_RATIO * links).any())
        links[:], self.window.boundaries[-len(links) :] = updated, probabilities[::-1]
        return is_weakened

    def run_sweeps(self, block_count: int = 0) -> None:
        """Sweep the newest blocks, a few more than `block_count`, and the next older ones."""
        window, parameters = self.window, self._parameters
        first = max(
            window.first_unsettled, len(window) - max(block_count + 4, parameters.recent_blocks)
        )
        if not window.first_unsettled <= self._older_cursor < first:
            self._older_cursor = window.first_unsettled
        older = range(self._older_cursor, min(first, self._older_cursor + parameters.older_blocks))
        self._older_cursor = older.stop
        schedule = [*older, *reversed(range(first, len(window)))] * self._sweep_count
        gibbs.sweep_blocks(
            window.values,
            window.assignments,
            window.counts,
            window.prior_regions,
            window.prior_counts,
            window.first_unsettled,
            np.array(schedule, np.int64),
            window.links,
            self._radius,
            self.table,
            self._likelihood,
            self._state,
        )

    def count_live_words(self) -> Doubles:
        """Return (topics,): the counts of the newest blocks, for the live Eq. 7."""
        window = self.window
        links = window.links[-_LIVE_BLOCKS:] * np.float32(self._parameters.live_decay)
        return _smooth_counts(self._break_ties()[-_LIVE_BLOCKS:], len(links) - 1, 1, links).ravel()

    def count_window_words(self) -> Doubles:
        """Return (unsettled documents, topics): the smoothed counts, for the settled Eq. 7."""
        window = self.window
        first = window.first_unsettled
        return _smooth_counts(self._break_ties(), first, BLOCKS_PER_DOCUMENT, window.links)

    def select_regions(self, counts: Doubles) -> Integers:
        """Eq. 7: return the region with the most words in each row of (rows, topics) `counts`."""
        return _select_regions(counts, self.topics.regions, BACKGROUND_COUNT, UNKNOWN)

    def compute_topic_weights(self, counts: Doubles) -> tuple[TopicWeight, ...]:
        """Return (topics,) `counts` as proportions by region, largest first."""
        sums = dict[int, float]()
        is_listed = counts > _MIN_TOPIC_WEIGHT * counts[BACKGROUND_COUNT:].max(initial=0)
        for region, count in zip(
            self.topics.regions[is_listed].tolist(), counts[is_listed].tolist(), strict=True
        ):
            sums[region] = sums.get(region, 0.0) + count
        total, ranked = sum(sums.values()), sorted(sums, key=sums.__getitem__, reverse=True)
        return tuple(TopicWeight(region, sums[region] / total) for region in ranked)

    def get_topic_floors(self) -> Doubles:
        """Return (topics, broad bands): the mean floors in dB of the topics with settled words."""
        moments = self.table.moments[self.topics.blocks >= 1, :, -BROAD_BANDS:]
        return moments[:, 1] / moments[:, 0]

    def settle_document(self, region: int) -> None:
        """Fix the oldest document's topics. Its words in `region`'s topics are learned."""
        window = self.window
        rows = slice(window.first_unsettled, window.first_unsettled + BLOCKS_PER_DOCUMENT)
        window.first_unsettled = rows.stop
        if region != UNKNOWN and window.is_learned[rows.start]:
            weights = window.counts[rows] * (self.topics.regions == region) / self.word_count
            limit = self._parameters.max_topic_blocks
            factors = self.topics.add_blocks(window.vectors[rows], weights, limit)
            _add_moments(self.table.moments, window.values[rows], weights, factors)

    def copy_topics(self) -> TopicStore:
        """Return the topics as they would be if every word in the window settled as it is."""
        window, topics = self.window, self.topics.copy()
        weights = window.counts[window.first_unsettled :] / np.float32(self.word_count)
        weights[:, :BACKGROUND_COUNT] = weights[~window.is_learned[window.first_unsettled :]] = 0
        topics.add_blocks(window.vectors[window.first_unsettled :], weights, np.inf)
        return topics

    def add_topic(self, region: int, block_count: int) -> None:
        """Create a topic of `region` from the words of the newest `block_count` blocks."""
        assignments, topic = self.window.assignments, self.topics.add_topic(region)
        assignments[len(assignments) - block_count :] = topic
        self.window.set_assignments(assignments, len(self.topics))
        moments = self.table.moments
        self._update_table(np.concatenate((moments, np.zeros_like(moments[:1]))))

    def remove_topic(self, topic: int, receiver: int | None = None) -> None:
        """Give a topic's words to `receiver`. With none, they go to the passing topic."""
        assignments, moments = self.window.assignments, self.table.moments
        assignments[assignments == topic] = receiver or 0
        if receiver is not None:
            moments[receiver] += moments[topic]
        self.topics.remove_topic(topic, receiver)
        self.window.set_assignments(assignments - (assignments > topic), len(self.topics))
        self._update_table(np.delete(moments, topic, axis=0))

    def move_topics(self, source: int, target: int) -> None:
        """Give every topic of region `source` to region `target`."""
        for regions in (self.topics.regions, self.window.prior_regions):
            regions[regions == source] = target
        self._update_table(self.table.moments)

    def set_region(self, topic: int, region: int) -> None:
        """Give one topic to `region`."""
        self.topics.regions[topic] = region
        self._update_table(self.table.moments)

    def get_state(self) -> SamplerState:
        """Return the arrays that `comparison` reads."""
        window, topics = self.window, self.topics
        return SamplerState(
            window.values,
            window.counts,
            window.speeds,
            window.boundaries,
            window.first_unsettled,
            self.word_count,
            self._vocabulary.direction_count,
            BACKGROUND_COUNT,
            topics.regions,
            self.table.moments,
            topics.sums,
            topics.products,
            self.whitening.matrix,
            self.whitening.centre,
            self.whitening.log_variance,
        )

    def _break_ties(self) -> Floats:
        """Return the window's counts, plus a fraction of a word for the region at each position.

        It decides Eq. 7 only where the background topics hold every word.
        """
        window = self.window
        if not window.prior_counts.any():
            return window.counts
        is_prior = (window.prior_regions[:, :1] == self.topics.regions) & (
            window.prior_counts[:, :1] > 0
        )
        counts: Floats = window.counts + is_prior * np.float32(_TIE_WORDS)
        return counts

    def _update_table(self, moments: Doubles) -> None:
        """Rebuild `table` for the current topics, whose mapped statistics are `moments`."""
        regions, parameters = self.topics.regions, self._parameters
        alphas = np.full(len(regions), parameters.alpha, float)
        alphas[:BACKGROUND_COUNT] = parameters.passing_alpha, parameters.speech_alpha
        fractions = 1 / (regions[:, None] == regions).sum(axis=1)
        self.table = gibbs.TopicTable(
            regions,
            alphas,
            fractions,
            moments,
            self.whitening.centre,
            parameters.mean_prior / self.whitening.spread + 0.1,
        )

    def _refit_whitening(self) -> None:
        topics = self.copy_topics()
        self.whitening = Whitening.fit(topics, self._vocabulary, self._parameters)
        self.window.values = (self.window.vectors @ self.whitening.matrix).astype(np.float32)
        self._update_table(self.whitening.map_topics(self.topics))
        self._blocks_until_refit = np.clip(_REFIT_FRACTION * topics.blocks.sum(), *_REFIT_BLOCKS)


@kernel
def _smooth_counts(counts: Floats, first: int, document_blocks: int, links: Floats) -> Doubles:
    """Sum `counts` around each document from block `first`, weighted by the product of `links`."""
    out = np.zeros(((len(counts) - first) // document_blocks, counts.shape[1]))
    forward, backward = np.zeros(counts.shape[1]), np.zeros(counts.shape[1])
    for block in range(len(counts)):
        for topic in range(len(forward)):
            forward[topic] = forward[topic] * links[block] + counts[block, topic]
            if block >= first:
                out[(block - first) // document_blocks, topic] += forward[topic]
    for block in range(len(counts) - 2, first - 1, -1):
        for topic in range(len(backward)):
            backward[topic] = (backward[topic] + counts[block + 1, topic]) * links[block + 1]
            out[(block - first) // document_blocks, topic] += backward[topic]
    return out


@kernel
def _select_regions(counts: Doubles, regions: Integers, first: int, unknown: int) -> Integers:
    """Return each row's best region among the topics from `first`, or `unknown` if it is empty."""
    out = np.empty(len(counts), np.int64)
    for row in range(len(counts)):
        out[row], best = unknown, 0.0
        for topic in range(first, len(regions)):
            if counts[row, topic]:
                total = 0.0
                for other in range(first, len(regions)):
                    total += counts[row, other] * (regions[other] == regions[topic])
                if total > best:
                    out[row], best = regions[topic], total
    return out


@kernel
def _add_moments(moments: Doubles, values: Floats, weights: Floats, factors: Doubles) -> None:
    """Apply to the mapped `moments` what `TopicStore.add_blocks` did to the raw ones."""
    for topic in range(len(moments)):
        for block in range(len(values)):
            weight = weights[block, topic]
            if weight > 0:
                for column in range(values.shape[1]):
                    value = np.float64(values[block, column])
                    moments[topic, 0, column] += weight
                    moments[topic, 1, column] += weight * value
                    moments[topic, 2, column] += weight * value * value
        if factors[topic] != 1:
            for order in range(3):
                for column in range(values.shape[1]):
                    moments[topic, order, column] *= factors[topic]
