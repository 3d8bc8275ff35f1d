"""Collapsed Gibbs sweeps for temporally smoothed LDA (Kalmbach et al., Eq. 4 and 5).

`sweep_blocks` serves the online model, whose words are vectors of scalar codes. `sweep_documents`
serves the paper's batch method, whose words are single codes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acoustic_regions.common.arrays import Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel

RandomState = NDArray[np.uint64]

WORD_SIZE = 14
"""The number of whitened directions in one word of the online model."""
# Weight, in words, of the prior that a topic's variance is 1.
_UNIT_VARIANCE_WORDS = 3.0


class TopicTable(NamedTuple):
    """What `sweep_blocks` needs to know of each topic, apart from the words in the window."""

    regions: Integers
    """(topics,). Topics of one region share their counts in Eq. 5."""
    alphas: Doubles
    """(topics,): the Dirichlet prior of each topic's region."""
    fractions: Doubles
    """(topics,): each topic's fraction of its region."""
    moments: Doubles
    """(topics, 3, columns): the count, sum and sum of squares of the settled words."""
    centre: Doubles
    """(columns,): the prior mean of a topic."""
    centre_weights: Doubles
    """(directions,): the weight of that prior, in words."""


class Likelihood(NamedTuple):
    """The shape of a topic's word distribution. `ModelParameters` describes the fields."""

    degrees_of_freedom: float
    tail_exponent: int
    variance_prior_blocks: float


def create_random_state(seed: int) -> RandomState:
    """Return the state of the sampler's generator, which a sweep advances in place."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64)


@kernel
def sweep_blocks(
    values: Floats,
    assignments: NDArray[np.int16],
    counts: Floats,
    prior_regions: Integers,
    prior_counts: Floats,
    first_unsettled: int,
    schedule: Integers,
    links: Floats,
    radius: int,
    table: TopicTable,
    likelihood: Likelihood,
    state: RandomState,
) -> None:
    """Redraw the topic of every word of the blocks in `schedule`, in that order, by Eq. 4.

    `assignments` is (blocks, words), and word j of a block is `values[block, j::words]`, cut to
    `WORD_SIZE`. Eq. 4's first factor is the Student's t predictive density of the topic's other
    words: those in `table`, and those of the blocks from `first_unsettled`. Its second factor sums
    `counts` (blocks, topics) within `radius` blocks, each weighted by the product of the `links`
    on the way, and adds the block's `prior_counts` to its `prior_regions`. `assignments` and
    `counts` change in place.
    """
    word_count, topic_count = assignments.shape[1], len(table.regions)
    moments = _sum_moments(values, assignments, first_unsettled, table.moments)
    # For each word position: the means, the precisions, then the normalising constant.
    densities = np.empty((word_count, 2 * WORD_SIZE + 1, topic_count), np.float32)
    for word in range(word_count):
        for topic in range(topic_count):
            _update_density(
                densities, moments, word, topic, table.centre, table.centre_weights, likelihood
            )
    priors, weights = np.empty(topic_count, np.float32), np.empty(topic_count, np.float32)
    ratios, position = np.empty(topic_count, np.float32), state[0]

    for block in schedule:
        _sum_neighborhood(counts, block, links, radius, table, priors)
        for index in range(prior_regions.shape[1]):
            _add_to_region(priors, table, prior_regions[block, index], prior_counts[block, index])
        for word in range(word_count):
            old = assignments[block, word]
            _add_word(moments, values, block, word, word_count, old, -1.0)
            _update_density(
                densities, moments, word, old, table.centre, table.centre_weights, likelihood
            )
            _add_to_region(priors, table, table.regions[old], -1.0)

            for topic in range(topic_count):
                ratios[topic] = 1
            for i in range(WORD_SIZE):
                value = values[block, word + i * word_count]
                for topic in range(topic_count):
                    offset = value - densities[word, i, topic]
                    ratios[topic] += offset * offset * densities[word, WORD_SIZE + i, topic]
            for topic in range(topic_count):
                ratios[topic] = np.float32(1) / min(ratios[topic], np.float32(1e4))
                weights[topic] = priors[topic] * densities[word, 2 * WORD_SIZE, topic]
            for _ in range(likelihood.tail_exponent):
                for topic in range(topic_count):
                    weights[topic] *= ratios[topic]
            position += _GOLDEN_GAMMA
            new = _draw_index(weights, position, old)

            assignments[block, word] = new
            counts[block, old] -= 1
            counts[block, new] += 1
            _add_word(moments, values, block, word, word_count, new, 1.0)
            _update_density(
                densities, moments, word, new, table.centre, table.centre_weights, likelihood
            )
            _add_to_region(priors, table, table.regions[new], 1.0)
    state[0] = position


@kernel
def initialize_blocks(
    assignments: NDArray[np.int16],
    counts: Floats,
    first: int,
    links: Floats,
    radius: int,
    table: TopicTable,
    state: RandomState,
) -> None:
    """Draw the topics of the blocks from `first`, whose `counts` are zero, from Eq. 5's prior."""
    priors = np.empty(len(table.regions), np.float32)
    for block in range(first, len(assignments)):
        _sum_neighborhood(counts, block, links, radius, table, priors)
        for word in range(assignments.shape[1]):
            state[0] += _GOLDEN_GAMMA
            assignments[block, word] = _draw_index(priors, state[0], 0)
            counts[block, assignments[block, word]] += 1


@kernel
def _sum_moments(
    values: Floats, assignments: NDArray[np.int16], first: int, settled: Doubles
) -> Doubles:
    """Return `settled` plus the moments of the words of the blocks from `first`."""
    moments, word_count = settled.copy(), assignments.shape[1]
    for block in range(first, len(assignments)):
        for word in range(word_count):
            _add_word(moments, values, block, word, word_count, assignments[block, word], 1.0)
    return moments


@kernel
def _add_word(
    moments: Doubles, values: Floats, block: int, word: int, stride: int, topic: int, sign: float
) -> None:
    moments[topic, 0, word] += sign
    for i in range(WORD_SIZE):
        column = word + i * stride
        value = np.float64(values[block, column])
        moments[topic, 1, column] += sign * value
        moments[topic, 2, column] += sign * value * value


@kernel
def _update_density(
    densities: Floats,
    moments: Doubles,
    word: int,
    topic: int,
    centre: Doubles,
    centre_weights: Doubles,
    shape: Likelihood,
) -> None:
    """Recompute one topic's predictive density at one word position, from `moments`."""
    stride, count = len(densities), moments[topic, 0, word]
    inverse_count = 1 / max(count, 1e-6)
    total = 0.0
    for i in range(WORD_SIZE):
        column = word + i * stride
        first, second = moments[topic, 1, column], moments[topic, 2, column]
        scatter = max(second - first * first * inverse_count, 0.0)
        weight = centre_weights[column]
        densities[word, i, topic] = (first + weight * centre[column]) / (count + weight)
        densities[word, WORD_SIZE + i, topic] = scatter
        total += scatter
    degrees = max(count - 1, 0.0)
    mean_variance = (total / WORD_SIZE + _UNIT_VARIANCE_WORDS) / (degrees + _UNIT_VARIANCE_WORDS)
    prior = shape.variance_prior_blocks * mean_variance
    scale = degrees + shape.variance_prior_blocks
    determinant = 1.0
    for i in range(WORD_SIZE):
        weight, scatter = (
            count + centre_weights[word + i * stride],
            densities[word, WORD_SIZE + i, topic],
        )
        precision = scale * weight / ((scatter + prior) * (weight + 1))
        densities[word, WORD_SIZE + i, topic] = precision / shape.degrees_of_freedom
        determinant *= precision
    exponent = shape.tail_exponent / (shape.degrees_of_freedom + WORD_SIZE)
    densities[word, 2 * WORD_SIZE, topic] = np.float32(determinant) ** np.float32(exponent)


@kernel
def _sum_neighborhood(
    counts: Floats, block: int, links: Floats, radius: int, table: TopicTable, priors: Floats
) -> None:
    """Set `priors` (topics,) to Eq. 4's second factor for `block`, unnormalised."""
    totals = counts[block].copy()
    for step in (-1, 1):
        weight, end = np.float32(1), min(max(block + step * (radius + 1), -1), len(counts))
        for neighbor in range(block + step, end, step):
            weight *= links[max(neighbor, neighbor - step)]
            for topic in range(len(totals)):
                totals[topic] += weight * counts[neighbor, topic]
    for topic in range(len(totals)):
        priors[topic] = table.alphas[topic] * table.fractions[topic]
    for topic in range(len(totals)):
        if totals[topic]:
            _add_to_region(priors, table, table.regions[topic], totals[topic])


@kernel
def _add_to_region(priors: Floats, table: TopicTable, region: int, count: float) -> None:
    for topic in range(len(priors)):
        priors[topic] += np.float32(
            (table.regions[topic] == region) * count * table.fractions[topic]
        )


@kernel
def _draw_index(weights: Floats, position: np.uint64, fallback: int) -> int:
    """Return an index with probability proportional to `weights`, or `fallback` if all are 0."""
    total = np.float32(0)
    for weight in weights:
        total += weight
    remainder = _draw_uniform(position) * total
    for index in range(len(weights)):
        remainder -= weights[index]
        if remainder < 0:
            return index
    return fallback


@kernel
def sweep_documents(
    words: NDArray[np.uint16],
    topics: NDArray[np.uint16],
    bounds: NDArray[np.int64],
    first: int,
    last: int,
    neighborhood: int,
    word_counts: Floats,
    topic_totals: Doubles,
    document_counts: Floats,
    alpha: float,
    beta: float,
    state: RandomState,
) -> None:
    """Redraw the topic of every word of documents `first` up to `last`, by Eq. 4.

    Document d is `words[bounds[d]:bounds[d + 1]]`, and `topics` runs alongside `words`.
    `word_counts` (words, topics) and `topic_totals` (topics,) may also count words that are not
    here. `document_counts` is (documents, topics). All three, and `topics`, change in place.
    In Eq. 4's second factor, the counts are summed over `neighborhood` documents on each side.
    """
    vocabulary_size, topic_count = word_counts.shape
    nearby = np.empty(topic_count, np.float32)
    # The part of Eq. 4 that is the same for any word: as counted, and less one word.
    factors = np.empty(topic_count, np.float32)
    own_factors = np.empty(topic_count, np.float32)
    smoothing, position = np.float32(beta), state[0]

    def update_factors(k: int) -> None:
        prior, total = nearby[k] + alpha, topic_totals[k] + vocabulary_size * beta
        factors[k] = prior / total
        own_factors[k] = (prior - 1) / (total - 1)

    for document in range(first, last):
        nearby[:] = 0
        end = min(len(document_counts), document + neighborhood + 1)
        for neighbor in range(max(0, document - neighborhood), end):
            for k in range(topic_count):
                nearby[k] += document_counts[neighbor, k]
        for k in range(topic_count):
            update_factors(k)

        for i in range(np.uint64(bounds[document]), np.uint64(bounds[document + 1])):
            word, old = words[i], topics[i]
            total = np.float32(0)
            for k in range(topic_count):
                total += (word_counts[word, k] + smoothing) * factors[k]
            count = word_counts[word, old]
            own = (count - np.float32(1) + smoothing) * own_factors[old]
            total += own - (count + smoothing) * factors[old]

            # Most words keep their topic, so it is tried first, and then nothing is written.
            position += _GOLDEN_GAMMA
            draw = _draw_uniform(position) * total - own
            if draw < 0:
                continue
            new = old
            factors[old] = 0
            for k in range(np.uint64(topic_count)):
                draw -= (word_counts[word, k] + smoothing) * factors[k]
                if draw < 0:
                    new = np.uint16(k)
                    break

            topics[i] = new
            for k, change in ((old, -1), (new, 1)):
                word_counts[word, k] += np.float32(change)
                topic_totals[k] += change
                document_counts[document, k] += np.float32(change)
                nearby[k] += np.float32(change)
                update_factors(k)
    state[0] = position


_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _draw_uniform(position: np.uint64) -> np.float32:
    """Hash a position in the SplitMix64 sequence to [0, 1)."""
    bits = (position ^ (position >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.float32(np.int32(bits >> np.uint64(40))) * np.float32(2.0**-24)
