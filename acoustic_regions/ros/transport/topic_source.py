"""Another driver's audio topic, with the interface of a sound device."""

import math
import time
from collections import deque
from importlib import import_module
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from acoustic_regions.audio.chunk import Pcm
from acoustic_regions.audio.messages import (
    AUDIO_TYPES,
    INFO_TYPE,
    AudioDecoder,
    get_info_topic,
    needs_info,
)
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import Speed
from acoustic_regions.msg import AudioChunk
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.audio_topic import DISCOVERY_PERIOD_SECONDS, read_speeds
from acoustic_regions.ros.transport.interface import NodeInterface

# Drivers send up to 100 messages a second, which are joined into blocks of this length.
_BLOCK_SECONDS = 0.1


class _Offer(NamedTuple):
    """The message type and the strongest QoS that every publisher of a topic offers."""

    type_name: str
    is_reliable: bool
    is_latched: bool


class TopicSource:
    """Subscribes with the type and QoS of the publishers of `topic`.

    They are discovered again whenever no audio has been decoded for `timeout_seconds`.
    `audio_format` is the setting of that name.
    """

    shed_chunks = 0

    def __init__(
        self, context: NodeInterface, topic: str, audio_format: str, timeout_seconds: float
    ) -> None:
        self._context, self._node = context, context.node
        self._topic = self.device = context.resolve_topic(topic)
        self._audio_format, self._timeout_seconds = audio_format, timeout_seconds
        self._decoder = AudioDecoder(self._topic, _BLOCK_SECONDS, audio_format)
        self._arrivals: deque[tuple[Any, int]] = deque()
        self._subscriptions: dict[str, tuple[_Offer, Any]] = {}
        self._decode_time = -math.inf
        self._discovery_error = self._decode_error = ""
        self.has_own_type = False
        """Whether the latest message was an `AudioChunk`."""
        self.replayed = False
        """Whether a player sent the latest message."""
        self._speeds: list[Speed] = []
        # Humble's rclpy crashes if another thread destroys a subscription that the executor is
        # waiting on. A guard condition's callback runs on the executor's thread.
        self._discovery_guard = self._node.create_guard_condition(self._update_subscriptions)
        context.loop.add_timer(DISCOVERY_PERIOD_SECONDS, self._request_discovery)

    @property
    def lost_chunks(self) -> int:
        """The number of messages that never arrived."""
        return self._decoder.lost_chunks

    @property
    def duplicate_count(self) -> int:
        """The number of messages that arrived twice."""
        return self._decoder.duplicate_count

    @property
    def warning(self) -> str:
        """Why `audio_format` is not applied. Empty if it is applied, or unset."""
        return self._decoder.warning

    @property
    def muted(self) -> bool:
        """Whether the sender reports that it is muted, as a recording of `audio` may."""
        return self._decoder.muted and self._is_receiving()

    @property
    def problem(self) -> str | None:
        """Why there is no audio, or None if there is."""
        if self._is_receiving():
            return None
        error = self._discovery_error or self._decode_error or self._decoder.problem
        return error or f"nothing is arriving on {self._topic}"

    def read(self) -> list[Pcm]:
        """Decode the messages received since the previous call."""
        blocks: list[Pcm] = []
        for _ in range(len(self._arrivals)):
            message, received_ns = self._arrivals.popleft()
            self.has_own_type = isinstance(message, AudioChunk)
            self.replayed = self.has_own_type and message.replayed
            try:
                decoded_blocks = self._decoder.push(message, received_ns)
            except InputError as error:
                self._decode_error = str(error)
                continue
            if decoded_blocks or self._decoder.muted:
                self._decode_time, self._decode_error = time.monotonic(), ""
            if self.replayed:
                self._speeds += read_speeds(message)
            blocks += decoded_blocks
        return blocks

    def take_speeds(self) -> tuple[Speed, ...]:
        """Return the odometry that a player has sent since the previous call."""
        speeds, self._speeds = self._speeds, []
        return tuple(speeds)

    def _is_receiving(self) -> bool:
        return time.monotonic() - self._decode_time < self._timeout_seconds

    def _request_discovery(self) -> None:
        if not self._is_receiving():
            self._discovery_guard.trigger()

    def _update_subscriptions(self) -> None:
        try:
            if needs_info(self._subscribe_to_topic(self._topic)) and (
                info_topic := self._find_info_topic()
            ):
                self._subscribe_to_topic(info_topic)
            self._discovery_error = ""
        except InputError as error:
            self._discovery_error = str(error)

    def _find_info_topic(self) -> str | None:
        topics = self._node.get_topic_names_and_types()
        info_topics = [name for name, types in topics if INFO_TYPE in types]
        audio_topics = [name for name, types in topics if set(types) & set(AUDIO_TYPES)]
        return get_info_topic(
            self._topic, info_topics, audio_topics, exact_only=bool(self._audio_format)
        )

    def _subscribe_to_topic(self, topic: str) -> str:
        """Create or replace the subscription to match the publishers, and return its type name."""
        offer = self._get_offer(topic)
        if topic in self._subscriptions and self._subscriptions[topic][0] != offer:
            self._node.destroy_subscription(self._subscriptions.pop(topic)[1])
        if topic not in self._subscriptions:
            reliable_profile = qos.LATCHED if offer.is_latched else qos.WHOLE_STREAM
            subscription = self._context.create_subscription(
                _import_message_type(offer.type_name),
                topic,
                self._receive_message,
                reliable_profile if offer.is_reliable else qos.ANY_PUBLISHER,
                locked=False,
            )
            self._subscriptions[topic] = offer, subscription
        return offer.type_name

    def _get_offer(self, topic: str) -> _Offer:
        publishers = self._node.get_publishers_info_by_topic(topic)
        type_names = sorted({publisher.topic_type for publisher in publishers})
        if not type_names:
            raise InputError(f"{topic} has no publisher")
        if len(type_names) > 1 or (topic == self._topic and type_names[0] not in AUDIO_TYPES):
            raise InputError(
                f"{topic} must have one supported audio type, got {' and '.join(type_names)}"
            )
        profiles = [publisher.qos_profile for publisher in publishers]
        is_latched = type_names[0] == INFO_TYPE and all(
            profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for profile in profiles
        )
        is_reliable = all(profile.reliability == ReliabilityPolicy.RELIABLE for profile in profiles)
        return _Offer(type_names[0], is_reliable, is_latched)

    def _receive_message(self, message: Any) -> None:
        self._arrivals.append((message, self._context.get_time_ns()))
        self._context.loop.wake()


def _import_message_type(type_name: str) -> Any:
    package, _, name = type_name.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"{type_name} is not installed: source its package") from error
