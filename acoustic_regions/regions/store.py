"""Keep the catalog, the topics and everything else that is indexed by region id consistent."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from typing import Protocol

import numpy as np

from acoustic_regions.common.arrays import Floats
from acoustic_regions.regions.catalog import Catalog, Region
from acoustic_regions.regions.labels import UNKNOWN, Merge
from acoustic_regions.regions.proposals import TopicMerge
from acoustic_regions.regions.sampler import TopicSampler
from acoustic_regions.regions.topics import BACKGROUND_COUNT, MAX_TOPICS_PER_REGION


class RegionIndexed(Protocol):
    """State that refers to regions by id."""

    def replace_region(self, source: int, target: int) -> None:
        """Follow a merge of `source` into `target`, or its removal if `target` is `UNKNOWN`."""


class RegionStore:
    """The only place where regions are created, merged and removed."""

    def __init__(self, catalog: Catalog, sampler: TopicSampler, max_regions: int) -> None:
        self.catalog, self._sampler = catalog, sampler
        self.followers: list[RegionIndexed] = []
        self._max_regions = max_regions
        self._merges: list[Merge] = []
        self._window_visits = Counter[int]()

    def pop_merges(self) -> tuple[Merge, ...]:
        """Return the automatic merges since the last call."""
        merges, self._merges = tuple(self._merges), []
        return merges

    def create_region(self, in_use: Iterable[int]) -> int:
        """Return a new id, or `UNKNOWN` if every region is named or `in_use` at the limit."""
        excluded = set(in_use)
        while len(self.catalog.regions) >= self._max_regions:
            if (stalest := self.catalog.find_stalest(excluded)) == UNKNOWN:
                return UNKNOWN
            self.remove_region(stalest)
        return self.catalog.add_region()

    def register_live_topic(self, in_use: Iterable[int]) -> None:
        """Give a new region to a topic that has none and holds words of the newest block."""
        sampler = self._sampler
        if sampler.is_learning and self._count_unregistered_words().any():
            region = self.create_region(in_use)  # an eviction changes the topics' indices
            sampler.set_region(int(self._count_unregistered_words().argmax()), region)

    def remove_empty_topics(self) -> None:
        """With the window empty, drop topics that have no words, and regions left with nothing."""
        topics = self._sampler.topics
        for topic in reversed(range(BACKGROUND_COUNT, len(topics))):
            if not topics.blocks[topic]:
                entry = self.catalog.regions.get(int(topics.regions[topic]))
                self._sampler.remove_topic(topic)
                if entry and not (entry.reviewed or entry.seconds or entry.id in topics.regions):
                    self.remove_region(entry.id)

    def remove_region(self, region: int) -> Region:
        """Remove a region and its topics, and return its entry."""
        entry = self.catalog.remove_region(region)
        for topic in reversed(np.flatnonzero(self._sampler.topics.regions == region).tolist()):
            self._sampler.remove_topic(topic)
        self._replace_region(region, UNKNOWN)
        return entry

    def merge_regions(self, absorbed: int, survivor: int) -> Merge:
        """Make two regions one. Their topics stay separate, since they may sound nothing alike."""
        merge = self.catalog.merge_regions(absorbed, survivor)
        self._replace_region(merge.absorbed, merge.survivor)
        self._limit_topics(merge.survivor)
        return merge

    def merge_parts(self, parts: list[int]) -> None:
        """Merge the existing regions among `parts` into the first, where their names allow it."""
        entries = [self.catalog.regions[part] for part in parts if part in self.catalog.regions]
        visit_count = max((entry.visits for entry in entries), default=0)
        for entry in entries[1:]:
            if self.catalog.have_compatible_names(entry.id, entries[0].id):
                self._merges.append(self.merge_regions(entry.id, entries[0].id))
                entries[0].visits = visit_count

    def apply_first_merge(self, proposals: list[TopicMerge]) -> None:
        """Pool the topics of the first of `proposals` that is allowed, and merge their regions."""
        for proposal in proposals:
            source, target = self._sampler.topics.regions[
                [proposal.source, proposal.target]
            ].tolist()
            if UNKNOWN in (source, target):  # an unrecognised sound, which has no catalog entry
                if source == UNKNOWN:
                    self._sampler.remove_topic(proposal.source, proposal.target)
                else:
                    self._sampler.remove_topic(proposal.target, proposal.source)
                return
            if self._sampler.is_learning and self._can_merge(source, target):
                self._sampler.remove_topic(proposal.source, proposal.target)
                if source != target:
                    self._merges.append(self.merge_regions(*self._order_merge(source, target)))
                return

    def count_visits(self, regions: list[int], previous: int) -> None:
        """Update the catalog's visit counts for the window's `regions`, one for each document.

        `previous` is the region of the last settled document. Counts are revised as the sweeps
        revise the window, until `settle_visit` fixes them.
        """
        visits = Counter(b for a, b in zip([previous, *regions], regions, strict=False) if a != b)
        if visits != self._window_visits:
            for region in (visits | self._window_visits).keys() & self.catalog.regions.keys():
                self.catalog.add_visits(region, visits[region] - self._window_visits[region])
            self._window_visits = visits

    def settle_visit(self, region: int) -> None:
        """Fix the count of a visit whose first document has settled."""
        if self._window_visits[region] > 0:
            self._window_visits[region] -= 1

    def _count_unregistered_words(self) -> Floats:
        """Return (topics,): the newest block's words in topics that have no region."""
        counts: Floats = self._sampler.window.counts[-1] * (self._sampler.topics.regions == UNKNOWN)
        return counts

    def _can_merge(self, first: int, second: int) -> bool:
        """An established region never joins a younger named one: a person has split them."""
        older, younger = (self.catalog[region] for region in sorted((first, second)))
        is_new = older.visits <= 1 and not older.reviewed
        return is_new or younger.name in ("", older.name)

    def _order_merge(self, source: int, target: int) -> tuple[int, int]:
        """Return (absorbed, survivor). Reviewed outranks settled, and then the older id wins."""
        entries = self.catalog[source], self.catalog[target]
        absorbed, survivor = sorted(
            entries, key=lambda e: (bool(e.name), e.reviewed, e.seconds > 0, -e.id)
        )
        return absorbed.id, survivor.id

    def _replace_region(self, source: int, target: int) -> None:
        self._sampler.move_topics(source, target)
        if visit_count := self._window_visits.pop(source, 0):
            self._window_visits[target] += visit_count
        for follower in self.followers:
            follower.replace_region(source, target)

    def _limit_topics(self, region: int) -> None:
        """Pool the region's most similar topics, so that a rare sound is never dropped."""
        sampler = self._sampler
        while (
            len(topics := np.flatnonzero(sampler.topics.regions == region)) > MAX_TOPICS_PER_REGION
        ):
            moments = sampler.table.moments
            means = moments[:, 1] / (moments[:, 0] + 1e-6)
            pairs = list(combinations(topics.tolist(), 2))
            distances = [np.square(means[first] - means[second]).sum() for first, second in pairs]
            sampler.remove_topic(*pairs[int(np.argmin(distances))])
