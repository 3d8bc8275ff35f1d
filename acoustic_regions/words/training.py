"""Train a vocabulary: find the directions in which places differ most, and quantise each."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import eigh

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.audio.mfcc import Mfcc
from acoustic_regions.common import storage
from acoustic_regions.common.arrays import Doubles, Floats
from acoustic_regions.common.errors import InputError, SettingsError
from acoustic_regions.words.features import (
    SPEC,
    FeatureSettings,
    compute_block_features,
    count_features,
    find_audible_blocks,
)
from acoustic_regions.words.vocabulary import Vocabulary

MIN_PLACES = 8
NUISANCE_PATH = Path(__file__).parent.parent / "data" / "nuisance.npz"
_NUISANCE_KIND = "nuisance statistics"
_MIN_BLOCKS = 20
_DIRECTION_COUNT = 56
# In standard deviations within a place. The range leaves room for another microphone or bandwidth.
_CODE_VALUES = np.arange(-128, 128) / 4
# Variation between visits is penalised this many times as much as variation within one.
_VISIT_WEIGHT = 3.0
# Covariances are shrunk towards their diagonals, since there are fewer places than features.
_WITHIN_SHRINKAGE = 0.02
_BETWEEN_SHRINKAGE = 0.1


@dataclass(frozen=True)
class Nuisance:
    """How the features vary when the place does not, on drives with machines and people."""

    within: Doubles
    """(features, features): the covariance of the blocks of one place."""
    visit: Doubles
    """The covariance of the means of the visits to one place."""
    speech_mean: Doubles
    """(features,): of blocks in which someone talks."""
    speech_covariance: Doubles

    @classmethod
    def load_shipped(cls) -> "Nuisance":
        """Return the statistics that come with the package."""
        size = count_features(SPEC, FeatureSettings())
        with storage.load_snapshot(NUISANCE_PATH, _NUISANCE_KIND) as snapshot:
            shapes = {"within": 2, "visit": 2, "speech_mean": 1, "speech_covariance": 2}
            return cls(
                *(
                    snapshot.get_array(n, np.float32, *[size] * r).astype(float)
                    for n, r in shapes.items()
                )
            )

    def save(self, path: Path) -> None:
        """Write the statistics to one file."""
        arrays = {name: array.astype(np.float32) for name, array in vars(self).items()}
        storage.save_snapshot(path, _NUISANCE_KIND, storage.Snapshot({}, arrays))


def train_vocabulary(places: Iterable[Floats]) -> Vocabulary:
    """Train on about a minute of each place, at 16 kHz. Items under ten seconds are skipped.

    The variation within a place is the mean of these recordings' own and the shipped estimate.
    """
    filters = compute_filterbank()
    mfcc, shipped = Mfcc(SPEC, filters, remove_offset=True), Nuisance.load_shipped()
    means, covariances = [], np.zeros_like(shipped.within)
    for samples in places:
        mfcc.reset()
        timbre, _ = compute_block_features(mfcc.compute_mel_power(samples), mfcc, FeatureSettings())
        if len(timbre := timbre[find_audible_blocks(samples, SPEC)]) >= _MIN_BLOCKS:
            means.append(timbre.mean(axis=0, dtype=float))
            covariances += np.cov(timbre.T)
    if len(means) < MIN_PLACES:
        raise InputError(
            f"a vocabulary needs at least {MIN_PLACES} recordings of ten seconds, or "
            f"{MIN_PLACES} minutes of one, that are not silent, and there are {len(means)}"
        )
    within = (shipped.within + covariances / len(means)) / 2
    nuisance = Nuisance(within, shipped.visit, shipped.speech_mean, shipped.speech_covariance)
    return fit_vocabulary(filters, np.mean(means, axis=0), np.cov(np.transpose(means)), nuisance)


def fit_vocabulary(
    filters: Floats, origin: Doubles, between: Doubles, nuisance: Nuisance
) -> Vocabulary:
    """Return the linear discriminants of the covariance `between` places against `nuisance`."""
    _, directions = eigh(
        _shrink_covariance(between, _BETWEEN_SHRINKAGE),
        _shrink_covariance(nuisance.within + _VISIT_WEIGHT * nuisance.visit, _WITHIN_SHRINKAGE),
    )
    projection = directions[:, ::-1][:, :_DIRECTION_COUNT]
    projection = projection / np.sqrt((nuisance.within @ projection * projection).sum(axis=0))
    arrays = (
        filters,
        origin,
        projection,
        [_CODE_VALUES] * _DIRECTION_COUNT,
        (between @ projection * projection).sum(axis=0).clip(0),
        (nuisance.visit @ projection * projection).sum(axis=0).clip(0),
        (nuisance.speech_mean - origin) @ projection,
        projection.T @ nuisance.speech_covariance @ projection,
    )
    return Vocabulary(
        SPEC, FeatureSettings(), *(np.ascontiguousarray(a, np.float32) for a in arrays)
    )


def compute_filterbank() -> Floats:
    """Return librosa's (bands, FFT bins) mel filterbank. Only training imports librosa."""
    try:
        import librosa
    except ImportError as error:
        raise SettingsError(
            "training a vocabulary needs librosa: pip install 'acoustic_regions[training]'"
        ) from error
    filters: Floats = librosa.filters.mel(
        sr=RATE,
        n_fft=SPEC.fft_samples,
        n_mels=SPEC.bands,
        fmin=SPEC.low_hz,
        fmax=SPEC.high_hz,
        htk=True,
    )
    return filters


def _shrink_covariance(covariance: Doubles, fraction: float) -> Doubles:
    shrunk: Doubles = covariance + np.diag(fraction * np.diag(covariance) + 1e-9)
    return shrunk
