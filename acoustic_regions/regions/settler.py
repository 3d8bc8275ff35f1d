"""Label the window in hindsight, and settle each document as it leaves."""

from collections import deque
from dataclasses import dataclass
from itertools import islice

import numpy as np

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.arrays import Doubles
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.labels import UNKNOWN, Label, Settled
from acoustic_regions.regions.sampler import TopicSampler
from acoustic_regions.regions.sequences import VisitHistory
from acoustic_regions.regions.spatial import SpatialMemory
from acoustic_regions.regions.store import RegionStore
from acoustic_regions.words.document import BLOCKS_PER_DOCUMENT

# A settled confidence is the mean over this many documents of the live confidence in its region.
_CONFIDENCE_DOCUMENTS = 8
# Its value if no live label named that region, and only hindsight found it.
_HINDSIGHT_CONFIDENCE = 0.5


@dataclass(frozen=True)
class PendingDocument:
    """A document that has a live label and has not settled."""

    label: Label
    has_words: bool
    position: Position | None = None
    """Where to count it in the spatial memory. None if it is not to be learned there."""


class Settler:
    """Applies Eq. 7 to the window, counts visits, and adds settled documents to the memories."""

    def __init__(
        self,
        sampler: TopicSampler,
        store: RegionStore,
        spatial: SpatialMemory,
        history: VisitHistory,
    ) -> None:
        self._sampler, self._store, self._spatial, self._history = sampler, store, spatial, history
        self._pending: deque[PendingDocument] = deque()
        self.regions: list[int] = []
        """The present region of each unsettled document that has words, oldest first."""
        self._counts: Doubles = np.empty((0, 0))
        self._visit_region, self._visit_seconds = UNKNOWN, 0.0

    def count_visit_blocks(self) -> int:
        """Return the length of the newest run of `regions`, in blocks."""
        count = 0
        for region in reversed(self.regions):
            if region != self.regions[-1]:
                break
            count += BLOCKS_PER_DOCUMENT
        return count

    def update_regions(self) -> None:
        """Recompute `regions` and the catalog's visit counts, after the topics have changed."""
        self._counts = self._sampler.count_window_words()
        self.regions = self._sampler.select_regions(self._counts).tolist()
        self._store.count_visits(self.regions, self._visit_region)

    def add_document(self, document: PendingDocument) -> None:
        """Queue a document. If it has words, they are the newest in the window."""
        self._pending.append(document)

    def settle_documents(self, retained_count: int) -> tuple[Settled, ...]:
        """Settle all but the newest `retained_count` documents."""
        return tuple(self._settle_oldest() for _ in range(len(self._pending) - retained_count))

    def record_visit(self) -> None:
        """Add the settled visit to the history, and merge the parts that it completes."""
        seconds, self._visit_seconds = self._visit_seconds, 0.0
        is_recorded = self._visit_region != UNKNOWN and self._sampler.is_learning
        if is_recorded and (parts := self._history.add_visit(self._visit_region, seconds)):
            self._store.merge_parts(parts)
            self.update_regions()

    def copy_spatial_memory(self) -> SpatialMemory:
        """Return the spatial memory as it would be if every document settled now."""
        memory = self._spatial.copy()
        documents = (document for document in self._pending if document.has_words)
        for document, region in zip(documents, self.regions, strict=True):
            if document.position and region != UNKNOWN:
                memory.add_document(document.position, region)
        return memory

    def replace_region(self, source: int, target: int) -> None:
        """Follow a merge or a removal."""
        if self._visit_region == source:
            self._visit_region = target

    def _settle_oldest(self) -> Settled:
        start, end = self._pending[0].label.start, self._pending[0].label.end
        if not self._pending[0].has_words:
            self._pending.popleft()
            return Settled(start, end, UNKNOWN, 0.0)
        if self.regions[0] != self._visit_region:
            self._start_visit()
        region, confidence = self.regions.pop(0), self._average_confidence()
        weights = self._sampler.compute_topic_weights(self._counts[0])
        self._counts, position = self._counts[1:], self._pending.popleft().position
        self._sampler.settle_document(region)
        self._visit_seconds += (end - start) / RATE
        if region == UNKNOWN:
            return Settled(start, end, UNKNOWN, 0.0, weights)
        self._store.catalog.count_time(region, (end - start) / RATE)
        if position:
            self._spatial.add_document(position, region)
        return Settled(start, end, region, confidence, weights)

    def _start_visit(self) -> None:
        self.record_visit()
        if self.regions[0] != self._visit_region:
            self._store.settle_visit(self.regions[0])
        self._visit_region = self.regions[0]

    def _average_confidence(self) -> float:
        confidences = [
            document.label.confidence
            for document in islice(self._pending, _CONFIDENCE_DOCUMENTS)
            if document.label.region == self._visit_region
        ]
        return sum(confidences) / len(confidences) if confidences else _HINDSIGHT_CONFIDENCE
