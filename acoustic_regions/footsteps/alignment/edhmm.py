"""A two-state explicit-duration HMM (Altaf et al., section 4.2) of alternating peaks and gaps.

A segment is a run of frames in one state. Throughout, `emissions` is (frames, 2) of log
likelihoods, and `log_durations` is the result of `compute_log_durations`.
"""

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel

PEAK, GAP = 0, 1
COMPLETE, CENSORED = 0, 1
MAX_PEAKS = 20
LOG_ZERO = -1e30


def compute_log_durations(durations: Doubles) -> Floats:
    """Return log probabilities indexed by (COMPLETE or CENSORED, state, frames - 1).

    `durations` is (state, frames - 1) of probabilities. The first and last segments are censored
    by the edges of the audio, so they take the survival function.
    """
    survival = np.cumsum(durations[:, ::-1], axis=1)[:, ::-1]
    both = np.array([durations, survival])
    return np.log(both, out=np.full(both.shape, LOG_ZERO), where=both > 0).astype(np.float32)


@kernel
def run_viterbi(emissions: Floats, log_durations: Floats, peaks: Integers) -> tuple[float, int]:
    """Return the log likelihood of the best path, and the number of rows written to `peaks`.

    Each row of `peaks` receives the start and end frames of one peak, latest first.
    """
    frame_count, max_duration = len(emissions), log_durations.shape[2]
    # Scores exclude the state's cumulative emissions, so a segment adds only its duration term.
    sums = np.zeros((2, frame_count + 1), np.float32)
    entries = np.zeros((2, frame_count + 1), np.float32)
    exits = np.full((2, frame_count + max_duration + 1), LOG_ZERO, np.float32)
    for state in range(2):
        for n in range(max_duration):
            exits[state, n + 1] = log_durations[CENSORED, state, n]
        for frame in range(frame_count):
            sums[state, frame + 1] = sums[state, frame] + emissions[frame, state]
    survival = log_durations[CENSORED]
    limits = (_find_max_duration(survival[PEAK]), _find_max_duration(survival[GAP]))
    for frame in range(1, frame_count):
        for state in range(2):
            entry = exits[1 - state, frame] + sums[1 - state, frame] - sums[state, frame]
            entries[state, frame] = entry
            later_exits, terms = exits[state, frame + 1 :], log_durations[COMPLETE, state]
            for n in range(limits[state]):
                later_exits[n] = max(later_exits[n], entry + terms[n])
    peak_score, peak_start = _find_start(entries[PEAK], log_durations, PEAK, frame_count, CENSORED)
    gap_score, gap_start = _find_start(entries[GAP], log_durations, GAP, frame_count, CENSORED)
    peak_score, gap_score = peak_score + sums[PEAK, frame_count], gap_score + sums[GAP, frame_count]
    state, start = (PEAK, peak_start) if peak_score > gap_score else (GAP, gap_start)
    end, peak_count = frame_count, 0
    while peak_count < len(peaks):
        if state == PEAK:
            peaks[peak_count, 0], peaks[peak_count, 1] = start, end
            peak_count += 1
        if start == 0:
            break
        state, end = 1 - state, start
        start = _find_start(entries[state], log_durations, state, end, COMPLETE)[1]
    return max(peak_score, gap_score), peak_count


@kernel
def _find_max_duration(log_survival: Floats) -> int:
    duration = len(log_survival)
    while duration > 1 and log_survival[duration - 1] < LOG_ZERO / 2:
        duration -= 1
    return duration


@kernel
def _find_start(
    entries: Floats, log_durations: Floats, state: int, end: int, kind: int
) -> tuple[float, int]:
    """Return the score and the start frame of the best segment of `state` that ends at `end`."""
    best, best_start = -np.inf, end - 1
    for start in range(max(0, end - log_durations.shape[2]), end):
        score = entries[start] + log_durations[kind if start else CENSORED, state, end - start - 1]
        if score > best:
            best, best_start = score, start
    return best, best_start


@kernel
def align_windows(
    emissions: Floats, log_durations: Floats, ends: Integers, window_frames: int
) -> tuple[Floats, Integers]:
    """Call `run_viterbi` on the `window_frames` frames before each of `ends`.

    Returns each window's log likelihood per frame, and the peaks as (windows, MAX_PEAKS, 2),
    padded with zeros.
    """
    scores = np.empty(len(ends), np.float32)
    peaks = np.zeros((len(ends), MAX_PEAKS, 2), np.int64)
    for n in range(len(ends)):
        start = max(0, ends[n] - window_frames)
        score, peak_count = run_viterbi(emissions[start : ends[n]], log_durations, peaks[n])
        scores[n] = score / (ends[n] - start)
        for peak in range(peak_count):
            peaks[n, peak, 0] += start
            peaks[n, peak, 1] += start
    return scores, peaks


@kernel
def run_forward_backward(emissions: Array, log_durations: Floats) -> tuple[float, Doubles, Doubles]:
    """Return the log likelihood, each frame's posterior of PEAK, and the duration counts.

    The counts are the expected numbers of complete segments, indexed by (state, frames - 1).
    """
    frame_count, max_duration = len(emissions), log_durations.shape[2]
    sums = np.zeros((2, frame_count + 1))
    for state in range(2):
        for frame in range(frame_count):
            sums[state, frame + 1] = sums[state, frame] + emissions[frame, state]
    # Log likelihoods of the frames before a segment's start, and of those after its end.
    alpha, beta = np.zeros((2, frame_count + 1)), np.zeros((2, frame_count + 1))
    terms = np.empty(max_duration)
    for end in range(1, frame_count + 1):
        for state in range(2):
            count = min(max_duration, end)
            for n in range(count):
                start = end - n - 1
                segment = _score_segment(sums, log_durations, state, start, end)
                terms[n] = alpha[state, start] + segment
            alpha[1 - state, end] = _compute_log_sum(terms[:count])
    for start in range(frame_count - 1, 0, -1):
        for state in range(2):
            count = min(max_duration, frame_count - start)
            for n in range(count):
                end = start + n + 1
                terms[n] = _score_segment(sums, log_durations, state, start, end) + beta[state, end]
            beta[1 - state, start] = _compute_log_sum(terms[:count])
    log_likelihood = np.logaddexp(alpha[PEAK, frame_count], alpha[GAP, frame_count])
    posteriors, counts = _compute_expectations(sums, log_durations, alpha, beta, log_likelihood)
    return log_likelihood, posteriors, counts


@kernel
def _compute_expectations(
    sums: Doubles, log_durations: Floats, alpha: Doubles, beta: Doubles, log_likelihood: float
) -> tuple[Doubles, Doubles]:
    frame_count, max_duration = sums.shape[1] - 1, log_durations.shape[2]
    increments, counts = np.zeros(frame_count + 1), np.zeros((2, max_duration))
    for state in range(2):
        for start in range(frame_count):
            for end in range(start + 1, min(frame_count, start + max_duration) + 1):
                segment = _score_segment(sums, log_durations, state, start, end)
                posterior = _compute_exp(
                    alpha[state, start] + segment + beta[state, end] - log_likelihood
                )
                if state == PEAK:
                    increments[start] += posterior
                    increments[end] -= posterior
                if start > 0 and end < frame_count:
                    counts[state, end - start - 1] += posterior
    return np.cumsum(increments[:frame_count]), counts


@kernel
def _score_segment(sums: Doubles, log_durations: Floats, state: int, start: int, end: int) -> float:
    kind = CENSORED if start == 0 or end == sums.shape[1] - 1 else COMPLETE
    emission = sums[state, end] - sums[state, start]
    return float(log_durations[kind, state, end - start - 1] + emission)


@kernel
def _compute_log_sum(logs: Doubles) -> float:
    maximum, total = logs.max(), 0.0
    for value in logs:
        total += _compute_exp(value - maximum)
    return float(maximum + np.log(total))


@kernel
def _compute_exp(value: float) -> float:
    """Return exp(`value`), or 0 below -20. Most terms are below it, so this saves most calls."""
    return float(np.exp(value)) if value > -20 else 0.0
