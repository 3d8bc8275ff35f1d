"""A player's transforms as `ReplayTransforms` messages."""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acoustic_regions.common.transform import Source, Transform
from acoustic_regions.msg import ReplayTransforms
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface
from acoustic_regions.ros.transport.packets import ERROR_THROTTLE_SECONDS
from acoustic_regions.ros.transport.publisher import ReliablePublisher

_TOPIC = "acoustic_replay_transforms"
_POSE_LENGTH = 7


class TransformBatch(NamedTuple):
    """The remaining transforms that precede the audio before sample `end_index`."""

    end_index: int
    transforms: Sequence[Transform]


class ReplayTransformPublisher(ReliablePublisher):
    """Publishes a player's batches."""

    def __init__(self, context: NodeInterface) -> None:
        super().__init__(context, ReplayTransforms, _TOPIC)

    def publish_batch(self, batch: TransformBatch) -> None:
        """Publish `batch`."""
        self.publish(lambda: _build_message(batch), replayed=True)


class ReplayTransformSubscription:
    """Polled, because a replay's words block the executor while their queue is full."""

    def __init__(self, context: NodeInterface) -> None:
        self._context, self._topic = context, context.resolve_topic(_TOPIC)
        self._take_messages = context.create_polled_subscription(
            ReplayTransforms, _TOPIC, qos.WHOLE_STREAM
        )

    def has_publisher(self) -> bool:
        """Return whether a player of a bag is running."""
        return bool(self._context.node.count_publishers(self._topic))

    def take_batches(self) -> Iterator[TransformBatch]:
        """Yield the batches received since the previous call."""
        for message in self._take_messages():
            try:
                yield _read_batch(message)
            except ValueError as error:
                text = f"{self._topic}: malformed message: {error}"
                self._context.log_error(text, ERROR_THROTTLE_SECONDS)


def _build_message(batch: TransformBatch) -> ReplayTransforms:
    transforms = batch.transforms
    return ReplayTransforms(
        end_index=int(batch.end_index),
        stamps_ns=array("q", [transform.stamp_ns for transform in transforms]),
        parents=[transform.parent for transform in transforms],
        children=[transform.child for transform in transforms],
        sources=[transform.source.value for transform in transforms],
        poses=array(
            "d", [value for each in transforms for value in (*each.translation, *each.rotation)]
        ),
    )


def _read_batch(message: ReplayTransforms) -> TransformBatch:
    poses = zip(*[iter(message.poses)] * _POSE_LENGTH, strict=True)
    rows = zip(
        message.stamps_ns, message.parents, message.children, message.sources, poses, strict=True
    )
    transforms = [
        Transform(stamp_ns, parent, child, (x, y, z), (qx, qy, qz, qw), Source(source))
        for stamp_ns, parent, child, source, (x, y, z, qx, qy, qz, qw) in rows
    ]
    return TransformBatch(message.end_index, transforms)
