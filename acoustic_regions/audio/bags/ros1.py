"""ROS 1 bags, format 2.0, closed or still `.active`."""

import io
import struct
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from acoustic_regions.audio.bags.kernels import scan_ros1_messages
from acoustic_regions.audio.bags.layout import ROS1_MAGIC
from acoustic_regions.audio.bags.storage import (
    MAX_RECORD_BYTES,
    CorruptionError,
    MessageBatch,
    MessageScanner,
    Topic,
    compute_duration_seconds,
    decompress_block,
    normalize_type_name,
)
from acoustic_regions.common.errors import InputError

_MESSAGE, _CHUNK_INDEX, _CHUNK, _CHUNK_INFO, _CONNECTION = (bytes([op]) for op in (2, 4, 5, 6, 7))
_UINT32 = struct.Struct("<I")
_TIME = struct.Struct("<II")
_MAX_HEADER_BYTES = 1 << 16
_MAX_UNFINISHED_CHUNK_BYTES = 1 << 26

_Fields = dict[bytes, bytes]


class Ros1Storage:
    """A `.bag` file. Its topics come from the index at its end, or from a scan if it has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connections: dict[int, Topic] = {}
        self._index_offset = 0
        self._time_range_ns: tuple[int, int] | None = None
        if not self._read_index():
            with suppress(CorruptionError):
                list(self.read_batches(()))
        self.topics = list(self._connections.values())
        self.seconds = compute_duration_seconds(*self._time_range_ns or (0, 0))

    def read_batches(self, topic_names: Sequence[str]) -> Generator[MessageBatch, None, None]:
        """See `Storage.read_batches`."""
        scanner = MessageScanner(scan_ros1_messages, self._connections, topic_names)
        chunk_errors: list[CorruptionError] = []
        with self._path.open("rb") as file:
            end = file.seek(0, io.SEEK_END)
            try:
                yield from self._read_records(file, len(ROS1_MAGIC), end, scanner, chunk_errors)
                if not 0 < self._index_offset <= end:
                    raise CorruptionError(f"cut off at byte {end}")
            except CorruptionError as error:
                chunk_errors.append(error)
        if chunk_errors:
            raise chunk_errors[0]

    def _read_index(self) -> bool:
        with self._path.open("rb") as file, suppress(CorruptionError, struct.error, KeyError):
            end = file.seek(0, io.SEEK_END)
            header, _ = _read_header(file, len(ROS1_MAGIC))
            if header.get(b"encryptor"):
                raise InputError("is encrypted; decrypt it with `rosbag decrypt`")
            (self._index_offset,) = struct.unpack("<Q", header[b"index_pos"])
            if self._index_offset:
                scanner = MessageScanner(scan_ros1_messages, {}, ())
                list(self._read_records(file, self._index_offset, end, scanner))
                return len(self._connections) == int.from_bytes(header[b"conn_count"], "little")
        return False

    def _read_records(
        self,
        file: BinaryIO,
        offset: int,
        end: int,
        scanner: MessageScanner,
        chunk_errors: list[CorruptionError] | None = None,
    ) -> Iterator[MessageBatch]:
        """Read from `offset` to `end`. Chunks are read only if `chunk_errors` is given."""
        while offset < end:
            try:
                header, length = _read_header(file, offset)
                opcode, record_end = header[b"op"], file.tell() + length
                if opcode == _CHUNK and chunk_errors is not None:
                    offset = yield from self._read_chunk(
                        file, header, length, end, scanner, chunk_errors
                    )
                    continue
                if record_end > end or length > MAX_RECORD_BYTES:
                    raise CorruptionError(f"cut off at byte {end}")
                if opcode == _MESSAGE:
                    connection_id = _get_connection_id(header)
                    record_end = yield from scanner.read_run(
                        file, connection_id, offset, record_end, end
                    )
                elif opcode == _CONNECTION:
                    self._add_connection(header, _parse_fields(file.read(length)))
                elif opcode == _CHUNK_INFO:
                    self._extend_time_range(header)
            except (struct.error, KeyError) as error:
                raise CorruptionError(f"cut off or damaged at byte {offset}") from error
            offset = record_end

    def _read_chunk(
        self,
        file: BinaryIO,
        header: _Fields,
        length: int,
        file_end: int,
        scanner: MessageScanner,
        chunk_errors: list[CorruptionError],
    ) -> Generator[MessageBatch, None, int]:
        """Yield a chunk's messages, and return the offset after it."""
        start, compression = file.tell(), header[b"compression"].decode(errors="replace")
        (size,) = _UINT32.unpack(header[b"size"])
        if not length and not self._index_offset:  # the recorder sets both when it ends the chunk
            length, size = file_end - start, _MAX_UNFINISHED_CHUNK_BYTES
        end = min(start + length, file_end)
        if scanner.topic_indices and _can_skip_chunk(file, end, scanner):
            return end
        try:
            if compression == "none":  # read in place, so that images are skipped
                yield from self._read_records(file, start, end, scanner)
            else:
                file.seek(start)
                data = decompress_block(compression, file.read(end - start), size)
                yield from self._read_records(io.BytesIO(data), 0, len(data), scanner)
        except CorruptionError as error:
            cause = f"cut off at byte {end}" if end == file_end else f"bad chunk at byte {start}"
            if not chunk_errors:
                chunk_errors.append(CorruptionError(f"{cause} ({error})"))
        return end

    def _add_connection(self, header: _Fields, details: _Fields) -> None:
        name, type_name, definition = (
            text.decode(errors="replace")
            for text in (
                header[b"topic"],
                details[b"type"],
                details.get(b"message_definition", b""),
            )
        )
        topic = Topic(name, normalize_type_name(type_name), definition, "ros1")
        self._connections.setdefault(_get_connection_id(header), topic)

    def _extend_time_range(self, chunk_info: _Fields) -> None:
        times_ns = list(self._time_range_ns or ())
        for name in (b"start_time", b"end_time"):
            seconds, nanoseconds = _TIME.unpack(chunk_info[name])
            times_ns.append(seconds * 1_000_000_000 + nanoseconds)
        self._time_range_ns = min(times_ns), max(times_ns)


def _can_skip_chunk(file: BinaryIO, offset: int, scanner: MessageScanner) -> bool:
    """Return whether the indexes at `offset`, one per connection of a chunk, list none selected."""
    has_index = False
    with suppress(struct.error, KeyError):
        while True:
            header, length = _read_header(file, offset)
            if header[b"op"] != _CHUNK_INDEX:
                return has_index
            if _get_connection_id(header) in scanner.topic_indices:
                break
            offset, has_index = file.tell() + length, True
    return False


def _get_connection_id(header: _Fields) -> int:
    return int(_UINT32.unpack(header[b"conn"])[0])


def _read_header(file: BinaryIO, offset: int) -> tuple[_Fields, int]:
    """Return a record's header and the length of its data, and leave `file` at that data."""
    file.seek(offset)
    (length,) = _UINT32.unpack(file.read(_UINT32.size))
    data = file.read(min(length, _MAX_HEADER_BYTES) + _UINT32.size)
    return _parse_fields(data[:length]), _UINT32.unpack_from(data, length)[0]


def _parse_fields(data: bytes) -> _Fields:
    fields, offset = {}, 0
    while offset < len(data):
        start = offset + _UINT32.size
        offset = start + _UINT32.unpack_from(data, offset)[0]
        name, _, value = data[start:offset].partition(b"=")
        fields[name] = value
    return fields
