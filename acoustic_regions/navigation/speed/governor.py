"""Apply a speed policy to labels, detections, events and the robot's position."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from acoustic_regions.common.status import Status
from acoustic_regions.common.transform import Position
from acoustic_regions.navigation.evidence import list_reviewed_regions
from acoustic_regions.navigation.mapping.cells import Raster
from acoustic_regions.navigation.speed.policy import FULL_SPEED, Policy
from acoustic_regions.navigation.speed.region_hypotheses import RegionHypotheses
from acoustic_regions.regions.catalog import GRID_MODULUS, Catalog
from acoustic_regions.regions.labels import Label

Detector = Literal["footsteps", "speech"]
"""A detector's topic, which is also its key in the policy."""
DETECTORS: tuple[Detector, ...] = ("footsteps", "speech")
_LABEL_TOPIC = "acoustic_region"


@dataclass(frozen=True)
class Decision:
    """The lowest limit in percent, and every cause that requires it."""

    percent: float
    causes: tuple[str, ...]


class Governor:
    """Each `now` is in seconds on a steady clock. The governor is deaf until its first inputs."""

    def __init__(self, policy: Policy, stale_seconds: float, slow_region_name: str = "") -> None:
        """`slow_region_name` is the last result of `get_slow_region_name` before a restart."""
        self.stale_seconds = stale_seconds
        self.catalog: Catalog | None = None
        self.hypotheses = RegionHypotheses()
        self.hypotheses.names |= {slow_region_name} - {""}
        self._reviewed_regions: set[int] = set()
        self._input_deadlines: dict[str, float] = {}  # by topic
        self._active_detectors: set[Detector] = set()
        self._anomaly_deadlines: dict[int, float] = {}  # by anomaly id
        self._hold_deadlines: dict[tuple[float, str], float] = {}  # by percent and cause
        self.set_policy(policy)

    def set_policy(self, policy: Policy) -> None:
        """Replace the policy. Limits in their hold time expire as before."""
        self.policy = policy
        regions = self.catalog.regions.values() if self.catalog else ()
        self.missing_names = policy.find_missing_names(region.name for region in regions)
        """The policy's regions that the catalog lacks."""

    def set_catalog(self, catalog: Catalog) -> None:
        """Replace the names and review flags of the regions."""
        self.catalog = catalog
        self._reviewed_regions = list_reviewed_regions(catalog)
        self.set_policy(self.policy)

    def update_region(self, now: float, label: Label, name: str, age_seconds: float = 0.0) -> None:
        """Record `label`, of the region called `name`, which was `age_seconds` old on arrival."""
        is_hearing = label.status in (Status.OK, Status.STARTING, Status.UNRECOGNISED)
        self._update_input(_LABEL_TOPIC, now, is_hearing, age_seconds)
        if is_hearing:
            # A label can arrive before the catalog that lists its name.
            is_reviewed = bool(name) or label.region in self._reviewed_regions
            self.hypotheses.add_label(now, label, name, is_reviewed)

    def update_detector(
        self,
        now: float,
        detector: Detector,
        is_hearing: bool,
        is_detected: bool,
        age_seconds: float = 0.0,
    ) -> None:
        """Record a result of `detector`, which was `age_seconds` old on arrival."""
        self._update_input(detector, now, is_hearing, age_seconds)
        self._active_detectors.discard(detector)
        if is_detected:
            self._active_detectors.add(detector)
            self._hold_limit(now, getattr(self.policy, detector), detector)

    def add_event(self, now: float) -> None:
        """Apply the `surprise` limit for `hold_seconds`."""
        self._hold_limit(now, self.policy.surprise, "surprise")

    def update_anomaly(self, now: float, anomaly_id: int, has_ended: bool) -> None:
        """Record a report of an anomaly. Without a further one, it ends after `stale_seconds`."""
        self._anomaly_deadlines[anomaly_id] = now if has_ended else now + self.stale_seconds
        self.add_event(now)

    def decide_limit(
        self, now: float, position: Position | None = None, map_grid: Raster | None = None
    ) -> Decision:
        """Return the lowest limit that applies.

        `map_grid` holds region ids modulo `GRID_MODULUS`, in the frame of `position`.
        """
        if self._is_fresh(_LABEL_TOPIC, now):
            self.hypotheses.confirm_region(now, self.policy.hold_seconds)
        else:
            self.hypotheses.reset_evidence()
        self._anomaly_deadlines = {k: t for k, t in self._anomaly_deadlines.items() if t > now}
        for percent, cause in self._list_condition_limits(now):
            self._hold_limit(now, percent, cause)
        self._hold_deadlines = {k: t for k, t in self._hold_deadlines.items() if t > now}

        limits = [*self._list_region_limits(), *self._hold_deadlines]
        if position and map_grid:
            limits += self._list_map_limits(map_grid.get_value(position))
        lowest = min((percent for percent, _ in limits), default=FULL_SPEED)
        causes = {cause for percent, cause in limits if percent == lowest < FULL_SPEED}
        return Decision(lowest, tuple(sorted(causes)))

    def list_deaf_inputs(self, now: float) -> list[str]:
        """Return the topics that the policy needs and that are deaf, muted, stale or absent."""
        detectors = [each for each in DETECTORS if getattr(self.policy, each) < FULL_SPEED]
        return [topic for topic in (_LABEL_TOPIC, *detectors) if not self._is_fresh(topic, now)]

    @property
    def is_limited_by_review(self) -> bool:
        """Whether a region limit applies that the latest label cannot lift, being unreviewed."""
        is_limited = any(percent < FULL_SPEED for percent, _ in self._list_region_limits())
        return is_limited and self.hypotheses.is_unreviewed

    def get_slow_region_name(self) -> str:
        """Return the slowest possible region if its limit is below `unknown`, or else "".

        A restarted governor falls back to `unknown`, so only such a region has to be stored.
        """
        name = min(sorted(self.hypotheses.names), key=self.policy.get_region_limit, default="")
        return name if self.policy.get_region_limit(name) < self.policy.unknown else ""

    def _list_region_limits(self) -> Iterator[tuple[float, str]]:
        """Yield these while deaf too: losing the microphone must not lift a region's limit."""
        for name in self.hypotheses.names:
            yield self.policy.get_region_limit(name), f"in {name}" if name else "unnamed"
        if self.hypotheses.uncertainty:
            yield self.policy.unknown, self.hypotheses.uncertainty

    def _list_map_limits(self, grid_value: int | None) -> Iterator[tuple[float, str]]:
        """Yield the limit of each named region that has `grid_value`."""
        for region in self.catalog.regions.values() if self.catalog else ():
            if region.name and region.id % GRID_MODULUS == grid_value:
                yield self.policy.get_region_limit(region.name), f"in {region.name} on the map"

    def _list_condition_limits(self, now: float) -> Iterator[tuple[float, str]]:
        if self.list_deaf_inputs(now):
            yield self.policy.deaf, "deaf"
        for detector in self._active_detectors:
            if self._is_fresh(detector, now):
                yield getattr(self.policy, detector), detector
        if self._anomaly_deadlines:
            yield self.policy.surprise, "surprise"
        for name in self.missing_names:  # no label can identify it, so it may be any region
            yield self.policy.regions[name], f"{name} is not in the catalog"

    def _update_input(self, topic: str, now: float, is_hearing: bool, age_seconds: float) -> None:
        is_fresh = is_hearing and age_seconds < self.stale_seconds
        self._input_deadlines[topic] = now + self.stale_seconds if is_fresh else -math.inf

    def _is_fresh(self, topic: str, now: float) -> bool:
        return now < self._input_deadlines.get(topic, -math.inf)

    def _hold_limit(self, now: float, percent: float, cause: str) -> None:
        self._hold_deadlines[percent, cause] = now + self.policy.hold_seconds
