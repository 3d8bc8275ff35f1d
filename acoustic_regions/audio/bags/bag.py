"""The storage files of one bag, read as one sequence of serialized messages."""

import shutil
import tempfile
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import zstandard

from acoustic_regions.audio.bags import layout
from acoustic_regions.audio.bags.kernels import OFFSET, TIME, TOPIC
from acoustic_regions.audio.bags.mcap import McapStorage
from acoustic_regions.audio.bags.ros1 import Ros1Storage
from acoustic_regions.audio.bags.sqlite import SqliteStorage
from acoustic_regions.audio.bags.storage import (
    CorruptionError,
    MessageBatch,
    Storage,
    Topic,
    decompress_block,
    pack_messages,
    unpack_messages,
)
from acoustic_regions.common.errors import InputError

_MAX_MESSAGE_BYTES = 1 << 26


class Bag:
    """Opens every file of a bag. A damaged file gives a warning, and the others are still read."""

    def __init__(self, path: Path, warnings: list[str]) -> None:
        self.read_errors: dict[str, str] = {}
        """The damage that `read_batches` found, by file."""
        self._temporary_directories = ExitStack()
        self._storages: list[tuple[str, Storage]] = []
        try:
            for file in layout.list_storage_files(path, warnings):
                prefix = "" if file == path else f"{file.name}: "
                try:
                    self._storages.append((prefix, self._open_storage(file)))
                except CorruptionError as error:
                    warnings.append(f"{prefix}{error}")
            if not self._storages:
                raise InputError("; ".join(warnings))
        except BaseException:
            self.close()
            raise
        self.topics: dict[str, Topic] = {}
        for _, storage in self._storages:
            for topic in storage.topics:
                self.topics.setdefault(topic.name, topic)
        self.seconds = sum(storage.seconds for _, storage in self._storages)

    def close(self) -> None:
        """Delete any temporary copies."""
        self._temporary_directories.close()

    def read_batches(self, topic_names: Sequence[str]) -> Generator[MessageBatch, None, None]:
        """Yield the messages of `topic_names` in stored order. `TOPIC` indexes `topic_names`."""
        first_ns = last_ns = 0
        for prefix, storage in self._storages:
            try:
                with closing(storage.read_batches(topic_names)) as batches:
                    for batch in batches:
                        first_ns = first_ns or int(batch.table[0, TIME])
                        last_ns = int(batch.table[-1, TIME])
                        yield self._decompress_messages(batch, topic_names)
            except CorruptionError as error:
                position = (
                    f"; read up to {(last_ns - first_ns) / 1e9:.1f} s, "
                    f"which is ROS time {last_ns / 1e9:.3f}"
                )
                self.read_errors[prefix] = f"{prefix}{error}{position if first_ns else ''}"

    def read_first_batch(self, topic_name: str) -> MessageBatch | None:
        """Return the first readable messages of a topic, or None if it has none."""
        for _, storage in self._storages:
            if any(topic.name == topic_name for topic in storage.topics):
                with (
                    suppress(CorruptionError),
                    closing(storage.read_batches([topic_name])) as batches,
                ):
                    if batch := next(batches, None):
                        return self._decompress_messages(batch, [topic_name])
        return None

    def _decompress_messages(self, batch: MessageBatch, topic_names: Sequence[str]) -> MessageBatch:
        """Undo rosbag2's per-message compression. A damaged message is left as it is."""
        offsets = int(batch.table[0, OFFSET]), int(batch.table[-1, OFFSET])
        is_compressed = any(batch.data.startswith(layout.ZSTD_MAGIC, offset) for offset in offsets)
        if not is_compressed or self.topics[topic_names[0]].serialization != "cdr":
            return batch
        messages = unpack_messages(batch)
        for index, message in enumerate(messages):
            if message.startswith(layout.ZSTD_MAGIC):
                with suppress(CorruptionError):
                    messages[index] = decompress_block("zstd", message, _MAX_MESSAGE_BYTES)
        return pack_messages(
            batch.table[:, TOPIC].tolist(), batch.table[:, TIME].tolist(), messages
        )

    def _open_storage(self, file: Path) -> Storage:
        magic = layout.read_magic(file)
        if magic.startswith(layout.ZSTD_MAGIC):
            file = self._decompress_file(file)
            magic = layout.read_magic(file)
        if magic.startswith(layout.MCAP_MAGIC):
            return McapStorage(file)
        if magic.startswith(layout.SQLITE_MAGIC):
            return SqliteStorage(file, self._create_temporary_directory)
        if magic.startswith(layout.ROS1_MAGIC):
            return Ros1Storage(file)
        raise CorruptionError("is not an MCAP, sqlite3 or ROS 1 bag" if magic else "is empty")

    def _create_temporary_directory(self) -> Path:
        directory = tempfile.TemporaryDirectory(prefix="bag-")
        return Path(self._temporary_directories.enter_context(directory))

    def _decompress_file(self, file: Path) -> Path:
        copy = self._create_temporary_directory() / "storage"
        # The bytes before any damage are retained, and the storage then reports a truncation.
        with file.open("rb") as source, copy.open("wb") as sink, suppress(zstandard.ZstdError):
            reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
            shutil.copyfileobj(reader, sink)
        return copy
