"""Fit one member of the step network with scikit-learn."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from acoustic_regions.common.arrays import Floats
from acoustic_regions.common.errors import InputError
from acoustic_regions.footsteps.classifier.step_network import StepNetwork
from acoustic_regions.footsteps.classifier.windows import Windows
from acoustic_regions.footsteps.training.augmentation import Label

_HIDDEN_UNITS, _EPOCH_COUNT, _L2_PENALTY = 32, 16, 0.3
# A step that appears in fewer windows is an alignment error.
_MIN_WINDOW_COUNT = 3
_MIN_STEPS_PER_LABEL = 20


def fit_step_network(
    windows: Sequence[Windows], labels: Sequence[Label], rng: Generator
) -> StepNetwork:
    """Fit to the steps of each clip's `windows`. Raises `InputError` if there are too few."""
    descriptions = [_select_descriptions(each) for each in windows]
    rows = np.concatenate(descriptions)
    targets = np.repeat(labels, [len(each) for each in descriptions])
    counts = np.bincount(targets, minlength=len(Label))
    if counts.min() < _MIN_STEPS_PER_LABEL:
        raise InputError(
            f"expected at least {_MIN_STEPS_PER_LABEL} audible impacts in the "
            f"{Label(int(counts.argmin())).name.lower()} clips, got {counts.min()}: add recordings"
        )
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-3
    network = MLPClassifier(
        (_HIDDEN_UNITS,),
        alpha=_L2_PENALTY,
        batch_size=min(256, len(rows) // 10),
        learning_rate_init=2e-3,
        max_iter=_EPOCH_COUNT,
        random_state=int(rng.integers(2**31)),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # `max_iter` is early stopping
        warnings.filterwarnings("error", "Training interrupted")
        try:
            network.fit((rows - mean) / deviation, targets)
        except UserWarning:  # scikit-learn catches Ctrl-C and returns a partly trained network
            raise KeyboardInterrupt from None
    hidden = network.coefs_[0].T / deviation
    logits = np.column_stack([network.coefs_[1].T, network.intercepts_[1]])
    return StepNetwork(
        np.column_stack([hidden, network.intercepts_[0] - hidden @ mean]).astype(np.float32, "C"),
        (logits[Label.WALKING] - logits[[Label.OTHER, Label.MACHINE]]).astype(np.float32, "C"),
    )


def _select_descriptions(windows: Windows) -> Floats:
    indices = windows.step_indices[windows.step_indices >= 0]
    window_counts = np.bincount(indices, minlength=len(windows.step_frames))
    descriptions: Floats = windows.get_descriptions()[window_counts >= _MIN_WINDOW_COUNT]
    return descriptions
