"""The `speech_detector` node: reports whether someone is talking."""

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.msg import Speech
from acoustic_regions.ros.runtime import warm_up
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.detector_runner import DetectorRunner
from acoustic_regions.ros.runtime.input_queue import InputQueue, create_audio_queue
from acoustic_regions.ros.transport.publisher import ReliablePublisher
from acoustic_regions.ros.transport.stamps import build_header
from acoustic_regions.settings.speech import SpeechSettings
from acoustic_regions.speech.detector import SpeechDetection, SpeechDetector


class SpeechNode:
    """Publishes the detections in `audio` on `speech`."""

    def __init__(self, context: NodeContext, audio: InputQueue[Chunk]) -> None:
        settings = context.get_settings(SpeechSettings)
        self.detector = SpeechDetector(settings)
        context.register_parameter_handler("speech_threshold", self._set_threshold)
        DetectorRunner(
            context,
            "speech_detector",
            audio,
            ReliablePublisher(context, Speech, "speech"),
            detect=self.detector.push,
            build_message=_build_message,
            warm_up=lambda: SpeechDetector(settings).push(warm_up.generate_noise()),
        )

    def _set_threshold(self, threshold: float) -> None:
        self.detector.threshold = threshold


def _build_message(detection: SpeechDetection | None, stamp_ns: int) -> Speech:
    message = Speech(header=build_header(stamp_ns))
    if detection:
        message.hearing, message.detected = True, bool(detection.detected)
        message.score = float(detection.score)
    return message


def start(context: NodeContext) -> None:
    """Run the node in its own process."""
    SpeechNode(context, create_audio_queue(context))
