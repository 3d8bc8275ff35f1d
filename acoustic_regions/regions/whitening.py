"""Adapt the feature space to one robot: remove the effect of its speed, then whiten.

A fan makes all rooms steadier and more alike, and a drive train moves every room along the same
curve. Both show in how blocks vary within regions, so both are estimated from the topics.
"""

import math
from dataclasses import dataclass

import numpy as np

from acoustic_regions.common.arrays import Doubles
from acoustic_regions.regions.parameters import ModelParameters
from acoustic_regions.regions.topics import BACKGROUND_COUNT, TopicStore
from acoustic_regions.words.features import BROAD_BANDS
from acoustic_regions.words.vocabulary import DecodedDocument, Vocabulary

SPEED_COLUMNS = 24
# Each speed column is a ramp between two adjacent knots. These span 0.08 to 2.3 m/s, and are
# part of the stored format.
_SPEED_KNOTS = 0.08 * 1.15 ** np.arange(SPEED_COLUMNS + 1)
_SPEED_SPANS = np.diff(_SPEED_KNOTS)
_SPEED_COLUMN_SCALE = 0.2
# Weight, in blocks, of the prior that a region's variance is the vocabulary's, which is 1.
_UNIT_VARIANCE_BLOCKS = 20.0
# Weight, in topics, of the vocabulary's mean place and of its variance between places.
_CENTRE_PRIOR_TOPICS = 0.5
_SPREAD_PRIOR_TOPICS = 2.0
# Background topics are fixed: no window holds enough words to move this many.
_BACKGROUND_BLOCKS = 1e6


def count_columns(vocabulary: Vocabulary) -> int:
    """Return the length of a block vector."""
    return vocabulary.direction_count + BROAD_BANDS + SPEED_COLUMNS


def build_block_vectors(document: DecodedDocument) -> Doubles:
    """Return (blocks, columns): the timbre, the floors, then the speed, which is 0 if unknown."""
    ramps = ((document.speed or 0.0) - _SPEED_KNOTS[:-1]) / _SPEED_SPANS
    speeds = [np.minimum(np.maximum(ramps, 0), 1)] * len(document.timbre)
    return np.concatenate((document.timbre, document.floors_db, speeds), axis=1)


@dataclass(frozen=True)
class Whitening:
    """A linear map from block vectors to whitened timbre and floors, both as if at rest."""

    matrix: Doubles
    """(columns, mapped columns): the timbre, a log speed, the motor's level in dB, the floors."""
    log_variance: float
    """Of a block within a region, before whitening. A fan lowers it."""
    centre: Doubles
    """The mean of the robot's topics, after the map."""
    spread: Doubles
    """(directions,): the variance between the robot's topics."""
    background_moments: Doubles
    """(background topics, 3, mapped columns), as in `gibbs.TopicTable`."""

    @classmethod
    def fit(
        cls, topics: TopicStore, vocabulary: Vocabulary, parameters: ModelParameters
    ) -> "Whitening":
        """Estimate the map from the scatter within `topics`."""
        size, rows = vocabulary.direction_count, topics.blocks >= 1
        sums, blocks = topics.sums[rows], topics.blocks[rows]
        means = sums / blocks[:, None]
        scatter = topics.products.sum(axis=0, where=rows[:, None, None]) - sums.T @ means

        audio, speed = slice(0, -SPEED_COLUMNS), slice(-SPEED_COLUMNS, None)
        ridge = parameters.speed_ridge * np.eye(SPEED_COLUMNS)
        slopes = np.linalg.solve(scatter[speed, speed] + ridge, scatter[speed, audio])
        matrix = np.concatenate((np.eye(size + BROAD_BANDS), -slopes))

        degrees = blocks.sum() - len(blocks)
        residual = matrix[:, :size].T @ scatter @ matrix[:, :size]
        covariance = (residual + _UNIT_VARIANCE_BLOCKS * np.eye(size)) / (
            degrees + _UNIT_VARIANCE_BLOCKS
        )
        weight = parameters.adaptation * degrees / (degrees + parameters.adaptation_blocks)
        covariance = weight * covariance + (1 - weight) * np.trace(covariance) / size * np.eye(size)
        root = np.linalg.inv(np.linalg.cholesky(covariance)).T
        matrix[:, :size] = matrix[:, :size] @ root
        motion = np.zeros((len(matrix), 2))
        motion[speed, 0], motion[speed, 1] = _SPEED_COLUMN_SCALE, slopes[:, size:].mean(axis=1)
        matrix = np.concatenate((matrix[:, :size], motion, matrix[:, size:]), axis=1)

        means = means @ matrix
        centre = means.sum(axis=0) / (len(means) + _CENTRE_PRIOR_TOPICS)
        spread = ((means - centre)[:, :size] ** 2).sum(axis=0)
        spread += _SPREAD_PRIOR_TOPICS * vocabulary.place_variance
        spread /= len(means) + _SPREAD_PRIOR_TOPICS
        background = np.zeros((BACKGROUND_COUNT, 3, len(centre)))
        background[:, 0] = 1
        background[:, 1, :size] = centre[:size], vocabulary.speech_mean @ root
        background[0, 2, :size] = parameters.passing_variance * (1 + spread)
        background[1, 2, :size] = (vocabulary.speech_covariance @ root * root).sum(axis=0)
        background[:, 2] += background[:, 1] ** 2
        return cls(
            matrix,
            math.log(np.trace(covariance) / size),
            centre,
            spread,
            background * _BACKGROUND_BLOCKS,
        )

    def map_topics(self, topics: TopicStore) -> Doubles:
        """Return (topics, 3, mapped columns): each topic's count, sum and sum of squares."""
        moments = np.empty((len(topics), 3, len(self.centre)))
        moments[:, 0] = topics.blocks[:, None]
        moments[:, 1] = topics.sums @ self.matrix
        moments[:, 2] = (topics.products @ self.matrix * self.matrix).sum(axis=1)
        moments[:BACKGROUND_COUNT] = self.background_moments
        return moments
