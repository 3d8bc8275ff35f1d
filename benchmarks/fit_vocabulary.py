"""Fit the shipped vocabulary, and the nuisance statistics that `train-vocabulary` starts from."""

from collections.abc import Sequence

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles
from acoustic_regions.evaluation.truth import Span
from acoustic_regions.words.training import Nuisance, compute_filterbank, fit_vocabulary
from acoustic_regions.words.vocabulary import Vocabulary
from benchmarks.training_set import TrainingDrive

_MARGIN_SECONDS = 1.0


def fit_vocabulary_on_drives(drives: Sequence[TrainingDrive]) -> tuple[Vocabulary, Nuisance]:
    """Places are compared within each drive, so that a microphone or a fan is no difference."""
    within = visit = between = 0.0
    degrees, means, speech = np.zeros(3), [], []
    for each in drives:
        rooms, visits = each.get_rooms(), each.get_visit_indices()
        is_clear = _mask_spans(each.block_times, each.drive.visits, _MARGIN_SECONDS)
        room_means = []
        for room in np.unique(rooms[is_clear]):
            rows = is_clear & (rooms == room)
            timbre = each.timbre[rows].astype(float)
            visit_means = [timbre[visits[rows] == v].mean(axis=0) for v in np.unique(visits[rows])]
            within, visit = within + _compute_scatter(timbre), visit + _compute_scatter(visit_means)
            degrees += len(timbre) - 1, len(visit_means) - 1, 0
            room_means.append(timbre.mean(axis=0))
        between = between + _compute_scatter(room_means)
        degrees[2] += len(room_means) - 1
        means += room_means
        speech.append(each.timbre[_mask_spans(each.block_times, each.drive.speech, 0.3)])
    speech_blocks = np.concatenate(speech, dtype=float)
    nuisance = Nuisance(
        within / degrees[0], visit / degrees[1], speech_blocks.mean(axis=0), np.cov(speech_blocks.T)
    )
    origin = np.mean(means, axis=0)
    return fit_vocabulary(compute_filterbank(), origin, between / degrees[2], nuisance), nuisance


def _mask_spans(times: Doubles, spans: Sequence[Span], margin: float) -> Array:
    starts, ends = np.reshape([(span.start, span.end) for span in spans], (-1, 2)).T
    return ((times[:, None] >= starts + margin) & (times[:, None] < ends - margin)).any(axis=1)


def _compute_scatter(rows: Sequence[Doubles] | Doubles) -> Doubles:
    deviations = rows - np.mean(rows, axis=0)
    return deviations.T @ deviations
