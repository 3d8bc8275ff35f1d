"""A node's input queue: buffers packets until the node is ready, and sheds stale ones."""

import math
import time
from collections import deque
from collections.abc import Callable
from typing import Generic

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.common.status import Status
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.input_statistics import InputStatistics
from acoustic_regions.ros.runtime.stall_detector import StallDetector
from acoustic_regions.ros.transport.audio_topic import subscribe_to_audio
from acoustic_regions.ros.transport.packets import Content, Packet, PacketSink, get_extent
from acoustic_regions.settings.nodes import CaptureSettings, LagSettings

# The sender of a replay blocks while this many packets are queued.
_REPLAY_CAPACITY = 50
# A backlog is dispatched in time slices of this length, so that capture and timers keep running.
_TIME_SLICE_SECONDS = 0.05
# The lag allowed after the warm-ups finish, until the queue is first empty.
_CATCH_UP_SECONDS = 60.0


class InputQueue(Generic[Content]):
    """Any thread may call `put`. The handler runs on the event loop."""

    def __init__(self, context: NodeContext) -> None:
        self.statistics = InputStatistics()
        self.can_dispatch: Callable[[Packet[Content]], bool] = lambda _: True
        """The packet at the head of the queue waits until this returns true for it."""
        self._context = context
        self._max_lag_seconds = context.get_settings(LagSettings).max_lag_seconds
        self._allowed_lag_seconds = max(self._max_lag_seconds, _CATCH_UP_SECONDS)
        self._entries: deque[tuple[float, Packet[Content]]] = deque()
        """Steady arrival times and packets. A time of +inf is never shed, and -inf always is."""
        self._is_warmed_up: Callable[[], bool] = lambda: False
        self._stall_detector = StallDetector(self._max_lag_seconds)

    @property
    def is_ready(self) -> bool:
        """Whether the warm-up has finished."""
        return self._is_warmed_up()

    @property
    def is_empty(self) -> bool:
        """Whether no packet is queued."""
        return not self._entries

    def start(self, handler: PacketSink[Content], warm_up: Callable[[], object]) -> None:
        """Dispatch packets to `handler` once `warm_up` has run. That wait sheds nothing."""
        self._is_warmed_up = self._context.compiler.add_warm_up(warm_up)
        self._context.loop.on_wake(lambda: self._dispatch_packets(handler))

    def put(self, packet: Packet[Content]) -> None:
        """Queue `packet`. If it is replayed, any thread but the loop's then waits for capacity."""
        arrival_time = time.monotonic()
        if packet.replayed or packet.content is None:
            arrival_time = math.inf
        elif not self._context.simulated and self._stall_detector.detect_stall(
            get_extent(packet.content).end_stamp_ns, arrival_time
        ):
            arrival_time = -math.inf
        self._entries.append((arrival_time, packet))
        if not self._context.loop.is_current():
            self._context.loop.wake()
            if packet.replayed:
                self.wait_for_capacity()

    def wait_for_capacity(self) -> None:
        """Block until fewer than `_REPLAY_CAPACITY` packets are queued."""
        self._context.loop.wait_until(lambda: len(self._entries) < _REPLAY_CAPACITY)

    def _dispatch_packets(self, handler: PacketSink[Content]) -> None:
        deadline = time.monotonic() + _TIME_SLICE_SECONDS
        while self._entries and self.is_ready and self.can_dispatch(self._entries[0][1]):
            if time.monotonic() > deadline:
                self._context.loop.wake()
                return
            self._dispatch_packet(*self._entries.popleft(), handler)
        if self.is_empty and self._context.compiler.idle_since < math.inf:
            self._allowed_lag_seconds = self._max_lag_seconds

    def _dispatch_packet(
        self, arrival_time: float, packet: Packet[Content], handler: PacketSink[Content]
    ) -> None:
        context, statistics = self._context, self.statistics
        if packet.content is None:
            if packet.status is Status.MUTED:
                statistics.expected_index = None
            handler(packet)
            return
        extent = get_extent(packet.content)
        statistics.record_packet(extent)
        lag_seconds = time.monotonic() - max(arrival_time, context.compiler.idle_since)
        if lag_seconds > self._allowed_lag_seconds:
            statistics.shed_sample_count += extent.end - extent.start
            return
        handler(packet)
        statistics.latency_ns = (
            0 if packet.replayed else context.get_time_ns() - extent.end_stamp_ns
        )


def create_audio_queue(context: NodeContext) -> InputQueue[Chunk]:
    """Return a queue that receives the audio of a `microphone` or `player` in another process."""
    queue: InputQueue[Chunk] = InputQueue(context)
    subscribe_to_audio(context, context.get_settings(CaptureSettings).audio_topic, queue.put)
    return queue
