"""The speech stage: chunks of audio in, whether someone is talking out, every 0.46 s."""

import math
from dataclasses import dataclass

import numpy as np

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.audio.mel_cache import BLOCK_FRAMES, MelCache
from acoustic_regions.common.arrays import Floats
from acoustic_regions.settings.speech import SpeechSettings
from acoustic_regions.speech.features import BackgroundNormalizer
from acoustic_regions.speech.model import SpeechModel, load_shipped_model
from acoustic_regions.speech.network import StreamingNetwork

# A detection lasts until the log odds fall this far below the threshold's.
_HYSTERESIS_LOG_ODDS = 1.0
# A block's log odds are the mean over this many of its last frames.
_MEAN_FRAMES = 3
# Long chunks are analysed this many blocks at a time, which bounds memory.
_MAX_BATCH_BLOCKS = 32


@dataclass(frozen=True)
class SpeechDetection:
    """The detector's output at sample `end`. The previous output was at sample `start`."""

    start: int
    end: int
    stamp_ns: int
    """The time of sample `end`."""
    score: float
    """From 0 to 1. High if someone talked in the last second or so."""
    detected: bool


class SpeechDetector:
    """Scores one stream causally, in bounded memory, with the same result for any chunking.

    `threshold` may be set between chunks. `mfcc` and `mel_cache` are for `share_mel_frames`.
    """

    def __init__(
        self, settings: SpeechSettings | None = None, model: SpeechModel | None = None
    ) -> None:
        model = model or load_shipped_model()
        self.threshold = (settings or SpeechSettings()).speech_threshold
        self.mfcc = model.create_mfcc()
        self.mel_cache: MelCache | None = None
        self._normalizer = BackgroundNormalizer(model.layers[0].input_size)
        self._network = StreamingNetwork(model.layers, model.weights)
        self._block_samples = BLOCK_FRAMES * model.spec.hop_samples
        self._overlap_samples = model.spec.window_samples - model.spec.hop_samples
        self._restart_stream(0)

    def _restart_stream(self, index: int) -> None:
        self._pending: list[Floats] = []
        self._pending_index = self._next_index = self._detection_start = index
        self._detected = False
        self._normalizer.reset()
        self._network.reset()

    def push(self, chunk: Chunk) -> list[SpeechDetection]:
        """Return the detections that `chunk` completes. A gap before it clears all state."""
        if chunk.index != self._next_index:
            self._restart_stream(chunk.index)
        self._next_index = chunk.end
        if chunk.end - self._pending_index < self._block_samples + self._overlap_samples:
            self._pending.append(chunk.samples.copy())
            return []
        samples = np.concatenate([*self._pending, chunk.samples], dtype=np.float32)
        detections = []
        while (block_count := (len(samples) - self._overlap_samples) // self._block_samples) > 0:
            length = min(block_count, _MAX_BATCH_BLOCKS) * self._block_samples
            for log_odds in self._compute_log_odds(samples[: length + self._overlap_samples]):
                detections.append(self._create_detection(log_odds, chunk))
            samples = samples[length:]
        self._pending = [samples.copy()]
        return detections

    def _compute_log_odds(self, samples: Floats) -> list[float]:
        """Return the log odds at the end of each block in `samples`."""
        self.mfcc.reset()
        power = (self.mel_cache or self.mfcc).compute_mel_power(samples)
        log_odds = self._network.push(self._normalizer.push(power)).tolist()
        return [
            sum(log_odds[end - _MEAN_FRAMES : end]) / _MEAN_FRAMES
            for end in range(BLOCK_FRAMES, len(log_odds) + 1, BLOCK_FRAMES)
        ]

    def _create_detection(self, log_odds: float, chunk: Chunk) -> SpeechDetection:
        """Apply the threshold to the next block's `log_odds`, and advance past that block."""
        threshold_log_odds = math.log(self.threshold / (1 - self.threshold))
        self._detected = log_odds >= threshold_log_odds - _HYSTERESIS_LOG_ODDS * self._detected
        self._pending_index += self._block_samples
        start, end = self._detection_start, self._pending_index + self._overlap_samples
        self._detection_start = end
        score = (1 + math.tanh(log_odds / 2)) / 2
        return SpeechDetection(start, end, chunk.get_stamp_ns(end), score, self._detected)
