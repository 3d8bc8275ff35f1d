"""Selection, definitions and timing of a bag's audio topic."""

import itertools
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from acoustic_regions.audio.bags.types import load_typestore
from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.messages import INFO_TYPE, AudioDecoder
from acoustic_regions.audio.recording import read_samples
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import Speed
from support import bags
from support.bags import EPOCH_NS, create_info_record, delay_records, write_bag
from support.signals import (
    assert_chunks_match,
    assert_is_tone,
    concatenate_samples,
    create_noise,
    create_tone,
    list_gaps,
    list_segments,
    read_items,
)

NOISE = create_noise(5 * RATE)


def assert_reads_noise(bag, **settings):
    """Check that `bag` gives exactly `NOISE`, and return its warnings."""
    chunks, warnings = read_items(bag, **settings)
    assert list_segments(chunks) == [(0, len(NOISE))]
    assert_chunks_match(chunks, NOISE)
    return warnings


def execute_sql(bag, statement):
    with closing(sqlite3.connect(bags.get_storage_file(bag))) as database, database:
        database.execute(statement)


@pytest.mark.parametrize("storage", ["mcap", "humble", "ros1"])
@pytest.mark.parametrize("kind", bags.MESSAGE_KINDS)
def test_each_type_is_read_with_or_without_definition(tmp_path, kind, storage):
    bag = write_bag(tmp_path / "bag", bags.stream_audio(NOISE, kind), storage=storage)
    assert not assert_reads_noise(bag)


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
@pytest.mark.parametrize("kind", ["stamped", "mgonzs13", "naoqi", "chunk"])
@pytest.mark.parametrize("defect", ["no_dependencies", "empty", "unparsable"])
def test_incomplete_definition_is_completed(tmp_path, monkeypatch, defect, kind, storage):
    store_class = type(load_typestore())
    generate_msgdef = store_class.generate_msgdef

    def generate_defective_msgdef(*arguments, **options):
        text, digest = generate_msgdef(*arguments, **options)
        texts = {"no_dependencies": text.split("=" * 80)[0], "empty": "\n", "unparsable": "?["}
        return texts[defect], digest

    with monkeypatch.context() as patch:
        patch.setattr(store_class, "generate_msgdef", generate_defective_msgdef)
        streams = bags.stream_audio(NOISE, kind), bags.stream_odometry(1)
        bag = write_bag(tmp_path / "bag", *streams, storage=storage)
    assert not assert_reads_noise(bag)
    assert len(read_items(bag, Speed)[0]) == 20


@pytest.mark.parametrize("storage", ["mcap", "humble"])
def test_older_mgonzs13_definition_is_read(tmp_path, storage):
    records = list(bags.stream_audio(NOISE, "mgonzs13"))
    for record in records:
        record.message.audio.audio_data.int24_data = np.empty(0, np.int32)
    fields = (
        "float32[] float32_data\nint32[] int32_data\nint32[] int24_data\nint16[] int16_data\n"
        "int8[] int8_data\nuint8[] uint8_data"
    )
    definitions = {"audio_common_msgs/msg/AudioData": fields}
    bag = write_bag(tmp_path / "bag", records, storage=storage, definitions=definitions)
    assert not assert_reads_noise(bag)


def test_audio_info_definition_without_sample_format_needs_audio_format(tmp_path):
    definitions = {INFO_TYPE: "uint8 channels\nuint32 sample_rate\nstring coding_format"}
    bag = write_bag(tmp_path / "bag", bags.stream_audio(NOISE), definitions=definitions)
    with pytest.raises(InputError, match="lacks sample_format; set audio_format"):
        read_items(bag)
    assert not assert_reads_noise(bag, audio_format="s16le:16000:1")


def test_bare_and_stamped_topics_of_one_driver_are_one_stream(tmp_path):
    streams = bags.stream_audio(-NOISE, "bare", announce=False), bags.stream_audio(NOISE, "stamped")
    assert not assert_reads_noise(write_bag(tmp_path / "bag", *streams))


def test_several_audio_topics_are_listed_and_each_gets_its_audio_info(tmp_path):
    array = np.stack([NOISE] * 6, axis=1)
    bag = write_bag(
        tmp_path / "bag",
        [
            create_info_record(topic="/audio_info"),
            create_info_record(channels=6, topic="/audio_info_raw"),
        ],
        bags.stream_audio(NOISE, "bare", topic="/audio", announce=False),
        bags.stream_audio(array, "bare", topic="/audio_raw", announce=False),
        bags.stream_audio(NOISE, "bare", topic="/audio/channel1", announce=False),
    )
    with pytest.raises(InputError, match="--topic: /audio, /audio/channel1, /audio_raw"):
        read_items(bag)
    with pytest.raises(InputError, match=r"no audio topic /side .*/audio_raw"):
        read_items(bag, topic="/side")
    with pytest.raises(InputError, match="no AudioInfo on /audio/channel1_info"):
        read_items(bag, topic="/audio/channel1")
    assert not assert_reads_noise(bag, topic="audio")
    assert not assert_reads_noise(bag, topic="/audio_raw")
    assert not assert_reads_noise(bag, topic="/audio/channel1", audio_format="s16le:16000:1")


def test_empty_audio_topic_is_ignored(tmp_path):
    streams = (
        bags.stream_audio(NOISE, "chunk"),
        bags.stream_audio(NOISE, "foxglove", topic="/speaker"),
    )
    bag = write_bag(tmp_path / "bag", *streams, storage="sqlite3")
    execute_sql(bag, "DELETE FROM messages WHERE topic_id = 2")
    assert not assert_reads_noise(bag)


def test_bag_without_audio_error_lists_its_topics(tmp_path):
    with pytest.raises(InputError, match=r"bag: has no audio topic .*/odom"):
        read_items(write_bag(tmp_path / "bag", bags.stream_odometry(1)))


def test_audio_info_at_the_end_applies_to_whole_bag(tmp_path):
    audio = bags.stream_audio(NOISE, announce=False, repeats=4)
    bag = write_bag(tmp_path / "bag", audio, delay_records([create_info_record()], 30))
    np.testing.assert_array_equal(read_samples(bag), np.tile(NOISE, 4))


@pytest.mark.parametrize(
    ("info_records", "cause"),
    [
        ([], "no AudioInfo .*audio_format.* 32000 bytes/s .* s16le:16000:1"),
        ([create_info_record(coding="flac")], "'flac'"),
        ([create_info_record(coding="mp3")], "expected MP3"),
        ([create_info_record(sample_format="")], "sample format .* got ''"),
        ([create_info_record(channels=3)], "whole frames"),
    ],
)
def test_format_is_never_guessed(tmp_path, info_records, cause):
    bag = write_bag(tmp_path / "bag", info_records, bags.stream_audio(NOISE, announce=False))
    with pytest.raises(InputError, match=f"bag: /audio/audio_stamped: .*{cause}"):
        read_items(bag)


@pytest.mark.parametrize("rate", [16_000, 22_050, 48_000])
def test_mp3_is_decoded_without_gap(tmp_path, rate):
    chunks, warnings = read_items(
        write_bag(tmp_path / "bag", bags.stream_mp3(create_tone(rate), rate))
    )
    assert_is_tone(concatenate_samples(chunks))
    assert not list_gaps(chunks)
    assert not warnings


def test_audio_chunk_topic_keeps_exact_gaps(tmp_path):
    records = list(bags.stream_audio(NOISE, "chunk"))
    for index, record in enumerate(records):
        record.message.index += 1_000_000 + (index >= 33)
    chunks, (warning,) = read_items(write_bag(tmp_path / "bag", records[:10] + records[12:]))
    assert list_segments(chunks) == [(0, 16_000), (19_200, 33_600), (52_801, 27_200)]
    expected = np.delete(NOISE, slice(16_000, 19_200))
    np.testing.assert_array_equal(concatenate_samples(chunks), expected)
    assert "missing from /audio: about 3" in warning


@pytest.mark.parametrize("kind", ["chunk", "stamped", "bare"])
def test_driver_restart_leaves_gap_of_its_duration(tmp_path, kind):
    restarted = bags.stream_audio(NOISE, kind, start_ns=EPOCH_NS + 8 * 10**9)
    chunks, _ = read_items(write_bag(tmp_path / "bag", bags.stream_audio(NOISE, kind), restarted))
    assert list_segments(chunks) == [(0, 5 * RATE), (8 * RATE, 5 * RATE)]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
@pytest.mark.parametrize("kind", ["chunk", "stamped", "bare"])
def test_clock_reset_keeps_stored_order_and_increasing_index(tmp_path, kind, storage):
    records = itertools.chain(bags.stream_audio(NOISE, kind), bags.stream_audio(-NOISE, kind))
    chunks, warnings = read_items(write_bag(tmp_path / "bag", records, storage=storage))
    assert list_segments(chunks) == [(0, 5 * RATE), (5 * RATE + 1, 5 * RATE)]
    assert chunks[0].get_stamp_ns(0) == chunks[-1].get_stamp_ns(5 * RATE + 1) == EPOCH_NS
    np.testing.assert_array_equal(concatenate_samples(chunks), np.concatenate([NOISE, -NOISE]))
    assert "backward steps of the record time: 1" in warnings[-1]


@pytest.mark.parametrize("block_size", [1, 7, 25])
def test_messages_stored_out_of_order_are_sorted(tmp_path, block_size):
    info, *records = bags.stream_audio(NOISE)
    starts = np.random.default_rng(3).permutation(np.arange(0, len(records), block_size))
    assert (np.diff(starts) < 0).any()
    permuted = [record for start in starts for record in records[start : start + block_size]]
    assert not assert_reads_noise(write_bag(tmp_path / "bag", [info, *permuted]))


@pytest.mark.parametrize(
    ("kind", "delay_seconds"),
    [("bare", 0.001), ("stamped", 0.001), ("stamped", 0.35), ("chunk", 0.35), ("naoqi", 0.05)],
)
@pytest.mark.parametrize("step", [1, 7])
def test_duplicate_messages_are_dropped_with_count(tmp_path, kind, delay_seconds, step):
    copies = list(bags.stream_audio(NOISE, kind, announce=False))[::step]
    bag = write_bag(
        tmp_path / "bag", bags.stream_audio(NOISE, kind), delay_records(copies, delay_seconds)
    )
    (warning,) = assert_reads_noise(bag)
    assert "duplicate messages" in warning
    assert warning.endswith(f": {len(copies)}")


@pytest.mark.parametrize("kind", ["bare", "stamped"])
def test_zero_record_time_is_unset(tmp_path, kind):
    records = list(bags.stream_audio(NOISE, kind, start_ns=5000 * 10**9))
    for record in records[1:21]:
        record.message.header = bags.create_header(0)
    early = [record._replace(time_ns=0) for record in records[:21]]
    assert not assert_reads_noise(write_bag(tmp_path / "bag", early + records[21:]))


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
@pytest.mark.parametrize("kind", [kind for kind in bags.MESSAGE_KINDS if kind != "bare"])
def test_10_ms_messages_give_same_segments_from_bag_as_live(tmp_path, kind, storage):
    samples = np.where(np.arange(len(NOISE)) // 8000 == 3, 0, NOISE)  # with some digital silence
    lost = {60, 90, 92, *range(150, 420, 9), *range(430, 470)}
    stream = bags.stream_audio(samples, kind, seconds=0.01)
    records = [record for index, record in enumerate(stream) if index not in lost]
    decoder = AudioDecoder("/audio")
    live = [pcm for record in records for pcm in decoder.push(record.message, record.time_ns)]
    chunks, (warning,) = read_items(write_bag(tmp_path / "bag", records, storage=storage))
    assert list_segments(chunks) == list_segments(live + decoder.flush())
    assert warning.endswith(f"about {len(lost)}")
    assert_chunks_match(chunks, samples)
    assert {chunk.get_stamp_ns(0) for chunk in chunks} == {EPOCH_NS}


@pytest.mark.parametrize("kind", ["stamped", "bare"])
@pytest.mark.parametrize("jitter_ms", [1, 4, 20])
def test_jitter_creates_no_gap(tmp_path, kind, jitter_ms):
    info, *records = bags.stream_audio(NOISE, kind, seconds=0.01)
    delays_ns = np.random.default_rng(0).integers(0, jitter_ms * 10**6, len(records))
    times_ns = np.maximum.accumulate([record.time_ns for record in records] + delays_ns).tolist()
    for index, time_ns in enumerate(times_ns):
        records[index].message.header = bags.create_header(time_ns)
        records[index] = records[index]._replace(time_ns=time_ns)
    assert not assert_reads_noise(write_bag(tmp_path / "bag", [info], records))


def test_invalid_message_is_skipped_with_warning_and_gap(tmp_path):
    bag = write_bag(tmp_path / "bag", bags.stream_audio(NOISE, "foxglove"), storage="sqlite3")
    execute_sql(bag, "UPDATE messages SET data = substr(data, 1, 30) WHERE id = 11")
    chunks, warnings = read_items(bag)
    assert list_segments(chunks) == [(0, 16_000), (17_600, 62_400)]
    assert "unreadable messages: 1" in warnings[0]


def test_typestore_has_each_own_message():
    files = list((Path(__file__).parents[3] / "msg").glob("*.msg"))
    assert files
    assert all(f"acoustic_regions/msg/{file.stem}" in load_typestore().types for file in files)
