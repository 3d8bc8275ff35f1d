"""Builders of drivers' messages, and of bags in every storage format.

A stream is an iterable of `Record` in time order. Streams are lazy, so a bag of any length can
be written. For example:

    write_bag(path, stream_audio(samples), stream_odometry(60), storage="sqlite3")
"""

import heapq
import io
import sqlite3
from contextlib import closing
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from acoustic_regions.audio.bags.types import load_typestore

EPOCH_NS = 1_700_000_000 * 10**9
AUDIO_COMMON = "audio_common_msgs/msg/"
STORAGE_FORMATS = (
    *("mcap", "mcap-storage", "mcap-file", "mcap-message"),
    *("sqlite3", "sqlite3-file", "sqlite3-message", "humble"),
    *("ros1", "ros1-bz2", "ros1-lz4"),
)
"""The suffix is the compression mode or algorithm. `humble` is sqlite3 with no definitions."""
MESSAGE_KINDS = ("chunk", "stamped", "bare", "mgonzs13", "audio_utils", "foxglove", "naoqi")

# Each project's published fields. They are independent of the package under test.
_ROS_DRIVERS = {
    AUDIO_COMMON + "AudioData": "uint8[] data",
    AUDIO_COMMON + "AudioDataStamped": "std_msgs/Header header\naudio_common_msgs/AudioData audio",
    AUDIO_COMMON + "AudioInfo": "uint8 channels\nuint32 sample_rate\nstring sample_format\n"
    "uint32 bitrate\nstring coding_format",
    "audio_utils_msgs/msg/AudioFrame": "std_msgs/Header header\nstring format\n"
    "uint32 channel_count\nuint32 sampling_frequency\nuint32 frame_sample_count\nuint8[] data",
    "foxglove_msgs/msg/RawAudio": "builtin_interfaces/Time timestamp\nuint8[] data\n"
    "string format\nuint32 sample_rate\nuint32 number_of_channels",
    "naoqi_bridge_msgs/msg/AudioBuffer": "std_msgs/Header header\nuint16 frequency\n"
    "uint8[] channelMap\nint16[] data",
    "tf2_msgs/msg/TFMessage": "geometry_msgs/TransformStamped[] transforms",
}
_MGONZS13 = {
    AUDIO_COMMON + "AudioStamped": "std_msgs/Header header\naudio_common_msgs/Audio audio",
    AUDIO_COMMON
    + "Audio": "audio_common_msgs/AudioData audio_data\naudio_common_msgs/AudioInfo info",
    AUDIO_COMMON + "AudioData": "float32[] float32_data\nint32[] int32_data\nint16[] int16_data\n"
    "int8[] int8_data\nuint8[] uint8_data",
    AUDIO_COMMON + "AudioInfo": "int32 format\nint32 channels\nint32 rate\nint32 chunk",
}


class Fields:
    """A duck-typed message, which rosbags can serialize and the decoders can read."""

    def __init__(self, **fields):
        self.__dict__ = fields


class Record(NamedTuple):
    time_ns: int
    topic: str
    type: str
    message: Any


def create_stamp(time_ns):
    return Fields(sec=time_ns // 10**9, nanosec=time_ns % 10**9)


def create_header(time_ns, frame=""):
    return Fields(seq=0, stamp=create_stamp(time_ns), frame_id=frame)


def to_pcm16(samples):
    return np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2")


def view_as_uint8(data):
    return np.frombuffer(bytes(data), np.uint8)


def create_info_record(
    time_ns=EPOCH_NS, rate=16_000, channels=1, sample_format="S16LE", coding="wave", topic=""
):
    message = Fields(
        channels=channels,
        sample_rate=rate,
        sample_format=sample_format,
        bitrate=192,
        coding_format=coding,
    )
    return Record(time_ns, topic or "/audio/audio_info", AUDIO_COMMON + "AudioInfo", message)


def create_audio_message(kind, block, rate=16_000, index=0, stamp_ns=EPOCH_NS):
    """Return the type name and the message for `block`, (frames, channels), in 16 bits."""
    (frames, channels), values = block.shape, to_pcm16(block).ravel()
    data, header = values.view(np.uint8), create_header(stamp_ns, "microphone")
    if kind == "chunk":
        name = "acoustic_regions/msg/AudioChunk"
        return name, Fields(
            header=header,
            sample_rate=rate,
            channels=channels,
            index=index,
            muted=False,
            replayed=False,
            speed_stamps_ns=np.empty(0, np.int64),
            speeds=np.empty(0),
            samples=values / np.float32(32768),
        )
    if kind == "stamped":
        return AUDIO_COMMON + "AudioDataStamped", Fields(header=header, audio=Fields(data=data))
    if kind == "bare":
        return AUDIO_COMMON + "AudioData", Fields(data=data)
    if kind == "mgonzs13":
        empty = {
            f"{name}_data": np.empty(0, name) for name in ("float32", "int32", "int8", "uint8")
        }
        info = Fields(format=8, channels=channels, rate=rate, chunk=frames)
        audio = Fields(audio_data=Fields(int16_data=values, **empty), info=info)
        return AUDIO_COMMON + "AudioStamped", Fields(header=header, audio=audio)
    if kind == "audio_utils":
        return "audio_utils_msgs/msg/AudioFrame", Fields(
            header=create_header(stamp_ns + frames * 10**9 // rate),
            format="signed_16",
            channel_count=channels,
            sampling_frequency=rate,
            frame_sample_count=frames,
            data=data,
        )
    if kind == "naoqi":
        return "naoqi_bridge_msgs/msg/AudioBuffer", Fields(
            header=create_header(stamp_ns + frames * 10**9 // rate),
            frequency=rate,
            channelMap=np.arange(channels, dtype=np.uint8),
            data=values,
        )
    assert kind == "foxglove"
    return "foxglove_msgs/msg/RawAudio", Fields(
        timestamp=header.stamp,
        data=data,
        format="pcm-s16",
        sample_rate=rate,
        number_of_channels=channels,
    )


def stream_audio(
    samples, kind="stamped", rate=16_000, seconds=0.1, *, topic="", start_ns=EPOCH_NS, **options
):
    """Stream `samples` as messages of `seconds` each, recorded at their end times.

    Options: `announce=False` omits the `AudioInfo`, and `repeats` loops `samples`.
    """
    samples = samples.reshape(len(samples), -1)
    topic = topic or {"stamped": "/audio/audio_stamped", "bare": "/audio/audio"}.get(kind, "/audio")
    if kind in ("stamped", "bare") and options.get("announce", True):
        yield create_info_record(
            start_ns, rate, samples.shape[1], topic=topic.rsplit("/", 1)[0] + "/audio_info"
        )
    index, length = 0, round(seconds * rate)
    for _ in range(options.get("repeats", 1)):
        for start in range(0, len(samples), length):
            block = samples[start : start + length]
            type_and_message = create_audio_message(
                kind, block, rate, index, start_ns + index * 10**9 // rate
            )
            index += len(block)
            yield Record(start_ns + index * 10**9 // rate, topic, *type_and_message)


def encode_mp3_frames(samples, rate=16_000):
    """Encode mono floats as LAME does for ros-drivers' node: a list of whole frames."""
    import av

    with av.open(io.BytesIO(), "w", format="mp3") as container:
        stream = container.add_stream("libmp3lame", rate=rate, layout="mono")
        stream.codec_context.bit_rate = 128_000
        packets = []
        for start in range(0, len(samples), 1152):
            frame = av.AudioFrame.from_ndarray(
                to_pcm16(samples[None, start : start + 1152]), layout="mono"
            )
            frame.sample_rate, frame.pts = rate, start
            packets += stream.encode(frame)
        return [bytes(packet) for packet in (*packets, *stream.encode(None))]


def stream_mp3(samples, rate=16_000, coding="mp3", start_ns=EPOCH_NS):
    """Stream mono floats as ros-drivers' default. `coding` is what is announced, if anything."""
    if coding:
        yield create_info_record(start_ns, rate, coding=coding)
    frame_ns = (1152 if rate >= 32_000 else 576) * 10**9 / rate
    for index, frame in enumerate(encode_mp3_frames(samples, rate)):
        time_ns = start_ns + round(index * frame_ns)
        message = Fields(header=create_header(time_ns), audio=Fields(data=view_as_uint8(frame)))
        yield Record(time_ns, "/audio/audio_stamped", AUDIO_COMMON + "AudioDataStamped", message)


def _generate_ticks(seconds, hertz, start_ns):
    return ((n / hertz, start_ns + n * 10**9 // hertz) for n in range(round(seconds * hertz)))


def _create_vector(x=0.0, y=0.0):
    return Fields(x=float(x), y=float(y), z=0.0)


_IDENTITY_ROTATION = Fields(x=0.0, y=0.0, z=0.0, w=1.0)


def stream_odometry(
    seconds, speed=lambda t: 0.0, position=lambda t: (0, 0), hertz=20, topic="/odom", **options
):
    """Stream odometry from `odom` to `base_link`. Speed and (x, y) are functions of seconds."""
    for t, time_ns in _generate_ticks(seconds, hertz, options.get("start_ns", EPOCH_NS)):
        pose = Fields(position=_create_vector(*position(t)), orientation=_IDENTITY_ROTATION)
        twist = Fields(linear=_create_vector(speed(t)), angular=_create_vector())
        message = Fields(
            header=create_header(time_ns, "odom"),
            child_frame_id="base_link",
            pose=Fields(pose=pose, covariance=np.zeros(36)),
            twist=Fields(twist=twist, covariance=np.zeros(36)),
        )
        yield Record(time_ns, topic, "nav_msgs/msg/Odometry", message)


def stream_transforms(seconds, position, parent="map", child="base_link", hertz=10, topic="/tf"):
    """Stream TF, with (x, y) a function of seconds."""
    for t, time_ns in _generate_ticks(seconds, hertz, EPOCH_NS):
        transform = Fields(translation=_create_vector(*position(t)), rotation=_IDENTITY_ROTATION)
        stamped = Fields(
            header=create_header(time_ns, parent), child_frame_id=child, transform=transform
        )
        yield Record(time_ns, topic, "tf2_msgs/msg/TFMessage", Fields(transforms=[stamped]))


def stream_images(seconds, hertz=10, width=320, height=240):
    """Stream camera images of noise, which does not compress."""
    data = np.random.default_rng(0).integers(0, 256, width * height * 3, np.uint8)
    for _, time_ns in _generate_ticks(seconds, hertz, EPOCH_NS):
        layout = {"encoding": "rgb8", "is_bigendian": 0, "step": width * 3}
        message = Fields(
            header=create_header(time_ns), height=height, width=width, data=data, **layout
        )
        yield Record(time_ns, "/camera/image_raw", "sensor_msgs/msg/Image", message)


@cache
def _get_typestore(is_ros1, is_mgonzs13, replacements):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name, text in ((_MGONZS13 if is_mgonzs13 else _ROS_DRIVERS) | dict(replacements)).items():
        if name not in store.types:
            store.register(get_types_from_msg(text, name))
    own_types = load_typestore().fielddefs
    store.register(
        {name: own_types[name] for name in own_types if name.startswith("acoustic_regions/")}
    )
    return store


def _create_writer(path, storage, compression):
    if storage == "ros1":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
        return writer
    plugin = rosbag2.StoragePlugin.MCAP if storage == "mcap" else rosbag2.StoragePlugin.SQLITE3
    writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    if compression:
        mode = rosbag2.CompressionMode[compression.upper()]
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    return writer


def write_bag(path, *streams, storage="mcap", definitions=None):
    """Write `streams`, merged by time, and return the bag: a directory, or a ROS 1 `.bag`.

    A single stream keeps its order. `definitions` replaces the fields of types, by type name.
    """
    storage, _, compression = storage.partition("-")
    is_ros1 = storage == "ros1"
    path = path.with_suffix(".bag") if is_ros1 else path
    connections, replacements = {}, tuple((definitions or {}).items())
    with _create_writer(path, storage, compression) as writer:
        for time_ns, topic, name, message in heapq.merge(*streams, key=attrgetter("time_ns")):
            store = _get_typestore(is_ros1, name == AUDIO_COMMON + "AudioStamped", replacements)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, name, typestore=store)
            serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr
            writer.write(connections[topic], time_ns, serialize(message, name))
    if storage == "humble":
        with closing(sqlite3.connect(get_storage_file(path))) as database, database:
            database.execute("DROP TABLE message_definitions")
            database.execute("UPDATE schema SET schema_version = 3, ros_distro = 'humble'")
    return path


def get_storage_file(bag):
    """Return the one file that holds a bag's messages."""
    (file,) = [bag] if bag.is_file() else set(bag.iterdir()) - {bag / "metadata.yaml"}
    return file


def delay_records(records, seconds):
    """Shift the record times of `records`, and keep their stamps."""
    return (record._replace(time_ns=record.time_ns + round(seconds * 1e9)) for record in records)
