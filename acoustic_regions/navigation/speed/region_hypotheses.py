"""Track the regions that the robot may be in, so that only positive evidence lifts a limit."""

from acoustic_regions.common.status import Status
from acoustic_regions.navigation.evidence import MIN_CONFIDENCE
from acoustic_regions.regions.labels import UNKNOWN, Label

# A confirmed region remains so above this confidence. The hysteresis prevents an oscillating limit.
_MIN_RETAINED_CONFIDENCE = 0.5


class RegionHypotheses:
    """Every label adds its region to `names`, and only a confirmed region removes the others.

    A region is confirmed when it is reviewed, it has been the label for `hold_seconds`, and the
    latest label is confident. Times are seconds on a steady clock.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        """The last confirmed region and those labelled since. An unnamed region is ""."""
        self.uncertainty = ""
        """Why the robot may also be in any other region. Empty if no label has suggested that."""
        self.is_unreviewed = False
        """Whether the latest label is of an unreviewed region."""
        self._region = UNKNOWN
        self._region_start_time = 0.0
        self._confident_name: str | None = None
        self._confirmed_region = UNKNOWN

    def add_label(self, now: float, label: Label, name: str, is_reviewed: bool) -> None:
        """Record `label`, whose region is called `name`."""
        if label.status != Status.OK:
            self.reset_evidence()
            self.uncertainty = "unknown"
            return
        if label.region != self._region:
            self._region, self._region_start_time = label.region, now
        if (
            label.region != self._confirmed_region
            or not label.confidence > _MIN_RETAINED_CONFIDENCE
        ):
            self._confirmed_region = UNKNOWN
        self.names.add(name)
        self.is_unreviewed = not is_reviewed
        self._confident_name = None
        if not is_reviewed:
            self.uncertainty = f"region {label.region} is not reviewed"
        elif label.confidence >= MIN_CONFIDENCE or label.region == self._confirmed_region:
            self._confident_name = name
        else:
            self.uncertainty = "low confidence"

    def reset_evidence(self) -> None:
        """Restart the confirmation, after a gap in the labels. `names` is unchanged."""
        self._region = self._confirmed_region = UNKNOWN
        self._confident_name, self.is_unreviewed = None, False

    def confirm_region(self, now: float, hold_seconds: float) -> None:
        """Discard every other hypothesis if the latest label's region is now confirmed."""
        if self._confident_name is not None and now - self._region_start_time >= hold_seconds:
            self.names, self.uncertainty = {self._confident_name}, ""
            self._confirmed_region = self._region
