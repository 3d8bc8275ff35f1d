"""Message definitions, for bags that lack them and for the bags that we write."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from acoustic_regions.audio.messages.payload import AUDIO_STAMPED_TYPE, CHUNK_TYPE
from acoustic_regions.common.errors import InputError

if TYPE_CHECKING:
    from acoustic_regions.audio.bags.storage import Topic

_OWN_DEFINITIONS_DIRECTORY = Path(__file__).parents[2] / "data" / "msg"

# Fields are separated by semicolons.
_HEADER_TYPE = "std_msgs/msg/Header"
_HEADER_FIELDS = {
    "cdr": "builtin_interfaces/Time stamp; string frame_id",
    "ros1": "uint32 seq; time stamp; string frame_id",
}
_AUDIO_FRAME_FIELDS = (
    "std_msgs/Header header; string format; uint32 channel_count; uint32 sampling_frequency;"
    "uint32 frame_sample_count; uint8[] data"
)
_DRIVER_FIELDS = {
    "audio_common_msgs/msg/AudioData": "uint8[] data",
    "audio_common_msgs/msg/AudioDataStamped": "std_msgs/Header header; AudioData audio",
    "audio_common_msgs/msg/AudioInfo": (
        "uint8 channels; uint32 sample_rate; string sample_format; uint32 bitrate;"
        "string coding_format"
    ),
    "audio_utils_msgs/msg/AudioFrame": _AUDIO_FRAME_FIELDS,
    "audio_utils/msg/AudioFrame": _AUDIO_FRAME_FIELDS,
    "foxglove_msgs/msg/RawAudio": (
        "builtin_interfaces/Time timestamp; uint8[] data; string format; uint32 sample_rate;"
        "uint32 number_of_channels"
    ),
    "naoqi_bridge_msgs/msg/AudioBuffer": (
        "std_msgs/Header header; uint16 frequency; uint8[] channel_map; int16[] data"
    ),
}
# mgonzs13's package reuses ros-drivers' type names. Before May 2024 it also had `int24_data`.
_MGONZS13_VERSIONS = [
    {
        AUDIO_STAMPED_TYPE: "std_msgs/Header header; Audio audio",
        "audio_common_msgs/msg/Audio": "AudioData audio_data; AudioInfo info",
        "audio_common_msgs/msg/AudioData": (
            f"float32[] float32_data; int32[] int32_data; {int24_field} int16[] int16_data;"
            "int8[] int8_data; uint8[] uint8_data"
        ),
        "audio_common_msgs/msg/AudioInfo": "int32 format; int32 channels; int32 rate; int32 chunk",
    }
    for int24_field in ("", "int32[] int24_data;")
]


@cache
def load_typestore() -> Typestore:
    """Return Humble's standard types and our own."""
    types = {}
    for file in _OWN_DEFINITIONS_DIRECTORY.glob("*.msg"):
        type_name = f"acoustic_regions/msg/{file.stem}"
        types.update(get_types_from_msg(file.read_text(encoding="utf-8"), type_name))
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(types)
    return store


class Deserializer:
    """Reads an audio or `AudioInfo` topic by the bag's definition, or else by a built-in one."""

    def __init__(self, topic: "Topic") -> None:
        self._topic = topic
        self._stores: list[Typestore] = []
        self._remaining_stores = _create_stores(topic)

    def deserialize_message(self, data: bytes) -> Any:
        """Return the message in `data`, by the first definition that fits it."""
        for store in self._iterate_stores():
            is_cdr = self._topic.serialization == "cdr"
            with suppress(Exception):  # generated code, which fails in many ways on damaged bytes
                read = store.deserialize_cdr if is_cdr else store.deserialize_ros1
                return read(data, self._topic.type)
        raise InputError(f"{self._topic.name}: a message is not a valid {self._topic.type}")

    def _iterate_stores(self) -> Iterator[Typestore]:
        yield from self._stores
        for store in self._remaining_stores:
            self._stores.append(store)
            yield store


def _create_stores(topic: "Topic") -> Iterator[Typestore]:
    """Yield a store for each candidate definition. Only the types that `topic` needs are parsed."""
    versions = _MGONZS13_VERSIONS if topic.type == AUDIO_STAMPED_TYPE else [_DRIVER_FIELDS]
    candidates = [(topic.definition, versions[0])] if topic.definition else []
    for definition, fields in candidates + [("", version) for version in versions]:
        texts = {_HEADER_TYPE: _HEADER_FIELDS[topic.serialization], **fields}
        texts = {name: text.replace(";", "\n") for name, text in texts.items()}
        texts[CHUNK_TYPE] = (_OWN_DEFINITIONS_DIRECTORY / "AudioChunk.msg").read_text("utf-8")
        store = get_typestore(Stores.EMPTY)
        try:
            store.register(get_types_from_msg(definition or texts[topic.type], topic.type))
            _register_dependencies(store, topic.type, texts)
        except Exception:  # a damaged definition, or one with an unknown dependency
            continue
        yield store


def _register_dependencies(store: Typestore, type_name: str, texts: dict[str, str]) -> None:
    """Register from `texts` each type that the fields of `type_name` need and `store` lacks."""
    for _, (_, field_type) in store.fielddefs[type_name][1]:
        if isinstance(field_type, str):  # a nested message, and not a primitive or an array
            if field_type not in store.fielddefs:
                store.register(get_types_from_msg(texts[field_type], field_type))
            _register_dependencies(store, field_type, texts)
