import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from acoustic_regions.common.errors import InputError
from acoustic_regions.evaluation.scores import compute_agreement, score_track
from acoustic_regions.evaluation.track import Track
from acoustic_regions.evaluation.truth import Span

TRUTH = [Span(0, 30, "hall"), Span(30, 60, "lab"), Span(60, 90, "hall")]
CORRECT = np.repeat([7, 3, 7], 30)


def build_track(live, settled):
    starts = np.arange(len(live), dtype=float)
    return Track(starts, starts + 1, np.array(live), np.array(settled))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 4)), min_size=1, max_size=60))
def test_agreement_matches_sklearn_and_the_dense_similarity_matrix(pairs):
    truth, labels = np.array(pairs).T
    distinct_labels = np.where(labels < 0, 100 + np.arange(len(labels)), labels)
    same, matched = truth[:, None] == truth, distinct_labels[:, None] == distinct_labels
    agreement = compute_agreement(truth, labels)
    assert agreement.ari == pytest.approx(adjusted_rand_score(truth, distinct_labels))
    assert agreement.tpr == pytest.approx(matched[same].mean())
    assert math.isnan(agreement.fpr) if same.all() else agreement.fpr == matched[~same].mean()


def test_pair_counts_of_thirty_days_do_not_overflow():
    truth = np.arange(30 * 86_400) % 2
    assert compute_agreement(truth, 1 - truth).ari == 1


def test_correct_labels_score_one_with_any_ids():
    scores = score_track(build_track(CORRECT, CORRECT), TRUTH)
    assert (scores.settled.ari, scores.settled.tpr, scores.settled.fpr) == (1, 1, 0)
    assert (scores.regions, scores.true_regions, scores.seconds) == (2, 2, 90)


def test_live_label_applies_from_the_end_of_its_row():
    late = np.r_[7, 7, CORRECT[:-2]]
    assert score_track(build_track(CORRECT, CORRECT), TRUTH).delay_seconds == 1
    assert score_track(build_track(late, CORRECT), TRUTH).delay_seconds == 3
    assert score_track(build_track(late, CORRECT), TRUTH).live.ari < 1
    assert score_track(build_track(late, CORRECT), TRUTH, margin_seconds=3).live.ari == 1


@pytest.mark.parametrize("label", [-1, 4])
def test_delay_of_an_undetected_change_is_the_span_duration(label):
    scores = score_track(build_track([label] * 90, [label] * 90), TRUTH)
    assert scores.delay_seconds == 30
    assert scores.settled.ari == 0


def test_unstable_label_does_not_end_the_delay():
    live = CORRECT.copy()
    live[[31, 32, 33, 61, 62, 63]] = 9
    assert score_track(build_track(live, CORRECT), TRUTH).delay_seconds == 5


def test_only_the_overlap_of_truth_and_labels_is_scored():
    scores = score_track(build_track(CORRECT, CORRECT), [Span(10, 20, "a"), Span(80, 1e12, "b")])
    assert scores.seconds == 21
    with pytest.raises(InputError, match="seconds from the start"):
        score_track(build_track(CORRECT, CORRECT), [Span(1.7e9, 1.8e9, "a")])


def test_truth_over_max_hours_is_refused():
    track = Track(np.zeros(1), np.full(1, 1e12), np.zeros(1, int), np.zeros(1, int))
    with pytest.raises(InputError, match="limit of 1000 hours"):
        score_track(track, [Span(0, 1e12, "a")])
