import signal
import sys
import time
from pathlib import Path

import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from acoustic_regions.msg import AcousticRegion
from acoustic_regions.ros.main import EXIT_CRASH, EXIT_USER_ERROR
from support.ros import wait_until


def has_sigterm_handler(process):
    status = Path(f"/proc/{process.popen.pid}/status").read_text()
    return int(status.split("SigCgt:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_repeated_signal_exits_cleanly(graph, signal_number):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    process = graph.start("pipeline", audio_topic="driver")
    graph.wait_for_message(labels)
    while process.popen.poll() is None:
        process.popen.send_signal(signal_number)
        time.sleep(0.005)
    assert process.wait() == 0
    assert "Traceback" not in process.output


def test_signal_during_imports_exits_cleanly(graph):
    process = graph.start("pipeline", audio_topic="driver")
    wait_until(lambda: has_sigterm_handler(process))
    assert process.stop() == 0
    assert process.output == ""


def test_signal_during_compilation_exits_cleanly(graph, tmp_path):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    process = graph.start("topic_model", env={"NUMBA_CACHE_DIR": str(tmp_path / "cold")})
    assert graph.wait_for_message(labels).status == AcousticRegion.STARTING
    assert process.stop(signal.SIGTERM) == 0
    assert "Traceback" not in process.output


@pytest.mark.parametrize(
    ("executable", "arguments", "cause"),
    [
        ("topic_model", ["-p", "region_second:=20"], "did you mean region_seconds?"),
        ("topic_model", ["-p", "region_seconds:=1"], "region_seconds must be from 5"),
        ("features", ["-p", "max_lag_seconds:=[1, 2]"], "max_lag_seconds must be a number"),
        ("microphone", ["-p", "use_sim_time:=1"], "use_sim_time must be true or false"),
        ("microphone", ["-p", "audio_topic:=a b"], "'a b' is not a possible topic name"),
        ("microphone", ["-p", "publish_audio:=false"], "use_composition:=true"),
        ("microphone", ["--params-file", "absent.yaml"], "absent.yaml"),
        ("player", [], "set `input`"),
        ("player", ["-p", "input:=absent.wav"], "absent.wav: no such file"),
    ],
)
def test_bad_parameter_exits_with_one_error_line(graph, executable, arguments, cause):
    process = graph.start(executable, *arguments)
    assert process.wait() == EXIT_USER_ERROR
    assert "Traceback" not in process.output
    assert process.output.splitlines()[-1].startswith(f"{executable}: error: ")
    assert cause in process.output.splitlines()[-1]


def test_unexpected_exception_exits_with_crash_code(graph):
    script = """
import sys
from acoustic_regions.ros import main
from acoustic_regions.ros.nodes import features
features.start = lambda context: 1 / 0
sys.exit(main.main("features"))
"""
    process = graph.run([sys.executable, "-c", script])
    assert process.wait() == EXIT_CRASH
    assert "ZeroDivisionError" in process.output
