"""Load and save the files of a model. Each file has one writer."""

import filecmp
import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from acoustic_regions.common import storage
from acoustic_regions.common.directory_lock import lock_directory
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.regions.model import RegionModel
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.ego_noise.motor import MotorNoise
from acoustic_regions.words.vocabulary import Vocabulary


@dataclass(frozen=True)
class ModelDirectory:
    """A saved model. A missing file loads as an initial state, and a damaged one raises."""

    path: Path

    @property
    def regions_path(self) -> Path:
        """The file of topics and their catalog."""
        return self.path / "regions.npz"

    @property
    def map_path(self) -> Path:
        """The file of the region map."""
        return self.path / "map.npz"

    @property
    def _previous_path(self) -> Path:
        return self.path / "regions.previous.npz"

    @property
    def _vocabulary_path(self) -> Path:
        return self.path / "vocabulary.npz"

    @property
    def _motor_path(self) -> Path:
        return self.path / "motor.npz"

    def list_files(self) -> list[Path]:
        """Return the model's files that exist."""
        paths = (
            self.regions_path,
            self._previous_path,
            self._vocabulary_path,
            self._motor_path,
            self.map_path,
        )
        try:
            return [path for path in paths if path.exists()]
        except OSError as error:
            raise ModelError(f"{self.path}: cannot be read: {error.strerror}") from error

    def require_model(self) -> "ModelDirectory":
        """Return `self` if it holds regions or a vocabulary, and raise `ModelError` otherwise."""
        if not {self.regions_path, self._vocabulary_path}.intersection(self.list_files()):
            raise ModelError(f"{self.path}: not a saved model: it has no {self.regions_path.name}")
        return self

    def require_replaceable(self, source: "ModelDirectory | None") -> None:
        """Raise `ModelError` if saving a model that was loaded from `source` would lose data.

        Each file here must be identical to its counterpart in `source`. Hold the lock.
        """
        names = [path.name for path in self.list_files()]
        if source:
            identical, _, _ = filecmp.cmpfiles(self.path, source.path, names, shallow=False)
            names = [name for name in names if name not in identical]
        if names:
            raise ModelError(
                f"{self.path}: already holds a model, whose {names[0]} would be replaced: "
                f"continue it with --model {self.path}, or save to another directory"
            )

    def acquire_lock(self) -> AbstractContextManager[None]:
        """Return the lock that a writer of the regions holds from loading to saving."""
        return lock_directory(self.path)

    def load_vocabulary(self) -> Vocabulary:
        """Return the model's vocabulary, or the shipped one for an empty directory."""
        if self._vocabulary_path.exists() or self.regions_path.exists():
            return Vocabulary.load(self._vocabulary_path)
        return Vocabulary.load_shipped()

    def load_regions(self, settings: RegionSettings) -> RegionModel:
        """Return the saved region model, or an empty one."""
        vocabulary = self.load_vocabulary()
        if not self.regions_path.exists():
            return RegionModel(vocabulary, settings)
        try:
            with storage.load_snapshot(self.regions_path, "regions") as snapshot:
                return RegionModel(vocabulary, settings, snapshot)
        except ModelError as error:
            if not self._previous_path.exists():
                raise
            raise ModelError(f"{error}. The previous save is {self._previous_path.name}") from error

    def load_for_editing(self) -> RegionModel:
        """Return the saved model with the largest `max_regions`, so that no region is evicted."""
        _, max_regions = RegionSettings.get_declarations()["max_regions"].limits or (0, 0)
        return self.require_model().load_regions(RegionSettings(max_regions=int(max_regions)))

    def save_regions(self, vocabulary: Vocabulary, snapshot: Snapshot) -> None:
        """Replace the saved regions, and keep the previous file as a backup. Hold the lock."""
        if self.regions_path.exists():
            with storage.write_atomically(self._previous_path, durable=True) as partial:
                shutil.copyfile(self.regions_path, partial)
        else:
            vocabulary.save(self._vocabulary_path)
        storage.save_snapshot(self.regions_path, "regions", snapshot)

    def load_motor(self, vocabulary: Vocabulary) -> MotorNoise:
        """Return the saved estimate of the robot's own noise, or the initial estimate."""
        if not self._motor_path.exists():
            return MotorNoise(vocabulary.spec)
        with storage.load_snapshot(self._motor_path, "motor noise") as snapshot:
            return MotorNoise(vocabulary.spec, snapshot)

    def save_motor(self, snapshot: Snapshot) -> None:
        """Replace the saved motor noise."""
        storage.save_snapshot(self._motor_path, "motor noise", snapshot)
