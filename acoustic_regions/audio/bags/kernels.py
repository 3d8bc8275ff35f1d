"""Compiled loops over serialized bytes, for bags that hold hundreds of messages per second.

The bytes may be damaged and numba checks no bounds, so each kernel checks every length it reads.
"""

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles, Integers
from acoustic_regions.common.jit import kernel

TOPIC, TIME, OFFSET, SIZE = range(4)
"""Columns of a message table: topic index, record time in ns, and the extent of the bytes."""
MESSAGE, STAMP, FRAMES_HASH, PARENT_OFFSET, PARENT_SIZE, CHILD_OFFSET, CHILD_SIZE = range(7)
"""Columns of a pose table. `MESSAGE` is a row of the message table."""
MIN_MESSAGE_RECORD_BYTES = 31
MIN_POSE_BYTES = 72
POSE_VALUE_COUNT = 7
"""x, y, z and an xyzw quaternion. In odometry, the six values of the twist follow them."""

_MCAP_MESSAGE_OPCODE, _ROS1_MESSAGE_OPCODE = 5, 2
_COVARIANCE_BYTES = 36 * 8


@kernel
def _read_unsigned(data: Array, offset: int, size: int, is_big_endian: bool) -> int:
    # Unsigned indices avoid numba's test for negative ones, so each loop becomes a single load.
    value = 0
    if is_big_endian:
        for index in range(size):
            value = value << 8 | int(data[np.uint64(offset + index)])
    else:
        for index in range(size):
            value |= int(data[np.uint64(offset + index)]) << 8 * index
    return value


@kernel
def scan_mcap_messages(data: Array, table: Integers) -> tuple[int, int]:
    """Fill `table` from the complete message records at the start of `data`.

    The `TOPIC` column receives the channel id. Return the row count and the bytes consumed.
    """
    row_count, offset = 0, 0
    while offset + MIN_MESSAGE_RECORD_BYTES <= len(data) and data[offset] == _MCAP_MESSAGE_OPCODE:
        size = _read_unsigned(data, offset + 1, 8, False) - 22
        start = offset + MIN_MESSAGE_RECORD_BYTES
        if not 0 <= size <= len(data) - start:
            break
        table[row_count, TOPIC] = _read_unsigned(data, offset + 9, 2, False)
        table[row_count, TIME] = _read_unsigned(data, offset + 15, 8, False)
        table[row_count, OFFSET], table[row_count, SIZE] = start, size
        row_count, offset = row_count + 1, start + size
    return row_count, offset


@kernel
def scan_ros1_messages(data: Array, table: Integers) -> tuple[int, int]:
    """As `scan_mcap_messages`, for ROS 1. The `TOPIC` column receives the connection id."""
    row_count, offset = 0, 0
    while offset + 4 <= len(data):
        header_end = offset + 4 + _read_unsigned(data, offset, 4, False)
        if header_end + 4 > len(data):
            break
        opcode, connection, time_ns, field = -1, -1, -1, offset + 4
        while field + 4 < header_end:
            length = _read_unsigned(data, field, 4, False)
            initial, field = data[field + 4], field + 4 + length
            if field > header_end:
                break
            if length == len("op=") + 1 and initial == ord("o"):
                opcode = int(data[field - 1])
            elif length == len("conn=") + 4 and initial == ord("c"):
                connection = _read_unsigned(data, field - 4, 4, False)
            elif length == len("time=") + 8 and initial == ord("t"):
                time_ns = _read_unsigned(data, field - 8, 4, False) * 1_000_000_000
                time_ns += _read_unsigned(data, field - 4, 4, False)
        start, size = header_end + 4, _read_unsigned(data, header_end, 4, False)
        if (
            opcode != _ROS1_MESSAGE_OPCODE
            or min(connection, time_ns) < 0
            or start + size > len(data)
        ):
            break
        table[row_count, TOPIC], table[row_count, TIME] = connection, time_ns
        table[row_count, OFFSET], table[row_count, SIZE] = start, size
        row_count, offset = row_count + 1, start + size
    return row_count, offset


@kernel
def parse_poses(
    data: Array,
    messages: Integers,
    is_cdr: bool,
    is_odometry: bool,
    poses: Integers,
    values: Doubles,
) -> tuple[int, int]:
    """Parse the `Odometry` or `TFMessage` in each row of `messages` into `poses` and `values`.

    Return the number of rows filled, and the number of malformed messages, which fill none.
    """
    row_count = malformed_count = 0
    for message in range(len(messages)):
        start = messages[message, OFFSET]
        serialized = data[start : start + messages[message, SIZE]]
        count = _parse_message(
            serialized, is_cdr, is_odometry, poses[row_count:], values[row_count:]
        )
        malformed_count += count < 0
        for _ in range(count):
            poses[row_count, MESSAGE] = message
            poses[row_count, PARENT_OFFSET] += start
            poses[row_count, CHILD_OFFSET] += start
            row_count += 1
    return row_count, malformed_count


@kernel
def _parse_message(
    data: Array, is_cdr: bool, is_odometry: bool, poses: Integers, values: Doubles
) -> int:
    """Return the number of poses in one message, or -1 if it is malformed.

    Both types repeat a header, a child frame and a pose. CDR aligns each field to its size, counted
    from the end of a 4-byte encapsulation. ROS 1 has no padding, and a sequence number per header.
    """
    if len(data) < (8 if is_cdr else 4):
        return -1
    is_big_endian = is_cdr and data[1] == 0
    offset, count = 4 if is_cdr else 0, 1
    if not is_odometry:
        offset, count = offset + 4, _read_unsigned(data, offset, 4, is_big_endian)
    for row in range(count):
        if offset + MIN_POSE_BYTES > len(data):
            return -1
        offset += 0 if is_cdr else 4
        seconds = np.int32(_read_unsigned(data, offset, 4, is_big_endian))
        nanoseconds = _read_unsigned(data, offset + 4, 4, is_big_endian)
        offset, frames_hash = offset + 8, 0
        for column in (PARENT_OFFSET, CHILD_OFFSET):
            offset += -offset % 4 if is_cdr else 0
            size = _read_unsigned(data, offset, 4, is_big_endian)
            if offset + size + 8 * POSE_VALUE_COUNT > len(data):
                return -1
            poses[row, column], poses[row, column + 1] = offset + 4, size
            for index in range(offset, offset + 4 + size):
                frames_hash = (frames_hash ^ int(data[index])) * 0x100000001B3  # FNV-1a
            offset += 4 + size
        offset += (4 - offset) % 8 if is_cdr else 0
        start = offset
        offset += 8 * values.shape[1] + (2 * _COVARIANCE_BYTES if is_odometry else 0)
        if offset > len(data):
            return -1
        poses[row, STAMP] = seconds * 1_000_000_000 + nanoseconds
        poses[row, FRAMES_HASH] = frames_hash
        for index in range(values.shape[1]):
            source = start + 8 * index + (_COVARIANCE_BYTES if index >= POSE_VALUE_COUNT else 0)
            bits = np.int64(_read_unsigned(data, source, 8, is_big_endian))
            values[row, index] = bits.view(np.float64)
    return count if len(data) - offset < 4 else -1
