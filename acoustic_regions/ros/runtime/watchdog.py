"""Monitor a node's input, and tell the node when it must publish a status without a result."""

import math
import time
from collections.abc import Callable
from typing import Generic

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.common.status import Status
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.runtime.input_queue import InputQueue
from acoustic_regions.ros.transport.packets import Content, Packet

# All times are on the steady clock. DEAF must be published within 2 s of a fault, and these
# timeouts leave a margin for one check period and one hop.
AUDIO_TIMEOUT_SECONDS = 1.5
WORDS_TIMEOUT_SECONDS = 1.75
REPLAY_TIMEOUT_SECONDS = 10.0
"""Longer, because a player may be waiting for a slow subscriber, and no robot depends on it."""
STARTUP_TIMEOUT_SECONDS = 5.0
"""The time allowed for discovery and for opening a device."""

# Longer than a document, so that the last document with any sound is published before DEAF.
_SILENCE_SAMPLES = round(1.2 * RATE)
_CHECK_PERIOD_SECONDS = 0.1
# The status is repeated at this interval with no input, and at the second one with input.
_HEARTBEAT_SECONDS = 0.95
_OUTPUT_TIMEOUT_SECONDS = 1.25


class InputWatchdog(Generic[Content]):
    """Passes the packets of `queue` to a node, and derives the input's status from them.

    The status is DEAF after `timeout_seconds` without a packet. `topic` is named in that error.
    """

    def __init__(
        self, context: NodeContext, queue: InputQueue[Content], topic: str, timeout_seconds: float
    ) -> None:
        self._context, self._topic, self._timeout_seconds = context, topic, timeout_seconds
        self._queue: InputQueue[Content] = queue
        self._start_time = self._output_time = time.monotonic()
        self._packet_time = self._content_time = -math.inf
        self._output_status = self._sender_status = Status.STARTING
        self._is_replay = False
        self._silent_sample_count = 0

    def start(
        self,
        *,
        on_content: Callable[[Content, Packet[Content]], None],
        on_status: Callable[[Status], None],
        on_replay_end: Callable[[], None] = lambda: None,
        warm_up: Callable[[], object],
    ) -> None:
        """Start dispatching, once `warm_up` has compiled the node's kernels.

        `on_status` is called when the input fails, and after each second without output. It is not
        called during a replay, so that a replay's output does not depend on timing.
        """

        def check_status() -> None:
            if (status := self._get_due_status()) is not None:
                self.record_output(status)
                on_status(status)

        def handle_packet(packet: Packet[Content]) -> None:
            was_replay = self._is_replay
            if (content := self._admit_packet(packet)) is not None:
                on_content(content, packet)
                return
            if was_replay and not self._is_replay and packet.status is Status.OK:
                on_replay_end()
            check_status()

        self._queue.start(handle_packet, warm_up)
        self._context.loop.add_timer(_CHECK_PERIOD_SECONDS, check_status)

    def record_output(self, status: Status) -> None:
        """Record that the node has just published an output with `status`."""
        self._output_status, self._output_time = status, time.monotonic()

    @property
    def status(self) -> Status:
        """`OK` while there is sound, or else the reason why there is none."""
        if self._has_timed_out():
            is_starting = (
                self._packet_time == -math.inf
                and time.monotonic() - self._start_time < STARTUP_TIMEOUT_SECONDS
            )
            return Status.STARTING if is_starting or not self._queue.is_ready else Status.DEAF
        return Status.DEAF if self._is_silent() else self._sender_status

    def check_health(self, warning: str = "", **values: object) -> Health:
        """Return the health of the input, with the node's own `values`.

        A non-empty `warning` is reported if the input has no fault.
        """
        status = self.status
        if status is Status.DEAF:
            health = Health(Level.ERROR, f"deaf: {self._describe_fault()}", values)
        elif status is Status.MUTED:
            health = Health(Level.WARN, "muted", values)
        else:
            health = Health(Level.OK, "hearing" if status is Status.OK else "starting", values)
        health = self._queue.statistics.merge_health(health)
        if warning and health.level is Level.OK:
            return Health(Level.WARN, warning, health.values)
        return health

    def _admit_packet(self, packet: Packet[Content]) -> Content | None:
        """Record `packet`, and return its content unless the input is muted."""
        content = packet.content
        if content is not None and self.status is Status.MUTED:
            return None  # from another publisher on the topic, such as a bag
        self._packet_time, self._sender_status = time.monotonic(), packet.status
        self._is_replay = packet.replayed
        if content is None:
            return None
        self._content_time = self._packet_time
        if isinstance(content, Chunk):
            samples = content.samples
            is_constant = samples[0] == samples[-1] and (samples == samples[0]).all()
            self._silent_sample_count = (
                self._silent_sample_count + len(samples) if is_constant else 0
            )
        else:
            self._silent_sample_count = 0 if len(content.words) else _SILENCE_SAMPLES
        return content

    def _has_timed_out(self) -> bool:
        timeout_seconds = REPLAY_TIMEOUT_SECONDS if self._is_replay else self._timeout_seconds
        elapsed_seconds = time.monotonic() - self._packet_time
        return not self._context.replaying and elapsed_seconds > timeout_seconds

    def _is_silent(self) -> bool:
        return self._sender_status is Status.OK and self._silent_sample_count >= _SILENCE_SAMPLES

    def _describe_fault(self) -> str:
        if self._has_timed_out():
            hint = " (is simulated time paused?)" if self._context.simulated else ""
            return f"nothing is arriving on `{self._topic}`{hint}"
        if self._is_silent():
            return "the audio is digital silence"
        return "no sound reaches `features`"

    def _get_due_status(self) -> Status | None:
        """Return the status if the node must publish it now."""
        if self._context.replaying or (self._is_replay and not self._has_timed_out()):
            return None
        status, now = self.status, time.monotonic()
        has_content = now - self._content_time < _OUTPUT_TIMEOUT_SECONDS
        interval_seconds = _OUTPUT_TIMEOUT_SECONDS if has_content else _HEARTBEAT_SECONDS
        is_overdue = now - self._output_time > interval_seconds
        return status if is_overdue or status not in (Status.OK, self._output_status) else None
