"""The `features` node: converts audio and odometry to documents of words."""

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.common.status import Status
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.ros.runtime import warm_up
from acoustic_regions.ros.runtime.autosaver import Autosaver
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.diagnostics import Health
from acoustic_regions.ros.runtime.input_queue import InputQueue, create_audio_queue
from acoustic_regions.ros.runtime.model_directory import open_model_directory
from acoustic_regions.ros.runtime.watchdog import AUDIO_TIMEOUT_SECONDS, InputWatchdog
from acoustic_regions.ros.transport.audio_topic import AUDIO_TOPIC
from acoustic_regions.ros.transport.motion_topics import POLL_PERIOD_SECONDS, MotionTopics
from acoustic_regions.ros.transport.packets import Packet, PacketSink
from acoustic_regions.ros.transport.words_topic import WordsPublisher
from acoustic_regions.settings.audio import BagSettings
from acoustic_regions.words.document import Document
from acoustic_regions.words.extractor import WordExtractor


class FeaturesNode:
    """Sends the documents of `audio` to `sink`, and saves the motor spectrum in `directory`."""

    def __init__(
        self,
        context: NodeContext,
        directory: ModelDirectory,
        motion: MotionTopics,
        audio: InputQueue[Chunk],
        sink: PacketSink[Document],
    ) -> None:
        self._motion, self._sink = motion, sink
        vocabulary = directory.load_vocabulary()
        motor = directory.load_motor(vocabulary)
        self.extractor = WordExtractor(vocabulary, motor)
        self._autosaver = Autosaver(context, lambda: directory.save_motor(motor.create_snapshot()))
        self._speed_count = 0
        self._watchdog = InputWatchdog(context, audio, AUDIO_TOPIC, AUDIO_TIMEOUT_SECONDS)
        self._watchdog.start(
            on_content=self._on_audio,
            on_status=lambda status: sink(Packet(None, status)),
            on_replay_end=lambda: sink(Packet(None)),
            warm_up=lambda: warm_up.extract_documents(vocabulary, warm_up.generate_noise()),
        )
        context.diagnostics.add_status("features", self._check_health)

    def _on_audio(self, chunk: Chunk, packet: Packet[Chunk]) -> None:
        if packet.replayed:
            self._autosaver.begin_replay()
        for speed in packet.speeds if packet.replayed else self._motion.take_speeds():
            self.extractor.push_speed(speed)
            self._speed_count += 1
            self._autosaver.changed = True
        for document in self.extractor.push(chunk):
            self._watchdog.record_output(Status.OK if len(document.words) else Status.DEAF)
            self._sink(Packet(document, replayed=packet.replayed))

    def _check_health(self) -> Health:
        warning = self.extractor.odometry_warning
        health = self._watchdog.check_health(warning, odometry=self._speed_count)
        return self._autosaver.merge_health(health)


def start(context: NodeContext) -> None:
    """Run the node in its own process."""
    directory = open_model_directory(context, lock=False)
    motion = MotionTopics(context, context.get_settings(BagSettings).odom_topic, with_tf=False)
    context.loop.add_timer(POLL_PERIOD_SECONDS, motion.poll_odometry)
    sink = WordsPublisher(context).publish_packet
    FeaturesNode(context, directory, motion, create_audio_queue(context), sink)
