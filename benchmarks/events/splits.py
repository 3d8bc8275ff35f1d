"""The division of the corpus into recordings that the networks are trained on, and the rest."""

import zlib
from pathlib import Path

from benchmarks.corpus import Corpus

_SOURCE_KINDS = ("sounds", "speech", "impulse_response")


def load_corpus(directory: Path, split: str) -> Corpus:
    """Return `Corpus(directory, split)`, with the sources of added sounds split by group too."""
    corpus = Corpus(directory, split)
    if split != "all":
        corpus.clips = [
            clip
            for clip in corpus.clips
            if clip.kind not in _SOURCE_KINDS
            or (zlib.crc32(clip.group.encode()) % 3 != 0) == (split == "tuning")
        ]
    return corpus
