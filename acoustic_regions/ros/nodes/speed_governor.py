"""The `speed_governor` node: applies a speed policy, and publishes Nav2's `SpeedLimit`.

It publishes nothing at shutdown, so the controller keeps the last limit.
"""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from acoustic_regions.common.errors import ModelError, OutputError, SettingsError
from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.common.pose_buffer import POSE_LAG_NS, PoseBuffer
from acoustic_regions.common.transform import Position
from acoustic_regions.msg import AcousticAnomaly, AcousticEvent, AcousticRegion, Footsteps, Speech
from acoustic_regions.navigation.mapping.region_map import get_map_path
from acoustic_regions.navigation.speed.arbiter import Arbiter
from acoustic_regions.navigation.speed.governor import Detector, Governor
from acoustic_regions.navigation.speed.limit import Limit
from acoustic_regions.navigation.speed.limit_record import LimitRecord
from acoustic_regions.navigation.speed.policy import Policy, describe_missing_names
from acoustic_regions.navigation.speed.policy_file import read_policy
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labels import Label
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.transport import qos
from acoustic_regions.ros.transport.catalog_subscription import CatalogSubscription
from acoustic_regions.ros.transport.map_subscription import MapSubscription
from acoustic_regions.ros.transport.motion_topics import MotionTopics
from acoustic_regions.ros.transport.speed_limit_input import INPUT_TOPIC, SpeedLimitInput
from acoustic_regions.ros.transport.speed_limit_output import OUTPUT_TOPIC, SpeedLimitOutput
from acoustic_regions.settings.audio import BagSettings
from acoustic_regions.settings.navigation import GovernorSettings, MapSettings

_UPDATE_SECONDS = 0.1
# Before this uptime, DDS may not have discovered another publisher on the output.
_DISCOVERY_SECONDS = 3.0


class SpeedGovernorNode:
    """Publishes the lower of the policy's limit and Nav2's own limit."""

    def __init__(self, context: NodeContext) -> None:
        settings = context.get_settings(GovernorSettings)
        if not context.live and not settings.simulator:
            raise SettingsError(
                "use_sim_time is set, and a replay must not govern a robot's speed; "
                "in a simulator, set simulator:=true"
            )
        policy = _load_policy(settings.policy)
        self._context = context
        self._start_time = time.monotonic()
        suffix = ".npz" if context.live else ".simulated.npz"
        self._record_path = context.home / f"speed_limit{suffix}"
        self._record_error = self._input_error = ""
        self._record = self._load_record()
        slow_region_name = self._record.region_name if self._record else ""
        self._governor = Governor(policy, settings.stale_seconds, slow_region_name)
        self._arbiter = Arbiter(policy.max_speed, upstream=None)
        self._decision = self._governor.decide_limit(self._start_time)
        self._has_received_limit = False
        self._label_age_seconds = 0.0

        map_settings = context.get_settings(MapSettings)
        self._map = MapSubscription(context, map_settings, get_map_path(context.model_path))
        self._poses = PoseBuffer(map_settings.map_frame, map_settings.base_frame)
        self._motion_topics = MotionTopics(context, context.get_settings(BagSettings).odom_topic)
        self._output = SpeedLimitOutput(context)
        self._input = SpeedLimitInput(context, self._on_upstream_limit)
        if self._input.topic == self._output.topic:
            raise SettingsError(f"{INPUT_TOPIC} and {OUTPUT_TOPIC} are both {self._input.topic}")
        self._create_subscriptions()
        context.register_parameter_handler("policy", self._set_policy)
        context.register_parameter_handler(
            "stale_seconds", partial(setattr, self._governor, "stale_seconds")
        )
        context.loop.add_timer(_UPDATE_SECONDS, self._update_limit)
        context.diagnostics.add_status("speed_governor", self._check_health)

    def _create_subscriptions(self) -> None:
        subscribe = self._context.create_subscription
        CatalogSubscription(self._context, self._on_catalog)
        subscribe(AcousticRegion, "acoustic_region", self._on_region, qos.RELIABLE)
        subscribe(AcousticEvent, "acoustic_event", self._on_event, qos.RELIABLE)
        subscribe(AcousticAnomaly, "acoustic_anomaly", self._on_anomaly, qos.RELIABLE)
        subscribe(Footsteps, "footsteps", partial(self._on_detection, "footsteps"), qos.RELIABLE)
        subscribe(Speech, "speech", partial(self._on_detection, "speech"), qos.RELIABLE)

    def _set_policy(self, path: str) -> None:
        self._governor.set_policy(_load_policy(path))
        self._arbiter.max_speed = self._governor.policy.max_speed

    def _load_record(self) -> LimitRecord | None:
        """Return the stored record, an empty one if there is no file, or None if it is damaged."""
        try:
            exists = self._record_path.exists()
            return LimitRecord.load(self._record_path) if exists else LimitRecord()
        except (ModelError, OSError) as error:
            self._record_error = f"{error}; nothing is sent until a limit arrives on {INPUT_TOPIC}"
            return None

    def _store_record(self, record: LimitRecord) -> None:
        self._record = record
        try:
            record.save(self._record_path)
            self._record_error = ""
        except OutputError as error:
            self._record_error = f"{error}; a restart would lose the current limit"

    def _on_upstream_limit(self, limit: Limit) -> None:
        if not limit.is_valid:
            self._input_error = f"ignored a limit of {limit.value} on {INPUT_TOPIC}"
            return
        self._input_error, self._has_received_limit = "", True
        self._arbiter.update_upstream(limit)
        record = self._record or LimitRecord()
        lowest = record.lowest.clamp_to(limit, self._arbiter.max_speed)
        record = replace(record, last=limit, lowest=lowest)
        if record != self._record or self._record_error:
            self._store_record(record)
        self._update_limit()

    def _on_catalog(self, catalog: Catalog) -> None:
        self._governor.set_catalog(catalog)
        self._map.apply_catalog(catalog)

    def _on_region(self, message: AcousticRegion) -> None:
        self._label_age_seconds = self._get_age_seconds(message)
        label = Label(0, 0, 0, message.status, message.region, confidence=message.confidence)
        self._governor.update_region(time.monotonic(), label, message.name, self._label_age_seconds)

    def _on_detection(self, detector: Detector, message: Footsteps | Speech) -> None:
        age_seconds = self._get_age_seconds(message)
        self._governor.update_detector(
            time.monotonic(), detector, message.hearing, message.detected, age_seconds
        )

    def _on_event(self, _: AcousticEvent) -> None:
        self._governor.add_event(time.monotonic())

    def _on_anomaly(self, message: AcousticAnomaly) -> None:
        self._governor.update_anomaly(time.monotonic(), message.id, message.ended)

    def _get_age_seconds(self, message: AcousticRegion | Footsteps | Speech) -> float:
        return (self._context.get_time_ns() - stamp_to_ns(message.header.stamp)) / 1e9

    def _update_limit(self) -> None:
        now, stamp_ns = time.monotonic(), self._context.get_time_ns()
        uptime_seconds = now - self._start_time
        position = self._get_position(stamp_ns)
        self._arbiter.set_other_publisher_count(
            self._output.count_other_publishers(), uptime_seconds >= _DISCOVERY_SECONDS
        )
        for other_limit in self._output.take_other_limits():
            self._arbiter.update_other_limit(other_limit)
        if self._record and not self._has_received_limit:
            missed = self._input.get_missed_limit(uptime_seconds, position, self._record.lowest)
            self._arbiter.upstream = self._record.last.clamp_to(missed, self._arbiter.max_speed)

        self._decision = self._governor.decide_limit(now, position, self._map.grid)
        limit = self._arbiter.select_limit(Limit.from_percent(self._decision.percent))
        if limit is not None:
            self._output.publish_if_needed(limit, now, stamp_ns)
        region_name = self._governor.get_slow_region_name()
        if self._record and region_name != self._record.region_name:
            self._store_record(replace(self._record, region_name=region_name))

    def _get_position(self, stamp_ns: int) -> Position | None:
        """Return the latest map-frame position. Poses are read only if a grid needs them."""
        if not (self._map.grid or (self._input.zones and not self._has_received_limit)):
            return None
        for transform in self._motion_topics.take_transforms():
            self._poses.add(transform)
        return self._poses.get_map_position(stamp_ns + POSE_LAG_NS)

    def _check_health(self) -> Health:
        sent_limit, upstream = self._output.last_limit, self._arbiter.upstream
        values = {
            "limit": "not sent" if sent_limit is None else sent_limit,
            "policy_limit": Limit.from_percent(self._decision.percent),
            "cause": "; ".join(self._decision.causes),
            "nav2_limit": "lost" if upstream is None else upstream,
            "label_age_seconds": self._label_age_seconds,
        }
        for level, faults in (
            (Level.ERROR, self._list_errors()),
            (Level.WARN, self._list_warnings()),
        ):
            if faults:
                return Health(level, "; ".join(faults), values)
        is_policy_limit = sent_limit and sent_limit != upstream
        cause = f" ({values['cause']})" if is_policy_limit else ""
        return Health(Level.OK, f"limit: {values['limit']}{cause}", values)

    def _list_errors(self) -> list[str]:
        errors = list(filter(None, [self._record_error, self._input_error, self._map.error]))
        if self._arbiter.has_other_publisher:
            errors.append(
                f"another node publishes on {self._output.topic}, so no limit is released: "
                f"remap its output to {self._input.topic}"
            )
        if self._arbiter.has_unit_mismatch:
            errors.append("Nav2's limit is in m/s, so it alone applies: give the policy max_speed")
        if self._governor.catalog and self._governor.missing_names:
            names = [region.name for region in self._governor.catalog.regions.values()]
            missing = describe_missing_names(self._governor.missing_names, names)
            errors.append(f"{missing}, so its limit applies everywhere")
        return errors

    def _list_warnings(self) -> list[str]:
        warnings, governor = [], self._governor
        if topics := governor.list_deaf_inputs(time.monotonic()):
            warnings.append(f"deaf: {', '.join(topics)}: deaf, muted, stale or absent")
        if not governor.catalog and governor.missing_names:
            warnings.append("no catalog yet, so every region's limit applies")
        if governor.is_limited_by_review:
            warnings.append(
                f"slow because {governor.hypotheses.uncertainty}: name it, or call review_regions"
            )
        if self._input.has_earlier_publisher and not (
            self._has_received_limit or self._input.zones
        ):
            warnings.append(
                "Nav2 was running first, and has sent no limit since this node started, "
                f"so its lowest known limit applies: {self._arbiter.upstream}"
            )
        return warnings


def _load_policy(path: str) -> Policy:
    if not path:
        raise SettingsError("policy is not set: give the path of a speed policy")
    return read_policy(Path(path).expanduser())


def start(context: NodeContext) -> None:
    """Create the node."""
    SpeedGovernorNode(context)
