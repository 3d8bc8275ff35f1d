"""The `microphone` node: converts a sound device or another driver's topic to 16 kHz mono."""

from std_srvs.srv import SetBool

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.audio.microphone.source import Microphone
from acoustic_regions.audio.preprocessor import AudioPreprocessor
from acoustic_regions.common.errors import InputError, SettingsError
from acoustic_regions.common.status import Status
from acoustic_regions.ros.runtime.capture_monitor import CaptureMonitor
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.watchdog import AUDIO_TIMEOUT_SECONDS
from acoustic_regions.ros.transport.audio_topic import (
    AUDIO_TOPIC,
    RELAY_TOPIC,
    AudioPublisher,
    is_default_audio_topic,
)
from acoustic_regions.ros.transport.packets import Packet, PacketSink
from acoustic_regions.ros.transport.topic_source import TopicSource
from acoustic_regions.settings.audio import AudioSettings, DeviceSettings
from acoustic_regions.settings.nodes import CaptureSettings

# Well below `AUDIO_TIMEOUT_SECONDS`, so that MUTED never times out into DEAF.
_MUTED_PERIOD_SECONDS = 0.5


class MicrophoneNode:
    """Sends the audio to `sink`. While muted, it discards the audio and sends only the status.

    With `shares_source`, the other nodes subscribe to the source topic themselves whenever it
    carries `AudioChunk`, so only other types are forwarded.
    """

    def __init__(
        self, context: NodeContext, sink: PacketSink[Chunk], shares_source: bool = False
    ) -> None:
        self._sink, self._shares_source = sink, shares_source
        self._source = _open_source(context)
        self._preprocessor = AudioPreprocessor(context.get_settings(AudioSettings))
        self._monitor = CaptureMonitor(self._source)
        self._muted_flag = context.create_persistent_flag("muted")
        self._has_sent_muted = False
        context.loop.on_wake(self._forward_audio)
        context.loop.add_timer(_MUTED_PERIOD_SECONDS, self._send_muted_status)
        context.create_service(SetBool, "mute_microphone", self._set_muted)
        context.diagnostics.add_status(
            "microphone",
            lambda: self._monitor.check_health(self._is_muted, self._preprocessor.bad_samples),
        )

    @property
    def _is_forwarding(self) -> bool:
        source = self._source
        return not (self._shares_source and isinstance(source, TopicSource) and source.has_own_type)

    @property
    def _is_muted(self) -> bool:
        is_source_muted = isinstance(self._source, TopicSource) and self._source.muted
        return self._muted_flag.enabled or (is_source_muted and self._is_forwarding)

    def _forward_audio(self) -> None:
        for block in self._source.read():
            try:
                chunks = self._preprocessor.push(block)
            except InputError as error:
                self._monitor.record_error(str(error))
                continue
            self._send_unmuted_status()
            for chunk in chunks:
                self._monitor.record_samples(chunk.samples)
                packet = self._build_packet(chunk)
                if self._is_forwarding and not self._muted_flag.enabled:
                    self._sink(packet)

    def _build_packet(self, chunk: Chunk) -> Packet[Chunk]:
        source = self._source
        if isinstance(source, TopicSource):
            return Packet(chunk, replayed=source.replayed, speeds=source.take_speeds())
        return Packet(chunk)

    def _send_muted_status(self) -> None:
        if self._is_muted:
            self._has_sent_muted = True
            self._sink(Packet(None, Status.MUTED))

    def _send_unmuted_status(self) -> None:
        if self._has_sent_muted and not self._is_muted:
            self._has_sent_muted = False
            self._sink(Packet(None))

    def _set_muted(self, request: SetBool.Request) -> str:
        self._forward_audio()  # audio captured while muted must not be sent after the unmute
        try:
            self._muted_flag.set_enabled(request.data)
        finally:
            self._send_muted_status()
            self._send_unmuted_status()
        return "muted" if request.data else "listening"


def _open_source(context: NodeContext) -> Microphone | TopicSource:
    settings = context.get_settings(AudioSettings)
    if topic := context.get_settings(CaptureSettings).audio_topic:
        return TopicSource(context, topic, settings.audio_format, AUDIO_TIMEOUT_SECONDS)
    microphone = Microphone(
        context.get_settings(DeviceSettings), settings, context.get_time_ns, context.loop.wake
    )
    context.exit_stack.callback(microphone.close)
    microphone.start()
    return microphone


def start(context: NodeContext) -> None:
    """Run the node in its own process."""
    settings = context.get_settings(CaptureSettings)
    if settings.publish_audio is False:
        raise SettingsError(
            "publish_audio must be true or unset for separate nodes, got false: "
            "launch with use_composition:=true to keep the audio in one process"
        )
    shares_source = is_default_audio_topic(context, settings.audio_topic)
    publisher = AudioPublisher(context, RELAY_TOPIC if shares_source else AUDIO_TOPIC)
    MicrophoneNode(context, publisher.publish_packet, shares_source)
