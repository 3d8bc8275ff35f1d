"""Save a node's part of the model periodically, and never after a replay."""

from collections.abc import Callable
from contextlib import suppress

from acoustic_regions.common.errors import OutputError
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.transport.audio_topic import AUDIO_TOPIC
from acoustic_regions.ros.transport.words_topic import WORDS_TOPIC
from acoustic_regions.settings.nodes import CaptureSettings, ModelSettings

# The node name of `ros2 bag play`, which is a replay even if `use_sim_time` is not set.
_BAG_PLAYER_NODE = "rosbag2_player"
_BAG_CHECK_PERIOD_SECONDS = 1.0


class Autosaver:
    """Calls `save` every `save_seconds` and at shutdown, if `changed` and `saving` are true."""

    def __init__(self, context: NodeContext, save: Callable[[], None]) -> None:
        self.changed = False
        """Whether there is unsaved state. The owner sets it, and a successful save clears it."""
        self.saving = context.live
        """False in a replay and on simulated time."""
        self._context, self._save = context, save
        source_topic = context.get_settings(CaptureSettings).audio_topic or AUDIO_TOPIC
        self._input_topics = set(
            map(context.resolve_topic, (AUDIO_TOPIC, WORDS_TOPIC, source_topic))
        )
        self._save_error = ""
        context.loop.add_timer(_BAG_CHECK_PERIOD_SECONDS, self._detect_bag_player)
        context.loop.add_timer(context.get_settings(ModelSettings).save_seconds, self.save_changes)
        context.exit_stack.callback(self._save_at_shutdown)

    def save(self) -> None:
        """Save now, or raise `OutputError` with the reason."""
        self._detect_bag_player()
        if not self.saving:
            raise OutputError("a replay, or a run on simulated time, never saves the model")
        try:
            self._save()
        except OutputError as error:
            self.changed, self._save_error = True, str(error)
            raise
        self.changed, self._save_error = False, ""

    def save_changes(self) -> None:
        """Save if `changed`. `merge_health` reports a failure, and the next save retries."""
        if self.changed:
            with suppress(OutputError):
                self.save()

    def begin_replay(self) -> None:
        """Save what was learned live, and then disable saving until a restart."""
        if self.saving:
            self.save_changes()
            self.saving = False

    def merge_health(self, health: Health) -> Health:
        """Return `health`, with a higher level if a live node cannot save."""
        if self._save_error and health.level < Level.ERROR:
            return Health(Level.ERROR, self._save_error, health.values)
        if self._context.live and not self.saving and health.level is Level.OK:
            message = "received a replay, so nothing is saved until a restart"
            return Health(Level.WARN, message, health.values)
        return health

    def _detect_bag_player(self) -> None:
        self.saving = self.saving and not any(
            publisher.node_name == _BAG_PLAYER_NODE
            for topic in self._input_topics
            for publisher in self._context.node.get_publishers_info_by_topic(topic)
        )

    def _save_at_shutdown(self) -> None:
        self._detect_bag_player()
        if self.saving and self.changed:
            self.save()
