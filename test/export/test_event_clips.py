import tracemalloc

import numpy as np
import pytest
import soundfile

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE, Chunk
from acoustic_regions.common.errors import OutputError
from acoustic_regions.export.event_clips import EventClipRecorder
from acoustic_regions.regions.labels import Event
from acoustic_regions.settings.events import EventClipSettings

SAMPLES = (np.random.default_rng(0).integers(-9000, 9000, 100 * RATE) / 32768).astype(np.float32)


def make_recorder(directory, **settings):
    return EventClipRecorder(EventClipSettings(str(directory), **settings))


def make_chunk(start, end):
    return Chunk(SAMPLES[start:end], start, start * NS_PER_SAMPLE)


def make_event(seconds):
    return Event((seconds - 1) * RATE, seconds * RATE, seconds * 10**9, 0, 5.0)


def record_stream(recorder, event_seconds, chunk_samples=RATE):
    paths = []
    for start in range(0, len(SAMPLES), chunk_samples):
        chunk = make_chunk(start, start + chunk_samples)
        paths += recorder.push(chunk)
        for seconds in event_seconds:
            if chunk.index < seconds * RATE <= chunk.end:
                paths += recorder.record_event(make_event(seconds))
    return paths + recorder.flush()


def read_clip(path):
    return soundfile.read(path, dtype="float32")[0]


def test_default_settings_write_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert record_stream(EventClipRecorder(EventClipSettings()), [10]) == []
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("chunk_samples", [1601, 7 * RATE, len(SAMPLES)])
def test_clips_hold_the_samples_around_each_event_for_any_chunking(tmp_path, chunk_samples):
    paths = record_stream(make_recorder(tmp_path), [2, 70, 98], chunk_samples)
    assert paths[1].name == "event-000001-at-70.000.wav"
    for path, (start, end) in zip(paths, [(0, 6), (66, 74), (94, 100)], strict=True):
        np.testing.assert_array_equal(read_clip(path), SAMPLES[start * RATE : end * RATE])


def test_lost_audio_is_silence_and_a_restarted_stream_is_not_mixed_in(tmp_path):
    recorder = make_recorder(tmp_path)
    recorder.push(make_chunk(0, 2 * RATE))
    recorder.push(make_chunk(3 * RATE, 5 * RATE))
    recorder.record_event(make_event(4))
    (path,) = recorder.push(make_chunk(0, 20 * RATE))
    expected = SAMPLES[: 5 * RATE].copy()
    expected[2 * RATE : 3 * RATE] = 0
    np.testing.assert_array_equal(read_clip(path), expected)


def test_quota_deletes_only_the_oldest_clips_across_restarts(tmp_path):
    user_file = tmp_path / "event-notes.wav"
    user_file.write_bytes(bytes(2_000_000))
    record_stream(make_recorder(tmp_path, event_clip_megabytes=1), [50, 60, 70])
    paths = record_stream(make_recorder(tmp_path, event_clip_megabytes=1), [10, 20, 30, 40])
    assert set(tmp_path.iterdir()) == {user_file, *paths[-3:]}
    assert sum(path.stat().st_size for path in paths[-3:]) <= 1e6


def test_unwritable_directory_raises_output_error_and_drops_one_clip(tmp_path):
    directory = tmp_path / "clips"
    directory.touch()
    recorder = make_recorder(directory)
    recorder.push(make_chunk(0, 30 * RATE))
    with pytest.raises(OutputError, match="clips"):
        recorder.record_event(make_event(10))
    directory.unlink()
    assert len(recorder.record_event(make_event(20))) == 1


def test_memory_does_not_grow_with_uptime(tmp_path):
    recorder = make_recorder(tmp_path)
    tracemalloc.start()
    for second in range(600):
        recorder.push(Chunk(SAMPLES[:RATE].copy(), second * RATE, second * 10**9))
    allocated_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert allocated_bytes < 70 * RATE * SAMPLES.itemsize
