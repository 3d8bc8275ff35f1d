"""The output types of the region model. Writers, maps and nodes consume only these."""

from dataclasses import dataclass
from enum import IntEnum

from acoustic_regions.common.status import Status
from acoustic_regions.common.transform import Position

UNKNOWN = -1


@dataclass(frozen=True)
class Candidate:
    """A region that the robot may be in."""

    region: int
    probability: float


@dataclass(frozen=True)
class TopicWeight:
    """The fraction of words in one region's topics. A `region` below -1 is a background topic."""

    region: int
    weight: float


@dataclass(frozen=True)
class Label:
    """The live result for the document from sample `start` up to `end`."""

    start: int
    end: int
    stamp_ns: int
    status: Status
    region: int = UNKNOWN
    visit: int = 0
    """1 on the first visit to this region."""
    confidence: float = 0.0
    surprise: float = 0.0
    candidates: tuple[Candidate, ...] = ()
    topic_weights: tuple[TopicWeight, ...] = ()
    """Sorted by descending weight. Empty if the document had no words."""


@dataclass(frozen=True)
class Settled:
    """The final result for a document. Each document is settled once, in order."""

    start: int
    end: int
    region: int
    confidence: float
    topic_weights: tuple[TopicWeight, ...] = ()
    """Sorted by descending weight. The first with a non-negative id is `region`."""


@dataclass(frozen=True)
class Merge:
    """Region `absorbed` has become part of region `survivor`."""

    absorbed: int
    survivor: int


@dataclass(frozen=True)
class Event:
    """The onset of an anomaly, detected in the document from sample `start` up to `end`."""

    start: int
    end: int
    stamp_ns: int
    region: int
    surprise: float


class AnomalyKind(IntEnum):
    """The values are those of `AcousticAnomaly`."""

    TRANSIENT = 0
    PERSISTENT = 1


@dataclass(frozen=True)
class Anomaly:
    """The state of one event, reported with each document from its onset until `ended`.

    The n-th `Event` of a stream is the onset of the anomaly whose `id` is n, counted from 0.
    """

    id: int
    kind: AnomalyKind
    start: int
    """The first sample of the anomalous sound."""
    end: int
    """The sample after the last anomalous one so far."""
    start_stamp_ns: int
    stamp_ns: int
    """The end of the document that produced this report."""
    region: int
    surprise: float
    """The maximum so far."""
    level_dbfs: float
    """The maximum so far."""
    position: Position | None = None
    """The robot's position at the onset."""
    ended: bool = False


@dataclass(frozen=True)
class SeedSpan:
    """Ground truth that the robot is in region `name` from sample `start` up to `end`."""

    start: int
    end: int
    name: str


@dataclass(frozen=True)
class Update:
    """Everything that one step produced."""

    live: tuple[Label, ...] = ()
    settled: tuple[Settled, ...] = ()
    merges: tuple[Merge, ...] = ()
    events: tuple[Event, ...] = ()
    anomalies: tuple[Anomaly, ...] = ()
