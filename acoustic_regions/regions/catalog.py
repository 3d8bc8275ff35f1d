"""The regions' ids, names, review flags and visit history."""

import unicodedata
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from acoustic_regions.common.errors import ModelError
from acoustic_regions.regions.labels import UNKNOWN, Merge

MAX_NAME_LENGTH = 200
GRID_MODULUS = 100
"""The published grid stores region ids modulo this value."""
# Each region records at most this many absorbed ids, which bounds the size of the catalog.
_MAX_ABSORBED = 256
# Control characters, surrogates, and line and paragraph separators.
_FORBIDDEN_CATEGORIES = frozenset({"Cc", "Cs", "Zl", "Zp"})
# Bidirectional embeddings, overrides and isolates, which reorder the text that follows a name.
_FORBIDDEN_CHARACTERS = frozenset(map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]))


@dataclass
class Region:
    """One catalog entry. The field names are keys of the stored format."""

    id: int
    name: str = ""
    visits: int = 0
    seconds: float = 0.0
    last_heard_seconds: float = 0.0
    """In `Catalog.clock_seconds`, which counts audio and so survives restarts and clock jumps."""
    absorbed: list[int] = field(default_factory=list)
    reviewed: bool = False
    """Whether a person has named or accepted the region, so that it may lift a speed limit."""


class Catalog:
    """The regions of one model. An id is never reused."""

    def __init__(self) -> None:
        self.uuid = str(uuid.uuid4())
        self.regions: dict[int, Region] = {}
        self.next_id = 0
        self.clock_seconds = 0.0
        self.revision = 0
        """Incremented whenever a region is added, visited, named, reviewed, merged or removed."""

    def __getitem__(self, region: int) -> Region:
        """Return the entry of `region`, or of the region that absorbed it."""
        resolved = self.resolve_id(region)
        if resolved == UNKNOWN:
            known = ", ".join(map(str, self.regions)) or "none"
            raise ModelError(f"there is no region {region} (the model has: {known})")
        return self.regions[resolved]

    def resolve_id(self, region: int) -> int:
        """Return the id that `region` has after all merges, or `UNKNOWN` if it was removed."""
        if region in self.regions:
            return region
        return next((each.id for each in self.regions.values() if region in each.absorbed), UNKNOWN)

    def get_name(self, region: int) -> str:
        """Return the name of `region`: empty if it is unnamed or was removed."""
        resolved = self.resolve_id(region)
        return "" if resolved == UNKNOWN else self.regions[resolved].name

    def add_region(self) -> int:
        """Add a region and return its id, skipping ids whose grid value is in use."""
        grid_values = {region % GRID_MODULUS for region in self.regions}
        while len(grid_values) < GRID_MODULUS and self.next_id % GRID_MODULUS in grid_values:
            self.next_id += 1
        region = self.next_id
        self.regions[region] = Region(region, last_heard_seconds=self.clock_seconds)
        self.next_id += 1
        self.revision += 1
        return region

    def add_visits(self, region: int, count: int) -> None:
        """Change the visit count of `region` by `count`, which is negative for a correction."""
        if count:
            self[region].visits = max(0, self[region].visits + count)
            self.revision += 1

    def count_time(self, region: int, seconds: float) -> None:
        """Add `seconds` of audio to `region`."""
        entry = self[region]
        self.clock_seconds += seconds
        entry.seconds += seconds
        entry.last_heard_seconds = self.clock_seconds

    def set_name(self, region: int, name: str) -> None:
        """Name `region` and mark it reviewed. Names may repeat, and an empty one removes it."""
        entry = self[region]
        entry.name = validate_name(name)
        entry.reviewed |= bool(entry.name)
        self.revision += 1

    def review_all(self) -> None:
        """Mark every current region as reviewed."""
        for entry in self.regions.values():
            entry.reviewed = True
        self.revision += 1

    def have_compatible_names(self, first: int, second: int) -> bool:
        """Return whether two regions can merge without losing a name."""
        return len({self[first].name, self[second].name} - {""}) < 2

    def merge_regions(self, absorbed: int, survivor: int) -> Merge:
        """Merge `absorbed` into `survivor`, which inherits the name if it has none."""
        source, target = self[absorbed], self[survivor]
        if source is target:
            raise ModelError(f"regions {absorbed} and {survivor} are already one")
        if not self.have_compatible_names(absorbed, survivor):
            raise ModelError(
                f"merging region {source.id} into region {target.id} ({target.name!r}) would drop "
                f"the name {source.name!r}: first give both the same name, or remove one"
            )
        target.name = target.name or source.name
        target.reviewed |= bool(target.name)
        target.visits += source.visits
        target.seconds += source.seconds
        target.last_heard_seconds = max(target.last_heard_seconds, source.last_heard_seconds)
        target.absorbed = [*target.absorbed, *source.absorbed, source.id][-_MAX_ABSORBED:]
        self.remove_region(source.id)
        return Merge(source.id, target.id)

    def remove_region(self, region: int) -> Region:
        """Remove `region` and return its entry. An absorbed id is refused."""
        entry = self[region]
        if entry.id != region:
            name = f" ({entry.name!r})" if entry.name else ""
            raise ModelError(
                f"region {region} was merged into region {entry.id}{name}: "
                f"to remove both, forget region {entry.id}"
            )
        self.revision += 1
        return self.regions.pop(region)

    def find_stalest(self, excluded: set[int]) -> int:
        """Return the unnamed region to evict, or `UNKNOWN`: unreviewed first, then least recent."""
        entries = [e for e in self.regions.values() if not e.name and e.id not in excluded]
        stalest = min(entries, key=lambda e: (e.reviewed, e.last_heard_seconds), default=None)
        return stalest.id if stalest else UNKNOWN

    def to_fields(self) -> dict[str, Any]:
        """Return the catalog as JSON values."""
        return {
            "uuid": self.uuid,
            "next_id": self.next_id,
            "clock_seconds": self.clock_seconds,
            "regions": [asdict(each) for each in self.regions.values()],
        }

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Catalog":
        """Read the result of `to_fields`. Format 1 has no flag, and its regions are reviewed."""
        catalog = cls()
        catalog.uuid = str(uuid.UUID(fields["uuid"]))
        catalog.next_id = int(fields["next_id"])
        catalog.clock_seconds = float(fields["clock_seconds"])
        for each in fields["regions"]:
            region = Region(
                int(each["id"]),
                each["name"].strip(),
                int(each["visits"]),
                float(each["seconds"]),
                float(each["last_heard_seconds"]),
                [int(absorbed) for absorbed in each["absorbed"]],
                bool(each.get("reviewed", True)),
            )
            if not 0 <= region.id < catalog.next_id or region.id in catalog.regions:
                raise ValueError(
                    f"region ids must be unique and below {catalog.next_id}, got {region.id}"
                )
            if _find_forbidden_character(region.name):
                raise ValueError(f"region {region.id} has a control character: {region.name!r}")
            catalog.regions[region.id] = region
        return catalog


def validate_name(name: str) -> str:
    """Return `name` without surrounding whitespace, or raise a `ModelError`."""
    name = name.strip()
    if len(name) > MAX_NAME_LENGTH:
        raise ModelError(f"name must be at most {MAX_NAME_LENGTH} characters, got {len(name)}")
    if character := _find_forbidden_character(name):
        raise ModelError(f"name must be one line of printable text, got {character!a} in {name!r}")
    return name


def _find_forbidden_character(name: str) -> str:
    for character in name:
        category = unicodedata.category(character)
        if category in _FORBIDDEN_CATEGORIES or character in _FORBIDDEN_CHARACTERS:
            return character
    return ""
