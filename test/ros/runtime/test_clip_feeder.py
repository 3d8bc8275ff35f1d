import numpy as np
import pytest
import soundfile

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.status import Status
from acoustic_regions.regions.labels import Event
from acoustic_regions.ros.runtime.clip_feeder import ClipFeeder
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.settings.events import EventClipSettings

# At 10 s by its stamp. Its indices are those of another process, and must not be used.
EVENT = Event(999 * RATE, 1000 * RATE, 10 * 10**9, region=0, surprise=9.0)


def create_feeder(directory, replayed):
    """Return a feeder and its queue of 200 s of audio, whose value is the second over 256."""
    chunks = [
        Chunk(np.full(RATE, second / 256, np.float32), second * RATE, second * 10**9)
        for second in range(200)
    ]
    queue = [Packet(chunk, replayed=replayed) for chunk in reversed(chunks)]
    settings = EventClipSettings(event_clip_directory=str(directory))
    return ClipFeeder(settings, lambda: [queue.pop()] if queue else []), queue


def test_replay_that_is_far_ahead_of_its_documents_keeps_its_clip(tmp_path):
    feeder, _ = create_feeder(tmp_path, replayed=True)
    feeder.drain_audio(Status.DEAF)
    feeder.record_events([EVENT], EVENT.stamp_ns)
    feeder.close()
    [path] = tmp_path.glob("*.wav")
    assert soundfile.read(path)[0][::RATE] * 256 == pytest.approx(range(6, 14), abs=0.01)


def test_live_audio_without_documents_does_not_accumulate(tmp_path):
    feeder, queue = create_feeder(tmp_path, replayed=False)
    feeder.drain_audio(Status.OK)
    assert not queue


def test_mute_ends_a_clip_without_the_queued_audio(tmp_path):
    feeder, _ = create_feeder(tmp_path, replayed=False)
    feeder.record_events([EVENT], EVENT.stamp_ns)
    feeder.drain_audio(Status.MUTED)
    [path] = tmp_path.glob("*.wav")
    assert soundfile.info(path).duration == 4


def test_unwritable_directory_is_reported_and_not_raised(tmp_path):
    (tmp_path / "file").touch()
    feeder, _ = create_feeder(tmp_path / "file", replayed=False)
    feeder.record_events([EVENT], EVENT.stamp_ns)
    feeder.close()
    assert str(tmp_path / "file") in feeder.error
