"""Write the live labels, events and anomalies as an MCAP file, on the input's clock."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from acoustic_regions.audio.bags.types import load_typestore
from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.storage import write_atomically
from acoustic_regions.common.transform import Position
from acoustic_regions.export.text_files import NameLookup
from acoustic_regions.regions.labels import Anomaly, Label, Update

_MESSAGE_TYPES = {
    "/acoustic_region": "acoustic_regions/msg/AcousticRegion",
    "/acoustic_event": "acoustic_regions/msg/AcousticEvent",
    "/acoustic_anomaly": "acoustic_regions/msg/AcousticAnomaly",
}


def record_updates(path: Path, updates: Iterable[Update], get_name: NameLookup) -> Iterator[Update]:
    """Yield `updates` unchanged, and write the messages that the node would have published."""
    with (
        write_atomically(path) as partial,
        TemporaryDirectory(".partial", f".{path.name}.", path.parent) as temporary_directory,
    ):
        bag_path = Path(temporary_directory, "bag")
        with Writer(bag_path, version=9, storage_plugin=StoragePlugin.MCAP) as bag:
            writer = _MessageWriter(bag, get_name)
            for update in updates:
                writer.write_update(update)
                yield update
        next(bag_path.glob("*.mcap")).replace(partial)


class _MessageWriter:
    def __init__(self, bag: Writer, get_name: NameLookup) -> None:
        self._bag = bag
        self._get_name = get_name
        self._typestore = load_typestore()
        self._connections = {
            topic: bag.add_connection(topic, message_type, typestore=self._typestore)
            for topic, message_type in _MESSAGE_TYPES.items()
        }

    def write_update(self, update: Update) -> None:
        for label in update.live:
            self._write_label(label)
        for event in update.events:
            self._write_message(
                "/acoustic_event", event.stamp_ns, event.region, surprise=event.surprise
            )
        for anomaly in update.anomalies:
            self._write_anomaly(anomaly)

    def _write_label(self, label: Label) -> None:
        self._write_message(
            "/acoustic_region",
            label.stamp_ns,
            label.region,
            status=int(label.status),
            visit=label.visit,
            confidence=label.confidence,
            surprise=label.surprise,
            candidates=np.array([each.region for each in label.candidates], np.int32),
            probabilities=np.array([each.probability for each in label.candidates], np.float32),
        )

    def _write_anomaly(self, anomaly: Anomaly) -> None:
        position = anomaly.position or Position("", 0.0, 0.0)
        self._write_message(
            "/acoustic_anomaly",
            anomaly.stamp_ns,
            anomaly.region,
            id=anomaly.id,
            kind=int(anomaly.kind),
            start=self._build_time(anomaly.start_stamp_ns),
            duration=(anomaly.end - anomaly.start) / RATE,
            ended=anomaly.ended,
            level_dbfs=anomaly.level_dbfs,
            surprise=anomaly.surprise,
            frame_id=position.frame,
            x=position.x,
            y=position.y,
        )

    def _write_message(self, topic: str, stamp_ns: int, region: int, **fields: Any) -> None:
        types, message_type = self._typestore.types, _MESSAGE_TYPES[topic]
        header = types["std_msgs/msg/Header"](self._build_time(stamp_ns), "")
        message = types[message_type](
            header=header, region=region, name=self._get_name(region), **fields
        )
        data = self._typestore.serialize_cdr(message, message_type)
        self._bag.write(self._connections[topic], stamp_ns, data)

    def _build_time(self, stamp_ns: int) -> Any:
        return self._typestore.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
