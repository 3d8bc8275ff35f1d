"""The `region_map` node: maps labels and events by pose, and publishes a grid and markers."""

from collections import defaultdict
from typing import Any

from nav_msgs.msg import OccupancyGrid
from visualization_msgs.msg import MarkerArray

from acoustic_regions.common.motion import stamp_to_ns
from acoustic_regions.common.status import Status
from acoustic_regions.msg import AcousticAnomaly, AcousticRegion
from acoustic_regions.navigation.mapping.pose_synchronizer import PoseSynchronizer
from acoustic_regions.navigation.mapping.region_map import RegionMap, get_map_path
from acoustic_regions.regions.catalog import GRID_MODULUS, Catalog
from acoustic_regions.regions.labels import Label
from acoustic_regions.ros.runtime.autosaver import Autosaver
from acoustic_regions.ros.runtime.context import NodeContext
from acoustic_regions.ros.runtime.diagnostics import Health, Level
from acoustic_regions.ros.transport import map_messages, qos
from acoustic_regions.ros.transport.catalog_subscription import CatalogSubscription
from acoustic_regions.ros.transport.motion_topics import POLL_PERIOD_SECONDS, MotionTopics
from acoustic_regions.ros.transport.stamps import build_header
from acoustic_regions.settings.audio import BagSettings
from acoustic_regions.settings.navigation import MapSettings

MAX_EVENT_COUNT = 100
_PUBLISH_SECONDS = 2.0
# A live robot has no recordings, so a survey of the map is one day of uptime.
_SURVEY_SECONDS = 86_400.0
# A label and a pose whose stamps agree, and are this far from now, come from a bag.
_MIN_REPLAY_OFFSET_NS = 60_000_000_000
# This many consecutive labels without a pose are a fault. Fewer can be TF latency.
_MAX_UNLOCATED_LABELS = 5


class RegionMapNode:
    """Maps nothing until the catalog identifies the model that the labels belong to."""

    def __init__(self, context: NodeContext) -> None:
        self._context = context
        self._settings = context.get_settings(MapSettings)
        self._path = get_map_path(context.model_path)
        self._synchronizer = PoseSynchronizer(self._settings)
        self._catalog = Catalog()
        self._has_catalog = False
        self._map = RegionMap(self._settings, self._catalog.uuid)
        self._autosaver = Autosaver(context, lambda: self._map.save(self._path))
        self._unlocated_label_count = 0
        self._pose_frame = ""
        # By id and start stamp, because ids restart with the topic model. Oldest first.
        self._anomalies: dict[tuple[int, int], AcousticAnomaly] = {}
        self._anomaly_revision = 0
        self._published_states: dict[str, object] = {}  # by topic

        self._grid_publisher = context.create_publisher(
            OccupancyGrid, map_messages.GRID_TOPIC, qos.LATCHED
        )
        self._marker_publisher = context.create_publisher(
            MarkerArray, "acoustic_map_markers", qos.LATCHED
        )
        self._motion_topics = MotionTopics(context, context.get_settings(BagSettings).odom_topic)
        CatalogSubscription(context, self._on_catalog)
        context.create_subscription(AcousticRegion, "acoustic_region", self._on_region, qos.STREAM)
        context.create_subscription(
            AcousticAnomaly, "acoustic_anomaly", self._on_anomaly, qos.STREAM
        )
        context.loop.add_timer(POLL_PERIOD_SECONDS, self._update_map)
        context.loop.add_timer(_PUBLISH_SECONDS, self._publish_map)
        context.loop.add_timer(_SURVEY_SECONDS, lambda: self._map.start_survey())
        context.diagnostics.add_status("region_map", self._check_health)

    def _on_catalog(self, catalog: Catalog) -> None:
        previous_names = self._get_names()
        self._catalog, self._has_catalog = catalog, True
        if catalog.uuid != self._map.model_uuid:
            self._autosaver.save_changes()
            self._map = RegionMap.load_or_create(self._path, self._settings, catalog)
            self._autosaver.changed = False
            self._synchronizer.clear_labels()
        self._map.apply_catalog(catalog)
        if self._get_names() != previous_names:  # the operator may export a mask next
            self._autosaver.save_changes()

    def _get_names(self) -> dict[int, str]:
        return {region.id: region.name for region in self._catalog.regions.values() if region.name}

    def _on_region(self, message: AcousticRegion) -> None:
        if message.status == Status.OK and self._has_catalog:
            stamp_ns = stamp_to_ns(message.header.stamp)
            self._synchronizer.push_label(
                Label(0, 0, stamp_ns, Status.OK, message.region, confidence=message.confidence)
            )
            self._unlocated_label_count += 1

    def _on_anomaly(self, message: AcousticAnomaly) -> None:
        start_ns = stamp_to_ns(message.start)
        key = message.id, start_ns
        if not message.frame_id:  # the topic model gives no position outside the map frame
            self._update_map()
            if position := self._synchronizer.poses.get_position(start_ns):
                message.frame_id, message.x, message.y = position.frame, position.x, position.y
            elif previous := self._anomalies.get(key):
                message.frame_id, message.x, message.y = previous.frame_id, previous.x, previous.y
            else:
                return
        self._anomalies[key] = message
        if len(self._anomalies) > MAX_EVENT_COUNT:
            del self._anomalies[next(iter(self._anomalies))]
        self._anomaly_revision += 1

    def _update_map(self) -> None:
        for transform in self._motion_topics.take_transforms():
            self._synchronizer.poses.add(transform)
        for label, position in self._synchronizer.pop_located_labels():
            if abs(self._context.get_time_ns() - label.stamp_ns) > _MIN_REPLAY_OFFSET_NS:
                self._autosaver.begin_replay()
            self._map.add_label(position, self._catalog.resolve_id(label.region), label.confidence)
            self._autosaver.changed = True
            self._unlocated_label_count, self._pose_frame = 0, position.frame

    def _publish_map(self) -> None:
        frame = self._map.frame or self._settings.map_frame
        state = self._map, self._map.revision
        if self._claim_update(self._grid_publisher, state):
            header = build_header(self._context.get_time_ns())
            header.frame_id = frame
            grid = map_messages.build_grid_message(self._map.get_cells(), header)
            self._grid_publisher.publish(grid)
        marker_state = state, self._get_names(), self._anomaly_revision
        if self._claim_update(self._marker_publisher, marker_state):
            markers = map_messages.build_markers_message(
                self._map.get_cells(), self._catalog, frame, self._anomalies.values()
            )
            self._marker_publisher.publish(markers)

    def _claim_update(self, publisher: Any, state: object) -> bool:
        """Return True once for each new `state`, provided that `publisher` has a subscriber."""
        if not self._has_catalog or not publisher.get_subscription_count():
            return False
        is_new = self._published_states.get(publisher.topic) != state
        self._published_states[publisher.topic] = state
        return is_new

    def _check_health(self) -> Health:
        values = {
            "cells": len(self._map),
            "frame": self._map.frame,
            "saving": self._autosaver.saving,
        }
        faults = filter(None, [self._describe_input_fault(), self._describe_grid_collisions()])
        message = "; ".join(faults)
        health = Health(Level.WARN if message else Level.OK, message or "mapping", values)
        return self._autosaver.merge_health(health)

    def _describe_input_fault(self) -> str:
        map_frame, base_frame = self._settings.map_frame, self._settings.base_frame
        if not self._has_catalog:
            return "waiting for acoustic_region_catalog"
        if self._unlocated_label_count >= _MAX_UNLOCATED_LABELS:
            return f"no pose at the labels' stamps: needs odometry, or TF to {base_frame}"
        if self._pose_frame in ("", map_frame.lstrip("/")):
            return ""
        result = "mapping is paused" if self._map.anchored else "this map lasts until a restart"
        return f"poses are in {self._pose_frame}, with no transform from {map_frame}, so {result}"

    def _describe_grid_collisions(self) -> str:
        regions_by_value = defaultdict(list)
        for region in sorted(self._catalog.regions):
            regions_by_value[region % GRID_MODULUS].append(str(region))
        return "; ".join(
            f"regions {' and '.join(regions)} share the grid value {value}"
            for value, regions in regions_by_value.items()
            if len(regions) > 1
        )


def start(context: NodeContext) -> None:
    """Create the node."""
    RegionMapNode(context)
