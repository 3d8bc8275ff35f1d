"""Fit the shipped vocabulary and the region classifiers on simulated drives.

Only the tuning split of the corpus is used. It takes about 25 minutes on one core.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from acoustic_regions.common.arrays import Array
from acoustic_regions.export.tables import escape_text, open_csv_writer
from acoustic_regions.regions.classifier import Classifier, Classifiers
from acoustic_regions.regions.parameters import DEFAULT_PARAMETERS
from acoustic_regions.words.vocabulary import Vocabulary
from benchmarks.corpus import Corpus
from benchmarks.fit_vocabulary import fit_vocabulary_on_drives
from benchmarks.rollouts import collect_examples
from benchmarks.training_set import TrainingDrive, generate_training_drives

_PROPOSALS = ("boundary", "birth", "merge")
# Examples are collected with a weak prior, so that the classifiers do not learn the laps.
_PARAMETERS = replace(DEFAULT_PARAMETERS, novelty_weight=0.7, long_birth_bonus=0.8)
# Negatives below these log odds are subsampled at this rate, and weighted to compensate.
_EASY_LOG_ODDS, _EASY_RATE = -5.0, 0.1
_MAX_EXAMPLES = 500_000
_LEARNING_RATES = (4e-3, 1.5e-3, 3e-4)

Pool = dict[str, list[tuple[Array, Array, Array]]]
"""For each classifier's name: batches of features, targets and weights."""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="a directory of recordings")
    parser.add_argument("--out", type=Path, required=True, help="the directory for the .npz files")
    parser.add_argument("--drives", type=int, default=900)
    parser.add_argument("--rounds", type=int, default=6, help="each on a third of the drives")
    args = parser.parse_args(arguments)
    corpus = Corpus(args.corpus, "tuning")
    drives = list(generate_training_drives(corpus, args.drives))
    vocabulary, nuisance = fit_vocabulary_on_drives(drives)
    rng, pool = np.random.default_rng(0), defaultdict(list)
    first_drives = drives[: max(len(drives) // 10, 4)]
    classifiers = refit_proposals(first_drives, vocabulary, None, defaultdict(list), rng)
    for index in range(args.rounds):
        classifiers = refit_proposals(drives[index % 3 :: 3], vocabulary, classifiers, pool, rng)
    refit_confidence(drives, vocabulary, classifiers, rng).save(args.out / "classifiers.npz")
    vocabulary.save(args.out / "vocabulary.npz")
    nuisance.save(args.out / "nuisance.npz")
    write_credits(corpus, args.out / "vocabulary.credits.csv")


def write_credits(corpus: Corpus, path: Path) -> None:
    """List every recording that a training drive can use."""
    clips = [clip for clip in corpus.clips if clip.kind not in ("footsteps", "conversation")]
    with open_csv_writer(path, ["credit", "licence"]) as write_row:
        for row in sorted({(clip.credit, clip.licence) for clip in clips}):
            write_row([escape_text(text) for text in row])


def refit_proposals(
    drives: Sequence[TrainingDrive],
    vocabulary: Vocabulary,
    classifiers: Classifiers | None,
    pool: Pool,
    rng: Generator,
) -> Classifiers:
    """Add the examples of `drives` under `classifiers` to `pool`, and fit new ones on all of it."""
    for drive in drives:
        examples = collect_examples(drive, vocabulary, classifiers, _PARAMETERS, rng)
        for name, batches in examples.items():
            features, targets = map(np.concatenate, zip(*batches, strict=True))
            is_easy = ~targets
            if classifiers:
                is_easy &= (
                    getattr(classifiers, name).predict(features.astype(float)) < _EASY_LOG_ODDS
                )
            rates = np.where(is_easy, _EASY_RATE, 1.0).astype(np.float32)
            rows = rng.random(len(rates)) < rates
            pool[name].append((features[rows], targets[rows], 1 / rates[rows]))
    networks = [fit_classifier(pool[name], 48, 0.25, rng) for name in _PROPOSALS]
    return Classifiers(*networks, confidence=networks[0])


def refit_confidence(
    drives: Sequence[TrainingDrive],
    vocabulary: Vocabulary,
    classifiers: Classifiers,
    rng: Generator,
) -> Classifiers:
    """Fit the confidence of the labels that `classifiers` give with the default parameters."""
    batches = [
        (features, targets, np.ones(len(targets), np.float32))
        for drive in drives
        for features, targets in collect_examples(
            drive, vocabulary, classifiers, DEFAULT_PARAMETERS, rng, for_confidence=True
        )["confidence"]
    ]
    return replace(classifiers, confidence=fit_classifier(batches, 24, 1.0, rng))


def fit_classifier(
    batches: list[tuple[Array, Array, Array]], unit_count: int, penalty: float, rng: Generator
) -> Classifier:
    """Fit on standardised features, and fold the standardisation into the hidden layer."""
    features, targets, weights = map(np.concatenate, zip(*batches, strict=True))
    rows = rng.permutation(len(targets))[:_MAX_EXAMPLES]
    features, targets, weights = features[rows], targets[rows], weights[rows]
    mean, deviation = features.mean(axis=0), features.std(axis=0) + np.float32(0.01)
    network = MLPClassifier(
        (unit_count,),
        alpha=penalty,
        batch_size=min(512, len(rows)),
        max_iter=1,
        warm_start=True,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for rate in _LEARNING_RATES:
            network.set_params(learning_rate_init=rate)
            network.fit((features - mean) / deviation, targets, weights / weights.mean())
    (hidden, output), (hidden_biases, output_bias) = network.coefs_, network.intercepts_
    hidden = hidden / deviation[:, None]
    return Classifier(
        np.vstack((hidden, hidden_biases - mean @ hidden)).astype(np.float32),
        np.append(output, output_bias).astype(np.float32),
    )


if __name__ == "__main__":
    main()
