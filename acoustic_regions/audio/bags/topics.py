"""Selection of the topics to read from a bag."""

from dataclasses import dataclass
from posixpath import basename, dirname

from acoustic_regions.audio.bags.bag import Bag
from acoustic_regions.audio.messages import AUDIO_TYPES, INFO_TYPE, get_info_topic, needs_info
from acoustic_regions.audio.messages.payload import DATA_TYPE, STAMPED_DATA_TYPE
from acoustic_regions.common.errors import InputError
from acoustic_regions.settings.audio import BagSettings

_ODOMETRY_TYPES = ("nav_msgs/msg/Odometry",)
_TRANSFORM_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


@dataclass(frozen=True)
class TopicSelection:
    """The names of the topics to read. None: the bag has no such topic, or it is not needed."""

    audio: str
    info: str | None
    odometry: str | None
    tf: str | None
    tf_static: str | None


def select_topics(
    bag: Bag, settings: BagSettings, has_audio_format: bool, poses: bool, warnings: list[str]
) -> TopicSelection:
    """Return the topics that `settings` names, and those of the same robot. TF needs `poses`."""
    audio_names = _list_topics(bag, AUDIO_TYPES)
    audio = _select_audio_topic(bag, settings.topic, audio_names)
    info = None
    if needs_info(bag.topics[audio].type):
        info_names = _list_topics(bag, (INFO_TYPE,))
        info = get_info_topic(audio, info_names, audio_names, exact_only=has_audio_format)
    odometry = _select_odometry_topic(bag, settings.odom_topic, audio, warnings)
    tf_names = _list_topics(bag, _TRANSFORM_TYPES) if poses else []
    tf, tf_static = (_find_nearest_topic(audio, tf_names, name) for name in ("tf", "tf_static"))
    for name in filter(None, (audio, info, odometry, tf, tf_static)):
        if (serialization := bag.topics[name].serialization) not in ("cdr", "ros1"):
            raise InputError(f"{name} must be serialized as cdr or ros1, got {serialization!r}")
    return TopicSelection(audio, info, odometry, tf, tf_static)


def _select_audio_topic(bag: Bag, requested: str, names: list[str]) -> str:
    if requested:
        return _find_requested_topic(requested, names, "audio")
    if len(names) > 1:
        names = [name for name in names if bag.read_first_batch(name)] or names[:1]
        names = [name for name in names if not _has_stamped_copy(bag, name, names)]
    if not names:
        present = ", ".join(sorted(bag.topics)) or "none"
        raise InputError(f"has no audio topic of a known type (its topics: {present})")
    if len(names) > 1:
        raise InputError(f"has several audio topics; choose one with --topic: {', '.join(names)}")
    return names[0]


def _has_stamped_copy(bag: Bag, name: str, names: list[str]) -> bool:
    """Ros-drivers' node publishes its audio twice, and users often remap only the bare topic."""
    bare_names = [other for other in names if bag.topics[other].type == DATA_TYPE]
    candidates = {f"{name}_stamped"}
    if [other for other in bare_names if dirname(other) == dirname(name)] == [name]:
        candidates.add(name.removesuffix(basename(name)) + "audio_stamped")
    return name in bare_names and any(
        bag.topics[other].type == STAMPED_DATA_TYPE for other in candidates.intersection(names)
    )


def _select_odometry_topic(bag: Bag, requested: str, audio: str, warnings: list[str]) -> str | None:
    names = _list_topics(bag, _ODOMETRY_TYPES)
    if requested:
        return _find_requested_topic(requested, names, "odometry")
    if len(names) <= 1:
        return next(iter(names), None)
    name = _find_nearest_topic(audio, names, "odom")
    if not name:
        warnings.append(f"odometry is unused; choose with --odom-topic: {', '.join(names)}")
    return name


def _list_topics(bag: Bag, types: tuple[str, ...]) -> list[str]:
    return sorted(name for name, topic in bag.topics.items() if topic.type in types)


def _find_requested_topic(requested: str, names: list[str], kind: str) -> str:
    for name in names:
        if name.strip("/") == requested.strip().strip("/"):
            return name
    raise InputError(f"has no {kind} topic {requested} (it has: {', '.join(names) or 'none'})")


def _find_nearest_topic(audio: str, names: list[str], base_name: str) -> str | None:
    """Return the only topic called `base_name`, or the one in the nearest namespace of `audio`."""
    names = [name for name in names if basename(name) == base_name]
    if len(names) == 1:
        return names[0]
    enclosing = [name for name in names if audio.startswith(name.removesuffix(base_name))]
    return max(enclosing, key=len, default=None)
