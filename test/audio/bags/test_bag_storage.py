"""Each storage format, intact and damaged."""

import itertools
import os
import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.recording import open_recording, read_samples
from acoustic_regions.common.errors import InputError
from support import bags
from support.bags import EPOCH_NS, get_storage_file, write_bag
from support.signals import (
    assert_chunks_match,
    concatenate_samples,
    create_noise,
    list_segments,
    read_items,
)

NOISE = create_noise(10 * RATE)


def read_file_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def write_noise_file(path, storage):
    return get_storage_file(write_bag(path, bags.stream_audio(NOISE), storage=storage))


def write_reference_mcap(tmp_path, *streams, **options):
    """Write an MCAP file with the reference library, in small chunks."""
    source, path = get_storage_file(write_bag(tmp_path / "source", *streams)), tmp_path / "a.mcap"
    with source.open("rb") as source_file, path.open("wb") as file:
        writer, channel_ids = Writer(file, chunk_size=20_000, **options), {}
        writer.start("ros2")
        for schema, channel, message in make_reader(source_file).iter_messages():
            if channel.id not in channel_ids:
                schema_id = writer.register_schema(schema.name, schema.encoding, schema.data)
                channel_ids[channel.id] = writer.register_channel(channel.topic, "cdr", schema_id)
            writer.add_message(channel_ids[channel.id], message.log_time, message.data, 0)
        writer.finish()
    return path


def write_split_bag(tmp_path, storage, file_count=11):
    """Return the directory and the files of a bag whose `AudioInfo` is only in the first file."""
    records, directory, files = list(bags.stream_audio(NOISE)), tmp_path / "bag", []
    directory.mkdir()
    boundaries = np.linspace(0, len(records), file_count + 1).astype(int)
    for index, (start, end) in enumerate(itertools.pairwise(boundaries)):
        file = get_storage_file(
            write_bag(tmp_path / f"part{index}", records[start:end], storage=storage)
        )
        files.append(file.rename(directory / f"bag_{index}{''.join(file.suffixes)}"))
    return directory, files


def write_metadata(directory, files):
    names = [file.name for file in files]
    text = f"rosbag2_bagfile_information:\n  relative_file_paths: {names}\n"
    (directory / "metadata.yaml").write_text(text)


@pytest.mark.parametrize("storage", bags.STORAGE_FORMATS)
def test_directory_and_bare_file_give_identical_audio_and_are_not_modified(tmp_path, storage):
    streams = bags.stream_audio(NOISE), bags.stream_odometry(10), bags.stream_images(10, 1, 80, 80)
    bag = write_bag(tmp_path / "bag", *streams, storage=storage)
    bag = bag.rename(tmp_path / f"run #1?{bag.suffix}")
    contents = read_file_contents(tmp_path)
    for path in {bag, get_storage_file(bag)}:
        with open_recording(path) as recording:
            assert recording.is_bag
            assert recording.seconds == pytest.approx(10, abs=0.2)
        chunks, warnings = read_items(path)
        np.testing.assert_array_equal(concatenate_samples(chunks), NOISE)
        assert {chunk.get_stamp_ns(0) for chunk in chunks} == {EPOCH_NS}
        assert not warnings
    assert read_file_contents(tmp_path) == contents


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.LZ4},
        {"compression": CompressionType.ZSTD},
        {"compression": CompressionType.NONE},
        {"use_chunking": False},
        {"repeat_channels": False, "repeat_schemas": False, "use_statistics": False},
        {"repeat_schemas": False},
    ],
    ids=str,
)
def test_reference_mcap_is_read_intact_and_truncated(tmp_path, options):
    streams = bags.stream_audio(NOISE), bags.stream_images(10, 5, 100, 100)
    path = write_reference_mcap(tmp_path, *streams, **options)
    np.testing.assert_array_equal(read_samples(path), NOISE)
    os.truncate(path, path.stat().st_size // 2)
    chunks, (warning,) = read_items(path)
    assert_chunks_match(chunks, NOISE)
    assert chunks[-1].end > 4.5 * RATE
    assert f"read up to {chunks[-1].end / RATE:.1f} s" in warning


@pytest.mark.parametrize(
    ("storage", "zero_count"),
    [
        *((storage, 0) for storage in bags.STORAGE_FORMATS),
        ("mcap", 5000),
        ("sqlite3", 5000),
        ("ros1", 5000),
    ],
)
def test_truncation_loses_only_the_end_and_warning_gives_the_time(tmp_path, storage, zero_count):
    samples = np.random.default_rng(1).integers(-99, 99, 50 * RATE) / 128  # more than one chunk
    bag = write_bag(tmp_path / "bag", bags.stream_audio(samples), storage=storage)
    file = get_storage_file(bag)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 9 // 10] + bytes(zero_count))
    if bag.is_dir():
        (bag / "metadata.yaml").unlink()
    chunks, warnings = read_items(bag)
    assert_chunks_match(chunks[:-1], samples)
    assert chunks[-1].end > 30 * RATE
    assert "cut off" in warnings[0]
    assert "ROS time 17000000" in warnings[0]


@pytest.mark.parametrize("message_seconds", [0.02, 0.1, 0.4])
def test_truncated_db3_is_read_to_the_truncation_at_any_length(tmp_path, message_seconds):
    samples = create_noise(70 * RATE)
    records = bags.stream_audio(samples, seconds=message_seconds)
    file = get_storage_file(write_bag(tmp_path / "bag", records, storage="sqlite3"))
    size = file.stat().st_size
    for fraction in (0.95, 0.7, 0.45, 0.2):
        os.truncate(file, int(size * fraction))
        chunks, (warning,) = read_items(file)
        assert_chunks_match(chunks, samples)
        ((_, sample_count),) = list_segments(chunks)
        assert sample_count / len(samples) == pytest.approx(fraction, abs=0.025)
        assert "cut off" in warning


@pytest.mark.parametrize("storage", ["mcap-storage", "ros1-lz4"])
def test_skipping_chunks_of_images_loses_no_audio(tmp_path, storage):
    streams = bags.stream_audio(NOISE, seconds=1), bags.stream_images(10, 2, 800, 600)
    bag = write_bag(tmp_path / "bag", *streams, storage=storage)
    np.testing.assert_array_equal(read_samples(bag), NOISE)


def test_active_ros1_bag_is_read(tmp_path):
    data = bytearray(write_noise_file(tmp_path / "bag", "ros1").read_bytes())
    chunk_offset = 13 + 4096
    (header_size,) = struct.unpack_from("<I", data, chunk_offset)
    # The recorder sets these three only when it closes the bag or the chunk.
    struct.pack_into("<Q", data, data.index(b"index_pos=") + len("index_pos="), 0)
    struct.pack_into("<I", data, data.index(b"size=") + len("size="), 0)
    struct.pack_into("<I", data, chunk_offset + 4 + header_size, 0)
    (tmp_path / "a.bag.active").write_bytes(data[:200_000])
    chunks, (warning,) = read_items(tmp_path / "a.bag.active")
    assert_chunks_match(chunks, NOISE)
    assert chunks[-1].end > 5.5 * RATE
    assert "cut off" in warning


def test_damaged_chunk_leaves_gap(tmp_path):
    path = write_reference_mcap(tmp_path, bags.stream_audio(NOISE))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)
    chunks, warnings = read_items(path)
    assert_chunks_match(chunks, NOISE)
    assert chunks[-1].end == len(NOISE)
    assert "bad chunk" in warnings[0]


def test_messages_in_write_ahead_log_are_read(tmp_path):
    file = write_noise_file(tmp_path / "live", "sqlite3")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.executescript("DELETE FROM messages; VACUUM; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows[:80])
        shutil.copytree(file.parent, tmp_path / "crashed")
    contents = read_file_contents(tmp_path / "crashed")
    np.testing.assert_array_equal(read_samples(tmp_path / "crashed"), NOISE[: 79 * 1600])
    assert read_file_contents(tmp_path / "crashed") == contents


def test_interrupted_transaction_is_rolled_back_in_a_copy(tmp_path):
    file = write_noise_file(tmp_path / "live", "sqlite3")
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE messages SET data = zeroblob(5000)")
        shutil.copytree(file.parent, tmp_path / "crashed")
    contents = read_file_contents(tmp_path / "crashed")
    np.testing.assert_array_equal(read_samples(tmp_path / "crashed"), NOISE)
    assert read_file_contents(tmp_path / "crashed") == contents


@pytest.mark.parametrize(
    ("storage", "metadata"),
    [("mcap", "intact"), ("mcap-file", "missing"), ("humble", "empty"), ("ros1", "missing")],
)
def test_split_bag_is_one_recording(tmp_path, storage, metadata):
    directory, files = write_split_bag(tmp_path, storage)
    (directory / "bag_0.regions.mcap").touch()
    if metadata == "intact":
        write_metadata(directory, files)
    elif metadata == "empty":
        (directory / "metadata.yaml").touch()
    chunks, warnings = read_items(directory)
    assert_chunks_match(chunks, NOISE)
    assert list_segments(chunks) == [(0, len(NOISE))]
    assert not warnings


def test_missing_and_empty_files_are_reported_and_leave_gaps(tmp_path):
    directory, files = write_split_bag(tmp_path, "mcap")
    write_metadata(directory, files)
    files[3].unlink()
    files[-1].write_bytes(b"")
    chunks, warnings = read_items(directory / "metadata.yaml")
    assert_chunks_match(chunks, NOISE)
    assert "bag_3 is missing" in warnings[0]
    assert "bag_10.mcap: is empty" in warnings[1]


def test_directory_of_unrelated_bags_is_rejected(tmp_path):
    for name in ("monday", "friday"):
        write_noise_file(tmp_path / name, "ros1")
    with pytest.raises(InputError, match=r"several bags.*friday"):
        read_items(tmp_path)


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.db3.zstd"])
def test_other_file_with_bag_suffix_is_rejected(tmp_path, name):
    (tmp_path / name).write_text("not a bag" * 99)
    with pytest.raises(InputError, match=f"{name}: is not an MCAP, sqlite3 or ROS 1 bag"):
        read_items(tmp_path / name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("storage", bags.STORAGE_FORMATS)
def test_fuzzed_bags_raise_only_input_error(tmp_path, storage):
    streams = (
        bags.stream_audio(NOISE[:800], seconds=0.002),
        bags.stream_odometry(0.2),
        bags.stream_transforms(0.2, lambda t: (t, 1), hertz=100),
    )
    file = get_storage_file(write_bag(tmp_path / "bag", *streams, storage=storage))
    original, rng, readable_count = np.fromfile(file, np.uint8), np.random.default_rng(0), 0
    used_offsets = np.flatnonzero((original != 0) & (original != ord(" ")))
    for trial in range(int(os.environ.get("FUZZ_TRIALS", 15))):
        data, count = original.copy(), trial % 8
        offsets = rng.choice(used_offsets, count) + rng.integers(0, 4, count)
        data[offsets.clip(max=len(data) - 1)] = rng.choice(
            [0, 255, *rng.integers(0, 256, 2)], count
        )
        data[: rng.integers(len(data)) if trial % 3 == 2 else None].tofile(file)
        try:
            chunks, _ = read_items(file, Chunk, poses=True)
        except InputError:
            continue
        assert all(a.end <= b.index for a, b in itertools.pairwise(chunks))
        readable_count += 1
    assert readable_count
