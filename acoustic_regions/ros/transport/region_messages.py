"""Conversion of the region model's outputs to messages."""

from array import array

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.msg import (
    AcousticAnomaly,
    AcousticEvent,
    AcousticRegion,
    RegionCatalog,
    RegionInfo,
    RegionReview,
    TopicDistribution,
)
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.labels import Anomaly, Event, Label
from acoustic_regions.ros.transport.stamps import build_header, ns_to_stamp


def build_label_message(label: Label, catalog: Catalog) -> AcousticRegion:
    """Convert `label`, with its region's name from `catalog`."""
    return AcousticRegion(
        header=build_header(label.stamp_ns),
        status=int(label.status),
        region=int(label.region),
        name=catalog.get_name(label.region),
        visit=int(label.visit),
        confidence=float(label.confidence),
        surprise=float(label.surprise),
        candidates=array("i", [candidate.region for candidate in label.candidates]),
        probabilities=array("f", [candidate.probability for candidate in label.candidates]),
    )


def build_topics_message(label: Label) -> TopicDistribution:
    """Convert the topic proportions of `label`."""
    return TopicDistribution(
        header=build_header(label.stamp_ns),
        regions=array("i", [topic.region for topic in label.topic_weights]),
        weights=array("f", [topic.weight for topic in label.topic_weights]),
    )


def build_event_message(event: Event, catalog: Catalog) -> AcousticEvent:
    """Convert `event`, with its region's name from `catalog`."""
    return AcousticEvent(
        header=build_header(event.stamp_ns),
        region=int(event.region),
        name=catalog.get_name(event.region),
        surprise=float(event.surprise),
    )


def build_anomaly_message(anomaly: Anomaly, catalog: Catalog) -> AcousticAnomaly:
    """Convert `anomaly`, with its region's name from `catalog`."""
    message = AcousticAnomaly(
        header=build_header(anomaly.stamp_ns),
        id=int(anomaly.id),
        kind=int(anomaly.kind),
        start=ns_to_stamp(anomaly.start_stamp_ns),
        duration=float(anomaly.end - anomaly.start) / RATE,
        ended=bool(anomaly.ended),
        level_dbfs=float(anomaly.level_dbfs),
        surprise=float(anomaly.surprise),
        region=int(anomaly.region),
        name=catalog.get_name(anomaly.region),
    )
    if position := anomaly.position:
        message.frame_id = position.frame
        message.x, message.y = float(position.x), float(position.y)
    return message


def build_review_message(catalog: Catalog, stamp_ns: int) -> RegionReview:
    """Return the ids of the reviewed regions of `catalog`."""
    return RegionReview(
        header=build_header(stamp_ns),
        model_uuid=catalog.uuid,
        reviewed=array("i", [region.id for region in catalog.regions.values() if region.reviewed]),
    )


def build_catalog_message(catalog: Catalog, frozen: bool, stamp_ns: int) -> RegionCatalog:
    """Convert every region of `catalog`."""
    regions = [
        RegionInfo(
            id=region.id,
            name=region.name,
            visits=region.visits,
            seconds=float(region.seconds),
            absorbed=array("i", region.absorbed),
        )
        for region in catalog.regions.values()
    ]
    return RegionCatalog(
        header=build_header(stamp_ns), model_uuid=catalog.uuid, frozen=frozen, regions=regions
    )
