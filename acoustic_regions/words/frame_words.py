"""The paper's own words: one for each frame's MFCCs (Kalmbach et al., Section III-B)."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.mfcc import (
    POWER_FLOOR,
    Mfcc,
    MfccSpec,
    multiply_matrices,
    power_to_decibels,
)
from acoustic_regions.common import storage
from acoustic_regions.common.arrays import Floats
from acoustic_regions.words.document import Document

SHIPPED_PATH = Path(__file__).parent.parent / "data" / "frame_vocabulary.npz"
_KIND = "a vocabulary of frames"


@dataclass(frozen=True, eq=False)
class FrameVocabulary:
    """The k-means centres of the MFCCs of unrelated audio."""

    spec: MfccSpec
    centroids: Floats
    """(coefficients, words)."""

    @classmethod
    def load(cls, path: Path = SHIPPED_PATH) -> "FrameVocabulary":
        """Read what `save` wrote, or raise a `ModelError`."""
        with storage.load_snapshot(path, _KIND) as stored:
            spec = MfccSpec(**stored.fields["spec"])
            rows = spec.coefficients - (not spec.keep_c0)
            return cls(spec, stored.get_array("centroids", np.float32, rows, None))

    def save(self, path: Path) -> None:
        """Write one file, which also holds the settings of the analysis."""
        fields, arrays = {"spec": asdict(self.spec)}, {"centroids": self.centroids}
        storage.save_snapshot(path, _KIND, storage.Snapshot(fields, arrays))

    @property
    def size(self) -> int:
        """The number of words."""
        return int(self.centroids.shape[1])

    def extract_documents(self, chunks: Iterable[Chunk], seconds: float) -> Iterator[Document]:
        """Yield documents of `seconds` each, and a shorter one before a gap and at the end."""
        mfcc, length = Mfcc(self.spec), round(seconds * RATE)
        words: list[NDArray[np.uint16]] = []
        start = end = stamp_ns = 0

        def flush_document() -> Iterator[Document]:
            nonlocal start
            if end > start:
                yield Document(start, end, stamp_ns, np.concatenate(words)[:, None], _KIND)
            words.clear()
            start = end

        for chunk in chunks:
            if chunk.index != end:
                yield from flush_document()
                mfcc.reset()
                start = end = chunk.index
            while end < chunk.end:
                samples = chunk.samples[end - chunk.index : start + length - chunk.index]
                words.append(self._quantize_frames(mfcc, samples))
                end += len(samples)
                stamp_ns = chunk.get_stamp_ns(end)
                if end == start + length:
                    yield from flush_document()
        yield from flush_document()

    def _quantize_frames(self, mfcc: Mfcc, samples: Floats) -> NDArray[np.uint16]:
        """Return the nearest centre of each frame that is not digital silence."""
        power = mfcc.compute_mel_power(samples)
        cepstra = mfcc.compute_cepstra(power_to_decibels(power[power.max(axis=1) > POWER_FLOOR]))
        similarities = np.tile(np.square(self.centroids).sum(axis=0) / -2, (len(cepstra), 1))
        multiply_matrices(cepstra, self.centroids, similarities)
        words: NDArray[np.uint16] = similarities.argmax(axis=1).astype(np.uint16)
        return words
