"""Independent, time-ordered streams of a bag's topics, however the bag stores them."""

import copy
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing

import numpy as np

from acoustic_regions.audio.bags.bag import Bag
from acoustic_regions.audio.bags.kernels import OFFSET, TIME, TOPIC
from acoustic_regions.audio.bags.storage import MessageBatch
from acoustic_regions.common.arrays import Integers

# Messages of one topic are sorted within a batch of this size.
_BATCH_BYTES = 4 << 20
_MAX_QUEUED_BYTES = 3 * _BATCH_BYTES
# A longer backward step of a topic's record time means that the clock was set back.
_MIN_CLOCK_RESET_NS = 1_000_000_000
# Sorting is rejected if it leaves a longer step, or makes more splices per backward step.
_MAX_SORTED_STEP_NS = 5_000_000_000
_MAX_SPLICES_PER_BACKWARD_STEP = 6


class Demultiplexer:
    """Reads groups of topics in one pass, and queues each group's messages until it is read.

    If a group's next message is stored too far ahead, that group gets a pass of its own, so the
    queues stay bounded.
    """

    def __init__(self, bag: Bag, groups: Sequence[Sequence[str]]) -> None:
        self.topic_names = [name for group in groups for name in group]
        """The names that the `TOPIC` column indexes."""
        self._bag = bag
        self._topic_groups = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        self._resources = ExitStack()
        self._sequencer = _Sequencer()
        self._shared_batches = self._open_pass(range(len(self.topic_names)), 0, self._sequencer)
        self._queues: dict[int, deque[MessageBatch]] = {
            index: deque() for index in range(len(groups))
        }
        self._message_counts = [0] * len(groups)

    def close(self) -> None:
        """Close every pass."""
        self._resources.close()

    def read_group(self, group_index: int) -> Iterator[MessageBatch]:
        """Yield the messages of one group. Call it once for each."""
        queue = self._queues[group_index]
        while True:
            while queue:
                yield queue.popleft()
            if self._count_queued_bytes() > _MAX_QUEUED_BYTES:
                break
            if not (batches := next(self._shared_batches, None)):
                return
            self._enqueue_batches(batches)
        del self._queues[group_index]
        topic_indices = np.flatnonzero(self._topic_groups == group_index).tolist()
        skip_count, sequencer = self._message_counts[group_index], copy.deepcopy(self._sequencer)
        for batches in self._open_pass(topic_indices, skip_count, sequencer):
            yield from batches

    def pop_queued(self, group_index: int) -> MessageBatch | None:
        """Return a group's next batch if reading the other groups has reached it."""
        queue = self._queues[group_index]
        return queue.popleft() if queue else None

    def _count_queued_bytes(self) -> int:
        buffers = {id(batch.data): batch.data for queue in self._queues.values() for batch in queue}
        return sum(map(len, buffers.values()))

    def _enqueue_batches(self, batches: list[MessageBatch]) -> None:
        for batch in batches:
            row_groups = self._topic_groups[batch.table[:, TOPIC]]
            for group_index, queue in self._queues.items():
                if len(table := batch.table[row_groups == group_index]):
                    queue.append(batch._replace(table=table))
                    self._message_counts[group_index] += len(table)

    def _open_pass(
        self, topic_indices: Sequence[int], skip_count: int, sequencer: "_Sequencer"
    ) -> Iterator[list[MessageBatch]]:
        batches = self._read_large_batches(topic_indices, skip_count)
        return map(sequencer.order_batch, self._resources.enter_context(closing(batches)))

    def _read_large_batches(
        self, topic_indices: Sequence[int], skip_count: int
    ) -> Generator[MessageBatch, None, None]:
        """Yield the messages of the contiguous `topic_indices`, after the first `skip_count`."""
        buffers, tables, size = [], [], 0
        topic_names = [self.topic_names[index] for index in topic_indices]
        with closing(self._bag.read_batches(topic_names)) as batches:
            for data, table, _ in batches:
                table, skip_count = table[skip_count:], max(0, skip_count - len(table))
                if not len(table):
                    continue
                table[:, TOPIC] = table[:, TOPIC] + topic_indices[0]
                table[:, OFFSET] = table[:, OFFSET] + size
                buffers.append(data)
                tables.append(table)
                size += len(data)
                if size >= _BATCH_BYTES:
                    batch = MessageBatch(b"".join(buffers), np.concatenate(tables))
                    buffers, tables, size = [], [], 0
                    yield batch
        if tables:
            yield MessageBatch(b"".join(buffers), np.concatenate(tables))


class _Sequencer:
    """Sorts misplaced messages, and starts a new epoch wherever the clock was set back."""

    def __init__(self) -> None:
        self._epoch = 0
        self._last_times_ns: dict[int, int] = {}

    def order_batch(self, batch: MessageBatch) -> list[MessageBatch]:
        """Return `batch` as one batch for each epoch in it."""
        table, batches = batch.table, []
        for rows in _group_rows_by_topic(table).values():
            if (order := _find_sort_order(table[rows, TIME])) is not None:
                table[rows] = table[rows[order]]
        while len(table):
            end, last_times_ns = len(table), {}
            for topic_index, rows in _group_rows_by_topic(table).items():
                times_ns = table[rows, TIME]
                steps_ns = np.diff(
                    times_ns, prepend=self._last_times_ns.get(topic_index, times_ns[0])
                )
                end = int(rows[steps_ns < -_MIN_CLOCK_RESET_NS].min(initial=end))
                last_times_ns[topic_index] = int(times_ns[-1])
            if end:
                batches.append(MessageBatch(batch.data, table[:end], self._epoch))
            if end < len(table):
                self._epoch, self._last_times_ns = self._epoch + 1, {}
            else:
                self._last_times_ns |= last_times_ns
            table = table[end:]
        return batches


def _group_rows_by_topic(table: Integers) -> dict[int, Integers]:
    topics = table[:, TOPIC]
    return {
        index: np.flatnonzero(topics == index)
        for index in np.flatnonzero(np.bincount(topics)).tolist()
    }


def _find_sort_order(times_ns: Integers) -> Integers | None:
    """Return the permutation that sorts misplaced messages, or None to keep the stored order.

    After a clock reset, sorting would interleave two overlapping runs or swap two distant ones.
    """
    backward_step_count = np.count_nonzero(np.diff(times_ns) < 0)
    if not backward_step_count:
        return None
    order = np.argsort(times_ns, kind="stable")
    splice_count = np.count_nonzero(np.diff(order) != 1)
    if splice_count > _MAX_SPLICES_PER_BACKWARD_STEP * backward_step_count:
        return None
    return order if np.diff(times_ns[order]).max() <= _MAX_SORTED_STEP_NS else None
