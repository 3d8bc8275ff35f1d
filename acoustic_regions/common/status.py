"""The status that accompanies audio, documents and labels."""

from enum import IntEnum


class Status(IntEnum):
    """Why a label has a region or has none. The values are those of `AcousticRegion`."""

    STARTING = 0
    OK = 1
    UNRECOGNISED = 2
    DEAF = 3
    MUTED = 4
