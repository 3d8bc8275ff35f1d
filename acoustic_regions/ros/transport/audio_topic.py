"""Packets of audio as `AudioChunk` messages, between nodes in separate processes."""

from array import array
from collections.abc import Callable, Iterator

import numpy as np

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.messages import CHUNK_TYPE, AudioDecoder
from acoustic_regions.audio.preprocessor import AudioPreprocessor
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.status import Status
from acoustic_regions.msg import AudioChunk
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.interface import NodeInterface
from acoustic_regions.ros.transport.packets import ERROR_THROTTLE_SECONDS, Packet, PacketSink
from acoustic_regions.ros.transport.publisher import ReliablePublisher
from acoustic_regions.ros.transport.stamps import build_header
from acoustic_regions.settings.audio import AudioSettings

AUDIO_TOPIC = "audio"
RELAY_TOPIC = "acoustic_audio"
"""The output of a standalone `microphone` whose input is `AUDIO_TOPIC`."""
DISCOVERY_PERIOD_SECONDS = 0.25
"""The interval between searches for a topic's publishers."""


def is_default_audio_topic(context: NodeInterface, topic: str) -> bool:
    """Return whether `topic`, which may be empty, resolves to the same name as `AUDIO_TOPIC`."""
    return bool(topic) and context.resolve_topic(topic) == context.resolve_topic(AUDIO_TOPIC)


class AudioPublisher(ReliablePublisher):
    """Publishes packets of audio on `topic`."""

    def __init__(self, context: NodeInterface, topic: str = AUDIO_TOPIC) -> None:
        super().__init__(context, AudioChunk, topic)
        self._get_time_ns = context.get_time_ns
        self._next_index = 0

    def publish_packet(self, packet: Packet[Chunk]) -> None:
        """Publish `packet`. One with no content becomes a message with no samples."""
        self.publish(lambda: self._build_message(packet), packet.replayed)

    def _build_message(self, packet: Packet[Chunk]) -> AudioChunk:
        chunk = packet.content or Chunk(
            np.empty(0, np.float32), self._next_index, self._get_time_ns()
        )
        self._next_index = chunk.end
        return AudioChunk(
            header=build_header(chunk.stamp_ns),
            sample_rate=RATE,
            index=int(chunk.index),
            muted=packet.status is Status.MUTED,
            samples=array("f", chunk.samples.tobytes()),
            replayed=packet.replayed,
            speed_stamps_ns=array("q", [reading.stamp_ns for reading in packet.speeds]),
            speeds=array("d", [reading.speed for reading in packet.speeds]),
        )


def read_speeds(message: AudioChunk) -> tuple[Speed, ...]:
    """Return the odometry that a player attached to `message`."""
    return tuple(map(Speed, message.speed_stamps_ns, message.speeds))


def subscribe_to_audio(context: NodeInterface, source_topic: str, sink: PacketSink[Chunk]) -> None:
    """Pass each packet to `sink`, which runs on the executor's thread and may block.

    `source_topic` is the `audio_topic` setting.
    """
    converter = _PacketConverter(context)

    def receive_message(message: AudioChunk) -> None:
        for packet in converter.convert_message(message):
            sink(packet)

    def create_subscription(topic: str) -> None:
        context.create_subscription(
            AudioChunk, topic, receive_message, qos.WHOLE_STREAM, locked=False
        )

    _subscribe_to_inputs(context, source_topic, create_subscription)


class PolledAudioSubscription:
    """Leaves the audio in the middleware until it is taken, which throttles a player."""

    def __init__(self, context: NodeInterface, source_topic: str) -> None:
        self._context, self._converter = context, _PacketConverter(context)
        self._subscriptions: list[Callable[[], Iterator[AudioChunk]]] = []
        _subscribe_to_inputs(context, source_topic, self._create_subscription)

    def take_packets(self) -> list[Packet[Chunk]]:
        """Return the packets of the next message that gives any. Empty if there is none."""
        for take_messages in self._subscriptions:
            for message in take_messages():
                if packets := self._converter.convert_message(message):
                    return packets
        return []

    def _create_subscription(self, topic: str) -> None:
        self._subscriptions.append(
            self._context.create_polled_subscription(AudioChunk, topic, qos.WHOLE_STREAM)
        )


def _subscribe_to_inputs(
    context: NodeInterface, source_topic: str, create_subscription: Callable[[str], None]
) -> None:
    """Call `create_subscription` for `RELAY_TOPIC` and, if it carries our type, `AUDIO_TOPIC`.

    If `source_topic` is `AUDIO_TOPIC`, a driver may publish another type there. A subscription
    would then give the topic a second type, which `ros2 bag record` refuses.
    """
    create_subscription(RELAY_TOPIC)
    if not is_default_audio_topic(context, source_topic):
        create_subscription(AUDIO_TOPIC)
        return
    topic, is_subscribed = context.resolve_topic(AUDIO_TOPIC), False

    def search_for_publisher() -> None:
        nonlocal is_subscribed
        if not is_subscribed and any(
            publisher.topic_type == CHUNK_TYPE
            for publisher in context.node.get_publishers_info_by_topic(topic)
        ):
            is_subscribed = True
            create_subscription(AUDIO_TOPIC)

    context.loop.add_timer(DISCOVERY_PERIOD_SECONDS, search_for_publisher)


class _PacketConverter:
    """Converts messages of any sample rate and channel count to packets of 16 kHz mono."""

    def __init__(self, context: NodeInterface) -> None:
        self._context = context
        self._reset_stream()

    def convert_message(self, message: AudioChunk) -> list[Packet[Chunk]]:
        if not message.samples:
            return [Packet(None, Status.MUTED if message.muted else Status.OK, message.replayed)]
        if message.replayed and message.index == 0:
            self._reset_stream()  # keeps the player's indices, which `ReplayTransforms` refers to
        try:
            blocks = self._decoder.push(message, self._context.get_time_ns())
            chunks = [chunk for block in blocks for chunk in self._preprocessor.push(block)]
        except InputError as error:
            self._context.log_error(str(error), ERROR_THROTTLE_SECONDS)
            return []
        return [
            Packet(chunk, Status.OK, message.replayed, () if index else read_speeds(message))
            for index, chunk in enumerate(chunks)
        ]

    def _reset_stream(self) -> None:
        self._decoder = AudioDecoder(AUDIO_TOPIC)
        self._preprocessor = AudioPreprocessor(AudioSettings())
