import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from acoustic_regions.audio.microphone import source
from acoustic_regions.audio.microphone.source import Microphone
from acoustic_regions.settings.audio import AudioSettings, DeviceSettings
from support.microphone import DEVICE, VirtualMicrophone
from support.signals import concatenate_samples, create_noise, list_gaps

NOISE = create_noise(60 * 16_000)
TIMEOUT_SECONDS = 45


class MicrophoneReader:
    """Polls a `Microphone` as a node does, and collects its blocks."""

    def __init__(self, device=DEVICE, **options):
        self.blocks, self.clock_offset_ns = [], 0
        self.microphone = Microphone(
            DeviceSettings(device), AudioSettings(), self.get_time_ns, **options
        )

    def __enter__(self):
        self.microphone.start()
        return self

    def __exit__(self, *_):
        self.microphone.close()

    def get_time_ns(self):
        return time.time_ns() + self.clock_offset_ns

    def wait_until(self, condition, read=True):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.microphone.problem
            time.sleep(0.05)
            self.blocks += self.microphone.read() if read else []

    def wait_for_problem(self, text):
        self.wait_until(lambda: text in (self.microphone.problem or ""))

    def wait_for_audio(self, block_count=3):
        start = len(self.blocks)
        self.wait_until(
            lambda: sum(pcm.samples.any() for pcm in self.blocks[start:]) >= block_count
        )
        self.wait_until(lambda: self.microphone.problem is None)


@pytest.fixture
def server(monkeypatch):
    with VirtualMicrophone() as virtual_microphone:
        monkeypatch.setenv("PULSE_SERVER", virtual_microphone.env["PULSE_SERVER"])
        yield virtual_microphone


def build_python_command(script, *arguments):
    return [sys.executable, "-c", f"import sys; sys.path[:] = {sys.path!r}\n{script}", *arguments]


def list_capture_processes(parent_pid=None):
    children = psutil.Process(parent_pid).children()
    return [child for child in children if "acoustic_regions.audio.capture" in child.cmdline()]


def count_matching_samples(captured, played):
    """Return the length of the run, from the middle of `captured`, that occurs in `played`."""
    middle = np.flatnonzero(captured)[np.count_nonzero(captured) // 2]
    offset = played.tobytes().find(captured[middle : middle + 8].tobytes()) // 4
    length = min(len(captured) - middle, len(played) - offset)
    is_equal = captured[middle : middle + length] == played[offset : offset + length]
    return length if is_equal.all() else int(is_equal.argmin())


def test_capture_is_bit_exact_and_stamped_in_ros_time(server):
    server.play(NOISE)
    with MicrophoneReader() as reader:
        start_ns = time.time_ns()
        reader.wait_for_audio(20)
    assert count_matching_samples(concatenate_samples(reader.blocks)[:, 0], NOISE) >= 1600
    assert start_ns < reader.blocks[-1].stamp_ns < time.time_ns()
    assert reader.microphone.device == "pulse, 16000 Hz, 2 channels"
    assert not list_capture_processes()


def test_unplugged_device_is_reported_and_reopened_after_gap(server):
    server.play(NOISE)
    with MicrophoneReader() as reader:
        reader.wait_for_audio()
        server.unplug()
        reader.wait_for_problem("unplugged")
        server.plug_in()
        server.play(NOISE)
        reader.wait_for_audio()
    assert max(list_gaps(reader.blocks)) > 8000
    assert reader.microphone.lost_chunks >= 5
    assert reader.microphone.reopen_count >= 1


def test_frozen_device_is_reported_and_reopened(server):
    server.play(NOISE)
    with MicrophoneReader() as reader:
        reader.wait_for_audio()
        (first_process,) = list_capture_processes()
        server.suspend_server()
        reader.wait_for_problem("frozen")
        reader.wait_until(lambda: not first_process.is_running())
        server.resume_server()
        reader.wait_for_audio()
    assert max(list_gaps(reader.blocks)) > 16_000


def test_frozen_device_does_not_block_close(server):
    with MicrophoneReader() as reader:
        reader.wait_until(lambda: reader.blocks)
        server.suspend_server()
    assert not list_capture_processes()


def test_digital_silence_is_reported_and_device_reopened(server, monkeypatch):
    monkeypatch.setattr(source, "_SILENCE_TIMEOUT_SECONDS", 1.0)
    with MicrophoneReader() as reader:
        reader.wait_for_problem("digital silence")
        reader.wait_until(lambda: reader.microphone.reopen_count)
        server.play(NOISE)
        reader.wait_for_audio()


def test_capture_process_is_restarted_after_crash(server):
    server.play(NOISE)
    with MicrophoneReader() as reader:
        reader.wait_for_audio()
        list_capture_processes()[0].kill()
        reader.wait_until(lambda: reader.microphone.reopen_count)
        reader.wait_for_audio()
    assert list_gaps(reader.blocks)


@pytest.mark.parametrize("name", ["ReSpeaker", "caf\udce9"])
def test_unknown_device_is_reported_and_has_no_fallback(server, name):
    with MicrophoneReader(name) as reader:
        reader.wait_for_problem(f"no input device {name!r}")
        assert "'pulse'" in reader.microphone.problem
    assert not reader.blocks


def test_device_with_non_utf8_name_is_listed_and_others_still_open(server, tmp_path, monkeypatch):
    (tmp_path / ".asoundrc").write_bytes(b'pcm."caf\xe9" { type pulse }\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    command = build_python_command("from acoustic_regions.cli.main import main; main()", "devices")
    listing = subprocess.check_output(command, text=True)
    assert "pulse" in listing
    assert "caf\\xe9" in listing
    with MicrophoneReader("caf") as unusable, MicrophoneReader() as usable:
        unusable.wait_for_problem("its name is not UTF-8")
        usable.wait_until(lambda: usable.blocks)


def test_backlog_sheds_oldest_audio(server):
    with MicrophoneReader(backlog_seconds=0.45) as reader:
        reader.wait_until(lambda: reader.blocks)
        reader.wait_until(lambda: reader.microphone.shed_chunks >= 3, read=False)
        newest = reader.microphone.read()
    assert len(newest) <= 6
    assert newest[0].index >= reader.blocks[-1].index + 4 * 1600


@pytest.mark.parametrize("jump_seconds", [-100, 100, 1e9])
def test_ros_time_jump_is_followed_and_leaves_gap(server, jump_seconds):
    with MicrophoneReader() as reader:
        reader.wait_until(lambda: reader.blocks)
        reader.clock_offset_ns = int(jump_seconds * 1e9)
        reader.wait_until(lambda: abs(reader.blocks[-1].stamp_ns - reader.get_time_ns()) < 10e9)
    assert 0 < max(list_gaps(reader.blocks)) < 120 * 16_000


def test_capture_process_exits_when_parent_is_killed(server):
    script = (
        "import time\n"
        "from acoustic_regions.audio.microphone.source import *\n"
        "microphone = Microphone(DeviceSettings('pulse'), AudioSettings(), time.time_ns)\n"
        "microphone.start()\n"
        "while not microphone.read(): time.sleep(0.05)\n"
        "print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen(build_python_command(script), stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = list_capture_processes(parent.pid)
        server.suspend_server()
        parent.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)
