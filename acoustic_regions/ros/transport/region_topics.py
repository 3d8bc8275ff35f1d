"""The output topics of `topic_model`."""

from functools import partial

from acoustic_regions.msg import (
    AcousticAnomaly,
    AcousticEvent,
    AcousticRegion,
    RegionCatalog,
    RegionReview,
    TopicDistribution,
)
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labels import Update
from acoustic_regions.ros.transport import qos, region_messages
from acoustic_regions.ros.transport.interface import NodeInterface
from acoustic_regions.ros.transport.publisher import ReliablePublisher


class UpdatePublisher:
    """Publishes labels, topic proportions, events and anomalies."""

    def __init__(self, context: NodeInterface) -> None:
        self.labels = ReliablePublisher(context, AcousticRegion, "acoustic_region")
        self._topics = ReliablePublisher(context, TopicDistribution, "acoustic_topics")
        self._events = ReliablePublisher(context, AcousticEvent, "acoustic_event")
        self._anomalies = ReliablePublisher(context, AcousticAnomaly, "acoustic_anomaly")

    def publish_update(self, update: Update, catalog: Catalog, replayed: bool) -> None:
        """Publish the live results of `update`, with names from `catalog`."""
        for label in update.live:
            build_message = partial(region_messages.build_label_message, label, catalog)
            self.labels.publish(build_message, replayed)
            if label.topic_weights:
                self._topics.publish(partial(region_messages.build_topics_message, label), replayed)
        for event in update.events:
            build_message = partial(region_messages.build_event_message, event, catalog)
            self._events.publish(build_message, replayed)
        for anomaly in update.anomalies:
            build_message = partial(region_messages.build_anomaly_message, anomaly, catalog)
            self._anomalies.publish(build_message, replayed)


class CatalogPublisher:
    """Publishes the latched review flags and catalog, in that order."""

    def __init__(self, context: NodeInterface) -> None:
        self._get_time_ns = context.get_time_ns
        self._review = context.create_publisher(RegionReview, "acoustic_region_review", qos.LATCHED)
        self._catalog = context.create_publisher(
            RegionCatalog, "acoustic_region_catalog", qos.LATCHED
        )
        self._published_state: tuple[int, bool] | None = None

    def publish_changes(self, catalog: Catalog, frozen: bool) -> None:
        """Publish both topics, unless `catalog.revision` and `frozen` are unchanged."""
        if self._published_state != (catalog.revision, frozen):
            self._published_state = catalog.revision, frozen
            now_ns = self._get_time_ns()
            self._review.publish(region_messages.build_review_message(catalog, now_ns))
            self._catalog.publish(region_messages.build_catalog_message(catalog, frozen, now_ns))
