import os
import tracemalloc

import numpy as np
import pytest

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.recording import list_audio_files, open_recording, read_samples
from acoustic_regions.common.errors import InputError
from support import bags
from support.signals import read_items
from support.sound_files import write_media_file, write_sound_file

# Exactly representable in 8 bits.
NOISE = np.random.default_rng(0).integers(-100, 100, 3 * RATE).astype(np.float32) / 128


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", name) for name in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *((name, "PCM_24") for name in ("WAVEX", "RF64", "W64", "FLAC", "AIFF", "CAF")),
    ],
)
def test_lossless_formats_give_identical_samples(tmp_path, container, subtype):
    path = write_sound_file(tmp_path / "sound", NOISE, format=container, subtype=subtype)
    np.testing.assert_array_equal(read_samples(path), NOISE)


def test_lossless_files_and_bag_at_48_khz_give_identical_samples(tmp_path):
    array = np.stack([0 * NOISE, NOISE, *[-NOISE] * 14], axis=1)
    paths = [
        write_sound_file(tmp_path / "stereo.flac", array[:, 1:3], 48_000),
        write_sound_file(tmp_path / "array.wav", array, 48_000),
        write_sound_file(tmp_path / "big_endian.wav", NOISE, 48_000, endian="BIG"),
        write_media_file(tmp_path / "alac.m4a", "alac", NOISE),
        bags.write_bag(
            tmp_path / "bag", bags.stream_audio(array[:, :2], rate=48_000, seconds=0.01)
        ),
    ]
    expected = read_samples(write_sound_file(tmp_path / "mono.wav", NOISE, 48_000))
    for path in paths:
        np.testing.assert_array_equal(read_samples(path), expected)


def test_nan_is_zeroed_with_warning(tmp_path):
    samples = np.where(np.arange(len(NOISE)) == 9, np.nan, NOISE)
    chunks, (warning,) = read_items(write_sound_file(tmp_path / "a.wav", samples, subtype="FLOAT"))
    assert chunks[0].samples[9] == 0
    assert "1 samples were NaN" in warning


@pytest.mark.parametrize(
    "stem", ["12:30 café", "concat:a|b", "-%d?#", os.fsdecode(b"caf\xe9")], ids=ascii
)
def test_file_name_is_not_interpreted(tmp_path, monkeypatch, stem):
    monkeypatch.chdir(tmp_path)
    paths = [write_sound_file(tmp_path / name, NOISE) for name in ("a.WAV", "a.flac")]
    for storage in ("mcap", "sqlite3", "ros1"):
        bag = bags.write_bag(tmp_path / storage, bags.stream_audio(NOISE), storage=storage)
        paths.append(bags.get_storage_file(bag))
    for path in paths:
        np.testing.assert_array_equal(read_samples(path.rename(stem + path.suffix)), NOISE)


@pytest.mark.parametrize(
    ("name", "create_input", "cause"),
    [
        ("a.wav", lambda path: None, "no such file"),
        ("a.wav", lambda path: path.touch(), "is empty"),
        ("a.wav", lambda path: write_sound_file(path, NOISE[:0]), "holds no audio"),
        ("a.wav", lambda path: path.write_text("start,end\n" * 99), "is not audio"),
        ("a.mp3", lambda path: path.write_text("start,end\n" * 99), "is not audio"),
        ("a.wav", lambda path: write_sound_file(path, NOISE, 10), "sample rate .* got 10 Hz"),
        ("a.mp4", lambda path: write_media_file(path, None, None, video=True), "no audio stream"),
        ("directory", lambda path: path.mkdir(), "no bag in it"),
        ("pipe", os.mkfifo, "neither a file nor a directory"),
    ],
)
def test_unreadable_input_error_names_path_and_cause(tmp_path, name, create_input, cause):
    create_input(tmp_path / name)
    with pytest.raises(InputError, match=f"^{tmp_path / name}: .*{cause}"):
        read_items(tmp_path / name)


def test_peak_memory_does_not_grow_with_file_length(tmp_path):
    peaks = []
    for repeat_count in (20, 100):
        path = write_sound_file(tmp_path / "a.wav", np.tile(NOISE, repeat_count), 48_000)
        with open_recording(path) as recording:
            chunks = iter(recording)
            sample_count = len(next(chunks).samples)
            tracemalloc.start()
            assert sample_count + sum(len(chunk.samples) for chunk in chunks) == repeat_count * RATE
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_directory_search_finds_sound_files_and_every_kind_of_bag(tmp_path):
    expected = ["a.WAV", "bag", "day_1.bag", "night_2.bag", "split", "sub/b.flac", "sub/c.mcap"]
    files = [name for name in expected if "." in name]
    files += ["bag/metadata.yaml", "bag/bag_0.db3", "split/run_0.mcap", "split/run_1.mcap"]
    files += ["notes.txt", "._a.wav", ".hidden/d.bag", "sub/c.regions.mcap"]
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list_audio_files([tmp_path, tmp_path / "a.WAV"]) == [
        tmp_path / name for name in expected
    ]
    with pytest.raises(InputError, match="missing: no such file"):
        list_audio_files([tmp_path / "missing"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["wav", "rf64", "w64", "flac", "ogg", "mp3"])
def test_fuzzed_files_raise_only_input_error(tmp_path, suffix):
    path, rng, readable_count = tmp_path / f"a.{suffix}", np.random.default_rng(0), 0
    original = np.fromfile(write_sound_file(path, NOISE[:RATE]), np.uint8)
    for _ in range(int(os.environ.get("FUZZ_TRIALS", 80))):
        data = original[: rng.choice([len(original), rng.integers(1, len(original))])].copy()
        end = min(len(data), rng.choice([60, 120, len(data)]))
        data[rng.integers(0, end, 3)] = rng.integers(0, 256, 3)
        data.tofile(path)
        try:
            assert np.isfinite(read_samples(path)).all()
            readable_count += 1
        except InputError:
            continue
    assert readable_count
