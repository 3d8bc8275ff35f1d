"""The limits that must survive a restart of the governor."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from acoustic_regions.common import storage
from acoustic_regions.navigation.speed.limit import Limit

_SNAPSHOT_KIND = "a speed limit"


@dataclass(frozen=True)
class LimitRecord:
    """The content of `speed_limit.npz`. Nav2 publishes each limit once and does not latch it."""

    last: Limit = field(default_factory=Limit)
    """The last limit from Nav2."""
    lowest: Limit = field(default_factory=Limit)
    """The lowest limit that Nav2 has ever sent."""
    region_name: str = ""
    """The result of `Governor.get_slow_region_name`."""

    def save(self, path: Path) -> None:
        """Write the record to `path` atomically and durably."""
        fields = asdict(self.last)
        fields.update(lowest=asdict(self.lowest), region_name=self.region_name)
        storage.save_snapshot(path, _SNAPSHOT_KIND, storage.Snapshot(fields, {}))

    @classmethod
    def load(cls, path: Path) -> "LimitRecord":
        """Read the result of `save`. Format 1 holds only the last limit."""
        with storage.load_snapshot(path, _SNAPSHOT_KIND) as snapshot:
            fields = snapshot.fields
            lowest = _parse_limit(fields.get("lowest", fields))
            return cls(_parse_limit(fields), lowest, str(fields.get("region_name", "")))


def _parse_limit(fields: Mapping[str, Any]) -> Limit:
    limit = Limit(float(fields["value"]), bool(fields["percentage"]))
    if not limit.is_valid:
        raise ValueError(f"value must be finite and non-negative, got {limit.value}")
    return limit
