"""The parts of the region model that outlast a restart, and their stored form."""

from dataclasses import dataclass

from acoustic_regions.common.storage import Snapshot
from acoustic_regions.regions.catalog import Catalog
from acoustic_regions.regions.migration import migrate_regions
from acoustic_regions.regions.parameters import ModelParameters
from acoustic_regions.regions.sequences import VisitHistory
from acoustic_regions.regions.spatial import SpatialMemory
from acoustic_regions.regions.topics import BACKGROUND_COUNT, TopicStore
from acoustic_regions.regions.whitening import count_columns
from acoustic_regions.settings.regions import RegionSettings
from acoustic_regions.words.vocabulary import Vocabulary


@dataclass(frozen=True)
class RegionMemory:
    """Everything that has been learned from settled documents."""

    fingerprint: str
    """Of the vocabulary that the topics were learned with."""
    catalog: Catalog
    topics: TopicStore
    spatial: SpatialMemory
    history: VisitHistory

    @classmethod
    def load(
        cls,
        vocabulary: Vocabulary,
        settings: RegionSettings,
        parameters: ModelParameters,
        snapshot: Snapshot | None,
    ) -> "RegionMemory":
        """Return the memory in `snapshot`, or an empty one. Damage raises a `ValueError`."""
        topics, spatial = TopicStore(count_columns(vocabulary)), SpatialMemory(parameters)
        history = VisitHistory(settings.region_seconds)
        if snapshot is None:
            return cls(vocabulary.fingerprint, Catalog(), topics, spatial, history)
        if snapshot.fields["vocabulary"] != vocabulary.fingerprint:
            raise ValueError(
                f"the regions were learned with another vocabulary: expected "
                f"{vocabulary.fingerprint}, got {snapshot.fields['vocabulary']}"
            )
        snapshot = migrate_regions(snapshot)
        catalog = Catalog.from_fields(snapshot.fields["catalog"])
        for part in (topics, spatial, history):
            part.restore_arrays(snapshot)
        if missing := set(topics.regions[BACKGROUND_COUNT:].tolist()) - catalog.regions.keys():
            raise ValueError(f"each topic's region must be in the catalog, got {sorted(missing)}")
        return cls(vocabulary.fingerprint, catalog, topics, spatial, history)

    def create_snapshot(self, topics: TopicStore, spatial: SpatialMemory) -> Snapshot:
        """Return a copy, with `topics` and `spatial` in place of the settled ones."""
        fields = {"catalog": self.catalog.to_fields(), "vocabulary": self.fingerprint}
        return Snapshot(fields, topics.to_arrays() | spatial.to_arrays() | self.history.to_arrays())
