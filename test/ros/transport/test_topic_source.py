"""Other drivers' topics, live. `test/interfaces` substitutes for their message packages."""

import sys
from array import array
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pytest

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

import rclpy
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import String
from std_srvs.srv import SetBool

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import RATE
from acoustic_regions.msg import AcousticRegion, AudioChunk
from acoustic_regions.ros.runtime.diagnostics import Level
from acoustic_regions.ros.transport.qos import LATCHED
from acoustic_regions.ros.transport.stamps import ns_to_stamp
from support.bags import encode_mp3_frames, to_pcm16
from support.ros_audio import create_sender, is_muted, is_ok, run_driver, wait_for_diagnostic


def import_message_type(type_name):
    package, _, name = type_name.partition("/")
    pytest.importorskip(package, reason=f"needs {package}: build test/interfaces/{package}")
    return getattr(import_module(f"{package}.msg"), name, None) or pytest.skip(f"needs {type_name}")


def fill_audio_data(message, pcm, stamp_ns):
    message.data = array("B", bytes(pcm))


def fill_audio_data_stamped(message, pcm, stamp_ns):
    message.header.stamp = ns_to_stamp(stamp_ns)
    fill_audio_data(message.audio, pcm, stamp_ns)


def fill_audio_stamped(message, pcm, stamp_ns):
    info = message.audio.info
    info.format, info.channels, info.rate, info.chunk = 8, 1, RATE, len(pcm)
    message.header.stamp = ns_to_stamp(stamp_ns)
    message.audio.audio_data.int16_data = array("h", pcm.tobytes())


def fill_audio_frame(message, pcm, stamp_ns):
    message.header.stamp = ns_to_stamp(stamp_ns + 10**8)
    message.format, message.channel_count = "signed_16", 1
    message.sampling_frequency, message.frame_sample_count = RATE, len(pcm)
    fill_audio_data(message, pcm, stamp_ns)


def fill_raw_audio(message, pcm, stamp_ns):
    message.timestamp = ns_to_stamp(stamp_ns)
    message.format, message.sample_rate, message.number_of_channels = "pcm-s16", RATE, 1
    fill_audio_data(message, pcm, stamp_ns)


def fill_audio_buffer(message, pcm, stamp_ns):
    message.header.stamp, message.frequency = ns_to_stamp(stamp_ns), RATE
    message.channel_map, message.data = array("B", [0]), array("h", pcm.tobytes())


def create_info_publisher(graph, topic, qos, coding="wave", rate=RATE):
    """Publish an `AudioInfo`, and return a function that publishes it again."""
    info_type = import_message_type("audio_common_msgs/AudioInfo")
    publisher = graph.create_publisher(info_type, topic, qos)
    info = info_type(channels=1, sample_rate=rate, sample_format="S16LE", coding_format=coding)
    publisher.publish(info)
    return lambda: publisher.publish(info)


class PcmSender:
    """A `send` function that publishes 16-bit PCM as `type_name`, and records it."""

    def __init__(self, graph, topic, type_name, fill_message, qos=10, publish_info=lambda: None):
        self._message_type, self._fill_message = import_message_type(type_name), fill_message
        self.publisher = graph.create_publisher(self._message_type, topic, qos)
        self._publish_info, self.sent_bytes = publish_info, b""

    def __call__(self, samples, index, stamp_ns):
        if index % RATE == 0:
            self._publish_info()
        pcm, message = to_pcm16(samples), self._message_type()
        self.sent_bytes += pcm.tobytes()
        self._fill_message(message, pcm, stamp_ns)
        self.publisher.publish(message)


def wait_for_samples(graph, chunks, seconds):
    graph.wait_until(lambda: sum(len(chunk.samples) for chunk in chunks) >= seconds * RATE, "audio")
    return np.concatenate([chunk.samples for chunk in chunks])


def assert_forwarded_exactly(graph, chunks, send):
    with run_driver(send):
        samples = wait_for_samples(graph, chunks, 0.5)
    assert to_pcm16(samples[: RATE // 2]).tobytes() in send.sent_bytes


@pytest.mark.parametrize(
    ("type_name", "fill_message", "qos", "info_qos"),
    [
        ("audio_common_msgs/AudioData", fill_audio_data, 10, 10),
        ("audio_common_msgs/AudioDataStamped", fill_audio_data_stamped, 10, LATCHED),
        ("audio_common_msgs/AudioStamped", fill_audio_stamped, qos_profile_sensor_data, None),
        ("audio_utils_msgs/AudioFrame", fill_audio_frame, 10, None),
        ("foxglove_msgs/RawAudio", fill_raw_audio, qos_profile_sensor_data, None),
        ("naoqi_bridge_msgs/AudioBuffer", fill_audio_buffer, 10, None),
    ],
)
def test_each_type_is_discovered_and_forwarded_exactly(
    graph, type_name, fill_message, qos, info_qos
):
    options = {}
    if info_qos:
        publish_info = create_info_publisher(graph, "driver/audio_info", info_qos)
        options = {} if info_qos is LATCHED else {"publish_info": publish_info}
    send = PcmSender(graph, "driver/audio", type_name, fill_message, qos, **options)
    chunks = graph.record_topic(AudioChunk, "audio")
    graph.start("microphone", audio_topic="driver/audio")
    assert_forwarded_exactly(graph, chunks, send)


def test_audio_info_is_matched_to_its_own_topic(graph):
    senders = {}
    for side, rate in ("front", 48_000), ("rear", RATE):
        create_info_publisher(graph, f"{side}_audio_info", LATCHED, rate=rate)
        senders[side] = PcmSender(
            graph, f"{side}_audio", "audio_common_msgs/AudioData", fill_audio_data
        )
    chunks = graph.record_topic(AudioChunk, "audio")
    graph.start("microphone", audio_topic="rear_audio")
    assert_forwarded_exactly(graph, chunks, senders["rear"])


def test_audio_info_that_contradicts_audio_format_is_a_warning(graph):
    create_info_publisher(graph, "driver_info", LATCHED)
    send = PcmSender(graph, "driver", "audio_common_msgs/AudioData", fill_audio_data)
    graph.start("microphone", audio_topic="driver", audio_format="s16le:8000:2")
    with run_driver(send):
        status = wait_for_diagnostic(graph, "/microphone", "audio_format")
    assert status.level == bytes([Level.WARN])


def test_unannounced_format_is_an_error_that_names_the_setting_and_a_candidate(graph):
    send = PcmSender(graph, "driver", "audio_common_msgs/AudioData", fill_audio_data)
    graph.start("microphone", audio_topic="driver")
    with run_driver(send):
        assert "audio_format" in wait_for_diagnostic(graph, "/microphone", "s16le:16000:1").message


def test_separate_nodes_label_a_driver_on_the_audio_topic_with_audio_format(graph):
    labels = graph.record_topic(AcousticRegion, "acoustic_region")
    send = PcmSender(graph, "audio", "audio_common_msgs/AudioData", fill_audio_data)
    for name in ("microphone", "features", "topic_model"):
        graph.start(name, audio_topic="audio", audio_format="s16le:16000:1")
    with run_driver(send):
        graph.wait_for_message(labels, is_ok)
        topic_types = dict(graph.node.get_topic_names_and_types())
        assert topic_types["/audio"] == ["audio_common_msgs/msg/AudioData"]
        assert graph.call_service(SetBool, "mute_microphone", data=True).success
        graph.wait_for_message(labels, is_muted)


def test_mp3_that_is_announced_as_s16le_is_decoded(graph):
    message_type = import_message_type("audio_common_msgs/AudioDataStamped")
    chunks = graph.record_topic(AudioChunk, "audio")
    graph.start("microphone", audio_topic="driver/audio")
    create_info_publisher(graph, "driver/audio_info", LATCHED, "mp3")
    publisher = graph.create_publisher(message_type, "driver/audio", subscribers=1)
    graph.wait_until(lambda: graph.node.count_publishers("audio"))
    graph.wait_for_status("/microphone")
    samples = synthetic.synthesize_walk([0], 5)
    for index, frame in enumerate(encode_mp3_frames(samples)):
        message = message_type()
        fill_audio_data_stamped(message, frame, 10**18 + index * 576 * 10**9 // RATE)
        publisher.publish(message)
    assert wait_for_samples(graph, chunks, 4).std() == pytest.approx(samples.std(), rel=0.15)


@contextmanager
def start_publisher(graph, message_type, qos=10):
    """Yield a publisher of `driver` on a node that no executor keeps alive afterwards."""
    node = rclpy.create_node("driver", context=graph.node.context)
    yield node.create_publisher(message_type, "driver", qos)
    node.destroy_node()


def test_topic_faults_are_reported_and_a_new_qos_or_type_is_followed(graph):
    chunks = graph.record_topic(AudioChunk, "audio")
    process = graph.start("microphone", audio_topic="driver")
    wait_for_diagnostic(graph, "/microphone", "/driver has no publisher")

    with start_publisher(graph, String):
        wait_for_diagnostic(graph, "/microphone", "std_msgs/msg/String")
    for qos in (10, qos_profile_sensor_data):
        with start_publisher(graph, AudioChunk, qos) as publisher:
            graph.wait_until(publisher.get_subscription_count)
            with run_driver(create_sender(publisher)):
                graph.wait_for_message(chunks, lambda chunk: chunk.samples)
    wait_for_diagnostic(graph, "/microphone", "/driver has no publisher")

    with run_driver(PcmSender(graph, "driver", "foxglove_msgs/RawAudio", fill_raw_audio)):
        graph.wait_for_message(chunks, lambda chunk: chunk.samples)
        assert graph.call_service(SetBool, "mute_microphone", data=True).success
        graph.wait_for_message(chunks, lambda chunk: chunk.muted)
        assert not graph.wait_for_message(chunks).samples
    assert process.stop() == 0


# Runs `microphone`, and prints whether each subscription is destroyed by the spinning thread.
THREAD_TRACER = """
import sys, threading
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from acoustic_regions.ros.main import main

spinning_threads = set()
spin_once, destroy_subscription = SingleThreadedExecutor.spin_once, Node.destroy_subscription

def trace_spin(*arguments, **options):
    spinning_threads.add(threading.get_ident())
    return spin_once(*arguments, **options)

def trace_destruction(*arguments):
    print("on executor:", threading.get_ident() in spinning_threads, flush=True)
    return destroy_subscription(*arguments)

SingleThreadedExecutor.spin_once, Node.destroy_subscription = trace_spin, trace_destruction
sys.exit(main("microphone"))
"""


def test_replaced_subscription_is_destroyed_on_the_executor_thread(graph):
    arguments = ["--ros-args", "-p", "audio_topic:=driver"]
    process = graph.run([sys.executable, "-c", THREAD_TRACER, *arguments])
    graph.create_publisher(AudioChunk, "driver", subscribers=1)
    graph.create_publisher(AudioChunk, "driver", qos_profile_sensor_data, subscribers=1)
    assert "on executor: True" in process.output
    assert "on executor: False" not in process.output
