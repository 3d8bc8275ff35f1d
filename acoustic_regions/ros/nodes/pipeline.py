"""The `pipeline` executable: capture or replay, and every analysis node, in one process."""

from collections import deque

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.audio.mel_cache import share_mel_frames
from acoustic_regions.ros.nodes.features import FeaturesNode
from acoustic_regions.ros.nodes.footstep_detector import FootstepNode
from acoustic_regions.ros.nodes.microphone import MicrophoneNode
from acoustic_regions.ros.nodes.player import PlayerNode
from acoustic_regions.ros.nodes.speech_detector import SpeechNode
from acoustic_regions.ros.nodes.topic_model import TopicModelNode
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.input_queue import InputQueue
from acoustic_regions.ros.runtime.model_directory import open_model_directory
from acoustic_regions.ros.runtime.position_source import PositionSource
from acoustic_regions.ros.transport.audio_topic import AudioPublisher, is_default_audio_topic
from acoustic_regions.ros.transport.motion_topics import MotionTopics
from acoustic_regions.ros.transport.packets import Packet, PacketSink, combine_sinks
from acoustic_regions.ros.transport.replay_transforms import TransformBatch
from acoustic_regions.ros.transport.words_topic import WordsPublisher
from acoustic_regions.settings.audio import BagSettings
from acoustic_regions.settings.events import EventClipSettings
from acoustic_regions.settings.nodes import CaptureSettings, PlayerSettings
from acoustic_regions.words.document import Document


class Pipeline:
    """Connects the nodes in memory. Their topics carry a copy whenever there is a subscriber."""

    def __init__(self, context: NodeContext) -> None:
        self._context = context
        directory = open_model_directory(context, lock=True)
        motion = MotionTopics(context, context.get_settings(BagSettings).odom_topic)
        self._positions = PositionSource(context, motion)
        features_queue, footsteps_queue, speech_queue = self._audio_queues = [
            InputQueue[Chunk](context) for _ in range(3)
        ]
        self._words_queue = InputQueue[Document](context)
        self._clip_packets: deque[Packet[Chunk]] = deque()
        self._audio_sink = combine_sinks(*self._create_audio_sinks())
        words_sink = combine_sinks(self._words_queue.put, WordsPublisher(context).publish_packet)

        # The loop runs the nodes in this order, so a chunk becomes a label in one wake-up.
        if not context.replaying:
            MicrophoneNode(context, self._audio_sink)
        features = FeaturesNode(context, directory, motion, features_queue, words_sink)
        self._topic_model = TopicModelNode(
            context, directory, self._positions, self._words_queue, self._take_clip_packets
        )
        FootstepNode(context, footsteps_queue)
        speech = SpeechNode(context, speech_queue)
        share_mel_frames(features.extractor, speech.detector)
        if context.replaying:
            PlayerNode(
                context, self._play_packet, self._play_batch, self._can_start, self._is_finished
            )

    def _create_audio_sinks(self) -> list[PacketSink[Chunk]]:
        context, sinks = self._context, list[PacketSink[Chunk]]()
        settings = context.get_settings(CaptureSettings)
        if settings.publish_audio and not is_default_audio_topic(context, settings.audio_topic):
            sinks.append(AudioPublisher(context).publish_packet)
        if context.get_settings(EventClipSettings).event_clip_directory:
            sinks.append(self._clip_packets.append)
        return sinks + [queue.put for queue in self._audio_queues]

    def _take_clip_packets(self) -> list[Packet[Chunk]]:
        return [self._clip_packets.popleft()] if self._clip_packets else []

    def _play_packet(self, packet: Packet[Chunk]) -> None:
        self._words_queue.wait_for_capacity()
        self._audio_sink(packet)

    def _play_batch(self, batch: TransformBatch) -> None:
        with self._context.loop.lock:
            self._positions.add_batch(batch)

    def _can_start(self) -> bool:
        required_count = self._context.get_settings(PlayerSettings).wait_for_subscribers
        return (
            all(queue.is_ready for queue in self._audio_queues)
            and self._words_queue.is_ready
            and self._topic_model.publisher.labels.subscriber_count >= required_count
        )

    def _is_finished(self) -> bool:
        with self._context.loop.lock:
            return self._words_queue.is_empty and all(each.is_empty for each in self._audio_queues)


def start(context: NodeContext) -> None:
    """Run the nodes in this process."""
    Pipeline(context)
