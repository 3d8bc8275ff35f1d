"""The baseline of `label`: librosa, scikit-learn and tomotopy. Usage: INPUT CENTROIDS.npy OUTPUT.

Its settings are the fastest that still implement the paper's method. Like `label`, it gets a
trained vocabulary, so it does not pay for k-means.
"""

import sys

import librosa
import numpy as np
import tomotopy
from sklearn.metrics import pairwise_distances_argmin

WORD_COUNT = 2000
_FRAMES_PER_DOCUMENT = 22
_TOPIC_COUNT = 16
_SWEEP_COUNT = 200


def compute_mfccs(samples: np.ndarray) -> np.ndarray:
    """Return (frames, 12) for 16 kHz `samples`: 13 coefficients of 48 bands, without c0."""
    options = {"n_fft": 1536, "win_length": 1472, "hop_length": 736, "center": False}
    return librosa.feature.mfcc(y=samples, sr=16_000, n_mfcc=13, n_mels=48, **options)[1:].T


def main(input_path: str, centroids_path: str, output_path: str) -> None:
    samples, _ = librosa.load(input_path, sr=16_000)
    words = pairwise_distances_argmin(compute_mfccs(samples), np.load(centroids_path)).tolist()
    model = tomotopy.LDAModel(k=_TOPIC_COUNT, seed=0)
    model.optim_interval = 0
    for start in range(0, len(words), _FRAMES_PER_DOCUMENT):
        model.add_doc(list(map(str, words[start : start + _FRAMES_PER_DOCUMENT])))
    model.train(_SWEEP_COUNT, workers=1)
    np.savetxt(output_path, [document.get_topic_dist().argmax() for document in model.docs], "%d")


if __name__ == "__main__":
    main(*sys.argv[1:])
