"""The groups of settings that each node declares.

After a change here or in a group, run `python scripts/write_robot_yaml.py`.
"""

from acoustic_regions.settings.audio import AudioSettings, BagSettings, DeviceSettings
from acoustic_regions.settings.declare import Setting, Settings
from acoustic_regions.settings.events import EventClipSettings
from acoustic_regions.settings.footsteps import FootstepSettings
from acoustic_regions.settings.navigation import GovernorSettings, MapSettings
from acoustic_regions.settings.nodes import (
    CaptureSettings,
    LagSettings,
    ModelSettings,
    PlayerSettings,
)
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.settings.speech import SpeechSettings

NODE_SETTINGS: dict[str, tuple[type[Settings], ...]] = {
    "microphone": (DeviceSettings, CaptureSettings, AudioSettings),
    "player": (PlayerSettings, BagSettings, AudioSettings),
    "features": (ModelSettings, LagSettings, CaptureSettings, BagSettings),
    "topic_model": (
        RegionSettings,
        EventClipSettings,
        ModelSettings,
        LagSettings,
        CaptureSettings,
        MapSettings,
        BagSettings,
    ),
    "footstep_detector": (FootstepSettings, LagSettings, CaptureSettings),
    "speech_detector": (SpeechSettings, LagSettings, CaptureSettings),
    "region_map": (MapSettings, ModelSettings, CaptureSettings, BagSettings),
    "speed_governor": (GovernorSettings, MapSettings, ModelSettings, BagSettings),
}
PIPELINE_NODES = (
    "microphone",
    "player",
    "features",
    "topic_model",
    "footstep_detector",
    "speech_detector",
)


def get_settings_groups(executable: str) -> list[type[Settings]]:
    """Return the groups of the node `executable`, or of every node that `pipeline` composes."""
    nodes = PIPELINE_NODES if executable == "pipeline" else (executable,)
    return list(dict.fromkeys(group for node in nodes for group in NODE_SETTINGS[node]))


def get_declarations(*executables: str) -> dict[str, Setting]:
    """Return the settings of `executables` by name. With no argument, those of every node."""
    return {
        name: setting
        for executable in executables or NODE_SETTINGS
        for group in get_settings_groups(executable)
        for name, setting in group.get_declarations().items()
    }
