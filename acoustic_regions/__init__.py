"""Tell a mobile robot where it is by ear.

The names in `__all__` are the public API. They are imported on first use, so that a node or a
command loads only the modules that it needs.
"""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# A ROS build generates `msg` and `srv` in another directory of this name.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

__all__ = [
    "RATE",
    "UNKNOWN",
    "AcousticRegionsError",
    "Anomaly",
    "AnomalyKind",
    "AudioSettings",
    "BagSettings",
    "Chunk",
    "Event",
    "FootstepDetector",
    "FootstepSettings",
    "InputError",
    "Label",
    "LabelledAudio",
    "Labeller",
    "LabellingSession",
    "MapSettings",
    "ModelDirectory",
    "ModelError",
    "OutputError",
    "Position",
    "RegionSettings",
    "SeedSpan",
    "SettingsError",
    "Settled",
    "SpeechDetector",
    "SpeechSettings",
    "Speed",
    "Status",
    "Transform",
    "Update",
    "label_audio",
    "open_recording",
]

if TYPE_CHECKING:
    from acoustic_regions.api import LabelledAudio, label_audio
    from acoustic_regions.audio.chunk import RATE, Chunk
    from acoustic_regions.audio.recording import open_recording
    from acoustic_regions.common.errors import (
        AcousticRegionsError,
        InputError,
        ModelError,
        OutputError,
        SettingsError,
    )
    from acoustic_regions.common.motion import Speed
    from acoustic_regions.common.status import Status
    from acoustic_regions.common.transform import Position, Transform
    from acoustic_regions.footsteps.detector import FootstepDetector
    from acoustic_regions.regions.labeller import Labeller
    from acoustic_regions.regions.labels import (
        UNKNOWN,
        Anomaly,
        AnomalyKind,
        Event,
        Label,
        SeedSpan,
        Settled,
        Update,
    )
    from acoustic_regions.regions.model_directory import ModelDirectory
    from acoustic_regions.session import LabellingSession
    from acoustic_regions.settings.audio import AudioSettings, BagSettings
    from acoustic_regions.settings.footsteps import FootstepSettings
    from acoustic_regions.settings.navigation import MapSettings
    from acoustic_regions.settings.regions import RegionSettings
    from acoustic_regions.settings.speech import SpeechSettings
    from acoustic_regions.speech.detector import SpeechDetector

# The modules that define the names of `__all__`, searched from the lowest layer upwards.
_PUBLIC_MODULES = (
    "common.errors",
    "common.motion",
    "common.status",
    "common.transform",
    "settings.audio",
    "settings.footsteps",
    "settings.navigation",
    "settings.regions",
    "settings.speech",
    "audio.chunk",
    "audio.recording",
    "regions.labels",
    "regions.model_directory",
    "regions.labeller",
    "session",
    "api",
    "speech.detector",
    "footsteps.detector",
)


def __getattr__(name: str) -> object:
    if name in __all__:
        for module_name in _PUBLIC_MODULES:
            module = import_module(f"{__name__}.{module_name}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
