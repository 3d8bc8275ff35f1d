import shutil
from pathlib import Path

import numpy as np
import pytest

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common import storage
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.footsteps.model import SHIPPED_PATH, load_model
from benchmarks.footsteps_sounds import synthesize_clock, synthesize_motor
from support import bags
from support.command import read_files, read_rows, run_expecting_error, run_successfully, write_wav
from support.sounds import synthesize_footsteps

COMMAND = "train-footsteps", "--walking", "walking", "--other", "other", "--out", "new.npz"
FORMAT1_PATH = Path(__file__).parents[1] / "fixtures" / "format1" / "footsteps.npz"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_normalized(path, samples):
    write_wav(Path(path), 0.5 * samples / np.abs(samples).max())


def is_detected(samples, model_path="new.npz"):
    detector = FootstepDetector(model=load_model(model_path))
    return any(each.detected for each in detector.push(Chunk(samples.astype(np.float32), 0, 0)))


def test_model_trained_from_directories_detects_walking_and_has_credits():
    rng, index = np.random.default_rng(0), ["Path;Group;Licence;Credit"]
    for n in range(4):
        write_normalized(f"walking/{n}.wav", synthesize_footsteps(5, rng, 0.45 + 0.05 * n))
        write_normalized(f"other/{n}.wav", synthetic.synthesize_place(n, 6, rng))
        index += [
            f"{directory}/{n}.wav;day {n};CC0;=Ward {n}" for directory in ("walking", "other")
        ]
    write_normalized("motor.wav", synthesize_motor(np.ones(5 * RATE), rng))
    write_normalized("room.wav", rng.normal(size=4000) * np.logspace(0, -3, 4000))
    Path("index.csv").write_text("\n".join([*index, "motor.wav;;CC0;Z", "room.wav;;CC0;Z"]))
    shutil.copy(SHIPPED_PATH, "new.npz")  # an earlier model is replaced
    options = "--index", "index.csv", "--noise", "motor.wav", "--impulse-responses", "room.wav"
    run_successfully(*COMMAND, *options)
    assert Path("new.npz").read_bytes() != SHIPPED_PATH.read_bytes()
    assert is_detected(synthesize_footsteps(6, rng))
    assert not is_detected(synthetic.synthesize_place(1, 10, rng))
    assert read_rows(Path("new.credits.csv"))[3] == {"credit": "'=Ward 3", "licence": "CC0"}


def synthesize_press(seconds, rng):
    """Return three impacts per cycle, which the shipped model detects as walking."""
    steps = synthesize_footsteps(seconds, rng, 0.75)
    return steps + np.roll(steps, 2000) + np.roll(steps, 4000)


def test_adaptation_removes_a_false_alarm_and_keeps_other_results():
    rng = np.random.default_rng(0)
    write_normalized("walking/hall.wav", synthesize_footsteps(20, rng))
    write_normalized("other/press.wav", synthesize_press(30, rng))
    assert is_detected(synthesize_press(8, rng), model_path="")
    run_successfully(*COMMAND, "--adapt")
    assert not is_detected(synthesize_press(8, rng))
    assert not is_detected(synthesize_clock(8, rng))
    assert is_detected(synthesize_footsteps(8, rng))


def test_format1_model_is_adapted_from_the_selected_topic_of_a_bag():
    rng = np.random.default_rng(0)
    bags.write_bag(Path("walking"), bags.stream_audio(0.5 * synthesize_footsteps(11, rng)))
    write_normalized("other/room.wav", synthetic.synthesize_place(1, 11, rng))
    assert "/absent" in run_expecting_error(*COMMAND, "--topic", "/absent")
    run_successfully(*COMMAND, "--adapt", FORMAT1_PATH, "--topic", "/audio/audio_stamped")
    assert is_detected(synthesize_footsteps(8, rng))
    assert not is_detected(synthetic.synthesize_place(1, 10, rng))


@pytest.mark.parametrize(
    ("seconds", "options", "message"),
    [
        (3, [], "walking: --walking needs at least 10 s of sound, got 3.0 s"),
        (12, ["--noise", "walking"], "a.wav: is under both --walking and --noise"),
        (12, ["--other", "absent"], "absent: no such file"),
        (12, ["--index", "index.csv"], "index.csv: has no row for"),
        (12, ["--adapt", "index.csv"], "index.csv: damaged"),
        (12, ["--out", "other"], "other: --out must be a file"),
        (12, ["--out", "index.csv/new.npz"], "cannot be written"),
        (12, ["--out", "walking/a.wav"], "would replace the input"),
        (12, ["--out", "link.npz"], "would replace the input"),
        (12, ["--out", "base.npz", "--adapt", "base.npz"], "would replace the input"),
        (12, ["--out", "index.csv", "--index", "index.csv"], "would replace the input"),
        (12, ["--out", "unrelated.wav"], "unrelated.wav: exists and is not a footstep model"),
        (12, ["--out", "map.npz"], "map.npz: exists and is not a footstep model"),
        (12, ["--out", "notes.npz", "--index", "index.csv"], "exists and is not a credits table"),
    ],
)
def test_invalid_arguments_give_one_error_and_change_no_file(tmp_path, seconds, options, message):
    write_normalized("walking/a.wav", np.ones(seconds * RATE))
    for name in ("other/b.wav", "unrelated.wav"):
        write_normalized(name, np.ones(12 * RATE))
    for name in ("index.csv", "notes.credits.csv"):
        Path(name).write_text("path,group,licence,credit\nwalking/a.wav,,,\n")
    Path("link.npz").symlink_to("walking/a.wav")
    shutil.copy(SHIPPED_PATH, "base.npz")
    storage.save_snapshot(Path("map.npz"), "a map", storage.Snapshot({}, {}))
    expected = read_files(tmp_path)
    assert message in run_expecting_error(*COMMAND, *options)
    assert read_files(tmp_path) == expected
