"""Every wiring of the nodes, live or replayed, publishes what `Labeller` computes."""

from typing import NamedTuple

import numpy as np
import pytest
import soundfile

pytest.importorskip("acoustic_regions.msg", reason="needs ROS 2 and the built messages")

from nav_msgs.msg import Odometry

from acoustic_regions.audio import synthetic
from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.recording import open_recording
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.transform import Source, Transform
from acoustic_regions.msg import (
    AcousticAnomaly,
    AcousticEvent,
    AcousticRegion,
    AudioChunk,
    TopicDistribution,
)
from acoustic_regions.regions.labeller import Labeller
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.ros.transport.stamps import build_header
from support import bags
from support.ros_audio import (
    add_alarm,
    get_stamp_ns,
    is_deaf,
    publish_audio,
    read_files,
    save_one_region_model,
    wait_for_value,
)

DRIVE_SECONDS = 120
# Start in seconds and frequency in Hz. The second still sounds at the end of the recording.
ALARMS = (25, 3000), (116, 1200)


class Drive(NamedTuple):
    bag: object
    model: object
    items: list
    updates: list


def get_position(seconds):
    return 15 - abs(seconds - 60) / 4, 1.0


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """A bag with odometry, TF, a motor, two alarms, lost audio and digital silence."""
    directory = tmp_path_factory.mktemp("drive")
    samples = synthetic.synthesize_walk([0, 1, 0], 40)
    is_moving = np.arange(len(samples)) // (7 * RATE) % 2
    samples += is_moving * synthetic.synthesize_place(9, DRIVE_SECONDS, np.random.default_rng(1))
    for start_seconds, frequency_hz in ALARMS:
        add_alarm(samples, start_seconds, 4, frequency_hz)
    samples[50 * RATE : 54 * RATE] = 0
    audio = list(bags.stream_audio(samples, "chunk"))
    del audio[700:730]
    odometry = bags.stream_odometry(DRIVE_SECONDS, speed=lambda t: 0.5 * (t // 7 % 2), hertz=10)
    transforms = bags.stream_transforms(DRIVE_SECONDS, get_position)
    bag = bags.write_bag(directory / "drive", audio, odometry, transforms)
    model = save_one_region_model(directory / "model")
    with open_recording(bag, poses=True) as recording:
        items = list(recording)
    updates = list(Labeller(directory=ModelDirectory(model)).label(items))
    return Drive(bag, model, items, updates)


def summarize_updates(updates):
    """Return the expected fields of each topic's messages."""
    labels = [label for update in updates for label in update.live]
    anomalies = [anomaly for update in updates for anomaly in update.anomalies]
    return {
        "acoustic_region": [
            (each.stamp_ns, each.status, each.region, *np.float32([each.confidence, each.surprise]))
            for each in labels
        ],
        "acoustic_topics": [
            (each.stamp_ns, [(one.region, np.float32(one.weight)) for one in each.topic_weights])
            for each in labels
            if each.topic_weights
        ],
        "acoustic_event": [
            (event.stamp_ns, event.region) for update in updates for event in update.events
        ],
        "acoustic_anomaly": [
            (each.stamp_ns, each.id, each.kind, each.ended, each.position.frame, each.position.x)
            for each in anomalies
        ],
    }


class OutputRecorder:
    """Records the topics of `topic_model`, as the tuples of `summarize_updates`."""

    def __init__(self, graph):
        self._graph = graph
        self.labels = graph.record_topic(AcousticRegion, "acoustic_region")
        self._topics = {
            "acoustic_region": (
                self.labels,
                lambda each: (each.status, each.region, each.confidence, each.surprise),
            ),
            "acoustic_topics": (
                graph.record_topic(TopicDistribution, "acoustic_topics"),
                lambda each: (list(zip(each.regions, each.weights, strict=True)),),
            ),
            "acoustic_event": (
                graph.record_topic(AcousticEvent, "acoustic_event"),
                lambda each: (each.region,),
            ),
            "acoustic_anomaly": (
                graph.record_topic(AcousticAnomaly, "acoustic_anomaly"),
                lambda each: (each.id, each.kind, each.ended, each.frame_id, each.x),
            ),
        }

    def summarize_topic(self, topic):
        """Return the messages that have the bag's stamps, unlike the node's own status labels."""
        messages, get_fields = self._topics[topic]
        return [
            (get_stamp_ns(message), *get_fields(message))
            for message in messages[:]
            if 0 <= get_stamp_ns(message) - bags.EPOCH_NS <= DRIVE_SECONDS * 10**9
        ]

    def assert_equal(self, updates):
        for topic, expected in summarize_updates(updates).items():
            self._wait_for_messages(topic, len(expected))
            assert self.summarize_topic(topic) == expected, topic

    def _wait_for_messages(self, topic, count):
        self._graph.wait_until(lambda: len(self.summarize_topic(topic)) >= count, topic)


def assert_clips_match_events(graph, directory, drive):
    """Assert that each event has a clip that starts with the 4 s of audio before it."""
    events = [event for update in drive.updates for event in update.events]
    graph.wait_until(lambda: len(list(directory.glob("*.wav"))) == len(events), "the clips")
    expected = np.zeros(DRIVE_SECONDS * RATE, np.float32)
    for item in drive.items:
        if isinstance(item, Chunk):
            expected[item.index : item.end] = item.samples.clip(-1, 1)
    for event, path in zip(events, sorted(directory.glob("*.wav")), strict=True):
        clip = soundfile.read(path, dtype="float32")[0]
        assert len(clip) > 4 * RATE
        np.testing.assert_allclose(clip, expected[event.end - 4 * RATE :][: len(clip)], atol=1e-4)


def test_drive_has_every_output_and_depends_on_its_poses(drive):
    summary = summarize_updates(drive.updates)
    assert all(summary.values())
    assert drive.updates[-1].anomalies
    items = [item for item in drive.items if not isinstance(item, Transform)]
    updates = Labeller(directory=ModelDirectory(drive.model)).label(items)
    assert [update.live for update in updates] != [update.live for update in drive.updates]


@pytest.mark.parametrize("speed", [0, 40])
def test_pipeline_replay_equals_labeller_and_writes_only_clips(graph, drive, tmp_path, speed):
    recorder, model_files = OutputRecorder(graph), read_files(drive.model)
    process = graph.start(
        "pipeline",
        input=drive.bag,
        speed=speed,
        model=drive.model,
        wait_for_subscribers=1,
        save_seconds=1,
        event_clip_directory=tmp_path / "clips",
    )
    assert process.wait() == 0
    recorder.assert_equal(drive.updates)
    assert_clips_match_events(graph, tmp_path / "clips", drive)
    assert read_files(drive.model) == model_files
    assert not (graph.ros_home / "acoustic_regions").exists()


def test_replay_through_separate_nodes_equals_labeller(graph, drive, tmp_path):
    recorder, model_files = OutputRecorder(graph), read_files(drive.model)
    settings = {"model": drive.model, "max_lag_seconds": 0.1}
    processes = [
        graph.start(name, event_clip_directory=tmp_path / "clips", **settings)
        for name in ("features", "topic_model")
    ]
    graph.wait_for_message(recorder.labels)
    assert graph.start("player", input=drive.bag, speed=0, wait_for_subscribers=2).wait() == 0
    recorder.assert_equal(drive.updates)
    assert_clips_match_events(graph, tmp_path / "clips", drive)
    graph.wait_for_message(recorder.labels, is_deaf)
    assert wait_for_value(graph, "/features", "shed_seconds") == 0
    assert [process.stop() for process in processes] == [0, 0]
    assert read_files(drive.model) == model_files


def test_live_topics_equal_labeller(graph, drive):
    tf_type = pytest.importorskip("tf2_msgs.msg", reason="needs tf2_msgs").TFMessage
    from geometry_msgs.msg import TransformStamped

    recorder = OutputRecorder(graph)
    # Simulated time keeps the model that the tests share from being written.
    settings = {"model": drive.model, "max_lag_seconds": 3600, "use_sim_time": True}
    graph.start("pipeline", audio_topic="driver", odom_topic="wheels", **settings)
    audio = graph.create_publisher(AudioChunk, "driver", subscribers=1)
    odometry = graph.create_publisher(Odometry, "wheels", subscribers=1)
    tf = graph.create_publisher(tf_type, "tf", subscribers=1)
    graph.wait_for_message(recorder.labels, is_deaf)
    label_ends = [label.end for update in drive.updates for label in update.live]

    def wait_for_labels(end_index):
        count = sum(end <= end_index for end in label_ends)
        graph.wait_until(lambda: len(recorder.summarize_topic("acoustic_region")) >= count)

    def publish_transform(stamp_ns):
        stamped = TransformStamped(header=build_header(stamp_ns), child_frame_id="base_link")
        stamped.header.frame_id, translation = "map", stamped.transform.translation
        translation.x, translation.y = get_position((stamp_ns - bags.EPOCH_NS) / 1e9)
        tf.publish(tf_type(transforms=[stamped]))

    for item in drive.items:
        if isinstance(item, Speed):
            message = Odometry(header=build_header(item.stamp_ns))
            message.twist.twist.linear.x = item.speed
            odometry.publish(message)
        elif isinstance(item, Chunk):
            publish_audio(audio, item.samples, item.stamp_ns, item.index, RATE // 2)
            wait_for_labels(item.end - RATE // 10)
        elif item.source is Source.TF:
            publish_transform(item.stamp_ns)
            publish_transform(item.stamp_ns + 10**8)  # in the bag, and dropped by its rate limit
    recorder.assert_equal(drive.updates[:-1])  # a live stream has no end to settle
