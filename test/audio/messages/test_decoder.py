import array
import contextlib
import itertools

import numpy as np
import pytest

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.messages import AudioDecoder
from acoustic_regions.common.errors import InputError
from support import bags
from support.bags import EPOCH_NS, Fields
from support.signals import (
    assert_is_tone,
    concatenate_samples,
    create_noise,
    create_tone,
    list_gaps,
)

STEREO = create_noise(3 * RATE, 2)
MONO = STEREO[:, :1]
TONE = create_tone()
VALUES = np.array([-1, -0.5, 0, 0.25, 127 / 128])


def decode_blocks(*streams, decoder=None):
    decoder, blocks = decoder or AudioDecoder("/audio"), []
    for record in itertools.chain(*streams):
        blocks += decoder.push(record.message, record.time_ns)
    return blocks + decoder.flush()


def decode_samples(*streams, decoder=None):
    return concatenate_samples(decode_blocks(*streams, decoder=decoder))


def decode_messages(*messages):
    return decode_samples(bags.Record(EPOCH_NS, "", "", message) for message in messages)[:, 0]


def encode_values(bits, size, signed=True, byte_order="little"):
    integers = [int((value + (not signed)) * 2 ** (bits - 1)) for value in VALUES]
    return b"".join(value.to_bytes(size, byte_order, signed=signed) for value in integers)


@pytest.mark.parametrize("kind", bags.MESSAGE_KINDS)
def test_each_type_gives_samples_rate_and_start_stamp(kind):
    blocks = decode_blocks(bags.stream_audio(STEREO, kind, rate=48_000, seconds=0.01))
    np.testing.assert_array_equal(concatenate_samples(blocks), STEREO)
    assert {block.rate for block in blocks} == {48_000}
    assert [block.stamp_ns for block in blocks] == [EPOCH_NS + n * 10**7 for n in range(100)]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("float", VALUES.astype("<f4").tobytes()),
        ("double", VALUES.astype("<f8").tobytes()),
        ("signed_padded_24", encode_values(24, 4)),
        ("unsigned_padded_24", encode_values(24, 4, signed=False)),
        *((f"signed_{bits}", encode_values(bits, bits // 8)) for bits in (8, 16, 24, 32)),
        *((f"unsigned_{bits}", encode_values(bits, bits // 8, False)) for bits in (8, 16, 24, 32)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_audio_utils_format_is_decoded(name, data):
    _, message = bags.create_audio_message("audio_utils", VALUES[:, None])
    message.format, message.data = name, array.array("B", data)
    np.testing.assert_array_equal(decode_messages(message), VALUES)


@pytest.mark.parametrize(
    ("code", "field", "values"),
    [
        (1, "float32", array.array("f", VALUES)),
        (2, "int32", array.array("i", encode_values(32, 4))),
        (8, "int16", array.array("h", encode_values(16, 2))),
        (16, "int8", array.array("b", encode_values(8, 1))),
        (32, "uint8", list(encode_values(8, 1, signed=False))),
    ],
)
def test_mgonzs13_format_is_decoded(code, field, values):
    _, message = bags.create_audio_message("mgonzs13", VALUES[:, None])
    message.audio.info.format = code
    message.audio.audio_data = Fields(**{f"{field}_data": values})
    np.testing.assert_array_equal(decode_messages(message), VALUES)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("S16BE", encode_values(16, 2, byte_order="big")),
        ("U16BE", encode_values(16, 2, signed=False, byte_order="big")),
        ("S24BE", encode_values(24, 3, byte_order="big")),
        ("S24_32BE", encode_values(24, 4, byte_order="big")),
        ("s32le", encode_values(32, 4)),
        ("F32BE", VALUES.astype(">f4").tobytes()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_gstreamer_format_is_decoded(name, data):
    info = bags.create_info_record(sample_format=name, coding="WAVE").message
    np.testing.assert_array_equal(decode_messages(info, Fields(data=data)), VALUES)


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        ("foxglove", {"format": "opus"}, "one of pcm-s16, got 'opus'"),
        ("foxglove", {"sample_rate": 0}, "sample rate .* got 0 Hz"),
        ("foxglove", {"number_of_channels": 0}, "channel count .* got 0"),
        ("foxglove", {"data": b"odd"}, "whole frames of 4 bytes .* got 3 bytes"),
        ("audio_utils", {"format": ""}, "got ''"),
        ("chunk", {"channels": 7}, "whole frames"),
    ],
)
def test_invalid_message_raises_and_later_messages_are_decoded(kind, fields, cause):
    decoder, (_, message) = AudioDecoder("/mic"), bags.create_audio_message(kind, STEREO)
    vars(message).update(fields)
    with pytest.raises(InputError, match=f"/mic: .*{cause}"):
        decoder.push(message, EPOCH_NS)
    samples = decode_samples(bags.stream_audio(STEREO, kind), decoder=decoder)
    np.testing.assert_array_equal(samples, STEREO)


def test_audio_is_buffered_until_audio_info_arrives():
    info, *records = bags.stream_audio(STEREO)
    decoder = AudioDecoder("/audio")
    assert not decode_blocks(records[:20], decoder=decoder)
    assert "no AudioInfo on /audio_info" in decoder.problem
    np.testing.assert_array_equal(decode_samples([info], records[20:], decoder=decoder), STEREO)
    assert decoder.problem is None


def test_unannounced_audio_is_dropped_and_problem_suggests_formats():
    decoder = AudioDecoder("/audio")
    records = list(bags.stream_audio(STEREO, "bare", 44_100, 0.01, announce=False, repeats=12))
    bursts = [each._replace(time_ns=each.time_ns // 50_000_000 * 50_000_000) for each in records]
    assert not decode_blocks(bursts[:700], bursts[800:], decoder=decoder)
    assert decoder.lost_chunks > 250
    assert "set audio_format" in decoder.problem
    assert "000 bytes/s arrive, which fits s16le:44100:2, " in decoder.problem


def test_audio_format_applies_until_audio_info_overrides_it():
    decoder = AudioDecoder("/audio", audio_format=" S16LE:16000:2")
    records = bags.stream_audio(STEREO, "bare", announce=False)
    np.testing.assert_array_equal(decode_samples(records, decoder=decoder), STEREO)
    assert not decoder.warning
    records = bags.stream_audio(MONO, "bare", start_ns=EPOCH_NS + 5 * 10**9)
    np.testing.assert_array_equal(decode_samples(records, decoder=decoder), MONO)
    assert "s16le:16000:2 is ignored, since AudioInfo announces s16le:16000:1" in decoder.warning


@pytest.mark.parametrize("field", ["channels", "sample_rate", "sample_format"])
def test_audio_info_without_required_field_needs_audio_format(field):
    info, *records = bags.stream_audio(STEREO)
    delattr(info.message, field)
    decoder = AudioDecoder("/audio")
    assert not decode_blocks([info], records, decoder=decoder)
    assert f"lacks {field}; set audio_format" in decoder.problem
    decoder = AudioDecoder("/audio", audio_format="s16le:16000:2")
    np.testing.assert_array_equal(decode_samples([info], records, decoder=decoder), STEREO)


@pytest.mark.parametrize("field", ["bitrate", "coding_format"])
def test_audio_info_without_optional_field_is_used(field):
    info, *records = bags.stream_audio(STEREO)
    delattr(info.message, field)
    np.testing.assert_array_equal(decode_samples([info], records), STEREO)


def test_unsupported_coding_after_pcm_stops_decoding():
    decoder, info = AudioDecoder("/audio"), bags.create_info_record(coding="flac")
    records = list(bags.stream_audio(STEREO))
    assert len(decode_blocks(records[:11], [info], records[11:], decoder=decoder)) == 10
    assert "got 'flac'" in decoder.problem


@pytest.mark.parametrize("coding", ["mp3", "wave", None])
def test_mp3_is_decoded_regardless_of_audio_info(coding):
    blocks = decode_blocks(bags.stream_mp3(TONE, coding=coding))
    assert_is_tone(concatenate_samples(blocks))
    assert len(concatenate_samples(blocks)) >= len(TONE)
    assert not list_gaps(blocks)


@pytest.mark.parametrize("coding", ["mp3", "wave"])
@pytest.mark.parametrize("size", [100, 4096, 10**6])
def test_mp3_split_at_any_offset_is_decoded(size, coding):
    data = b"".join(bags.encode_mp3_frames(TONE))[777:]
    messages = [Fields(data=data[start : start + size]) for start in range(0, len(data), size)]
    assert_is_tone(decode_messages(bags.create_info_record(coding=coding).message, *messages))


def test_lost_mp3_frames_leave_gap():
    records = list(bags.stream_mp3(TONE))
    assert list_gaps(decode_blocks(records[:30], records[32:])) == [2 * 576]


def test_restart_as_mp3_is_detected_before_audio_info():
    restarted = bags.stream_mp3(TONE, coding=None, start_ns=EPOCH_NS + 5 * 10**9)
    samples = decode_samples(bags.stream_audio(MONO), restarted)
    np.testing.assert_array_equal(samples[: len(MONO)], MONO)
    assert_is_tone(samples[len(MONO) :])


def test_restart_as_pcm_is_followed():
    restarted = bags.stream_audio(MONO, start_ns=EPOCH_NS + 5 * 10**9)
    samples = decode_samples(bags.stream_mp3(TONE), restarted)
    np.testing.assert_array_equal(samples[-len(MONO) :], MONO)


@pytest.mark.parametrize("amplitude", [2, 20, 300, 30_000])
def test_pcm_with_mp3_sync_words_is_not_detected_as_mp3(amplitude):
    values = np.random.default_rng(0).integers(-amplitude, amplitude, (100, 1600))
    values[:, :2] = np.frombuffer(b"\xff\xfb\x90\x00", "<i2")
    samples = values.reshape(-1, 1) / 32768
    np.testing.assert_array_equal(decode_samples(bags.stream_audio(samples)), samples)


def test_pcm_announced_as_mp3_raises():
    info = bags.create_info_record(coding="mp3")
    with pytest.raises(InputError, match="expected MP3"):
        decode_blocks([info], bags.stream_audio(STEREO, announce=False))


@pytest.mark.parametrize("kind", bags.MESSAGE_KINDS)
def test_lost_messages_are_counted_and_leave_gap(kind):
    records = list(bags.stream_audio(STEREO, kind))
    decoder = AudioDecoder("/audio", block_seconds=1)
    assert list_gaps(decode_blocks(records[:12], records[15:], decoder=decoder)) == [4800]
    assert decoder.lost_chunks == 3


@pytest.mark.parametrize("kind", bags.MESSAGE_KINDS)
def test_duplicate_messages_are_dropped_and_counted(kind):
    decoder, records = AudioDecoder("/audio"), list(bags.stream_audio(STEREO, kind))
    copies = [record._replace(time_ns=record.time_ns + 10**6) for record in records]
    blocks = decode_blocks(*zip(records, copies, strict=True), decoder=decoder)
    np.testing.assert_array_equal(concatenate_samples(blocks), STEREO)
    assert not list_gaps(blocks)
    assert (decoder.duplicate_count, decoder.lost_chunks) == (30, 0)


@pytest.mark.parametrize("kind", ["bare", "stamped"])
@pytest.mark.parametrize("period", [MONO[:160], 0 * MONO[:160]], ids=["periodic", "silent"])
def test_repeating_signal_is_not_duplicate(kind, period):
    samples = np.tile(period, (100, 1))
    np.testing.assert_array_equal(
        decode_samples(bags.stream_audio(samples, kind, seconds=0.01)), samples
    )


def test_looped_replay_is_not_duplicate():
    records = list(bags.stream_audio(MONO))
    np.testing.assert_array_equal(decode_samples(records, records), np.tile(MONO, (2, 1)))


def test_zero_stamp_falls_back_to_arrival_time():
    records = list(bags.stream_audio(STEREO, "mgonzs13"))
    for record in records:
        record.message.header = bags.create_header(0)
    assert decode_blocks(records)[0].stamp_ns == EPOCH_NS


def test_zero_arrival_time_is_unset_and_causes_no_gap():
    start_ns, decoder = 5000 * 10**9, AudioDecoder("/audio", block_seconds=2)
    records = list(bags.stream_audio(MONO, "bare", start_ns=start_ns))
    early = [record._replace(time_ns=0) for record in records[:11]]
    blocks = decode_blocks(early, records[11:], decoder=decoder)
    assert [(block.index, block.stamp_ns) for block in blocks] == [(0, 0), (RATE, start_ns + 10**9)]
    assert decoder.lost_chunks == 0


def test_muting_is_not_counted_as_loss():
    records, decoder = list(bags.stream_audio(STEREO, "chunk")), AudioDecoder("/audio")
    vars(records[5].message).update(muted=True, samples=[])
    decode_blocks(records[:6], decoder=decoder)
    assert decoder.muted
    decode_blocks(records[9:], decoder=decoder)
    assert not decoder.muted
    assert decoder.lost_chunks == 0


def test_rate_change_is_followed():
    restarted = bags.stream_audio(STEREO, rate=48_000, start_ns=EPOCH_NS + 3 * 10**9)
    blocks = decode_blocks(bags.stream_audio(STEREO), restarted)
    assert [block.rate for block in blocks] == [RATE] * 30 + [48_000] * 10


def test_fuzzed_messages_raise_only_input_error():
    rng, mp3, block_count = np.random.default_rng(0), b"".join(bags.encode_mp3_frames(TONE)), 0
    for _ in range(60):
        decoder = AudioDecoder("/audio", rng.choice([0, 0.1]))
        for _ in range(40):
            start = rng.integers(len(mp3))
            data = bytearray(mp3[start : start + rng.choice([0, 1, 96, 9000])])
            for index in rng.integers(0, len(data), 5) if data else ():
                data[index] = rng.integers(256)
            rate, channels = rng.choice([0, 8000, 44_100, 2**32 - 1]), rng.choice([0, 1, 2, 3])
            stamp_ns = int(rng.choice([0, EPOCH_NS, rng.integers(2**61)]))
            kind = rng.choice(bags.MESSAGE_KINDS)
            _, message = bags.create_audio_message(kind, STEREO[:6], 1, 0, stamp_ns)
            vars(message).update(data=data, sample_rate=rate, index=rng.integers(2**63))
            if rng.random() < 0.2:
                sample_format = rng.choice(["S16LE", "F64BE", "U24LE", "?"])
                coding = rng.choice(["mp3", "wave", ""])
                message = bags.create_info_record(0, rate, channels, sample_format, coding).message
            with contextlib.suppress(InputError):
                block_count += len(decoder.push(message, stamp_ns))
            assert (decoder.problem or "/audio").startswith("/audio")
        with contextlib.suppress(InputError):
            decoder.flush()
    assert block_count > 100
