"""Conversion of audio from any source to the 16 kHz mono that the stages consume."""

import numpy as np
import soxr

from acoustic_regions.audio.channels import ChannelSelector, average_channels
from acoustic_regions.audio.chunk import MAX_GAP_NS, NS_PER_SAMPLE, RATE, Chunk, Pcm, frames_to_ns
from acoustic_regions.common.arrays import Floats
from acoustic_regions.settings.audio import AudioSettings

# Some float files hold integer-scaled samples. Larger values are invalid: their power overflows.
_MAX_SAMPLE = 2.0**16


class AudioPreprocessor:
    """Selects channels, zeroes invalid samples and resamples, independently of chunking.

    Finite 16 kHz mono passes bit for bit. A gap in the input's index keeps its duration. The
    output's index also jumps forwards where the source restarts or changes format.
    """

    def __init__(self, settings: AudioSettings) -> None:
        self.bad_samples = 0
        self._channel_indices = settings.channel_indices
        self._segment: _Segment | None = None

    def push(self, pcm: Pcm) -> list[Chunk]:
        """Return the completed audio. Raise `InputError` if `pcm` lacks one of `channels`."""
        if not len(pcm.samples):
            return []
        chunks = []
        if self._segment is None or not self._segment.is_continued_by(pcm):
            chunks = self.flush()
            self._segment = _Segment(pcm, self._channel_indices, self._segment)
        return chunks + self._segment.push(self._zero_invalid_samples(pcm.samples), pcm.stamp_ns)

    def flush(self) -> list[Chunk]:
        """Return the buffered audio, at the end of the input."""
        return self._segment.flush() if self._segment else []

    def _zero_invalid_samples(self, samples: Floats) -> Floats:
        if samples.min() >= -_MAX_SAMPLE and samples.max() <= _MAX_SAMPLE:
            return samples
        is_valid = np.abs(samples) <= _MAX_SAMPLE
        self.bad_samples += is_valid.size - int(np.count_nonzero(is_valid))
        return np.where(is_valid, samples, np.float32(0))


class _Segment:
    """Contiguous audio with one sample rate and one channel count."""

    def __init__(self, first: Pcm, channel_indices: list[int], previous: "_Segment | None") -> None:
        self._rate, self._channel_count = first.rate, first.samples.shape[1]
        self._input_start, self._input_count = first.index, 0
        self._output_start: int = (
            previous.compute_next_start(first) if previous else first.index * RATE // first.rate
        )
        self._output_count = 0
        self._start_ns = first.stamp_ns
        self._is_flushed = False
        self._channel_indices = channel_indices
        self._selector: ChannelSelector = ChannelSelector(
            self._rate, self._channel_count, previous._selector.channel_index if previous else 0
        )
        self._resampler = soxr.ResampleStream(self._rate, RATE, 1) if self._rate != RATE else None

    def is_continued_by(self, pcm: Pcm) -> bool:
        return (
            (pcm.rate, pcm.samples.shape[1]) == (self._rate, self._channel_count)
            and pcm.index == self._input_start + self._input_count
            and not self._is_flushed
        )

    def compute_next_start(self, pcm: Pcm) -> int:
        """Return the output index of `pcm`: from its index if that is plausible, or its stamp."""
        from_index = self._output_start + (pcm.index - self._input_start) * RATE // self._rate
        from_stamp = self._output_start + (pcm.stamp_ns - self._start_ns) // NS_PER_SAMPLE
        end = self._output_start + self._output_count
        for index in (from_index, from_stamp) if pcm.rate == self._rate else (from_stamp,):
            if 0 < (index - end) * NS_PER_SAMPLE <= MAX_GAP_NS:
                return index
        return end + 1

    def push(self, samples: Floats, stamp_ns: int) -> list[Chunk]:
        if self._channel_count == 1:
            # `channels` does not apply, since our own `audio` topic is already preprocessed.
            mono = np.ascontiguousarray(samples[:, 0])
        elif self._channel_indices:
            mono = average_channels(samples, self._channel_indices)
        else:
            mono = self._selector.push(samples)
        self._start_ns = stamp_ns - frames_to_ns(self._input_count, self._rate)  # tracks drift
        self._input_count += len(samples)
        return self._resample_mono(mono)

    def flush(self) -> list[Chunk]:
        if self._is_flushed:
            return []
        self._is_flushed = True
        return self._resample_mono(self._selector.flush())

    def _resample_mono(self, mono: Floats) -> list[Chunk]:
        if self._resampler is not None:
            mono = self._resampler.resample_chunk(mono, last=self._is_flushed)
        stamp_ns = self._start_ns + self._output_count * NS_PER_SAMPLE
        chunk = Chunk(mono, self._output_start + self._output_count, stamp_ns)
        self._output_count += len(mono)
        return [chunk] if len(mono) else []
