"""The state that a robot stores under `ROS_HOME`, for each namespace."""

import os
from pathlib import Path

from acoustic_regions.common import storage
from acoustic_regions.common.errors import OutputError


def get_home_directory(namespace: str) -> Path:
    """Return the state directory of `namespace`. The default model is its `model` subdirectory."""
    ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return ros_home / "acoustic_regions" / namespace.strip("/")


class PersistentFlag:
    """A boolean that survives a restart: the file `path` exists while it is enabled.

    If `path` is None, the value is kept in memory only.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.enabled = path is not None and os.access(path, os.F_OK)

    def set_enabled(self, enabled: bool) -> None:
        """Set the value. If it cannot be stored, it still applies and `OutputError` is raised."""
        self.enabled = enabled
        if self._path is None:
            return
        try:
            if enabled:
                with storage.write_atomically(self._path, durable=True) as temporary_path:
                    temporary_path.touch()
            elif self._path.exists():
                self._path.unlink()
        except (OSError, OutputError) as error:
            raise OutputError(f"applied, but only until a restart: {error}") from error
