"""Propose births and merges of topics. The sampler decides which words each topic keeps."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.regions import comparison
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.classifier import Classifiers, to_probabilities
from acoustic_regions.regions.comparison import REST_SPEED
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.regions.parameters import ModelParameters
from acoustic_regions.regions.sampler import TopicSampler
from acoustic_regions.regions.sequences import MIN_REGION_SECONDS
from acoustic_regions.regions.topics import BACKGROUND_COUNT
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import BLOCKS_PER_DOCUMENT

MIN_LOG_ODDS = -12.0
# Segments of this many of the newest blocks are described. So are the current visit, which may be
# a new place taken for a known one, and its later part, in case a doorway was missed.
_SEGMENT_BLOCKS = (1, 2, 3, 4, 7, 11)
_MAX_VISIT_BLOCKS = 72
_BOUNDARY_BLOCKS = 4
# A segment with more of its words than this in a young topic has had its birth already.
_MAX_YOUNG_FRACTION = 0.4
_MERGE_CANDIDATES = 2
# A run of this many documents counts as a visit for the prior.
_VISIT_DOCUMENTS = 6
# A topic has stopped gaining words if it has less than one block's worth in this many.
_IDLE_BLOCKS = 8


class Segments(NamedTuple):
    """Runs of blocks that end with the newest, in ascending length."""

    block_counts: Integers
    features: Doubles
    """A row from `comparison.describe_segments` for each."""


@dataclass(frozen=True)
class TopicMerge:
    """A proposal to give the words of topic `source` to topic `target`."""

    source: int
    target: int


class Proposer:
    """Scores births and merges with the classifiers, and keeps the prior odds of a birth."""

    def __init__(
        self,
        sampler: TopicSampler,
        classifiers: Classifiers,
        settings: RegionSettings,
        parameters: ModelParameters,
    ) -> None:
        self._sampler, self._classifiers, self._parameters = sampler, classifiers, parameters
        # Longer visits mean fewer births, up to the length at which regions are built from parts.
        self._rate_log_odds = (
            math.log(
                RegionSettings.region_seconds / min(settings.region_seconds, MIN_REGION_SECONDS)
            )
            / 2
        )
        # A robot with a saved model is probably on patrol.
        self._novelty = 0.5 if len(sampler.topics) == BACKGROUND_COUNT else 0.2
        self._visit_region = UNKNOWN
        self._parked, self._turn = 1.0, 0
        self._parked_rate = 1 / (parameters.parked_regions * settings.region_seconds)
        self.birth_log_odds = self.merge_log_odds = MIN_LOG_ODDS
        """Of the best proposal for the current document, whether or not it was accepted."""

    def record_regions(self, regions: list[int], catalog: Catalog) -> None:
        """From the window's `regions`, update whether the robot explores or is parked."""
        region = regions[-1]
        self._parked += self._parked_rate * (1 - self._parked)
        is_steady = regions[-_VISIT_DOCUMENTS:].count(region) == _VISIT_DOCUMENTS
        if is_steady and region not in (UNKNOWN, self._visit_region):
            self._parked *= self._visit_region == UNKNOWN
            # A region that a person started is no discovery.
            is_first = catalog[region].visits <= 1 and not catalog[region].reviewed
            self._visit_region = region
            self._novelty += self._parameters.novelty_rate * (is_first - self._novelty)

    def replace_region(self, source: int, target: int) -> None:
        """Follow a merge or a removal."""
        if self._visit_region == source:
            self._visit_region = target

    def describe_recent_blocks(self) -> Segments:
        """Return the features of the newest blocks, and of all those since the last boundary."""
        state, longest = self._sampler.get_state(), _SEGMENT_BLOCKS[-1]
        available = len(state.values) - state.first_unsettled
        lengths = {length for length in _SEGMENT_BLOCKS if length <= available}
        visit_blocks = comparison.find_last_boundary(state, min(available, _MAX_VISIT_BLOCKS))
        if visit_blocks > longest:
            lengths |= {visit_blocks, comparison.find_best_split(state, visit_blocks, longest + 1)}
        block_counts = np.array(sorted(lengths - {0}), np.int64)
        return Segments(block_counts, comparison.describe_segments(state, block_counts, -1))

    def estimate_boundaries(self, segments: Segments) -> Doubles:
        """Return the probability of a change of place 1, 2, ... blocks ago."""
        count = min(_BOUNDARY_BLOCKS, len(segments.block_counts))
        return to_probabilities(self._score_boundaries(segments.features[:count]))

    def propose_birth(self, segments: Segments) -> int:
        """Return how many of the newest blocks should start a new topic, or 0."""
        block_counts, features = segments
        if len(self._sampler.topics) == BACKGROUND_COUNT:
            return int(block_counts[-1]) if block_counts[-1] > BLOCKS_PER_DOCUMENT else 0
        rows = (block_counts > 1) & (features[:, comparison.YOUNG_FRACTION] < _MAX_YOUNG_FRACTION)
        block_counts, features = block_counts[rows], features[rows]
        log_odds = self._score_births(features, block_counts)
        self.birth_log_odds = log_odds.max(initial=MIN_LOG_ODDS)
        log_odds = log_odds + self._compute_birth_priors(block_counts, features)
        is_accepted = log_odds.max(initial=-math.inf) > self._parameters.birth_threshold
        return int(block_counts[log_odds.argmax()]) if is_accepted else 0

    def propose_merges(self, catalog: Catalog) -> list[TopicMerge]:
        """Return merges for the live topic and, in turn, another in the window: best first."""
        sampler, window = self._sampler, self._sampler.window
        sizes = window.counts[window.first_unsettled :].sum(axis=0) / sampler.word_count
        sizes[:BACKGROUND_COUNT] = self.merge_log_odds = MIN_LOG_ODDS
        if dissolution := self._propose_dissolution(sizes, catalog):
            return [dissolution]
        if not (topics := np.flatnonzero(sizes > 1).tolist()):
            return []
        live_topic = topics[window.counts[-BLOCKS_PER_DOCUMENT:, topics].sum(axis=0).argmax()]
        scored = self._score_neighbors(live_topic)
        self.merge_log_odds = max((log_odds for log_odds, _ in scored), default=MIN_LOG_ODDS)
        self._turn += 1
        if self._turn % 2 and (other := topics[self._turn // 2 % len(topics)]) != live_topic:
            scored += self._score_neighbors(other)
        return [
            merge
            for log_odds, merge in sorted(scored, key=lambda item: -item[0])
            if log_odds > self._get_merge_threshold(merge.source, catalog)
        ]

    def _get_merge_threshold(self, source: int, catalog: Catalog) -> float:
        """The more visits have told a topic apart, the more evidence its merge needs."""
        topics, parameters = self._sampler.topics, self._parameters
        if not topics.blocks[source]:
            return parameters.merge_threshold
        visit_count = max(catalog[int(topics.regions[source])].visits, 1)
        return parameters.settled_merge_threshold + math.log(visit_count)

    def _compute_birth_priors(self, block_counts: Integers, features: Doubles) -> Doubles:
        """Return the log odds that are added to the classifier's, for each segment."""
        parameters = self._parameters
        priors = parameters.long_birth_bonus * (block_counts > _BOUNDARY_BLOCKS)
        priors += self._rate_log_odds + parameters.novelty_weight * (2 * self._novelty - 1)
        if not self._sampler.window.speeds[-1] > REST_SPEED:
            # The sound around a parked robot drifts, so only a sharp boundary overrules the prior.
            # The start of the audio counts as one: the robot may have been moved.
            sharpness = features[:, comparison.START_BOUNDARY] + (
                block_counts == len(self._sampler.window)
            )
            priors -= parameters.parked_weight * self._parked * np.maximum(1 - sharpness, 0)
        return priors

    def _score_neighbors(self, topic: int) -> list[tuple[float, TopicMerge]]:
        """Return the log odds of merging `topic` with each of the nearest topics."""
        state = self._sampler.get_state()
        features, pairs = comparison.describe_merges(state, topic, _MERGE_CANDIDATES)
        log_odds = self._score_merges(features, pairs).tolist()
        return [
            (value, TopicMerge(*pair)) for value, pair in zip(log_odds, pairs.tolist(), strict=True)
        ]

    def _propose_dissolution(self, sizes: Doubles, catalog: Catalog) -> TopicMerge | None:
        """Return a merge of a small, idle, unreviewed topic into its largest neighbor in time."""
        sampler, counts = self._sampler, self._sampler.window.counts
        is_small = (sampler.topics.blocks == 0) & (sizes < self._parameters.min_topic_blocks)
        for topic in np.flatnonzero(is_small)[BACKGROUND_COUNT:].tolist():
            entry = catalog.regions.get(sampler.topics.regions[topic])
            is_idle = counts[-_IDLE_BLOCKS:, topic].sum() < sampler.word_count
            if is_idle and not (entry and entry.reviewed):
                nearness = np.convolve(counts[:, topic] + 1e-3, np.ones(_IDLE_BLOCKS + 1))
                neighbors = nearness[_IDLE_BLOCKS // 2 :][: len(counts)] @ counts + 1e-6
                neighbors[:BACKGROUND_COUNT] = neighbors[topic] = 0
                if neighbors.any():
                    return TopicMerge(topic, int(neighbors.argmax()))
        return None

    def _score_boundaries(self, features: Doubles) -> Doubles:
        return self._classifiers.boundary.predict(features)

    def _score_births(self, features: Doubles, block_counts: Integers) -> Doubles:
        return self._classifiers.birth.predict(features)

    def _score_merges(self, features: Doubles, pairs: Integers) -> Doubles:
        return self._classifiers.merge.predict(features)
