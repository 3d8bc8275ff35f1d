import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from acoustic_regions.cli.main import main
from support.command import build_command, read_rows, run_command, run_successfully


def test_closed_pipe_is_silent_and_every_output_is_written(short_wav, tmp_path):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = build_command("label", short_wav, short_wav, "--out", tmp_path)
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, check=False)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (0, b"")
    assert read_rows(tmp_path / "short-2.regions.csv")


@pytest.mark.parametrize("arguments", [["--help"], ["regions", "model"]])
def test_full_stdout_is_one_error(model, arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            build_command(*arguments),
            stdout=full,
            stderr=subprocess.PIPE,
            cwd=model.parent,
            env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
            check=False,
        )
    assert result.returncode == 1
    assert result.stderr == b"error: standard output: cannot be written: No space left on device\n"


def test_name_is_escaped_for_an_ascii_stdout(model):
    run_successfully("regions", model, "--name", 0, "café")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"caf\xe9" in subprocess.check_output(build_command("regions", model), env=environment)


@pytest.mark.parametrize("verb", [["label", "--bag", "--audacity"], ["report", "--clips"]])
def test_undecodable_and_control_bytes_in_paths_are_escaped(short_wav, tmp_path, verb):
    stem = os.fsdecode(b"caf\xe9\x1b[2J\nx")
    inputs = shutil.copy(short_wav, tmp_path / f"{stem}.wav"), tmp_path / f"{stem}-missing.wav"
    result = run_command(*verb, *inputs, "--out", tmp_path / stem)
    assert result.code == 1
    for text in (result.out, result.err):
        assert text.removesuffix("\n").isprintable()
        assert r"caf\udce9\x1b[2J\nx" in text
    assert all(path.name.startswith(stem) for path in (tmp_path / stem).iterdir())


def test_usage_error_is_escaped(capsys):
    with pytest.raises(SystemExit):
        main(["evaluate", "a", "b", "\x1b[2J"])
    assert r"unrecognized arguments: \x1b[2J" in capsys.readouterr().err
