"""The robot's position at a given stamp, from TF and odometry, with no ROS import."""

import bisect
import math
from collections import OrderedDict
from collections.abc import Callable

from acoustic_regions.common.motion import POSE_PERIOD_NS
from acoustic_regions.common.transform import Position, Source, Transform

MAX_FRAME_COUNT = 1024
MAX_GAP_NS = 5_000_000_000
"""The longest interval between two transforms that is interpolated or held across."""
POSE_LAG_NS = 200_000_000
"""How long before its `stamp_ns` `get_map_position` reads the pose. It covers TF's latency."""

# A history keeps one transform per `POSE_PERIOD_NS`, so it covers at least 120 s at any rate.
_MAX_SAMPLE_COUNT = 600
# The largest distance in time from a transform that has no neighbour to interpolate with.
_MAX_EXTRAPOLATION_NS = 200_000_000
# The largest age of the transform that carries the robot's own motion, in `get_map_position`.
_MAX_MOTION_AGE_NS = 1_500_000_000
# A stamp this much older than its predecessor means that the clock was set back.
_CLOCK_RESET_NS = 1_000_000_000


class _TransformHistory:
    """The recent transforms of one child frame, in stamp order."""

    def __init__(self, first: Transform) -> None:
        self._samples = [first]

    @property
    def is_static(self) -> bool:
        return self._samples[-1].source is Source.TF_STATIC

    def add(self, transform: Transform) -> None:
        last_ns = self._samples[-1].stamp_ns
        is_clock_reset = transform.stamp_ns < last_ns - _CLOCK_RESET_NS
        if is_clock_reset or self.is_static or transform.source is Source.TF_STATIC:
            self._samples = [transform]
        elif transform.stamp_ns // POSE_PERIOD_NS > last_ns // POSE_PERIOD_NS:
            self._samples.append(transform)
            del self._samples[:-_MAX_SAMPLE_COUNT]

    def get_latest(self, stamp_ns: int) -> Transform | None:
        """Return the last transform in the `MAX_GAP_NS` up to `stamp_ns`, or the static one."""
        if self.is_static:
            return self._samples[0]
        latest = self._get_neighbours(stamp_ns)[0]
        return latest if 0 <= stamp_ns - latest.stamp_ns <= MAX_GAP_NS else None

    def get_interpolated(self, stamp_ns: int) -> Transform | None:
        """Return the transform at `stamp_ns`, or None if the history does not cover it."""
        if self.is_static:
            return self._samples[0]
        before, after = self._get_neighbours(stamp_ns)
        if 0 < after.stamp_ns - before.stamp_ns <= MAX_GAP_NS and before.parent == after.parent:
            return before.interpolate_to(after, stamp_ns)
        nearest = min(before, after, key=lambda sample: abs(sample.stamp_ns - stamp_ns))
        return nearest if abs(nearest.stamp_ns - stamp_ns) <= _MAX_EXTRAPOLATION_NS else None

    def _get_neighbours(self, stamp_ns: int) -> tuple[Transform, Transform]:
        """Return the samples on each side of `stamp_ns`, or the first or the last one twice."""
        index = bisect.bisect(self._samples, stamp_ns, key=lambda sample: sample.stamp_ns)
        return self._samples[max(index - 1, 0)], self._samples[min(index, len(self._samples) - 1)]


_Lookup = Callable[[_TransformHistory], Transform | None]


class PoseBuffer:
    """The last two minutes or more of a TF tree and an odometry topic, in bounded memory."""

    def __init__(self, map_frame: str = "map", base_frame: str = "base_link") -> None:
        self._map_frame = map_frame.lstrip("/")
        self._base_frame = base_frame.lstrip("/")
        # By child frame, least recently updated first.
        self._histories: OrderedDict[str, _TransformHistory] = OrderedDict()
        self._odometry: _TransformHistory | None = None

    def add(self, transform: Transform) -> None:
        """Store `transform`. Beyond `MAX_FRAME_COUNT` frames, evict the least recently updated."""
        if transform.source is Source.ODOMETRY:
            self._odometry = self._odometry or _TransformHistory(transform)
            self._odometry.add(transform)
        elif history := self._histories.get(transform.child):
            history.add(transform)
            self._histories.move_to_end(transform.child)
        else:
            histories = self._histories
            histories[transform.child] = _TransformHistory(transform)
            if len(histories) > MAX_FRAME_COUNT:
                # A static transform is published only once, so it is evicted last.
                del histories[min(histories, key=lambda child: histories[child].is_static)]

    def get_map_position(self, stamp_ns: int) -> Position | None:
        """Return the robot's map-frame position `POSE_LAG_NS` before `stamp_ns`, or None.

        No transform with a later stamp is read, so the result does not depend on how far the
        transforms run ahead of the caller.
        """
        lagged_ns = stamp_ns - POSE_LAG_NS

        def look_up(history: _TransformHistory) -> Transform | None:
            return history.get_latest(lagged_ns)

        for path in self._find_map_paths(look_up):
            motion = next((each for each in path if each.source is not Source.TF_STATIC), None)
            if motion is None or lagged_ns - motion.stamp_ns <= _MAX_MOTION_AGE_NS:
                return _compute_position(path, self._map_frame)
        return None

    def get_position(self, stamp_ns: int) -> Position | None:
        """Return the robot's position at `stamp_ns`, or None if the transforms do not cover it.

        The position is in the map frame if TF, or else odometry, connects to it. Otherwise it is
        in the root frame of the robot's tree, which is usually `odom`.
        """

        def look_up(history: _TransformHistory) -> Transform | None:
            return history.get_interpolated(stamp_ns)

        if paths := self._find_map_paths(look_up):
            return _compute_position(paths[0], self._map_frame)
        for chain in self._find_robot_chains(look_up):
            is_moving = any(each.source is not Source.TF_STATIC for each in chain)
            # If the last parent has a history, it is no root: its transform is late or stale.
            if is_moving and chain[-1].parent not in self._histories:
                return _compute_position(chain, chain[-1].parent)
        return None

    def _find_map_paths(self, look_up: _Lookup) -> list[list[Transform]]:
        """Return the paths from the robot to the map frame through their nearest common ancestor.

        The path through TF comes before the one through odometry.
        """
        map_chain = self._find_chain(self._histories.get(self._map_frame), look_up)
        map_ancestors = [self._map_frame, *(each.parent for each in map_chain)]
        paths = []
        for chain in self._find_robot_chains(look_up):
            for depth, frame in enumerate([self._base_frame, *(each.parent for each in chain)]):
                if frame in map_ancestors:
                    descent = reversed(map_chain[: map_ancestors.index(frame)])
                    paths.append([*chain[:depth], *(each.compute_inverse() for each in descent)])
                    break
        return paths

    def _find_robot_chains(self, look_up: _Lookup) -> list[list[Transform]]:
        first_histories = self._histories.get(self._base_frame), self._odometry
        return [self._find_chain(history, look_up) for history in first_histories]

    def _find_chain(self, history: _TransformHistory | None, look_up: _Lookup) -> list[Transform]:
        """Follow parents from `history` as far as `look_up` succeeds. A cycle gives no chain."""
        chain: dict[_TransformHistory, Transform] = {}
        while history and (transform := look_up(history)):
            if history in chain:
                return []
            chain[history] = transform
            history = self._histories.get(transform.parent)
        return list(chain.values())


def _compute_position(path: list[Transform], frame: str) -> Position | None:
    """Return the robot's origin in `frame`, the last parent of `path`, or None if not finite."""
    point = (0.0, 0.0, 0.0)
    for transform in path:
        point = transform.convert_point(point)
    return Position(frame, point[0], point[1]) if math.isfinite(sum(point)) else None
