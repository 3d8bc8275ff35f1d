"""Faults of the audio and odometry that arrive on topics."""

import math
import os
import signal
import time
from itertools import pairwise

import numpy as np
import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from std_srvs.srv import SetBool

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import RATE
from acoustic_regions.msg import AcousticRegion, AcousticWords, AudioChunk
from acoustic_regions.ros.runtime.diagnostics import Level
from acoustic_regions.ros.transport.stamps import build_header, ns_to_stamp
from support.ros import get_values
from support.ros_audio import (
    CHUNK_SAMPLES,
    assert_deaf_after_fault,
    build_audio_message,
    create_sender,
    get_stamp_ns,
    is_deaf,
    is_in,
    is_muted,
    is_ok,
    publish_audio,
    run_driver,
    save_one_region_model,
    wait_for_diagnostic,
    wait_for_value,
)


def test_pipeline_survives_nan_loss_a_rate_change_and_a_silent_publisher(graph):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    words = graph.record_topic(AcousticWords, "acoustic_words")
    model = save_one_region_model(graph.ros_home / "site")
    graph.start("pipeline", audio_topic="driver", model=model)
    publisher = graph.create_publisher(AudioChunk, "driver", subscribers=1)
    send = create_sender(publisher)
    with run_driver(send) as driver:
        graph.wait_for_message(labels, is_in(0))

        def send_with_nan(samples, index, stamp_ns):
            send(np.r_[np.nan, np.inf, samples[2:]], index, stamp_ns)

        driver.send = send_with_nan
        wait_for_value(graph, "/microphone", "bad_samples", bool)
        assert np.isfinite(graph.wait_for_message(labels, is_ok).surprise)

        driver.send = lambda *_: setattr(driver, "send", send)  # drops one chunk
        assert wait_for_value(graph, "/microphone", "lost_chunks", bool) == 1
        assert wait_for_value(graph, "/features", "lost_seconds", bool) == pytest.approx(0.1)
        graph.wait_for_message(labels, is_ok)
        extents = [(message.start, message.end) for message in words if message.words]
        assert max(start - end for (_, end), (start, _) in pairwise(extents)) >= CHUNK_SAMPLES

        def send_at_48_khz(samples, index, stamp_ns):
            samples = np.repeat(samples, 3)
            publisher.publish(build_audio_message(samples, 3 * index, stamp_ns, 3 * RATE))

        driver.send = send_at_48_khz
        graph.wait_for_message(labels, is_ok)

        assert_deaf_after_fault(graph, labels, lambda: setattr(driver, "send", lambda *_: None))
        wait_for_diagnostic(graph, "/microphone", "nothing is arriving")
        driver.send = send
        graph.wait_for_message(labels, is_in(0))

        # With every fourth chunk lost, no document is completed, and the label is withdrawn.
        driver.send = lambda *chunk: chunk[1] // CHUNK_SAMPLES % 4 and send(*chunk)
        assert graph.wait_for_message(labels, lambda label: not is_ok(label)).region == -1
        wait_for_diagnostic(graph, "/features", "lost")


def test_stalled_node_sheds_old_audio_with_a_warning(graph):
    words = graph.record_topic(AcousticWords, "acoustic_words")
    process = graph.start("features", max_lag_seconds=1)
    with run_driver(create_sender(graph.create_publisher(AudioChunk, "audio", subscribers=1))):
        graph.wait_for_message(
            words, lambda message: message.words and time.time_ns() - get_stamp_ns(message) < 5e8
        )
        graph.wait_for_message(words, lambda message: message.words)
        process.popen.send_signal(signal.SIGSTOP)
        time.sleep(3.5)  # the fault under test
        process.popen.send_signal(signal.SIGCONT)
        resume_ns = time.time_ns()
        document = graph.wait_for_message(words, lambda message: message.words)
        assert get_stamp_ns(document) > resume_ns - 1.5e9
        values = get_values(wait_for_diagnostic(graph, "/features", "shed"))
        assert float(values["shed_seconds"]) > 1.5
        assert float(values["lost_seconds"]) == 0


class OdometryDriver:
    """Publishes audio without pacing, with best-effort odometry in the map frame."""

    def __init__(self, graph):
        self._graph, self._index = graph, 0
        self._odometry = graph.create_publisher(
            Odometry, "wheels", qos_profile_sensor_data, subscribers=1
        )
        self._audio = graph.create_publisher(AudioChunk, "audio", subscribers=1)
        self._samples = synthetic.synthesize_place(0, 1, np.random.default_rng(0))

    def drive_until(self, condition, speed=0.4, clock_offset_ns=0):
        """Publish a second of audio for each check of `condition`. A `speed` of None is stale."""

        def publish_and_check():
            stamp_ns = 10**12 + self._index * 10**9 // RATE
            for offset_ns in () if speed is None else range(0, 10**9, 250_000_000):
                message = Odometry(header=build_header(stamp_ns + offset_ns + clock_offset_ns))
                message.header.frame_id, message.child_frame_id = "map", "base_link"
                message.twist.twist.linear.x = speed
                self._odometry.publish(message)
            publish_audio(self._audio, self._samples, stamp_ns, self._index, RATE)
            self._index += RATE
            time.sleep(0.1)
            return condition()

        return self._graph.wait_until(publish_and_check)


def get_latest_status(diagnostics, part):
    statuses = [status for message in diagnostics[-3:] for status in message.status]
    return next((each for each in reversed(statuses) if each.name.endswith(part)), None)


def test_unused_odometry_is_reported_with_its_cause(graph):
    words = graph.record_topic(AcousticWords, "acoustic_words")
    diagnostics = graph.record_topic(DiagnosticArray, "/diagnostics")
    graph.start("features", odom_topic="wheels", max_lag_seconds=3600)
    driver = OdometryDriver(graph)

    def has_status(level, text):
        status = get_latest_status(diagnostics, "features")
        return status and status.level == bytes([level]) and text in status.message

    for cause, fault in [
        ("NaN", {"speed": math.nan}),
        ("stale", {"speed": None}),
        ("another clock", {"clock_offset_ns": -500 * 10**9}),
    ]:
        driver.drive_until(lambda: has_status(Level.OK, "hearing") and words[-1].speed > 0)
        assert words[-1].speed == pytest.approx(0.4)
        driver.drive_until(lambda cause=cause: has_status(Level.WARN, cause), **fault)
        assert words[-1].speed == -1


def test_without_tf2_msgs_map_frame_odometry_gives_the_pose(graph, tmp_path):
    (tmp_path / "tf2_msgs.py").write_text("raise ImportError")
    environment = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}
    diagnostics = graph.record_topic(DiagnosticArray, "/diagnostics")
    settings = {"audio_topic": "audio", "odom_topic": "wheels", "max_lag_seconds": 3600}
    graph.start("pipeline", env=environment, **settings)

    def is_localized():
        status = get_latest_status(diagnostics, "topic_model")
        return status and get_values(status)["localized"] == "True"

    OdometryDriver(graph).drive_until(is_localized)
    assert graph.node.count_subscribers("tf") == 0


@pytest.mark.parametrize("nodes", [["pipeline"], ["microphone", "features", "topic_model"]])
def test_bag_of_the_audio_topic_is_followed_through_pause_loop_and_mute(graph, nodes):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    clock = graph.create_publisher(Clock, "/clock")
    audio = graph.create_publisher(AudioChunk, "audio")
    for name in nodes:
        graph.start(name, audio_topic="audio", use_sim_time=True, publish_audio=True)
    graph.wait_until(lambda: audio.get_subscription_count() == min(len(nodes), 2))
    graph.wait_until(lambda: graph.node.count_subscribers("acoustic_words") == len(nodes) // 3)
    graph.wait_until(lambda: clock.get_subscription_count() == len(nodes))
    graph.wait_for_message(labels, is_deaf)
    samples, start_ns = synthetic.synthesize_walk([0], 30), 1000 * 10**9

    def play_span(start_seconds, end_seconds):
        """Publish that span without pacing, and return its last label."""
        start_index, end_ns = len(labels), start_ns + end_seconds * 10**9
        span = samples[start_seconds * RATE : end_seconds * RATE]
        publish_audio(audio, span, start_ns + start_seconds * 10**9, start_seconds * RATE)
        clock.publish(Clock(clock=ns_to_stamp(end_ns)))

        def list_final_labels():
            new_labels = filter(is_ok, labels[start_index:])
            return [label for label in new_labels if 0 <= end_ns - get_stamp_ns(label) <= 2e9]

        return graph.wait_until(list_final_labels)[-1]

    region = play_span(0, 15).region
    assert graph.wait_for_message(labels, is_deaf).header.stamp.sec == 1015
    assert play_span(15, 30).region == region
    assert wait_for_value(graph, "/features", "gaps") == 0
    assert play_span(0, 10).region == region
    assert graph.node.count_publishers("audio") == 1

    assert graph.call_service(SetBool, "mute_microphone", data=True).success
    graph.wait_for_message(labels, is_muted)
    muted_index = len(labels)
    publish_audio(audio, samples[: 5 * RATE], start_ns)
    graph.wait_until(lambda: len(labels) > muted_index + 1)
    assert all(map(is_muted, labels[muted_index:]))
    assert graph.call_service(SetBool, "mute_microphone", data=False).success
    graph.wait_for_message(labels, is_deaf)
    assert play_span(10, 20).region == region
    assert not (graph.ros_home / "acoustic_regions").exists()
