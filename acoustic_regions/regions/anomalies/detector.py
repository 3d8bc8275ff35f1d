"""The anomaly stage: one document in; its surprise, and the state of the current event, out."""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE
from acoustic_regions.common.arrays import Array, Doubles
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.anomalies import persistent, transient
from acoustic_regions.regions.anomalies.network import load_network
from acoustic_regions.regions.anomalies.observation import Observation
from acoustic_regions.regions.anomalies.profiles import RegionProfiles
from acoustic_regions.regions.anomalies.signature import Signature
from acoustic_regions.regions.labels import Anomaly, AnomalyKind, Event
from acoustic_regions.words.document import Document
from acoustic_regions.words.event_features import COLUMN_COUNT, ONSET

# An anomaly ends when its sound has been absent this long, which bridges an alarm's pauses.
_END_DOCUMENTS = 3
_TIMEOUT_SAMPLES = 900 * RATE
# A sound that resembles a room for this long may be one. A persistent change is detected first.
_NEW_ROOM_DOCUMENTS = persistent.WINDOW_DOCUMENTS + 1
# An anomaly whose surprise stays below this multiple of the threshold may be a false one.
_MARGINAL_RATIO = 1.4
# A persistent change lasts while its surprise is above this fraction of the threshold.
_HYSTERESIS = 0.8
_PERSISTENT_INTERVAL_DOCUMENTS = 2
_REPORTS_UNTIL_NORMAL = 3
# After `accept_change`, no persistent change is reported for this long: the rest of the room.
_ACCEPT_DOCUMENTS = 32
_MAX_ACCEPTED_DOCUMENTS = 256
_TYPICAL_ONSET = 2.0


@dataclass(frozen=True)
class AnomalyResult:
    """The anomaly stage's part of an `Update`."""

    surprise: float
    events: tuple[Event, ...] = ()
    anomalies: tuple[Anomaly, ...] = ()


@dataclass
class _ActiveAnomaly:
    report: Anomaly
    signature: Signature | None
    began_parked: bool
    absent_count: int = 0
    room_like_count: int = 0
    observations: deque[Observation] = field(
        default_factory=lambda: deque(maxlen=_MAX_ACCEPTED_DOCUMENTS)
    )


class AnomalyDetector:
    """Scores each document and tracks at most one anomaly at a time. It is not thread-safe.

    `stored` holds the arrays of an earlier `export_arrays`, or none of them.
    """

    def __init__(self, threshold: float, stored: Snapshot | None = None) -> None:
        self.threshold = threshold
        self.frozen = False
        self._profiles = RegionProfiles(stored)
        self._transient = transient.TransientModel(self._profiles)
        self._persistent = persistent.PersistentModel(stored)
        self._transient_network = load_network("transient")
        self._persistent_network = load_network("persistent")
        self._recent: deque[tuple[Document, Observation]] = deque(
            maxlen=persistent.WINDOW_DOCUMENTS
        )
        self._active: _ActiveAnomaly | None = None
        self._latest_change: _ActiveAnomaly | None = None
        self._ended_reports: list[Anomaly] = []
        self._anomaly_count = self._document_count = self._suppressed_until = 0
        self._previous_end = 0
        self._persistent_surprise = 0.0

    @property
    def suspends_learning(self) -> bool:
        """Whether an anomaly is active whose sound must not be learned as a region."""
        return self._active is not None and self._active.room_like_count < _NEW_ROOM_DOCUMENTS

    def step(
        self, document: Document, features: Doubles, region: int, position: Position | None
    ) -> AnomalyResult:
        """Process `document`, whose decoded event `features` are (blocks, columns).

        `region` is the latest live label. A format-1 document has only the onset column: it gets a
        surprise from that, and is neither learned nor reported.
        """
        has_all_columns = features.shape[1] == COLUMN_COUNT
        if self._recent and (document.start != self._recent[-1][0].end or not has_all_columns):
            self._reset_stream()
        if not has_all_columns:
            surprise = math.exp(features[:, ONSET].max()) / _TYPICAL_ONSET
            return AnomalyResult(surprise, (), self._take_ended_reports())

        observation = Observation(features, document.speed, position, region)
        self._recent.append((document, observation))
        transient_surprise = self._score_observation(observation)
        surprise = max(transient_surprise, self._persistent_surprise)
        events: tuple[Event, ...] = ()
        observation.is_anomalous = self._persistent_surprise >= self.threshold
        if self._active is not None:
            surprise = self._follow_anomaly(self._active, transient_surprise, surprise)
        elif surprise >= self.threshold and len(self._recent) > transient.WINDOW_DOCUMENTS:
            self._start_anomaly(surprise)
            events = (Event(document.start, document.end, document.stamp_ns, region, surprise),)
        reports = self._take_ended_reports()
        if self._active is not None:
            reports += (self._active.report,)
        return AnomalyResult(surprise, events, reports)

    def interrupt(self) -> tuple[Anomaly, ...]:
        """End the stream, at a gap or the end of the input, and return the final report if any."""
        self._reset_stream()
        return self._take_ended_reports()

    def accept_change(self) -> int:
        """Learn the active anomaly, or else the latest persistent one, and return its region."""
        anomaly = self._active or self._latest_change
        if anomaly is None:
            raise ModelError("no change to accept: no anomaly is active or awaits acceptance")
        if self.frozen:
            raise ModelError("cannot accept a change: frozen is true, expected false")
        if self._active is not None:
            self._suppressed_until = self._document_count + _ACCEPT_DOCUMENTS
            self._end_anomaly(self._active, is_counted=False)
        self._learn_anomaly(anomaly)
        return anomaly.report.region

    def merge_regions(self, absorbed: int, survivor: int) -> None:
        """Follow a merge in the catalog."""
        self._profiles.merge_regions(absorbed, survivor)
        observations = list(self._transient.history)
        for anomaly in filter(None, (self._active, self._latest_change)):
            observations += anomaly.observations
            if anomaly.report.region == absorbed:
                anomaly.report = replace(anomaly.report, region=survivor)
        for observation in observations:
            if observation.region == absorbed:
                observation.region = survivor

    def retain_regions(self, regions: Collection[int]) -> None:
        """Delete what is expected of every region whose id is not in `regions`."""
        self._profiles.retain_regions(regions)

    def export_arrays(self) -> dict[str, Array]:
        """Return a copy of what is expected of each region and position."""
        return self._profiles.export_arrays() | self._persistent.export_arrays()

    def _score_observation(self, observation: Observation) -> float:
        """Update `_persistent_surprise`, and return the transient surprise."""
        self._document_count += 1
        self._transient.is_learning = self._persistent.is_learning = not self.frozen
        transient_features = self._transient.push(observation)
        if transient_features is None:
            return 1.0
        self._persistent.push(observation, self._transient.closest)
        if self._document_count % _PERSISTENT_INTERVAL_DOCUMENTS == 0:
            is_suppressed = self._document_count < self._suppressed_until
            features = None if is_suppressed else self._persistent.compute_features()
            self._persistent_surprise = (
                0.0 if features is None else self._persistent_network.compute_surprise(features)
            )
        return self._transient_network.compute_surprise(transient_features)

    def _start_anomaly(self, surprise: float) -> None:
        document, observation = self._recent[-1]
        if self._persistent_surprise >= max(self.threshold, math.ulp(0)):
            kind, signature = AnomalyKind.PERSISTENT, None
            start, end = self._recent[0][0].start, document.end
        else:
            kind, signature = AnomalyKind.TRANSIENT, Signature(self._transient.recent)
            start, end = self._locate_onset(signature)
        start = max(start, self._previous_end)
        end = end if end > start else document.end
        report = Anomaly(
            self._anomaly_count,
            kind,
            start,
            start,
            document.stamp_ns - (document.end - start) * NS_PER_SAMPLE,
            document.stamp_ns,
            observation.region,
            surprise,
            -math.inf,
            next(each.position for source, each in self._recent if source.end > start),
        )
        began_parked = all(each.is_parked for _, each in islice(reversed(self._recent), 4))
        self._active = _ActiveAnomaly(report, signature, began_parked)
        self._anomaly_count += 1
        self._extend_anomaly(self._active, end)

    def _locate_onset(self, signature: Signature) -> tuple[int, int]:
        """Fit `signature` to the transient window, and return the samples that match it."""
        latest = list(self._recent)[-transient.WINDOW_DOCUMENTS :]
        for _, observation in latest:
            signature.add_blocks(observation.bands)
        spans = [span for each in reversed(latest) for span in self._match_blocks(signature, *each)]
        spans = spans or [(latest[-1][0].start, latest[-1][0].end)]
        return min(spans)[0], max(spans)[1]

    def _match_blocks(
        self, signature: Signature, document: Document, observation: Observation
    ) -> list[tuple[int, int]]:
        """Return the first and end sample of each block that holds the sound of `signature`."""
        matches = signature.match_blocks(observation.bands, self._transient.closest)
        middle = (document.start + document.end) // 2
        spans = (document.start, middle), (middle, document.end)
        return [span for span, is_match in zip(spans, matches, strict=True) if is_match]

    def _follow_anomaly(
        self, anomaly: _ActiveAnomaly, transient_surprise: float, surprise: float
    ) -> float:
        """Extend or end `anomaly` with the latest document, and return that one's surprise."""
        document, observation = self._recent[-1]
        end = None
        if (signature := anomaly.signature) is not None:
            if transient_surprise >= self.threshold:
                signature.add_blocks(observation.bands)
            if spans := self._match_blocks(signature, document, observation):
                end = spans[-1][1]
            is_room_like = signature.resembles_room(observation.bands)
            anomaly.room_like_count = anomaly.room_like_count + 1 if is_room_like else 0
        if self._persistent_surprise >= self.threshold and not anomaly.began_parked:
            anomaly.report = replace(anomaly.report, kind=AnomalyKind.PERSISTENT)
        is_persistent = anomaly.report.kind == AnomalyKind.PERSISTENT
        if self._persistent_surprise > _HYSTERESIS * self.threshold and is_persistent:
            anomaly.room_like_count = 0
            # The score describes the whole window. A signature locates the end more exactly.
            end = end or self._recent[0 if signature else len(self._recent) // 2][0].end

        if end is None:
            anomaly.absent_count += 1
            surprise = min(surprise, self.threshold * _HYSTERESIS)
        else:
            self._extend_anomaly(anomaly, end)
            anomaly.absent_count = 0
            surprise = max(surprise, self.threshold)
        report = anomaly.report = replace(
            anomaly.report,
            stamp_ns=document.stamp_ns,
            surprise=max(anomaly.report.surprise, surprise),
        )
        may_be_doorway = not anomaly.began_parked and self._is_marginal(anomaly)
        if (
            anomaly.absent_count >= _END_DOCUMENTS
            or report.end - report.start >= _TIMEOUT_SAMPLES
            or (anomaly.room_like_count >= _NEW_ROOM_DOCUMENTS and may_be_doorway)
        ):
            self._end_anomaly(anomaly)
        return surprise

    def _is_marginal(self, anomaly: _ActiveAnomaly) -> bool:
        return anomaly.report.surprise < _MARGINAL_RATIO * self.threshold

    def _extend_anomaly(self, anomaly: _ActiveAnomaly, end: int) -> None:
        """Move the end of `anomaly` forward to sample `end`, and exclude its span from learning."""
        level_dbfs = anomaly.report.level_dbfs
        for document, observation in self._recent:
            if document.end > anomaly.report.end and document.start < end:
                level_dbfs = max(
                    level_dbfs, *(transient.sum_levels(b[0]) for b in observation.bands)
                )
                observation.is_anomalous = True
                anomaly.observations.append(observation)
        end = max(end, anomaly.report.end)
        anomaly.report = replace(anomaly.report, end=end, level_dbfs=level_dbfs)

    def _end_anomaly(self, anomaly: _ActiveAnomaly, *, is_counted: bool = True) -> None:
        self._ended_reports.append(replace(anomaly.report, ended=True))
        self._active, self._previous_end = None, anomaly.report.end
        self._transient.restart_recent()
        if anomaly.report.kind == AnomalyKind.TRANSIENT and self._is_marginal(anomaly):
            # It may be the room's own noise, which must not be reported each time it recurs.
            for observation in anomaly.observations:
                observation.is_anomalous = False
        if (
            anomaly.report.kind == AnomalyKind.PERSISTENT
            or self._persistent_surprise >= self.threshold
        ):
            # The window still holds this anomaly, which must not be reported again.
            self._persistent.clear_window()
            self._persistent_surprise = 0.0
        if anomaly.report.kind == AnomalyKind.PERSISTENT:
            self._latest_change = anomaly
            if is_counted and not self.frozen:
                report_count = self._persistent.count_report(anomaly.observations)
                if report_count >= _REPORTS_UNTIL_NORMAL:
                    self._learn_anomaly(anomaly)

    def _learn_anomaly(self, anomaly: _ActiveAnomaly) -> None:
        for observation in anomaly.observations:
            self._profiles.learn_blocks(observation.region, observation.bands)
        self._persistent.replace_samples(list(anomaly.observations))
        if anomaly is self._latest_change:
            self._latest_change = None

    def _reset_stream(self) -> None:
        if self._active is not None:
            self._end_anomaly(self._active)
        self._transient.is_learning = self._persistent.is_learning = not self.frozen
        self._transient.end_stream()
        self._persistent.end_stream()
        self._recent.clear()
        self._previous_end, self._persistent_surprise = 0, 0.0

    def _take_ended_reports(self) -> tuple[Anomaly, ...]:
        reports, self._ended_reports = tuple(self._ended_reports), []
        return reports
