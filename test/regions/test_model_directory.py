import shutil

import numpy as np
import pytest

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.common import storage
from acoustic_regions.common.errors import ModelError
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.model_directory import ModelDirectory

FILE_KINDS = {
    "regions.npz": "regions",
    "vocabulary.npz": "a vocabulary",
    "motor.npz": "motor noise",
}
CHUNKS = [Chunk(synthesize_walk([0], 3), 0, 0)]


@pytest.fixture(scope="module")
def saved_path(tmp_path_factory):
    labeller, directory = Labeller(), ModelDirectory(tmp_path_factory.mktemp("model"))
    list(labeller.label([Chunk(synthesize_walk([0, 1], 25), 0, 0)]))
    labeller.save(directory)
    return directory.path


@pytest.fixture
def directory(saved_path, tmp_path):
    return ModelDirectory(shutil.copytree(saved_path, tmp_path / "model"))


def is_refused(directory):
    """Return whether loading raises `ModelError`. If not, assert that the labels are finite."""
    try:
        labeller = Labeller(directory=directory)
    except ModelError:
        return True
    labels = [label for update in labeller.label(CHUNKS) for label in update.live]
    assert np.isfinite([(label.confidence, label.surprise) for label in labels]).all()
    return False


@pytest.mark.parametrize("name", FILE_KINDS)
def test_corrupt_bytes_raise_only_model_error(directory, name):
    path, rng, refusal_count = directory.path / name, np.random.default_rng(0), 0
    original = np.frombuffer(path.read_bytes(), np.uint8)
    for trial in range(60):
        corrupt = original.copy()
        if trial % 4:  # a ZIP file's headers are at its two ends
            corrupt[rng.integers(-min(600, len(original)), 200, 3)] = rng.integers(0, 256, 3)
        else:
            corrupt = corrupt[: rng.integers(len(original))]
        path.write_bytes(corrupt.tobytes())
        refusal_count += is_refused(directory)
    assert refusal_count > 15


@pytest.mark.parametrize(("name", "kind"), FILE_KINDS.items())
def test_invalid_values_in_a_valid_archive_raise_only_model_error(directory, name, kind):
    with storage.load_snapshot(directory.path / name, kind) as snapshot:
        fields, arrays = dict(snapshot.fields), dict(snapshot.arrays)
    variants = [(fields | {key: value}, arrays) for key in fields for value in (None, -1, "x", {})]
    for key, array in arrays.items():
        replacements = array[:-1], array[None], array.astype(str), -1 - array
        variants += [(fields, arrays | {key: replacement}) for replacement in replacements]
    refusal_count = 0
    for variant in variants:
        storage.save_snapshot(directory.path / name, kind, storage.Snapshot(*variant))
        refusal_count += is_refused(directory)
    assert refusal_count > len(variants) / 2


def test_later_format_version_is_refused(directory, monkeypatch):
    labeller = Labeller(directory=directory)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        labeller.save(directory)
    with pytest.raises(ModelError, match=r"regions\.npz: written by a later version"):
        Labeller(directory=directory)


def test_error_for_damaged_regions_names_a_loadable_backup(directory):
    labeller = Labeller(directory=directory)
    labeller.save(directory)
    directory.regions_path.write_bytes(b"")
    with pytest.raises(ModelError, match=r"regions\.npz: damaged.*regions\.previous\.npz"):
        Labeller(directory=directory)
    (directory.path / "regions.previous.npz").replace(directory.regions_path)
    assert Labeller(directory=directory).model.catalog.regions == labeller.model.catalog.regions
