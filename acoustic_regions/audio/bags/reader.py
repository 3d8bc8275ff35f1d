"""A bag's audio, speeds and transforms, decoded and merged in time order."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from pathlib import Path

from acoustic_regions.audio.bags.audio_stream import AudioStream
from acoustic_regions.audio.bags.bag import Bag
from acoustic_regions.audio.bags.demultiplexer import Demultiplexer
from acoustic_regions.audio.bags.motion import MotionParser
from acoustic_regions.audio.bags.motion_queue import MotionQueue
from acoustic_regions.audio.bags.storage import Topic
from acoustic_regions.audio.bags.topics import select_topics
from acoustic_regions.audio.chunk import Pcm
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.transform import Source, Transform
from acoustic_regions.settings.audio import BagSettings


class BagReader:
    """Selects the topics of a bag and decodes them. It appends damage and loss to `warnings`."""

    def __init__(
        self, path: Path, audio_format: str, settings: BagSettings, poses: bool, warnings: list[str]
    ) -> None:
        self._warnings, self._audio_format, self._poses = warnings, audio_format, poses
        self._bag = Bag(path, warnings)
        self.seconds = self._bag.seconds or None
        try:
            self._topics = select_topics(self._bag, settings, bool(audio_format), poses, warnings)
        except InputError as error:
            self.close()
            raise InputError("; ".join([str(error), *warnings])) from error

    def close(self) -> None:
        """Close the bag."""
        self._bag.close()

    def read(self) -> Generator[Pcm | list[Speed | Transform], None, None]:
        """Yield blocks of audio, each preceded by the speeds and transforms that cover it."""
        bag, topics = self._bag, self._topics
        audio = AudioStream(bag, topics, self._audio_format)
        sources = {
            topics.tf_static: Source.TF_STATIC,
            topics.odometry: Source.ODOMETRY,
            topics.tf: Source.TF,
        }
        parsers = {
            name: MotionParser(source, self._poses, bag.topics[name].serialization)
            for name, source in sources.items()
            if name
        }
        groups = [[topics.audio, *filter(None, [topics.info])], *([name] for name in parsers)]
        if topics.tf_static and (batch := bag.read_first_batch(topics.tf_static)):
            yield parsers[topics.tf_static].parse_batch(batch).items  # wherever it is stored
        with closing(Demultiplexer(bag, groups)) as demultiplexer:
            queues = [
                _create_queue(parser, demultiplexer, group_index)
                for group_index, parser in enumerate(parsers.values(), 1)
            ]
            for position, pcm in audio.decode_batches(demultiplexer.read_group(0)):
                for queue in queues:
                    yield from queue.pop_until(position)
                yield pcm
        self._warnings += bag.read_errors.values()
        if not audio.has_audio:
            raise InputError("; ".join([audio.describe_failure(), *self._warnings]))
        self._warnings += audio.list_warnings()
        for name, queue in zip(parsers, queues, strict=True):
            self._warnings += _list_motion_warnings(bag.topics[name], queue)


def _create_queue(
    parser: MotionParser, demultiplexer: Demultiplexer, group_index: int
) -> MotionQueue:
    if parser.source is Source.TF_STATIC:  # a search for its next message would read the whole bag
        return MotionQueue(parser, partial(demultiplexer.pop_queued, group_index))
    batches = demultiplexer.read_group(group_index)
    return MotionQueue(parser, lambda: next(batches, None))


def _list_motion_warnings(topic: Topic, queue: MotionQueue) -> list[str]:
    warnings = []
    if count := queue.parser.malformed_count:
        warnings.append(f"messages on {topic.name} that are not a valid {topic.type}: {count}")
    if offset_ns := queue.clock_offset_ns:
        kind = "odometry" if queue.parser.source is Source.ODOMETRY else "TF"
        warnings.append(
            f"{kind} on {topic.name} is unused where it is on another clock: its stamps are "
            f"{abs(offset_ns) / 1e9:.0f} s {'ahead of' if offset_ns > 0 else 'behind'} the audio's"
        )
    return warnings
