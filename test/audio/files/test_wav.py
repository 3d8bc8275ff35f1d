import signal
import struct

import numpy as np
import pytest

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.recording import read_samples
from support.signals import (
    assert_is_tone,
    concatenate_samples,
    create_noise,
    create_tone,
    read_items,
)
from support.sound_files import write_sound_file

NOISE = create_noise(3 * RATE)
NOISE_24_BITS = np.random.default_rng(0).integers(-(2**21), 2**21, 3 * RATE)
INTEGER_GUID = bytes.fromhex("0100000000001000800000aa00389b71")


def write_padded_wav(path, integers, sample_bytes, bits, valid_bits=None):
    """Write mono `integers` in `sample_bytes` each. `valid_bits` selects the extensible header."""
    data = b"".join(
        int(value).to_bytes(8, "little", signed=True)[:sample_bytes] for value in integers
    )
    tag = 0xFFFE if valid_bits else 1
    fields = struct.pack("<HHIIHH", tag, 1, RATE, RATE * sample_bytes, sample_bytes, bits)
    if valid_bits:
        fields += struct.pack("<HHI", 22, valid_bits, 0) + INTEGER_GUID
    body = struct.pack("<4s4sI", b"WAVE", b"fmt ", len(fields)) + fields
    body += struct.pack("<4sI", b"data", len(data)) + data
    path.write_bytes(struct.pack("<4sI", b"RIFF", len(body)) + body)
    return path


def overwrite_data_size(path, data_bytes):
    """Make the header of a RIFF or RF64 file declare `data_bytes` of audio."""
    content = bytearray(path.read_bytes())
    size_offset = content.index(b"data") + 4
    if content.startswith(b"RF64"):
        struct.pack_into(
            "<QQQ", content, 20, data_bytes and data_bytes + size_offset - 4, data_bytes, 0
        )
    else:
        struct.pack_into("<I", content, 4, min(data_bytes + size_offset - 4, 2**32 - 1))
        struct.pack_into("<I", content, size_offset, data_bytes)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("sample_bytes", "bits", "valid_bits", "signal_bits", "shift"),
    [
        pytest.param(4, 32, 24, 24, 8, id="extensible_24_in_32"),
        pytest.param(4, 32, 16, 16, 16, id="extensible_16_in_32"),
        pytest.param(3, 24, 16, 16, 8, id="extensible_16_in_24"),
        pytest.param(3, 24, 20, 20, 4, id="extensible_20_in_24"),
        pytest.param(2, 12, None, 12, 4, id="12_in_16"),
        pytest.param(3, 20, None, 20, 4, id="20_in_24"),
        pytest.param(4, 24, None, 24, 8, id="left_aligned_24_in_32"),
        pytest.param(4, 24, None, 24, 0, id="arecord_s24_le"),
        pytest.param(4, 24, None, 16, 8, id="arecord_s24_le_from_16_bit_converter"),
    ],
)
def test_valid_bits_below_container_size_decode_exactly(
    tmp_path, sample_bytes, bits, valid_bits, signal_bits, shift
):
    integers = NOISE_24_BITS >> 24 - signal_bits
    path = write_padded_wav(tmp_path / "a.wav", integers << shift, sample_bytes, bits, valid_bits)
    chunks, warnings = read_items(path)
    np.testing.assert_array_equal(concatenate_samples(chunks), integers / 2 ** (signal_bits - 1))
    assert not warnings


def test_right_aligned_samples_need_no_sign_extension(tmp_path):
    path = write_padded_wav(tmp_path / "a.wav", NOISE_24_BITS & 0xFFFFFF, 4, 24)
    np.testing.assert_array_equal(read_samples(path), NOISE_24_BITS / 2**23)


@pytest.mark.parametrize("declared_bytes", [0, 3200, 0x7FFFFFFF, 0xFFFFFFFF])
@pytest.mark.parametrize(
    ("container", "subtype"),
    [("WAV", "PCM_16"), ("WAV", "FLOAT"), ("WAVEX", "PCM_24"), ("RF64", "PCM_16")],
)
def test_stale_sizes_are_ignored(tmp_path, container, subtype, declared_bytes):
    stereo = np.stack([NOISE, -NOISE], axis=1)
    path = write_sound_file(tmp_path / "a.wav", stereo, format=container, subtype=subtype)
    overwrite_data_size(path, declared_bytes)
    path.write_bytes(path.read_bytes() + b"\x01")  # a partial frame
    np.testing.assert_array_equal(read_samples(path), NOISE)


def test_stale_size_of_compressed_wav_is_ignored(tmp_path):
    path = write_sound_file(tmp_path / "a.wav", create_tone(), subtype="ULAW")
    overwrite_data_size(path, 800)
    assert_is_tone(read_samples(path))


@pytest.mark.parametrize("name", [b"LIST", b"cue ", b"_PMX"])
def test_trailing_chunk_is_not_audio_and_need_not_be_utf8(tmp_path, name):
    path = write_sound_file(tmp_path / "a.wav", NOISE)
    tags = b"INFOINAM" + struct.pack("<I", 2000) + b"\xe9" * 1999 + b"\0"
    path.write_bytes(path.read_bytes() + name + struct.pack("<I", len(tags)) + tags)
    np.testing.assert_array_equal(read_samples(path), NOISE)


@pytest.mark.parametrize("declared_bytes", [None, 0])
def test_exception_from_signal_handler_is_never_swallowed(tmp_path, declared_bytes):
    path = write_sound_file(tmp_path / "a.wav", np.tile(NOISE, 20))
    if declared_bytes is not None:
        overwrite_data_size(path, declared_bytes)

    def raise_interrupt(*_):
        raise KeyboardInterrupt

    def read_until_interrupted(cpu_seconds):
        # It repeats, because Python discards an exception that is raised in a finalizer.
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds, 0.5)
        for _ in range(1000):
            assert len(read_samples(path)) == 20 * len(NOISE)

    previous_handler = signal.signal(signal.SIGPROF, raise_interrupt)
    try:
        for cpu_seconds in np.linspace(0.001, 0.01, 20):
            with pytest.raises(KeyboardInterrupt):
                read_until_interrupted(cpu_seconds)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)
