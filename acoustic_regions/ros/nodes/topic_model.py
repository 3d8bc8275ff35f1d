"""The `topic_model` node: converts documents and poses to labels, events and the catalog."""

from acoustic_regions.common.errors import AcousticRegionsError
from acoustic_regions.common.status import Status
from acoustic_regions.regions.labels import UNKNOWN, Label, Update
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.ros.runtime import warm_up
from acoustic_regions.ros.runtime.clip_feeder import AudioTaker, ClipFeeder
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.runtime.input_queue import InputQueue
from acoustic_regions.ros.runtime.model_directory import open_model_directory
from acoustic_regions.ros.runtime.position_source import PositionSource
from acoustic_regions.ros.runtime.region_services import RegionServices
from acoustic_regions.ros.runtime.region_state import RegionState
from acoustic_regions.ros.runtime.watchdog import WORDS_TIMEOUT_SECONDS, InputWatchdog
from acoustic_regions.ros.transport.audio_topic import PolledAudioSubscription
from acoustic_regions.ros.transport.motion_topics import MotionTopics
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.ros.transport.region_topics import UpdatePublisher
from acoustic_regions.ros.transport.words_topic import WORDS_TOPIC, subscribe_to_words
from acoustic_regions.settings.audio import BagSettings
from acoustic_regions.settings.events import EventClipSettings
from acoustic_regions.settings.nodes import CaptureSettings
from acoustic_regions.words.document import Document

# One lost chunk can put 2 s between documents. A label older than this is withdrawn. It is in
# ROS time, so that it follows a bag that plays slowly.
_LABEL_LIFETIME_NS = 2_200_000_000


class TopicModelNode:
    """Labels `words` with the model in `directory`. `take_packets` supplies the event clips."""

    def __init__(
        self,
        context: NodeContext,
        directory: ModelDirectory,
        positions: PositionSource,
        words: InputQueue[Document],
        take_packets: AudioTaker,
    ) -> None:
        self._get_time_ns, self._positions, self._words = context.get_time_ns, positions, words
        self._state = RegionState(context, directory)
        self.publisher = UpdatePublisher(context)
        self._clips = ClipFeeder(context.get_settings(EventClipSettings), take_packets)
        context.exit_stack.callback(self._clips.close)
        self._region, self._label_time_ns = UNKNOWN, 0
        self._has_position, self._document_error = False, ""
        words.can_dispatch = positions.has_transforms
        vocabulary = self._state.model.vocabulary
        self._watchdog = InputWatchdog(context, words, WORDS_TOPIC, WORDS_TIMEOUT_SECONDS)
        self._watchdog.start(
            on_content=self._on_document,
            on_status=self._on_status,
            on_replay_end=self._on_replay_end,
            warm_up=lambda: warm_up.run_region_model(vocabulary),
        )
        # Not needed until a position is revisited, so the first label does not wait for it.
        context.compiler.add_warm_up(lambda: warm_up.run_position_revisit(vocabulary))
        context.diagnostics.add_status("topic_model", self._check_health)
        RegionServices(context, self._state, lambda: self._region)

    def _on_document(self, document: Document, packet: Packet[Document]) -> None:
        position = self._positions.get_position(document, packet.replayed)
        self._has_position = position is not None
        try:
            update = self._state.step(document, position, packet.replayed)
        except AcousticRegionsError as error:
            self._document_error = str(error)
            self._on_status(Status.DEAF)
            return
        self._document_error, self._label_time_ns = "", self._get_time_ns()
        self._publish_update(update, packet.replayed)
        self._clips.record_events(update.events, document.stamp_ns)

    def _on_status(self, status: Status) -> None:
        if self._words.is_ready and self._words.is_empty:
            self._clips.drain_audio(status)
        now_ns = self._get_time_ns()
        if status is Status.OK:
            if self._region != UNKNOWN and abs(now_ns - self._label_time_ns) < _LABEL_LIFETIME_NS:
                return
            status = Status.STARTING
        self._publish_update(Update(live=(Label(0, 0, now_ns, status),)), replayed=False)

    def _on_replay_end(self) -> None:
        self._publish_update(self._state.end_stream(), replayed=True)
        self._clips.close()

    def _publish_update(self, update: Update, replayed: bool) -> None:
        for label in update.live:
            self._region = label.region
            self._watchdog.record_output(label.status)
        self.publisher.publish_update(update, self._state.model.catalog, replayed)

    def _check_health(self) -> Health:
        model, autosaver = self._state.model, self._state.autosaver
        health = self._watchdog.check_health(
            "; ".join(filter(None, [*model.warnings, self._clips.error])),
            regions=len(model.catalog.regions),
            frozen=model.frozen,
            saving=autosaver.saving,
            localized=self._has_position,
        )
        if self._document_error:
            return Health(Level.ERROR, self._document_error, health.values)
        return autosaver.merge_health(health)


def start(context: NodeContext) -> None:
    """Run the node in its own process. It subscribes to audio only to record event clips."""
    directory = open_model_directory(context, lock=True)
    motion = MotionTopics(context, context.get_settings(BagSettings).odom_topic)
    words: InputQueue[Document] = InputQueue(context)
    subscribe_to_words(context, words.put)
    take_packets: AudioTaker = list
    if context.get_settings(EventClipSettings).event_clip_directory:
        source_topic = context.get_settings(CaptureSettings).audio_topic
        take_packets = PolledAudioSubscription(context, source_topic).take_packets
    TopicModelNode(context, directory, PositionSource(context, motion), words, take_packets)
