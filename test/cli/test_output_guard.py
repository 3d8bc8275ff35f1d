import shlex
import shutil
from pathlib import Path

import pytest

from support.command import read_files, run_expecting_error, run_successfully


@pytest.fixture
def directory(alarm_bag, short_wav, tmp_path, monkeypatch):
    """The working directory: a WAV, a bag, a link to it, and a bag with no metadata."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(short_wav, "a.wav")
    shutil.copytree(alarm_bag, "bag")
    shutil.copytree(alarm_bag, "crashed", ignore=shutil.ignore_patterns("metadata.yaml"))
    Path("link").symlink_to("crashed")
    for name in ("a.labels.txt", "a.report.html"):
        Path(name).write_text("0\t5\thall\n")
    for name in ("a.regions.mcap", "event-000000-at-1.000.wav"):
        shutil.copy(short_wav, name)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("label bag --out bag --bag", "inside the input bag"),
        ("label a.wav crashed --out link --bag", "inside the input crashed"),
        ("label link --out crashed/new/../new", "inside the input link"),
        ("label bag --out out --save-model bag/model", "inside the input bag"),
        ("label bag --out out --event-clip-directory bag", "inside the input bag"),
        ("report bag --out bag", "inside the input bag"),
        ("footsteps bag --out bag", "inside the input bag"),
        ("label bag/metadata.yaml --out bag --bag", "inside the bag"),
        ("label a.wav --out bag --bag", "inside the bag"),
        ("label a.wav a.regions.mcap --out . --bag", "replace the input a.regions.mcap"),
        ("label a.wav --out . --audacity --seed-labels a.labels.txt", "replace the input a.labels"),
        ("report a.wav --out . --truth a.report.html", "replace the input a.report.html"),
        ("label event-000000-at-1.000.wav --out out --event-clip-directory .", "replace the input"),
        ("label a.wav --out . --audacity", "may hold edits"),
    ],
)
def test_destructive_output_is_refused_before_any_write(directory, command, cause):
    files = read_files(directory)
    assert cause in run_expecting_error(*shlex.split(command))
    assert read_files(directory) == files


def test_label_track_is_replaced_until_it_is_edited(model, walk_wav, tmp_path):
    command = "label", walk_wav, "--out", tmp_path, "--audacity", "--model", model
    track = tmp_path / "walk.labels.txt"
    for name in ('=ward, "B"', "hall"):
        run_successfully("regions", model, "--name", 0, name)
        run_successfully(*command)
        assert name in track.read_text()
    track.write_text(track.read_text().replace("hall", "lobby"))
    assert f"{track}: does not match" in run_expecting_error(*command)
    assert "lobby" in track.read_text()
