"""Files that version 0.1.0 stored must open, whole, in every later version."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.bags.types import load_typestore
from acoustic_regions.audio.recording import read_samples
from acoustic_regions.navigation.mapping.region_map import RegionMap
from acoustic_regions.navigation.speed.limit import Limit
from acoustic_regions.navigation.speed.limit_record import LimitRecord
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.settings.navigation import MapSettings
from acoustic_regions.words.vocabulary import Vocabulary
from support.command import read_rows, run_successfully, write_wav
from support.sounds import synthesize_footsteps

FIXTURES = Path(__file__).parent / "fixtures" / "format1"


@pytest.fixture(params=["as_stored", "saved_again"])
def model_path(request, tmp_path):
    """A copy of the stored model, either untouched or after this version has saved it."""
    path = shutil.copytree(FIXTURES / "model", tmp_path / "model")
    if request.param == "saved_again":
        run_successfully("regions", path, "--name", 0, "ward")
    return path


def test_model_keeps_ids_names_and_merges(model_path):
    catalog = ModelDirectory(model_path).load_for_editing().catalog
    entries = [(r.id, r.name, r.visits, round(r.seconds)) for r in catalog.regions.values()]
    assert entries == [(0, "ward", 2, 59), (1, "Café 2", 2, 61), (2, "", 4, 120)]
    assert catalog.resolve_id(3) == 2
    assert catalog.next_id >= 4


@pytest.mark.parametrize("options", [[], ["--frozen"]])
def test_model_recognises_its_places(model_path, tmp_path, options):
    audio_path = write_wav(
        tmp_path / "walk.wav", synthetic.synthesize_walk([1, 3, 0, 2], 20, seed=5)
    )
    run_successfully("label", audio_path, "--model", model_path, "--out", tmp_path, *options)
    rows = read_rows(tmp_path / "walk.regions.csv")
    middle_rows = [rows[int((index + 0.6) * len(rows) / 4)] for index in range(4)]
    assert [row["live_region"] for row in middle_rows] == ["1", "2", "0", "2"]
    assert [row["region"] for row in middle_rows] == ["1", "2", "0", "2"]


def test_model_keeps_its_map(model_path):
    region_map = RegionMap.load(model_path / "map.npz", MapSettings())
    cells = region_map.get_cells()
    with np.load(FIXTURES / "model" / "map.npz") as stored:
        expected = sorted(stored["cells"].tolist())
    assert sorted(np.column_stack([cells.column, cells.row, cells.region]).tolist()) == expected
    assert set(cells.region[(cells.x > 1.5) & (cells.x < 4.5)].tolist()) == {0}


def test_model_keeps_its_motor_spectrum(model_path):
    directory = ModelDirectory(model_path)
    arrays = directory.load_motor(directory.load_vocabulary()).create_snapshot().arrays
    with np.load(FIXTURES / "model" / "motor.npz") as stored:
        assert stored["belief"][0] > 0
        for name in ("mean", "covariance", "own_variance", "belief"):
            np.testing.assert_array_equal(arrays[name], stored[name])


def test_trained_vocabulary_keeps_its_fingerprint_and_separates_places(tmp_path):
    path = FIXTURES / "vocabulary"
    assert Vocabulary.load(path / "vocabulary.npz").fingerprint == "77b479eceed43fba"
    audio_path = write_wav(tmp_path / "walk.wav", synthetic.synthesize_walk([0, 1, 0], 20))
    run_successfully("label", audio_path, "--model", path, "--out", tmp_path)
    first, second, third = (row["region"] for row in read_rows(tmp_path / "walk.visits.csv"))
    assert first == third != second


def test_footstep_model_detects_walking_only(tmp_path):
    rng = np.random.default_rng(9)
    inputs = {
        "walking": 0.5 * synthesize_footsteps(10, rng),
        "empty": synthetic.synthesize_place(1, 10, rng),
    }
    paths = [write_wav(tmp_path / f"{name}.wav", samples) for name, samples in inputs.items()]
    run_successfully(
        "footsteps", *paths, "--footstep-model", FIXTURES / "footsteps.npz", "--out", tmp_path
    )
    for name, expected in (("walking", True), ("empty", False)):
        rows = read_rows(tmp_path / f"{name}.footsteps.csv")
        assert any(row["detected"] == "1" for row in rows) == expected


def test_speed_limit_record_opens():
    assert LimitRecord.load(FIXTURES / "speed_limit.npz") == LimitRecord(Limit(35.0), Limit(35.0))


def test_released_messages_keep_their_layout():
    with AnyReader([FIXTURES / "messages"]) as reader:
        stored = reader.typestore.fielddefs
        released = [name for name in stored if name.startswith("acoustic_regions/")]
        assert len(released) == 7
        assert {name: load_typestore().fielddefs[name] for name in released} == {
            name: stored[name] for name in released
        }
        messages = {
            connection.topic: load_typestore().deserialize_cdr(data, connection.msgtype)
            for connection, _, data in reader.messages()
        }
    label = messages["/acoustic_region"]
    assert (label.region, label.name, label.candidates.tolist()) == (3, "ward", [3, 1])
    assert messages["/acoustic_event"].surprise == 6.5
    assert messages["/footsteps"].cadence == 1.75
    assert messages["/acoustic_region_catalog"].regions[0].absorbed.tolist() == [4]


def test_bag_of_audio_chunks_opens_as_a_recording():
    expected = synthetic.synthesize_place(0, 3, np.random.default_rng(1))[:32_000]
    np.testing.assert_allclose(read_samples(FIXTURES / "messages"), expected, atol=2**-15)
