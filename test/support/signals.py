"""Test signals for the audio sources, and checks of what is decoded from them."""

import itertools

import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.recording import open_recording
from acoustic_regions.settings.audio import AudioSettings, BagSettings

_TONE_HZ = 440


def create_noise(*shape, seed=0):
    """Return white noise that is exactly representable in 16 bits."""
    return np.random.default_rng(seed).integers(-3000, 3000, shape).astype(np.float32) / 32768


def create_tone(rate=RATE, seconds=3):
    return 0.3 * np.sin(2 * np.pi * _TONE_HZ * np.arange(seconds * rate) / rate)


def assert_is_tone(samples):
    """Check the second second of 16 kHz `samples` against `create_tone`."""
    spectrum = np.abs(np.fft.rfft(samples.ravel()[RATE : 2 * RATE])) ** 2
    assert spectrum[_TONE_HZ] > 0.99 * spectrum.sum()


def concatenate_samples(blocks):
    return np.concatenate([block.samples for block in blocks])


def list_gaps(blocks):
    """Return the frame count of each gap between `Chunk` or `Pcm` blocks."""
    steps = (b.index - a.index - len(a.samples) for a, b in itertools.pairwise(blocks))
    return [step for step in steps if step]


def list_segments(blocks):
    """Return the index and the frame count of each contiguous run of `blocks`."""
    segments = []
    for block in blocks:
        if segments and sum(segments[-1]) == block.index:
            segments[-1] = segments[-1][0], segments[-1][1] + len(block.samples)
        else:
            segments.append((block.index, len(block.samples)))
    return segments


def assert_chunks_match(chunks, expected):
    """Check that each chunk equals `expected` at its index."""
    for chunk in chunks:
        np.testing.assert_array_equal(chunk.samples, expected[chunk.index : chunk.end])


def read_items(path, item_type=Chunk, poses=False, **settings):
    """Return a recording's items of `item_type`, and its warnings."""
    audio, bag = AudioSettings.from_values(settings), BagSettings.from_values(settings)
    with open_recording(path, audio, bag, poses) as recording:
        return [item for item in recording if isinstance(item, item_type)], recording.warnings
