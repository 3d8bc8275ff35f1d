"""Several inputs, `--jobs`, and signals."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acoustic_regions.audio.synthetic import synthesize_walk
from acoustic_regions.cli.inputs import make_unique_stems
from support.command import (
    build_command,
    read_files,
    run_expecting_error,
    run_successfully,
    write_wav,
)

TIMEOUT_SECONDS = 120


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "empty"), (b"hello\n" * 99, "not")],
    ids=["missing", "empty", "text"],
)
def test_unreadable_input_is_named_and_the_others_are_written(short_wav, tmp_path, content, cause):
    path = tmp_path / "bad.wav"
    if content is not None:
        path.write_bytes(content)
    error = run_expecting_error("label", path, short_wav, "--out", tmp_path / "out")
    assert error.startswith(f"error: {path}: ")
    assert cause in error.removeprefix(f"error: {path}")
    assert {name.split(".")[0] for name in read_files(tmp_path / "out")} == {"short"}


def test_parallel_output_equals_serial_output(short_wav, tmp_path):
    inputs = short_wav, write_wav(tmp_path / "short.wav", synthesize_walk([1], 9)), short_wav
    run_successfully("label", *inputs, "--out", tmp_path / "serial")
    command = build_command("label", *inputs, "--out", tmp_path / "parallel", "--jobs", 2)
    subprocess.run(command, check=True)
    files = read_files(tmp_path / "serial")
    assert len(files["short-1.regions.csv"]) < len(files["short-2.regions.csv"])
    assert read_files(tmp_path / "parallel") == files


@given(st.lists(st.sampled_from(["a.wav", "A.mp3", "a-1.wav", "a-2.wav", "a-1-1.wav", "b.wav"])))
def test_stems_are_unique_ignoring_case(names):
    stems = make_unique_stems([Path("missing", name) for name in names])
    assert len({stem.casefold() for stem in stems}) == len(names)


@pytest.fixture
def long_wav(tmp_path):
    """A sparse file of 34 hours of silence, which no test has time to finish."""
    path, size = write_wav(tmp_path / "long.wav", [0.0]), 4_000_000_000
    with path.open("r+b") as file:
        for offset, value in ((4, size + 36), (40, size)):
            file.seek(offset)
            file.write(value.to_bytes(4, "little"))
        file.truncate(size + 44)
    return path


@pytest.fixture
def start_label(tmp_path):
    """Start `label --bag` in a new process group, and wait until `busy_count` jobs write."""
    processes = []

    def start_process(*arguments, busy_count):
        process = psutil.Popen(
            build_command("label", *arguments, "--out", tmp_path / "out", "--bag"),
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        processes.append(process)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while len(list(tmp_path.glob("out/.long*/bag/*.mcap"))) < busy_count:
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return process

    yield start_process
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize(
    ("job_count", "send_signal", "number", "exit_code"),
    [
        (2, os.killpg, signal.SIGINT, 130),
        (2, os.kill, signal.SIGTERM, 143),
        (2, os.kill, signal.SIGKILL, -9),
        (1, os.kill, signal.SIGTERM, 143),
    ],
)
def test_signal_leaves_no_workers_or_files(
    start_label, long_wav, tmp_path, job_count, send_signal, number, exit_code
):
    process = start_label(*[long_wav] * 3, "--jobs", job_count, busy_count=job_count)
    send_signal(process.pid, number)
    # Workers share the pipe, so it closes only when they have all exited.
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, stderr) == (exit_code, "")
    assert not list((tmp_path / "out").iterdir())


def test_killed_worker_fails_only_its_own_input(start_label, long_wav, short_wav, tmp_path):
    process = start_label(long_wav, long_wav, short_wav, "--jobs", 2, busy_count=2)
    for worker in process.children():
        worker.kill()
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert process.returncode == 1
    assert stderr == 2 * f"error: {long_wav}: the worker process was killed by signal 9\n"
    assert {path.name.split(".")[0] for path in (tmp_path / "out").iterdir()} == {"short"}
