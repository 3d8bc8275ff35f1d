"""The report's time series of the audio, in constant memory for any length of recording."""

import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.mfcc import Mfcc, MfccSpec
from acoustic_regions.common.arrays import Floats, Integers
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.speech.detector import SpeechDetector

COLUMN_COUNT = 8192
SPECTROGRAM_SPEC = MfccSpec(bands=96)
# Longer than the interval between detections, so that no column is empty.
_DETECTION_COLUMN_SAMPLES = RATE // 2


class ColumnMaxima:
    """The maxima of `height` series in each time column. Columns double in width as needed."""

    def __init__(self, height: int, column_samples: int) -> None:
        self.column_samples = column_samples
        self._maxima = np.full((COLUMN_COUNT, height), np.nan, np.float32)

    def add_values(self, sample_indices: Integers, values: Floats) -> None:
        """Add `values` of shape (rows, height), at the ascending `sample_indices`."""
        if not len(values):
            return
        while sample_indices[-1] >= COLUMN_COUNT * self.column_samples:
            halved = np.fmax(self._maxima[0::2], self._maxima[1::2])
            self._maxima = np.concatenate((halved, np.full_like(halved, np.nan)))
            self.column_samples *= 2
        columns, first_rows = np.unique(sample_indices // self.column_samples, return_index=True)
        maxima = np.maximum.reduceat(values, first_rows)
        self._maxima[columns] = np.fmax(self._maxima[columns], maxima)

    def get_columns(self, end: int) -> Floats:
        """Return the (columns, height) maxima before sample `end`. An empty column is NaN."""
        return self._maxima[: -(-end // self.column_samples)]


class Traces:
    """The spectrogram of a recording, and its footstep and speech detections."""

    def __init__(self, footsteps: FootstepDetector, speech: SpeechDetector) -> None:
        self._detectors: dict[str, FootstepDetector | SpeechDetector] = {
            "Footsteps": footsteps,
            "Speech": speech,
        }
        self.power = ColumnMaxima(SPECTROGRAM_SPEC.bands, SPECTROGRAM_SPEC.hop_samples)
        self.detections = {
            title: ColumnMaxima(2, _DETECTION_COLUMN_SAMPLES) for title in self._detectors
        }
        """The series `score` and `detected` of each detector, by the title of its row."""
        self.end = 0
        self._mfcc = Mfcc(SPECTROGRAM_SPEC)
        self._frame_start = 0

    def push(self, chunk: Chunk) -> None:
        """Add `chunk` to every series."""
        if chunk.index != self.end:
            self._mfcc.reset()
            self._frame_start = chunk.index
        self.end = chunk.end
        power, hop = self._mfcc.compute_mel_power(chunk.samples), SPECTROGRAM_SPEC.hop_samples
        self.power.add_values(self._frame_start + hop * np.arange(len(power)), power)
        self._frame_start += hop * len(power)
        for title, detector in self._detectors.items():
            detections = detector.push(chunk)
            self.detections[title].add_values(
                np.array([each.start for each in detections]),
                np.array([(each.score, each.detected) for each in detections], np.float32),
            )
