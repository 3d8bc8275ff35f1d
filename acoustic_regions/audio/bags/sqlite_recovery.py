"""Recovery of message rows from the leaf pages of a damaged `.db3`, after sqlite.org/fileformat2.

SQLite reaches a row only through the interior pages of its B-tree. Those are allocated after the
leaves that they point to, so a truncation can make intact rows, or all rows, unreachable.
"""

import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

Row = tuple[int, int, int, bytes]
"""A row of `messages`: id, topic id, record time in ns, and serialized message."""

_FILE_HEADER = struct.Struct(">16xHxxB")  # page size, reserved bytes per page
_LEAF_HEADER = struct.Struct(">BxxHxxx")  # page type, cell count
_TABLE_LEAF = 0x0D
_MIN_PAGE_BYTES = 512
# By serial type. Types 8 and 9 are the constants 0 and 1.
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
_MIN_BLOB_TYPE = 12
_PARSE_ERRORS = (struct.error, LookupError, ValueError)


def recover_rows(path: Path, topic_ids: Collection[int], last_id: int) -> Iterator[Row]:
    """Yield the intact rows of `topic_ids` whose id is above `last_id`, in order of id."""
    with path.open("rb") as file, suppress(*_PARSE_ERRORS):
        pages = _PageReader(file)
        leaves = []
        for page_number in range(2, path.stat().st_size // pages.page_bytes + 1):
            with suppress(*_PARSE_ERRORS):
                row_id = pages.list_cells(page_number)[-1][0]
                leaves += [(row_id, page_number)] if row_id > last_id else []
        for _, page_number in sorted(leaves):
            for row_id, payload_bytes, content in pages.list_cells(page_number):
                with suppress(*_PARSE_ERRORS):
                    topic_id, time_ns, data_offset = _parse_record(content, payload_bytes)
                    if row_id > last_id and topic_id in topic_ids:
                        data = pages.read_payload(content, payload_bytes)[data_offset:]
                        last_id = row_id
                        yield row_id, topic_id, time_ns, data


class _PageReader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        page_bytes, reserved_bytes = _FILE_HEADER.unpack(file.read(_FILE_HEADER.size))
        self.page_bytes: int = 1 << 16 if page_bytes == 1 else max(page_bytes, _MIN_PAGE_BYTES)
        self._usable_bytes: int = self.page_bytes - reserved_bytes

    def list_cells(self, page_number: int) -> list[tuple[int, int, memoryview]]:
        """Return each cell's row id, payload size and following bytes. Only leaves have any."""
        page, cells = memoryview(self._read_page(page_number)), []
        page_type, cell_count = _LEAF_HEADER.unpack_from(page)
        if page_type == _TABLE_LEAF:
            for offset in struct.unpack_from(f">{cell_count}H", page, _LEAF_HEADER.size):
                payload_bytes, offset = _parse_varint(page, offset)
                row_id, offset = _parse_varint(page, offset)
                cells.append((row_id, payload_bytes, page[offset:]))
        return cells

    def read_payload(self, content: memoryview, payload_bytes: int) -> bytes:
        """Return the payload that starts with `content` and continues in overflow pages."""
        local_bytes, max_local_bytes = payload_bytes, self._usable_bytes - 35
        if payload_bytes > max_local_bytes:
            min_local_bytes = (self._usable_bytes - 12) * 32 // 255 - 23
            local_bytes = min_local_bytes + (payload_bytes - min_local_bytes) % (
                self._usable_bytes - 4
            )
            local_bytes = local_bytes if local_bytes <= max_local_bytes else min_local_bytes
        payload, link = bytearray(content[:local_bytes]), bytes(content[local_bytes:][:4])
        visited = set()
        while len(payload) < payload_bytes:
            (page_number,) = struct.unpack(">I", link)
            if not page_number or page_number in visited:
                raise ValueError(f"invalid overflow page {page_number}")
            visited.add(page_number)
            page = self._read_page(page_number)
            link = page[:4]
            payload += page[4:]
        return bytes(payload[:payload_bytes])

    def _read_page(self, page_number: int) -> bytes:
        self._file.seek((page_number - 1) * self.page_bytes)
        page = self._file.read(self._usable_bytes)
        if len(page) < self._usable_bytes:
            raise ValueError(f"page {page_number} is truncated")
        return page


def _parse_record(content: memoryview, payload_bytes: int) -> tuple[int, int, int]:
    """Return the topic id, the record time and the data's offset. Raise for another table's row."""
    header_bytes, offset = _parse_varint(content, 0)
    serial_types = []
    while offset < header_bytes:
        serial_type, offset = _parse_varint(content, offset)
        serial_types.append(serial_type)
    _, topic_type, time_type, data_type = serial_types
    integers = []
    for serial_type in (topic_type, time_type):
        size = _INTEGER_BYTES[serial_type]
        value = int.from_bytes(content[offset : offset + size], "big", signed=True)
        integers.append(value if size else serial_type - 8)
        offset += size
    if data_type != _MIN_BLOB_TYPE + 2 * (payload_bytes - offset):
        raise ValueError(f"the last column must be a blob, got serial type {data_type}")
    return integers[0], integers[1], offset


def _parse_varint(data: memoryview, offset: int) -> tuple[int, int]:
    """Return a variable-length integer of up to 56 bits, and the offset after it."""
    value = 0
    for index in range(offset, offset + 8):
        value = value << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
    raise ValueError(f"the integer at offset {offset} exceeds 56 bits")
