"""The sliding window: the blocks whose words the sampler can still reassign."""

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.regions.labels import UNKNOWN

PRIOR_COUNT = 2
"""The number of regions to which a position or a seed can add counts, for each block."""
CONTEXT_BLOCKS = 12
"""Settled blocks that are kept as the neighbors of the oldest unsettled one."""

Prior = list[tuple[int, float]]
"""Regions, and the count that is added to each in Eq. 5."""


class Window:
    """Arrays with one row per block, oldest first. Rows before `first_unsettled` are context."""

    def __init__(self, column_count: int, value_count: int, word_count: int, topic_count: int):
        self.vectors: Doubles = np.empty((0, column_count))
        """As from `whitening.build_block_vectors`."""
        self.values: Floats = np.empty((0, value_count), np.float32)
        """The vectors after the current whitening."""
        self.speeds: Doubles = np.empty(0)
        """In m/s, or NaN with no odometry."""
        self.assignments = np.empty((0, word_count), np.int16)
        """The topic of each word."""
        self.counts: Floats = np.empty((0, topic_count), np.float32)
        """The number of words in each topic."""
        self.is_learned = np.empty(0, np.bool_)
        """Whether the block's words join their topics when it settles."""
        self.boundaries: Doubles = np.empty(0)
        """The probability that the place changed just before each block."""
        self.links: Floats = np.empty(0, np.float32)
        """From 0 to 1: the weight of each block and the one before it in each other's Eq. 5."""
        self.prior_regions: Integers = np.empty((0, PRIOR_COUNT), np.int64)
        self.prior_counts: Floats = np.empty((0, PRIOR_COUNT), np.float32)
        self.first_unsettled = 0

    def __len__(self) -> int:
        return len(self.vectors)

    def append(self, vectors: Doubles, values: Doubles, speed: float | None, prior: Prior) -> None:
        """Add blocks with no words assigned, and drop the context beyond `CONTEXT_BLOCKS`."""
        first, block_count = max(0, self.first_unsettled - CONTEXT_BLOCKS), len(vectors)

        def extend_rows(array: Array, rows: object) -> Array:
            extended = np.empty((len(array) - first + block_count, *array.shape[1:]), array.dtype)
            extended[:-block_count], extended[-block_count:] = array[first:], rows
            return extended

        regions, counts = zip(*[*prior, *[(UNKNOWN, 0.0)] * PRIOR_COUNT][:PRIOR_COUNT], strict=True)
        self.vectors = extend_rows(self.vectors, vectors)
        self.values = extend_rows(self.values, values)
        self.speeds = extend_rows(self.speeds, np.nan if speed is None else speed)
        self.assignments = extend_rows(self.assignments, 0)
        self.counts = extend_rows(self.counts, 0)
        self.is_learned = extend_rows(self.is_learned, True)
        self.boundaries = extend_rows(self.boundaries, 0)
        self.links = extend_rows(self.links, 1)
        self.prior_regions = extend_rows(self.prior_regions, regions)
        self.prior_counts = extend_rows(self.prior_counts, counts)
        self.first_unsettled -= first

    def set_assignments(self, assignments: Array, topic_count: int) -> None:
        """Replace every word's topic, and recount."""
        self.assignments = assignments.astype(np.int16)
        self.counts = (assignments[:, :, None] == np.arange(topic_count)).sum(1, dtype=np.float32)
