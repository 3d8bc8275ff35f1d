"""The word stage: converts chunks of audio to documents."""

import math

import numpy as np

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, Chunk
from acoustic_regions.audio.mel_cache import MelCache
from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.motion import Speed
from acoustic_regions.words.document import BLOCKS_PER_DOCUMENT, Document
from acoustic_regions.words.ego_noise.motor import MotorNoise
from acoustic_regions.words.event_features import EventFeatureExtractor
from acoustic_regions.words.features import (
    FRAMES_PER_BLOCK,
    compute_block_features,
    find_audible_blocks,
)
from acoustic_regions.words.vocabulary import Vocabulary

FRAMES_PER_DOCUMENT = BLOCKS_PER_DOCUMENT * FRAMES_PER_BLOCK


class WordExtractor:
    """Cuts a stream into documents of a little under a second, identically for any chunking."""

    def __init__(self, vocabulary: Vocabulary, motor: MotorNoise | None = None) -> None:
        self.vocabulary = vocabulary
        self.motor = motor or MotorNoise(vocabulary.spec)
        self.mfcc = vocabulary.create_mfcc()
        self.mel_cache: MelCache | None = None
        """If set, it supplies the mel frames, which another stage then shares."""
        spec = vocabulary.spec
        self._event_features = EventFeatureExtractor(vocabulary.filters, spec.window_samples)
        self._hop, self._overlap = spec.hop_samples, spec.window_samples - spec.hop_samples
        self._pending: list[Floats] = []
        self._pending_index = self._next_index = self._document_start = 0

    @property
    def odometry_warning(self) -> str:
        """Why odometry was unused for the latest documents. Empty if it was used or is absent."""
        return self.motor.speed_log.warning

    def push_speed(self, speed: Speed) -> None:
        """Add an odometry reading, before the audio that it covers."""
        self.motor.speed_log.push(speed)

    def push(self, chunk: Chunk) -> list[Document]:
        """Return the documents that `chunk` completes."""
        if chunk.index != self._next_index:
            self._restart_stream(chunk.index)
        self._pending.append(chunk.samples)
        self._next_index = chunk.end
        length = FRAMES_PER_DOCUMENT * self._hop
        count = (chunk.end - self._pending_index - self._overlap) // length
        if count < 1:
            return []
        samples = np.concatenate(self._pending)
        documents = self._extract_documents(samples[: count * length + self._overlap], chunk)
        self._pending = [samples[count * length :].copy()]
        self._pending_index += count * length
        return documents

    def reset(self) -> None:
        """Start a new recording: discard buffered audio and odometry, and keep the motor model."""
        self._restart_stream(0)
        self.motor.clear_speeds()

    def _restart_stream(self, index: int) -> None:
        self._pending = []
        self._pending_index = self._next_index = self._document_start = index
        self.motor.reset()
        self._event_features.reset()

    def _extract_documents(self, samples: Floats, latest: Chunk) -> list[Document]:
        vocabulary = self.vocabulary
        self.mfcc.reset()
        power = (self.mel_cache or self.mfcc).compute_mel_power(samples)
        ends = self._pending_index + self._overlap + self._hop * np.arange(1, len(power) + 1)
        stamps_ns = latest.stamp_ns + (ends - latest.index) * NS_PER_SAMPLE
        clean_power, speeds = self.motor.remove_noise(power, stamps_ns)
        is_audible = find_audible_blocks(samples, vocabulary.spec)
        blended = blend_power(power, clean_power, vocabulary.features.motor_exponent)
        codes = vocabulary.encode_blocks(
            *compute_block_features(blended, self.mfcc, vocabulary.features),
            self._event_features.push(clean_power, is_audible),
        )

        documents = []
        mean_speeds = speeds.reshape(-1, FRAMES_PER_DOCUMENT).mean(axis=1).tolist()
        for index, end in enumerate(ends[FRAMES_PER_DOCUMENT - 1 :: FRAMES_PER_DOCUMENT].tolist()):
            blocks = slice(index * BLOCKS_PER_DOCUMENT, (index + 1) * BLOCKS_PER_DOCUMENT)
            documents.append(
                Document(
                    self._document_start,
                    end,
                    latest.get_stamp_ns(end),
                    codes[blocks][is_audible[blocks]],
                    vocabulary.fingerprint,
                    None if math.isnan(mean_speeds[index]) else mean_speeds[index],
                )
            )
            self._document_start = end
        return documents


def blend_power(power: Floats, clean_power: Floats, exponent: float) -> Floats:
    """Return `power` with the fraction `exponent` of `clean_power`'s attenuation in dB.

    Full subtraction adds errors of its own, and the region model removes what remains.
    """
    if clean_power is power or exponent == 1:
        return clean_power
    gains = np.divide(clean_power, power, out=np.ones_like(power), where=power > 0)
    blended: Floats = power * gains ** np.float32(exponent)
    return blended
