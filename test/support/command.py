"""Run `acoustic-regions`, and read its output files."""

import contextlib
import csv
import io
import sys
from dataclasses import dataclass

import soundfile

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.cli.main import main


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str


def run_command(*arguments):
    """Run the command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Result(code, out.getvalue(), err.getvalue())


def run_successfully(*arguments):
    """Assert exit code 0, and return stdout."""
    result = run_command(*arguments)
    assert result.code == 0, result.err
    return result.out


def run_expecting_error(*arguments):
    """Assert exit code 1 and one line on stderr, and return that line."""
    result = run_command(*arguments)
    assert result.code == 1
    (line,) = result.err.splitlines()
    return line


def build_command(*arguments):
    """Return the argument list that runs the command as a subprocess."""
    return [sys.executable, "-m", "acoustic_regions", *map(str, arguments)]


def write_wav(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE, "PCM_16")
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_files(directory):
    """Return the content of each file under `directory`, by relative path."""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}
