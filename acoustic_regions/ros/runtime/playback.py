"""Split a recording into the packets that a player sends."""

from collections.abc import Iterable, Iterator

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.transform import Transform
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.ros.transport.replay_transforms import TransformBatch

# About ten packets a second at any speed, up to a size that fits in one datagram.
_PACKET_SECONDS = 0.1
_MAX_PACKET_SAMPLES = RATE // 2
_MAX_BATCH_TRANSFORMS = 10_000


def split_recording(
    items: Iterable[Chunk | Speed | Transform], speed: float
) -> Iterator[Packet[Chunk] | TransformBatch]:
    """Yield packets sized for `speed` (0: unlimited), each after the batch that covers it."""
    packet_samples = round(speed * _PACKET_SECONDS * RATE) or _MAX_PACKET_SAMPLES
    packet_samples = min(packet_samples, _MAX_PACKET_SAMPLES)
    speeds: list[Speed] = []
    transforms: list[Transform] = []
    end_index = 0
    yield TransformBatch(end_index, ())  # discards the poses of any earlier replay
    for item in items:
        if isinstance(item, Speed):
            speeds.append(item)
        elif isinstance(item, Transform):
            transforms.append(item)
            if len(transforms) == _MAX_BATCH_TRANSFORMS:
                yield TransformBatch(end_index, transforms)
                transforms = []
        else:
            end_index = item.end
            yield TransformBatch(end_index, transforms)
            transforms = []
            for index in range(item.index, item.end, packet_samples):
                samples = item.samples[index - item.index :][:packet_samples]
                chunk = Chunk(samples, index, item.get_stamp_ns(index))
                yield Packet(chunk, replayed=True, speeds=tuple(speeds))
                speeds.clear()
