"""The vocabulary: the quantisation of block features to scalar codes, and its file."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.audio.mfcc import Mfcc, MfccSpec, compute_mel_filters, multiply_matrices
from acoustic_regions.common import storage
from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.jit import kernel
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.words.document import BLOCKS_PER_DOCUMENT, Document
from acoustic_regions.words.event_features import EVENT_FEATURE_SCALES
from acoustic_regions.words.features import BROAD_BANDS, FeatureSettings, count_features

Codes = NDArray[np.uint16]

SHIPPED_PATH = Path(__file__).parent.parent / "data" / "vocabulary.npz"
_KIND = "a vocabulary"
_FLOORS_DB = np.arange(-110.0, 50.0)
_MAX_TIMBRE_CODES = 1 << 15
_MIN_DIRECTIONS = 14
# The fingerprint is stored with the regions and published with the words, so these never change.
_FINGERPRINT_ARRAYS = "origin", "projection", "centroids", "place_variance", "tone_variance"
_FORMAT_1_FEATURES = FeatureSettings(False, floor_ratio=0.0, motor_exponent=1.0, texture=False)


@dataclass(frozen=True)
class DecodedDocument:
    """The values that a document's codes stand for. Each array has a row for each block."""

    timbre: Doubles
    """(blocks, directions)."""
    floors_db: Doubles
    """(blocks, broad bands)."""
    event_features: Doubles
    """The columns of `event_features`. A document of format 1 has only the first."""
    speed: float | None


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A scalar codebook along each of the directions in which places differ most.

    A block has one code from each codebook, which the sampler groups into words, then the floor of
    each broad band and the event features, on fixed scales.
    """

    spec: MfccSpec
    features: FeatureSettings
    filters: Floats
    """(bands, FFT bins): the mel filterbank."""
    origin: Floats
    """(features,): the timbre of the average place."""
    projection: Floats
    """(features, directions). Along each direction, a typical place has a variance of 1."""
    centroids: Floats
    """(directions, codes in each codebook), ascending."""
    place_variance: Floats
    """(directions,): the variance between places."""
    tone_variance: Floats
    """(directions,): the variance between visits to one place."""
    speech_mean: Floats
    """(directions,): of blocks in which a voice dominates."""
    speech_covariance: Floats
    """(directions, directions)."""

    @classmethod
    def load_shipped(cls) -> "Vocabulary":
        """Return the vocabulary that comes with the package."""
        return cls.load(SHIPPED_PATH)

    @classmethod
    def load(cls, path: Path) -> "Vocabulary":
        """Read what `save` wrote, in any format version, or raise a `ModelError`."""
        with storage.load_snapshot(Path(path), _KIND) as stored:
            snapshot = _migrate_format_1(stored) if stored.format_version == 1 else stored
            spec = MfccSpec(**snapshot.fields["spec"])
            features = FeatureSettings(**snapshot.fields["features"])
            feature_count = count_features(spec, features)
            size = snapshot.get_array("projection", np.float32, feature_count, None).shape[1]
            shapes: dict[str, tuple[int | None, ...]] = {
                "filters": (spec.bands, spec.fft_samples // 2 + 1),
                "origin": (feature_count,),
                "projection": (feature_count, size),
                "centroids": (size, None),
                "place_variance": (size,),
                "tone_variance": (size,),
                "speech_mean": (size,),
                "speech_covariance": (size, size),
            }
            arrays = {name: snapshot.get_array(name, np.float32, *shapes[name]) for name in shapes}
            if size < _MIN_DIRECTIONS or not 0 < arrays["centroids"].size <= _MAX_TIMBRE_CODES:
                raise ValueError(
                    f"expected at least {_MIN_DIRECTIONS} codebooks and at most "
                    f"{_MAX_TIMBRE_CODES} codes, got the shape {arrays['centroids'].shape}"
                )
            for name in ("filters", "place_variance", "tone_variance"):
                if arrays[name].min() < 0:
                    raise ValueError(f"{name} must be non-negative, got {arrays[name].min()}")
            return cls(spec, features, **arrays)

    def save(self, path: Path) -> None:
        """Write one file, which also holds the analysis and feature settings."""
        fields = {"spec": asdict(self.spec), "features": asdict(self.features)}
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        arrays = {name: array for name, array in arrays.items() if not name.startswith("_")}
        storage.save_snapshot(Path(path), _KIND, Snapshot(fields, arrays))

    @cached_property
    def fingerprint(self) -> str:
        """A short hash that differs between any two vocabularies."""
        arrays = b"".join(getattr(self, name).tobytes() for name in _FINGERPRINT_ARRAYS)
        return hashlib.sha256(repr(self.spec).encode() + arrays).hexdigest()[:16]

    @property
    def direction_count(self) -> int:
        """The number of timbre codes in a block."""
        return len(self.centroids)

    @property
    def size(self) -> int:
        """The number of distinct codes. The first `centroids.size` of them are timbre codes."""
        return len(self._values)

    def create_mfcc(self) -> Mfcc:
        """Return the front end that this vocabulary was trained with."""
        return Mfcc(self.spec, self.filters, remove_offset=self.features.remove_offset)

    def encode_blocks(self, timbre: Floats, floors_db: Floats, event_features: Doubles) -> Codes:
        """Return (blocks, codes per block): the nearest code to each value.

        `event_features` may have fewer columns than there are scales, as in format 1.
        """
        projected = np.zeros((len(timbre), self.direction_count), np.float32)
        multiply_matrices(timbre - self.origin, self.projection, projected)
        values = np.concatenate((projected, floors_db, event_features), axis=1, dtype=np.float64)
        return _find_nearest_codes(values, self._values, self._bounds)

    def decode_document(self, document: Document) -> DecodedDocument | None:
        """Return the values of a document's codes, or None if it has none."""
        if document.vocabulary != self.fingerprint:
            raise ModelError(
                f"the words come from vocabulary {document.vocabulary}, "
                f"and the model uses vocabulary {self.fingerprint}"
            )
        codes, first_event = document.words, self.direction_count + BROAD_BANDS
        if not codes.size:
            return None
        if len(codes) == 1:  # the other block was silent
            codes = codes.repeat(BLOCKS_PER_DOCUMENT, axis=0)
        shapes = [
            (BLOCKS_PER_DOCUMENT, width) for width in (len(self._bounds) - 1, first_event + 1)
        ]
        values = np.empty(codes.shape)
        if codes.shape not in shapes or not _look_up_codes(
            codes, self._values, self._bounds, values
        ):
            raise ModelError(
                f"a document's words do not fit vocabulary {self.fingerprint}: expected the shape "
                f"{shapes[0]} and each code in its column's range, got the shape {codes.shape}"
            )
        timbre, floors_db = (
            values[:, : self.direction_count],
            values[:, self.direction_count : first_event],
        )
        return DecodedDocument(timbre, floors_db, values[:, first_event:], document.speed)

    @cached_property
    def _scales(self) -> list[Doubles]:
        """The values of the codes of each column of a document."""
        return [*self.centroids.astype(float), *[_FLOORS_DB] * BROAD_BANDS, *EVENT_FEATURE_SCALES]

    @cached_property
    def _values(self) -> Doubles:
        return np.concatenate(self._scales)

    @cached_property
    def _bounds(self) -> Integers:
        """Column c has the codes from `_bounds[c]` up to `_bounds[c + 1]`."""
        return np.cumsum([0, *map(len, self._scales)])


def _migrate_format_1(snapshot: Snapshot) -> Snapshot:
    """Add the feature settings and filterbank that format 1 implied, and a broad speech topic."""
    variances = snapshot.get_array("place_variance", np.float32, None)
    arrays: dict[str, Array] = {
        **snapshot.arrays,
        "filters": compute_mel_filters(MfccSpec(**snapshot.fields["spec"])),
        "speech_mean": np.zeros_like(variances),
        "speech_covariance": np.diag(variances + 2),
    }
    return Snapshot({**snapshot.fields, "features": asdict(_FORMAT_1_FEATURES)}, arrays)


@kernel
def _find_nearest_codes(values: Doubles, code_values: Doubles, bounds: Integers) -> Codes:
    codes = np.empty(values.shape, np.uint16)
    for block in range(len(values)):
        for column in range(values.shape[1]):
            code, count = bounds[column], bounds[column + 1] - bounds[column]
            while count > 1:  # a binary search of the midpoints between codes, without branches
                half = count // 2
                midpoint = (code_values[code + half - 1] + code_values[code + half]) / 2
                code += half * (values[block, column] > midpoint)
                count -= half
            codes[block, column] = code
    return codes


@kernel
def _look_up_codes(codes: Codes, code_values: Doubles, bounds: Integers, out: Doubles) -> bool:
    """Fill `out` with the value of each code, and return whether each is in its column's range."""
    for block in range(len(codes)):
        for column, code in enumerate(codes[block]):
            if not bounds[column] <= code < bounds[column + 1]:
                return False
            out[block, column] = code_values[code]
    return True
