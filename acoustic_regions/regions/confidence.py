"""Calibrate a live label: the probability that it is right, and the other candidates."""

import math

import numpy as np

from acoustic_regions.common.arrays import Doubles
from acoustic_regions.regions import comparison
from acoustic_regions.regions.classifier import Classifier, to_probabilities
from acoustic_regions.regions.labels import Candidate, TopicWeight
from acoustic_regions.regions.proposals import MIN_LOG_ODDS, Proposer
from acoustic_regions.regions.sampler import TopicSampler

MAX_CANDIDATES = 4
# The label's topic is compared with the newest blocks, and with the visit up to a limit.
_RECENT_BLOCKS, _MAX_VISIT_BLOCKS = 4, 24


class ConfidenceEstimator:
    """Describes the evidence for a label, and scores it with a classifier."""

    def __init__(self, sampler: TopicSampler, proposer: Proposer, classifier: Classifier) -> None:
        self._sampler, self._proposer, self._classifier = sampler, proposer, classifier

    def estimate_confidence(
        self, counts: Doubles, region: int, visit_blocks: int, visit: int
    ) -> float:
        """Return the probability that `region`, chosen from the live `counts`, is the right label.

        The robot has been in it for `visit_blocks`, on its `visit`-th visit.
        """
        sampler, window = self._sampler, self._sampler.window
        available = len(window) - window.first_unsettled
        recent = min(_RECENT_BLOCKS, available)
        lengths = np.array([recent, max(recent, min(visit_blocks, _MAX_VISIT_BLOCKS))])
        is_in_region = sampler.topics.regions == region
        topic = int((counts * is_in_region).argmax())
        segments = comparison.describe_segments(sampler.get_state(), lengths, topic)
        fractions = window.counts[-8:] @ is_in_region / sampler.word_count
        priors = list(
            zip(window.prior_regions[-1].tolist(), window.prior_counts[-1].tolist(), strict=True)
        )
        prior_total = sum(count for _, count in priors)
        context = [
            fractions[-1],
            fractions[-2:].sum() / 2,
            fractions.sum() / len(fractions),
            math.log1p(min(visit_blocks, _MAX_VISIT_BLOCKS)),
            min(visit, 3),
            min(max(self._proposer.birth_log_odds, MIN_LOG_ODDS), 2.0),
            min(max(self._proposer.merge_log_odds, MIN_LOG_ODDS), 4.0),
            prior_total > 0,
            sum(count for prior_region, count in priors if prior_region == region)
            / (prior_total + 10),
        ]
        log_odds = self._score_label(np.concatenate((segments.ravel(), context))[None], region)
        return float(to_probabilities(log_odds)[0])

    def _score_label(self, features: Doubles, region: int) -> Doubles:
        return self._classifier.predict(features)


def list_candidates(
    region: int, confidence: float, weights: tuple[TopicWeight, ...]
) -> tuple[Candidate, ...]:
    """Return `region` first. Other regions share the remaining probability by their `weights`."""
    remainder = 1 - sum(each.weight for each in weights if each.region == region)
    others = [
        Candidate(
            each.region,
            min(confidence, (1 - confidence) * each.weight / max(remainder, each.weight)),
        )
        for each in weights
        if each.region >= 0 and each.region != region
    ]
    return (Candidate(region, confidence), *others)[:MAX_CANDIDATES]
