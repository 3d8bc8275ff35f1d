"""The exceptions of this package. Each message names the file or parameter, and the cause."""


class AcousticRegionsError(Exception):
    """An error that the user can correct, shown as one line with no traceback."""


class InputError(AcousticRegionsError):
    """A recording, message or table cannot be read."""


class OutputError(AcousticRegionsError):
    """A result cannot be written."""


class DeviceError(AcousticRegionsError):
    """A sound device is missing, ambiguous or cannot be opened."""


class SettingsError(AcousticRegionsError):
    """A setting is unknown, of the wrong type or out of range."""


class ModelError(AcousticRegionsError):
    """A stored model is corrupt or incompatible, or an operation on its regions is invalid."""
