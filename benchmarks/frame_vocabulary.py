"""Train the vocabulary of `label --batch` again, from a corpus's `vocabulary` recordings."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from acoustic_regions.audio.mfcc import Mfcc, MfccSpec
from acoustic_regions.words.frame_words import FrameVocabulary
from benchmarks.corpus import Corpus

# The paper gives neither number. Its Eq. 2 keeps c0, and 13 is the usual count.
SPEC = MfccSpec(coefficients=13, keep_c0=True)
WORD_COUNT = 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="a directory of recordings")
    parser.add_argument("--out", type=Path, required=True, help="the .npz file to write")
    args = parser.parse_args()
    clips = Corpus(args.corpus).list_clips("vocabulary")
    cepstra = np.concatenate([Mfcc(SPEC).push(clip.read()) for clip in clips])
    clusters = MiniBatchKMeans(WORD_COUNT, n_init=1, batch_size=4096, random_state=0).fit(cepstra)
    FrameVocabulary(SPEC, np.ascontiguousarray(clusters.cluster_centers_.T)).save(args.out)


if __name__ == "__main__":
    main()
