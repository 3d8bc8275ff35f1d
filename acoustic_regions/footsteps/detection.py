"""The output of the footstep detector."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Detection:
    """The result for the samples from `start` to `end`, computed from the audio up to `end`."""

    start: int
    end: int
    stamp_ns: int
    """The capture time of sample `end`."""
    score: float
    """From 0 to 1."""
    detected: bool
    cadence_hz: float
    """Steps per second, or 0 while `detected` is false."""
    steps: tuple[int, ...] = ()
    """The sample indices of the steps that no earlier detection has reported."""
