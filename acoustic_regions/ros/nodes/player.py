"""The `player` node: replays a file or a bag at a chosen speed."""

import time
from collections.abc import Callable
from pathlib import Path

from acoustic_regions.audio.chunk import RATE, Chunk
from acoustic_regions.audio.recording import Recording, open_recording
from acoustic_regions.common.errors import SettingsError
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.runtime.playback import split_recording
from acoustic_regions.ros.transport.audio_topic import AudioPublisher
from acoustic_regions.ros.transport.packets import Packet, PacketSink
from acoustic_regions.ros.transport.replay_transforms import (
    ReplayTransformPublisher,
    TransformBatch,
)
from acoustic_regions.settings.audio import AudioSettings, BagSettings
from acoustic_regions.settings.nodes import PlayerSettings

# Subscribers that were started together are discovered within this time of each other.
_DISCOVERY_SECONDS = 2.0
_START_POLL_SECONDS = 0.05
# The time allowed at shutdown for removing a temporary copy of the bag.
_JOIN_TIMEOUT_SECONDS = 2.0


class PlayerNode:
    """Plays on its own thread, which the sinks block while a consumer is behind.

    Playback starts when `can_start` holds. The process exits once `is_finished` holds afterwards,
    and every message is delivered. Stamps and gaps are kept, and a gap takes no time to play.
    """

    def __init__(
        self,
        context: NodeContext,
        audio_sink: PacketSink[Chunk],
        transform_sink: Callable[[TransformBatch], None],
        can_start: Callable[[], bool],
        is_finished: Callable[[], bool] = lambda: True,
    ) -> None:
        self._context, self._audio_sink, self._transform_sink = context, audio_sink, transform_sink
        self._can_start, self._is_finished = can_start, is_finished
        self._recording = _open_input(context)
        self._speed = context.get_settings(PlayerSettings).speed
        self._played_sample_count = 0
        context.diagnostics.add_status("player", self._check_health)
        thread = context.loop.start_thread(self._run_replay)
        context.exit_stack.callback(thread.join, _JOIN_TIMEOUT_SECONDS)

    def _run_replay(self) -> None:
        loop = self._context.loop
        with self._recording:
            loop.wait_until(self._can_start, _START_POLL_SECONDS)
            try:
                self._play_recording()
            finally:
                self._audio_sink(Packet(None))  # ends the replay for the other nodes
                loop.wait_until(self._is_finished)
                for wait_until_delivered in self._context.delivery_waiters:
                    wait_until_delivered()
        for warning in self._recording.warnings:
            self._context.log_warning(warning)
        loop.stop()

    def _play_recording(self) -> None:
        start_time = time.monotonic()
        for item in split_recording(self._recording, self._speed):
            if self._context.loop.stopping:
                return
            if isinstance(item, TransformBatch):
                self._transform_sink(item)
            elif item.content:
                self._played_sample_count += len(item.content.samples)
                if self._speed:
                    due_time = start_time + self._played_sample_count / RATE / self._speed
                    time.sleep(max(0, due_time - time.monotonic()))
                self._audio_sink(item)

    def _check_health(self) -> Health:
        message = "playing" if self._played_sample_count else "waiting for subscribers"
        return Health(Level.OK, message, {"played_seconds": self._played_sample_count / RATE})


def _open_input(context: NodeContext) -> Recording:
    path = context.get_settings(PlayerSettings).input
    if not path:
        raise SettingsError("set `input` to the file or bag to play")
    return open_recording(
        Path(path).expanduser(),
        context.get_settings(AudioSettings),
        context.get_settings(BagSettings),
        poses=True,
    )


def start(context: NodeContext) -> None:
    """Run the node in its own process."""
    audio, transforms = AudioPublisher(context), ReplayTransformPublisher(context)
    required_count = max(1, context.get_settings(PlayerSettings).wait_for_subscribers)
    previous_counts, change_time = (0, 0), time.monotonic()

    def is_discovery_complete() -> bool:
        nonlocal previous_counts, change_time
        counts = audio.subscriber_count, transforms.subscriber_count
        if counts != previous_counts:
            previous_counts, change_time = counts, time.monotonic()
        return counts[0] >= required_count and time.monotonic() - change_time > _DISCOVERY_SECONDS

    PlayerNode(context, audio.publish_packet, transforms.publish_batch, is_discovery_complete)
