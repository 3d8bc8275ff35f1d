"""Packets of words as `AcousticWords` messages."""

from array import array

import numpy as np

from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.common.status import Status
from acoustic_regions.msg import AcousticWords
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface
from acoustic_regions.ros.transport.packets import ERROR_THROTTLE_SECONDS, Packet, PacketSink
from acoustic_regions.ros.transport.publisher import ReliablePublisher
from acoustic_regions.ros.transport.stamps import build_header
from acoustic_regions.words.document import Document

WORDS_TOPIC = "acoustic_words"


class WordsPublisher(ReliablePublisher):
    """Publishes packets on `WORDS_TOPIC`."""

    def __init__(self, context: NodeInterface) -> None:
        super().__init__(context, AcousticWords, WORDS_TOPIC)
        self._get_time_ns = context.get_time_ns

    def publish_packet(self, packet: Packet[Document]) -> None:
        """Publish `packet`."""
        self.publish(lambda: build_words_message(packet, self._get_time_ns()), packet.replayed)


def build_words_message(packet: Packet[Document], now_ns: int) -> AcousticWords:
    """Convert `packet`. If it has no document, the stamp is `now_ns`."""
    document = packet.content
    message = AcousticWords(
        header=build_header(document.stamp_ns if document else now_ns),
        status=int(packet.status),
        replayed=packet.replayed,
    )
    if document:
        message.start, message.end = int(document.start), int(document.end)
        message.vocabulary = document.vocabulary
        message.words_per_frame = document.words.shape[1]
        message.words = array("H", document.words.tobytes())
        message.speed = -1.0 if document.speed is None else float(document.speed)
    return message


def subscribe_to_words(context: NodeInterface, sink: PacketSink[Document]) -> None:
    """Pass each packet to `sink`, which runs on the executor's thread and may block."""

    def receive_message(message: AcousticWords) -> None:
        try:
            packet = Packet(_read_document(message), Status(message.status), message.replayed)
        except ValueError as error:
            context.log_error(f"{WORDS_TOPIC}: malformed message: {error}", ERROR_THROTTLE_SECONDS)
        else:
            sink(packet)

    context.create_subscription(
        AcousticWords, WORDS_TOPIC, receive_message, qos.WHOLE_STREAM, locked=False
    )


def _read_document(message: AcousticWords) -> Document | None:
    if message.end <= message.start:
        return None
    return Document(
        message.start,
        message.end,
        stamp_to_ns(message.header.stamp),
        np.array(message.words, np.uint16).reshape(-1, max(1, message.words_per_frame)),
        message.vocabulary,
        message.speed if message.speed >= 0 else None,
    )
