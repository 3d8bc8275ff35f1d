"""Types and helpers that the three storage formats share.

Each format is read sequentially. Its index is not used for that: a power cut leaves none, it grows
with the bag, and sorting by it interleaves the parts of a bag whose clock was set back.
"""

import bz2
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Protocol

import lz4.frame
import numpy as np
import zstandard

from acoustic_regions.audio.bags.kernels import MIN_MESSAGE_RECORD_BYTES, OFFSET, SIZE, TOPIC
from acoustic_regions.common.arrays import Array, Integers
from acoustic_regions.common.errors import InputError

MAX_RECORD_BYTES = 1 << 30
_MIN_WINDOW_BYTES, _MAX_WINDOW_BYTES = 1 << 14, 1 << 20


class CorruptionError(InputError):
    """Part of a storage file cannot be read."""


@dataclass(frozen=True)
class Topic:
    """A recorded topic."""

    name: str
    type: str
    definition: str
    """The `.msg` text with its dependencies. Empty if the bag has none, as in Humble's."""
    serialization: str
    """`cdr` or `ros1`."""


class MessageBatch(NamedTuple):
    """Serialized messages, and a table of them with the columns in `kernels`."""

    data: bytes
    table: Integers
    epoch: int = 0
    """Number of times that the record time was set back before these messages."""


class Storage(Protocol):
    """One file of a bag."""

    topics: list[Topic]
    seconds: float
    """The duration, or 0 if it is unknown."""

    def read_batches(self, topic_names: Sequence[str]) -> Generator[MessageBatch, None, None]:
        """Yield the readable messages of `topic_names`, then raise `CorruptionError` if any is not.

        The `TOPIC` column indexes `topic_names`. No batch is empty.
        """


class MessageScanner:
    """Reads runs of consecutive message records through a kernel, and seeks past large ones."""

    def __init__(
        self,
        scan_kernel: Callable[[Array, Integers], tuple[int, int]],
        topics: Mapping[int, Topic],
        topic_names: Sequence[str],
    ) -> None:
        """`topics` has the file's topics by channel id, and `topic_names` selects among them."""
        self.topic_indices = {
            channel_id: topic_names.index(topic.name)
            for channel_id, topic in topics.items()
            if topic.name in topic_names
        }
        self._scan_kernel = scan_kernel
        self._window_bytes = _MIN_WINDOW_BYTES
        self._table = np.empty((_MAX_WINDOW_BYTES // MIN_MESSAGE_RECORD_BYTES, 4), np.int64)

    def read_run(
        self, file: BinaryIO, channel_id: int, offset: int, record_end: int, end: int
    ) -> Generator[MessageBatch, None, int]:
        """Yield the selected messages from the record at `offset` on. Return the next offset."""
        if channel_id not in self.topic_indices and record_end - offset > _MIN_WINDOW_BYTES:
            self._window_bytes = _MIN_WINDOW_BYTES
            return record_end
        file.seek(offset)
        data = file.read(max(record_end, min(offset + self._window_bytes, end)) - offset)
        row_count, consumed_bytes = self._scan_kernel(np.frombuffer(data, np.uint8), self._table)
        if not row_count:
            raise CorruptionError(f"damaged at byte {offset}")
        self._window_bytes = min(2 * self._window_bytes, _MAX_WINDOW_BYTES)
        table = self._table[:row_count]
        topic_column = np.full(row_count, -1)
        for selected_id, topic_index in self.topic_indices.items():
            topic_column[table[:, TOPIC] == selected_id] = topic_index
        table[:, TOPIC] = topic_column
        if len(table := table[topic_column >= 0]):
            yield MessageBatch(data, table)
        return offset + consumed_bytes


def pack_messages(
    topic_indices: Sequence[int], times_ns: Sequence[int], messages: Sequence[bytes]
) -> MessageBatch:
    """Return a batch of `messages`."""
    sizes = np.fromiter(map(len, messages), np.int64, len(messages))
    columns = np.array(topic_indices), np.array(times_ns), sizes.cumsum() - sizes, sizes
    return MessageBatch(b"".join(messages), np.stack(columns, axis=1))


def unpack_messages(batch: MessageBatch) -> list[bytes]:
    """Return the bytes of each message in `batch`."""
    extents = batch.table[:, [OFFSET, SIZE]].tolist()
    return [batch.data[offset : offset + size] for offset, size in extents]


def compute_duration_seconds(first_ns: int, last_ns: int) -> float:
    """Return the span of two record times, or 0 if the first is unset."""
    return max(0, last_ns - first_ns) / 1e9 if first_ns else 0.0


def normalize_type_name(type_name: str) -> str:
    """Return `package/msg/Type` for ROS 1's `package/Type`."""
    return type_name.replace("/", "/msg/") if type_name.count("/") == 1 else type_name


def decompress_block(compression: str, data: bytes, max_size: int) -> bytes:
    """Return up to `max_size` bytes. Truncated `data` gives what precedes the truncation."""
    if max_size > MAX_RECORD_BYTES:
        raise CorruptionError(f"a block must be at most {MAX_RECORD_BYTES} bytes, got {max_size}")
    try:
        if compression == "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            return reader.read(max_size)
        if compression == "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=max_size))
        if compression == "bz2":
            return bz2.BZ2Decompressor().decompress(data, max_length=max_size)
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise CorruptionError(f"a block of {compression} is damaged") from error
    raise CorruptionError(f"compression must be zstd, lz4 or bz2, got {compression[:20]!r}")
