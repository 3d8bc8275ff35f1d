"""The unit that one node passes to the next, in memory or on a topic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.status import Status
from acoustic_regions.words.document import Document

ERROR_THROTTLE_SECONDS = 60.0
"""The minimum interval between two log lines about invalid input."""

Content = TypeVar("Content", Chunk, Document)


@dataclass(frozen=True)
class Packet(Generic[Content]):
    """A chunk or a document. With `content` None, it carries only the sender's status."""

    content: Content | None
    status: Status = Status.OK
    replayed: bool = False
    """Whether a player sent it. It is then never shed, and nothing learned from it is saved."""
    speeds: tuple[Speed, ...] = ()
    """A player's odometry, which precedes `content`."""


PacketSink = Callable[[Packet[Content]], None]


class Extent(NamedTuple):
    """The samples from index `start` up to `end`, and the stamp of `end`."""

    start: int
    end: int
    end_stamp_ns: int


def get_extent(content: Chunk | Document) -> Extent:
    """Return the range of audio that `content` covers."""
    if isinstance(content, Chunk):
        return Extent(content.index, content.end, content.get_stamp_ns(content.end))
    return Extent(content.start, content.end, content.stamp_ns)


def combine_sinks(*sinks: PacketSink[Content]) -> PacketSink[Content]:
    """Return a sink that passes each packet to all of `sinks`, in order."""

    def send_packet(packet: Packet[Content]) -> None:
        for sink in sinks:
            sink(packet)

    return send_packet
