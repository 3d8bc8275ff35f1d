"""Find and describe the steps in each four-second window, for both detection and training."""

from dataclasses import dataclass

import numpy as np

from acoustic_regions.common.arrays import Floats, Integers
from acoustic_regions.footsteps.alignment import edhmm
from acoustic_regions.footsteps.alignment.gait import Gait
from acoustic_regions.footsteps.alignment.tkeo import BLOCK_FRAMES
from acoustic_regions.footsteps.classifier import frame_network, steps, window_features
from acoustic_regions.footsteps.classifier.step_network import StepNetwork
from acoustic_regions.footsteps.front_end import BAND_COUNT, DESCRIPTOR_SIZE, Frames

WINDOW_FRAMES = 400
FEATURE_NAMES = window_features.FEATURE_NAMES + frame_network.FEATURE_NAMES
_HISTORY_FRAMES = WINDOW_FRAMES + steps.BEFORE_FRAMES


@dataclass(frozen=True)
class Windows:
    """The windows that end with consecutive blocks, and their steps.

    Frame indices are relative to `origin`, which is relative to the start of the stream.
    """

    origin: int

    # One row per window.
    ends: Integers
    step_counts: Integers
    step_indices: Integers
    """Rows of the per-step arrays, latest first and padded with -1."""
    log_ratios: Floats
    """The log likelihood ratio (Eq. 1) per frame."""

    # One row per frame.
    similarity: Floats
    onsets: Floats
    contrast: Floats

    # One row per step: its loudest frame, and the results of `steps.describe_steps`.
    step_frames: Integers
    measures: Floats
    shapes: Floats
    spectra: Floats
    resonances: Floats

    def get_descriptions(self) -> Floats:
        """Return the step network's input: (steps, DESCRIPTION_SIZE)."""
        return np.concatenate((self.shapes, self.spectra), axis=1)

    def compute_features(self, step_network: StepNetwork, frame_features: Floats) -> Floats:
        """Return (windows, FEATURE_NAMES), given the result of `FrameScorer.push`."""
        features = window_features.compute_features(
            WINDOW_FRAMES,
            self.ends,
            self.step_counts,
            self.step_indices,
            self.log_ratios,
            self.similarity,
            self.onsets,
            self.contrast,
            self.step_frames,
            self.measures,
            self.shapes,
            self.spectra,
            self.resonances,
            step_network.compute_log_odds(self.get_descriptions()),
        )
        return np.concatenate((features, frame_features), axis=1)


class WindowAligner:
    """Aligns the last `WINDOW_FRAMES` of one contiguous stream at the end of each block."""

    def __init__(self, gait: Gait) -> None:
        self._gait = gait
        row_shapes = (2,), (2,), (DESCRIPTOR_SIZE,), (BAND_COUNT,), (), (3,)
        self._history = [np.empty((0, *shape), np.float32) for shape in row_shapes]
        self._origin = 0

    def push(self, frames: Frames) -> Windows:
        """Return the window that ends with each block of `frames`."""
        emissions, similarity, descriptors, structure, contrast, onsets = self._history
        first, origin = len(emissions), self._origin
        emissions = np.concatenate((emissions, self._gait.compute_emissions(frames.observations)))
        similarity = np.concatenate((similarity, frames.observations[:, -2:]))
        descriptors = np.concatenate((descriptors, frames.descriptors))
        structure = np.concatenate((structure, frames.fine_structure))
        contrast = np.concatenate((contrast, frames.contrast))
        onsets = np.concatenate((onsets, window_features.compute_onsets(descriptors, first)))
        arrays = emissions, similarity, descriptors, structure, contrast, onsets
        self._history = [array[-_HISTORY_FRAMES:] for array in arrays]
        self._origin += max(0, len(emissions) - _HISTORY_FRAMES)

        ends = np.arange(first + BLOCK_FRAMES, len(emissions) + 1, BLOCK_FRAMES)
        ratios, peaks = edhmm.align_windows(
            emissions, self._gait.log_durations, ends, WINDOW_FRAMES
        )
        indices, step_frames = steps.find_audible_steps(descriptors, peaks, ends)
        counts = window_features.count_steps(indices, step_frames, ends, self._gait.max_gap_frames)
        per_window, per_frame = (ends, counts, indices, ratios), (similarity, onsets, contrast)
        per_step = steps.describe_steps(descriptors, structure, step_frames)
        return Windows(origin, *per_window, *per_frame, step_frames, *per_step)
