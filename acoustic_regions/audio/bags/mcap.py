"""MCAP storage, after the specification at mcap.dev."""

import io
import struct
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from acoustic_regions.audio.bags.kernels import scan_mcap_messages
from acoustic_regions.audio.bags.layout import MCAP_MAGIC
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

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX, _STATISTICS = 2, 3, 4, 5, 6, 7, 11

_RECORD_HEADER = struct.Struct("<BQ")  # opcode, length
_CHUNK_HEADER = struct.Struct("<16xQII")  # uncompressed size, CRC, length of the compression name
_INDEX_HEADER = struct.Struct("<BQH")  # opcode, length, channel id
_STATISTICS_TIMES = struct.Struct("<26xQQ")  # first and last record time
_FILE_END = struct.Struct(f"<BQQ12x{len(MCAP_MAGIC)}s")  # opcode, length, summary offset, magic


class McapStorage:
    """An `.mcap` file. Its topics come from its summary, or from a scan if it has none."""

    def __init__(self, path: Path) -> None:
        self.seconds = 0.0
        self._path = path
        self._schemas: dict[int, tuple[str, str]] = {}
        self._channels: dict[int, Topic] = {}
        if not self._read_summary():
            self._channels.clear()
            with suppress(CorruptionError):
                list(self.read_batches(()))
        self.topics = list(self._channels.values())

    def read_batches(self, topic_names: Sequence[str]) -> Generator[MessageBatch, None, None]:
        """See `Storage.read_batches`."""
        scanner = MessageScanner(scan_mcap_messages, self._channels, topic_names)
        chunk_errors: list[CorruptionError] = []
        with self._path.open("rb") as file:
            end = file.seek(0, io.SEEK_END)
            try:
                if not (
                    yield from self._read_records(file, len(MCAP_MAGIC), end, scanner, chunk_errors)
                ):
                    raise CorruptionError(f"cut off at byte {end}")
            except CorruptionError as error:
                chunk_errors.append(error)
        if chunk_errors:
            raise chunk_errors[0]

    def _read_summary(self) -> bool:
        with self._path.open("rb") as file, suppress(CorruptionError, struct.error):
            end = file.seek(0, io.SEEK_END)
            file.seek(max(0, end - _FILE_END.size))
            opcode, _, start, magic = _FILE_END.unpack(file.read())
            if opcode == _FOOTER and magic == MCAP_MAGIC and 0 < start < end:
                list(
                    self._read_records(file, start, end, MessageScanner(scan_mcap_messages, {}, ()))
                )
                return bool(self._channels and self._schemas)
        return False

    def _read_records(
        self,
        file: BinaryIO,
        offset: int,
        end: int,
        scanner: MessageScanner,
        chunk_errors: list[CorruptionError] | None = None,
    ) -> Generator[MessageBatch, None, bool]:
        """Read from `offset` to `end`, and return whether a footer was reached.

        Chunks are read only if `chunk_errors` is given, so that they cannot nest.
        """
        while offset < end:
            try:
                file.seek(offset)
                opcode, length = _RECORD_HEADER.unpack(file.read(_RECORD_HEADER.size))
                record_end = offset + _RECORD_HEADER.size + length
                if opcode == _CHUNK and chunk_errors is not None:
                    try:
                        yield from self._read_chunk(file, record_end, end, scanner)
                    except CorruptionError as error:
                        if record_end <= end and not chunk_errors:  # later chunks may be intact
                            chunk_errors.append(
                                CorruptionError(f"bad chunk at byte {offset}: {error}")
                            )
                if record_end > end or not opcode or length > MAX_RECORD_BYTES:
                    raise CorruptionError(
                        f"cut off at byte {min(record_end, end) if opcode else offset}"
                    )
                if opcode == _MESSAGE:
                    channel_id = int.from_bytes(file.read(2), "little")
                    record_end = yield from scanner.read_run(
                        file, channel_id, offset, record_end, end
                    )
                elif opcode in (_SCHEMA, _CHANNEL, _STATISTICS):
                    self._parse_metadata(opcode, file.read(length))
                elif opcode == _FOOTER:
                    return True
            except struct.error as error:
                raise CorruptionError(f"cut off or damaged at byte {offset}") from error
            offset = record_end
        return False

    def _read_chunk(
        self, file: BinaryIO, record_end: int, file_end: int, scanner: MessageScanner
    ) -> Iterator[MessageBatch]:
        size, crc, name_length = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
        compression = file.read(min(name_length, 20)).decode(errors="replace")
        (length,) = struct.unpack("<Q", file.read(8))
        start = file.tell()
        end = min(start + length, record_end, file_end)
        is_complete = record_end <= file_end
        if is_complete and scanner.topic_indices and _can_skip_chunk(file, record_end, scanner):
            return
        if not compression:  # read in place, so that images are skipped
            yield from self._read_records(file, start, end, scanner)
            return
        file.seek(start)
        data = decompress_block(compression, file.read(max(0, end - start)), size)
        if is_complete and (len(data) != size or (crc and crc != zlib.crc32(data))):
            raise CorruptionError("its size or checksum is wrong")
        yield from self._read_records(io.BytesIO(data), 0, len(data), scanner)

    def _parse_metadata(self, opcode: int, record: bytes) -> None:
        if opcode == _STATISTICS:
            self.seconds = compute_duration_seconds(*_STATISTICS_TIMES.unpack_from(record))
        elif opcode == _SCHEMA:
            (schema_id,) = struct.unpack_from("<H", record)
            name, encoding, text = _parse_strings(record, 2, 3)
            definition = text if encoding.endswith("msg") else ""
            self._schemas[schema_id] = normalize_type_name(name), definition
        else:
            channel_id, schema_id = struct.unpack_from("<HH", record)
            name, serialization = _parse_strings(record, 4, 2)
            type_name, definition = self._schemas.get(schema_id, ("", ""))
            self._channels.setdefault(channel_id, Topic(name, type_name, definition, serialization))


def _can_skip_chunk(file: BinaryIO, offset: int, scanner: MessageScanner) -> bool:
    """Return whether the indexes at `offset`, one per channel of a chunk, list none selected."""
    has_index = False
    while True:
        file.seek(offset)
        header = file.read(_INDEX_HEADER.size)
        if len(header) < _INDEX_HEADER.size:
            return False
        opcode, length, channel_id = _INDEX_HEADER.unpack(header)
        if opcode != _MESSAGE_INDEX:
            return has_index and opcode != 0
        if channel_id in scanner.topic_indices or length > MAX_RECORD_BYTES:
            return False
        offset, has_index = offset + _RECORD_HEADER.size + length, True


def _parse_strings(record: bytes, offset: int, count: int) -> list[str]:
    strings = []
    for _ in range(count):
        (length,) = struct.unpack_from("<I", record, offset)
        strings.append(record[offset + 4 : offset + 4 + length].decode(errors="replace"))
        offset += 4 + length
    return strings
