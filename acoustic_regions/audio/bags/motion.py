"""Bulk conversion of a bag's odometry and TF to speeds and transforms."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from acoustic_regions.audio.bags import kernels
from acoustic_regions.audio.bags.storage import MessageBatch
from acoustic_regions.common.arrays import Array, Doubles, Integers
from acoustic_regions.common.motion import POSE_PERIOD_NS, SPEED_PERIOD_NS, OdometryReader, Speed
from acoustic_regions.common.transform import Source, Transform

_TWIST_VALUE_COUNT = 6
_TWIST_COLUMNS = [kernels.POSE_VALUE_COUNT + index for index in (0, 1, 5)]
_MAX_FRAME_PAIRS = 4096


class MotionItems(NamedTuple):
    """Speeds and transforms in stored order, with the stamp and the record time of each."""

    items: list[Speed | Transform]
    stamps_ns: Integers
    times_ns: Integers


class MotionParser:
    """Parses one topic as `OdometryReader` and `read_transforms` would, at a limited rate.

    It emits one speed per `SPEED_PERIOD_NS`, and one dynamic transform per frame and
    `POSE_PERIOD_NS`. The live nodes ignore the others too.
    """

    def __init__(self, source: Source, poses: bool, serialization: str) -> None:
        """Unless `poses`, odometry yields only speeds."""
        self._is_cdr = serialization == "cdr"
        self.malformed_count = 0
        self.source, self._poses = source, poses
        self._odometry_reader = OdometryReader()
        self._last_periods: dict[int, int] = {}  # by the hash of the frame names

    def parse_batch(self, batch: MessageBatch) -> MotionItems:
        """Return the items in `batch`. A stamp of zero is replaced by the record time."""
        poses, values = self._parse_poses(batch)
        times_ns = batch.table[poses[:, kernels.MESSAGE], kernels.TIME]
        stamps_ns = np.where(poses[:, kernels.STAMP], poses[:, kernels.STAMP], times_ns)
        parts: list[tuple[Integers, Sequence[Speed | Transform]]] = [(np.empty(0, np.int64), [])]
        if self.source is Source.ODOMETRY:
            parts.append(self._create_speeds(stamps_ns, values))
        if self._poses:
            parts.extend(self._create_transforms(batch.data, poses, stamps_ns, values))
        rows = np.concatenate([part_rows for part_rows, _ in parts])
        items = [item for _, part_items in parts for item in part_items]
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        return MotionItems(
            [items[index] for index in order.tolist()], stamps_ns[rows], times_ns[rows]
        )

    def _parse_poses(self, batch: MessageBatch) -> tuple[Integers, Doubles]:
        is_odometry = self.source is Source.ODOMETRY
        capacity = len(batch.table)
        if not is_odometry:
            capacity += int(batch.table[:, kernels.SIZE].sum()) // kernels.MIN_POSE_BYTES
        poses = np.empty((capacity, kernels.CHILD_SIZE + 1), np.int64)
        values = np.empty((capacity, kernels.POSE_VALUE_COUNT + is_odometry * _TWIST_VALUE_COUNT))
        data = np.frombuffer(batch.data, np.uint8)
        row_count, malformed_count = kernels.parse_poses(
            data, batch.table, self._is_cdr, is_odometry, poses, values
        )
        self.malformed_count += malformed_count
        return poses[:row_count], values[:row_count]

    def _create_speeds(self, stamps_ns: Integers, values: Doubles) -> tuple[Integers, list[Speed]]:
        rows = np.flatnonzero(np.diff(stamps_ns // SPEED_PERIOD_NS, prepend=-1))
        columns = values[rows].T
        speeds = list(
            map(
                self._odometry_reader.compute_speed,
                stamps_ns[rows].tolist(),
                _transpose_columns(columns[_TWIST_COLUMNS]),
                _transpose_columns(columns[: kernels.POSE_VALUE_COUNT]),
            )
        )
        # Only the first can be None: its period may have started in the previous batch.
        return rows[len(speeds) - len(valid := list(filter(None, speeds))) :], valid

    def _create_transforms(
        self, data: bytes, poses: Integers, stamps_ns: Integers, values: Doubles
    ) -> Iterator[tuple[Integers, list[Transform]]]:
        """Yield the rows and the transforms of each pair of frames."""
        with np.errstate(all="ignore"):
            norms = np.sqrt(np.einsum("ij,ij->i", values[:, 3:7], values[:, 3:7]))
            is_valid = (norms > 0) & np.isfinite(norms + values[:, 0] + values[:, 1] + values[:, 2])
        valid_rows = np.flatnonzero(is_valid)
        valid_rows = valid_rows[np.argsort(poses[valid_rows, kernels.FRAMES_HASH], kind="stable")]
        boundaries = np.flatnonzero(np.diff(poses[valid_rows, kernels.FRAMES_HASH])) + 1
        for rows in np.split(valid_rows, boundaries) if len(valid_rows) else ():
            pose = poses[rows[0]].tolist()
            parent, child = (
                data[pose[column] : pose[column] + pose[column + 1]]
                .decode(errors="replace")
                .rstrip("\0")
                .lstrip("/")
                for column in (kernels.PARENT_OFFSET, kernels.CHILD_OFFSET)
            )
            if self.source is not Source.TF_STATIC:
                rows = rows[self._find_new_periods(pose[kernels.FRAMES_HASH], stamps_ns[rows])]
            columns = values[rows].T
            transforms = map(
                Transform,
                stamps_ns[rows].tolist(),
                repeat(parent),
                repeat(child),
                _transpose_columns(columns[:3]),
                _transpose_columns(columns[3:7] / norms[rows]),
                repeat(self.source),
            )
            yield rows, list(transforms)

    def _find_new_periods(self, frames_hash: int, stamps_ns: Integers) -> Integers:
        if len(self._last_periods) > _MAX_FRAME_PAIRS:
            self._last_periods.clear()
        periods = stamps_ns // POSE_PERIOD_NS
        steps = np.diff(periods, prepend=self._last_periods.get(frames_hash, -1))
        self._last_periods[frames_hash] = int(periods[-1])
        return np.flatnonzero(steps)


def _transpose_columns(columns: Array) -> Iterator[Any]:
    """Return a tuple of Python floats for each row, given (columns, rows)."""
    return zip(*columns.tolist(), strict=True)
