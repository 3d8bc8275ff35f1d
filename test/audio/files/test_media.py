import os

import numpy as np
import pytest

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.recording import read_samples
from support import bags
from support.signals import (
    assert_chunks_match,
    assert_is_tone,
    concatenate_samples,
    create_noise,
    create_tone,
    list_gaps,
    read_items,
)
from support.sound_files import write_media_file, write_sound_file

NOISE = create_noise(15 * RATE)


def assert_contains_tone(path):
    chunks, warnings = read_items(path)
    samples = concatenate_samples(chunks)
    assert_is_tone(samples)
    assert chunks[-1].end == len(samples) == pytest.approx(3 * RATE, abs=0.1 * RATE)
    assert not warnings


@pytest.mark.parametrize(
    ("suffix", "subtype", "rate", "channel_count"),
    [
        ("ogg", None, 44_100, 1),
        ("ogg", None, RATE, 8),
        ("wav", "ULAW", 8000, 1),
        ("wav", "IMA_ADPCM", RATE, 1),
    ],
)
def test_lossy_sound_file_decodes_without_gap(tmp_path, suffix, subtype, rate, channel_count):
    samples = np.tile(create_tone(rate), (channel_count, 1)).T
    assert_contains_tone(write_sound_file(tmp_path / f"a.{suffix}", samples, rate, subtype=subtype))


@pytest.mark.parametrize(
    ("suffix", "codec", "video"),
    [
        ("opus", "libopus", False),
        ("mp3", "libmp3lame", False),
        ("m4a", "aac", False),
        ("mp4", "aac", True),
        ("mkv", "libopus", True),
    ],
)
def test_media_container_decodes_without_gap(tmp_path, suffix, codec, video):
    assert_contains_tone(
        write_media_file(tmp_path / f"a.{suffix}", codec, create_tone(48_000), video=video)
    )


def test_truncated_flac_gives_intact_audio_and_warning(tmp_path):
    path = write_sound_file(tmp_path / "a.flac", NOISE)
    os.truncate(path, path.stat().st_size * 2 // 3)
    chunks, (warning,) = read_items(path)
    assert chunks[-1].end > 9 * RATE
    assert_chunks_match(chunks, NOISE)
    assert warning.startswith(f"{path}: damaged or cut off")


def test_damage_in_mid_file_leaves_gap(tmp_path):
    path = write_sound_file(tmp_path / "a.flac", NOISE)
    data = bytearray(path.read_bytes())
    data[100_000:110_000] = bytes(10_000)
    path.write_bytes(data)
    chunks, warnings = read_items(path)
    assert chunks[-1].end == len(NOISE)
    assert list_gaps(chunks)
    assert warnings


def test_concatenated_mp3_files_of_two_rates_are_both_decoded(tmp_path):
    frames = [
        frame
        for rate in (RATE, 48_000)
        for frame in bags.encode_mp3_frames(create_tone(rate), rate)
    ]
    (tmp_path / "a.mp3").write_bytes(b"".join(frames))
    assert len(read_samples(tmp_path / "a.mp3")) == pytest.approx(6 * RATE, abs=0.3 * RATE)
