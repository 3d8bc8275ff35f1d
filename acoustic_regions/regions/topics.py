"""The sufficient statistics of each topic's settled words."""

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles, Floats, Integers
from acoustic_regions.common.jit import kernel
from acoustic_regions.common.storage import Snapshot

PASSING, SPEECH = -2, -3
"""The ids that the background topics have in place of a region."""
BACKGROUND_COUNT = 2
"""The background topics come first in every per-topic array."""
MAX_TOPICS_PER_REGION = 6
_MAX_STORED_VALUE = 1e12


class TopicStore:
    """Weighted moments of block vectors, with one row per topic. A region may have several.

    `whitening.build_block_vectors` defines the columns. The rows of background topics stay zero.
    """

    def __init__(self, column_count: int) -> None:
        self.regions: Integers = np.array([PASSING, SPEECH], np.int64)
        self.blocks: Doubles = np.zeros(BACKGROUND_COUNT)
        """(topics,): the total weight."""
        self.sums: Doubles = np.zeros((BACKGROUND_COUNT, column_count))
        self.products: Doubles = np.zeros((BACKGROUND_COUNT, column_count, column_count))
        """The sum of the vectors' outer products."""

    def __len__(self) -> int:
        return len(self.regions)

    def copy(self) -> "TopicStore":
        """Return a store that shares no array with this one."""
        other = TopicStore(self.sums.shape[1])
        other._select_rows(self, np.arange(len(self)))
        return other

    def add_topic(self, region: int) -> int:
        """Append an empty topic of `region`, and return its index."""
        self._select_rows(self, np.r_[: len(self), 0])
        self.regions[-1] = region
        return len(self) - 1

    def remove_topic(self, topic: int, receiver: int | None = None) -> None:
        """Delete a row, after adding its statistics to `receiver` if that is given."""
        if receiver is not None:
            for array in (self.blocks, self.sums, self.products):
                array[receiver] += array[topic]
        self._select_rows(self, np.delete(np.arange(len(self)), topic))

    def add_blocks(self, vectors: Doubles, weights: Floats, max_blocks: float) -> Doubles:
        """Add (blocks, columns) with (blocks, topics) `weights`; return each topic's scale factor.

        A topic that would exceed `max_blocks` is scaled down to it.
        """
        return _add_blocks(vectors, weights, max_blocks, self.blocks, self.sums, self.products)

    def to_arrays(self) -> dict[str, Array]:
        """Return the topics that have words and a region, as arrays for `restore_arrays`."""
        rows = (self.regions >= 0) & (self.blocks > 1e-3)
        means = self.sums[rows] / self.blocks[rows, None]
        scatters = self.products[rows] - self.sums[rows, :, None] * means[:, None, :]
        return {
            "regions": self.regions[rows],
            "blocks": self.blocks[rows],
            "means": means,
            "scatters": scatters.astype(np.float32),
        }

    def restore_arrays(self, snapshot: Snapshot) -> None:
        """Append the topics that `to_arrays` returned, or raise a `ValueError`."""
        size = self.sums.shape[1]
        regions = snapshot.get_array("regions", np.int64, None)
        blocks = snapshot.get_array("blocks", np.float64, len(regions))
        means = snapshot.get_array("means", np.float64, len(regions), size)
        scatters = snapshot.get_array("scatters", np.float32, len(regions), size, size)
        if (
            largest := max(abs(a).max(initial=0) for a in (blocks, means, scatters))
        ) > _MAX_STORED_VALUE:
            raise ValueError(f"topic values must be at most {_MAX_STORED_VALUE:g}, got {largest:g}")
        if (blocks < 1e-3).any():
            raise ValueError(f"topic weights must be positive, got minimum {blocks.min()}")
        eigenvalues = np.linalg.eigvalsh(scatters.astype(float))
        if (eigenvalues[:, 0] < -1e-3 - 1e-5 * eigenvalues[:, -1]).any():
            raise ValueError(f"scatters must be positive semidefinite, got {eigenvalues.min():g}")
        sums = means * blocks[:, None]
        self.regions, self.blocks = np.r_[self.regions, regions], np.r_[self.blocks, blocks]
        self.sums = np.concatenate((self.sums, sums))
        products = scatters + sums[:, :, None] * means[:, None, :]
        self.products = np.concatenate((self.products, products))

    def _select_rows(self, source: "TopicStore", rows: Integers) -> None:
        self.regions, self.blocks = source.regions[rows], source.blocks[rows]
        self.sums, self.products = source.sums[rows], source.products[rows]


@kernel
def _add_blocks(
    vectors: Doubles,
    weights: Floats,
    max_blocks: float,
    blocks: Doubles,
    sums: Doubles,
    products: Doubles,
) -> Doubles:
    factors, size = np.ones(len(blocks)), vectors.shape[1]
    for topic in range(len(blocks)):
        for block in range(len(vectors)):
            weight = weights[block, topic]
            if weight > 0:
                blocks[topic] += weight
                for i in range(size):
                    weighted = weight * vectors[block, i]
                    sums[topic, i] += weighted
                    for j in range(size):
                        products[topic, i, j] += weighted * vectors[block, j]
        if blocks[topic] > max_blocks:
            factors[topic] = factor = max_blocks / blocks[topic]
            blocks[topic] = max_blocks
            for i in range(size):
                sums[topic, i] *= factor
                for j in range(size):
                    products[topic, i, j] *= factor
    return factors
