"""Lets two stages that analyse the same audio compute each mel frame once."""

from functools import lru_cache
from typing import Protocol

import numpy as np

from acoustic_regions.audio.mfcc import Mfcc
from acoustic_regions.common.arrays import Floats

BLOCK_FRAMES = 10
# About 7 s of audio. A stage that lags further behind the other computes its own frames.
_CACHED_BLOCK_COUNT = 16


class MelCache:
    """Memoizes the mel power of recent blocks of `BLOCK_FRAMES` frames.

    The key is the block's samples, so the output is that of `mfcc` whichever stage calls first,
    and also after one stage has dropped audio.
    """

    def __init__(self, mfcc: Mfcc) -> None:
        self._mfcc = mfcc
        self._get_block_power = lru_cache(_CACHED_BLOCK_COUNT)(self._compute_block_power)

    def compute_mel_power(self, samples: Floats) -> Floats:
        """Return the (frames, bands) power of float32 `samples`, which span whole blocks."""
        spec = self._mfcc.spec
        step, overlap = BLOCK_FRAMES * spec.hop_samples, spec.window_samples - spec.hop_samples
        return np.concatenate(
            [
                self._get_block_power(samples[start : start + step + overlap].tobytes())
                for start in range(0, len(samples) - overlap, step)
            ]
        )

    def _compute_block_power(self, sample_bytes: bytes) -> Floats:
        self._mfcc.reset()
        return self._mfcc.compute_mel_power(np.frombuffer(sample_bytes, np.float32).copy())


class MelConsumer(Protocol):
    """A stage that takes its mel power from `mel_cache` if that is set, or else from `mfcc`."""

    mfcc: Mfcc
    mel_cache: MelCache | None


def share_mel_frames(first: MelConsumer, second: MelConsumer) -> None:
    """Give two stages of one thread a common cache, if their front ends are equal.

    Otherwise, as with a vocabulary that has other bands, each keeps computing its own frames.
    """
    if first.mfcc == second.mfcc:
        first.mel_cache = second.mel_cache = MelCache(first.mfcc)
