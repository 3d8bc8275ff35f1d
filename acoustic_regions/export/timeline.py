"""The results for one recording, collected from the model's updates into arrays."""

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.regions.labels import UNKNOWN, Anomaly, Event, TopicWeight, Update
from acoustic_regions.regions.merge_history import MergeHistory


@dataclass(frozen=True)
class Visit:
    """Consecutive documents with one settled region, from sample `start` up to `end`."""

    start: int
    end: int
    stamp_ns: int
    """The stamp of `end`."""
    region: int
    number: int
    """1 for the recording's first visit to this region."""
    confidence: float


@dataclass(frozen=True)
class EventRecord:
    """One event: its live report at the onset, and the last report of its anomaly."""

    onset: Event
    anomaly: Anomaly


@dataclass(frozen=True)
class TopicTable:
    """A sparse matrix of settled topic proportions, sorted by document. Each document sums to 1."""

    documents: Integers
    regions: Integers
    weights: Doubles


@dataclass(frozen=True)
class Timeline:
    """Each array has one element for each document. Times are sample indices."""

    starts: Integers
    ends: Integers
    stamps_ns: Integers
    live_regions: Integers
    regions: Integers
    """The settled labels."""
    live_confidences: Doubles
    settled_confidences: Doubles
    surprises: Doubles
    topics: TopicTable
    events: list[EventRecord]

    def apply_merges(self, merges: MergeHistory) -> "Timeline":
        """Return a copy whose settled labels, topics and events use the surviving ids.

        The weights of merged ids are summed, and Eq. 7 is evaluated again on those documents:
        two merged regions may together outweigh the earlier label.
        """
        regions = _resolve_ids(self.regions, merges)
        topics = _sum_duplicate_entries(
            replace(self.topics, regions=_resolve_ids(self.topics.regions, merges))
        )
        bounds = np.searchsorted(topics.documents, np.arange(len(regions) + 1))
        was_summed = np.diff(bounds) < np.bincount(self.topics.documents, minlength=len(regions))
        for document in np.flatnonzero(was_summed & (regions != UNKNOWN)):
            entries = slice(bounds[document], bounds[document + 1])
            ids, weights = topics.regions[entries], topics.weights[entries]
            regions[document] = ids[np.lexsort((ids == regions[document], weights, ids >= 0))[-1]]
        events = [
            replace(each, onset=replace(each.onset, region=merges.resolve_id(each.onset.region)))
            for each in self.events
        ]
        return replace(self, regions=regions, topics=topics, events=events)

    def list_visits(self) -> list[Visit]:
        """Return the visits in time order. Documents labelled `UNKNOWN` belong to none."""
        first_documents = np.flatnonzero(np.diff(self.regions, prepend=UNKNOWN - 1)).tolist()
        visits, visit_counts = [], Counter[int]()
        for first, stop in pairwise([*first_documents, len(self.regions)]):
            region = int(self.regions[first])
            if region != UNKNOWN:
                visit_counts[region] += 1
                visits.append(
                    Visit(
                        start=int(self.starts[first]),
                        end=int(self.ends[stop - 1]),
                        stamp_ns=int(self.stamps_ns[stop - 1]),
                        region=region,
                        number=visit_counts[region],
                        confidence=float(self.settled_confidences[first:stop].mean()),
                    )
                )
        return visits

    def select_top_events(self, count: int) -> list[EventRecord]:
        """Return the `count` events with the highest peak surprise, in time order."""
        top_events = sorted(self.events, key=lambda event: -event.anomaly.surprise)[:count]
        return sorted(top_events, key=lambda event: event.onset.start)

    def format_summary(self) -> str:
        """Return the numbers of regions, visits and events as a phrase."""
        if not len(self.ends):
            return "too short to label"
        visits = self.list_visits()
        counts = {
            "region": len({visit.region for visit in visits}),
            "visit": len(visits),
            "event": len(self.events),
        }
        return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())


def build_timeline(updates: Iterable[Update]) -> Timeline:
    """Collect `updates`, the last of which settles every document. Merges are not applied."""
    live_integers, live_scores = array("q"), array("d")
    regions, settled_confidences = array("q"), array("d")
    topic_indices, topic_weights = array("q"), array("d")
    onsets: list[Event] = []
    anomalies: dict[int, Anomaly] = {}
    for update in updates:
        for label in update.live:
            live_integers.extend((label.start, label.end, label.stamp_ns, label.region))
            live_scores.extend((label.confidence, label.surprise))
        for settled in update.settled:
            # An unknown document lists no region: the weight of its regions goes to `UNKNOWN`.
            is_unknown = settled.region == UNKNOWN
            for topic in settled.topic_weights or [TopicWeight(settled.region, 1.0)]:
                region = min(topic.region, UNKNOWN) if is_unknown else topic.region
                topic_indices.extend((len(regions), region))
                topic_weights.append(topic.weight)
            regions.append(settled.region)
            settled_confidences.append(settled.confidence)
        onsets += update.events
        anomalies.update((anomaly.id, anomaly) for anomaly in update.anomalies)

    starts, ends, stamps_ns, live_regions = np.array(live_integers).reshape(-1, 4).T
    live_confidences, surprises = np.array(live_scores).reshape(-1, 2).T
    topic_documents, topic_regions = np.array(topic_indices).reshape(-1, 2).T
    topics = TopicTable(topic_documents, topic_regions, np.array(topic_weights))
    return Timeline(
        starts=starts,
        ends=ends,
        stamps_ns=stamps_ns,
        live_regions=live_regions,
        regions=np.array(regions),
        live_confidences=live_confidences,
        settled_confidences=np.array(settled_confidences),
        surprises=surprises,
        topics=_sum_duplicate_entries(topics),
        events=[EventRecord(*pair) for pair in zip(onsets, anomalies.values(), strict=True)],
    )


def _resolve_ids(regions: Integers, merges: MergeHistory) -> Integers:
    ids, inverse = np.unique(regions, return_inverse=True)
    return np.array([merges.resolve_id(region) for region in ids.tolist()], np.int64)[inverse]


def _sum_duplicate_entries(topics: TopicTable) -> TopicTable:
    """Return `topics` with one entry for each pair of a document and a region."""
    ids, columns = np.unique(topics.regions, return_inverse=True)
    keys, inverse = np.unique(topics.documents * len(ids) + columns, return_inverse=True)
    documents, columns = np.divmod(keys, len(ids))
    weights = np.bincount(inverse, topics.weights).astype(np.float64)
    return TopicTable(documents, ids[columns], weights)
