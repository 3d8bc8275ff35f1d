"""The streaming footstep detector."""

import math
from dataclasses import replace
from itertools import pairwise
from statistics import median

import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.arrays import Floats
from acoustic_regions.footsteps.classifier.frame_network import FrameScorer
from acoustic_regions.footsteps.classifier.windows import WindowAligner
from acoustic_regions.footsteps.detection import Detection
from acoustic_regions.footsteps.front_end import BLOCK_SAMPLES, SPEC, FrontEnd
from acoustic_regions.footsteps.model import FootstepModel, load_model
from acoustic_regions.settings.footsteps import FootstepSettings

# A detection continues until the log odds fall this far below the threshold.
_HYSTERESIS_LOG_ODDS = 2.0
# The weight of the latest window in the running mean of the log odds against machines.
_MACHINE_SMOOTHING = 0.4
# The longest peak. A later alignment may move a step by this much, as from heel to toe.
_PEAK_SAMPLES = 20 * SPEC.hop_samples
_FRAME_CENTRE = SPEC.hop_samples - SPEC.window_samples // 2
# Long chunks are processed in batches of this size, which bounds memory.
_BATCH_SAMPLES = 64 * BLOCK_SAMPLES


class FootstepDetector:
    """Returns one `Detection` per whole 0.25 s of audio, identically for any chunking."""

    def __init__(
        self, settings: FootstepSettings | None = None, model: FootstepModel | None = None
    ) -> None:
        """`model`, if given, overrides `settings.footstep_model`."""
        self._settings = settings or FootstepSettings()
        self._model = model or load_model(self._settings.footstep_model)
        self._front_end = FrontEnd()
        self._reset_stream(0)

    def _reset_stream(self, index: int) -> None:
        self._front_end.reset()
        self._aligner = WindowAligner(self._model.gait)
        self._frame_scorer = FrameScorer(self._model.frame_network)
        self._pending: list[Floats] = []
        self._stream_start = self._analysed_end = self._received_end = index
        self._last_step = index - RATE
        self._detected = False
        self._window_count, self._machine_log_odds = 0, 0.0

    @property
    def threshold(self) -> float:
        """The score at which a detection starts. Setting it keeps the state of the stream."""
        return self._settings.footstep_threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._settings = replace(self._settings, footstep_threshold=value)

    def push(self, chunk: Chunk) -> list[Detection]:
        """Return the detections that `chunk` completes."""
        if chunk.index != self._received_end:
            self._reset_stream(chunk.index)
        self._received_end = chunk.end
        if self._received_end - self._analysed_end < BLOCK_SAMPLES:
            self._pending.append(chunk.samples.copy())
            return []
        samples = np.concatenate([*self._pending, chunk.samples], dtype=np.float32)
        blocks = samples[: len(samples) - len(samples) % BLOCK_SAMPLES]
        self._pending = [samples[len(blocks) :].copy()]
        return [
            detection
            for start in range(0, len(blocks), _BATCH_SAMPLES)
            for detection in self._analyse_blocks(blocks[start : start + _BATCH_SAMPLES], chunk)
        ]

    def _analyse_blocks(self, samples: Floats, chunk: Chunk) -> list[Detection]:
        frames = self._front_end.push(samples)
        windows = self._aligner.push(frames)
        frame_features = self._frame_scorer.push(frames.network_inputs)
        features = windows.compute_features(self._model.step_network, frame_features)
        window_log_odds = self._model.compute_log_odds(features).tolist()

        origin = self._stream_start + windows.origin * SPEC.hop_samples + _FRAME_CENTRE
        step_samples = [
            max(self._stream_start, origin + frame * SPEC.hop_samples)
            for frame in windows.step_frames.tolist()
        ]
        detections = []
        for window, count in enumerate(windows.step_counts.tolist()):
            log_odds = self._combine_log_odds(count, *window_log_odds[window])
            steps = [step_samples[n] for n in windows.step_indices[window, :count].tolist()]
            detections.append(self._create_detection(log_odds, steps, chunk))
        return detections

    def _combine_log_odds(self, step_count: int, other: float, machine: float) -> float:
        """Return the lower of `other` and the running mean of `machine`.

        Without the mean, a machine that runs for hours would exceed the threshold in some window.
        """
        if step_count < self._model.min_step_count:
            self._window_count, self._machine_log_odds = 0, 0.0
            return -math.inf
        self._window_count += 1
        rate = max(_MACHINE_SMOOTHING, 1 / self._window_count)
        self._machine_log_odds += rate * (machine - self._machine_log_odds)
        return min(other, self._machine_log_odds)

    def _create_detection(self, log_odds: float, steps: list[int], chunk: Chunk) -> Detection:
        """Return the result for the next block. `steps` are sample indices, latest first."""
        threshold = math.log(self.threshold / (1 - self.threshold))
        self._detected = log_odds >= threshold - _HYSTERESIS_LOG_ODDS * self._detected
        cadence_hz, new_steps = 0.0, tuple[int, ...]()
        if self._detected:
            cadence_hz = RATE / median(later - step for later, step in pairwise(steps))
            new_steps = self._select_new_steps(steps)
        start = self._analysed_end
        self._analysed_end = end = start + BLOCK_SAMPLES
        score = (1 + math.tanh(log_odds / 2)) / 2
        stamp_ns = chunk.get_stamp_ns(end)
        return Detection(start, end, stamp_ns, score, self._detected, cadence_hz, new_steps)

    def _select_new_steps(self, steps: list[int]) -> tuple[int, ...]:
        """Return, in time order, the unreported `steps` since the last pause in the walk."""
        max_interval = self._model.gait.max_gap_frames * SPEC.hop_samples + _PEAK_SAMPLES
        new_steps: list[int] = []
        for step in steps:
            is_reported = step <= self._last_step + _PEAK_SAMPLES
            if is_reported or (new_steps and new_steps[0] - step > max_interval):
                break
            new_steps.insert(0, step)
        if new_steps:
            self._last_step = new_steps[-1]
        return tuple(new_steps)
