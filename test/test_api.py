import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

import acoustic_regions
from acoustic_regions import RATE, AcousticRegionsError, RegionSettings, label_audio
from acoustic_regions.audio.synthetic import synthesize_walk
from support.command import read_rows, run_successfully


def test_every_exported_name_resolves():
    assert all(hasattr(acoustic_regions, name) for name in acoustic_regions.__all__)
    assert not hasattr(acoustic_regions, "build_timeline")


def test_importing_the_package_does_not_import_numpy():
    code = "import sys, acoustic_regions; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_arrays_equal_the_tables_of_the_label_command(tmp_path):
    samples = synthesize_walk([0, 1], 25)
    samples[40 * RATE : 43 * RATE] += 0.5 * np.sin(np.arange(3 * RATE))
    mono = (soxr.resample(samples, RATE, 44_100) * 32_767).astype(np.int16)
    stereo = np.column_stack([np.zeros_like(mono), mono])
    soundfile.write(tmp_path / "a.wav", stereo, 44_100)
    run_successfully("label", tmp_path / "a.wav", "--out", tmp_path, "--topic-weights")
    result = label_audio(stereo, 44_100)

    rows = read_rows(tmp_path / "a.regions.csv")
    for column in rows[0]:
        expected = [float(row[column]) for row in rows]
        assert getattr(result, column) == pytest.approx(expected, abs=1e-3)
    expected_weights = np.zeros_like(result.topic_weights)
    for row in read_rows(tmp_path / "a.topics.csv"):
        document = np.abs(result.start - float(row["start"])).argmin()
        expected_weights[document, result.topic_ids == int(row["region"])] = float(row["weight"])
    np.testing.assert_allclose(result.topic_weights, expected_weights, atol=1e-3)
    events = read_rows(tmp_path / "a.events.csv")
    assert len(events) > 0
    assert result.events["kind"].tolist() == [row["kind"] for row in events]
    for column in set(result.events.dtype.names) - {"kind"}:
        expected = [float(row[column]) for row in events]
        assert result.events[column] == pytest.approx(expected, abs=0.051)


def test_unsigned_samples_equal_their_float_values():
    codes = np.clip(128 + 1000 * synthesize_walk([0], 8), 0, 255).astype(np.uint8)
    expected = label_audio(codes / 128 - 1, float(RATE))
    np.testing.assert_array_equal(label_audio(codes, RATE).surprise, expected.surprise)


def test_seeded_model_is_saved_and_recognises_its_regions(tmp_path):
    seeds = [(0, 20, "hall"), (20, 40, "ward")]
    label_audio(synthesize_walk([0, 1], 20), RATE, seed_labels=seeds, save_model=tmp_path)
    samples = synthesize_walk([1], 15, seed=3)
    result = label_audio(samples, RATE, RegionSettings(frozen=True), model=str(tmp_path))
    assert result.names[result.region[-1]] == "ward"


def test_empty_array_gives_empty_results():
    result = label_audio([], RATE)
    assert result.region.shape == result.events.shape == (0,)
    assert result.topic_weights.shape == (0, 0)


def test_nan_samples_give_a_warning():
    assert "100 NaN" in label_audio(np.full(100, np.nan), RATE).warnings[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"samples": np.zeros((2, RATE))}, r"got \(2, 16000\): transpose"),
        ({"samples": np.zeros(9, np.int64)}, "got dtype int64"),
        ({"samples": "walk.wav"}, "got dtype <U8"),
        ({"samples": [[0.0], [0.0, 0.0]]}, "rectangular"),
        ({"sample_rate": 44.1}, "sample_rate must be .* got 44.1"),
        ({"seed_labels": [(5, 1, "hall")]}, "start < end"),
        ({"seed_labels": [(0, 5, "hall"), (4, 9, "ward")]}, "'ward' starts at 4 s, before 'hall'"),
    ],
)
def test_invalid_argument_raises_our_error(arguments, cause):
    with pytest.raises(AcousticRegionsError, match=cause):
        label_audio(**{"samples": np.zeros(RATE), "sample_rate": RATE} | arguments)
