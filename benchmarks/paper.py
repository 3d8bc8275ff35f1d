"""Table I and Fig. 4 of Kalmbach et al., on walks through districts.

Documents last 20 s, and K is the true number of regions. A document's label is its neighborhood's
most frequent word, or its own most frequent topic. Plain LDA is the neighborhood of 0.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.arrays import Doubles, Integers
from acoustic_regions.common.errors import AcousticRegionsError
from acoustic_regions.evaluation.scores import score_track
from acoustic_regions.evaluation.track import Track
from acoustic_regions.regions.batch import sample_topic_counts
from acoustic_regions.settings.batch import BatchSettings
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import Document
from acoustic_regions.words.frame_words import FrameVocabulary
from benchmarks.corpus import Corpus
from benchmarks.roc import draw_roc_svg
from benchmarks.scoring import MARGIN_SECONDS, label_drive
from benchmarks.simulation.drives import Drive, simulate_districts

NEIGHBORHOODS = range(11)
MAX_FPR = 0.25


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="a directory of recordings")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--walks", type=int, default=6, help="for each seed")
    parser.add_argument("--figure", type=Path, help="an SVG file to write")
    args = parser.parse_args(arguments)
    corpus, vocabulary = Corpus(args.corpus), FrameVocabulary.load()
    rngs = [
        np.random.default_rng([seed, index]) for seed in args.seeds for index in range(args.walks)
    ]
    walks = [simulate_districts(corpus, rng) for rng in rngs]
    words, topics = np.mean([measure_rates(walk, vocabulary) for walk in walks], axis=0)

    print(" g   words: TPR   FPR   topics: TPR   FPR")
    for g in NEIGHBORHOODS:
        print(f"{g:2}{words[g, 0]:13.2f}{words[g, 1]:6.2f}{topics[g, 0]:14.2f}{topics[g, 1]:6.2f}")
    print(f"\nBest TPR with FPR < {MAX_FPR}")
    for name, curve in (("MFCC words", words), ("LDA", topics[:1]), ("Smoothed LDA", topics)):
        g = np.where(curve[:, 1] < MAX_FPR, curve[:, 0], -curve[:, 1]).argmax()
        print(f"{name:13} TPR {curve[g, 0]:.2f}  FPR {curve[g, 1]:.2f}  g = {g}")
    settings = RegionSettings(region_seconds=100)
    online = [
        score_track(label_drive(w, settings).track, w.visits, MARGIN_SECONDS).settled for w in walks
    ]
    tpr, fpr = np.mean([(each.tpr, each.fpr) for each in online], axis=0)
    print(f"{'Online':13} TPR {tpr:.2f}  FPR {fpr:.2f}  region_seconds = 100")
    if args.figure:
        args.figure.write_text(draw_roc_svg({"smoothed LDA": topics, "most frequent word": words}))


def measure_rates(walk: Drive, vocabulary: FrameVocabulary) -> Doubles:
    """Return (words and topics, neighborhoods, TPR and FPR)."""
    batch = BatchSettings(topics=len({visit.label for visit in walk.visits}))
    documents = list(
        vocabulary.extract_documents([Chunk(walk.samples, 0, 0)], batch.document_seconds)
    )
    starts, ends = np.array([(each.start, each.end) for each in documents]).T / RATE

    def score_labels(labels: Integers) -> tuple[float, float]:
        agreement = score_track(
            Track(starts, ends, labels, labels), walk.visits, MARGIN_SECONDS
        ).settled
        return agreement.tpr, agreement.fpr

    words, topics = [], []
    for g in NEIGHBORHOODS:
        words.append(score_labels(find_most_frequent_words(documents, g)))
        counts = sample_topic_counts(
            documents, vocabulary.size, batch, RegionSettings(neighborhood=g)
        )
        topics.append(score_labels(counts.argmax(axis=1)))
    return np.array([words, topics])


def find_most_frequent_words(documents: list[Document], g: int) -> Integers:
    nearby = (documents[max(0, d - g) : d + g + 1] for d in range(len(documents)))
    words = (np.concatenate([each.words[:, 0] for each in group]) for group in nearby)
    return np.array([np.bincount(each, minlength=1).argmax() for each in words])


if __name__ == "__main__":
    try:
        main()
    except AcousticRegionsError as error:
        sys.exit(f"error: {error}")
