import signal
import time

import numpy as np
import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from std_srvs.srv import SetBool

from acoustic_regions.audio import synthetic
from acoustic_regions.msg import AcousticRegion, AudioChunk, Footsteps
from acoustic_regions.ros.runtime.diagnostics import Level
from support.microphone import DEVICE, VirtualMicrophone
from support.ros import get_values
from support.ros_audio import (
    assert_deaf_after_fault,
    get_stamp_ns,
    is_deaf,
    is_in,
    is_muted,
    is_ok,
    save_one_region_model,
    wait_for_diagnostic,
    wait_for_value,
)

SEPARATE_NODES = ("microphone", "features", "topic_model", "footstep_detector")
SAMPLES = np.tile(synthetic.synthesize_place(0, 30, np.random.default_rng(0)), 10)


@pytest.fixture
def microphone():
    with VirtualMicrophone() as virtual_microphone:
        virtual_microphone.play(SAMPLES)
        yield virtual_microphone


def start_node(graph, microphone, executable, **parameters):
    return graph.start(executable, env=microphone.env, device=DEVICE, **parameters)


def test_pipeline_keeps_audio_private_and_recovers_from_each_device_fault(graph, microphone):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    footsteps = graph.record_topic(Footsteps, "footsteps")
    save_one_region_model(graph.ros_home / "acoustic_regions" / "model")
    process = start_node(graph, microphone, "pipeline")
    graph.wait_for_message(footsteps, lambda message: message.hearing)
    graph.wait_for_message(
        labels, lambda label: is_ok(label) and abs(time.time_ns() - get_stamp_ns(label)) < 3e9
    )
    values = get_values(wait_for_diagnostic(graph, "/microphone", "capturing"))
    assert float(values["level_dbfs"]) == pytest.approx(20 * np.log10(SAMPLES.std()), abs=3)
    topic_types = dict(graph.node.get_publisher_names_and_types_by_node("pipeline", "/"))
    assert "/acoustic_region" in topic_types
    assert ["acoustic_regions/msg/AudioChunk"] not in topic_types.values()

    def play_samples():
        microphone.play(SAMPLES)

    for inject_fault, cause, repair in [
        (microphone.stop_playing, "digital silence", play_samples),
        (microphone.suspend_server, "frozen", microphone.resume_server),
        (microphone.unplug, DEVICE, lambda: (microphone.plug_in(), play_samples())),
    ]:
        assert_deaf_after_fault(graph, labels, inject_fault)
        assert wait_for_diagnostic(graph, "/microphone", cause).level == bytes([Level.ERROR])
        assert not graph.wait_for_message(footsteps).hearing
        assert is_deaf(labels[-1])
        repair()
        graph.wait_for_message(labels, is_in(0))

    microphone.play(np.sign(SAMPLES))
    wait_for_value(graph, "/microphone", "clipped_percent", lambda percent: percent > 10)
    assert process.stop() == 0
    assert {path.suffix for path in graph.ros_home.glob("acoustic_regions/model/*")} == {".npz"}


def test_separate_nodes_recover_when_any_one_is_killed(graph, microphone):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    footsteps = graph.record_topic(Footsteps, "footsteps")
    save_one_region_model(graph.ros_home / "acoustic_regions" / "model")
    processes = {name: start_node(graph, microphone, name) for name in SEPARATE_NODES}
    graph.wait_for_message(labels, is_in(0))
    graph.wait_for_message(footsteps, lambda message: message.hearing)
    for names in (["microphone"], ["features"], ["topic_model", "footstep_detector"]):
        for name in names:
            if name in ("microphone", "features"):
                assert_deaf_after_fault(graph, labels, processes[name].kill)
            else:
                processes[name].kill()
            processes[name] = start_node(graph, microphone, name)
        graph.wait_for_message(footsteps, lambda message: message.hearing)
        graph.wait_for_message(labels, is_in(0))
    assert {process.stop(signal.SIGTERM) for process in processes.values()} == {0}


def test_mute_stops_published_audio_and_survives_a_crash(graph, microphone):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    audio = graph.record_topic(AudioChunk, "audio")
    process = start_node(graph, microphone, "pipeline", publish_audio=True)
    chunk = graph.wait_for_message(audio)
    assert (chunk.sample_rate, len(chunk.samples)) == (16_000, 1600)
    assert graph.call_service(SetBool, "mute_microphone", data=True).success
    assert graph.wait_for_message(labels, is_muted).region == -1
    graph.wait_for_message(audio, lambda chunk: chunk.muted)
    audio.clear()
    process.kill()

    start_node(graph, microphone, "pipeline", publish_audio=True)
    graph.wait_for_message(audio)
    graph.wait_for_message(labels, is_muted)
    assert is_muted(graph.wait_for_message(labels))
    assert all(chunk.muted and not chunk.samples for chunk in audio)
    assert graph.call_service(SetBool, "mute_microphone", data=False).success
    graph.wait_for_message(labels, is_ok)


def test_cold_numba_cache_drops_no_audio(graph, microphone, tmp_path):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    environment = microphone.env | {"NUMBA_CACHE_DIR": str(tmp_path / "cold")}
    graph.start("pipeline", env=environment, device=DEVICE)
    assert graph.wait_for_message(labels).status == AcousticRegion.STARTING
    graph.wait_for_message(labels, is_ok)
    assert wait_for_value(graph, "/microphone", "shed_chunks") == 0
    for part in ("/features", "/topic_model"):
        assert wait_for_value(graph, part, "shed_seconds") == 0
    assert get_stamp_ns(next(filter(is_ok, labels))) - get_stamp_ns(labels[0]) < 8e9


def test_unknown_device_is_logged_once_and_no_other_is_opened(graph, microphone):
    audio = graph.record_topic(AudioChunk, "audio")
    process = graph.start("microphone", env=microphone.env, device="ReSpeaker\x1b[2J\n")
    status = graph.wait_for_status(
        "/microphone", lambda status: status.level == bytes([Level.ERROR])
    )
    assert "ReSpeaker" in status.message
    graph.wait_for_status("/microphone")
    assert process.stop() == 0
    assert len(process.output.splitlines()) == 1
    assert "\x1b[2J" not in status.message + process.output
    assert not audio
