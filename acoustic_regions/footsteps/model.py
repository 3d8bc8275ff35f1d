"""The footstep detector's learned parameters, and their file format."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from acoustic_regions.common import storage
from acoustic_regions.common.arrays import Array, Doubles, Floats
from acoustic_regions.footsteps.alignment.gait import Gait
from acoustic_regions.footsteps.alignment.mixture import Mixture
from acoustic_regions.footsteps.classifier.frame_network import LAYER_SHAPES, FrameNetwork
from acoustic_regions.footsteps.classifier.step_network import StepNetwork, apply_affine
from acoustic_regions.footsteps.classifier.steps import DESCRIPTION_SIZE
from acoustic_regions.footsteps.classifier.windows import FEATURE_NAMES
from acoustic_regions.footsteps.front_end import OBSERVATION_SIZE

SHIPPED_PATH = Path(__file__).parent.parent / "data" / "footsteps.npz"
_KIND = "a footstep model"
_FORMAT1_FEATURE_COUNT, _FORMAT1_MIN_STEP_COUNT = 23, 3


@dataclass(frozen=True)
class FootstepModel:
    """The EDHMM finds steps, two networks score the sound, and `weights` combine the results."""

    gait: Gait
    step_network: StepNetwork
    frame_network: FrameNetwork
    weights: Floats
    """(2, features + 1), bias last: walking against other sounds, and against machines.

    The biases put the default threshold at log odds of zero.
    """
    min_step_count: int
    """A window with fewer steps scores 0."""

    def compute_log_odds(self, features: Floats) -> Floats:
        """Return (windows, 2), given (windows, features). Both must reach the threshold."""
        return apply_affine(features, self.weights)

    def save(self, path: Path) -> None:
        """Write the model to `path` atomically."""
        arrays: dict[str, Array] = {
            "stays": self.gait.durations,
            "weights": self.weights,
            "hidden": self.step_network.hidden,
            "output": self.step_network.output,
        }
        mixtures = {"peak": self.gait.peak, "gap": self.gait.gap, "other": self.gait.other}
        for name, mixture in mixtures.items():
            arrays[f"{name}_weights"] = mixture.weights
            arrays[f"{name}_means"] = mixture.means
            arrays[f"{name}_variances"] = mixture.variances
        for name, layer in zip(LAYER_SHAPES, self.frame_network.layers, strict=True):
            arrays[f"frame_{name}"] = layer
        fields = {"min_step_count": self.min_step_count}
        storage.save_snapshot(path, _KIND, storage.Snapshot(fields, arrays))

    @classmethod
    def load(cls, path: Path) -> "FootstepModel":
        """Read a model of any format version, or raise `ModelError`."""
        with storage.load_snapshot(path, _KIND) as snapshot:
            if snapshot.format_version == 1:
                snapshot = _migrate_format1(snapshot)
            hidden = snapshot.get_array("hidden", np.float32, None, DESCRIPTION_SIZE + 1)
            return cls(
                _read_gait(snapshot),
                StepNetwork(hidden, snapshot.get_array("output", np.float32, 2, len(hidden) + 1)),
                _read_frame_network(snapshot),
                snapshot.get_array("weights", np.float32, 2, len(FEATURE_NAMES) + 1),
                max(1, int(snapshot.fields["min_step_count"])),
            )


def load_model(path: str = "") -> FootstepModel:
    """Return the model at `path`, or the shipped model if `path` is empty."""
    return FootstepModel.load(Path(path).expanduser()) if path else _load_shipped_model()


@cache
def _load_shipped_model() -> FootstepModel:
    return FootstepModel.load(SHIPPED_PATH)


def _migrate_format1(snapshot: storage.Snapshot) -> storage.Snapshot:
    """Add an empty frame network and zero weights for the newer features. Scores are unchanged."""
    arrays = dict(snapshot.arrays)
    weights = snapshot.get_array("weights", np.float32, 2, _FORMAT1_FEATURE_COUNT + 1)
    positions = [_FORMAT1_FEATURE_COUNT] * (len(FEATURE_NAMES) - _FORMAT1_FEATURE_COUNT)
    arrays["weights"] = np.insert(weights, positions, 0, axis=1)
    for name, layer in zip(LAYER_SHAPES, FrameNetwork.create_empty().layers, strict=True):
        arrays[f"frame_{name}"] = layer
    return storage.Snapshot({"min_step_count": _FORMAT1_MIN_STEP_COUNT}, arrays)


def _read_gait(snapshot: storage.Snapshot) -> Gait:
    durations: Doubles = snapshot.get_array("stays", np.float64, 2, None)
    if (durations < 0).any() or not np.allclose(durations.sum(axis=1), 1):
        raise ValueError(
            "stays must be non-negative with row sums of 1, "
            f"got minimum {durations.min()} and sums {durations.sum(axis=1)}"
        )
    peak, gap, other = (_read_mixture(snapshot, name) for name in ("peak", "gap", "other"))
    return Gait(peak, gap, other, durations)


def _read_mixture(snapshot: storage.Snapshot, name: str) -> Mixture:
    weights = snapshot.get_array(f"{name}_weights", np.float64, None)
    means = snapshot.get_array(f"{name}_means", np.float64, len(weights), OBSERVATION_SIZE)
    variances = snapshot.get_array(f"{name}_variances", np.float64, *means.shape)
    if (minimum := min(weights.min(), variances.min())) <= 0:
        raise ValueError(f"{name}_weights and {name}_variances must be positive, got {minimum}")
    return Mixture(weights, means, variances)


def _read_frame_network(snapshot: storage.Snapshot) -> FrameNetwork:
    member_count = len(snapshot.arrays["frame_input"])
    return FrameNetwork(
        *(
            snapshot.get_array(f"frame_{name}", np.float32, member_count, *shape)
            for name, shape in LAYER_SHAPES.items()
        )
    )
