"""The speed policy: a limit for each region and each condition."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

FULL_SPEED = 100.0


@dataclass(frozen=True)
class Policy:
    """Limits in percent of the robot's top speed. `FULL_SPEED` is no limit."""

    regions: Mapping[str, float] = field(default_factory=dict)
    """By the result of `normalize_name`."""
    footsteps: float = FULL_SPEED
    speech: float = FULL_SPEED
    surprise: float = FULL_SPEED
    unnamed: float = FULL_SPEED
    unknown: float = FULL_SPEED
    deaf: float = FULL_SPEED
    max_speed: float | None = None
    """The top speed in m/s, if the policy gives it."""
    hold_seconds: float = 3.0

    def get_region_limit(self, name: str) -> float:
        """Return the limit of the region called `name`, or `unnamed` if it is not listed."""
        return self.regions.get(normalize_name(name), self.unnamed)

    def find_missing_names(self, names: Iterable[str]) -> list[str]:
        """Return the keys of `regions` that are not among `names`."""
        return sorted(self.regions.keys() - set(map(normalize_name, names)))


def normalize_name(name: str) -> str:
    """Return `name` in NFKC form, case-folded, and with single spaces between its words."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def describe_missing_names(missing_names: Iterable[str], model_names: Iterable[str]) -> str:
    """Return the error message for a policy that lists names which the model lacks."""
    missing = " or ".join(map(repr, missing_names))
    known = ", ".join(map(repr, sorted(set(model_names) - {""}))) or "none"
    return f"no region is named {missing} (the model's names: {known})"
