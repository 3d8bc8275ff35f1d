"""Detect the conditions in which the classifiers' confidence does not hold."""

from collections import deque

import numpy as np

from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.comparison import REST_SPEED
from acoustic_regions.regions.labels import UNKNOWN
from acoustic_regions.regions.sampler import TopicSampler
from acoustic_regions.words.features import BROAD_BANDS
from acoustic_regions.words.vocabulary import DecodedDocument

MAX_CONFIDENCE = 0.5
"""The upper limit of `confidence` while there is a warning."""
MASKED_WARNING = (
    "the background level has never changed: if the robot is moving, its own noise hides the "
    "rooms, so move the microphone away from fans and motors"
)
MISFIT_WARNING = (
    "no saved region has been recognised for over a minute: the robot is somewhere new, or its "
    "microphone or its own noise has changed and the model must be learned again"
)

# Floors are averaged over spans of this many documents, and this many spans are compared.
_SPAN_DOCUMENTS, _SPAN_COUNT = 8, 12
# Rooms are masked if, in half of the bands, all floors are within this range.
_MASKED_RANGE_DB = 2.5
_MISFIT_DOCUMENTS = 72
# A saved region is recognised when this many labels in a row name it with this confidence.
_MATCH_DOCUMENTS, _MATCH_CONFIDENCE = 3, 0.7


class FitMonitor:
    """Raises warnings about masking by the robot's noise, and about a saved model's fit."""

    def __init__(self, sampler: TopicSampler, catalog: Catalog) -> None:
        self.warnings: list[str] = []
        self._sampler, self._catalog = sampler, catalog
        # One saved region may simply be elsewhere, which says nothing of the model's fit.
        self._first_new_id = catalog.next_id if len(catalog.regions) > 1 else 0
        self._span: list[Floats] = []
        self._spans_db: deque[Doubles] = deque(maxlen=_SPAN_COUNT)
        self._is_masked = False
        self._match_count = 0
        self._unmatched_regions: deque[int] = deque(maxlen=_MISFIT_DOCUMENTS)
        self._is_misfit = False

    def limit_confidence(self, document: DecodedDocument, region: int, confidence: float) -> float:
        """Update `warnings` with a document and its label, and return the confidence to publish."""
        self._check_masking(document)
        self._check_saved_regions(region, confidence)
        self.warnings = [MASKED_WARNING] * self._is_masked + [MISFIT_WARNING] * self._is_misfit
        return min(confidence, MAX_CONFIDENCE) if self.warnings else confidence

    def _check_masking(self, document: DecodedDocument) -> None:
        """A robot at rest hears no change in any case, so those documents are skipped."""
        if document.speed is not None and document.speed <= REST_SPEED:
            return
        self._span.append(self._sampler.window.values[-len(document.timbre) :, -BROAD_BANDS:])
        if len(self._span) == _SPAN_DOCUMENTS:
            self._spans_db.append(np.concatenate(self._span).mean(axis=0))
            self._span.clear()
            floors_db = np.concatenate((self._spans_db, self._sampler.get_topic_floors()))
            is_flat = np.median(np.ptp(floors_db, axis=0)) < _MASKED_RANGE_DB
            self._is_masked = bool(is_flat) and len(self._spans_db) == _SPAN_COUNT

    def _check_saved_regions(self, region: int, confidence: float) -> None:
        if not self._first_new_id:
            return
        is_saved = region != UNKNOWN and (
            region < self._first_new_id or self._catalog[region].reviewed
        )
        is_match = is_saved and confidence >= _MATCH_CONFIDENCE
        self._match_count = self._match_count + 1 if is_match else 0
        if self._match_count >= _MATCH_DOCUMENTS:
            self._unmatched_regions.clear()
            self._is_misfit = False
            return
        self._unmatched_regions.append(region)
        if len(self._unmatched_regions) == _MISFIT_DOCUMENTS:  # one new room is not a misfit
            self._is_misfit |= region == UNKNOWN or len(set(self._unmatched_regions)) > 2
