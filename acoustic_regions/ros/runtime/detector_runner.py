"""Run a detector on a node's audio, and publish its result on change and once a second."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.status import Status
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.input_queue import InputQueue
from acoustic_regions.ros.runtime.watchdog import AUDIO_TIMEOUT_SECONDS, InputWatchdog
from acoustic_regions.ros.transport.audio_topic import AUDIO_TOPIC
from acoustic_regions.ros.transport.packets import Packet
from acoustic_regions.ros.transport.publisher import ReliablePublisher

# Under a second, so that results every 0.46 s are repeated after two steps and not three.
_REPEAT_SAMPLES = 9 * RATE // 10


class _Detection(Protocol):
    @property
    def end(self) -> int: ...

    @property
    def stamp_ns(self) -> int: ...

    @property
    def detected(self) -> bool: ...


DetectionT = TypeVar("DetectionT", bound=_Detection)


class DetectorRunner(Generic[DetectionT]):
    """Connects `audio` to `publisher` through `detect`, and reports diagnostics as `name`.

    `build_message(detection, stamp_ns)` receives None for `detection` while there is no sound.
    """

    def __init__(
        self,
        context: NodeContext,
        name: str,
        audio: InputQueue[Chunk],
        publisher: ReliablePublisher,
        *,
        detect: Callable[[Chunk], Iterable[DetectionT]],
        build_message: Callable[[DetectionT | None, int], Any],
        warm_up: Callable[[], object],
    ) -> None:
        self._get_time_ns, self._publisher = context.get_time_ns, publisher
        self._detect, self._build_message = detect, build_message
        self._published_state: tuple[bool, bool] | None = None
        self._published_end = 0
        self._watchdog = InputWatchdog(context, audio, AUDIO_TOPIC, AUDIO_TIMEOUT_SECONDS)
        self._watchdog.start(on_content=self._on_audio, on_status=self._on_status, warm_up=warm_up)
        context.diagnostics.add_status(name, self._watchdog.check_health)

    def _on_audio(self, chunk: Chunk, packet: Packet[Chunk]) -> None:
        for detection in self._detect(chunk):
            status = self._watchdog.status
            state = status is Status.OK, detection.detected
            is_recent = 0 <= detection.end - self._published_end < _REPEAT_SAMPLES
            if state == self._published_state and is_recent:
                continue
            self._published_state, self._published_end = state, detection.end
            self._watchdog.record_output(status)
            result = detection if status is Status.OK else None
            self._publisher.publish(
                partial(self._build_message, result, detection.stamp_ns), packet.replayed
            )

    def _on_status(self, status: Status) -> None:
        if status is not Status.OK:
            self._published_state = None
            self._publisher.publish(partial(self._build_message, None, self._get_time_ns()))
