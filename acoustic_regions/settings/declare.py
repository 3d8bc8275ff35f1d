"""Declare and validate settings."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from acoustic_regions.common.errors import SettingsError

Value = TypeVar("Value", bool, int, float, str)
Group = TypeVar("Group", bound="Settings")

_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Setting:
    """The declaration of one setting. Its unit is part of its name."""

    value_type: type[Any]
    default: Any
    """None if the setting may be left unset."""
    description: str
    limits: tuple[float, float] | None = None
    """The inclusive range of a numeric setting."""

    def validate_value(self, name: str, value: Any) -> Any:
        """Return `value` as `value_type`, or raise a `SettingsError` about the setting `name`."""
        if value is None and self.default is None:
            return None
        if type(value) is int and self.value_type in (float, str):  # `5` for 5.0; a device index
            value = self.value_type(value)
        is_finite = not isinstance(value, float) or math.isfinite(value)
        if type(value) is not self.value_type or not is_finite:
            expected = _TYPE_DESCRIPTIONS[self.value_type]
            raise SettingsError(f"{name} must be {expected}, not {value!r}")
        if self.limits:
            low, high = self.limits
            if not low <= value <= high:
                raise SettingsError(f"{name} must be from {low:g} to {high:g}, not {value!r}")
        return value


def declare_setting(
    default: Value, description: str, limits: tuple[float, float] | None = None
) -> Value:
    """Declare a field of a `Settings` dataclass, with the type of `default`."""
    declaration = Setting(type(default), default, description, limits)
    return dataclasses.field(default=default, metadata={"setting": declaration})


def declare_optional_setting(value_type: type[Value], description: str) -> Value | None:
    """Declare a field that is None until it is set. `description` says what unset means."""
    declaration = Setting(value_type, None, description)
    return dataclasses.field(default=None, metadata={"setting": declaration})


@dataclass(frozen=True)
class Settings:
    """A group of settings. An instance always holds valid values."""

    def __post_init__(self) -> None:
        for name, declaration in self.get_declarations().items():
            object.__setattr__(self, name, declaration.validate_value(name, getattr(self, name)))

    @classmethod
    def get_declarations(cls) -> dict[str, Setting]:
        """Return this group's declarations by name."""
        return {field.name: field.metadata["setting"] for field in dataclasses.fields(cls)}

    @classmethod
    def from_values(cls: type[Group], values: Mapping[str, object]) -> Group:
        """Build this group from the entries of `values` that it declares."""
        return cls(**{name: values[name] for name in cls.get_declarations() if name in values})
