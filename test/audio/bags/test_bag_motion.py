"""Parsing of a bag's odometry and TF, and their order relative to the audio."""

import itertools
import math
import sqlite3
import tracemalloc
from contextlib import closing
from operator import attrgetter

import numpy as np
import pytest

from acoustic_regions.audio.bags import demultiplexer
from acoustic_regions.audio.bags.types import load_typestore
from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.recording import open_recording
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import POSE_PERIOD_NS, OdometryReader, Speed
from acoustic_regions.common.transform import Source, Transform, read_transforms
from support import bags
from support.bags import EPOCH_NS, Fields, delay_records, write_bag
from support.signals import create_noise, read_items

NOISE = create_noise(5 * RATE)


@pytest.fixture
def small_batches(monkeypatch):
    """Scale the buffer limits down, so that a short bag exceeds them."""
    monkeypatch.setattr(demultiplexer, "_BATCH_BYTES", 50_000)
    monkeypatch.setattr(demultiplexer, "_MAX_QUEUED_BYTES", 150_000)


def create_drive(seconds=30, start_ns=EPOCH_NS):
    """Return the records of audio, odometry, TF and static TF, as one list for each."""
    return [
        list(bags.stream_audio(NOISE, repeats=seconds // 5)),
        list(bags.stream_odometry(seconds, speed=lambda t: t / 100, start_ns=start_ns)),
        list(bags.stream_transforms(seconds, lambda t: (t, 0), "map", "odom")),
        list(bags.stream_transforms(0.1, lambda t: (1, 0), "base_link", "mic", topic="/tf_static")),
    ]


def read_sequence(bag):
    """Return the dynamic items and the stamps of the chunks' ends, in order, and the warnings."""
    items, warnings = read_items(bag, object, poses=True)
    assert items[0].source is Source.TF_STATIC
    return [
        item.get_stamp_ns(item.end) if isinstance(item, Chunk) else item
        for item in items
        if getattr(item, "source", None) is not Source.TF_STATIC
    ], warnings


def assert_speeds_lead_audio(items):
    newest_ns = 0
    for item in items:
        if isinstance(item, Speed):
            newest_ns = item.stamp_ns
        elif isinstance(item, Chunk):
            assert -0.1e9 <= newest_ns - item.get_stamp_ns(item.end) < 2e9


def create_random_motion():
    """Return odometry and TF with frame names of every alignment, and some invalid values."""
    rng = np.random.default_rng(0)

    def create_vector(names):
        values = rng.normal(size=len(names)) * rng.choice([1, 0, math.nan], p=[0.9, 0.05, 0.05])
        return Fields(**dict(zip(names, values.tolist(), strict=True)))

    odometry = list(bags.stream_odometry(5, hertz=50))
    for index, record in enumerate(odometry):
        message = record.message
        message.child_frame_id = "b" * (index // 30)
        message.pose.pose = Fields(position=create_vector("xyz"), orientation=create_vector("xyzw"))
        if index < 150:
            message.twist.twist = Fields(linear=create_vector("xyz"), angular=create_vector("xyz"))
    transforms = list(bags.stream_transforms(5, lambda t: (0, 0), hertz=50))
    for record in transforms:
        record.message.transforms = [
            Fields(
                header=bags.create_header(record.time_ns, "/" + "p" * (length % 4)),
                child_frame_id="c" * length,
                transform=Fields(translation=create_vector("xyz"), rotation=create_vector("xyzw")),
            )
            for length in rng.choice(9, rng.integers(4), replace=False).tolist()
        ]
    return odometry, transforms


def convert_to_big_endian(bag):
    store = load_typestore()
    with closing(sqlite3.connect(bags.get_storage_file(bag))) as database, database:
        query = "SELECT messages.id, type, data FROM messages JOIN topics ON topic_id = topics.id"
        for row_id, type_name, data in database.execute(query).fetchall():
            if type_name in store.types:
                message = store.deserialize_cdr(data, type_name)
                data = store.serialize_cdr(message, type_name, little_endian=False)
                database.execute("UPDATE messages SET data = ? WHERE id = ?", (bytes(data), row_id))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("storage", ["mcap", "sqlite3-message", "ros1", "big_endian"])
def test_bulk_parser_matches_live_readers(tmp_path, storage):
    odometry, tf = create_random_motion()
    is_big_endian = storage == "big_endian"
    streams = bags.stream_audio(NOISE, "chunk"), odometry, tf
    bag = write_bag(tmp_path / "bag", *streams, storage="sqlite3" if is_big_endian else storage)
    if is_big_endian:
        convert_to_big_endian(bag)

    reader = OdometryReader()
    expected_speeds = list(filter(None, (reader.read(record.message) for record in odometry)))
    speeds, warnings = read_items(bag, Speed)
    np.testing.assert_equal(
        *([(each.stamp_ns, each.speed) for each in part] for part in (speeds, expected_speeds))
    )
    assert not warnings
    assert not read_items(bag, Transform)[0]

    first_in_period = {}
    for record in odometry + tf:
        for each in read_transforms(record.message):
            period_index = each.stamp_ns // POSE_PERIOD_NS
            first_in_period.setdefault((each.source, each.child, period_index), each)
    get_key = attrgetter("child", "stamp_ns", "source.value", "parent", "translation")
    expected = sorted(first_in_period.values(), key=get_key)
    transforms = sorted(read_items(bag, Transform, poses=True)[0], key=get_key)
    assert list(map(get_key, transforms)) == list(map(get_key, expected))
    np.testing.assert_allclose(
        *([each.rotation for each in part] for part in (transforms, expected))
    )


def test_malformed_odometry_is_counted(tmp_path):
    bag = write_bag(tmp_path / "bag", *create_drive(5)[:2], storage="sqlite3")
    with closing(sqlite3.connect(bags.get_storage_file(bag))) as database, database:
        database.execute("UPDATE messages SET data = substr(data, 1, 700) WHERE id = 2")
    speeds, (warning,) = read_items(bag, Speed)
    assert len(speeds) == 99
    assert warning.endswith("messages on /odom that are not a valid nav_msgs/msg/Odometry: 1")


@pytest.mark.parametrize("storage", ["mcap", "humble", "ros1"])
def test_odometry_recorded_late_precedes_its_audio(tmp_path, storage):
    audio, odometry, *_ = create_drive()
    bag = write_bag(tmp_path / "bag", audio, delay_records(odometry, 0.3), storage=storage)
    assert_speeds_lead_audio(read_items(bag, object)[0])
    assert len(read_items(bag, Speed)[0]) == len(odometry)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("storage", ["mcap-storage", "sqlite3", "ros1"])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 0, 3, 2)])
def test_bag_stored_by_topic_gives_same_sequence_as_by_time(tmp_path, order, storage):
    streams = create_drive()
    by_topic = itertools.chain(*(streams[index] for index in order))
    expected, _ = read_sequence(write_bag(tmp_path / "by_time", *streams))
    assert read_sequence(write_bag(tmp_path / "by_topic", by_topic, storage=storage)) == (
        expected,
        [],
    )


@pytest.mark.parametrize("time_step_ns", [0, 1000])
def test_record_times_of_a_conversion_are_ignored(tmp_path, time_step_ns):
    records = [
        record._replace(time_ns=index * time_step_ns)
        for index, record in enumerate(itertools.chain(*create_drive()[:2]))
    ]
    items, warnings = read_items(write_bag(tmp_path / "bag", records), object)
    assert_speeds_lead_audio(items)
    assert not warnings


@pytest.mark.usefixtures("small_batches")
def test_odometry_follows_audio_across_clock_reset_and_gap(tmp_path):
    audio, odometry, *_ = create_drive()
    lap = sorted(audio[:80] + audio[200:] + odometry, key=attrgetter("time_ns"))
    items, _ = read_items(write_bag(tmp_path / "bag", lap + lap), object)
    assert_speeds_lead_audio(items)
    assert sum(isinstance(item, Speed) for item in items) == 2 * len(odometry)


@pytest.mark.parametrize(
    ("offset_seconds", "text"), [(12, "12 s ahead of"), (-(10**9), "1000000000 s behind")]
)
def test_odometry_on_another_clock_is_dropped_with_warning(tmp_path, offset_seconds, text):
    audio, odometry, tf, _ = create_drive(start_ns=EPOCH_NS + offset_seconds * 10**9)
    bag = write_bag(tmp_path / "bag", audio, delay_records(odometry, -offset_seconds), tf)
    items, (warning,) = read_items(bag, Speed | Transform, poses=True)
    assert {item.source for item in items} == {Source.TF}
    assert "odometry on /odom is unused" in warning
    assert text in warning


def test_odometry_topic_in_audio_namespace_is_selected(tmp_path):
    topics = {"/a/odom": 1, "/b/odom": 2, "/b/visual": 3}
    streams = [
        bags.stream_odometry(1, lambda t, v=v: v, topic=topic) for topic, v in topics.items()
    ]
    bag = write_bag(
        tmp_path / "bag", bags.stream_audio(NOISE, "chunk", topic="/b/mic/audio"), *streams
    )
    assert read_items(bag, Speed)[0][0].speed == 2
    assert read_items(bag, Speed, odom_topic="/b/visual")[0][0].speed == 3
    with pytest.raises(InputError, match="no odometry topic /c/odom"):
        read_items(bag, odom_topic="/c/odom")


def test_ambiguous_odometry_is_unused_with_warning(tmp_path):
    streams = [bags.stream_odometry(1, topic=topic) for topic in ("/wheels", "/visual")]
    speeds, (warning,) = read_items(
        write_bag(tmp_path / "bag", bags.stream_audio(NOISE), *streams), Speed
    )
    assert not speeds
    assert "--odom-topic: /visual, /wheels" in warning


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_peak_memory_does_not_grow_with_length_when_odometry_is_stored_last(tmp_path, storage):
    peaks = []
    for seconds in (100, 300):
        audio = bags.stream_audio(NOISE, repeats=seconds // 5)
        records = itertools.chain(audio, bags.stream_odometry(seconds, hertz=2))
        with open_recording(
            write_bag(tmp_path / str(seconds), records, storage=storage)
        ) as recording:
            items = iter(recording)
            next(items)  # loads the kernels
        with open_recording(recording.path) as recording:
            tracemalloc.start()
            peak = 0
            for _ in recording:
                peak = max(peak, tracemalloc.get_traced_memory()[0])
            tracemalloc.stop()
        peaks.append(peak)
    assert peaks[1] - peaks[0] < 2_000_000  # the longer bag has 6.4 MB more audio
