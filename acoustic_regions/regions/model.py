"""The online region model. `RegionModel.step` is the outline of the algorithm."""

from acoustic_regions.audio.chunk import RATE
from acoustic_regions.common.errors import ModelError
from acoustic_regions.common.status import Status
from acoustic_regions.common.storage import Snapshot
from acoustic_regions.common.transform import Position
from acoustic_regions.regions.anomalies.detector import AnomalyDetector
from acoustic_regions.regions.catalog import validate_name
from acoustic_regions.regions.classifier import Classifiers
from acoustic_regions.regions.confidence import ConfidenceEstimator, list_candidates
from acoustic_regions.regions.labels import UNKNOWN, Label, Merge, Settled, Update
from acoustic_regions.regions.memory import RegionMemory
from acoustic_regions.regions.monitor import FitMonitor
from acoustic_regions.regions.parameters import DEFAULT_PARAMETERS, ModelParameters
from acoustic_regions.regions.proposals import Proposer
from acoustic_regions.regions.sampler import TopicSampler
from acoustic_regions.regions.settler import PendingDocument, Settler
from acoustic_regions.regions.spatial import PoseMonitor
from acoustic_regions.regions.store import RegionStore
from acoustic_regions.regions.window import Prior
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.document import Document
from acoustic_regions.words.vocabulary import DecodedDocument, Vocabulary

# After a longer gap in the audio, the robot may be anywhere.
_MAX_GAP_SAMPLES = 5 * RATE
# `start_region` holds for this many documents, with this count in Eq. 5.
_SEED_DOCUMENTS, _SEED_WORDS = 8, 1e6


class RegionModel:
    """Labels a stream of documents, and learns regions as it goes. It is not thread-safe.

    `snapshot` is from `create_snapshot`. Read it inside `storage.load_snapshot`, which reports
    damage.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        settings: RegionSettings,
        snapshot: Snapshot | None = None,
        parameters: ModelParameters = DEFAULT_PARAMETERS,
        classifiers: Classifiers | None = None,
    ) -> None:
        self.vocabulary, self.settings, self._parameters = vocabulary, settings, parameters
        self.frozen, self.event_threshold = settings.frozen, settings.event_threshold
        """These may be changed between steps."""
        classifiers = classifiers or Classifiers.load()
        self._memory = memory = RegionMemory.load(vocabulary, settings, parameters, snapshot)
        self.catalog = memory.catalog
        """The regions' ids, names and history. Name through it, but merge and forget here."""
        self._sampler = sampler = TopicSampler(vocabulary, memory.topics, settings, parameters)
        self._store = RegionStore(memory.catalog, sampler, settings.max_regions)
        self._settler = Settler(sampler, self._store, memory.spatial, memory.history)
        self._proposer = Proposer(sampler, classifiers, settings, parameters)
        self._confidence = ConfidenceEstimator(sampler, self._proposer, classifiers.confidence)
        self._monitor = FitMonitor(sampler, memory.catalog)
        self._poses = PoseMonitor(parameters)
        self._anomalies = AnomalyDetector(settings.event_threshold, snapshot)
        self._store.followers = [
            memory.spatial,
            memory.history,
            self._settler,
            self._proposer,
            self,
        ]
        self._live_region = self._seed_region = UNKNOWN
        self._seed_documents = self._last_audible_end = 0

    def step(self, document: Document, position: Position | None = None) -> Update:
        """Label the next document, which ended at `position` in the map frame.

        Words that do not fit the vocabulary raise a `ModelError` and change nothing.
        """
        decoded = self.vocabulary.decode_document(document)
        settled = self._settle_after_gap(document)
        if decoded is None:
            return self._step_deaf(document, settled)
        sampler, proposer, settler = self._sampler, self._proposer, self._settler

        # Score the sound against what was expected, before it can change any topic.
        position = self._poses.filter_position(position, decoded.speed, document.seconds)
        self._anomalies.threshold, self._anomalies.frozen = self.event_threshold, self.frozen
        anomaly = self._anomalies.step(
            document, decoded.event_features, self._live_region, position
        )
        sampler.is_learning = not self.frozen
        is_normal = not self._anomalies.suspends_learning or self._seed_documents > 0

        # Add the words to the window, and resample by Eq. 4 with the neighborhoods of Eq. 5.
        prior = self._add_words(decoded, position, is_normal)
        sampler.run_sweeps()

        # Propose changes of structure. A position that has a region already gets no new one.
        segments = proposer.describe_recent_blocks()
        is_boundary = sampler.set_boundaries(proposer.estimate_boundaries(segments))
        birth_blocks = proposer.propose_birth(segments) * (is_normal and not prior)
        if birth_blocks:
            sampler.add_topic(UNKNOWN, birth_blocks)
        if birth_blocks or is_boundary:
            sampler.run_sweeps(birth_blocks)
        self._store.register_live_topic(in_use=settler.regions)
        self._store.apply_first_merge(proposer.propose_merges(self.catalog))

        # Read the labels from the counts, by Eq. 7.
        settler.update_regions()
        proposer.record_regions(settler.regions, self.catalog)
        label = self._create_label(document, decoded, anomaly.surprise)
        settler.add_document(PendingDocument(label, True, None if self.frozen else position))
        settled += settler.settle_documents(self._parameters.window_documents)
        return Update(
            (label,), settled, self._store.pop_merges(), anomaly.events, anomaly.anomalies
        )

    @property
    def warnings(self) -> list[str]:
        """The present reasons for which `confidence` is limited."""
        return self._monitor.warnings

    def settle_all(self) -> Update:
        """Settle every document and end any anomaly, at the end of a recording."""
        settled, anomalies = self._clear_window(), self._anomalies.interrupt()
        return Update((), settled, self._store.pop_merges(), (), anomalies)

    def start_region(self, name: str, document_count: int = _SEED_DOCUMENTS) -> int:
        """Declare that the next `document_count` documents are in the region called `name`.

        The region is created if there is none of that name. Return its id.
        """
        if not (name := validate_name(name)):
            raise ModelError("name must not be empty")
        if self.frozen:
            raise ModelError(f"cannot start region {name!r}: frozen is true, expected false")
        named = [entry.id for entry in self.catalog.regions.values() if entry.name == name]
        region = named[-1] if named else self._store.create_region(in_use=self._settler.regions)
        if region == UNKNOWN:
            limit = self.settings.max_regions
            raise ModelError(f"cannot start region {name!r}: all {limit} of max_regions are in use")
        if not named:
            self.catalog.set_name(region, name)
        self._seed_region, self._seed_documents = region, document_count
        return region

    def accept_change(self) -> int:
        """Learn the current or latest anomaly as normal, and return its region."""
        self._anomalies.frozen = self.frozen
        return self._anomalies.accept_change()

    def merge_regions(self, absorbed: int, survivor: int) -> Merge:
        """Make two regions one, however different they sound."""
        merge = self._store.merge_regions(absorbed, survivor)
        self._settler.update_regions()
        return merge

    def forget_region(self, region: int) -> None:
        """Remove a region. If the robot is in it, it is learned again under a new id."""
        self._store.remove_region(region)
        self._settler.update_regions()

    def create_snapshot(self) -> Snapshot:
        """Return a copy of what has been learned, including the window."""
        memory = self._memory.create_snapshot(
            self._sampler.copy_topics(), self._settler.copy_spatial_memory()
        )
        return Snapshot(memory.fields, {**memory.arrays, **self._anomalies.export_arrays()})

    def replace_region(self, source: int, target: int) -> None:
        """Follow a merge or a removal in the store."""
        if target == UNKNOWN:
            self._anomalies.retain_regions(self.catalog.regions)
        else:
            self._anomalies.merge_regions(source, target)
        self._live_region = target if self._live_region == source else self._live_region
        self._seed_region = target if self._seed_region == source else self._seed_region

    def _settle_after_gap(self, document: Document) -> tuple[Settled, ...]:
        is_contiguous = 0 <= document.start - self._last_audible_end <= _MAX_GAP_SAMPLES
        return () if is_contiguous or not len(self._sampler.window) else self._clear_window()

    def _clear_window(self) -> tuple[Settled, ...]:
        settled = self._settler.settle_documents(0)
        self._settler.record_visit()
        self._sampler.clear_window()
        self._store.remove_empty_topics()
        self._poses.reset()
        self._live_region = UNKNOWN
        return settled

    def _step_deaf(self, document: Document, settled: tuple[Settled, ...]) -> Update:
        label = Label(document.start, document.end, document.stamp_ns, Status.DEAF)
        self._settler.add_document(PendingDocument(label, has_words=False))
        settled += self._settler.settle_documents(self._parameters.window_documents)
        return Update((label,), settled, self._store.pop_merges(), (), self._anomalies.interrupt())

    def _add_words(
        self, decoded: DecodedDocument, position: Position | None, is_normal: bool
    ) -> Prior:
        """Append a document to the window, and return the counts that it adds to Eq. 5."""
        prior = self._memory.spatial.compute_prior(position) if position else []
        is_seeded = self._seed_documents > 0 and self._seed_region != UNKNOWN
        self._seed_documents = max(0, self._seed_documents - 1)
        if is_seeded:
            prior = [(self._seed_region, _SEED_WORDS)]
        self._sampler.add_document(decoded, prior, is_normal)
        if is_seeded and self._seed_region not in self._sampler.topics.regions:
            self._sampler.add_topic(self._seed_region, len(decoded.timbre))
        return prior

    def _create_label(self, document: Document, decoded: DecodedDocument, surprise: float) -> Label:
        sampler, settler = self._sampler, self._settler
        counts = sampler.count_live_words()
        self._live_region = region = int(sampler.select_regions(counts[None])[0])
        self._last_audible_end = document.end
        self._poses.compare_label(region, self._memory.spatial)
        span, weights = (
            (document.start, document.end, document.stamp_ns),
            sampler.compute_topic_weights(counts),
        )
        is_starting = len(sampler.window) == len(decoded.timbre)
        if region == UNKNOWN or is_starting:
            self._monitor.limit_confidence(decoded, UNKNOWN, 0.0)
            status = Status.STARTING if is_starting else Status.UNRECOGNISED
            return Label(*span, status, surprise=surprise, topic_weights=weights)
        is_counted = region == settler.regions[-1]
        visit = max(1, self.catalog[region].visits + (not is_counted))
        visit_blocks = settler.count_visit_blocks() * is_counted
        confidence = self._confidence.estimate_confidence(counts, region, visit_blocks, visit)
        confidence = self._monitor.limit_confidence(decoded, region, confidence)
        candidates = list_candidates(region, confidence, weights)
        return Label(*span, Status.OK, region, visit, confidence, surprise, candidates, weights)
