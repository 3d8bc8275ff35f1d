import numpy as np
import pytest

from acoustic_regions.audio.chunk import RATE
from support import bags
from support.command import read_rows, run_expecting_error, run_successfully, write_wav
from support.sounds import draw_step_times, synthesize_footsteps, synthesize_steps


def test_scores_and_steps_are_written(tmp_path):
    rng = np.random.default_rng(0)
    times = 2 + draw_step_times(5, rng)
    path = write_wav(tmp_path / "hall.wav", 0.5 * synthesize_steps(times, 10, rng))
    summary = run_successfully("footsteps", path, "--out", tmp_path / "out")
    rows = read_rows(tmp_path / "out/hall.footsteps.csv")
    assert list(rows[0]) == ["start", "end", "score", "detected", "cadence"]
    assert [float(row["end"]) for row in rows] == list(np.arange(1, 41) / 4)
    assert [rows[n]["detected"] for n in (4, 24, 39)] == ["0", "1", "0"]
    steps = [float(row["time"]) for row in read_rows(tmp_path / "out/hall.steps.csv")]
    assert steps == pytest.approx(times + 0.06, abs=0.09)  # heel or toe
    assert f"{len(times)} steps" in summary


def test_bag_input_adds_ros_stamps(tmp_path):
    walk = synthesize_footsteps(4, np.random.default_rng(0))
    bags.write_bag(tmp_path / "hall", bags.stream_audio(0.5 * walk))
    run_successfully("footsteps", tmp_path / "hall", "--out", tmp_path)
    for name, column in (("footsteps", "end"), ("steps", "time")):
        row = read_rows(tmp_path / f"hall.{name}.csv")[-1]
        seconds = float(row["stamp"]) - bags.EPOCH_NS / 1e9
        assert seconds == pytest.approx(float(row[column]), abs=0.002)


def test_unreadable_input_does_not_affect_the_others(tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    silence = write_wav(tmp_path / "silence.wav", np.zeros(RATE))
    assert "bad.wav" in run_expecting_error(
        "footsteps", tmp_path / "bad.wav", silence, "--out", tmp_path / "out"
    )
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["silence.footsteps.csv", "silence.steps.csv"]


def test_missing_model_error_gives_its_path(tmp_path):
    silence = write_wav(tmp_path / "silence.wav", np.zeros(RATE))
    error = run_expecting_error(
        "footsteps", silence, "--out", tmp_path, "--footstep-model", "missing.npz"
    )
    assert error == "error: missing.npz: no such file"
