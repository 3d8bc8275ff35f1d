"""Fit the two logistic scores to window features, and calibrate their thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.footsteps.classifier.windows import FEATURE_NAMES
from acoustic_regions.footsteps.training.augmentation import ClipInfo, Label

# The fractions of five-second clips that may exceed each score's default threshold. Most machines
# that exceed theirs are rejected by the other score or by the detector's running mean.
_FALSE_ALARM_RATE, _MACHINE_PASS_RATE = 0.016, 0.025
# Noise compresses the scores of walkers and of other sounds alike. Adding these to the scores at
# full masking keeps the false alarm rate about constant, and recovers recall.
_MASKING_LOG_ODDS = (1.0, 0.5)
_MASKING_COLUMN = FEATURE_NAMES.index("masking")
# The floor of a threshold in log odds, for training sets that contain only easy negatives.
_MIN_THRESHOLD = -1.0
# L2 penalties on the distance from zero, or from the weights of the model that is adapted.
_PENALTY, _ADAPTATION_PENALTY = 60.0, 100.0
_REWEIGHTING_COUNT, _NEWTON_ITERATIONS = 3, 10


@dataclass(frozen=True)
class ScoreFit:
    """`FootstepModel.weights`, and the fractions of recorded clips that they detect."""

    weights: Floats
    recall: float
    false_alarm_rate: float


def fit_scores(
    clip_features: Sequence[Floats], infos: Sequence[ClipInfo], base: Floats | None = None
) -> ScoreFit:
    """Fit to each clip's (windows, features), regularised towards the weights `base` if given."""
    clips = np.repeat(np.arange(len(infos)), [len(each) for each in clip_features])
    rows = np.column_stack([np.concatenate(clip_features), np.ones(len(clips))])
    labels = np.array([info.label for info in infos])
    weights = np.zeros((2, rows.shape[1]))
    for score, negative in enumerate((Label.OTHER, Label.MACHINE)):
        mask = np.isin(labels[clips], (Label.WALKING, negative))
        targets, prior = labels[clips[mask]] != negative, None if base is None else base[score]
        weights[score] = _fit_logistic(rows[mask], clips[mask], targets, prior)
    if base is None:
        weights[:, _MASKING_COLUMN] += _MASKING_LOG_ODDS

    min_threshold = _MIN_THRESHOLD if base is None else 0.0
    other_log_odds, machine_log_odds = weights @ rows.T
    maxima = _compute_clip_maxima(machine_log_odds, clips, len(infos))
    machine_threshold = _find_threshold(maxima, labels == Label.MACHINE, _MACHINE_PASS_RATE)
    machine_threshold = max(min_threshold, machine_threshold)
    mask = machine_log_odds > machine_threshold
    maxima = _compute_clip_maxima(other_log_odds[mask], clips[mask], len(infos))
    clip_weights = np.array([info.calibration_weight for info in infos])
    walking, other = (clip_weights * (labels == label) for label in (Label.WALKING, Label.OTHER))
    is_unmodified = np.array([info.is_unmodified for info in infos])
    threshold = max(
        min_threshold,
        _find_threshold(maxima, other * is_unmodified, _FALSE_ALARM_RATE),
        _find_threshold(maxima, other * ~is_unmodified, _FALSE_ALARM_RATE),
    )
    weights[:, -1] -= threshold, machine_threshold
    recall, false_alarm_rate = (np.average(maxima > threshold, weights=w) for w in (walking, other))
    return ScoreFit(weights.astype(np.float32), float(recall), float(false_alarm_rate))


def _compute_clip_maxima(log_odds: Array, clips: Integers, clip_count: int) -> Doubles:
    maxima = np.full(clip_count, -np.inf)
    np.maximum.at(maxima, clips, log_odds)
    return maxima


def _find_threshold(scores: Doubles, weights: Array, rate: float) -> float:
    """Return the lowest of `scores` that is exceeded by at most `rate` of the total weight."""
    order = np.argsort(-scores)
    return float(scores[order[np.argmax(np.cumsum(weights[order]) > rate * weights.sum())]])


def _fit_logistic(rows: Doubles, clips: Integers, targets: Array, prior: Floats | None) -> Doubles:
    """Return the weights of a multiple-instance logistic regression, by Newton's method.

    A label applies to a clip's maximum, so each clip's windows are reweighted by their softmax.
    """
    centre = np.zeros(rows.shape[1]) if prior is None else prior
    penalties = (_PENALTY if prior is None else _ADAPTATION_PENALTY) * (rows.var(axis=0) + 1e-6)
    row_weights = np.ones(len(rows))
    for _ in range(_REWEIGHTING_COUNT):
        row_weights /= np.bincount(clips, row_weights)[clips]
        weights = np.zeros(rows.shape[1])
        for _ in range(_NEWTON_ITERATIONS):
            probabilities = expit(rows @ weights)
            gradient = rows.T @ (row_weights * (probabilities - targets))
            gradient += penalties * (weights - centre)
            hessian = (rows.T * (row_weights * probabilities * (1 - probabilities))) @ rows
            weights -= np.linalg.solve(hessian + np.diag(penalties), gradient)
        row_weights = np.exp(np.clip(rows @ weights, -30, 30))
    return weights
