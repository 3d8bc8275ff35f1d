"""Run the region model on a training drive, and record each classifier's inputs with the truth.

The examples come from the model's own decisions, so the classifiers learn to recover from the
mistakes that they really make.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.random import Generator

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, RATE
from acoustic_regions.common.arrays import Array, Doubles, Integers
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.classifier import Classifiers
from acoustic_regions.regions.model import RegionModel
from acoustic_regions.regions.parameters import ModelParameters
from acoustic_regions.regions.topics import BACKGROUND_COUNT
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import BLOCKS_PER_DOCUMENT, Document
from acoustic_regions.words.vocabulary import Vocabulary
from benchmarks.scoring import match_labels
from benchmarks.simulation.routes import TICK_RATE
from benchmarks.training_set import BLOCK_SECONDS, TrainingDrive

Examples = dict[str, list[tuple[Array, Array]]]
"""For each classifier's name: batches of features and targets."""

_DOCUMENT_SAMPLES = round(BLOCKS_PER_DOCUMENT * BLOCK_SECONDS * RATE)
_CERTAIN = 9.0
# A birth that the classifier misses is made after one of these numbers of blocks. If that number
# is finite, a missed merge is also made, with this probability at each step.
_BIRTH_DEADLINES = (8, 16, 30, 60, np.inf)
_MERGE_PROBABILITY = 0.02
_FROZEN_ODOMETRY_PROBABILITY = 0.12
_RESTART_PROBABILITY = 0.3


def collect_examples(
    drive: TrainingDrive,
    vocabulary: Vocabulary,
    classifiers: Classifiers | None,
    parameters: ModelParameters,
    rng: Generator,
    *,
    for_confidence: bool = False,
) -> Examples:
    """With no `classifiers`, the truth makes the decisions. `for_confidence`, it corrects none."""
    settings = RegionSettings(seed=int(rng.integers(1000)))
    model = RegionModel(vocabulary, settings, None, parameters, classifiers)
    recorder = _Recorder(model, drive, classifiers, rng, for_confidence)
    documents = _create_documents(drive, vocabulary, rng)
    restarts = rng.integers(40, len(documents) + 41, 3 * (rng.random() < _RESTART_PROBABILITY))
    for index, (document, position) in enumerate(documents):
        if index in restarts:
            model.settle_all()
        recorder.block_count += BLOCKS_PER_DOCUMENT
        for settled in model.step(document, position).settled:
            first = settled.start // _DOCUMENT_SAMPLES * BLOCKS_PER_DOCUMENT
            recorder.count_settled(settled.region, first)
    return recorder.finish_examples()


def _create_documents(
    drive: TrainingDrive, vocabulary: Vocabulary, rng: Generator
) -> list[tuple[Document, Position | None]]:
    """Return documents with no event features, so that no anomaly suspends a birth."""
    codes = vocabulary.encode_blocks(
        drive.timbre, drive.floors_db, np.zeros((len(drive.timbre), 1))
    )
    speeds, poses, documents = drive.speeds.copy(), drive.drive.poses, []
    if rng.random() < _FROZEN_ODOMETRY_PROBABILITY:
        speeds[int(rng.uniform(0, 0.5) * len(speeds)) :] *= 0
    for index, (words, speed) in enumerate(
        zip(np.split(codes, len(speeds)), speeds.tolist(), strict=True)
    ):
        end = (index + 1) * _DOCUMENT_SAMPLES
        span = end - _DOCUMENT_SAMPLES, end, end * NS_PER_SAMPLE
        document = Document(
            *span, words, vocabulary.fingerprint, None if np.isnan(speed) else speed
        )
        pose = None if poses is None else poses[end * TICK_RATE // RATE - 2]
        documents.append(
            (document, None if pose is None else Position("map", pose.real, pose.imag))
        )
    return documents


class _Recorder:
    """Replaces the model's scoring methods with ones that also record their inputs."""

    def __init__(
        self,
        model: Any,
        drive: TrainingDrive,
        classifiers: Classifiers | None,
        rng: Generator,
        for_confidence: bool,
    ) -> None:
        self.block_count = 0
        self._sampler, self._classifiers, self._rng = model._sampler, classifiers, rng
        self._rooms, self._visits = drive.get_rooms(), drive.get_visit_indices()
        self._indicators = np.eye(self._rooms.max() + 1)[self._rooms]
        self._settled: dict[int, Doubles] = defaultdict(lambda: np.zeros(self._rooms.max() + 1))
        starts = [visit.start / BLOCK_SECONDS for visit in drive.drive.visits[1:]]
        self._boundaries = np.array([*starts * bool(self._rooms.any()), np.inf])
        self._deadline = rng.choice(_BIRTH_DEADLINES if classifiers else _BIRTH_DEADLINES[:2])
        self._examples: Examples = defaultdict(list)
        self._labels: list[tuple[Doubles, int, int]] = []
        model._store.followers.append(self)
        if for_confidence:
            model._confidence._score_label = self._score_label
        else:
            model._confidence.estimate_confidence = lambda *_: 0.0
            model._proposer._score_boundaries = self._score_boundaries
            model._proposer._score_births = self._score_births
            model._proposer._score_merges = self._score_merges

    def count_settled(self, region: int, first_block: int) -> None:
        self._settled[region] += self._indicators[first_block:][:BLOCKS_PER_DOCUMENT].sum(axis=0)

    def replace_region(self, source: int, target: int) -> None:
        self._settled[target] += self._settled.pop(source, 0)

    def finish_examples(self) -> Examples:
        """A label is right if its id is the one that is matched, one to one, with the true room."""
        if self._labels:
            features, regions, rooms = map(np.array, zip(*self._labels, strict=True))
            self._examples["confidence"].append(
                (features.astype("f4"), match_labels(rooms, regions))
            )
        return self._examples

    def _count_rooms(self) -> Doubles:
        """Return (topics, true rooms): where each topic's blocks really came from."""
        sampler = self._sampler
        counts = sampler.window.counts[sampler.window.first_unsettled :] / sampler.word_count
        indicators = self._indicators[self.block_count - len(counts) : self.block_count]
        return counts.T @ indicators + [self._settled[r] for r in sampler.topics.regions.tolist()]

    def _score_boundaries(self, features: Doubles) -> Doubles:
        starts = self.block_count - 1 - np.arange(len(features))
        targets = abs(starts[:, None] - self._boundaries).min(axis=1) < 0.75
        self._examples["boundary"].append((features.astype("f4"), targets))
        return (
            self._classifiers.boundary.predict(features) if self._classifiers else targets * 4.5 - 5
        )

    def _score_births(self, features: Doubles, block_counts: Integers) -> Doubles:
        counts, newest = self._count_rooms()[BACKGROUND_COUNT:], self.block_count - 1
        room, age = (
            self._rooms[newest],
            self.block_count - self._visits.searchsorted(self._visits[newest]),
        )
        is_new = not ((counts.argmax(axis=1) == room) & (counts[:, room] > 1)).any()
        targets = is_new & (block_counts <= age + 1 + block_counts // 6) & (age >= 2)
        # Rows in a new room are left out if they only just cross its door, or cover little of it.
        is_unclear = (age < 2) | np.where(
            targets, block_counts <= age // 3, block_counts <= age + 3
        )
        rows = ~(is_new & is_unclear)
        self._examples["birth"].append((features[rows].astype("f4"), targets[rows]))
        is_overdue = targets.any() and age >= self._deadline
        if is_overdue or not self._classifiers:
            return np.where(targets & is_overdue, _CERTAIN + block_counts / 100, self._draw_noise())
        return self._classifiers.birth.predict(features)

    def _score_merges(self, features: Doubles, pairs: Integers) -> Doubles:
        rooms = self._count_rooms().argmax(axis=1)
        targets = rooms[pairs[:, 0]] == rooms[pairs[:, 1]]
        self._examples["merge"].append((features.astype("f4"), targets))
        probability = _MERGE_PROBABILITY * (self._deadline < np.inf) if self._classifiers else 0.15
        log_odds = self._classifiers.merge.predict(features) if self._classifiers else -_CERTAIN
        return np.where(
            targets & (self._rng.random(len(targets)) < probability), _CERTAIN, log_odds
        )

    def _score_label(self, features: Doubles, region: int) -> Doubles:
        room = self._rooms[min(self.block_count, len(self._rooms) - 1)]
        self._labels.append((features[0], region, room))
        return np.zeros(1)

    def _draw_noise(self) -> float:
        """Return log odds that cause an occasional false birth, and so an example of a merge."""
        return _CERTAIN if self._rng.random() < 0.005 else -_CERTAIN
