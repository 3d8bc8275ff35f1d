"""The word stage and the region model, joined as the nodes join them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from acoustic_regions.audio.chunk import Chunk
from acoustic_regions.common.errors import InputError
from acoustic_regions.common.motion import Speed
from acoustic_regions.common.pose_buffer import PoseBuffer
from acoustic_regions.common.transform import Transform
from acoustic_regions.regions.labels import SeedSpan, Update
from acoustic_regions.regions.model import RegionModel
from acoustic_regions.regions.model_directory import ModelDirectory
from acoustic_regions.settings.navigation import MapSettings
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import Document
from acoustic_regions.words.extractor import WordExtractor
from acoustic_regions.words.vocabulary import Vocabulary


class Labeller:
    """Labels recordings, starting from the model in `directory` or from an empty one.

    `seed_spans` name regions of the first recording. `map_settings` names the TF frames.
    """

    def __init__(
        self,
        settings: RegionSettings | None = None,
        directory: ModelDirectory | None = None,
        map_settings: MapSettings | None = None,
        seed_spans: Sequence[SeedSpan] = (),
    ) -> None:
        settings = settings or RegionSettings()
        if directory is None:
            self.model = RegionModel(Vocabulary.load_shipped(), settings)
            self.words = WordExtractor(self.model.vocabulary)
        else:
            self.model = directory.require_model().load_regions(settings)
            self.words = WordExtractor(
                self.model.vocabulary, directory.load_motor(self.model.vocabulary)
            )
        self._map_settings = map_settings or MapSettings()
        self._seed_spans = deque(sorted(seed_spans, key=lambda span: span.start))
        self.warnings: list[str] = []
        """Why the latest recording's labels are less reliable. Complete once `label` is."""

    def label(self, items: Iterable[Chunk | Speed | Transform]) -> Iterator[Update]:
        """Yield an update for each document of one recording, and one that settles the rest."""
        poses = PoseBuffer(self._map_settings.map_frame, self._map_settings.base_frame)
        self.words.reset()
        self.warnings = []
        for item in items:
            if isinstance(item, Speed):
                self.words.push_speed(item)
            elif isinstance(item, Transform):
                poses.add(item)
            elif isinstance(item, Chunk):
                for document in self.words.push(item):
                    yield self._label_document(document, poses)
            else:
                raise InputError(
                    f"each item must be a Chunk, a Speed or a Transform, got {type(item).__name__}"
                    ": use label_audio for an array of samples"
                )
        self._seed_spans.clear()
        yield self.model.settle_all()

    def save(self, directory: ModelDirectory) -> None:
        """Write the regions and the motor spectrum. The caller holds the directory's lock."""
        directory.save_regions(self.model.vocabulary, self.model.create_snapshot())
        directory.save_motor(self.words.motor.create_snapshot())

    def _label_document(self, document: Document, poses: PoseBuffer) -> Update:
        spans, middle = self._seed_spans, (document.start + document.end) // 2
        while spans and spans[0].end <= middle:
            spans.popleft()
        if spans and spans[0].start <= middle and len(document.words):
            self.model.start_region(spans[0].name, document_count=1)
        update = self.model.step(document, poses.get_map_position(document.stamp_ns))
        for warning in (self.words.odometry_warning, *self.model.warnings):
            if warning and warning not in self.warnings:
                self.warnings.append(warning)
        return update
