"""A virtual microphone: a private PulseAudio server whose source is the monitor of a null sink."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

DEVICE = "pulse"


class VirtualMicrophone:
    """A context manager, which skips the test where PulseAudio is missing.

    A process with `env` in its environment finds it as the device `DEVICE`. While nothing plays, it
    delivers zeros.
    """

    def __init__(self, rate=16_000, channels=1):
        self.rate, self.channels = rate, channels
        self._server = None
        self._players = []

    def __enter__(self):
        if not (shutil.which("pulseaudio") and shutil.which("pacat")):
            pytest.skip("needs pulseaudio, pulseaudio-utils, libasound2-plugins and libportaudio2")
        self._directory = Path(tempfile.mkdtemp(prefix="mic-"))  # a socket's path must be short
        self._socket = self._directory / "socket"
        self.env = {"PULSE_SERVER": f"unix:{self._socket}"}
        try:
            self.plug_in()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.unplug()
        shutil.rmtree(self._directory, ignore_errors=True)

    def plug_in(self):
        """Start the server."""
        self._socket.unlink(missing_ok=True)
        sink = f"sink_name=mic rate={self.rate} channels={self.channels} format=s16le norewinds=1"
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm"
        self._server = subprocess.Popen(
            [
                *("pulseaudio", *options.split()),
                *("-L", f"module-null-sink {sink}"),
                *("-L", f"module-native-protocol-unix socket={self._socket} auth-anonymous=1"),
            ],
            env={
                "PATH": os.environ["PATH"],
                "HOME": self._directory,
                "XDG_RUNTIME_DIR": self._directory,
            },
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 30
        while not self._socket.exists():
            assert self._server.poll() is None, "pulseaudio exited"
            assert time.monotonic() < deadline, "pulseaudio did not start"
            time.sleep(0.02)

    def unplug(self):
        """Kill the server and the players."""
        self.stop_playing()
        if self._server:
            self._server.kill()
            self._server.wait()

    def suspend_server(self):
        self._server.send_signal(signal.SIGSTOP)

    def resume_server(self):
        self._server.send_signal(signal.SIGCONT)

    def play(self, samples):
        """Start playing `samples`, mono or (frames, channels), in 16 bits. Return the process."""
        format_options = f"--format=s16le --rate={self.rate} --channels={self.channels}"
        with tempfile.TemporaryFile() as file:
            file.write(np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes())
            file.seek(0)
            player = subprocess.Popen(
                ["pacat", "--playback", "--raw", "--device=mic", *format_options.split()],
                stdin=file,
                stderr=subprocess.DEVNULL,
                env={**os.environ, **self.env, "HOME": self._directory},
            )
        self._players.append(player)
        return player

    def stop_playing(self):
        while self._players:
            player = self._players.pop()
            player.kill()
            player.wait()
