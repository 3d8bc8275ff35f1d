"""The `footstep_detector` node: reports whether someone is walking."""

from collections.abc import Iterator

from acoustic_regions.audio.chunk import NS_PER_SAMPLE, Chunk
from acoustic_regions.footsteps.detection import Detection
from acoustic_regions.footsteps.detector import FootstepDetector
from acoustic_regions.msg import Footsteps
from acoustic_regions.ros.runtime import warm_up
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.detector_runner import DetectorRunner
from acoustic_regions.ros.runtime.input_queue import InputQueue, create_audio_queue
from acoustic_regions.ros.transport.publisher import ReliablePublisher
from acoustic_regions.ros.transport.stamps import build_header, ns_to_stamp
from acoustic_regions.settings.footsteps import FootstepSettings


class FootstepNode:
    """Publishes the detections in `audio` on `footsteps`."""

    def __init__(self, context: NodeContext, audio: InputQueue[Chunk]) -> None:
        settings = context.get_settings(FootstepSettings)
        self._detector = FootstepDetector(settings)
        self._last_step_ns = 0
        context.register_parameter_handler("footstep_threshold", self._set_threshold)
        DetectorRunner(
            context,
            "footstep_detector",
            audio,
            ReliablePublisher(context, Footsteps, "footsteps"),
            detect=self._detect_footsteps,
            build_message=self._build_message,
            warm_up=lambda: FootstepDetector(settings).push(warm_up.generate_noise()),
        )

    def _set_threshold(self, threshold: float) -> None:
        self._detector.threshold = threshold

    def _detect_footsteps(self, chunk: Chunk) -> Iterator[Detection]:
        for detection in self._detector.push(chunk):
            if detection.steps:
                samples_since_step = detection.end - detection.steps[-1]
                self._last_step_ns = detection.stamp_ns - samples_since_step * NS_PER_SAMPLE
            yield detection

    def _build_message(self, detection: Detection | None, stamp_ns: int) -> Footsteps:
        message = Footsteps(
            header=build_header(stamp_ns), last_step=ns_to_stamp(self._last_step_ns)
        )
        if detection:
            message.hearing, message.detected = True, bool(detection.detected)
            message.score, message.cadence = float(detection.score), float(detection.cadence_hz)
        return message


def start(context: NodeContext) -> None:
    """Run the node in its own process."""
    FootstepNode(context, create_audio_queue(context))
