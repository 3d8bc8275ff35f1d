from pathlib import Path

import numpy as np
import pytest

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.common import storage
from acoustic_regions.common.errors import ModelError
from acoustic_regions.footsteps.classifier.step_network import StepNetwork
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.footsteps.model import SHIPPED_PATH, FootstepModel
from support.sounds import synthesize_footsteps

KIND = "a footstep model"
FORMAT1_PATH = Path(__file__).parents[1] / "fixtures" / "format1" / "footsteps.npz"
WALK = Chunk(synthesize_footsteps(4, np.random.default_rng(0)), 0, 0)


@pytest.mark.parametrize("path", [SHIPPED_PATH, FORMAT1_PATH], ids=["shipped", "format 1"])
def test_saved_model_gives_identical_detections(tmp_path, path):
    model = FootstepModel.load(path)
    model.save(tmp_path / "copy.npz")
    copy = FootstepModel.load(tmp_path / "copy.npz")
    assert FootstepDetector(model=copy).push(WALK) == FootstepDetector(model=model).push(WALK)


def test_format1_model_gives_the_scores_of_the_version_that_wrote_it():
    detections = FootstepDetector(model=FootstepModel.load(FORMAT1_PATH)).push(WALK)
    expected = [
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
        0.2377,
        0.4115,
        0.5133,
        0.6806,
        0.7629,
        0.8203,
        0.8491,
        0.8711,
        0.8964,
        0.914,
    ]
    assert [each.score for each in detections] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("weights", lambda array: array[:, 1:]),
        ("hidden", lambda array: array[1:]),
        ("stays", np.zeros_like),
        ("peak_variances", np.negative),
        ("gap_means", lambda array: array * np.nan),
        ("frame_residual", lambda array: array[1:]),
        ("frame_input", lambda array: array[..., 1:]),
    ],
)
def test_damaged_model_is_rejected_with_its_path(tmp_path, name, corrupt):
    with storage.load_snapshot(SHIPPED_PATH, KIND) as snapshot:
        arrays = {**snapshot.arrays, name: corrupt(snapshot.arrays[name])}
    storage.save_snapshot(tmp_path / "bad.npz", KIND, storage.Snapshot(snapshot.fields, arrays))
    with pytest.raises(ModelError, match=r"bad\.npz: damaged"):
        FootstepModel.load(tmp_path / "bad.npz")


def test_averaged_step_network_outputs_the_mean_of_its_members():
    rng = np.random.default_rng(0)
    rows = rng.random((7, 5), np.float32)
    members = [
        StepNetwork(rng.random((n, 6), np.float32) - 0.5, rng.random((2, n + 1), np.float32))
        for n in (3, 4)
    ]
    expected = np.mean([member.compute_log_odds(rows) for member in members], axis=0)
    actual = StepNetwork.average_members(members).compute_log_odds(rows)
    assert actual == pytest.approx(expected, rel=1e-5)
